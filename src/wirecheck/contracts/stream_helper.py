"""Tells what breaks only the stream helper of an official SDK, which an application may not use."""

from functools import cache

from wirecheck.rules.catalogue import RULES
from wirecheck.rules.clients import RECORDS
from wirecheck.wire.exchange import Request
from wirecheck.wire.modes import CHAT_STREAM

WITH_STREAM_HELPER = ("openai-python", "openai-node")
"""The clients that were measured through their helper, which is stricter than their plain stream."""
_READING_CHUNKS = ("langchain", "openai-agents-chat", "pydantic-ai-chat", "vercel-ai", "opencode")
"""The clients that join the chunks of a chat stream themselves."""


@cache
def breaking_only_helper(client: str) -> frozenset[str]:
    """The rules on chat streams that broke this client's helper, and that every client without one survived."""
    if client not in WITH_STREAM_HELPER:
        return frozenset()
    survived = set(RECORDS[client]["breaks"]).intersection(*(RECORDS[other]["survives"] for other in _READING_CHUNKS))
    return frozenset(name for name in survived if name in RULES and RULES[name].modes == (CHAT_STREAM.name,))


def was_sent_by_helper(request: Request) -> bool:
    """The SDKs name the helper in a header, as in `chat.completions.stream`."""
    return request.headers.get("x-stainless-helper-method", "").endswith(("stream", "runTools"))
