"""Parameters that are dropped, changed or refused."""

import math

from wirecheck.mock.api.chat_request import FIELDS
from wirecheck.mock.api.errors import Answered
from wirecheck.mock.call import Hook, Json, MockCall, MockReply, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    at,
    drops,
    each,
    fails,
    finishes_as,
    on_job,
    refuses,
    removes,
    sets,
    streamed,
)
from wirecheck.mock.model.generation import fragments
from wirecheck.mock.model.job import Job, TextPiece

fault = declaring("params")

for _field in (
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "n", "stop", "top_logprobs"),
    *("presence_penalty", "frequency_penalty", "logit_bias", "reasoning_effort"),
):
    fault(f"{_field.replace('_', '-')}-ignored", f"Accepts {_field}, and does nothing with it.", drops(_field))
for _field in ("seed", "stop", "logit_bias", "user", "store"):
    fault(f"{_field.replace('_', '-')}-rejected", f"Refuses {_field} with a 400.", refuses(_field))

fault("logprobs-ignored", "Accepts logprobs, and returns none.", drops("logprobs", "top_logprobs"))
fault("n-rejected", "Refuses n above 1 with a 400.", changes.refuses_several_choices)
fault("n-ignored-in-stream", "A stream has one choice, whatever n says.", streamed(drops("n")))
fault("stop-ignored-in-stream", "A stream continues past the stop string.", streamed(drops("stop")))
fault("logprobs-ignored-in-stream", "A stream has no logprobs.", streamed(drops("logprobs", "top_logprobs")))
fault(
    "limit-ignored-in-stream",
    "A stream continues past the token limit.",
    streamed(drops("max_tokens", "max_completion_tokens")),
)
fault("temperature-clamped", "Treats any temperature above 1 as 1.", changes.clamps_temperature)
fault("truncation-reported-as-stop", 'Says "stop" when the limit cut the reply.', finishes_as("length", "stop"))


@fault("temperature-zero-dropped", "Treats temperature 0 as unset, and samples at 0.8.")
@on_job
def _(job: Job) -> None:
    job.sampling.temperature = job.sampling.temperature or 0.8


@fault("temperature-range-unchecked", "Accepts any temperature, and uses the nearest from 0 to 2.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    if isinstance(temperature := call.body.get("temperature"), int | float):
        call.body["temperature"] = min(max(temperature, 0), 2)


@fault("max-tokens-capped", "Lowers a limit that is above the model's own, and does not say so.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    for field in ("max_tokens", "max_completion_tokens"):
        if isinstance(limit := call.body.get(field), int):
            call.body[field] = min(limit, call.limits.output)


@fault("unknown-field-accepted", "Ignores a field that it does not know.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    call.body = {field: value for field, value in call.body.items() if field in FIELDS}


@fault("standard-params-rejected", "Answers store and max_completion_tokens with a 422 and a list of details.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    if extra := [field for field in ("store", "max_completion_tokens") if field in call.body]:
        details = [{"type": "extra_forbidden", "loc": ["body", field], "msg": "Not permitted"} for field in extra]
        raise Answered(MockReply(422, {"detail": details}))


@fault("stop-bare-string-ignored", "Accepts stop as a list, and does nothing with a bare string.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    if isinstance(call.body.get("stop"), str):
        del call.body["stop"]


@fault("stop-first-only", "Obeys the first stop string, and no other.")
@on_job
def _(job: Job) -> None:
    del job.stop[1:]


@fault("stop-text-kept", "Stops at the stop string, but leaves it in the reply.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if choice.stopped_by:
            choice.pieces.append(TextPiece(choice.stopped_by))


@fault("stop-prefix-leaks-in-stream", "Streams all but the last token of a stop string before it stops.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if choice.stopped_by:
            sent_early = "".join(fragments(sampled.token for sampled in choice.sampled[:-1]))
            choice.pieces += [TextPiece(leak) for leak in [sent_early[len(choice.text) :]] if leak]


def _cuts_prompt(*, keeps_end: bool) -> Hook:
    @at(Stage.PROMPT)
    def hook(call: MockCall) -> None:
        if len(call.prompt) >= call.limits.window:
            head, tail = (3, call.limits.window // 2) if keeps_end else (call.limits.window // 2, 3)
            # The model's skills read the turns, so those lose the same share of their text.
            whole, position = sum(len(turn.text) for turn in call.job.turns), 0
            start, end = whole * head // len(call.prompt), whole - whole * tail // len(call.prompt)
            for turn in call.job.turns:
                text = turn.text
                turn.text = text[: max(0, start - position)] + text[max(0, end - position) :]
                position += len(text)
            del call.prompt[head:-tail]

    return hook


fault(
    "context-overflow-silently-cut",
    "Drops the start of a prompt that does not fit, and answers.",
    _cuts_prompt(keeps_end=True),
)
fault(
    "context-overflow-end-cut",
    "Drops the end of a prompt that does not fit, and answers.",
    _cuts_prompt(keeps_end=False),
)


fault(
    "null-fields-rejected",
    "Refuses a field that is null, where OpenAI treats it as absent.",
    fails(lambda call: None in call.body.values(), "A field is null."),
)
fault(
    "negative-penalty-rejected",
    "Refuses a penalty below 0.",
    fails(
        lambda call: min(call.job.sampling.presence_penalty, call.job.sampling.frequency_penalty) < 0,
        "A penalty must be from 0 to 2.",
    ),
)
fault("finish-always-length", 'Says "length" when the reply ended by itself.', finishes_as("stop", "length"))


@fault("logprobs-unasked", "Sends logprobs with every reply.")
@on_job
def _(job: Job) -> None:
    job.sampling.top_logprobs = job.sampling.top_logprobs or 0


def _scores(call: MockCall) -> list[Json]:
    return [entry for entry in parts.nested(parts.choices(call)) if "logprob" in entry]


@fault("logprobs-not-logarithms", "Sends probabilities where their logarithms belong.")
@each(_scores)
def _(entry: Json) -> None:
    entry["logprob"] = math.exp(entry["logprob"])


fault("logprobs-infinite", "Writes -Infinity, which is not JSON, as a logprob.", sets(_scores, logprob=-math.inf))
fault(
    "logprobs-without-bytes",
    "A logprob entry has no bytes and no top_logprobs.",
    removes(_scores, "bytes", "top_logprobs"),
)


fault(
    "max-tokens-one-500",
    "Answers a limit of one token with a 500.",
    fails(lambda call: call.job.limit == 1, "Internal error.", 500),
)
