"""Valid images, sounds and documents, made here so that no binary file is shipped."""

import base64
import io
import math
import struct
import wave
import zlib
from functools import lru_cache
from random import Random

_JPEG_SEGMENT = 65_000


def png_url(colour: bytes, side: int = 224) -> str:
    """Claude counts 67 tokens for this size. A smaller picture counts no more than a placeholder for it would."""
    header = _png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return "data:image/png;base64," + _base64(_png(header, (b"\x00" + colour * side) * side))


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _png(header: bytes, rows: bytes) -> bytes:
    return b"\x89PNG\r\n\x1a\n" + header + _png_chunk(b"IDAT", zlib.compress(rows)) + _png_chunk(b"IEND", b"")


@lru_cache(maxsize=32)
def picture_or_document(kind: str, sides: tuple[int, int], size: int, label: str) -> str:
    """Returns the data URL of a blank png, jpeg or pdf of at least `size` bytes. `label` makes it unlike any other.

    The padding comes before the content, so that a file which is cut cannot be read.
    """
    write = {"png": _blank_png, "jpeg": _blank_jpeg, "pdf": _blank_pdf}[kind]
    padding = Random(label).randbytes(max(8, size - len(write(sides, b""))))
    media_type = "application/pdf" if kind == "pdf" else f"image/{kind}"
    return f"data:{media_type};base64,{_base64(write(sides, padding))}"


def _blank_png(sides: tuple[int, int], padding: bytes) -> bytes:
    header = _png_chunk(b"IHDR", struct.pack(">IIBBBBB", *sides, 1, 0, 0, 0, 0))
    row = b"\x00" + b"\xff" * math.ceil(sides[0] / 8)
    return _png(header + _png_chunk(b"paDd", padding), row * sides[1])


def _blank_jpeg(sides: tuple[int, int], padding: bytes) -> bytes:
    """Grey all over: each block is two zero bits, which mean "no change" and "end of block"."""

    def segment(marker: int, data: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data

    one_code = b"\x01" + bytes(16)
    blocks = math.ceil(sides[0] / 8) * math.ceil(sides[1] / 8)
    parts = [
        b"\xff\xd8" + segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0"),
        segment(0xDB, b"\0" + b"\1" * 64),
        segment(0xC0, struct.pack(">BHHB", 8, sides[1], sides[0], 1) + b"\1\x11\0"),
        *(segment(0xFE, padding[at : at + _JPEG_SEGMENT]) for at in range(0, len(padding), _JPEG_SEGMENT)),
        segment(0xC4, b"\x00" + one_code + b"\x10" + one_code),
        segment(0xDA, b"\1\1\0\0\x3f\0") + bytes(math.ceil(blocks / 4)) + b"\xff\xd9",
    ]
    return b"".join(parts)


def _blank_pdf(_: tuple[int, int], padding: bytes) -> bytes:
    return _pdf("Good day.", f"%{padding.hex()[: len(padding)]}\n")


def wav_base64(pitch: int, seconds: float = 0.25, rate: int = 8000) -> str:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        tone = (round(9000 * math.sin(2 * math.pi * pitch * at / rate)) for at in range(int(seconds * rate)))
        sound.writeframes(b"".join(struct.pack("<h", level) for level in tone))
    return _base64(file.getvalue())


def pdf_url(text: str) -> str:
    return "data:application/pdf;base64," + _base64(_pdf(text))


def _pdf(text: str, comment: str = "") -> bytes:
    drawing = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 200] /Contents 4 0 R "
        "/Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    document, index = f"%PDF-1.4\n{comment}", ""
    for number, content in enumerate(objects, 1):
        index += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    ending = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(document)}\n%%EOF\n"
    return f"{document}xref\n0 {size}\n0000000000 65535 f \n{index}{ending}".encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
