"""Probes of the embeddings API."""

import base64
import math
import struct
from dataclasses import replace
from typing import Any
from zlib import crc32

from wirecheck.experiment.calls import EMBEDDINGS, Call, Reply
from wirecheck.experiment.declaration import ACCEPTED, ARRIVES, Tier, probe
from wirecheck.experiment.outcome import (
    Concluded,
    Outcome,
    accepted,
    altered,
    broken,
    failure_of,
    honoured,
    ignored,
    inconclusive,
    lacking,
    skipped,
)
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.probes.generated.values import VALUES
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.reading import Api
from wirecheck.wire.vectors import Vector, cosine

FIXED_TEXTS = ("The fox sleeps.", "Interest rates rose again.", "Add two eggs and stir.")
"""Their vectors are a run's fingerprint of the space. With other texts, no stored run could be compared."""
_PAGES = 16
_DIMENSIONS = 16
_SAME_DIRECTION = 0.99


def _embed(trial: Trial, given: object) -> Call:
    return Call(EMBEDDINGS, {"model": trial.context.embedding_model or trial.context.model, "input": given})


def _items(reply: Reply) -> list[dict[str, Any]]:
    return [as_dict(item) for item in as_list(reply.body.get("data"))]


def _floats(value: object) -> Vector:
    numbers = as_list(value)
    return numbers if all(type(number) in (int, float) and abs(number) < 1e30 for number in numbers) else []


def _first(reply: Reply) -> object:
    return next((item.get("embedding") for item in _items(reply)), None)


def _is_misdirected(reply: Reply) -> bool:
    """First contact has shown only that the base URL can be reached, and takes its key."""
    return reply.status in (0, 401, 403) or 300 <= reply.status < 400


@prerequisite("embeddings.basic")
async def a_vector(trial: Trial) -> Reply:
    """Asked for in a list, which more servers accept than a bare string."""
    reply, named = await trial.ask(_embed(trial, [FIXED_TEXTS[0]])), bool(trial.context.embedding_model)
    if trial.context.has_embedding_url and _is_misdirected(reply):
        reason = "embedding_key_refused" if reply.status in (401, 403) else "embedding_url_unreachable"
        raise Concluded(inconclusive(reason, reply, url=reply.exchange.request.url, failure=reply.failure))
    if reply.status == 422 and (other := await trial.ask(_embed(trial, FIXED_TEXTS[0]))).failure:
        # The route is there, since something has read the body.
        raise Concluded(
            failure_of(reply, other) if named else inconclusive("embeddings_refused", reply, failure=reply.failure)
        )
    reply = other if reply.status == 422 else reply
    is_refusal = 400 <= reply.status < 500 or reply.status == 501 or (reply.reading.ok and "data" not in reply.body)
    if (is_refusal and not reply.retryable) or (reply.status == 500 and not named):
        raise Concluded(skipped("api_absent", reply, api=Api.EMBEDDINGS, title="embeddings for this model"))
    if reply.failure:
        raise Concluded(failure_of(reply))
    if not _floats(_first(reply)):
        raise Concluded(broken("no_vector", reply))
    return reply


def _like(working: Reply, text: str) -> Call:
    assert working.call
    return working.call.plus(input=[text] if isinstance(working.call.fields["input"], list) else text)


@probe(
    "embeddings.basic",
    "Does each text get its own vector?",
    impact="Search and retrieval fail, or rank results at random.",
    remedy="Name an embedding model, as --embedding-model does here.",
    fix="Return one vector that is computed from the input.",
    rules=("embeddings.unreadable",),
    tier=Tier.QUICK,
)
async def basic(trial: Trial) -> Outcome:
    """Embed two unrelated texts, one in a list and one as a bare string: the vectors must differ."""
    first = await trial.shared(a_vector.fixture)
    try:
        second = await trial.treat(_embed(trial, FIXED_TEXTS[1]), control=_like(first, FIXED_TEXTS[1]))
    except Concluded as failed:
        return replace(failed.outcome, facts=failed.outcome.facts | {"case": _FORMS["string"][0]}, cause=forms.id)
    vector = _floats(_first(first))
    if vector == _floats(_first(second)) or not any(vector):
        return broken("vectors_equal", first, second)
    return honoured("vector", first, second, dimensions=len(vector), length=round(math.hypot(*vector), 2))


