"""Sends one request two ways, and shrinks it to what makes the difference."""

from contextlib import AsyncExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from wirecheck.contracts.ignored_fields import signs_in
from wirecheck.contracts.jsonpath import MISSING, steps_of, values_at
from wirecheck.engine.blocking import run_until_interrupted
from wirecheck.engine.client import DEFAULT_TIMEOUT, Client
from wirecheck.engine.diagnosis import CannotCheck, choose_model
from wirecheck.engine.dispatch import Dispatcher
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.sender import Sender
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded
from wirecheck.experiment.shrinking import Body, shrink
from wirecheck.pair.differences import Difference, DifferenceKind, differences
from wirecheck.pair.doubts import Doubt, doubt_about
from wirecheck.pair.lost_text import CannotCount, Counting, TextCut, TextPlace, text_places
from wirecheck.pair.shortfall import Shortfall, shortfall_in
from wirecheck.probes.endpoint import LIST_MODELS
from wirecheck.probes.own_requests import PATHS, in_mode
from wirecheck.probes.witness.arrival import Arrival
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.curl import curl_line
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.left_behind import joined, left_behind_words
from wirecheck.wire.modes import DIALECTS, LIMIT_FIELDS
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.redaction import Redactor, secrets_in
from wirecheck.wire.run import LeftBehind
from wirecheck.wire.text import quoted

MOST_REQUESTS = 60
"""To each side, retries included."""

_PART_OF_THE_PROMPT = ("tools", "functions", "instructions")
_LOST = "lost"
_LEAST_LIMIT = 16
_MOST_LOST_ON_BOTH = 3
_SAME_OPENING = 3
"""Words. Batching can change later ones even under one seed."""


@dataclass(frozen=True)
class Pairing:
    """What to send, and the two ways to send it."""

    body: Body
    api: Api
    a: Target
    b: Target
    without: str | None = None
    """A JSON path that B is sent without."""
    streamed: bool = False
    """A is sent unstreamed, and B streamed."""
    shrink: bool = False
    timeout: float = DEFAULT_TIMEOUT
    most_requests: int = MOST_REQUESTS
    recorded: Reading | None = None
    """A's reply, where it is taken from a recording and A is sent nothing."""
    budget: int = DEFAULT_BUDGET
    """Tokens for each target."""

    @property
    def sides_per_target(self) -> int:
        is_one_target = not self.recorded and (self.a.base_url, self.a.model) == (self.b.base_url, self.b.model)
        return 2 if is_one_target else 1


@dataclass(frozen=True)
class Comparison:
    body: Body
    a: Reply
    b: Reply
    differences: list[Difference]
    lost_on_both: list[TextPlace] = field(default_factory=list)
    untested: Doubt | None = None
    """What only further requests could show, where those failed."""

    @property
    def kind(self) -> DifferenceKind | None:
        return self.differences[0].kind if self.differences else None

    @property
    def differs(self) -> bool:
        return self.kind not in (None, DifferenceKind.WORDING)


class Shrinking(Enum):
    NOTHING_TO_SHRINK = auto()
    STOPPED = auto()
    FINISHED = auto()


_SHRINKING_NOTES = {
    Shrinking.NOTHING_TO_SHRINK: "There is nothing to shrink: no difference beyond wording was seen.",
    Shrinking.STOPPED: "Shrinking stopped early, so a smaller request may show it too. --max-requests allows more.",
}


