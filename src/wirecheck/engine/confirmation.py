"""Shows cheaply that what an experiment found in one mode holds in another.

The same prompt goes to both modes. A feature that is lost in one changes the answer or the input count there, so an
equal reply is its witness. Whatever does not match gets the whole experiment, and so does every difference, but for
mistakes that a server accepts: one request that holds several shows them all. What kept an experiment from a verdict,
a weak model or a refused control, is shown to be there again in the same way.

Where each answer costs much thinking, one bundle holds all that only an answer can confirm. The others are cut short.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from wirecheck.engine.selection import Check
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import RunContext
from wirecheck.experiment.declaration import Confirmation
from wirecheck.experiment.outcome import Outcome, accepted
from wirecheck.experiment.prompts import FILLER, NOTE, STORY
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.experiment.uses import packed
from wirecheck.probes.witness.arrival import Arrival
from wirecheck.probes.witness.counting import note_tokens, notes_between
from wirecheck.probes.witness.steadiness import is_noiseless
from wirecheck.probes.witness.thinking import cut_short, thinks_at_length
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES, Mode
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict

_BY_COUNT = (Confirmation.ARRIVAL, Confirmation.FINGERPRINT)
_ANSWERED = "answered"
_CONFIRMED = ("same_answer", "same_prompt", "answered_in_bundle")
_WEAK_MODEL, _NO_CONTROL = "needs_copying", "control_refused"


class Precedent(NamedTuple):
    """A whole experiment in another mode, whose outcome may hold in this one."""

    mode: Mode
    outcome: Outcome
    bundles: tuple[Prompt, ...] = ()
    """The prompts that confirm it in place of its deciding request. Each stands in where the last is refused."""


def precedents(
    context: RunContext, mode: Mode, checks: Sequence[Check], earlier: Mapping[Check, Outcome]
) -> dict[Check, Precedent]:
    """Returns a precedent for each of one mode's checks that can be confirmed."""
    found = {check: precedent for check in checks if (precedent := _precedent(check, earlier))}
    bundles = defaultdict(list)
    for check, precedent in found.items():
        if check.case.bundle and precedent.outcome.reason != _NO_CONTROL:
            sparing = all(thinks_at_length(Trial(context, each)) for each in (mode, precedent.mode))
            name = _ANSWERED if sparing and _needs_answer(check) else check.case.bundle
            bundles[name, precedent.mode, sparing and name != _ANSWERED].append(check)
    for (_, before, is_cut), members in bundles.items():
        trial = Trial(context, before)
        base = trial.prompt(STORY, 2 * SHORT)
        for check, shared in _packed(cut_short(trial, base) if is_cut else base, members, mode).items():
            if check.case.confirmation is Confirmation.FINGERPRINT:
                # Its deciding request asks for a word, which is the same wherever the message stands.
                found[check] = found[check]._replace(bundles=(shared, _packed(base, [check], mode)[check]))
            elif len(members) > 1:
                found[check] = found[check]._replace(bundles=(shared,))
    only_accepted = [check for check in found if _is_acceptance(check, found[check])]
    # Mistakes share no request with what is right, which they might keep a server from looking at.
    for members in grouped(only_accepted, lambda check: Verdict.ACCEPTED in check.probe.expects(mode)):
        for check, prompt in _packed(Trial(context, mode).baseline, members, mode).items():
            found[check] = found[check]._replace(bundles=(prompt,))
    return found


def _is_acceptance(check: Check, precedent: Precedent) -> bool:
    return check.case.confirmation is Confirmation.ACCEPTANCE and precedent.outcome.verdict is Verdict.ACCEPTED


def _needs_answer(check: Check) -> bool:
    """The count does not show where a message stands, and a feature's rules read its answer."""
    return check.case.confirmation is not Confirmation.ARRIVAL or bool(check.probe.rules)


