"""Rules on embeddings."""

import math
import struct
from collections.abc import Iterator

from wirecheck.rules.opt_ins import asks_for_unscaled_vectors
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, Grades, misfits
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_whole_number
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.vectors import decoded, inputs_of

UNREADABLE = declare(
    "embeddings.unreadable",
    ERROR,
    "The vectors cannot be read",
    "`data` is an array of objects, each with an `embedding`: a flat array of finite numbers that are not all 0, or "
    "little-endian float32 values in base64. All have the same length.",
    "Check the length of each vector before you store it.",
    "Send one pooled vector for each input.",
    summary={
        **FIELD_PROBLEMS,
        "not_numbers": "the vector is not a flat list of numbers, or float32 in base64",
        "no_direction": "the vector is empty, all 0 or not finite",
        "lengths_differ": "one vector has {first:,} values and another {other:,}",
    },
    modes="",
    needs="embeddings.batch",
)
FIELDS = declare(
    "embeddings.fields",
    WARNING,
    "`object` or `model` is missing or wrong",
    'Typed clients need `object: "list"`, a `model`, and `object: "embedding"` on each item.',
    "Read `data` alone.",
    "Send all three.",
    summary=FIELD_PROBLEMS,
    modes="",
    needs="embeddings.batch",
)
INDEXES = declare(
    "embeddings.indexes",
    ERROR,
    "The items do not have exactly one index for each input",
    "The index is the only link from a vector to its text. Any order is allowed.",
    "Embed one text per request.",
    "Give each item its input's position, 0 included.",
    summary={**FIELD_PROBLEMS, "not_each_once": "the indexes are {indexes}"},
    modes="",
    needs="embeddings.batch",
)
COUNT = declare(
    "embeddings.count",
    ERROR,
    "The number of vectors is not the number of inputs",
    "An application that pairs them up in order stores vectors under the wrong texts.",
    "Check the length of `data`.",
    "Return one vector for each input.",
    summary="{vectors:#vector} for {inputs:#input}",
    modes="",
    needs="embeddings.batch",
)
ENCODING = declare(
    "embeddings.encoding_ignored",
    ERROR,
    "The vectors are not in the encoding asked for",
    "The official SDKs ask for base64 unless told otherwise. An SDK that decodes an array as base64 gets a wrong "
    "vector, a quarter as long.",
    'Send `encoding_format: "float"` explicitly.',
    "Obey `encoding_format`.",
    summary="{asked} was asked for, and the vector is {given:type}",
    modes="",
    needs="embeddings.base64",
)
DIMENSIONS = declare(
    "embeddings.dimensions_ignored",
    ERROR,
    "The vectors do not have the length in `dimensions`",
    "An index that was built for that length refuses them.",
    "Shorten and normalise them yourself, if the model allows.",
    "Obey `dimensions` or refuse with 400.",
    summary="`dimensions` is {asked:,}, and the vector has {given:,} values",
    modes="",
    needs="embeddings.dimensions",
)
NOT_NORMALISED = declare(
    "embeddings.not_normalised",
    WARNING,
    "A vector does not have length 1",
    "OpenAI's vectors have length 1, even shortened ones, so applications use the dot product as the cosine "
    "similarity.",
    "Normalise the vectors before you compare them.",
    "Scale each vector to length 1.",
    summary="the vector's length is {norm:.3g}",
    modes="",
    needs="embeddings.batch",
    reads_content=True,
)
IDENTICAL = declare(
    "embeddings.identical",
    WARNING,
    "Different inputs have the same vector",
    "The server repeats one result, or it cut the inputs down to their common start.",
    "Embed one text per request, and keep it short.",
    "Embed each input whole or refuse it.",
    summary="input {index} has the vector of an earlier, different input",
    modes="",
    needs="embeddings.batch",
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


@examines(Scope.EMBEDDINGS)
def items(reading: Reading) -> Iterator[Hit]:
    yield from misfits(reading.json, _LIST)
    data, inputs = reading.json.get("data"), inputs_of(reading.request)
    if not isinstance(data, list):
        return
    if inputs and len(data) != len(inputs):
        yield COUNT.hit("$.data", vectors=len(data), inputs=len(inputs))
    indexes = [index for item in data if (index := as_int(as_dict(item).get("index"))) is not None]
    if len(indexes) == len(data) and sorted(indexes) != list(range(len(data))):
        yield INDEXES.hit_as("not_each_once", "$.data", indexes=indexes)


@examines(Scope.EMBEDDINGS)
def vectors(reading: Reading) -> Iterator[Hit]:
    request, inputs = reading.request, inputs_of(reading.request)
    encoding, dimensions = request.get("encoding_format") or "float", as_whole_number(request.get("dimensions"))
    if encoding not in ("float", "base64") or request.get("output_dtype"):
        return
    length = None
    texts: dict[int, str] = {}
    for position, item in enumerate(map(as_dict, as_list(reading.json.get("data")))):
        raw, path = item.get("embedding"), f"$.data[{position}].embedding"
        if not isinstance(raw, str | list) or is_placeholder(raw):
            continue
        if request and isinstance(raw, str) != (encoding == "base64"):
            yield ENCODING.hit(path, asked=encoding, given="string" if isinstance(raw, str) else "array")
        if request and isinstance(raw, str) and encoding != "base64":
            continue  # A string that was not asked for may hold numbers of any width.
        try:
            vector = decoded(raw)
            norm = math.hypot(*vector)
        except (ValueError, TypeError, OverflowError, struct.error):
            yield UNREADABLE.hit_as("not_numbers", path)
            continue
        length = length or len(vector)
        if not 0 < norm < math.inf and not (vector and reading.exchange.content_redacted):
            yield UNREADABLE.hit_as("no_direction", path)
        elif len(vector) != length:
            yield UNREADABLE.hit_as("lengths_differ", path, first=length, other=len(vector))
        elif abs(norm - 1) > _NORM_TOLERANCE and not asks_for_unscaled_vectors(request):
            yield NOT_NORMALISED.hit(path, norm=norm)
        if dimensions and len(vector) != dimensions:
            yield DIMENSIONS.hit(path, asked=dimensions, given=len(vector))
        if (index := as_int(item.get("index"))) is not None and 0 <= index < len(inputs):
            # Many embedding models see no case and no spacing.
            text = "".join(str(inputs[index]).casefold().split())
            if texts.setdefault(hash(tuple(vector)), text) != text:
                yield IDENTICAL.hit(path, index=index)
