"""Compaction: a conversation becomes one opaque item, which stands for it in a later request."""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.call import Json, MockCall
from wirecheck.mock.model.job import Job, JobChoice, JobOutcome
from wirecheck.mock.model.template import digest
from wirecheck.mock.model.tokenizer import encode

ITEM, TRIGGER = "compaction", "compaction_trigger"
FIELDS = frozenset(
    """model input instructions previous_response_id prompt_cache_key prompt_cache_options prompt_cache_retention
    safety_identifier service_tier tools parallel_tool_calls reasoning text""".split()  # noqa: SIM905
)
"""What `/responses/compact` takes."""

_LONGEST_OF_A_TURN, _LONGEST_SUMMARY = 200, 2000
_SEAL_BYTES = 8


def compact(call: MockCall) -> Json:
    """Sets the call's outcome, and returns the compaction item."""
    summary = _summary(call.job)
    tokens = len(encode(summary))
    call.outcome = JobOutcome([JobChoice(tokens=tokens)], prompt_tokens=len(call.prompt), completion_tokens=tokens)
    return {"id": call.hex_id("cmp_"), "type": ITEM, "encrypted_content": sealed(summary)}


def compacted(call: MockCall, items: list[Json], item: Json, usage: Json) -> Json:
    """The reply of `/responses/compact`, which keeps the user's messages before the item."""
    kept = [_as_output(call, each) for each in items if each.get("role") == "user"]
    head = {"id": call.hex_id("resp_"), "object": "response.compaction", "created_at": int(time.time())}
    usage["input_tokens_details"].pop("cache_write_tokens")
    return head | {"output": [*kept, item], "usage": usage}


def sealed(summary: str) -> str:
    text = summary.encode(errors="replace")
    return urlsafe_b64encode(_seal(text) + text).decode()


def summary_in(item: Fields) -> str:
    try:
        content = urlsafe_b64decode(item.need("encrypted_content").text("encrypted_content"))
    except ValueError:
        content = b""
    seal, text = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    if seal != _seal(text):
        raise Refusal(
            f"The encrypted content of '{item.path}' could not be verified.", None, "invalid_encrypted_content"
        )
    return text.decode(errors="replace")


def _seal(text: bytes) -> bytes:
    return digest(text).to_bytes(_SEAL_BYTES)


def _summary(job: Job) -> str:
    """The start of each turn that is not the user's own. A weak model keeps none of it."""
    if job.weak:
        return "There was a conversation about several things."
    texts = [turn.text[:_LONGEST_OF_A_TURN] for turn in job.turns if turn.role in ("assistant", "tool")]
    return "\n".join(texts)[-_LONGEST_SUMMARY:]


def _as_output(call: MockCall, message: Json) -> Json:
    content = message["content"]
    if isinstance(content, str):
        content = [{"type": "input_text", "text": content}]
    return {"id": call.hex_id("msg_"), "type": "message", "status": "completed", "role": "user", "content": content}
