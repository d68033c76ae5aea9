"""Tells what each record of a log is, and turns it into exchanges."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from wirecheck.traffic.bare import bare_reply, request_for
from wirecheck.traffic.batch import Batches, is_batch_line
from wirecheck.traffic.damage import Damage, UnknownFormat, attempt
from wirecheck.traffic.entries import from_record
from wirecheck.traffic.litellm import from_litellm, litellm_rows
from wirecheck.traffic.logged_stream import LoggedStream, is_stream_event
from wirecheck.traffic.nock import from_nock, is_nock
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_list, to_json_bytes

MOST_DAMAGE_IN_A_ROW = 100_000
_TRACE = "it is an OpenTelemetry trace, which holds no HTTP bodies. Record the traffic with `wirecheck proxy --record`"


class Record(NamedTuple):
    value: Any
    source: str


def exchanges_in(
    items: Iterable[Record | Exchange | Damage], batches: Batches, upstream: bool
) -> Iterator[Exchange | Damage]:
    """One file's. Raises UnknownFormat if it has records, and none of a known kind."""
    stream: LoggedStream | None = None
    held: list[Damage] = []
    is_known = is_strange = is_trace = False
    try:
        for item in items:
            if isinstance(item, Record):
                if stream and stream.takes(item.value):
                    continue
                found = _read(item, batches, upstream)
                if found is None and not is_stream_event(item.value):
                    is_strange = True
                    is_trace = is_trace or _is_trace(item.value)
                    held.append(Damage(item.source, "it has no `request` object"))
                else:
                    yield from _pending(stream, held)
                    stream = LoggedStream(*item) if found is None else None
                    yield from found or ()
                    held, is_known = [], True
            elif isinstance(item, Damage):
                held.append(item)
            else:
                yield from held
                yield item
                held, is_known = [], True
            if len(held) >= MOST_DAMAGE_IN_A_ROW:
                raise ValueError(f"after {len(held):,} unreadable parts in a row, the rest was not read")
    except ValueError:
        if is_known or not is_strange:
            yield from _pending(stream, held)
            raise
    if is_strange and not is_known:
        raise UnknownFormat(_TRACE) if is_trace else UnknownFormat
    yield from _pending(stream, held)


def _is_trace(value: object) -> bool:
    """OpenTelemetry's own JSON, or Tempo's."""
    fields = as_dict(value)
    groups = as_list(fields.get("resourceSpans") or fields.get("batches"))
    return any("scopeSpans" in as_dict(group) for group in groups)


def _pending(stream: LoggedStream | None, held: list[Damage]) -> Iterator[Exchange | Damage]:
    if stream:
        yield stream.exchange()
    yield from held


def _read(record: Record, batches: Batches, upstream: bool) -> list[Exchange | Damage] | None:
    (value, source), fields = record, as_dict(record.value)
    if is_batch_line(fields):
        batches.add(fields, source)
        return []
    if isinstance(fields.get("request"), dict):
        # A proxy that repairs may have sent several requests for one of its client's.
        legs = as_list(fields.get("upstream")) if upstream else []
        entries = [as_dict(leg) | {"format": fields.get("format")} for leg in legs] or [fields]
        return [attempt(from_record, entry, source) for entry in entries]
    if is_nock(fields):
        return [attempt(from_nock, fields, source)]
    if rows := litellm_rows(fields):
        places = [f"{source}, row {number}" for number in range(1, len(rows) + 1)] if len(rows) > 1 else [source]
        return [attempt(from_litellm, row, place) for row, place in zip(rows, places, strict=True)]
    # Any program's log may have lines with an `error`.
    is_error = fields.keys() == {"error"} and isinstance(fields["error"], dict)
    if not is_stream_event(fields) and (is_error or request_for(fields)):
        return [bare_reply(to_json_bytes(value), value, source)]
    return None
