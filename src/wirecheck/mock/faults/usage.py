"""Token counts that are missing, misplaced or wrong."""

from collections.abc import Iterator

from wirecheck.mock.api.chat_reply import usage
from wirecheck.mock.call import Event, Json, MockCall, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    GENERATING,
    at,
    drops,
    each,
    on_events,
    removes,
    sets,
    streamed,
    thinks,
    when,
)
from wirecheck.wire.jsontext import as_dict

fault = declaring("usage")


@fault("usage-invented", "Reports the same made-up counts for every request.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    outcome = call.outcome
    outcome.prompt_tokens, outcome.completion_tokens, outcome.cached_tokens, outcome.reasoning_tokens = 25, 10, 0, 0


@fault("usage-counts-chunks", "A stream's completion_tokens counts the opening and closing chunks too.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.completion_tokens += 2 * len(call.outcome.choices)


@fault("usage-stream-prompt-zero", "A stream's usage has no prompt tokens.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.prompt_tokens = call.outcome.cached_tokens = 0


@fault("usage-output-one", "completion_tokens is always 1.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.completion_tokens = 1


@fault("usage-prompt-per-choice", "The prompt is counted once for each choice.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.prompt_tokens *= len(call.outcome.choices)


@fault("cached-tokens-zero", "Reports no cached tokens, however often a prefix comes.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.cached_tokens = 0


@fault("cached-outside-prompt", "Subtracts cached tokens from prompt_tokens.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.prompt_tokens -= call.outcome.cached_tokens


@fault("reasoning-tokens-unreported", "The model reasons, and reasoning_tokens stays 0.", thinks(aloud=True))
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.reasoning_tokens = 0


@fault("reasoning-outside-completion", "Reasoning tokens are in the total, but not in completion_tokens.", thinks())
@each(parts.usages)
def _(counts: Json) -> None:
    counts["completion_tokens"] -= as_dict(counts.get("completion_tokens_details")).get("reasoning_tokens", 0)


fault(
    "usage-total-wrong",
    "total_tokens repeats prompt_tokens.",
    each(parts.usages)(lambda counts: counts.update(total_tokens=counts["prompt_tokens"])),
)
fault(
    "usage-zero-with-tools",
    "A streamed request with tools reports 0 for each count.",
    streamed(
        when(lambda call: call.job.tools, sets(parts.usages, prompt_tokens=0, completion_tokens=0, total_tokens=0))
    ),
)
fault(
    "usage-total-as-string",
    "total_tokens is a string.",
    each(parts.usages)(lambda counts: counts.update(total_tokens=str(counts["total_tokens"]))),
)
fault(
    "usage-details-missing", "Usage has the three totals and no details.", removes(parts.usages, *changes.USAGE_DETAILS)
)
fault("include-usage-ignored", "A stream has no usage, even when asked for.", drops("stream_options"))


@fault("usage-sent-unasked", "Each stream ends with a usage chunk, asked for or not.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.body["stream_options"] = {"include_usage": True}


@fault("usage-comes-first", "The usage chunk comes straight after the first chunk.")
@on_events
def _(events: list[Event]) -> list[Event]:
    return events[:1] + sorted(events[1:], key=lambda event: not as_dict(event).get("usage"))


@fault("usage-on-finish-chunk", "A stream's usage comes with the finish reason, not in its own chunk.")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    last: Json = {}
    for event in events:
        if as_dict(event).get("usage") and not parts.choice_of(event):
            last["usage"] = as_dict(event)["usage"]
        else:
            last = as_dict(event)
            yield event


fault(
    "usage-on-every-chunk",
    "Each chunk has the whole usage, so that a client which adds them counts too much.",
    streamed(
        at(Stage.REPLY)(
            lambda call: [data.update(usage=usage(call.outcome)) for data in parts.objects(call) if "usage" in data]
        )
    ),
)
fault(
    "usage-empty-object",
    'Chunks before the last have "usage": {}.',
    streamed(each(parts.objects)(lambda data: data.get("usage") or data.update(usage={}))),
)
