"""The most that a soak will spend, worked out without a request."""

from dataclasses import dataclass
from math import ceil

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.context import Calibration, RunContext
from wirecheck.experiment.declaration import Spend
from wirecheck.experiment.trial import Trial
from wirecheck.soak.scenarios import ROUNDS
from wirecheck.soak.session import SoakOptions, most_output
from wirecheck.soak.workload import SoakWorkload
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.size import FEWEST_BYTES_PER_TOKEN, text_bytes


@dataclass(frozen=True)
class SoakPlan:
    options: SoakOptions
    modes: list[str]
    kinds: list[str]
    recorded: int
    each: Spend
    """The most that one request costs, on average."""
    most: Spend | None
    """None where only time bounds the number of requests."""

    @property
    def tokens(self) -> int:
        """The tokens of all the requests, or of one at each concurrency where their number is open."""
        if self.most:
            return self.most.input_tokens + self.most.output_tokens
        return (self.each.input_tokens + self.each.output_tokens) * len(self.options.concurrencies)


class _NoTransport:
    def __init__(self) -> None:
        self.replies: list[Reply] = []

    async def ask(self, call: Call) -> Reply:
        raise AssertionError("a plan sends nothing")


def plan_of(workload: SoakWorkload, options: SoakOptions) -> SoakPlan:
    calibrations = {mode: Calibration(mode.dialect.limit_fields[0]) for mode in workload.modes}
    context = RunContext(_NoTransport(), "model", calibrations=calibrations)
    templates = workload.templates({mode: Trial(context, mode) for mode in workload.modes})
    calls = [template.call(number, ROUNDS - 1) for number, template in enumerate(templates)]
    inputs = [text_bytes(to_json_bytes(call.fields)) // FEWEST_BYTES_PER_TOKEN for call in calls]
    outputs = [most_output(call) for call in calls]

    def spend(requests: int) -> Spend:
        rounds, rest = divmod(requests, len(calls))
        return Spend(requests, *(rounds * sum(each) + sum(each[:rest]) for each in (inputs, outputs)))

    requests = options.most_requests
    return SoakPlan(
        options,
        [mode.name for mode in workload.modes],
        list(dict.fromkeys(template.name for template in templates)),
        len(workload.recorded),
        Spend(1, ceil(sum(inputs) / len(calls)), ceil(sum(outputs) / len(calls))),
        spend(requests * len(options.concurrencies)) if requests else None,
    )
