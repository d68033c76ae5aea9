"""Log probabilities, which both APIs write in the same way."""

from collections.abc import Iterable

from wirecheck.mock.call import Json
from wirecheck.mock.model.job import TextPiece
from wirecheck.mock.model.tokenizer import END, bytes_of


def logprob_entries(pieces: Iterable[TextPiece]) -> list[Json]:
    return [
        _entry(sampled.token, sampled.logprob) | {"top_logprobs": [_entry(*other) for other in sampled.top]}
        for piece in pieces
        for sampled in piece.tokens
    ]


def _entry(token: int, logprob: float) -> Json:
    if token == END:
        return {"token": "<|end|>", "logprob": logprob, "bytes": None}
    return {"token": bytes_of(token).decode(errors="backslashreplace"), "logprob": logprob, "bytes": [*bytes_of(token)]}
