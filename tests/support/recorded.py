"""Other people's recordings, which lie beside the checkout and not in it."""

import json
import os
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
TRAFFIC = SHARED / "traffic"
EXCHANGES = TRAFFIC / "exchanges.jsonl"
CASES = SHARED / "cases"
CLIENTS = SHARED / "clients"

needs_recordings = pytest.mark.usefixtures("shared_folder")
# Without any parameter, pytest would skip the test before it asks for the fixture.
each_recorded_client = pytest.mark.parametrize(
    "path", sorted(CLIENTS.glob("*.json")) or [CLIENTS], ids=lambda path: path.stem
)


@pytest.fixture(scope="session")
def shared_folder():
    """Skips the test when the folder is missing, unless SHARED_REQUIRED says that it must be there."""
    if not EXCHANGES.exists():
        message = f"the recorded traffic is not in {SHARED}"
        if os.environ.get("SHARED_REQUIRED"):
            pytest.fail(message)
        pytest.skip(message)


@cache
def records():
    return [json.loads(line) for line in EXCHANGES.read_bytes().splitlines()]


def recorded_streams(route):
    """The position and body of each reply on this route that has status 200 and an event-stream type."""
    return [
        (position, record["response"]["body"].encode())
        for position, record in enumerate(records())
        if route in record["request"]["url"]
        and record["response"]["status"] == 200
        and "event-stream" in record["response"]["headers"].get("content-type", "")
    ]


@cache
def vendors_records():
    """The route and the record of each POST to OpenAI's or Anthropic's own API."""
    both = [*records(), *map(json.loads, (TRAFFIC / "messages.jsonl").read_bytes().splitlines())]
    return [
        (record["request"]["url"].partition("/v1")[2].partition("?")[0], record)
        for record in both
        if record["provider"] in ("api.openai.com", "api.anthropic.com") and record["request"]["method"] == "POST"
    ]