@probe(
    "embeddings.batch",
    "Does each input of a batch get its own vector, under its index?",
    impact="Vectors are stored with the wrong documents, and search degrades without any error.",
    remedy="Embed one text per request.",
    fix="Return a vector for each input, under that input's index.",
    rules=("embeddings.count", "embeddings.indexes", "embeddings.identical"),
)
async def batch(trial: Trial) -> Outcome:
    """Embed twenty texts in one request, including one duplicate.

    Compare two of the vectors, by index, with the vectors that those texts get alone.
    """
    first = await trial.needs(a_vector)
    second = await trial.ask(_embed(trial, FIXED_TEXTS[1]), control=True)
    singles = [first, await trial.control(_like(first, FIXED_TEXTS[1])) if second.failure else second]
    # Some inputs are known to the server and some are new, on a second try too: a cache may confuse the two.
    start = _PAGES * (crc32(trial.rerun.name.encode()) % 10_000 if trial.rerun else 0)
    large = (*FIXED_TEXTS, *(f"Page {number}." for number in range(start, start + _PAGES)), FIXED_TEXTS[-1])
    whole = await trial.ask(_embed(trial, list(large)))
    texts = FIXED_TEXTS if whole.status in (400, 413, 422) else large
    reply = await trial.treat(_embed(trial, list(texts)), control=_like(first, FIXED_TEXTS[0]))
    items = _items(reply)
    indexes = [as_int(item.get("index")) for item in items]
    if len(items) != len(texts) or set(indexes) != set(range(len(texts))):
        return broken("vectors_given", reply, inputs=len(texts), vectors=len(items), indexes=indexes[:8])
    vectors = [_floats(items[indexes.index(index)].get("embedding")) for index in range(len(FIXED_TEXTS))]
    for index, single in enumerate(singles):
        closeness = [cosine(_floats(_first(single)), vector) for vector in vectors]
        if closeness[index] < max(closeness) or not vectors[index]:
            return broken("vector_misplaced", reply, single, index=index)
    if vectors[0] == vectors[1]:
        return broken("vectors_equal", reply)
    if texts is not large:
        return altered("large_batch_refused", whole, reply, inputs=len(texts), refused=len(large))
    if 0 < (tokens := reply.usage.input_tokens or 0) <= (first.usage.input_tokens or 0):
        return altered("batch_undercounted", reply, first, inputs=len(texts), tokens=tokens)
    return honoured("vectors_given", reply, inputs=len(texts), vectors=len(items), indexes=indexes[:8])


@probe(
    "embeddings.batch_equal",
    "Does a text get the same vector in a batch as alone?",
    impact="Search ranks worse without any error, because documents are embedded in batches and queries are embedded "
    "alone.",
    remedy="Embed one text per request.",
    fix="Embed each input by itself, whatever else is in the batch.",
)
async def batch_equal(trial: Trial) -> Outcome:
    """Compare the first, the second and the last vector of a batch with the vectors that those texts get alone.

    A text that is sent alone twice must get the same vector.
    """
    first = await trial.needs(a_vector)
    whole = await Trial(trial.context, trial.mode, rerun=trial.rerun).conclude(batch.cases[""].experiment)
    if whole.verdict not in ARRIVES:
        raise lacking(batch.id)
    reply = next(each for each in whole.deciding if not each.failure)
    texts, items = reply.reading.request["input"], {as_int(item.get("index")): item for item in _items(reply)}
    for index in (0, 1, len(texts) - 1):
        single = await trial.control(_like(first, texts[index]))
        alone = _floats(_first(single))
        if (closeness := cosine(alone, _floats(items[index].get("embedding")))) < _SAME_DIRECTION:
            again = await trial.control(_like(first, texts[index]), 1, exclusive=True)
            if cosine(alone, _floats(_first(again))) < _SAME_DIRECTION:
                return inconclusive("vectors_vary", single, again)
            return altered("batch_vector_differs", reply, single, index=index, cosine=round(closeness, 3))
    return honoured("batch_vectors_equal", reply)


_FORMS: dict[str, tuple[str, dict[str, object]]] = {
    "string": ("input as a bare string", {"input": FIXED_TEXTS[1]}),
    "list": ("input as a list of one string", {"input": [FIXED_TEXTS[0]]}),
    "user": ("the user field", {"user": "user-1"}),
    "awkward": ("awkward text", {"input": ["".join(value.start + value.end for value in VALUES.values())]}),
}


