"""Two replies to one request, field by field, with the kind of each difference."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from wirecheck.contracts.ignored_fields import signs_in
from wirecheck.contracts.shapes import Weight, shape_changes, shape_of
from wirecheck.contracts.stream_parity import mode_mismatches
from wirecheck.diff.spaces import Space, difference_in_words, sides_in_words
from wirecheck.experiment.calls import Reply
from wirecheck.pair.vectors import compare_spaces, is_reordered
from wirecheck.wire.errors import Envelope, ErrorKind
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.text import counted, one_line
from wirecheck.wire.vectors import vectors_of
from wirecheck.wire.vocabulary import Severity


class DifferenceKind(StrEnum):
    """Declared gravest first."""

    TRANSPORT = "transport"
    """Or authentication: the request did not get as far as the API."""
    REQUEST = "request"
    """A field was ignored or refused."""
    SPACE = "embedding_space"
    """Vectors of one side do not fit an index of the other's."""
    SHAPE = "shape"
    WORDING = "wording"


@dataclass(frozen=True, slots=True)
class Difference:
    kind: DifferenceKind
    field: str
    a: str
    b: str
    signature: tuple[object, ...] = ()
    """What must stay the same for a smaller request to show this same difference."""
    note: str = ""
    """What it means for the application, where the two sides do not say that."""


_IN_THE_WAY = (ErrorKind.AUTHENTICATION, ErrorKind.PERMISSION, ErrorKind.RATE_LIMIT, ErrorKind.QUOTA)
_FROM_A_GATEWAY = (407, 408, 502, 503, 504)
_TEXT_SHOWN = 70
_EQUAL = 0.99995


def did_not_arrive(reply: Reply) -> bool:
    """Whether the reply says nothing about the request's body."""
    error, status = reply.reading.error, reply.status
    if reply.reading.end.interrupted or 300 <= status < 400 or status in _FROM_A_GATEWAY:
        return True
    if error is None:
        return reply.exchange.response.body[:200].lstrip().startswith(b"<")
    no_route = error.kind is ErrorKind.NOT_FOUND and not error.param and "model" not in error.message.lower()
    return error.kind in _IN_THE_WAY or no_route or (status == 405 and error.envelope is not Envelope.OPENAI)


def differences(a: Reply, b: Reply, *, across_modes: bool = False) -> list[Difference]:
    """Gravest first. With `across_modes`, `a` was asked for unstreamed and `b` streamed."""
    statuses = (a.status, b.status)
    if did_not_arrive(a) or did_not_arrive(b):
        return [
            Difference(
                DifferenceKind.TRANSPORT,
                "delivery",
                _delivery(a),
                _delivery(b),
                (*statuses, a.reading.end.interrupted, b.reading.end.interrupted),
            )
        ]
    if bool(a.reading.error) != bool(b.reading.error):
        refusal = a if a.reading.error else b
        return [
            Difference(
                DifferenceKind.REQUEST,
                blamed_field(refusal) or "the request",
                _delivery(a),
                _delivery(b),
                (*statuses, *_labels(refusal)),
            )
        ]
    found = [*_ignored(a, b), *_vectors(a, b)]
    if a.status != b.status:
        found.append(Difference(DifferenceKind.SHAPE, "status", str(a.status), str(b.status), statuses))
    found += _findings(a, b)
    if across_modes and not (a.failure or b.failure):
        found += [
            Difference(DifferenceKind.SHAPE, *mismatch, tuple(mismatch[:1])) for mismatch in mode_mismatches(a, b)
        ]
    else:
        found += _shapes(a, b)
    return [*found, *_wording(a, b)]


def _delivery(reply: Reply) -> str:
    if 300 <= reply.status < 400:
        return f"HTTP {reply.status} to {one_line(reply.headers.get('location', 'nowhere'), 100)}, not followed"
    return reply.failure or f"HTTP {reply.status}"


def _labels(reply: Reply) -> tuple[object, ...]:
    error = reply.reading.error
    return (error.type, error.code) if error else ()


def blamed_field(refusal: Reply) -> str:
    """Empty where the refusal names none."""
    error = refusal.reading.error
    if error is None or error.param or error.kind is ErrorKind.MODEL_NOT_FOUND:
        return one_line((error and error.param) or "model", 80)
    named = [name for name in refusal.reading.request if len(name) > 1 and name in error.message]
    return one_line(named[0], 80) if len(named) == 1 else ""


