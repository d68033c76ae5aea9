"""The chat template: turns and tools in, prompt tokens out."""

from base64 import b64decode
from functools import partial
from hashlib import blake2b

from wirecheck.mock.model.images import LEAST_TOKENS
from wirecheck.mock.model.job import CONTEXT_WINDOW, Job, Turn
from wirecheck.mock.model.tokenizer import END, LONGEST_TOKEN, encode
from wirecheck.wire.jsontext import to_json_text

_START, _BODY, _CALL = -2, -3, -4
_MEDIA_TOKENS = {"image": LEAST_TOKENS, "audio": 40, "file": 60}


def render(job: Job) -> list[int]:
    tokens: list[int] = []
    if job.tools:
        lines = (f"{tool.name}: {tool.description} {to_json_text(tool.parameters)}{tool.notes}" for tool in job.tools)
        tokens += render_turn(Turn("tools", "\n".join(lines)), job.limits.window)
    for turn in job.turns:
        tokens += render_turn(turn, job.limits.window)
    return [*tokens, _START, *encode("assistant"), _BODY]


def render_turn(turn: Turn, window: int) -> list[int]:
    tokens_of = partial(bounded_encode, window=window)
    role = "system" if turn.instructs else turn.role
    tokens = [_START, *tokens_of(f"{role} {turn.name}".strip()), _BODY, *tokens_of(turn.text)]
    if turn.calls:
        tokens += tokens_of(turn.reasoning)
    for media in turn.media:
        tokens += [_CALL - 1 - digest(_content(media.data))] * (media.tokens or _MEDIA_TOKENS[media.kind])
    for call in turn.calls:
        tokens += [_CALL, *tokens_of(call.name), _BODY, *tokens_of(call.arguments)]
    return [*tokens, END]


def _content(data: str) -> str | bytes:
    """A decoder stops at the end of the file, so the model sees nothing of what follows it."""
    try:
        raw = b64decode(data.rpartition(",")[2], validate=True)
    except ValueError:
        return data
    if raw.startswith(b"RIFF"):
        return raw[: 8 + int.from_bytes(raw[4:8], "little")]
    return raw.rpartition(b"IEND" if raw.startswith(b"\x89PNG") else b"%%EOF")[0] or raw


def digest(value: object) -> int:
    """A 64-bit hash that is the same in every process."""
    return int.from_bytes(blake2b(ascii(value).encode(), digest_size=8).digest())


def bounded_encode(text: str, window: int = CONTEXT_WINDOW) -> list[int]:
    if len(text) > window * LONGEST_TOKEN:
        # It cannot fit however it is split, so an estimate of its size will do.
        return [0] * (len(text) // 4)
    return encode(text)
