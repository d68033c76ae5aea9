"""What a comparison is likely to spend, worked out without a request."""

from wirecheck.pair.pairing import Pairing
from wirecheck.probes.own_requests import OPEN_REPLY
from wirecheck.wire.jsontext import as_int, to_json_bytes
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.size import likely_tokens

_REQUESTS = 3
"""To each side: the request itself, and two that look for a lost message."""
_LONGEST_REPLY = 128_000
"""A higher limit stands for none, or is there to be refused."""


def planned_tokens(pairing: Pairing) -> int:
    """For each target. Shrinking is left out, since the budget can stop it at any point without a loss."""
    body = pairing.body
    inputs = likely_tokens(to_json_bytes(body))
    limit = max(as_int(body.get(name)) or 0 for name in LIMIT_FIELDS) or OPEN_REPLY
    outputs = min(limit, _LONGEST_REPLY) * max(1, as_int(body.get("n")) or 1)
    return (_REQUESTS * inputs + outputs) * pairing.sides_per_target
