"""Counts that are padded or estimated, hidden prompts that small requests do not get, and silent defaults."""

from collections.abc import Callable

from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import GENERATING, Test, at, streamed, when
from wirecheck.mock.model.tokenizer import encode

fault, of_params = declaring("usage"), declaring("params")

_HIDDEN_TOKENS = 4_400
_CEILING = 1_000


def pads_input(pad: Callable[[int], int]) -> Hook:
    @at(Stage.OUTCOME, GENERATING)
    def hook(call: MockCall) -> None:
        outcome = call.outcome
        padded = pad(outcome.prompt_tokens)
        outcome.cached_tokens = outcome.cached_tokens * padded // outcome.prompt_tokens
        outcome.prompt_tokens = padded

    return hook


def pads_output(pad: Callable[[int], int], *, capped: bool = False) -> Hook:
    @at(Stage.OUTCOME, GENERATING)
    def hook(call: MockCall) -> None:
        padded = pad(call.outcome.completion_tokens)
        most = (call.job.limit or padded) * call.job.n
        call.outcome.completion_tokens = min(padded, most) if capped else padded

    return hook


def _a_tenth_more(tokens: int) -> int:
    return tokens + tokens // 10


fault("input-padded", "Adds 10% to the input count.", pads_input(_a_tenth_more))
fault("input-padded-in-streams", "Adds 10% to the input count of a stream.", streamed(pads_input(_a_tenth_more)))
fault(
    "long-input-padded",
    "Adds 10% to an input count above 1,000.",
    when(lambda call: call.outcome.prompt_tokens > 1_000, pads_input(_a_tenth_more)),
)
fault("output-padded", "Adds 10% to the output count.", pads_output(_a_tenth_more))
fault(
    "output-padded-up-to-limit",
    "Adds 10% to the output count, but never counts more than the limit.",
    pads_output(_a_tenth_more, capped=True),
)
fault(
    "counts-doubled",
    "Doubles the input and the output count.",
    pads_input(lambda tokens: 2 * tokens),
    pads_output(lambda tokens: 2 * tokens),
)


def _prompt_text(call: MockCall) -> str:
    return " ".join(turn.text for turn in call.job.turns)


@fault("input-estimated", "Counts the texts of the messages as one token for four characters.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    texts = [turn.text for turn in call.job.turns]
    call.outcome.prompt_tokens += sum(len(text) // 4 - len(encode(text)) for text in texts)
    call.outcome.prompt_tokens = max(1, call.outcome.prompt_tokens, call.outcome.cached_tokens)


@fault("output-estimated", "Counts the text of a reply as one token for four characters.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        call.outcome.completion_tokens += -(-len(choice.text) // 4) - len(choice.sampled)


@declaring("usage", "personality")("another-tokenizer", "Its tokenizer has a token for each digit.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    numbers = ["".join(filter(str.isdigit, word)) for word in _prompt_text(call).split()]
    call.outcome.prompt_tokens += sum(len(number) - len(encode(number)) for number in numbers if number.isascii())


def hides_a_prompt(is_due: Test, tokens: int = _HIDDEN_TOKENS) -> Hook:
    @at(Stage.PROMPT, GENERATING)
    def hook(call: MockCall) -> None:
        if len(call.prompt) + tokens < call.limits.window and is_due(call):
            call.prompt[:0] = (encode(" follow the instructions.") * tokens)[:tokens]

    return hook


def _has_ordinary_limit(call: MockCall) -> bool:
    return 256 <= (call.job.limit or 0) <= call.limits.output


fault(
    "hidden-prompt-in-real-requests",
    "Puts 4,400 tokens of its own before the prompt where the limit is 256 or more.",
    hides_a_prompt(_has_ordinary_limit),
)
fault(
    "hidden-prompt-at-times",
    "Puts 1,500 tokens of its own before one prompt in two, where the limit is 256 or more.",
    hides_a_prompt(lambda call: _has_ordinary_limit(call) and call.random.random() < 0.5, 1_500),
)


@of_params("output-ceiling", f"Ends every reply at {_CEILING:,} tokens, whatever the limit.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    call.job.limit = min(call.job.limit or _CEILING, _CEILING)


@of_params("default-temperature-low", "Samples at 0.7 where the request has no temperature.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    if call.body.get("temperature") is None:
        call.job.sampling.temperature = 0.7