@dataclass
class PairResult:
    first: Comparison
    without: str | None = None
    shrunk: Comparison | None = None
    shrinking: Shrinking | None = None
    requests: tuple[int, int] = (0, 0)
    over_budget: bool = False
    """Whether the budget kept a request from being sent, or a reply took a side past it."""
    left_behind: LeftBehind | None = None

    @property
    def notes(self) -> list[str]:
        notes = _notes(self.first, self.without)
        if self.over_budget:
            notes.append("The budget was spent. To continue, give a larger --budget.")
        elif self.shrinking in _SHRINKING_NOTES:
            notes.append(_SHRINKING_NOTES[self.shrinking])
        return notes + left_behind_words(self.left_behind, most=None)

    @property
    def doubt(self) -> Doubt | None:
        """Why it could not tell. A difference that was found stands, whatever was left untested."""
        first = self.first
        if doubt := doubt_about(first.a, first.b, first.kind):
            return doubt
        if first.differs:
            return None
        return Doubt.BUDGET if self.over_budget else first.untested

    @property
    def exit_status(self) -> int:
        return 3 if self.doubt else int(self.first.differs)

    def curl_lines(self, key_variables: tuple[str, str]) -> list[str]:
        """The smallest request, for each side."""
        replies = (self.shrunk.a, self.shrunk.b) if self.shrunk else ()
        return list(map(curl_line, (reply.exchange.request for reply in replies), key_variables))


def run_pair(pairing: Pairing) -> PairResult:
    """Raises CannotCheck or BadTarget where a side's model cannot be found. Ctrl-C ends shrinking, and keeps it."""
    session = _Session(pairing)
    why = "interrupted before both sides had answered"
    try:
        run_until_interrupted(session.perform())
    except CannotCheck as error:
        why, session.result = str(error), None
    left_behind = joined(session.a.storage.left_behind, session.b.storage.left_behind)
    if session.result is None:
        raise CannotCheck(". ".join([why, *left_behind_words(left_behind, most=None)]))
    session.result.left_behind = left_behind
    session.result.requests = session.a.requests, session.b.requests
    session.result.over_budget = any(side.is_over_budget for side in (session.a, session.b))
    return session.result


def has_field(body: Body, path: str) -> bool:
    return any(value is not MISSING for value in values_at(path, body))


def _without(value: Any, steps: list[str | int | None]) -> Any:
    step, rest = steps[0], steps[1:]
    if isinstance(value, dict):
        return {k: _without(v, rest) if k == step else v for k, v in value.items() if k != step or rest}
    if not isinstance(value, list):
        return value
    chosen = [step in (None, at, at - len(value)) for at in range(len(value))]
    return [_without(v, rest) if hit else v for v, hit in zip(value, chosen, strict=True) if not hit or rest]


@dataclass(frozen=True)
class _SeedRepeat:
    first: Reply
    second: Reply | None
    """None where this side was sent no seed."""

    @property
    def ignored(self) -> bool:
        if self.second is None:
            return False
        return self.first.text.split()[:_SAME_OPENING] != self.second.text.split()[:_SAME_OPENING]

    @property
    def summary(self) -> str:
        if self.second is None:
            return "not sent"
        if self.ignored:
            return f"ignored: sent twice, it gave {quoted(self.first.text, 30)} and {quoted(self.second.text, 30)}"
        return "sent twice, both replies begin alike"


