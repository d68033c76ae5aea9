"""An image's size in pixels, and what it costs. The container is checked from end to end; no pixel is decoded."""

import base64
import math
import struct
import zlib

LEAST_TOKENS = 85
"""What an image of 64 by 64 pixels costs, or one at low detail, or one that is only an address."""

_PATCH_SIDE, _MOST_PATCHES, _FRAME_TOKENS = 32, 1536, 81
_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN, _JPEG_END = 0xDA, b"\xff\xd9"


class BadImage(ValueError):
    """The data is cut, corrupt, or in no known format."""


def image_tokens(encoded: str) -> int:
    """Each patch costs a token. A large image is scaled down first."""
    width, height = image_size(encoded)
    patches = math.ceil(width / _PATCH_SIDE) * math.ceil(height / _PATCH_SIDE)
    return max(LEAST_TOKENS, _FRAME_TOKENS + min(patches, _MOST_PATCHES))


def image_size(encoded: str) -> tuple[int, int]:
    try:
        width, height = _size(base64.b64decode("".join(encoded.split()), altchars=b"-_", validate=True))
    except (ValueError, struct.error) as error:
        raise BadImage from error
    if not width or not height:
        raise BadImage
    return width, height


def _size(data: bytes) -> tuple[int, ...]:
    if data.startswith(_PNG):
        return _png_size(data)
    if data.startswith(_JPEG):
        return _jpeg_size(data)
    if data.startswith((b"GIF87a", b"GIF89a")) and data.endswith(b";"):
        return struct.unpack_from("<HH", data, 6)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _webp_size(data)
    raise BadImage


def _png_size(data: bytes) -> tuple[int, ...]:
    position, kinds = len(_PNG), list[bytes]()
    while kinds[-1:] != [b"IEND"]:
        length, kind = struct.unpack_from(">I4s", data, position)
        end = position + 8 + length
        if struct.unpack_from(">I", data, end)[0] != zlib.crc32(data[position + 4 : end]):
            raise BadImage
        kinds.append(kind)
        position = end + 4
    if kinds[0] != b"IHDR" or b"IDAT" not in kinds:
        raise BadImage
    return struct.unpack_from(">II", data, 16)


def _jpeg_size(data: bytes) -> tuple[int, ...]:
    position, width, height = len(_JPEG), 0, 0
    while True:
        opening, marker, length = struct.unpack_from(">BBH", data, position)
        if opening != 0xFF:
            raise BadImage
        if marker == _JPEG_SCAN:
            break
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, position + 5)
        # A marker may be padded with further bytes of 0xFF.
        position += 1 if marker == 0xFF else 2 + length
    if _JPEG_END not in data[position:]:
        raise BadImage
    return width, height


def _webp_size(data: bytes) -> tuple[int, ...]:
    if len(data) < 8 + struct.unpack_from("<I", data, 4)[0]:
        raise BadImage
    match data[12:16]:
        case b"VP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        case b"VP8L":
            bits = struct.unpack_from("<I", data, 21)[0]
            return 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
        case b"VP8X":
            return tuple(1 + int.from_bytes(side, "little") for side in struct.unpack_from("3s3s", data, 24))
    raise BadImage
