"""About how many tokens a request is, where no server has said."""

import re

BYTES_PER_TOKEN = 4
FEWEST_BYTES_PER_TOKEN = 3
_MEDIA_BYTES = 1_500 * BYTES_PER_TOKEN
"""What a picture or a sound counts as, since it is not billed by the length of its base64."""
_BASE64 = re.compile(rb"[A-Za-z0-9+/]+")


def text_bytes(body: bytes) -> int:
    """The length of a request's body, with each long run of base64 counted as one picture."""
    body = body.rstrip()
    if len(body) <= _MEDIA_BYTES:
        return len(body)
    body = body.replace(b"\\/", b"/")  # Some writers of JSON escape each slash.
    return len(body) - sum(max(0, run.end() - run.start() - _MEDIA_BYTES) for run in _BASE64.finditer(body))


def likely_tokens(body: bytes) -> int:
    return text_bytes(body) // BYTES_PER_TOKEN
