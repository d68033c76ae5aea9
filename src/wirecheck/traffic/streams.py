"""Byte streams that cannot seek: a compressed file, and one whose start has been read already."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from io import BufferedIOBase, BufferedReader, BytesIO, RawIOBase
from typing import IO, Any

from wirecheck.wire.compression import zstd
from wirecheck.wire.limits import MIB

_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_BUFFER = 64 * 1024


def rewound(head: bytes, rest: IO[bytes]) -> IO[bytes]:
    return BufferedReader(_Rewound(head, rest), _BUFFER)


def unpacked(file: IO[bytes], on_damage: Callable[[str], None]) -> IO[bytes]:
    """Decompresses a file that is compressed. Damage ends the stream, so that all before it is still read."""
    magic = file.read(8)
    for start, opener in _OPENERS.items():
        if re.match(start, magic):
            return BufferedReader(_Unpacked(opener(rewound(magic, file)), on_damage), _BUFFER)
    return rewound(magic, file)


class _Rewound(RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), MIB)
        data = self._head.read(size) or self._rest.read(size)
        buffer[: len(data)] = data
        return len(data)


class _Unpacked(RawIOBase):
    def __init__(self, packed: BufferedIOBase, on_damage: Callable[[str], None]) -> None:
        self._packed, self._on_damage = packed, on_damage

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._packed.read1(min(len(buffer), _BUFFER))
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            self._on_damage(f"its compressed data {'ends too early' if isinstance(error, EOFError) else 'is corrupt'}")
            self._packed, data = BytesIO(), b""
        buffer[: len(data)] = data
        return len(data)
