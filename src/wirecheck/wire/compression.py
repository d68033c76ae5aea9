"""Undoes `Content-Encoding` piece by piece, and stops at the limit before a bomb has been inflated."""

import sys
import zlib
from typing import Protocol

import brotli  # type: ignore[import-untyped]

from wirecheck.wire.limits import BODY_BYTES, MIB, LimitExceeded

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["GZIP_MAGIC", "BadCompression", "Decompressor", "zstd"]

GZIP_MAGIC = b"\x1f\x8b"

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_RAW_DEFLATE = -zlib.MAX_WBITS
_MOST_ENCODINGS = 4
# Input goes in slices, because a decoder copies all that is left over at the end of each member.
_SLICE = 16 * 1024


class BadCompression(ValueError):
    """The data is corrupt or stops short, or its encoding is unknown."""


class Decompressor:
    """`feed` raises LimitExceeded past `BODY_BYTES`, and BadCompression."""

    def __init__(self, content_encoding: str = "") -> None:
        names = (name.strip() for name in content_encoding.lower().split(","))
        self._stages = [_Stage(name) for name in names if name not in ("", "identity")][::-1]
        self._received = 0

    def feed(self, data: bytes) -> bytes:
        self._received += len(data)
        if self._received > BODY_BYTES:
            raise LimitExceeded(f"the body is larger than {BODY_BYTES // MIB} MiB")
        if len(self._stages) > _MOST_ENCODINGS:
            raise LimitExceeded(f"the body is compressed more than {_MOST_ENCODINGS} times over")
        for stage in self._stages:
            data = b"".join([stage.feed(data[start : start + _SLICE]) for start in range(0, len(data), _SLICE)])
        return data

    def close(self) -> None:
        """Raises BadCompression if the compressed data has stopped short of its end."""
        if not all(stage.decoder is None or stage.decoder.eof for stage in self._stages):
            raise BadCompression("a compressed body stops short of its end")


class _Decoder(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Brotli:
    unused_data = b""

    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        return bytes(self._decoder.process(data, output_buffer_limit=max_length))


class _Stage:
    def __init__(self, name: str) -> None:
        self.decoder: _Decoder | None = None
        self._name = name
        self._room = BODY_BYTES

    def feed(self, data: bytes) -> bytes:
        pieces = []
        while data:
            if self.decoder is None or self.decoder.eof:
                self.decoder = self._new_decoder(data[0])
            try:
                piece = self.decoder.decompress(data, self._room + 1)
            except (zlib.error, brotli.error, zstd.ZstdError) as error:
                raise BadCompression(f"the body is not valid {self._name} ({error})") from None
            self._room -= len(piece)
            if self._room < 0:
                self._room = 0
                raise LimitExceeded(f"the body is larger than {BODY_BYTES // MIB} MiB once decompressed")
            pieces.append(piece)
            data = self.decoder.unused_data
        return b"".join(pieces)

    def _new_decoder(self, first_byte: int) -> _Decoder:
        if self._name in ("gzip", "x-gzip", "deflate"):
            # "deflate" is sent both with and without its zlib header, whose first byte names method 8.
            raw = self._name == "deflate" and first_byte & 0x0F != 8
            return zlib.decompressobj(_RAW_DEFLATE if raw else _GZIP_OR_ZLIB)
        if self._name == "br":
            return _Brotli()
        if self._name == "zstd":
            return zstd.ZstdDecompressor()
        raise BadCompression(
            f"the body has the content encoding {self._name!r}; only gzip, deflate, br and zstd are read"
        )
