"""How much of one exchange is read. Each limit lies well above anything a real server sends."""

MIB = 1024 * 1024

BODY_BYTES = 32 * MIB
"""One body, both as sent and after decompression."""

EVENT_BYTES = 8 * MIB
"""One server-sent event, and so one line."""

EVENT_COUNT = 200_000
"""Events in one stream, comments included."""

NESTING = 200
"""Levels of arrays and objects in one JSON value."""

PARSED_BYTES = 150 * MIB
"""The memory that the arrays, objects and values of one text, or of one stream, would take once parsed."""

MOST_PARTS = 10_000
"""Choices, tool calls or output items in one reply. An assembler takes no more, and says so in `over_limit`."""
MOST_CONCURRENCY = 256
MOST_REPEATS = 1_000


class LimitExceeded(ValueError):
    """Input went past one of the limits above; the message says which."""
