"""Well-formed replies that are wrong only sometimes: at random, or under load."""

from dataclasses import replace
from random import Random

from wirecheck.mock.api.service import Service, api_of
from wirecheck.mock.call import MockCall, Stage
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import GENERATING, at
from wirecheck.mock.model.job import JobChoice

fault = declaring("endpoint")

_QUEUE_TIME = 0.008


@fault("flaky-empty", "One reply in eleven, in either API, has no text and no calls, and an ordinary finish.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    if call.random.randrange(11) == 0:
        empty = [JobChoice() for _ in call.outcome.choices]
        call.outcome = replace(call.outcome, choices=empty, completion_tokens=0, reasoning_tokens=0)


@at(Stage.QUEUE, GENERATING)
def _joins_queue(call: MockCall) -> None:
    waiting: list[MockCall] = call.memory.get("overlapping-replies-mixed", [])
    if waiting := [other for other in waiting if other.queue_time]:
        # Each gets the text of the one before it, and the first gets that of the last.
        call.overlapping, waiting[0].overlapping = (waiting[-1].path, waiting[-1].raw), (call.path, call.raw)
    call.queue_time, call.memory["overlapping-replies-mixed"] = _QUEUE_TIME, [*waiting, call]


@fault(
    "overlapping-replies-mixed",
    "Concurrent requests get one another's text, in either API. A request that is sent alone gets the right text.",
    _joins_queue,
)
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    if call.overlapping is None:
        return
    path, raw = call.overlapping
    other = MockCall("POST", path, {}, raw, Random(call.random.getrandbits(64)), [], {}, 0, None, api=api_of(path))
    other.limits, other.models = call.limits, call.models
    Service().answer(other)
    for choice, theirs in zip(call.outcome.choices, other.outcome.choices, strict=False):
        if choice.pieces and theirs.pieces:
            choice.pieces = theirs.pieces
