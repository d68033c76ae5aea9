"""Sends every selected case in few requests, and reduces each failure to its smallest cause."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.minimising import drop_runs
from wirecheck.experiment.outcome import Concluded, Outcome, failure_of, inconclusive
from wirecheck.experiment.trial import Trial
from wirecheck.probes.generated.combinations import (
    INGREDIENTS,
    Combination,
    clashes_in,
    combination_of,
    composed,
    covers,
    in_order,
    is_possible,
    leading,
    next_combination,
    unwritten,
)
from wirecheck.probes.generated.inspection import flaw, known_faults, prompt_for
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

_MOST_CAUSES = 24
_MOST_TO_BLAME = 3
"""A failure that takes more things than this is more likely one of size, or the model's."""

_FAILED = (Verdict.REJECTED, Verdict.IGNORED)

Test = Callable[[Combination], Awaitable[object]]
"""Tells whether a combination fails."""


class Survey:
    """What is known of the generated requests in one mode."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.causes = {combination_of(name): 0 for name in INGREDIENTS if self._failed_alone(name)}
        """Sets that fail, though they work without any one of their members, with the stage that found each."""
        self.ended = inconclusive("too_many_causes")
        """For what neither passed nor holds a cause."""
        self.explained: dict[Combination, str] = {}
        """The causes that fail as a feature in them does alone, with the id of that feature."""
        self._lessons = trial.context.generated
        self._passed: dict[Combination, Reply] = {}
        self.unwritable: set[Combination] = set()
        """The cases that have no place in a request as this server takes it."""
        self._cleared: set[Combination] = set()
        """The cases that a search has seen not to fail."""
        self._most_causes = len(self.causes) + _MOST_CAUSES
        self._stage = 0

    def reply_for(self, case: Combination) -> Reply | None:
        return next((reply for sent, reply in self._passed.items() if covers(sent, case)), None)

    def cause_in(self, combination: Combination) -> Combination | None:
        return next((cause for cause in self.causes if cause <= combination), None)

    async def cover(
        self, cases: Sequence[Combination], stage: int, *, are_pairs: bool, shared: Sequence[Sequence[Combination]] = ()
    ) -> None:
        """`shared` has lists of cases from several stages, to be tried together first."""
        self._stage = stage
        try:
            await self._try_suspects(frozenset().union(*cases))
            for each in shared:
                await self._cover_until_a_failure(each)
            await self._cover(cases, are_pairs=are_pairs)
        except Concluded as early:
            self.ended = early.outcome

    async def _cover_until_a_failure(self, cases: Sequence[Combination]) -> None:
        """Where all is well, one set of requests serves every stage. A failure is left for its own stage to explain."""
        avoided = [*self.causes, *self._lessons.suspects]
        cases = [case for case in cases if not any(each <= case for each in avoided)]
        for _ in range(len(cases)):
            if not (cases := self._open(cases)):
                return
            if (sent := await self._next(cases, avoided)) is None:
                continue
            if any(large <= sent for large in self._lessons.too_large) or await self._flaw(sent):
                return

    async def _next(self, cases: Sequence[Combination], avoided: Collection[Combination]) -> Combination | None:
        """Returns cases that can go together, with only forms that are in the request's bytes, and with the first."""
        mode, first = self._trial.mode, cases[0]
        if await self._unwritten(first):
            self.unwritable.add(first)
            return None
        while hidden := await self._unwritten(sent := next_combination(cases, avoided, mode)):
            if hidden & first:
                cases = [first, *[case for case in cases[1:] if not await self._hides(case, first)]]
                if await self._unwritten(next_combination(cases, avoided, mode)) & first:
                    return first
            cases = [first, *(case for case in cases[1:] if not case & hidden)]
        return sent

    async def _hides(self, case: Combination, other: Combination) -> bool:
        return not is_possible(case | other) or bool(await self._unwritten(case | other) & other)

    async def _unwritten(self, combination: Combination) -> Combination:
        call = self._trial.call(await prompt_for(self._trial, combination))
        return unwritten(combination, call.fields, self._trial.mode)

    async def _try_suspects(self, names: Combination) -> None:
        """Tries by itself what failed in another mode, or uses a feature that fails. That is cheaper than a search."""
        trial = self._trial
        for name in in_order(names) if trial.context.differences else ():
            case = combination_of(name)
            if not self._open([case]) or self._faults_in(case).keys() <= self._faults_in(case - {name}).keys():
                continue
            if (feature := self._lessons.explained.get((trial.mode.api, case))) in self._faults_in(case):
                self.causes[case], self.explained[case] = self._stage, str(feature)
            elif found := await self._flaw(case):
                await self._record(case, found)
        for suspect, before in list(self._lessons.suspects.items()):
            is_expressible = suspect <= names and not any(clash <= suspect for clash in clashes_in(trial.mode))
            if is_expressible and self._open([suspect]) and (found := await self._flaw(suspect)):
                if (found.reason, found.facts.get("status")) == (before.reason, before.facts.get("status")):
                    self.causes[suspect] = self._stage
                else:
                    await self._record(suspect, found)

    def _faults_in(self, combination: Combination) -> dict[str, object]:
        """The features in it that fail a request or lose its text, with the status that each gets."""
        faults = known_faults(self._trial, composed(combination, self._trial.baseline))
        harmful = (item for item in faults.items() if "status" in item[1].facts or item[1].reason == "padding_dropped")
        return {name.feature: outcome.facts.get("status") for name, outcome in harmful}

    async def _cover(self, cases: Sequence[Combination], *, are_pairs: bool) -> None:
        # Each turn covers a case or finds a cause, so the bound is only a guard.
        for _ in range(len(cases) + _MOST_CAUSES):
            if not (cases := self._open(cases)) or len(self.causes) >= self._most_causes:
                return
            if not (sent := await self._next(cases, self.causes)):
                continue
            members = [case for case in cases if case <= sent]
            is_too_large = len(members) > 1 and any(large <= sent for large in self._lessons.too_large)
            if not is_too_large and (found := await self._flaw(sent)):
                is_too_large = not await self._explain(members, found, are_pairs=are_pairs)
            if is_too_large:
                self._lessons.too_large.add(sent)
                await self._cover(members[: len(members) // 2], are_pairs=are_pairs)
                await self._cover(members[len(members) // 2 :], are_pairs=are_pairs)

    async def _explain(self, cases: list[Combination], found: Outcome, *, are_pairs: bool) -> bool:
        """False where the request failed only for how much it held, so that its cases must go in smaller ones."""
        reply, sent = found.deciding[0], frozenset().union(*cases)
        errors_of_size, error = self._lessons.errors_of_size, reply.reading.error
        is_of_size = error and (error.kind is ErrorKind.CONTEXT_LENGTH or reply.signature.opening in errors_of_size)
        if is_of_size and len(cases) > 1:
            return False
        # An error often names what it is about.
        named = combination_of(*(name for name in sent if error and _is_named(name, error.message)))
        if named and named != sent and await self._test_for(found)(named):
            cases, sent = [case for case in cases if case <= named] or [named], named
        # Halves of the pairs hold the same things, so there only the ingredients can be halved.
        if not are_pairs:
            case = await self._bisected(cases, self._test_for(found))
            if alone := await self._flaw(case):
                return await self._record(case, alone)
        if not (is_explained := await self._record(sent, found)) and error:
            errors_of_size.add(reply.signature.opening)
        return is_explained

    async def _bisected(self, cases: list[Combination], fails: Test) -> Combination:
        """Returns the case that fails, if one does by itself. A case that is cleared is not searched again."""
        cases = [case for case in cases if case not in self._cleared] or cases
        while half := cases[: len(cases) // 2]:
            if await fails(frozenset().union(*half)):
                cases = half
            else:
                self._cleared.update(half)
                cases = cases[len(half) :]
        return cases[0]

    def _open(self, cases: Sequence[Combination]) -> list[Combination]:
        possible = (case for case in cases if case not in self.unwritable and self.cause_in(case) is None)
        return [case for case in possible if not self.reply_for(case)]

    def _failed_alone(self, name: str) -> bool:
        if (owner := INGREDIENTS[name].owner) is None:
            return False
        outcome = self._trial.context.outcomes.get(ResultId(owner[0].id, owner[1], self._trial.mode.name))
        if outcome is None:
            return False
        always_fails = outcome.reason == "unusable" and not outcome.rate
        return always_fails or outcome.verdict in _FAILED or outcome.reason == "stop_ends_thinking"

    async def _record(self, failing: Combination, found: Outcome) -> bool:
        """False where no small cause is found. A failure that does not come again has no cause to look for."""
        is_certain = found.verdict is Verdict.REJECTED or found.deciding[0].is_steady
        if not (is_certain or await self._flaw(failing, again=True)):
            return True
        if (cause := await self._reduced(failing, self._test_for(found))) is None:
            return False
        if not (is_certain or cause == failing or await self._flaw(cause, again=True)):
            cause = failing
        if len(leading(cause)) > _MOST_TO_BLAME or sum(INGREDIENTS[name].is_long for name in cause) > 1:
            return False
        # A form may be lost in silence by itself, and that loss be what makes another fail.
        for own in (combination_of(name) for name in leading(cause) if not INGREDIENTS[name].owner):
            if own != cause and not self.reply_for(own) and (alone := await self._flaw(own)):
                return await self._record(own, alone)
        self.causes[cause] = self._stage
        status = found.facts.get("status")
        if feature := next((name for name, own in self._faults_in(cause).items() if status and own == status), None):
            self._lessons.explained[self._trial.mode.api, cause] = feature
        else:
            self._lessons.suspects[cause] = found
        return True

    def _test_for(self, found: Outcome) -> Test:
        """The search for an error needs no count, and must not be led off by another error."""
        first = found.deciding[0]

        async def fails_alike(combination: Combination) -> bool:
            reply = await self._trial.ask(await prompt_for(self._trial, combination))
            if reply.throttled:
                raise Concluded(failure_of(reply))
            return reply.signature == first.signature

        return fails_alike if first.failure else self._flaw

    async def _flaw(self, combination: Combination, *, again: bool = False) -> Outcome | None:
        reply = await self._trial.ask(await prompt_for(self._trial, combination), int(again))
        if not (found := await flaw(self._trial, combination, reply)):
            self._passed[combination - unwritten(combination, reply.reading.request, self._trial.mode)] = reply
        return found

    async def _reduced(self, failing: Combination, fails: Test) -> Combination | None:
        """None where it takes more than three things."""

        async def keep(smaller: Combination) -> bool:
            nonlocal failing
            if await fails(smaller):
                failing = smaller
            return failing is smaller

        def names() -> Sequence[str]:
            return leading(failing)

        def without(run: Sequence[str]) -> Combination:
            return combination_of(*(name for name in names() if name not in run))

        await drop_runs(names, lambda run: keep(without(run)), most=_MOST_TO_BLAME)
        if len(names()) > _MOST_TO_BLAME:
            return None
        # What was there only because another needed it may be the cause by itself.
        await drop_runs(names, lambda run: keep(failing - set(run)), runs=_MOST_TO_BLAME)
        return failing


def _is_named(ingredient: str, message: str) -> bool:
    return all(word in message for word in ingredient.split("_"))
