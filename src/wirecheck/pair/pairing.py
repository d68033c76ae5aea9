"""Sends one request two ways, and shrinks it to what makes the difference."""

import asyncio
from contextlib import AsyncExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from wirecheck.contracts.ignored_fields import signs_in
from wirecheck.contracts.jsonpath import MISSING, steps_of, values_at
from wirecheck.contracts.own_requests import PATHS, in_mode
from wirecheck.engine.client import DEFAULT_TIMEOUT, Client
from wirecheck.engine.diagnosis import CannotCheck, choose_model
from wirecheck.engine.dispatch import Dispatcher
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import Spend
from wirecheck.experiment.outcome import Concluded
from wirecheck.experiment.shrinking import Body, shrink
from wirecheck.pair.differences import Difference, DifferenceKind, did_not_arrive, differences
from wirecheck.pair.lost_text import PADDING_WORDS, CannotCount, Counting, TextPlace, text_places
from wirecheck.probes.endpoint import LIST_MODELS
from wirecheck.wire.curl import curl_line
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.modes import DIALECTS, LIMIT_FIELDS
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.redaction import Redactor, secrets_in
from wirecheck.wire.text import quoted

MOST_REQUESTS = 60
"""To each side, retries included."""

_UNLIMITED = 10**15
_PART_OF_THE_PROMPT = ("tools", "functions", "instructions")
_LOST = "lost"
_LEAST_LIMIT = 16
_MOST_LOST_ON_BOTH = 3
_TOKENIZERS_DIFFER = 0.8
"""Where it cannot be tested, a count below this share of the other is not put down to the tokenizer."""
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


@dataclass(frozen=True)
class Comparison:
    body: Body
    a: Reply
    b: Reply
    differences: list[Difference]
    lost_on_both: list[TextPlace] = field(default_factory=list)
    unexplained: bool = False
    """The input counts are far apart, and whether a text is lost could not be tested."""

    @property
    def kind(self) -> DifferenceKind | None:
        return self.differences[0].kind if self.differences else None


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

    @property
    def notes(self) -> list[str]:
        notes = _notes(self.first, self.without)
        return [*notes, _SHRINKING_NOTES[self.shrinking]] if self.shrinking in _SHRINKING_NOTES else notes

    @property
    def could_not_tell(self) -> bool:
        sides = (self.first.a, self.first.b)
        if all(reply.reading.error and reply.reading.error.kind is ErrorKind.MODEL_NOT_FOUND for reply in sides):
            return True
        # Two refusals of the request's body can be compared. Two failures of the servers' own show nothing of it.
        failed = [reply.failure and (reply.status >= 500 or did_not_arrive(reply)) for reply in sides]
        if all(failed) or (all(each.failure and each.status < 400 for each in sides) and not self._differs):
            return True
        if self.first.unexplained and not self._differs:
            return True
        held_up = any(reply.status == 429 or reply.exchange.ending is Ending.TIMED_OUT for reply in sides)
        return self.first.kind is DifferenceKind.TRANSPORT and (held_up or all(map(did_not_arrive, sides)))

    @property
    def _differs(self) -> bool:
        return self.first.kind not in (None, DifferenceKind.WORDING)

    @property
    def exit_status(self) -> int:
        return 3 if self.could_not_tell else int(self._differs)

    def curl_lines(self, key_variables: tuple[str, str]) -> list[str]:
        """The smallest request, for each side."""
        replies = (self.shrunk.a, self.shrunk.b) if self.shrunk else ()
        return list(map(curl_line, (reply.exchange.request for reply in replies), key_variables))


def run_pair(pairing: Pairing) -> PairResult:
    """Raises CannotCheck or BadTarget where a side's model cannot be found. Ctrl-C ends shrinking, and keeps it."""
    session = _Session(pairing)
    with suppress(KeyboardInterrupt):
        asyncio.run(session.perform())
    if session.result is None:
        raise CannotCheck("interrupted before both sides had answered")
    session.result.requests = session.a.ledger.requests, session.b.ledger.requests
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
        if self.second is None or self.second.failure:
            return False
        return self.first.text.split()[:_SAME_OPENING] != self.second.text.split()[:_SAME_OPENING]

    @property
    def summary(self) -> str:
        if self.second is None:
            return "not sent"
        if self.ignored:
            return f"ignored: sent twice, it gave {quoted(self.first.text, 30)} and {quoted(self.second.text, 30)}"
        return "unknown: the second request failed" if self.second.failure else "sent twice, both replies begin alike"


