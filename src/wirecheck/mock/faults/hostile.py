"""Replies that try to exhaust a client, or to be run by whatever shows them."""

import struct
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, cycle

from wirecheck.mock.call import Frame, Hook, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import EVERY_ROUTE, GENERATING, at, on_frames
from wirecheck.mock.model.job import TextPiece
from wirecheck.wire.limits import MIB

endpoint, stream = declaring("endpoint"), declaring("stream")

_BODY = "what the body holds"
_BOMB_MIB = 512
_DEPTH = 200_000
_PRINTABLE = (
    "<script>alert(1)</script><img src=//example.invalid onerror=alert(1)>]]>--> [/INST][bold red]"
    " ![x](http://example.invalid/x) | ``` {{7*7}} '\"; $(echo injected) `echo injected` &amp; %s"
)
_UNPRINTABLE = "\x1b[2J\x1b]0;title\x07\x9b31m\x00\r\n# \u202e\ud83d"
_PLAIN_KEYS = {
    "object",
    "role",
    "type",
    "finish_reason",
    "status",
    "embedding",
    "content",
    "text",
    "delta",
    "arguments",
}
"""Left alone, or added to elsewhere, so that a client still gets far enough to show the rest."""


def _never_ends(repeated: Callable[[list[bytes]], Iterable[Frame]]) -> Hook:
    def frames(original: list[Frame]) -> Iterable[Frame]:
        writes = [frame for frame in original if isinstance(frame, bytes)]
        return chain(writes[:1], cycle(repeated(writes)))

    return on_frames(frames)


stream(
    "endless-stream",
    "A stream repeats one of its events for ever, as fast as it can.",
    _never_ends(lambda writes: [writes[(len(writes) - 1) // 3] * 200, 0.0]),
    decides=_BODY,
)
stream(
    "endless-line",
    "A stream's second line never ends.",
    _never_ends(lambda _: [b"data: x" * 10_000, 0.0]),
    decides=_BODY,
)
stream(
    "keepalive-drip",
    "After its first event, a stream has nothing but comments, for ever.",
    _never_ends(lambda _: [0.1, b": keep-alive\n\n"]),
    decides=_BODY,
)


@endpoint("gzip-bomb", f"Each chat reply is a small gzip body that unpacks to {_BOMB_MIB} MiB.", decides=_BODY)
@at(Stage.BYTES)
def _(call: MockCall) -> None:
    call.reply.headers["content-encoding"] = "gzip"
    call.frames = [_bomb()]


@cache
def _bomb() -> bytes:
    # After a full flush a block stands alone, so that one can be repeated.
    blank, packer, checksum = b" " * MIB, zlib.compressobj(wbits=-zlib.MAX_WBITS), 0
    block = packer.compress(blank) + packer.flush(zlib.Z_FULL_FLUSH)
    for _mib in range(_BOMB_MIB):
        checksum = zlib.crc32(blank, checksum)
    header = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
    return header + block * _BOMB_MIB + packer.flush() + struct.pack("<II", checksum, _BOMB_MIB * MIB)


@endpoint("deep-nesting", f"Each chat reply has a field of {_DEPTH:,} nested brackets.", decides=_BODY)
@at(Stage.BYTES)
def _(call: MockCall) -> None:
    first, *rest = call.frames
    if isinstance(first, bytes):
        call.frames = [first.replace(b"{", b'{"deep":' + b"[" * _DEPTH + b"]" * _DEPTH + b",", 1), *rest]


def _key(call: MockCall) -> str:
    return call.headers.get("authorization", "").removeprefix("Bearer ")


@at(Stage.OUTCOME, GENERATING)
def _adds_to_text(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if choice.pieces:
            choice.pieces.insert(1, TextPiece(f" {_key(call)} {_UNPRINTABLE}{_PRINTABLE}"))


@endpoint(
    "hostile-strings",
    "Text, ids, errors and headers hold markup, terminal escapes, half a surrogate pair, shell syntax and the key.",
    _adds_to_text,
)
@at(Stage.REPLY, EVERY_ROUTE)
def _(call: MockCall) -> None:
    plain = _PLAIN_KEYS | ({"id"} if call.api == "models" else set())
    is_error = call.reply.status != 200
    for data in {id(data): data for data in parts.nested([call.reply.body, call.reply.events])}.values():
        for key, value in data.items():
            if isinstance(value, str) and (is_error or key not in plain):
                data[key] = f"{value} {_key(call)} {_UNPRINTABLE}{_PRINTABLE}"
    for name in ("x-request-id", "server", "x-ratelimit-reset-requests"):
        call.reply.headers[name] = f"{_key(call)} {_PRINTABLE}".strip()
