"""What a soak sends: built-in requests written in each mode, or recorded ones as they were."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any, NamedTuple

from wirecheck.contracts.features_used import was_answered
from wirecheck.engine.check import run_check
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import Probe, wire_probe
from wirecheck.experiment.outcome import Outcome, accepted
from wirecheck.experiment.trial import Trial
from wirecheck.probes.own_requests import in_mode
from wirecheck.soak.repeats import gist_of
from wirecheck.soak.scenarios import SCENARIOS, Scenario, Visitor
from wirecheck.wire.credentials import MASK
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.limits import MIB
from wirecheck.wire.modes import CHAT_STREAM, LIMIT_FIELDS, MODES, Mode, mode_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.resending import ResendFilter
from wirecheck.wire.run import NotSent, Run, Stop

MOST_RECORDED = 1_000
MOST_RECORDED_BYTES = 64 * MIB
OPEN_REPLY = 1_024
"""The limit of a recorded request that has none, since a model may never stop."""


class Recorded(NamedTuple):
    mode: Mode
    body: dict[str, Any]
    size: int
    call_due: bool
    masked: bool
    answer: int
    """The gist of the recorded reply."""


class Template(NamedTuple):
    """One of the requests that a soak goes round."""

    name: str
    mode: Mode
    call: Callable[[int, int], Call]
    """Takes the number of the request, and how many of this template came before."""
    call_due: bool = False
    built_in: bool = False
    topic: object = None
    """Requests of different topics call for different answers."""


@dataclass(frozen=True)
class SoakWorkload:
    chosen_modes: tuple[str, ...] = ()
    recorded: Sequence[Recorded] = ()
    left_out: int = 0
    """Recorded requests that could be sent, beyond those that are kept."""
    not_sent: tuple[NotSent, ...] = ()
    reference: str = field(default_factory=lambda: secrets.token_hex(2))

    @property
    def modes(self) -> list[Mode]:
        used = {each.mode.name for each in self.recorded} or self.chosen_modes or {CHAT_STREAM.name}
        return [mode for name, mode in MODES.items() if name in used]

    def templates(self, trials: Mapping[Mode, Trial]) -> list[Template]:
        if self.recorded:
            return [
                Template(
                    "recorded",
                    each.mode,
                    partial(_same, _as_recorded(trials[each.mode], each.body)),
                    each.call_due,
                    topic=each.answer,
                )
                for each in self.recorded
            ]
        return [
            Template(
                each.name,
                mode,
                partial(self._written, trials[mode], each),
                each.call_due,
                built_in=True,
                topic=each.topic,
            )
            for each in SCENARIOS
            for mode in self.modes
            if mode.expresses(each.write(Visitor("", 0)))
        ]

    def _written(self, trial: Trial, scenario: Scenario, number: int, turn: int) -> Call:
        # Each mode has conversations of its own.
        reference = f"{self.reference}m{self.modes.index(trial.mode)}" if scenario.grows else self.reference
        prompt = scenario.write(Visitor(reference, number, turn))
        forms = ("cached_turn",) if scenario.grows and trial.mode.api is Api.ANTHROPIC else ()
        return trial.call(
            trial.prompt(prompt.messages, prompt.limit or 0, tools=prompt.tools, output=prompt.output, forms=forms)
        )


def from_traffic(exchanges: Iterable[Exchange], modes: Sequence[str] = ()) -> SoakWorkload:
    """An even sample of a long recording is kept, so that the mix stays the application's.

    `modes` keeps the requests to their APIs, and says whether they are streamed.
    """
    kept: list[Recorded] = []
    chance, seen, size, room = Random(0), 0, 0, MOST_RECORDED
    safe = ResendFilter()
    for position, exchange in enumerate(exchanges):
        reply = Reply(0, Reading(exchange))
        sendable = _sendable(reply, modes)
        if not (sendable and safe.allows(reply.reading, exchange.source or f"exchange {position}")):
            continue
        for recorded in sendable:
            seen += 1
            if len(kept) < room:
                kept.append(recorded)
            elif (place := chance.randrange(seen)) < room:
                size, kept[place] = size - kept[place].size, recorded
            else:
                continue
            size += recorded.size
            while size > MOST_RECORDED_BYTES and len(kept) > 1:
                size, room = size - kept.pop(chance.randrange(len(kept))).size, len(kept)
    # A short soak would otherwise send only the recording's beginning.
    chance.shuffle(kept)
    return SoakWorkload(tuple(modes), kept, seen - len(kept), safe.not_sent)


def _sendable(reply: Reply, modes: Sequence[str]) -> list[Recorded]:
    exchange, body, mode = reply.exchange, reply.reading.request, mode_of(reply.reading)
    # One that met a passing failure when it was recorded is valid all the same.
    valid = was_answered(reply) or (reply.retryable and exchange.request.method == "POST")
    if not (mode and valid):
        return []
    due = bool(reply.calls or reply.prompt.forced_tool or reply.prompt.tool_choice == "required")
    masked = exchange.content_redacted or MASK in to_json_text(body | {"model": ""})
    wanted = [MODES[name] for name in modes if MODES[name].api is mode.api] if modes else [mode]
    size, answer = len(exchange.request.body), gist_of(reply)
    return [Recorded(each, in_mode(body, each.streamed), size, due, masked, answer) for each in wanted]


def _same(call: Call, *_: int) -> Call:
    return call


def _as_recorded(trial: Trial, body: dict[str, Any]) -> Call:
    name = trial.calibration.limit_field
    unlimited = name and not any(body.get(each) for each in LIMIT_FIELDS)
    limit = {str(name): OPEN_REPLY + trial.calibration.headroom} if unlimited else {}
    dialect, body = trial.mode.dialect, body | limit | {"model": trial.context.model}
    return Call(dialect.path, body, prompt=dialect.decode(body, with_forms=False))


def calibrated(target: Target, modes: Sequence[Mode], limits: Options) -> tuple[Run, dict[Mode, Trial]]:
    """The first requests of a `check`, which find the model and a form of request that works in each mode.

    Raises what `run_check` raises, and CannotCheck where a mode does not work at all.
    """
    trials: dict[Mode, Trial] = {}

    def opener(mode: Mode) -> Probe:
        async def keep(trial: Trial) -> Outcome:
            trials[mode] = replace(trial, mode=mode)
            if mode.api is Api.RESPONSES:
                # The first request left `store` out. This one shows whether the server takes it.
                await trials[mode].ask(trials[mode].short_baseline, "unstored")
            return accepted("calibrated")

        return wire_probe(f"soak.{mode.name}", keep, "", runs_on=mode)

    openers = {mode: opener(mode) for mode in modes}
    run = run_check(target, replace(limits, needed=frozenset()), extra=[*openers.values()])
    if run.stopped is Stop.INTERRUPTED:
        raise KeyboardInterrupt
    for mode in (mode for mode in modes if mode not in trials):
        if run.stopped is Stop.BUDGET:
            raise CannotCheck("the budget was spent before the soak could begin: give a larger --budget")
        result = run.result(openers[mode].id)
        failed = (Reply(at, Reading(run.exchanges[at])).failure for at in (result.exchanges if result else ()))
        why = next(filter(None, failed), result.summary if result else "no reply had any text")
        raise CannotCheck(
            f"the simplest request in {mode.name} does not work at {target.shown(mode.dialect.path)}: {why}"
        )
    return run, trials
