"""One fault has one cause, under its own name, and unrelated faults never share one."""

import json
from dataclasses import replace
from fnmatch import filter as matching

import pytest

from tests.faults.same_words import with_same_words
from tests.faults.truth import check
from tests.support.commands import wirecheck
from tests.support.endpoints import endpoint, error
from tests.support.replies import sse, text_chunks
from tests.support.reports import built, result, saved
from wirecheck.engine.causes import TABLES, with_causes
from wirecheck.engine.reasons import TEMPLATES
from wirecheck.probes.catalogue import PROBES, result_ids
from wirecheck.report.digest import Digest
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import Finding
from wirecheck.wire.runfile import load_run
from wirecheck.wire.vocabulary import Severity

CHAT = ("chat",)


def groups(run):
    return {entry.id: {each.id for each in entry.same_cause} for entry in Digest(run).problems}


def test_errors_with_the_same_words_join_nothing():
    faults = ("seed-rejected", "stop-rejected", "developer-role-rejected", "json-schema-rejected")
    only = ("params.seed", "params.stop", "messages.*developer", "structured.json_schema")
    run = check(faults, front=with_same_words, only=only, modes=CHAT)
    assert len({each.facts["failure"] for each in run.results if each.differs}) == 1
    assert groups(run) == {
        "params.seed": set(),
        "params.stop": set(),
        "messages.developer": {"messages.late_developer"},
        "structured.json_schema": set(),
    }


@pytest.mark.parametrize(
    ("fault", "mode", "only"),
    [
        ("resp-include-rejected", "responses", ("params.defaults", "params.logprobs")),
        ("content-parts-rejected", "chat", ("messages.text_parts", "tools.several_rounds")),
        ("stream-options-rejected", "chat-stream", ("params.edges", "params.forms", "stream.include_usage")),
        ("tool-without-parameters-rejected", "chat", ("tools.no_arguments", "tools.schema_keywords")),
    ],
)
def test_refusals_of_one_field_are_joined_by_what_their_requests_share(fault, mode, only):
    run = check([fault], front=with_same_words, only=only, modes=(mode,))
    assert [{head, *others} for head, others in groups(run).items()] == [set(only)]


@pytest.mark.parametrize(
    ("faults", "entries"), [(["standard-params-rejected"], 1), (["store-rejected", "error-not-nested"], 2)]
)
def test_a_malformed_error_belongs_to_a_refusal_only_where_other_errors_are_well_formed(faults, entries):
    run = check(faults, only=("params.store", "errors.unknown_model"), modes=CHAT)
    assert "errors.envelope" in [finding.id for finding in run.findings]
    assert len(groups(run)) == entries


@pytest.mark.parametrize(
    ("faults", "only"),
    [
        (("chunk-id-changes", "role-never-sent", "finish-key-absent"), ("stream.basic",)),
        (("tool-index-missing", "tool-finish-stop"), ("tools.call@chat-stream",)),
        (("user-rejected", "store-rejected"), ("params.user@chat", "params.store@chat")),
        (("name-dropped", "late-system-dropped"), ("messages.name@chat", "messages.late_system@chat")),
        (("system-dropped", "history-dropped"), ("messages.system@chat", "messages.history@chat")),
        (("error-with-status-200", "seed-rejected", "user-rejected"), ("params.seed@chat", "params.user@chat")),
    ],
)
def test_faults_that_meet_in_one_run_stay_apart(faults, only):
    assert len(groups(check(faults, only=only))) == len(faults)


def test_a_server_that_empties_all_user_text_has_one_entry():
    def empties_user_text(seen):
        if messages := (fields := seen.fields).get("messages"):
            emptied = [each | {"content": ""} if each["role"] == "user" else each for each in messages]
            seen.body = json.dumps(fields | {"messages": emptied}).encode()

    only = [f"messages.{name}" for name in ("intact", "image", "audio", "file", "history", "consecutive_user")]
    with endpoint(front=empties_user_text, token_delay=0) as served:
        run = served.check(only=(*only, "messages.text_parts", "usage.totals"), modes=CHAT)
    assert list(groups(run)) == ["messages.intact"]
    assert {"messages.image", "messages.history"} <= groups(run)["messages.intact"]
    assert run.result("usage.totals").summary == "needs messages.intact"


def test_a_stream_that_ends_by_itself_without_a_finish_reason_is_headed_so():
    def without_stop(app):
        async def front(scope, receive, send):
            async def rewrite(message):
                if (body := message.get("body", b"")).startswith(b"data:"):
                    message["body"] = body.replace(b'"finish_reason":"stop"', b'"finish_reason":null')
                await send(message)

            await app(scope, receive, rewrite)

        return front

    run = check([], front=without_stop, only=("messages.intact",), modes=("chat-stream",))
    assert list(groups(run)) == ["stream.finish_missing"]
    assert "messages.intact" in groups(run)["stream.finish_missing"]


