"""Chooses few recorded requests that between them do all that the traffic does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wirecheck.contracts.features_used import features_used
from wirecheck.experiment.calls import Reply
from wirecheck.wire.jsontext import as_dict, as_list, as_text
from wirecheck.wire.size import likely_tokens

_MOST_CANDIDATES = 500


@dataclass(frozen=True, eq=False)
class _Candidate:
    recorded: Reply
    traits: frozenset[object]
    tokens: int


def input_tokens(recorded: Reply) -> int:
    """As recorded, or else estimated from the size."""
    return recorded.usage.input_tokens or likely_tokens(recorded.exchange.request.body)


def varied(requests: Iterable[Reply], most: int, most_tokens: int) -> list[Reply]:
    """The most telling first, so that a budget that runs out has bought the most. Few are held in memory.

    First come each API's longest, and those that do something new. Up to `most_tokens`, the rest are those that combine
    known things anew, and then others from all over the traffic.
    """
    novel, combined, alike = list[_Candidate](), list[_Candidate](), list[_Candidate]()
    longest: dict[object, _Candidate] = {}
    seen, combinations, stride, passed = set[object](), set[int](), 1, 0
    for recorded in requests:
        api = recorded.reading.api
        each = _Candidate(recorded, frozenset((api, trait) for trait in _traits(recorded)), input_tokens(recorded))
        longest[api] = max(longest.get(api, each), each, key=lambda candidate: candidate.tokens)
        if not each.traits <= seen:
            novel.append(each)
            if len(novel) > _MOST_CANDIDATES:
                novel = _covering(novel, most)
        elif hash(each.traits) not in combinations and len(combined) < most:
            combined.append(each)
        else:
            if passed % stride == 0:
                alike.append(each)
            passed += 1
            if len(alike) > 2 * most:
                alike, stride = alike[::2], 2 * stride
        seen |= each.traits
        combinations.add(hash(each.traits))
    if len(novel) > most - len(longest):
        novel = _covering(novel, most - len(longest))
    chosen = dict.fromkeys([*novel[:1], *longest.values(), *novel])
    room = most_tokens - sum(each.tokens for each in chosen)
    for each in (*combined, *_spread(alike)):
        if len(chosen) < most and each not in chosen and each.tokens <= room:
            chosen[each] = None
            room -= each.tokens
    return [each.recorded for each in chosen]


def _traits(recorded: Reply) -> Iterator[object]:
    body = recorded.reading.request
    yield from features_used(recorded)
    yield from body
    yield "size", input_tokens(recorded).bit_length() // 2
    yield from (("offers", tool.name) for tool in recorded.prompt.tools)
    yield from (("calls", call.name) for call in recorded.calls)
    yield from (("has called", call.name) for message in recorded.prompt.messages for call in message.calls)
    for name, value in body.items():
        if name in ("response_format", "text", "tool_choice", "reasoning"):
            yield name, hash(as_text(value))
        for item in map(as_dict, as_list(value)):
            kind = name, as_text(item.get("type")), as_text(item.get("role"))
            yield from ((kind, field) for field in item)
            yield from ((kind, "part", as_text(as_dict(part).get("type"))) for part in as_list(item.get("content")))


def _covering(candidates: list[_Candidate], most: int) -> list[_Candidate]:
    """Greedily, each time the one that adds most."""
    chosen, covered = list[_Candidate](), set[object]()
    while len(chosen) < most:
        best = max(candidates, key=lambda each: len(each.traits - covered))
        if best.traits <= covered:
            break
        chosen.append(best)
        covered |= best.traits
    return chosen


def _spread(candidates: list[_Candidate]) -> list[_Candidate]:
    """The first, the middle one, the quarters and so on: any number from the front is spread evenly."""
    return [candidates[place] for place in sorted(range(len(candidates)), key=lambda place: f"{place:016b}"[::-1])]
