"""Embeddings: the sum of a fixed random vector for each token, so that texts which share words lie close."""

import base64
import math
import struct
from collections import Counter
from functools import lru_cache
from hashlib import shake_128
from operator import mul

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields, expect
from wirecheck.mock.call import Json
from wirecheck.mock.model.job import CONTEXT_WINDOW
from wirecheck.mock.model.template import bounded_encode, digest
from wirecheck.mock.model.tokenizer import HIGHEST_ID, known

DIMENSIONS = 256
_MOST_TOKENS = 300_000


def embeddings(body: Fields) -> Json:
    body.only(("model", "input", "encoding_format", "dimensions", "user"))
    body.text("user")
    as_base64 = body.one_of("encoding_format", ("float", "base64")) == "base64"
    size = body.integer("dimensions", 1, DIMENSIONS) or DIMENSIONS
    inputs = _inputs(body)
    data = []
    for index, tokens in enumerate(inputs):
        packed = struct.pack(f"<{size}f", *_vector(tokens, size))
        value = base64.b64encode(packed).decode() if as_base64 else [*struct.unpack(f"<{size}f", packed)]
        data.append({"object": "embedding", "index": index, "embedding": value})
    count = sum(map(len, inputs))
    usage = {"prompt_tokens": count, "total_tokens": count}
    return {"object": "list", "data": data, "model": body.text("model"), "usage": usage}


def _inputs(body: Fields) -> list[list[int]]:
    given = body.need("input").typed("input", str, list)
    single = isinstance(given, str) or (given and type(given[0]) is int)
    inputs, total = [], 0
    for item in [given] if single else body.array("input", filled=True):
        if isinstance(expect(item, "input", str, list), str):
            tokens = bounded_encode(item)
        elif all(type(token) is int and 0 <= token <= HIGHEST_ID for token in item):
            tokens = [known(token) for token in item]
        else:
            raise body.invalid("input", f"each token id must be an integer from 0 to {HIGHEST_ID}")
        if not tokens:
            raise body.invalid("input", "an input is empty")
        if len(tokens) > CONTEXT_WINDOW:
            message = f"This model's maximum context length is {CONTEXT_WINDOW} tokens, and an input has {len(tokens)}."
            raise Refusal(message, "input", "context_length_exceeded")
        if (total := total + len(tokens)) > _MOST_TOKENS:
            raise body.invalid("input", f"more than {_MOST_TOKENS} tokens in one request", "max_tokens_per_request")
        inputs.append(tokens)
    return inputs


def _vector(tokens: list[int], size: int) -> list[float]:
    # The last term makes the order of the tokens count.
    counts = Counter([*tokens, digest(tokens)])
    columns = zip(*(_direction(token)[:size] for token in counts), strict=True)
    sums = [sum(map(mul, column, counts.values())) + 0.5 for column in columns]
    length = math.hypot(*sums)
    return [value / length for value in sums]


@lru_cache(maxsize=1024)
def _direction(token: int) -> tuple[int, ...]:
    return struct.unpack(f"{DIMENSIONS}b", shake_128(str(token).encode()).digest(DIMENSIONS))
