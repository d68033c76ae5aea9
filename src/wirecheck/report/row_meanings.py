"""What the rows mean that only a contract or a replay has."""

from typing import NamedTuple

from wirecheck.contracts.names import CUSTOM, FAILURE_RATE, PROFILE, REPLAY, RULE_GLOB, WINDOW, WINDOW_PROBE
from wirecheck.contracts.shares import SHARES
from wirecheck.probes.workload.steps import STEPS
from wirecheck.wire.run import ResultId


class RowMeaning(NamedTuple):
    title: str
    kind: str


_BY_ID = {
    WINDOW: RowMeaning(
        "Does a prompt of the size that the contract asks for arrive whole?",
        f"A contract's row, from its `context_window`. It is judged by what {WINDOW_PROBE} measures.",
    ),
    FAILURE_RATE: RowMeaning(
        "How often does a valid request get an unusable reply on the first try?",
        "A contract's row, from its `max_failure_rate`. It counts the replies to all of the contract's requests.",
    ),
    **{
        share.id: RowMeaning(f"How many {share.what}?", "A row of `soak`, counted over its usable replies.")
        for share in SHARES
    },
}
_BY_LAYER = {
    CUSTOM: RowMeaning(
        "Does a request of the application's own get the reply that it expects?", "A contract's `custom` row."
    ),
    REPLAY: RowMeaning(
        "Does a recorded request get a reply of the form that was recorded?",
        "A request that `check --replay` sent again. The number is its position in the traffic.",
    ),
}


def meaning_of(identifier: str) -> RowMeaning | None:
    if identifier.startswith(RULE_GLOB):
        return RowMeaning("Does any rule of this glob find something?", "A contract's row of several rules.")
    name = ResultId.parse(identifier).feature
    layer, _, own = name.partition(".")
    if layer == PROFILE and (step := STEPS.get(own.rpartition("-")[2])):
        return RowMeaning(f"For this client, {step.why}.", "One step of a contract's `profile` row.")
    return _BY_ID.get(name) or (_BY_LAYER.get(layer) if own else None)
