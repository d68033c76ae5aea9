"""Rules on embeddings."""

import base64
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from wirecheck.rules.opt_ins import asks_for_unscaled_vectors
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import Grades, misfits, shown
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.text import counted

UNREADABLE = declare(
    "embeddings.unreadable",
    ERROR,
    "The vectors cannot be read",
    "`data` is an array of objects, each with an `embedding`: a flat array of finite numbers that are not all 0, or "
    "little-endian float32 values in base64. All have the same length.",
    "Check the length of each vector before you store it.",
    "Send one pooled vector for each input.",
)
FIELDS = declare(
    "embeddings.fields",
    WARNING,
    "`object` or `model` is missing or wrong",
    'Typed clients need `object: "list"`, a `model`, and `object: "embedding"` on each item.',
    "Read `data` alone.",
    "Send all three.",
)
INDEXES = declare(
    "embeddings.indexes",
    ERROR,
    "The items do not have each input's index once",
    "The index is the only link from a vector to its text. Any order is allowed.",
    "Embed one text a request.",
    "Give each item its input's position, 0 included.",
)
COUNT = declare(
    "embeddings.count",
    ERROR,
    "The number of vectors is not the number of inputs",
    "An application that pairs them up in order stores vectors under the wrong texts.",
    "Check the length of `data`.",
    "Return one vector for each input.",
)
ENCODING = declare(
    "embeddings.encoding_ignored",
    ERROR,
    "The vectors are not in the encoding asked for",
    "The official SDKs ask for base64 unless told otherwise. One that decodes an array as base64 gets a wrong "
    "vector of a quarter of the length.",
    'Send `encoding_format: "float"` explicitly.',
    "Obey `encoding_format`.",
)
DIMENSIONS = declare(
    "embeddings.dimensions_ignored",
    ERROR,
    "The vectors do not have the length in `dimensions`",
    "An index that was built for that length refuses them.",
    "Shorten and normalise them yourself, if the model allows.",
    "Obey `dimensions` or refuse with 400.",
)
NOT_NORMALISED = declare(
    "embeddings.not_normalised",
    WARNING,
    "A vector does not have length 1",
    "OpenAI's vectors do, shortened ones too, so applications use the dot product as the cosine.",
    "Normalise the vectors before you compare them.",
    "Scale each vector to length 1.",
    reads_content=True,
)
IDENTICAL = declare(
    "embeddings.identical",
    WARNING,
    "Different inputs have the same vector",
    "The server repeats one result, or cut the inputs to a start that they share.",
    "Embed one text a request, and keep it short.",
    "Embed each input whole or refuse it.",
    reads_content=True,
)

_USUAL = Grades(FIELDS, FIELDS, FIELDS)
_NEEDED = Grades(UNREADABLE, UNREADABLE, UNREADABLE)
_ITEM = {
    "object": _USUAL.required(str, values=("embedding",)),
    "index": _NEEDED.required(int, absent=INDEXES, wrong=INDEXES),
    "embedding": _NEEDED.required(list, str),
}
_LIST = {
    "object": _USUAL.required(str, values=("list",)),
    "model": _USUAL.required(str),
    "data": _NEEDED.required(list, items=_NEEDED.objects(_ITEM)),
}
_NORM_TOLERANCE = 0.02


def _inputs(request: dict[str, Any]) -> list[Any]:
    given = request.get("input")
    if isinstance(given, list) and not (given and isinstance(given[0], int)):
        return given
    return [] if given is None else [given]


@examines(Scope.EMBEDDINGS)
def items(reading: Reading) -> Iterator[Hit]:
    yield from misfits(reading.json, _LIST)
    data, inputs = reading.json.get("data"), _inputs(reading.request)
    if not isinstance(data, list):
        return
    if inputs and len(data) != len(inputs):
        yield COUNT.hit(f"{counted(len(data), 'vector')} for {counted(len(inputs), 'input')}", "$.data")
    indexes = [index for item in data if (index := as_int(as_dict(item).get("index"))) is not None]
    if len(indexes) == len(data) and sorted(indexes) != list(range(len(data))):
        yield INDEXES.hit(f"the indexes are {', '.join(map(shown, indexes[:10]))}", "$.data")


@examines(Scope.EMBEDDINGS)
def vectors(reading: Reading) -> Iterator[Hit]:
    request, inputs = reading.request, _inputs(reading.request)
    encoding, dimensions = request.get("encoding_format") or "float", as_int(request.get("dimensions"))
    if encoding not in ("float", "base64") or request.get("output_dtype"):
        return
    length = None
    texts: dict[int, str] = {}
    for position, item in enumerate(map(as_dict, as_list(reading.json.get("data")))):
        raw, path = item.get("embedding"), f"$.data[{position}].embedding"
        if not isinstance(raw, str | list) or is_placeholder(raw):
            continue
        if request and isinstance(raw, str) != (encoding == "base64"):
            yield ENCODING.hit(
                f"{encoding} was asked for, and the vector is {'a string' if isinstance(raw, str) else 'an array'}",
                path,
            )
        if request and isinstance(raw, str) and encoding != "base64":
            continue  # A string that was not asked for may hold numbers of any width.
        try:
            vector = _decoded(raw)
            norm = math.hypot(*vector)
        except (ValueError, TypeError, OverflowError, struct.error):
            yield UNREADABLE.hit("the vector is not a flat list of numbers, or float32 in base64", path)
            continue
        length = length or len(vector)
        if not 0 < norm < math.inf and not (vector and reading.exchange.content_redacted):
            yield UNREADABLE.hit("the vector is empty, all 0 or not finite", path)
        elif len(vector) != length:
            yield UNREADABLE.hit(f"one vector has {length:,} values and another {len(vector):,}", path)
        elif abs(norm - 1) > _NORM_TOLERANCE and not asks_for_unscaled_vectors(request):
            yield NOT_NORMALISED.hit(f"the vector's length is {norm:.3g}", path)
        if dimensions and len(vector) != dimensions:
            yield DIMENSIONS.hit(f"`dimensions` is {dimensions:,}, and the vector has {len(vector):,} values", path)
        if (index := as_int(item.get("index"))) is not None and 0 <= index < len(inputs):
            # Many embedding models see no case and no spacing.
            text = "".join(str(inputs[index]).casefold().split())
            if texts.setdefault(hash(tuple(vector)), text) != text:
                yield IDENTICAL.hit(f"input {index} has the vector of an earlier, different input", path)


def _decoded(raw: str | list[Any]) -> Sequence[float]:
    if isinstance(raw, list):
        return raw
    packed = base64.b64decode(raw, validate=True)
    return struct.unpack(f"<{len(packed) // 4}f", packed)
