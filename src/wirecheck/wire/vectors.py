"""The vectors of an embeddings reply, with the inputs that they are of."""

import base64
import math
import struct
from collections.abc import Sequence
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_text
from wirecheck.wire.reading import Api, Reading

Vector = Sequence[float]

_LARGEST = 1e30


def inputs_of(request: dict[str, Any]) -> list[Any]:
    """Each is a text, or a list of token ids."""
    given = request.get("input")
    if isinstance(given, list) and not (given and isinstance(given[0], int)):
        return given
    return [] if given is None else [given]


def decoded(raw: str | list[Any]) -> Vector:
    """Raises ValueError or struct.error where a string is not float32 in base64."""
    if isinstance(raw, list):
        return raw
    packed = base64.b64decode(raw, validate=True)
    return struct.unpack(f"<{len(packed) // 4}f", packed)


def vectors_of(reading: Reading) -> dict[str, Vector]:
    """By input, with token ids as JSON. It leaves out what cannot be read, or be matched with an input."""
    if reading.api is not Api.EMBEDDINGS or not reading.ok:
        return {}
    inputs = inputs_of(reading.request)
    items = [as_dict(item) for item in as_list(as_dict(reading.json).get("data"))]
    by_index = {as_int(item.get("index", position)): item for position, item in enumerate(items)}
    if len(items) != len(inputs) or by_index.keys() != set(range(len(inputs))):
        return {}
    found = {as_text(given): _readable(by_index[index].get("embedding")) for index, given in enumerate(inputs)}
    return {text: vector for text, vector in found.items() if vector}


def vectors_in(reading: Reading) -> list[Vector]:
    """In the order of the list, which is how the SDKs hand them on. One that cannot be read is empty."""
    return [_readable(as_dict(item).get("embedding")) for item in as_list(as_dict(reading.json).get("data"))]


def cosine(first: Vector, second: Vector) -> float:
    """0 where the two differ in size, or one has no direction."""
    lengths = math.hypot(*first) * math.hypot(*second)
    if not lengths or len(first) != len(second):
        return 0.0
    return sum(a * b for a, b in zip(first, second, strict=True)) / lengths


def _readable(raw: object) -> Vector:
    try:
        numbers = decoded(raw) if isinstance(raw, str | list) else ()
    except (ValueError, struct.error):
        return ()
    return numbers if all(type(number) in (int, float) and abs(number) < _LARGEST for number in numbers) else ()
