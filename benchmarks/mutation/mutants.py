"""Generates mutants by walking a recording. Each knows a place and a size, and no name or text of the user's."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.mutation.places import EVENTS, REQUEST, Place, Slot, in_schema, is_text, names_in, remove, walk
from benchmarks.mutation.traffic import Recorded, Reply

BODY, PROMPT, ANSWER = ("size", ".body"), ("size", ".prompt"), ("size", ".answer")
"""Sizes of a whole exchange: its bytes, the characters of all its prose, and the tokens of its answer."""

_CUT_SHARE = 0.02
_ENDS = ("end", "start")
_POSITIONS = {"first": 2, "middle": 3, "last": 2}
"""Each with the shortest list in which it differs from the whole."""
_LIMITS = {"chat": ("max_tokens", "max_completion_tokens"), "responses": ("max_output_tokens",)}
_LIMITS |= {"anthropic": ("max_tokens",)}
_LEAST_LIMIT = 16


class Refused(Exception):
    """The mutant answers with a 400 and this message."""


@dataclass(frozen=True)
class Mutant:
    api: str
    action: str
    place: Place
    detail: str = ""
    on_request: Callable[[dict], None] | None = None
    on_reply: Callable[[Reply], None] | None = None
    """Both change their argument, or raise `Refused`."""
    most_bytes: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.api} {self.action} {''.join(self.place)}{self.detail}"


def mutants_of(recording: Sequence[Recorded]) -> list[Mutant]:
    found = []
    for api in dict.fromkeys(each.api for each in recording):
        exchanges = [each for each in recording if each.api == api]
        for family in (_of_places, _of_counts, _of_totals, _of_answers, _of_replies):
            found += family(partial(Mutant, api), exchanges)
    return found


def _of_places(mutant, exchanges: list[Recorded]) -> Iterator[Mutant]:
    for place, kind, label, values in _grouped(slot for each in exchanges for slot in each.slots):
        select = partial(_select, place, kind)
        yield mutant("drop", place, label, partial(_drop, select))
        yield mutant("refuse", place, label, partial(_refuse_any, select))
        if kind == "number" and len(place) == 2 and (size := max(values)) > _LEAST_LIMIT:
            yield mutant("refuse", place, f"{label} over {size - 1}", partial(_refuse_over, select, abs, size - 1))
        is_map = kind == "object" and _is_map(place, exchanges)
        if not (kind == "array" or is_map or any(map(is_text, values))) or (size := max(map(len, values))) < 2:
            continue
        yield mutant("refuse", place, f"{label} over {size - 1}", partial(_refuse_over, select, len, size - 1))
        most = _just_under(size) if kind == "string" else size - 1
        for end in _ENDS:
            yield mutant(f"cut-{end}", place, f"{label} to {most}", partial(_cut, select, end, most))
        for position, shortest in _POSITIONS.items():
            if kind == "array" and size >= shortest:
                yield mutant(f"drop-{position}", place, label, partial(_drop_element, select, position))


def _of_counts(mutant, exchanges: list[Recorded]) -> Iterator[Mutant]:
    """How many elements of one kind a request has in all, such as images or results of tools."""
    most, longest_list = Counter(), Counter()
    for each in exchanges:
        places = (slot.place for slot in each.slots if slot.place[-1].startswith("[") and slot.place[-1] != "[]")
        most |= Counter(places)
        for slot in each.slots:
            if slot.type == "array":
                longest_list[slot.place] = max(longest_list[slot.place], len(slot.value))
    for place, count in most.items():
        # Where one list holds them all and nothing else, its own size has these mutants.
        if count > 1 and count != longest_list[place[:-1]]:
            select, detail = partial(_select, place, "object"), f" beyond {count - 1} in all"
            yield mutant("refuse", place, detail, partial(_refuse_many, select, count - 1))
            for end in _ENDS:
                yield mutant(f"cut-{end}", place, detail, partial(_thin_out, select, end, count - 1))


def _of_totals(mutant, exchanges: list[Recorded]) -> Iterator[Mutant]:
    size = max(len(each.exchange.request.body) for each in exchanges)
    yield mutant("refuse", BODY, f" over {size - 1} bytes", most_bytes=size - 1)
    # A body that is cut as bytes is no JSON, which would be one more refusal. So its texts are cut.
    totals = {place: max(_length(select(each.body)) for each in exchanges) for place, select in _TOTALS.items()}
    if totals[PROMPT]:
        most = totals[PROMPT] - 1
        yield mutant("refuse", PROMPT, f" over {most} characters", partial(_refuse_total, most))
    for place, total in totals.items():
        for end in _ENDS if total else ():
            most = _just_under(total)
            yield mutant(f"cut-{end}", place, f" to {most} characters", partial(_cut_total, _TOTALS[place], end, most))


def _of_answers(mutant, exchanges: list[Recorded]) -> Iterator[Mutant]:
    limits = _LIMITS.get(exchanges[0].api)
    if not limits or (most := _just_under(max(each.reply.output_tokens for each in exchanges))) < _LEAST_LIMIT:
        return
    yield mutant("refuse", ANSWER, f" over {most} tokens", on_reply=partial(_refuse_answer, most))
    yield mutant("cut-end", ANSWER, f" to {most} tokens", partial(_clamp, limits, most))
    yield mutant("cut-start", ANSWER, f" to {most} tokens", on_reply=partial(_behead, most))


def _of_replies(mutant, exchanges: list[Recorded]) -> Iterator[Mutant]:
    for place, kind, label, _ in _grouped(slot for each in exchanges for slot in each.reply.slots()):
        yield mutant("omit", place, label, on_reply=partial(_omit, place, kind))
        if place[:-1] != EVENTS:
            yield mutant("retype", place, label, on_reply=partial(_retype, place, kind))


def _grouped(slots) -> Iterator[tuple[Place, str, str, list]]:
    """The values of each place and JSON type. The label names the type where the place has several."""
    groups = defaultdict(lambda: defaultdict(list))
    for slot in slots:
        groups[slot.place][slot.type].append(slot.value)
    for place, by_type in groups.items():
        for kind, values in by_type.items():
            yield place, kind, f":{kind}" if len(by_type) > 1 else "", values


def _is_map(place: Place, exchanges: list[Recorded]) -> bool:
    """The user names its keys, so that the walk finds no field in it."""
    below = (slot.place for each in exchanges for slot in each.slots if slot.place[:-1] == place)
    return all(each[-1] == ".*" for each in below)


def _just_under(size: int) -> int:
    return size - max(1, round(size * _CUT_SHARE))


def _select(place: Place, kind: str, body: dict) -> list[Slot]:
    return [slot for slot in walk(body, REQUEST) if slot.place == place and slot.type == kind]


def _texts(body: dict) -> list[Slot]:
    return [slot for slot in walk(body, REQUEST) if is_text(slot.value) and not in_schema(slot.place)]


def _prose(body: dict) -> list[Slot]:
    return [slot for slot in _texts(body) if " " in slot.value]


_TOTALS = {BODY: _texts, PROMPT: _prose}


def _length(slots: list[Slot]) -> int:
    return sum(len(slot.value) for slot in slots)


def _drop(select, body: dict) -> None:
    remove(select(body))


def _drop_element(select, position: str, body: dict) -> None:
    for slot in select(body):
        if len(slot.value) >= _POSITIONS[position]:
            del slot.value[{"first": 0, "middle": len(slot.value) // 2, "last": -1}[position]]


def _refuse_any(select, body: dict) -> None:
    if slots := select(body):
        raise Refused(f"'{names_in(slots[0].place)[-1]}' is not supported here.")


def _refuse_over(select, measure, most: int, body: dict) -> None:
    for slot in select(body):
        if measure(slot.value) > most:
            raise Refused(f"'{names_in(slot.place)[-1]}' is too large.")


def _refuse_many(select, most: int, body: dict) -> None:
    if len(slots := select(body)) > most:
        raise Refused(f"The request has too many of '{names_in(slots[0].place)[-1]}'.")


def _refuse_total(most: int, body: dict) -> None:
    if _length(_prose(body)) > most:
        raise Refused("The prompt is too long.")


def _shortened(value, end: str, most: int):
    if isinstance(value, dict):
        return dict(_shortened([*value.items()], end, most))
    return value[:most] if end == "end" else value[max(0, len(value) - most) :]


def _cut(select, end: str, most: int, body: dict) -> None:
    for slot in select(body):
        slot.put(_shortened(slot.value, end, most))


def _thin_out(select, end: str, most: int, body: dict) -> None:
    slots = select(body)
    remove(slots[most:] if end == "end" else slots[:-most])


def _cut_total(select, end: str, most: int, body: dict) -> None:
    """Each text keeps a character, since an empty one may be refused."""
    slots = select(body)
    excess = _length(slots) - most
    for slot in reversed(slots) if end == "end" else slots:
        if excess <= 0:
            return
        kept = max(1, len(slot.value) - excess)
        excess -= len(slot.value) - kept
        slot.put(_shortened(slot.value, end, kept))


def _clamp(limits: tuple[str, ...], most: int, body: dict) -> None:
    for name in [name for name in limits if isinstance(body.get(name), int)] or limits[:1]:
        body[name] = min(body.get(name) or most, most)


def _refuse_answer(most: int, reply: Reply) -> None:
    if reply.output_tokens > most:
        raise Refused("The answer is too long.")


def _behead(most: int, reply: Reply) -> None:
    """A stream loses the first of its commonest events, and a body the start of its longest text."""
    if (excess := reply.output_tokens - most) <= 0:
        return
    if reply.root == EVENTS:
        shapes = [tuple(slot.place for slot in walk(event, EVENTS)) for event in reply.value]
        commonest = Counter(shapes).most_common(1)[0][0]
        remove([Slot(EVENTS, reply.value, index) for index, shape in enumerate(shapes) if shape == commonest][:excess])
        return
    generated = (slot for slot in reply.slots() if slot.place[1] in (".choices", ".output", ".content"))
    longest = max((slot for slot in generated if slot.type == "string"), key=lambda slot: len(slot.value))
    longest.put(_shortened(longest.value, "start", len(longest.value) * most // (most + excess)))


def _omit(place: Place, kind: str, reply: Reply) -> None:
    remove([slot for slot in reply.slots() if slot.place == place and slot.type == kind])


def _retype(place: Place, kind: str, reply: Reply) -> None:
    for slot in reply.slots():
        if slot.place == place and slot.type == kind:
            slot.put(_of_another_type(slot.value))


def _of_another_type(value):
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return json.dumps(value)