def beside_a_system_message(fault):
    def front(seen):
        messages = (fields := seen.fields).get("messages", [])
        if not {"system", "assistant"} <= {each["role"] for each in messages}:
            return None
        if fault == "refused":
            return error(400, type="invalid_request_error", param=None, code=None)
        asked = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=0)
        kept = [each for at, each in enumerate(messages) if at >= asked or each["role"] == "system"]
        seen.body = json.dumps(fields | {"messages": kept}).encode()
        return None

    return front


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refused", "lost"])
def test_history_that_fails_beside_a_system_message_is_one_entry(fault):
    with endpoint(front=beside_a_system_message(fault), token_delay=0) as served:
        run = served.check(only=("messages.late_system", "messages.forms", "messages.pairs", "tools.pairs"), modes=CHAT)
    assert list(groups(run)) == ["messages.pairs"]
    assert "tools.pairs" in groups(run)["messages.pairs"]
    assert "history_with_system" in Digest(run).problems[0].summary
    assert run.result("messages.late_system").verdict != "altered"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "only"),
    [
        (("user-parts-dropped",), ("messages.text_parts", "messages.forms")),
        (("logprobs-infinite",), ("params.logprobs", "params.forms", "params.defaults")),
        (("highest-effort-500", "unknown-model-500"), ("params.efforts", "errors")),
        (("unknown-route-200",), ("endpoint.unknown_route",)),
        (("only-last-system-kept", "system-dropped-beside-image"), ("messages.several_system", "messages.pairs")),
        (("non-ascii-stripped", "system-dropped-beside-image"), ("messages.intact", "messages.pairs")),
    ],
)
def test_each_fault_has_one_entry(faults, only):
    assert len(groups(check(faults, only=only, modes=("chat", "chat-stream")))) == len(faults)


def test_a_missing_finish_reason_is_not_blamed_on_the_only_request_whose_reply_ended():
    def ends_by_itself(seen):
        if seen.fields.get("stream") and seen.fields["messages"][0]["role"] == "system":
            return 200, {"content-type": "text/event-stream"}, sse(text_chunks(finish=None))
        return None

    with endpoint(front=ends_by_itself, token_delay=0) as served:
        run = served.check(only=("messages.system",), modes=("chat-stream",))
    assert groups(run)["stream.finish_missing"] == {"messages.system"}


def test_an_answer_that_is_left_in_the_reasoning_without_stop_too_is_not_blamed_on_stop():
    with_stop = Finding("params.stop_in_reasoning", Severity.WARNING, "", exchanges=(0,))
    without = replace(with_stop, id="endpoint.answer_in_reasoning", exchanges=(1,))
    assert [each.cause for each in with_causes((), [with_stop, without], ())[1]] == [without.id, ""]
    assert [each.cause for each in with_causes((), [with_stop], ())[1]] == [""]


def test_a_dropped_history_is_headed_and_advised_as_that():
    only = ("messages.consecutive_user", "messages.history", "messages.text_parts", "tools.several_rounds")
    digest = Digest(check(["history-dropped"], only=only, modes=CHAT))
    (entry,) = digest.problems
    assert (entry.id, digest.adviser.advice(entry).server) == ("messages.history", PROBES["messages.history"].fix)
    assert digest.with_same_cause(digest.by_id["messages.consecutive_user"]).advised.id == "messages.history"


def test_a_report_joins_by_the_stored_cause_alone():
    failed = [result(name, "rejected") for name in ("messages.developer", "messages.late_developer")]
    assert len(groups(built(*failed))) == 2
    assert len(groups(built(*(replace(each, cause="messages.developer") for each in failed)))) == 1


def test_lint_gives_its_findings_their_causes(tmp_path):
    traffic = saved(check(["created-as-string"], only=("endpoint.chat", "stream.basic")), tmp_path / "traffic.json")
    wirecheck("lint", traffic, "--json", tmp_path / "lint.json")
    assert groups(load_run((tmp_path / "lint.json").read_bytes())) == {"endpoint.field_type": {"stream.field_type"}}


def test_the_tables_name_only_what_exists():
    known = [*TEMPLATES, *RULES, *(name for name in result_ids() if "@" not in name)]
    globs = [glob for table in TABLES.values() for row in table.items() for glob in " ".join(row).split()]
    assert [glob for glob in globs if not matching(known, glob)] == []
