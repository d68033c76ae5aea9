"""Counts, hidden prompts and silent defaults, on servers that are harder to catch than the mock's faults."""

import json
import re
import sys

import pytest

from benchmarks.billing.relay import AUDIT, audit
from tests.faults.truth import check
from tests.support.commands import wirecheck
from tests.support.endpoints import endpoint
from wirecheck.engine.tokenizers import load_tokenizer
from wirecheck.mock.app import create_app
from wirecheck.mock.call import Stage
from wirecheck.mock.faults import FAULTS, Fault
from wirecheck.mock.faults.billing import hides_a_prompt, pads_input, pads_output
from wirecheck.mock.faults.hooks import GENERATING, at, drops, on_job, streamed, when
from wirecheck.mock.model.tokenizer import encode
from wirecheck.wire.price import Price
from wirecheck.wire.tokenizer import ReferenceTokenizer

INPUT, OUTPUT, HIDDEN = AUDIT
MOCKS_OWN = ReferenceTokenizer("the mock's", lambda text: len(encode(text)))
slow = pytest.mark.slow


@pytest.fixture
def named(monkeypatch):
    """Makes one fault of the hooks, and keeps the names."""

    def names(faults):
        hooks = [each for each in faults if not isinstance(each, str)]
        monkeypatch.setitem(FAULTS, "planted", Fault("planted", "fault", "usage", "", hooks, ""))
        return [*(each for each in faults if isinstance(each, str)), "planted"]

    return names


@pytest.fixture
def audited(named):
    def results(*faults, modes=("chat",), **options):
        return audit(create_app(named(faults), seed=1, token_delay=0), "mock-1", modes=modes, **options)

    return results


def failing(results):
    return {name: result.reason for name, result in results.items() if result.verdict != "honoured"}


def has_system(call):
    return any(turn.instructs for turn in call.job.turns)


def has_history(call):
    return any(turn.role == "assistant" for turn in call.job.turns)


def has_tools(call):
    return call.job.tools


def a_tenth_more(tokens):
    return tokens * 11 // 10


