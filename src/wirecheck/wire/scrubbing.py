"""Knows the placeholders that recorders put in the place of ids, keys and long texts."""

import re

_MARK = r"REDACTED|SCRUBBED|FILTERED|SANITI[SZ]ED|MASKED|PLACEHOLDER|<[A-Z][A-Z0-9_]{2,}>"
_MARK_IN_TEXT, _MARK_IN_BYTES = re.compile(_MARK), re.compile(_MARK.encode())
# These are ordinary in prose, so they count only in a value of one word. `redacted_thinking` is a real type.
_MARK_IN_WORD = re.compile(
    rf"{_MARK}|(?i:redacted|scrubbed|saniti[sz]ed|placeholder)(?!_[a-z])|(?:\*{{3}}|[xX]{{6}})$|^\{{\{{\w+\}}\}}$"
)
_LONGEST = 200


def is_placeholder(*values: object) -> bool:
    """Whether any of these is a recorder's, such as `req_REDACTED_1` or `<ID>`."""
    return any(
        isinstance(value, str) and len(value) <= _LONGEST and " " not in value and _MARK_IN_WORD.search(value)
        for value in values
    )


def holds_placeholder(text: str | bytes) -> bool:
    return bool(_MARK_IN_BYTES.search(text) if isinstance(text, bytes) else _MARK_IN_TEXT.search(text))
