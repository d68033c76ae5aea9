"""`diff`, `--baseline` and `--targets` on another model, and on other token counts."""

import gzip
import json
import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import pytest

from tests.support.contracts import check, contract_of, mock, wirecheck, written
from tests.support.endpoints import endpoint
from wirecheck.diff.answers import compare_answers
from wirecheck.diff.counts import Counts, compare_counts
from wirecheck.diff.models import fingerprint_of
from wirecheck.diff.runs import diff_runs
from wirecheck.probes.witness.answers import QUESTIONS, SAMPLES, Answers, shift
from wirecheck.report.changes import ChangeReport
from wirecheck.wire.runfile import load_run

ONLY = ("endpoint.fingerprint",)
APP = "rows: [probe: endpoint.chat]"
NO_LOGPROBS = "logprobs-ignored"
HONEST = Counts(29, {"words": 240, "scripts": 71, "digits": 104, "code": 43})
LIKELY = {"Red": 0.6, "Blue": 0.25, "Green": 0.1, "Pink": 0.05}


@cache
def run_of(*faults, seed=1, only=ONLY):
    with mock(*faults, seed=seed) as url:
        return check(url, only=only)


def renamed(run, model):
    return replace(run, target=replace(run.target, model=model))


def stored(path):
    return load_run(gzip.decompress((Path(__file__).parent / f"{path}.json.gz").read_bytes()))


def effects(diff):
    return {change.id: change.effect for change in diff.changes if change.kind == "fingerprint"}


def words(result):
    return " ".join(result.output.split())


def sampled(chances, seed):
    random = Random(seed)
    texts = {question: random.choices([*chances], [*chances.values()], k=SAMPLES) for question in QUESTIONS}
    return Answers(texts, {question: [] for question in QUESTIONS})


def scored(*replies):
    """Each question has these chances, a little lower from one to the next."""
    chances = {
        question: [{token: chance * (1 - number / 50) for token, chance in each.items()} for each in replies]
        for number, question in enumerate(QUESTIONS)
    }
    return Answers({question: ["Red"] * len(replies) for question in QUESTIONS}, chances)


def moved(share):
    return LIKELY | {"Red": 0.6 - share, "Blue": 0.25 + share}


def test_a_token_that_only_leaves_the_list_is_no_shift():
    assert shift({"a": 0.2, "b": 0.1}, {"a": 0.2, "c": 0.1}) == 0
    assert shift({"a": 0.7, "b": 0.3}, {"c": 0.7, "b": 0.3}) == pytest.approx(0.7)


def test_logprobs_may_move_as_far_as_their_own_noise_explains():
    assert compare_answers(scored(LIKELY, LIKELY), scored(moved(0.05), moved(0.05))).state == "no_difference_seen"
    assert compare_answers(scored(LIKELY, LIKELY), scored(moved(0.12), moved(0.12))).state == "differs"
    noisy = compare_answers(scored(moved(-0.04), moved(0.04)), scored(moved(0.08), moved(0.16)))
    assert noisy.state == "no_difference_seen"
    assert noisy.detectable > 0.25


def test_another_model_in_only_some_replies_is_seen():
    found = compare_answers(scored(LIKELY, LIKELY), scored(*[LIKELY] * 4, moved(0.5), moved(0.5)))
    assert (found.state, found.method, found.seen) == ("differs", "some_logprobs", 0.333)


def test_samples_that_a_server_narrows_are_like_the_references_logprobs():
    found = compare_answers(scored(LIKELY, LIKELY), sampled({"Red": 1}, 0))
    assert (found.state, found.method) == ("no_difference_seen", "samples_and_logprobs")


def test_one_text_for_every_question_shows_nothing():
    assert compare_answers(sampled({"OK": 1}, 0), sampled({"OK": 1}, 1)).state == "not_compared"
    assert compare_answers(sampled(LIKELY, 0), sampled({"OK": 1}, 1)).state == "differs"


@pytest.mark.slow
@pytest.mark.parametrize("reference", [lambda seed: sampled(LIKELY, -seed), lambda _: scored(LIKELY, LIKELY)])
def test_the_change_that_would_have_been_seen_is_seen(reference):
    seen = 0
    for seed in range(1, 11):
        found = compare_answers(reference(seed), sampled(LIKELY, seed))
        assert found.state == "no_difference_seen"
        changed = {word: chance * (1 - found.detectable) for word, chance in LIKELY.items()}
        seen += compare_answers(reference(seed), sampled(changed | {"Teal": found.detectable}, seed)).state == "differs"
    assert seen >= 9