class _Side:
    def __init__(self, target: Target, pairing: Pairing, redactor: Redactor) -> None:
        self.target = target
        self.model = target.model
        self.client = Client(pairing.timeout, redactor, use_proxy=target.use_proxy)
        self.ledger = Ledger(Spend(pairing.most_requests, _UNLIMITED, _UNLIMITED), None)
        self.dispatcher = Dispatcher(target, self.client, self.ledger, 1, lambda: None)
        self._api, self._path = pairing.api, PATHS[pairing.api]

    async def find_model(self) -> None:
        self.model = self.model or await choose_model(await self.dispatcher.ask(LIST_MODELS), self.target, self.client)

    async def ask(self, body: Body, *, usual: Reply | None = None, sample: int = 0) -> Reply:
        """A failure like the `usual` one is what is being looked for, so it is not tried again."""
        call = Call(self._path, {"model": self.model} | body | {"model": self.model}, sample=sample)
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
                    return other, await self.count(other)
        return body, 0

    async def count(self, body: Body) -> int:
        limits = {name: _LEAST_LIMIT for name in LIMIT_FIELDS if (as_int(body.get(name)) or 0) > _LEAST_LIMIT}
        if not (count := (await self.ask(body | limits)).usage.input_tokens):
            raise CannotCount
        return count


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
                stack.push_async_callback(side.dispatcher.close)
                if side is self.b or not self._pairing.recorded:
                    await side.find_model()
            try:
                first = await self._compare(self._pairing.body)
            except Concluded:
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
        if not (a.failure or b.failure):
            found += _no_effect(pairing.without, a, b) if pairing.without else []
            seeded = body.get("seed") is not None and body.get("temperature") != 0 and a.text != b.text
            if seeded and not pairing.recorded and (usual is None or usual.differences[0].field == "seed"):
                found += await self._seed_ignored((for_a, for_b), (a, b))
        found = list({(each.kind, each.field): each for each in found}.values())
        comparison = Comparison(body, a, b, found)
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
        places = [each for each in text_places(bodies[0]) if each in in_b and (not sought or each.owner == sought[1])]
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
                while len(found.lost_on_both) < _MOST_LOST_ON_BOTH and (place := await side.first_lost(places)):
                    if 1 - n not in sides or not await sides[1 - n].is_lost(place):
                        return replace(found, differences=[_loss(place, n, counts), *found.differences])
                    places.remove(place)
                    found.lost_on_both.append(place)
        except (CannotCount, Concluded):
            far_apart = 0 < min(counts) < _TOKENIZERS_DIFFER * max(counts)
            return replace(found, unexplained=far_apart and not self._pairing.without)
        return found

    async def _seed_ignored(self, bodies: tuple[Body, Body], replies: tuple[Reply, Reply]) -> list[Difference]:
        """One reply cannot show this, so each side that was given the seed is asked again."""
        repeats = [
            _SeedRepeat(reply, await side.ask(body, sample=1) if "seed" in body else None)
            for side, body, reply in zip((self.a, self.b), bodies, replies, strict=True)
        ]
        a, b = repeats
        if a.ignored == b.ignored:
            return []
        return [Difference(DifferenceKind.REQUEST, "seed", a.summary, b.summary, ("seed", a.ignored, b.ignored))]

    async def _shrink(self, result: PairResult) -> None:
        first, without = result.first, self._pairing.without
        if first.kind in (None, DifferenceKind.WORDING) or result.could_not_tell:
            result.shrinking = Shrinking.NOTHING_TO_SHRINK
            return
        wanted, result.shrunk = first.differences[0], first

        async def still_shows(body: Body) -> bool:
            if without and not has_field(body, without):
                return False
            tried = await self._compare(deepcopy(body), first)
            same_statuses = (tried.a.status, tried.b.status) == (first.a.status, first.b.status)
            same = [
                each for each in tried.differences if (each.kind, each.signature) == (wanted.kind, wanted.signature)
            ]
            if same_statuses and same:
                result.shrunk = replace(tried, differences=same)
            return bool(same_statuses and same)

        # Set beforehand, since Ctrl-C can end this anywhere.
        result.shrinking = Shrinking.STOPPED
        with suppress(Concluded):
            await shrink(first.body, still_shows)
            result.shrinking = Shrinking.FINISHED


def _loss(place: TextPlace, side: int, counts: tuple[int, int]) -> Difference:
    test = "without it, or with it twice" if place.text is None else f"with {PADDING_WORDS} more words at its end"
    said = [f"{count:,} input tokens" if count else "no count" for count in counts]
    said[side] = f"lost: {said[side]}, and as many {test}"
    return Difference(DifferenceKind.REQUEST, f"{place} ({place.owner})", said[0], said[1], (_LOST, place.owner, side))


def _no_effect(without: str, a: Reply, b: Reply) -> list[Difference]:
    """Fields that must change the prompt or the text, whatever the model."""
    counts, name = (a.usage.input_tokens, b.usage.input_tokens), steps_of(without)[0]
    texts = [len(list(text_places(reply.reading.request))) for reply in (a, b)]
    is_prompt = (name in _PART_OF_THE_PROMPT and name not in b.reading.request) or texts[0] > texts[1]
    if is_prompt and counts[0] and counts[0] == counts[1]:
        sign = f"the prompt has {counts[0]} tokens with it and without"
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
    notes += [f"{place} ({place.owner}) is lost on both sides." for place in first.lost_on_both]
    if first.unexplained:
        notes.append("The input counts are far apart, so a message may be lost. The requests to test that failed.")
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