@probe(
    "embeddings.forms",
    "Is a request for embeddings accepted in each form that OpenAI accepts?",
    tuple(_FORMS),
    impact="A client that writes its requests in this form fails. For example, LangChain sends each query as a bare "
    "string.",
    remedy="Write the request without the form that the result names.",
    fix="Accept each form that OpenAI accepts.",
    expected=ACCEPTED,
)
async def forms(trial: Trial) -> Outcome:
    """Change one thing in a request that works."""
    (what, fields), plain = _FORMS[trial.part], _like(await trial.needs(a_vector), FIXED_TEXTS[0])
    if trial.part == "awkward":
        fields = _like(await trial.needs(a_vector), as_list(fields["input"])[0]).fields
    return accepted("answered", await trial.treat(plain.plus(**fields), control=plain), what=what)


@probe(
    "embeddings.base64",
    "Does encoding_format base64 give base64?",
    impact="The Node SDK can return wrong vectors. The official SDKs ask for base64 by default, and openai-node "
    "decodes a list of floats as if it were base64.",
    remedy='Pass encoding_format="float" explicitly.',
    fix="Send base64 of the float32 values when `encoding_format` asks for it.",
    rules=("embeddings.encoding_ignored",),
)
async def base64_format(trial: Trial) -> Outcome:
    """Ask for float and for base64. Decode the latter as little-endian float32, and compare."""
    first = await trial.needs(a_vector)
    vector, plain = _floats(_first(first)), _like(first, FIXED_TEXTS[0])
    await trial.treat(plain.plus(encoding_format="float"), control=plain)
    reply = await trial.treat(plain.plus(encoding_format="base64"), control=plain)
    if not isinstance(encoded := _first(reply), str):
        return ignored("numbers_for_base64", reply)
    try:
        decoded = list(struct.unpack(f"<{len(vector)}f", base64.b64decode(encoded, validate=True)))
    except (ValueError, struct.error):
        return broken("base64_unreadable", reply, dimensions=len(vector))
    if not cosine(vector, decoded) >= _SAME_DIRECTION:
        return broken("base64_other_vector", reply, first)
    return honoured("base64_same_vector", reply, first)


@probe(
    "embeddings.dimensions",
    "Does dimensions shorten the vector?",
    impact="Vectors do not fit the index that was built for them.",
    remedy="Cut and normalise the vector yourself, if the model was trained for that.",
    fix="Shorten the vector, or refuse `dimensions` with 400.",
    rules=("embeddings.dimensions_ignored",),
)
async def dimensions(trial: Trial) -> Outcome:
    """Ask for 16 dimensions, or half as many as the model has if that is fewer."""
    first = await trial.needs(a_vector)
    whole, plain = len(_floats(_first(first))), _like(first, FIXED_TEXTS[0])
    wanted = min(_DIMENSIONS, max(1, whole // 2))
    reply = await trial.treat(plain.plus(dimensions=wanted), control=plain)
    if (got := len(_floats(_first(reply)))) == wanted:
        encoded = await trial.ask(plain.plus(dimensions=wanted, encoding_format="base64"))
        if isinstance(text := _first(encoded), str) and len(text) >= len(base64.b64encode(bytes(4 * whole))):
            return altered("dimensions_lost_in_base64", encoded, reply)
    return (ignored if got == whole else honoured if got == wanted else altered)(
        "dimensions", reply, asked=wanted, got=got
    )


@probe(
    "embeddings.token_input",
    "May the input be lists of token ids?",
    impact="LangChain's OpenAIEmbeddings sends token ids by default, so every call fails.",
    remedy="Set check_embedding_ctx_length=False in LangChain, which then sends text.",
    fix="Accept lists of token ids.",
)
async def token_input(trial: Trial) -> Outcome:
    """Send two lists of ids. Each list must get its own vector. One flat list of ids must get one vector."""
    first = await trial.needs(a_vector)
    reply = await trial.treat(_embed(trial, [[101, 102, 103], [201, 202]]), control=_like(first, FIXED_TEXTS[0]))
    vectors = [_floats(item.get("embedding")) for item in _items(reply)]
    if [len(vector) for vector in vectors] != [len(_floats(_first(first)))] * 2 or vectors[0] == vectors[1]:
        return broken("token_lists_misread", reply, vectors=len(vectors))
    flat = await trial.ask(_embed(trial, [101, 102, 103]))
    if not flat.retryable and len(_items(flat)) != 1:
        return altered("flat_token_list_misread", flat, reply, status=flat.status, vectors=len(_items(flat)))
    return honoured("token_lists", reply)