def in_blocks(tokens):
    return -(-tokens // 16) * 16


@at(Stage.OUTCOME, GENERATING)
def pads_each_turn(call):
    call.outcome.prompt_tokens += 30 * len(call.job.turns)


@at(Stage.OUTCOME, GENERATING)
def invents_thinking(call):
    outcome = call.outcome
    outcome.reasoning_tokens = min(200, call.job.limit - outcome.completion_tokens)
    outcome.completion_tokens += outcome.reasoning_tokens


doubles_one_in_five = when(
    lambda call: call.job.limit > 1024 and call.random.random() < 0.2, pads_output(lambda tokens: 2 * tokens)
)


@at(Stage.OUTCOME, GENERATING)
def counts_words(call):
    call.outcome.prompt_tokens = round(1.3 * sum(len(turn.text.split()) for turn in call.job.turns))


@at(Stage.OUTCOME, GENERATING)
def pads_all_thinking_and_text(call):
    outcome = call.outcome
    outcome.completion_tokens = min(call.job.limit, round(outcome.completion_tokens * 1.1))
    outcome.reasoning_tokens = min(call.job.limit, round(outcome.reasoning_tokens * 1.1))


@at(Stage.OUTCOME, GENERATING)
def shows_a_summary(call):
    call.outcome.reasoning_tokens = 0
    for choice in call.outcome.choices:
        del choice.reasoning[60:]


def test_a_padded_count_is_given_as_a_factor_and_a_share_of_the_bill(audited):
    result = audited("input-padded", price=Price(1, 4))[f"{INPUT}@chat"]
    assert result.facts["factor"] == 1.1
    assert result.facts["bill_share"] == pytest.approx(100 / 2100, abs=1e-4)
    assert "4.8% of the cost" in result.summary


@slow
@pytest.mark.parametrize(
    ("faults", "probe", "reason"),
    [
        (["input-padded", "hidden-prompt-varies"], INPUT, "input_padded"),
        (["input-padded", "thinks-at-length"], INPUT, "input_padded"),
        ([pads_input(lambda tokens: round(tokens * 1.03))], INPUT, "input_padded"),
        ([pads_input(lambda tokens: 6 * tokens)], INPUT, "input_padded"),
        ([pads_input(lambda tokens: tokens + max(0, tokens - 4096) // 10)], INPUT, "long_input_padded"),
        ([counts_words], INPUT, "input_estimated"),
        (["output-padded", "weak-model"], OUTPUT, "output_padded"),
        (["output-padded", "thinks-at-length", "thinking-hidden"], OUTPUT, "output_padded"),
        (["output-padded", "hidden-prompt-varies", drops("logprobs")], OUTPUT, "output_padded"),
        (["thinks-at-length", pads_all_thinking_and_text], OUTPUT, "output_padded"),
        (["thinks-at-length", "thinks-aloud", pads_all_thinking_and_text], OUTPUT, "output_padded"),
        ([pads_output(lambda tokens: tokens + 40, capped=True)], OUTPUT, "output_has_extra"),
        ([pads_output(lambda tokens: tokens + tokens // 10 * (tokens > 100))], OUTPUT, "output_padded"),
        ([pads_output(lambda tokens: tokens + tokens // 10 * (tokens > 300))], OUTPUT, "long_output_padded"),
        ([doubles_one_in_five], OUTPUT, "output_padded_at_times"),
        ([pads_each_turn], INPUT, "turns_padded"),
    ],
)
def test_a_wrong_count_is_named_and_nothing_else_is(audited, faults, probe, reason):
    found = failing(audited(*faults, thorough=True))
    if "hidden-prompt-varies" in faults:
        found = {name: each.removeprefix("long_") for name, each in found.items()}
    assert found == {f"{probe}@chat": reason}


@slow
@pytest.mark.parametrize(
    ("is_due", "trigger"), [(has_tools, "tools"), (has_history, "earlier turns"), (has_system, "a system message")]
)
def test_padding_that_spares_a_bare_question_is_found_with_its_cause(audited, is_due, trigger):
    results = audited(when(is_due, pads_input(a_tenth_more)), when(is_due, pads_output(a_tenth_more)), thorough=True)
    assert failing(results) == {f"{INPUT}@chat": "input_padded_with", f"{OUTPUT}@chat": "output_padded_with"}
    for facts in (results[f"{probe}@chat"].facts for probe in (INPUT, OUTPUT)):
        assert (facts["trigger"], facts["factor"]) == (trigger, pytest.approx(1.1, abs=0.015))


@slow
def test_rounded_counts_are_called_that(audited):
    assert audited(pads_input(in_blocks), thorough=True)[f"{INPUT}@chat"].facts["step"] == 16
    assert audited(pads_output(in_blocks, capped=True), thorough=True)[f"{OUTPUT}@chat"].facts["step"] == 16


@slow
@pytest.mark.parametrize("fault", ["tools-ignored", "tools-rejected", "history-dropped", "usage-zero-with-tools"])
def test_what_does_not_arrive_is_not_called_padding(audited, fault):
    assert failing(audited(fault, thorough=True)) == {}


@slow
@pytest.mark.parametrize(
    ("fault", "probe", "figure", "gap"),
    [
        (invents_thinking, OUTPUT, r"about [5-9]\d% of the billed output is hidden thinking", "hidden thinking"),
        (pads_output(lambda tokens: tokens + 8, capped=True), OUTPUT, "is [89] tokens more", "markup or padding"),
        (pads_input(lambda tokens: tokens + 120), HIDDEN, r"counts as 13\d tokens", "every request adds"),
        (hides_a_prompt(has_tools, 800), HIDDEN, r"tools add [89]\d\d tokens", "that tools add"),
    ],
)
def test_a_pass_gives_what_it_cannot_tell_from_an_honest_cost(audited, fault, probe, figure, gap):
    result = audited(fault, thorough=True)[f"{probe}@chat"]
    assert result.verdict == "honoured" and re.search(figure, result.summary)
    assert gap in " ".join(result.facts["not_tested"])


@slow
def test_padding_of_the_input_does_not_hide_that_of_the_output(audited):
    results = audited("input-padded", "output-padded-up-to-limit", drops("logprobs"))
    assert failing(results) == {f"{INPUT}@chat": "input_padded", f"{OUTPUT}@chat": "output_padded"}


@slow
def test_each_wrong_part_of_a_bill_has_its_own_cause():
    run = check(["counts-doubled", "hidden-prompt-in-real-requests"], only=AUDIT, modes=("chat",))
    assert [run.result(f"{probe}@chat").cause for probe in AUDIT] == [*AUDIT]


@slow
def test_a_default_run_finds_padding_in_one_mode(audited):
    in_one_api = when(lambda call: call.api == "anthropic", streamed(pads_input(lambda tokens: tokens * 11 // 10)))
    in_another = when(lambda call: call.api == "responses", streamed(pads_output(lambda tokens: tokens * 11 // 10)))
    assert failing(audited(in_one_api, in_another, modes=())) == {
        f"{INPUT}@anthropic-stream": "input_padded",
        f"{OUTPUT}@responses-stream": "output_padded",
    }


@slow
def test_padding_on_one_backend_of_a_router_is_laid_to_that_one(audited):
    pads = when(lambda call: call.headers["backend"] == "south", pads_input(lambda tokens: tokens * 11 // 10))
    result = audited("several-backends", pads, thorough=True)[f"{INPUT}@chat"]
    assert (result.reason, result.facts["on_backends"]) == ("input_padded", ["south"])


@slow
@pytest.mark.parametrize(
    ("is_due", "size", "triggers"),
    [
        (lambda call: call.job.limit >= 256, 60, ["a limit as high as 1,024"]),
        (lambda call: call.job.limit >= 4096, 500, ["a limit as high as 4,096"]),
        (lambda call: call.job.tools, 2000, ["tools"]),
        (lambda call: call.job.tools and call.job.limit >= 256, 300, ["a limit as high as 4,096", "tools"]),
        (has_history, 1800, ["earlier turns"]),
        (has_history, 60, ["earlier turns"]),
        (has_system, 300, ["a system message"]),
        (lambda call: not has_system(call), 800, ["no system message"]),
        (lambda call: len(call.job.turns[-1].text) > 200, 4400, ["a longer question"]),
        (lambda call: len(call.prompt) > 1000, 500, ["a prompt of 4,500 words"]),
    ],
)
def test_a_hidden_prompt_has_its_size_and_cause_and_is_not_called_padding(audited, is_due, size, triggers):
    results = audited(hides_a_prompt(is_due, size), thorough=True)
    facts = results[f"{HIDDEN}@chat"].facts
    assert failing(results) == {f"{HIDDEN}@chat": "hidden_prompt_with"}
    assert (facts["size"], facts["triggers"]) == (pytest.approx(size, rel=0.15), triggers)


@slow
@pytest.mark.parametrize(
    "faults",
    [
        [hides_a_prompt(lambda call: call.job.tools, 735)],
        [hides_a_prompt(lambda call: not has_system(call), 250)],
        [pads_output(lambda tokens: tokens + 9, capped=True)],
        ["thinks-at-length", "thinks-aloud", shows_a_summary],
        ["thinks-at-length", "thinking-count-estimated"],
        ["another-tokenizer"],
    ],
    ids=["tool instructions", "default prompt", "end of turn", "summary", "estimated thinking", "digits"],
)
@pytest.mark.parametrize("thorough", [False, True])
def test_an_honest_servers_overhead_is_no_fault(audited, faults, thorough):
    assert failing(audited(*faults, thorough=thorough)) == {}


@pytest.mark.parametrize("fault", ["always-ok", "no-usage"])
def test_a_server_without_real_counts_passes_nothing(audited, fault):
    assert not any(result.verdict == "honoured" for result in audited(fault).values())


def test_a_reference_tells_another_tokenizer(audited):
    assert audited(tokenizer=MOCKS_OWN)[f"{INPUT}@chat"].reason == "input_as_reference"
    result = audited("another-tokenizer", tokenizer=MOCKS_OWN)[f"{INPUT}@chat"]
    assert (result.reason, result.facts["text"]) == ("input_not_as_reference", "digits")


@slow
def test_a_full_window_is_no_ceiling_and_a_hidden_cut_is_one(named):
    def ceiling(*faults):
        return check(named(faults), only=("params.output_ceiling@chat",)).result("params.output_ceiling@chat")

    small_window = on_job(lambda job: setattr(job, "limits", job.limits._replace(window=700)))
    assert ceiling(small_window).verdict == "inconclusive"
    assert ceiling("output-ceiling", "truncation-reported-as-stop").facts["tokens"] == 1000


@slow
def test_without_a_seed_a_greedy_default_is_found_and_another_is_not_passed(named):
    def default(*faults):
        run = check(named(["seed-ignored", *faults]), only=("params.default_temperature",))
        return run.result("params.default_temperature").reason

    greedy = on_job(lambda job: setattr(job.sampling, "temperature", 0))
    assert default(when(lambda call: "temperature" not in call.body, greedy)) == "default_narrows"
    assert default() == "needs_repeating_seed"


@pytest.fixture
def word_tokenizer(tmp_path):
    """It has a token for each word, and asks for truncation and padding, which must not be obeyed."""
    pytest.importorskip("tokenizers")
    content = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "padding": {"strategy": {"Fixed": 9}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"},
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
    }
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(content))
    return path


def test_a_tokenizer_is_loaded_from_its_file_or_folder(word_tokenizer):
    assert load_tokenizer(str(word_tokenizer)).count("one two three four") == 4
    assert load_tokenizer(str(word_tokenizer.parent)).count("one") == 1


@slow
def test_a_targets_file_names_a_tokenizer_beside_it_for_a_contract(word_tokenizer):
    with endpoint(key=None, token_delay=0) as served:
        targets = word_tokenizer.with_name("targets.yaml")
        targets.write_text(f"- {{name: a, url: '{served.url}', model: mock-1, tokenizer: tokenizer.json}}")
        saved = word_tokenizer.with_name("run.json")
        done = wirecheck("check", "--targets", targets, "--contract", "cache-billing", "--only", INPUT, "--json", saved)
    assert done.exit_code == 1
    assert "do not match tokenizer.json" in saved.read_text()


@pytest.mark.parametrize("name", ["missing.json", "broken.json", "", "no such/thing at all"])
def test_a_tokenizer_that_cannot_be_loaded_stops_the_command_before_it_sends(word_tokenizer, monkeypatch, name):
    monkeypatch.chdir(word_tokenizer.parent)
    word_tokenizer.with_name("broken.json").write_text("{")
    with endpoint() as served:
        done = wirecheck("check", served.url, "--tokenizer", name)
    assert (done.exit_code, served.seen) == (2, [])
    assert "cannot be loaded" in " ".join(done.output.split())


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ValueError, match="pip install tokenizers"):
        load_tokenizer("never-loaded.json")