def _packed(base: Prompt, checks: Sequence[Check], mode: Mode) -> dict[Check, Prompt]:
    uses = {check: check.probe.uses[mode][check.part] for check in checks}
    prompts = packed(mode, base, *uses.values())
    return {check: prompts[use] for check, use in uses.items()}


def _precedent(check: Check, earlier: Mapping[Check, Outcome]) -> Precedent | None:
    """Returns the nearest precedent: in the same API if the experiment was made there."""
    if check.mode is None:
        return None
    made = {mode: earlier[other] for mode in MODES.values() if (other := check._replace(mode=mode)) in earlier}
    tried = [mode for mode, outcome in made.items() if not _is_confirmation(outcome)]
    mode = min(tried, key=lambda mode: mode.api is not check.api, default=None)
    return Precedent(mode, made[mode]) if mode and _may_hold(check, mode, made[mode]) else None


def _is_confirmation(outcome: Outcome) -> bool:
    return outcome.reason in _CONFIRMED or "as_in" in outcome.facts


def _may_hold(check: Check, mode: Mode, outcome: Outcome) -> bool:
    if outcome.reason == _WEAK_MODEL:
        return True
    if outcome.reason == _NO_CONTROL:
        return mode.api is check.api
    if check.case.confirmation is Confirmation.EXPERIMENT or not outcome.repeatable:
        return False
    if check.case.confirmation is Confirmation.ACCEPTANCE:
        return outcome.verdict is Verdict.ACCEPTED
    return outcome.verdict in check.probe.expects(mode)


async def confirm(check: Check, precedent: Precedent, trial: Trial) -> Outcome | None:
    """Returns None, and leaves no evidence, unless the precedent is shown to hold in the trial's mode."""
    aside = replace(trial, evidence={})
    if confirmed := await _confirmed(aside, check, precedent):
        trial.cite(aside.evidence)
    return confirmed


async def _confirmed(trial: Trial, check: Check, precedent: Precedent) -> Outcome | None:
    before, outcome = trial.in_mode(precedent.mode), precedent.outcome
    if outcome.reason == _NO_CONTROL:
        return await _refused_again(trial, precedent)
    if _is_acceptance(check, precedent):
        shared = await trial.ask(await trial.cheaply(precedent.bundles[0]))
        if shared.failure or shared.reading.streamed != trial.mode.streamed:
            return None
        return _as_before(precedent, shared) if check.differs(outcome) else accepted("answered_in_bundle", shared)
    if precedent.bundles:
        references = await _bundle_in(before, trial, precedent.bundles)
    else:
        references = [reply for reply in outcome.deciding if not outcome.evidence[reply.position]]
    replies = []
    for reference in references:
        if not (reply := await _same_again(trial, before, check, reference)):
            return None
        replies.append(reply)
    if not replies:
        return None
    if outcome.reason == _WEAK_MODEL:
        return _as_before(precedent, *replies)
    if check.case.confirmation is Confirmation.CONTRAST:
        for control in (reply for reply in outcome.deciding if outcome.evidence[reply.position]):
            other = await trial.ask(control.prompt, control=True)
            if other.failure or _alike(other, replies[0]):
                return None
    reason = "same_prompt" if check.case.confirmation in _BY_COUNT else "same_answer"
    return Outcome(outcome.verdict, reason, {"mode": precedent.mode.name}, (*replies, references[0]))


def _as_before(precedent: Precedent, *deciding: Reply) -> Outcome:
    outcome = precedent.outcome
    facts = {name: fact for name, fact in outcome.facts.items() if name != "confirmed"}
    return Outcome(outcome.verdict, outcome.reason, facts | {"as_in": precedent.mode.name}, deciding)


async def _refused_again(trial: Trial, precedent: Precedent) -> Outcome | None:
    control = precedent.outcome.deciding[0]
    if not (control.call and control.call.prompt and trial.mode.expresses(control.prompt)):
        return None
    again = await trial.ask(control.prompt, control=True)
    return _as_before(precedent, again) if again.failure == control.failure else None