class _Side:
    def __init__(self, target: Target, pairing: Pairing, redactor: Redactor) -> None:
        self.target = target
        self.model = target.model
        self.client = Client(pairing.timeout, redactor, use_proxy=target.use_proxy)
        self._budget = pairing.budget // pairing.sides_per_target
        self.ledger = Ledger(self._budget, pairing.most_requests)
        self.dispatcher = Dispatcher(Sender(target, self.client, self.ledger, 1))
        self.storage = self.dispatcher.sender.storage
        self._api, self._path = pairing.api, PATHS[pairing.api]
        self._tests_storing = pairing.without == "store"

    @property
    def requests(self) -> int:
        return self.ledger.requests + self.storage.requests

    @property
    def is_over_budget(self) -> bool:
        return self.dispatcher.sender.met_budget or self.ledger.charged > self._budget

    async def find_model(self) -> None:
        self.model = self.model or await choose_model(await self.dispatcher.ask(LIST_MODELS), self.target, self.client)

    async def ask(self, body: Body, *, usual: Reply | None = None, sample: int = 0) -> Reply:
        """A failure like the `usual` one is what is being looked for, so it is not tried again."""
        call = Call(
            self._path,
            {"model": self.model} | body | {"model": self.model},
            sample=sample,
            may_store=self._tests_storing,
        )
        if usual and usual.retryable:
            reply = await self.dispatcher.ask(replace(call, retried=False))
            if not reply.retryable or reply.status == usual.status:
                return reply
        return await self.dispatcher.ask(call)

    async def counted(self, body: Body, reply: Reply) -> tuple[Body, int]:
        """A body that gives an input count, and that count or 0. A stream may give one only when asked, or never."""
        if reply.usage.input_tokens or not body.get("stream"):
            return body, reply.usage.input_tokens or 0
        asking = DIALECTS[self._api].forms.get("include_usage")
        for other in (asking.write(body) if asking else body, in_mode(body, False)):
            with suppress(CannotCount, Concluded):
                if other != body:
                    return other, (await self.count(other)).usage.input_tokens or 0
        return body, 0

    async def count(self, body: Body) -> Reply:
        limits = {name: _LEAST_LIMIT for name in LIMIT_FIELDS if (as_int(body.get(name)) or 0) > _LEAST_LIMIT}
        reply = await self.ask(body | limits)
        if limits and reply.status in (400, 422):
            # The limit may have to stay above the room for thinking.
            reply = await self.ask(body)
        if not reply.usage.input_tokens:
            raise CannotCount
        return reply


