"""The field that a finding points at, marked in its event or body."""

import re
from typing import Any, NamedTuple

from wirecheck.report.gist import clipped, event_kinds
from wirecheck.wire.jsontext import as_dict, as_list, to_json_text
from wirecheck.wire.reading import Reading
from wirecheck.wire.text import counted, one_line

_PLACE = re.compile(r"(?:event (\d{1,9})\b,? ?)?(?:\$(.*))?")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d{1,9})\]")
_AROUND, _MARKED = 160, 400
_EVENTS_KEPT = 5
"""From each end of a stream."""


class Piece(NamedTuple):
    place: str
    event: int | None
    before: str
    marked: str
    after: str
    absent: str = ""
    """The field that the marked object lacks."""

    def underlined(self, around: int = 50, most: int = 60) -> str:
        """For plain text: one line, with carets below the marked part."""
        before, marked = _end_of(self.before, around), one_line(self.marked, 2 * most if self.absent else most)
        after = one_line(self.after, around // 2) if marked == self.marked else ""
        note = f" has no {self.absent}" if self.absent else ""
        return f"{before}{marked}{after}\n{' ' * len(before)}{'^' * len(marked)}{note}"


def piece_at(reading: Reading, place: str) -> Piece | None:
    found = _PLACE.match(place)
    assert found, "both of its parts are optional"
    number, path = int(found[1]) if found[1] else None, found[2]
    documents = {event and event.number: document for event, document in reading.documents}
    if path is not None and documents.get(number) is not None:
        steps = [name or int(index) for name, index in _STEP.findall(path)]
        if number and steps[:1] == ["choices"] and len(steps) > 1:
            # In a stream, a place names a choice by its index and not by its position in the chunk.
            indexes = [as_dict(each).get("index") for each in as_list(as_dict(documents[number]).get("choices"))]
            steps[1] = indexes.index(steps[1]) if steps[1] in indexes else steps[1]
        before, marked, after, absent = _split(documents[number], steps)
    elif number and number <= len(reading.events):
        before, marked, after, absent = "", _raw_events(reading, number - 1, number).strip(), "", ""
    else:
        return None
    marked = one_line(clipped(marked, _MARKED))
    return Piece(place, number, _end_of(one_line(before), _AROUND), marked, one_line(after, _AROUND), one_line(absent))


def _split(node: Any, steps: list[str | int]) -> tuple[str, str, str, str]:
    """The document's text before the path's end, at it and after it; and the step that is missing, if one is."""
    before, label, after = "", "", ""
    for step in steps:
        if isinstance(node, dict) and step in node:
            items, at, ends = (
                [f"{to_json_text(k)}:{to_json_text(v)}" for k, v in node.items()],
                [*node].index(step),
                "{}",
            )
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            items, at, ends = [*map(to_json_text, node)], step, "[]"
        else:
            return (
                before,
                label + to_json_text(node),
                after,
                to_json_text(step) if isinstance(step, str) else f"[{step}]",
            )
        before += label + ends[0] + "".join(f"{item}," for item in items[:at])
        after = "".join(f",{item}" for item in items[at + 1 :]) + ends[1] + after
        node, label = node[step], f"{to_json_text(step)}:" if isinstance(step, str) else ""
    return before, label + to_json_text(node), after, ""


def excerpt(reading: Reading, event: int | None, most: int) -> str:
    """The body in about `most` characters. A longer stream keeps this event, and each at which its shape changes."""
    whole = reading.exchange.response.body.decode("utf-8", "backslashreplace")
    if len(whole) <= most or not reading.events:
        return clipped(whole, most)
    kinds = event_kinds(reading)
    turns = [at for at, kind in enumerate(kinds) if at in (0, len(kinds) - 1) or kind != kinds[at - 1]]
    kept = {*turns[:_EVENTS_KEPT], *turns[-_EVENTS_KEPT:], *(range(max(0, event - 2), event) if event else ())}
    text, following = "", 0
    for at in sorted(kept):
        text += f"[… {counted(at - following, 'event')} left out …]\n\n" if at > following else ""
        text += clipped(_raw_events(reading, at, at + 1), most if at + 1 == event else max(_MARKED, most // len(kept)))
        following = at + 1
    return text


def _raw_events(reading: Reading, start: int, end: int) -> str:
    events = reading.events
    raw = reading.exchange.response.body[events[start - 1].end if start else 0 : events[end - 1].end]
    return raw.decode("utf-8", "backslashreplace")


def _end_of(text: str, most: int) -> str:
    return text if len(text) <= most else "…" + text[1 - most :]
