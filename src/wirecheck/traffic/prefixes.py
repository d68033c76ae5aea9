"""Finds the request that each one continues, so as to see whether the client kept its prefix.

Requests of many conversations may be interleaved, and none names its own. One continues another if it has the other's
whole prompt, or its turns, or its reply. Where that is in doubt, nothing is reported.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from wirecheck.rules.asked import is_verbatim
from wirecheck.traffic.prefix_changes import SentPrompt, are_alike, break_between, head_of, kept_at_the_ends
from wirecheck.wire.caching import SHORTEST_PREFIX
from wirecheck.wire.limits import MIB
from wirecheck.wire.prefix import REASONING, PromptPiece, offered_to_cache, pieces_of, prefix_hashes
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import PrefixBreak
from wirecheck.wire.size import likely_tokens
from wirecheck.wire.usage import Usage

_MOST_KEPT = 16 * MIB
_BYTES_BESIDE_A_PIECE = 300
_MOST_TOKENS = 10**9
_MOST_HASHES = 50_000
_MOST_CANDIDATES = 8
_ENDS_COMPARED = 2_000
"""Characters at each end of a first turn."""
_UNIQUE_ID, _UNIQUE_TEXT = 12, 120
"""Characters. Shorter ones, such as call_0 or a greeting, come in other conversations too."""
_BY_CALL = "call"


def billed(reading: Reading) -> Usage:
    """The server's counts, or an estimate of the input. An absurd count is cut down, so that a float can hold it."""
    usage = reading.usage or Usage()
    counts = (
        usage.input_tokens or likely_tokens(reading.exchange.request.body),
        usage.output_tokens,
        usage.cached_tokens,
    )
    inputs, outputs, cached = (min(count or 0, _MOST_TOKENS) for count in counts)
    return Usage(inputs, outputs, cached_tokens=cached)


class _OpenEnd(NamedTuple):
    """A request that none has continued yet."""

    sent: SentPrompt
    first_turn: str
    links: list[int]
    size: int


class PrefixWatch:
    """It keeps the last request of each recent conversation, in bounded memory."""

    def __init__(self) -> None:
        self._seen: OrderedDict[int, None] = OrderedDict()
        """The hash of each whole prompt."""
        self._open: OrderedDict[int, _OpenEnd] = OrderedDict()
        self._linked: dict[int, list[int]] = {}
        self._size = 0

    def add(self, reading: Reading, target: object) -> PrefixBreak | None:
        """Requests to different targets share no cache."""
        exchange, usage = reading.exchange, billed(reading)
        tokens = usage.input_tokens or 0
        if tokens < SHORTEST_PREFIX or reading.error or not reading.assembled or exchange.content_redacted:
            return None
        if not (is_verbatim(reading) and (pieces := pieces_of(reading))):
            return None
        hashes, reply_at = prefix_hashes(pieces, target), _last_reply(pieces)
        sent = SentPrompt(exchange.source, pieces, offered_to_cache(reading, pieces), tokens, usage.cached_tokens or 0)
        found = None
        if hashes[reply_at] in self._seen:
            self._close(hashes[reply_at])
        elif hashes[-1] not in self._seen and (earlier := self._continued(pieces, reply_at, target)):
            found = break_between(earlier, sent, reply_at)
        calls = [call.id for call in reading.assembled.tool_calls if call.id]
        links = [hash((target, link)) for link in _links(pieces, reading.assembled.text, calls)]
        self._keep(hashes[-1], sent, links)
        return found

    def _continued(self, pieces: list[PromptPiece], reply_at: int, target: object) -> SentPrompt | None:
        reply = [each for each in pieces[reply_at:] if each.role == "assistant"]
        text = "".join(each.text for each in reply if not each.call_id)
        first = _first_turn(pieces)
        for link in _links(pieces[:reply_at], text, [each.call_id for each in reply if each.call_id]) if reply else ():
            turns = {each: self._open[each].first_turn for each in self._linked.get(hash((target, link)), ())}
            if not turns:
                continue
            # The latest of those that begin most like it.
            whole = max(reversed(turns), key=lambda each: kept_at_the_ends(turns[each], first))
            if link[0] == _BY_CALL or are_alike(turns[whole], first):
                earlier = self._open[whole].sent
                self._close(whole)
                return earlier
        return None

    def _keep(self, whole: int, sent: SentPrompt, links: list[int]) -> None:
        self._close(whole)
        self._seen[whole] = None
        if len(self._seen) > _MOST_HASHES:
            self._seen.popitem(last=False)
        size = sum(len(each.text) + _BYTES_BESIDE_A_PIECE for each in sent.pieces) + _BYTES_BESIDE_A_PIECE * len(links)
        self._open[whole], self._size = _OpenEnd(sent, _first_turn(sent.pieces), links, size), self._size + size
        for link in set(links):
            self._linked[link] = [*self._linked.get(link, ()), whole][-_MOST_CANDIDATES:]
        while self._size > _MOST_KEPT and len(self._open) > 1:
            self._close(next(iter(self._open)))

    def _close(self, whole: int) -> None:
        if end := self._open.pop(whole, None):
            self._size -= end.size
            for link in end.links:
                if others := [each for each in self._linked.pop(link, ()) if each != whole]:
                    self._linked[link] = others


def _last_reply(pieces: list[PromptPiece]) -> int:
    """Returns where the assistant's last turn begins, or 0."""
    at, own = len(pieces), ("assistant", REASONING)
    while at and pieces[at - 1].role in own:
        at -= 1  # A prefill is no reply.
    while at and pieces[at - 1].role not in own:
        at -= 1
    while at and pieces[at - 1].role in own:
        at -= 1
    return at


def _first_turn(pieces: list[PromptPiece]) -> str:
    at = head_of(pieces)
    text = " ".join(each.text for each in pieces[at:] if each.path[:2] == pieces[at].path[:2])
    return text[:_ENDS_COMPARED] + text[_ENDS_COMPARED:][-_ENDS_COMPARED:]


def _links(prompt: list[PromptPiece], reply: str, call_ids: list[str]) -> Iterator[tuple[object, ...]]:
    """What a prompt with its reply is known by, the surest first."""
    turns = [each for each in prompt[head_of(prompt) :] if each.role != REASONING]
    texts, reply = tuple(each.text for each in turns), reply.strip()
    yield from ((_BY_CALL, call_id) for call_id in call_ids if len(call_id) >= _UNIQUE_ID)
    yield "turns and reply", texts, reply, *call_ids
    if answers := tuple(each.text for each in turns if each.role == "assistant"):
        yield "turns", texts
        yield "answers and question", answers, texts[-1], reply, *call_ids
    if len(reply) >= _UNIQUE_TEXT:
        yield "reply", reply
