"""Damages each field of an unstreamed chat reply in several ways, and holds our judgement against Pydantic AI."""

import json
import subprocess
from collections import Counter
from copy import deepcopy
from pathlib import Path

from wirecheck.contracts.impact import impact_of
from wirecheck.rules.catalogue import check
from wirecheck.rules.clients import RECORDS, Impact
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading
from wirecheck.wire.walking import walk

CLIENT = "pydantic-ai-chat"
_PROGRAM = Path(__file__).with_name("programs") / "fields.py"
_ASKED = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
}
_CALL = {"id": "call_1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
_MESSAGE = {"role": "assistant", "content": "Hi", "annotations": [], "tool_calls": [_CALL]}
_MESSAGE |= dict.fromkeys(("refusal", "audio", "function_call"))
_USAGE = {"prompt_tokens": 20, "completion_tokens": 8, "total_tokens": 28}
_USAGE |= {"prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": {"reasoning_tokens": 0}}
_REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1_800_000_000,
    "model": "m",
    "system_fingerprint": "fp",
    "service_tier": "default",
    "choices": [{"index": 0, "logprobs": None, "finish_reason": "tool_calls", "message": _MESSAGE}],
    "usage": _USAGE,
}
_VALUES = {"null": None, "empty": "", "text": "x", "integer": 7, "fraction": 1.5, "list": [], "object": {}}
_VALUES |= {"objects": [{"type": "file"}], "nulls": {"name": None, "arguments": None}}


def damaged_replies():
    """By a name such as `usage.total_tokens absent`."""
    replies = {"whole": _REPLY}
    for node in (node for node in walk(_REPLY) if node.path):
        for damage in ("absent", *_VALUES):
            holder = reply = deepcopy(_REPLY)
            for step in node.path[:-1]:
                holder = holder[step]
            if damage == "absent":
                del holder[node.path[-1]]
            else:
                holder[node.path[-1]] = _VALUES[damage]
            replies[f"{'.'.join(map(str, node.path))} {damage}"] = reply
    return replies


def judged(reply):
    request = Request("POST", "http://mock/v1/chat/completions", {}, json.dumps(_ASKED).encode())
    response = Response(200, {"content-type": "application/json"}, json.dumps(reply).encode())
    reading = Reading(Exchange(request, response))
    impacts = (impact_of(each, reading, CLIENT, RECORDS[CLIENT], each.severity) for each in check(reading))
    return min(impacts, key=lambda impact: impact.value, default=Impact.SURVIVED)


def try_fields(installed):
    replies = damaged_replies()
    command = [installed / "py" / "bin" / "python", "-W", "ignore", _PROGRAM]
    printed = subprocess.check_output(command, input=json.dumps([*replies.values()]), env={}, text=True)
    tally = Counter()
    for (name, reply), is_taken in zip(replies.items(), json.loads(printed), strict=True):
        tally[is_taken, impact := judged(reply)] += 1
        if not is_taken and impact is Impact.SURVIVED:
            print(f"false pass: {name}")
    for is_taken, label in ((False, "raises"), (True, "works")):
        fails, undecided, passes = (tally[is_taken, impact] for impact in Impact)
        print(f"The client {label}: {fails} fail, {undecided} are undecided and {passes} pass")