async def _bundle_in(before: Trial, trial: Trial, bundles: Sequence[Prompt]) -> list[Reply]:
    """The earlier mode's reply to the first bundle that this mode answers, if all of it arrived there."""
    exclusive = not await is_noiseless(before)
    # It goes first. If a cold cache changes its answer, a repeat of it then shows that answers vary.
    await replace(before, evidence={}).ask(bundles[0], exclusive=exclusive, control=True)
    for bundle in filter(trial.mode.expresses, bundles):
        if not (await replace(trial, evidence={}).ask(bundle, exclusive=exclusive)).failure:
            reference = await before.ask(bundle, exclusive=exclusive, control=True)
            return [reference] if not reference.failure and await _holds_every_note(before, reference) else []
    return []


async def _holds_every_note(trial: Trial, bundle: Reply) -> bool:
    """What is lost from a bundle in both modes, because of the bundle's other features, would go unnoticed."""
    each = await trial.fixture(note_tokens)
    if not (each and bundle.usage.input_tokens):
        return False
    notes = bundle.exchange.request.body.count(NOTE.encode())
    if not notes:
        return True
    blank = await trial.ask(trial.unanswered(_without_notes(bundle.prompt)), control=True)
    count = notes_between(bundle, blank, each, notes)
    return count is not None and count.arrival is Arrival.WHOLE


@lru_cache(maxsize=16)
def _without_notes(prompt: Prompt) -> Prompt:
    return prompt.reworded(NOTE, FILLER)


async def _same_again(trial: Trial, before: Trial, check: Check, reference: Reply) -> Reply | None:
    prompt, kind = reference.prompt, check.case.confirmation
    if not trial.mode.expresses(prompt) or (prompt.limit or SHORT) < trial.mode.dialect.least_limit:
        return None
    if trial.count_spread and kind in _BY_COUNT:
        return None
    if kind is Confirmation.FINGERPRINT and _is_unanswered(reference):
        return None
    exclusive = not await is_noiseless(before) if before.context.concurrency > 1 and reference.ran_out else False
    before.cite({reference.position: True})
    reply = await trial.ask(prompt, exclusive=exclusive)
    if reply.failure or reply.needed_retry or reply.reading.streamed != trial.mode.streamed:
        return None
    counts = reply.usage.input_tokens, reference.usage.input_tokens
    if counts[0] != counts[1] if all(counts) else kind in _BY_COUNT:
        return None
    if check.probe.measure(reply) != check.probe.measure(reference):
        return None
    if check.probe.rules and any(finding.id in check.probe.rules for finding in reply.findings):
        return None
    if kind is not Confirmation.ARRIVAL:
        # Two replies that show nothing are alike whatever became of the feature.
        shows_nothing = _is_unanswered(reply) and not (reply.thought and reference.thought)
        return reply if _alike(reply, reference) and not shows_nothing else None
    if _alike(reply, reference):
        return reply
    varies = not _alike(await before.ask(prompt, 1, exclusive=exclusive, control=True), reference)
    return reply if varies else None


def _is_unanswered(reply: Reply) -> bool:
    return reply.ran_out and not (reply.text.strip() or reply.calls)


def _alike(one: Reply, other: Reply) -> bool:
    """Replies that were cut before their answers are compared by their thinking, where both show it."""
    if _is_unanswered(one) and one.thought and other.thought and one.thought.strip() != other.thought.strip():
        return False
    return _gist(one) == _gist(other)


def _gist(reply: Reply) -> object:
    """Each API has its own way to give the arguments of a call that the limit has cut."""
    calls: list[tuple[str, object]] = [(call.name, call.parsed) for call in reply.calls]
    if calls and reply.ran_out and not calls[-1][1]:
        calls[-1] = calls[-1][0], None
    return reply.text.strip(), calls, reply.ran_out