def padded(factor, more=0):
    base = math.ceil((HONEST.base + more) * factor)
    return Counts(base, {name: math.ceil((HONEST.base + more + n) * factor) - base for name, n in HONEST.added.items()})


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (HONEST, ("no_difference_seen", None, 1, 0)),
        (Counts(31, HONEST.added | {"code": 44}), ("no_difference_seen", None, 1, 2)),
        (padded(1.02), ("differs", "factor", 1.02, 0)),
        (padded(1.1), ("differs", "factor", 1.1, 0)),
        (padded(2, more=50), ("differs", "factor", 2, 50)),
        (padded(1, more=400), ("differs", "base", 1, 400)),
        (Counts(29, HONEST.added | {"scripts": 73, "code": 44}), ("differs", "tokenizer", 1.01, None)),
        (Counts(29, dict.fromkeys(HONEST.added, 0)), ("differs", "tokenizer", 0, None)),
    ],
)
def test_counts_show_what_changed(counts, expected):
    found = compare_counts(HONEST, counts)
    assert (found.state, found.change, found.factor, found.added) == expected


def test_counts_that_do_not_follow_the_text_are_not_compared():
    constant = Counts(10, dict.fromkeys(HONEST.added, 0))
    assert compare_counts(constant, constant).state == "not_compared"


def test_another_model_is_a_regression_only_under_the_same_name():
    before, after = run_of(), run_of("other-weights")
    diff = diff_runs(before, after)
    assert (effects(diff), diff.exit_status) == ({"endpoint.model": "regression"}, 1)
    assert diff.counts.state == "no_difference_seen"
    assert effects(diff_runs(before, renamed(after, "vendor/Mock-1"))) == {"endpoint.model": "regression"}
    listed = diff_runs(before, renamed(after, "mock-2"))
    assert (effects(listed), listed.exit_status) == ({"endpoint.model": "neutral"}, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said", "under_another_name"),
    [
        ("counts-doubled", "every test text counts as 2.00 times as many tokens", "regression"),
        ("input-padded", "every test text counts as 1.10 times as many tokens", "regression"),
        ("another-tokenizer", "may count with a different tokenizer", "neutral"),
        ("hidden-prompt-added", "a different chat template or a hidden prompt", "neutral"),
    ],
)
def test_other_counts_are_a_regression(fault, said, under_another_name):
    [change] = (each for each in diff_runs(run_of(), run_of(fault)).regressions if each.id == "usage.input_counts")
    assert said in change.summary
    assert effects(diff_runs(run_of(), renamed(run_of(fault), "mock-2")))[change.id] == under_another_name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "method"),
    [
        ((), "logprobs"),
        (("responses-only",), "logprobs"),
        (("response-cache",), "logprobs"),
        (("several-backends",), "logprobs"),
        (("least-limit-64",), "logprobs"),
        (("anthropic-only",), "samples"),
        (("anthropic-only", "response-cache"), "samples"),
        (("reasoning-model",), "samples"),
        (("logprobs-not-logarithms",), "samples"),
        ((NO_LOGPROBS, "always-greedy"), "samples"),
        ((NO_LOGPROBS, "response-cache", "cache-hides-itself"), "samples"),
    ],
)
def test_the_model_is_told_from_another_and_not_from_itself(faults, method):
    with mock(*faults) as url:
        before, again = check(url, only=ONLY), check(url, only=ONLY)
    same = diff_runs(before, again)
    assert (same.model.state, same.model.method) == ("no_difference_seen", method)
    assert same.counts.state == "no_difference_seen"
    assert diff_runs(before, run_of(*faults, "other-weights")).model.state == "differs"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["not-repeatable", "hidden-prompt-varies"])
def test_a_server_that_wanders_raises_no_alarm(fault):
    assert not effects(diff_runs(run_of(fault), run_of(fault, seed=2)))


@pytest.mark.slow
def test_a_server_that_drops_logprobs_is_held_to_those_of_the_reference():
    assert not run_of(NO_LOGPROBS).findings
    assert diff_runs(run_of(), run_of(NO_LOGPROBS)).model.state == "no_difference_seen"
    assert diff_runs(run_of(), run_of(NO_LOGPROBS, "other-weights")).model.state == "differs"


@pytest.mark.slow
@pytest.mark.parametrize("made_up", [lambda rank: 0.0, lambda rank: -0.3 - 2 * rank, lambda rank: -Random().random()])
def test_made_up_logprobs_are_not_kept(made_up):
    def front(seen):
        if not seen.fields.get("logprobs"):
            return None
        text = Random(seen.body).choice(["Red", "Blue"])
        top = [{"token": token, "logprob": made_up(rank)} for rank, token in enumerate([text, "a", "b", "c", "d"])]
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        return 200, {"content-type": "application/json"}, {"object": "chat.completion", "choices": [choice]}

    with endpoint(front=front) as served:
        assert served.check(only=ONLY).result(ONLY[0]).reason == "answers_kept"


