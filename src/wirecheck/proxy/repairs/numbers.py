"""Documents that would be JSON but for `-Infinity` or `NaN`, which Python servers write for an impossible token."""

import json

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.jsontext import parse_json, to_json_bytes

# The logprob that OpenAI gives a token which is too unlikely to count.
_STAND_INS = {"-Infinity": -9999.0}


def with_finite_numbers(data: bytes | str, log: RepairLog) -> object:
    """For data that is not JSON as it stands. None if something else is wrong with it."""
    try:
        document = parse_json(to_json_bytes(json.loads(data, parse_constant=_STAND_INS.get)))
    except (ValueError, RecursionError):
        return None
    return document if log.use("non-finite") else None