class _Session:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        requests = [target.request(LIST_MODELS) for target in (pairing.a, pairing.b)]
        redactor = Redactor(secret for request in requests for secret in secrets_in(request.url, request.headers))
        self.a, self.b = _Side(pairing.a, pairing, redactor), _Side(pairing.b, pairing, redactor)
        self.result: PairResult | None = None

    async def perform(self) -> None:
        async with AsyncExitStack() as stack:
            for side in (self.a, self.b):
                await stack.enter_async_context(side.client)
                stack.push_async_callback(side.storage.clean_up, side.client)
                stack.push_async_callback(side.dispatcher.close)
                if side is self.b or not self._pairing.recorded:
                    await side.find_model()
            try:
                first = await self._compare(self._pairing.body)
            except Concluded:
                if any(side.dispatcher.sender.met_budget for side in (self.a, self.b)):
                    raise CannotCheck("the budget was spent before both sides had answered: raise --budget") from None
                raise CannotCheck("a side kept failing, or asked for a long wait, before it gave a reply") from None
            self.result = PairResult(first, self._pairing.without)
            if self._pairing.shrink:
                await self._shrink(self.result)

    async def _compare(self, body: Body, usual: Comparison | None = None) -> Comparison:
        pairing, for_a, for_b = self._pairing, body, body
        if pairing.streamed:
            for_a, for_b = in_mode(body, False), in_mode(body, True)
        if pairing.without:
            for_b = _without(for_b, steps_of(pairing.without))
        # One after the other: both may be one server, whose batching would change the text.
        a = (
            Reply(0, pairing.recorded)
            if pairing.recorded
            else await self.a.ask(for_a, usual=usual.a if usual else None)
        )
        b = await self.b.ask(for_b, usual=usual.b if usual else None)
        found = differences(a, b, across_modes=pairing.streamed)
        untested = None
        if not (a.failure or b.failure):
            found += _no_effect(pairing.without, a, b) if pairing.without else []
            seeded = body.get("seed") is not None and body.get("temperature") != 0 and a.text != b.text
            if seeded and not pairing.recorded and (usual is None or usual.differences[0].field == "seed"):
                by_seed = await self._seed_ignored((for_a, for_b), (a, b))
                found += by_seed or []
                untested = Doubt.SEED if by_seed is None else None
        found = list({(each.kind, each.field): each for each in found}.values())
        comparison = Comparison(body, a, b, found, untested=untested)
        sought = usual.differences[0].signature if usual else None
        if not (a.failure or b.failure) and pairing.api is not Api.EMBEDDINGS and (not sought or sought[0] == _LOST):
            comparison = await self._with_losses(comparison, (for_a, for_b), sought)
        comparison.differences.sort(key=lambda each: list(DifferenceKind).index(each.kind))
        return comparison

    async def _with_losses(
        self, found: Comparison, bodies: tuple[Body, Body], sought: tuple[object, ...] | None
    ) -> Comparison:
        """Two input counts cannot show whether one side loses a text, since the tokenizers and templates differ."""
        in_b = set(text_places(bodies[1]))
        owner = sought[1] if sought else None
        places = [each for each in text_places(bodies[0]) if each in in_b and owner in (None, each.owner)]
        if not (places and found.differences):
            return found
        recorded = self._pairing.recorded is not None
        of_a = (bodies[0], found.a.usage.input_tokens or 0) if recorded else await self.a.counted(bodies[0], found.a)
        counted = of_a, await self.b.counted(bodies[1], found.b)
        counts = counted[0][1], counted[1][1]
        # Equal counts may be chance: a template's own system prompt can take the place of a lost one.
        one_server = not recorded and len({(side.target.base_url, side.model) for side in (self.a, self.b)}) == 1
        if counts[0] == counts[1] and (one_server or found.a.text == found.b.text):
            return found
        live = [n for n in sorted((0, 1), key=counts.__getitem__) if counts[n] and (n or not recorded)]
        sides = {n: Counting(*counted[n], (self.a, self.b)[n].count) for n in live}
        try:
            for n, side in sides.items():
                while len(found.lost_on_both) < _MOST_LOST_ON_BOTH and (place := await side.first_loss(places)):
                    arrival = await side.arrival(place)
                    if 1 - n not in sides or await sides[1 - n].arrival(place) is not arrival:
                        cut = await side.cut_of(place) if arrival is Arrival.CUT and not sought else None
                        return replace(found, differences=[_loss(place, arrival, cut, n, counts), *found.differences])
                    places.remove(place)
                    found.lost_on_both.append(place)
            shortfall = await shortfall_in(places, sides, counts)
        except (CannotCount, Concluded):
            return replace(found, untested=found.untested or Doubt.LOST_TEXT)
        if shortfall and shortfall.is_proven:
            return replace(found, differences=[_partial_loss(shortfall, counts), *found.differences])
        if shortfall:
            return replace(found, untested=Doubt.COUNTS)
        return (
            found if len(live) == (1 if recorded else 2) else replace(found, untested=found.untested or Doubt.LOST_TEXT)
        )

    async def _seed_ignored(self, bodies: tuple[Body, Body], replies: tuple[Reply, Reply]) -> list[Difference] | None:
        """One reply cannot show this, so each side that was given the seed is asked again. None where that fails."""
        try:
            a, b = [
                _SeedRepeat(reply, await side.ask(body, sample=1) if "seed" in body else None)
                for side, body, reply in zip((self.a, self.b), bodies, replies, strict=True)
            ]
        except Concluded:
            return None
        if any(each.second and each.second.failure for each in (a, b)):
            return None
        if a.ignored == b.ignored:
            return []
        return [Difference(DifferenceKind.REQUEST, "seed", a.summary, b.summary, ("seed", a.ignored, b.ignored))]

    async def _shrink(self, result: PairResult) -> None:
        first, without = result.first, self._pairing.without
        if result.doubt or not first.differs:
            result.shrinking = Shrinking.NOTHING_TO_SHRINK
            return
        wanted, result.shrunk = first.differences[0], first

        async def still_shows(body: Body) -> bool:
            if without and not has_field(body, without):
                return False
            tried = await self._compare(deepcopy(body), first)
            end_alike = (tried.a.signature, tried.b.signature) == (first.a.signature, first.b.signature)
            same = [
                each for each in tried.differences if (each.kind, each.signature) == (wanted.kind, wanted.signature)
            ]
            if end_alike and same:
                result.shrunk = replace(tried, differences=same)
            return bool(end_alike and same)

        # Set beforehand, since Ctrl-C can end this anywhere.
        result.shrinking = Shrinking.STOPPED
        with suppress(Concluded):
            await shrink(first.body, still_shows)
            result.shrinking = Shrinking.FINISHED