def _ignored(a: Reply, b: Reply) -> Iterator[Difference]:
    by_a, by_b = signs_in(a).ignored, signs_in(b).ignored
    for name in [name for name in by_a | by_b if (name in by_a) != (name in by_b)]:
        sides = [
            f"ignored: {signs[name]}" if name in signs else "no sign that it was ignored" if asked else "not sent"
            for signs, asked in ((by_a, name in a.reading.request), (by_b, name in b.reading.request))
        ]
        yield Difference(DifferenceKind.REQUEST, name, sides[0], sides[1], (name, name in by_a))


def _vectors(a: Reply, b: Reply) -> Iterator[Difference]:
    found = compare_spaces(a, b)
    if found is None:
        sizes = [{len(vector) for vector in vectors_of(reply.reading).values()} for reply in (a, b)]
        if all(sizes) and sizes[0] != sizes[1]:
            said_a, said_b = (counted(max(each), "dimension") for each in sizes)
            yield Difference(DifferenceKind.WORDING, "vectors", said_a, said_b, ("vectors",))
    elif found.state is Space.OTHER_SPACE and is_reordered(a, b):
        yield Difference(DifferenceKind.SHAPE, "vectors", "in one order", "under other inputs' indexes", ("order",))
    elif found.differs:
        said_a, said_b = sides_in_words(found)
        yield Difference(DifferenceKind.SPACE, "vectors", said_a, said_b, (found.state,), difference_in_words(found))
    elif found.state is Space.SAME and found.cosine < _EQUAL:
        noise = f"the same space, with noise: a cosine of {found.cosine:.4f} or more"
        yield Difference(DifferenceKind.WORDING, "vectors", sides_in_words(found)[0], noise, ("vectors",))


def _findings(a: Reply, b: Reply) -> Iterator[Difference]:
    in_a, in_b = signs_in(a).faults, signs_in(b).faults
    alone = [finding for name, finding in (in_a | in_b).items() if (name in in_a) != (name in in_b)]
    for finding in sorted(alone, key=lambda finding: list(Severity).index(finding.severity)):
        said, on_a = f"{finding.severity}: {finding.summary}", finding.id in in_a
        yield Difference(
            DifferenceKind.SHAPE, finding.id, said if on_a else "fine", "fine" if on_a else said, (finding.id, on_a)
        )


def _shapes(a: Reply, b: Reply) -> list[Difference]:
    shape_a, shape_b = shape_of(a.reading), shape_of(b.reading)
    # Neither side is the reference, so a loss weighs the same in both directions.
    weighty = {change.path for change in shape_changes(shape_b, shape_a) if change.weight is not Weight.MINOR}
    changes = sorted(shape_changes(shape_a, shape_b), key=lambda c: c.weight is Weight.MINOR and c.path not in weighty)
    return [Difference(DifferenceKind.SHAPE, c.path, c.before, c.after, (c.path, c.before, c.after)) for c in changes]


def _wording(a: Reply, b: Reply) -> Iterator[Difference]:
    said_a, said_b = _contents(a), _contents(b)
    for what, text in said_a.items():
        if text != (other := said_b.get(what, text)):
            same = next((at for at, (x, y) in enumerate(zip(text, other, strict=False)) if x != y), 0)
            start = max(0, same - _TEXT_SHOWN // 3) if same > _TEXT_SHOWN // 2 else 0
            shown = [one_line(("…" if start else "") + side[start:], _TEXT_SHOWN) or "none" for side in (text, other)]
            yield Difference(DifferenceKind.WORDING, what, shown[0], shown[1], (what,))


def _contents(reply: Reply) -> dict[str, str]:
    if reply.reading.error:
        return {"error message": reply.reading.error.message}
    said = {
        "text": " | ".join(each.text for each in reply.answer.candidates),
        "tool calls": ", ".join(f"{call.name}({call.arguments})" for call in reply.calls),
        "finish_reason": as_str(reply.reading.chat and reply.reading.chat.finish_reason),
        "stop_reason": as_str(reply.reading.anthropic and reply.reading.anthropic.stop_reason),
    }
    counts = reply.usage.input_tokens, reply.usage.output_tokens
    return said | ({"tokens": f"{counts[0]} in, {counts[1] or 0} out"} if counts[0] is not None else {})
