"""What a gateway can pass off as a feature, and the sentences about faults that gateways make."""

import json

import pytest

from tests.support.endpoints import endpoint, error
from wirecheck.probes.messages.structure import IMAGES

CHAT = ("chat", "chat-stream")


def results_of(feature, *faults, modes=CHAT, **how):
    with endpoint(*faults, token_delay=0, **how) as served:
        run = served.check(only=(feature,), modes=modes)
    return [run.result(f"{feature}@{mode}") or run.result(feature) for mode in modes]


def reasons_of(*arguments, **how):
    return [(each.verdict, each.reason) for each in results_of(*arguments, **how)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "found"),
    [
        ([], ("honoured", "counted")),
        (["image-as-text"], ("altered", "media_as_text")),
        (["no-usage"], ("honoured", "media_decoded")),
        (["no-usage", "image-as-text"], ("altered", "media_read_as_text")),
    ],
)
def test_an_image_is_told_from_its_base64_with_and_without_counts(faults, found):
    assert reasons_of("messages.image", *faults, modes=("chat",)) == [found]


def test_a_server_that_refuses_bytes_after_an_image_has_decoded_it():
    def strict(seen):
        return error(400) if b"image_url" in seen.body and IMAGES[0].data.encode() not in seen.body else None

    assert reasons_of("messages.image", modes=("chat",), front=strict) == [("honoured", "counted")]


@pytest.mark.slow
@pytest.mark.parametrize("feature", ["messages.name", "messages.several_system"])
def test_a_count_that_rises_only_in_streams_is_no_witness_even_without_logprobs(feature):
    assert [each.verdict for each in results_of(feature, "dropped-but-counted", "logprobs-ignored")] == ["ignored"] * 2


@pytest.mark.slow
def test_a_tool_that_is_called_beside_a_dropped_format_shows_nothing():
    plain, streamed = results_of("structured.with_tools", "response-format-ignored-in-stream")
    assert (plain.verdict, streamed.verdict, streamed.facts["needed"]) == (
        *("honoured", "skipped"),
        "structured.json_schema",
    )


@pytest.mark.slow
def test_an_api_that_answers_only_in_streams_is_tested_there():
    with endpoint("resp-only-in-streams", token_delay=0) as served:
        run = served.check(only=("responses.basic", "tools.round_trip"), modes=("responses", "responses-stream"))
    assert run.absent == ()
    assert run.result("responses.basic").reason == "answers_only_in_streams"
    assert run.result("tools.round_trip@responses-stream").verdict == "honoured"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("resp-incomplete-in-completed", "the last event is response.completed, not response.incomplete"),
        ("resp-incomplete-reason-length", 'the reason is "length", not max_output_tokens'),
        ("resp-truncation-completed", 'but the server reports "completed"'),
    ],
)
def test_the_sentence_about_a_cut_reply_names_what_is_wrong(fault, words):
    (result,) = results_of("params.max_tokens", fault, modes=("responses-stream",))
    assert words in result.summary


def test_rate_limit_headers_under_other_names_are_called_so():
    (result,) = results_of("endpoint.rate_limit_headers", "rate-limit-headers-renamed", modes=("chat",))
    assert "other names than OpenAI's, such as upstream-x-ratelimit-limit-requests" in result.summary


def splitting_results(seen):
    """Gives each result of Anthropic's API a turn of its own."""
    if seen.fields.get("messages") and isinstance((last := seen.fields["messages"][-1])["content"], list):
        turns = [last | {"content": [block]} for block in last["content"]]
        seen.body = json.dumps(seen.fields | {"messages": [*seen.fields["messages"][:-1], *turns]}).encode()


@pytest.mark.slow
def test_results_in_turns_of_their_own_are_one_turn():
    (result,) = results_of("tools.several_rounds.parallel", modes=("anthropic",), front=splitting_results)
    assert result.verdict == "honoured"


def test_a_document_whose_data_is_still_a_url_is_refused():
    def leaving_prefix(seen):
        seen.body = seen.body.replace(b'"data":"JVBER', b'"data":"data:application/pdf;base64,JVBER')

    (result,) = results_of("messages.file", modes=("anthropic",), front=leaving_prefix)
    assert (result.verdict, "it is not base64" in result.summary) == ("rejected", True)


def test_a_reply_that_never_changes_says_nothing_of_the_temperature():
    (result,) = results_of("params.temperature", "always-ok", modes=("chat",))
    assert (result.verdict, result.facts["needed"]) == ("skipped", "messages.intact")


@pytest.mark.slow
def test_an_image_is_not_blamed_where_any_result_of_two_parts_is_refused():
    def one_part_only(seen):
        last = seen.fields.get("messages", [{}])[-1].get("content")
        result = last[0].get("content") if isinstance(last, list) else None
        return error(400) if isinstance(result, list) and len(result) > 1 else None

    (result,) = results_of("anthropic.tool_result_image", modes=("anthropic",), front=one_part_only)
    assert result.verdict == "honoured"