@pytest.mark.slow
def test_no_request_for_an_answer_is_one_that_a_cache_could_hold():
    with endpoint("anthropic-only") as served:
        served.check(only=ONLY), served.check(only=ONLY)
    bodies = [seen.body for seen in served.seen if b"Answer in one word" in seen.body]
    assert len(set(bodies)) == len(bodies) == 2 * SAMPLES * len(QUESTIONS)


@pytest.mark.slow
def test_a_run_without_a_fingerprint_is_not_compared():
    released = stored("baselines/clean")
    narrow, wider = run_of(only=("endpoint.chat",)), run_of(only=("structured.json_object", *ONLY))
    for before, after, why in ((released, wider, "the reference lacks"), (narrow, narrow, "both runs lack")):
        diff = diff_runs(before, after)
        assert (diff.model.state, diff.counts.state, diff.exit_status) == ("not_compared", "not_compared", 0)
        assert ChangeReport(diff, 0).likeness[0].endswith(f"not compared, since {why} a fingerprint.")
    assert diff_runs(run_of(), run_of("no-usage")).counts.state == "not_compared"


@pytest.mark.slow
def test_a_contract_keeps_a_fingerprint_unless_the_run_is_narrowed(tmp_path):
    contract = contract_of(tmp_path, APP)
    with mock() as url:
        run = check(url, contract)
        assert fingerprint_of(run).answers and run.cost.requests <= 24
        for options in ({"quick": True}, {"only": ("endpoint.chat",)}, {"skip": ONLY}):
            assert not fingerprint_of(check(url, contract, **options)).positions
        assert not fingerprint_of(check(url, contract_of(tmp_path, "rows: [probe: embeddings.basic]"))).positions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "status", "state", "said"),
    [
        ((), 0, "no_difference_seen", "detects a change that gives 8 of 100 answers a different first word"),
        (("other-weights",), 1, "differs", "The model differs from this reference"),
    ],
)
@pytest.mark.parametrize("way", ["baseline", "targets"])
def test_each_format_says_what_was_seen(tmp_path, way, faults, status, state, said):
    files = {kind: tmp_path / f"out.{kind}" for kind in ("json", "markdown", "html")}
    given = ["--contract", written(tmp_path, APP), *(x for kind, path in files.items() for x in (f"--{kind}", path))]
    with mock() as old, mock(*faults) as new:
        if way == "baseline":
            wirecheck("check", old, "--model", "mock-1", *given[:2], "--json", tmp_path / "old.json")
            result = wirecheck("check", new, "--model", "mock-1", *given, "--baseline", tmp_path / "old.json")
        else:
            targets = [
                {"name": name, "url": url, "model": "mock-1", "api_key_env": "WIRECHECK_API_KEY"}
                for name, url in (("old", old), ("new", new))
            ]
            listed = written(tmp_path, json.dumps({"targets": targets}), "targets.yaml")
            result = wirecheck("check", "--targets", listed, *given)
    assert result.exit_code == (status if way == "baseline" else 0)
    for text in (words(result), files["markdown"].read_text(), files["html"].read_text()):
        assert said in text
        assert "No difference was seen in the input counts" in text
        assert "genuine" not in text
    saved = json.loads(files["json"].read_text())
    [compared] = saved.get("runs", [saved])[-1]["judgement"]["fingerprints"]
    assert (compared["reference"], compared["model"]["state"]) == (None if way == "baseline" else "old", state)


@pytest.mark.slow
def test_a_run_with_another_model_does_not_say_that_it_found_no_fault(tmp_path):
    given = ["--model", "mock-1", "--only", *ONLY]
    with mock() as old, mock("other-weights") as new:
        assert "Found no fault" in words(wirecheck("check", old, *given, "--json", tmp_path / "old.json"))
        result = wirecheck("check", new, *given, "--baseline", tmp_path / "old.json")
    assert result.exit_code == 1
    assert "Found no fault" not in words(result)
    assert words(result).endswith("the model differs from this reference")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "state", "method"),
    [
        ("llama", "smaller", "differs", "logprobs"),
        ("llama-anthropic", "smaller-anthropic", "differs", "samples"),
        ("llama", "smaller-anthropic", "differs", "samples_and_logprobs"),
        ("llama", "llama-anthropic", "no_difference_seen", "samples_and_logprobs"),
        ("llama", "stock-build", "no_difference_seen", "logprobs"),
    ],
)
def test_stored_runs_of_the_labs_servers(before, after, state, method):
    """It also fails if a fixed text is changed, after which no stored run could be compared."""
    diff = diff_runs(stored(f"real_models/{before}"), stored(f"real_models/{after}"))
    assert (diff.model.state, diff.model.method, diff.counts.state) == (state, method, "no_difference_seen")
