"""The texts and pictures of the two applications. They are made from a seed, so that no file is shipped."""

import struct
import zlib
from random import Random

_WORDS = (
    *("people", "always", "never", "check", "before", "after", "each", "visit", "keep", "safe", "short", "clear"),
    *("and", "the", "a", "with", "every", "form", "desk"),
)


def prose(seed, sentences):
    random = Random(seed)
    return " ".join(" ".join(random.choices(_WORDS, k=12)).capitalize() + "." for _ in range(sentences))


def picture(seed, width, height):
    """A PNG whose rows come in bands, so that a recording of it compresses well."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    random = Random(seed)
    bands = [b"\0" + random.randbytes(width) for _ in range(4)]
    rows = b"".join(bands[4 * row // height] for row in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")
