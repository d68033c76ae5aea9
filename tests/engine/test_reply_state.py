"""A reply is in one state, and what is done next follows from that."""

import pytest

from tests.support.replies import ERROR, changed, chat, completion, exchange, failure, stream, text_chunks
from wirecheck.experiment.calls import Call, Reply, ReplyState
from wirecheck.wire.exchange import Ending
from wirecheck.wire.reading import Reading

ONLY_THOUGHT = changed(completion("", finish="length"), "choices.0.message.reasoning_content", "Let me see")
NO_CREDIT = changed(ERROR, "error.code", "insufficient_quota")


@pytest.mark.parametrize(
    ("given", "state", "is_sent_again"),
    [
        (chat(), ReplyState.ANSWERED, False),
        (chat(ONLY_THOUGHT), ReplyState.OUT_OF_TOKENS, False),
        (chat(completion("")), ReplyState.EMPTY, True),
        (failure(), ReplyState.REFUSED, False),
        (failure(b"", 307), ReplyState.REFUSED, False),
        (failure(status=500, headers={"x-should-retry": "false"}), ReplyState.REFUSED, False),
        (failure(status=503), ReplyState.TRANSIENT, True),
        (stream(text_chunks()[:3]), ReplyState.TRANSIENT, True),
        (failure(status=429), ReplyState.THROTTLED, True),
        (exchange("chat/completions", {"model": "m"}, b"", 0, ending=Ending.TIMED_OUT), ReplyState.THROTTLED, True),
        (failure(NO_CREDIT, 429), ReplyState.OUT_OF_QUOTA, False),
        (chat(b"<html>"), ReplyState.MALFORMED, True),
        (exchange("chat/completions", {"model": "m"}, b"{", ending=Ending.OVER_LIMIT), ReplyState.TOO_LARGE, False),
    ],
)
def test_each_kind_of_reply_has_its_state(given, state, is_sent_again):
    reply = Reply(0, Reading(given), Call("/chat/completions", headroom=0))
    assert (reply.state, reply.should_retry) == (state, is_sent_again)
    assert bool(reply.failure) == (state not in (ReplyState.ANSWERED, ReplyState.OUT_OF_TOKENS, ReplyState.EMPTY))