def _loss(place: TextPlace, arrival: Arrival, cut: TextCut | None, side: int, counts: tuple[int, int]) -> Difference:
    said = [f"{count:,} input tokens" if count else "no count" for count in counts]
    if arrival is Arrival.CUT:
        said[side] = f"lost in part: {said[side]}, and {_about_a_cut(place, cut)}"
    else:
        test = "without it, or with it twice" if place.text is None else "with more text at both ends"
        said[side] = f"lost: {said[side]}, and the same count {test}"
    return Difference(DifferenceKind.REQUEST, f"{place} ({place.owner})", said[0], said[1], (_LOST, place.owner, side))


def _about_a_cut(place: TextPlace, cut: TextCut | None) -> str:
    where = f" at its {cut.ends[0]}" if cut and len(cut.ends) == 1 else ""
    begins = f", from about {cut.begins:,}" if cut and cut.begins else ""
    return f"this text of {len(place.text or ''):,} characters is cut{where}{begins}"


def _partial_loss(shortfall: Shortfall, counts: tuple[int, int]) -> Difference:
    said, (first, *others) = [f"{count:,} input tokens" if count else "no count" for count in counts], shortfall.places
    said[shortfall.side] = (
        f"lost in part: {said[shortfall.side]}, but its count of a sample of the text predicts about "
        f"{shortfall.expected:,} tokens for the whole text"
    )
    what = f"{first} and other long texts" if others else f"{first} ({first.owner})"
    return Difference(DifferenceKind.REQUEST, what, said[0], said[1], (_LOST, None, shortfall.side))


def _no_effect(without: str, a: Reply, b: Reply) -> list[Difference]:
    """Fields that must change the prompt or the text, whatever the model."""
    counts, name = (a.usage.input_tokens, b.usage.input_tokens), steps_of(without)[0]
    texts = [len(list(text_places(reply.reading.request))) for reply in (a, b)]
    is_prompt = (name in _PART_OF_THE_PROMPT and name not in b.reading.request) or texts[0] > texts[1]
    if is_prompt and counts[0] and counts[0] == counts[1]:
        sign = f"the prompt has {counts[0]} tokens both with and without it"
    elif name == "logit_bias" and 100 in as_dict(a.reading.request.get(name)).values() and a.text == b.text != "":
        sign = "a bias of 100 left the text as it was"
    else:
        return []
    what = without if name in b.reading.request else str(name)
    is_used = a.calls and name not in ("messages", "input")
    return [] if is_used else [Difference(DifferenceKind.REQUEST, what, f"ignored: {sign}", "not sent", (name,))]


def _notes(first: Comparison, without: str | None) -> list[str]:
    by_a, by_b = signs_in(first.a).ignored, signs_in(first.b).ignored
    notes = [f"Both sides ignore {name}: {sign}." for name, sign in by_a.items() if name in by_b]
    notes += [each.note for each in first.differences if each.note]
    notes += [f"{place} ({place.owner}) is lost or cut on both sides." for place in first.lost_on_both]
    if first.a.failure and first.b.failure and first.kind is not DifferenceKind.TRANSPORT:
        notes.append(
            f"Both sides {'refuse' if 400 <= first.a.status < 500 else 'fail'} the request: {first.a.failure}."
        )
    elif without and not first.differences:
        notes.append(f"{without} changed nothing here. `wirecheck check` tells whether the server ignores it.")
    elif without and first.kind is DifferenceKind.WORDING and first.body.get("temperature") != 0:
        notes.append("Chance alone can change the wording. With temperature 0, any difference comes from the field.")
    tools = as_list(first.body.get("tools"))
    if tools and first.kind is DifferenceKind.WORDING and bool(first.a.calls) != bool(first.b.calls) and not without:
        notes.append("Whether to call a tool is the model's choice. --without tools shows whether they reach it.")
    return notes
