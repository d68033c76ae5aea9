"""Faults of the embeddings API."""

import base64

from wirecheck.mock.call import Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import EMBEDDINGS, at, drops, each, fails, removes
from wirecheck.mock.model.cache import Recent
from wirecheck.mock.model.template import digest
from wirecheck.wire.jsontext import as_int, as_list

fault = declaring("embeddings")

_FLOAT_BYTES = 4
_FEWER_DIMENSIONS = 192


def _items(call: MockCall) -> list[Json]:
    return [item for data in parts.objects(call) for item in parts.dicts(data.get("data"))]


fault("emb-base64-ignored", "Sends numbers when base64 was asked for.", drops("encoding_format", apis=EMBEDDINGS))
fault("emb-dimensions-ignored", "Accepts dimensions, and sends the whole vector.", drops("dimensions", apis=EMBEDDINGS))
fault(
    "emb-token-input-rejected",
    "Refuses input that is given as token ids.",
    fails(
        lambda call: any(not isinstance(item, str) for item in as_list(call.body.get("input"))),
        "'input' must be a string or an array of strings.",
        apis=EMBEDDINGS,
        stage=Stage.REQUEST,
    ),
)


@fault("emb-vectors-swapped", "A batch's vectors come in reverse order, under indexes that are in order.")
@at(Stage.REPLY, EMBEDDINGS)
def _(call: MockCall) -> None:
    items = _items(call)
    for item, vector in zip(items, [item["embedding"] for item in reversed(items)], strict=True):
        item["embedding"] = vector


@fault("emb-index-duplicated", "Caches each input, and numbers the new inputs of a batch from 0 again.")
@at(Stage.REPLY, EMBEDDINGS)
def _(call: MockCall) -> None:
    seen = call.memory.setdefault("emb-index-duplicated", Recent(10_000))
    keys = [(item, digest(_input_of(call, item["index"]))) for item in _items(call)]
    for index, item in enumerate([item for item, key in keys if not seen.get(key)]):
        item["index"] = index
    for _item, key in keys:
        seen.put(key, True)


def _input_of(call: MockCall, index: int) -> object:
    given = call.body["input"]
    return given if isinstance(given, str) or isinstance(given[0], int) else given[index]


fault(
    "emb-index-zero-omitted",
    "The first embedding has no index.",
    each(_items, EMBEDDINGS)(lambda item: item["index"] or item.pop("index")),
)
fault(
    "emb-batch-first-only",
    "Embeds the first input of a batch, and no other.",
    each(parts.objects, EMBEDDINGS)(lambda data: data.update(data=data["data"][:1])),
)
fault(
    "emb-vector-nested",
    "Each vector is wrapped in one more list.",
    each(_items, EMBEDDINGS)(lambda item: item.update(embedding=[item["embedding"]])),
)
fault(
    "emb-model-missing", "A reply has no object or model.", removes(parts.objects, "object", "model", apis=EMBEDDINGS)
)


@fault("emb-constant", "Every input gets the same vector.")
@at(Stage.REQUEST, EMBEDDINGS)
def _(call: MockCall) -> None:
    given = as_list(call.body.get("input"))
    call.body["input"] = ["text" for item in given if not isinstance(item, int)] or "text"


@fault("emb-not-normalised", "Vectors that come as numbers are not scaled to length 1.")
@each(_items, EMBEDDINGS)
def _(item: Json) -> None:
    if isinstance(item["embedding"], list):
        item["embedding"] = [value * 7 if isinstance(value, float) else value for value in item["embedding"]]


fault(
    "emb-string-input-rejected",
    "Refuses input that is a bare string with a 422.",
    fails(
        lambda call: isinstance(call.body.get("input"), str),
        "Input should be a list.",
        422,
        apis=EMBEDDINGS,
        stage=Stage.REQUEST,
    ),
)


@fault(
    "emb-batch-vectors-corrupt",
    "The vectors of a batch are close to those of the same inputs sent alone, but not the same.",
)
@at(Stage.REPLY, EMBEDDINGS)
def _(call: MockCall) -> None:
    for item in _items(call) if len(_items(call)) > 1 else ():
        if isinstance(vector := item["embedding"], list):
            item["embedding"] = [-value if position % 20 == 0 else value for position, value in enumerate(vector)]


@fault("emb-other-space", "Each vector's first value comes last. Distances stay as they are, so only `diff` sees it.")
@each(_items, EMBEDDINGS)
def _(item: Json) -> None:
    if isinstance(vector := item["embedding"], list):
        item["embedding"] = vector[1:] + vector[:1]
    else:
        packed = base64.b64decode(vector)
        item["embedding"] = base64.b64encode(packed[_FLOAT_BYTES:] + packed[:_FLOAT_BYTES]).decode()


@fault("emb-other-size", "Vectors have at most 192 dimensions, not 256.")
@at(Stage.REQUEST, EMBEDDINGS)
def _(call: MockCall) -> None:
    asked = call.body.get("dimensions")
    if asked is None or (as_int(asked) or 0) > _FEWER_DIMENSIONS:
        call.body["dimensions"] = _FEWER_DIMENSIONS
