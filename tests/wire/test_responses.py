from hypothesis import given
from hypothesis import strategies as st

from tests.support.replies import call_item, changed, message_item, response, response_events
from wirecheck.wire.apis.responses.assembler import ResponsesAssembler, response_from_body

EVENTS = response_events()
WHOLE = response_from_body(response(message_item(), call_item()))


def assembled(events):
    assembler = ResponsesAssembler()
    for event in events:
        assembler.add(event)
    return assembler.reply()


@given(st.sets(st.sampled_from([0, 1, 2, 5, 6, 7, 11, 12])), st.booleans())
def test_the_answer_survives_the_loss_of_events_that_only_frame_it(lost, empty_output):
    events = changed(EVENTS, "-1.response.output", []) if empty_output else EVENTS
    reply = assembled(event for position, event in enumerate(events) if position not in lost)
    assert (reply.text, reply.tool_calls, reply.usage) == (WHOLE.text, WHOLE.tool_calls, WHOLE.usage)


@given(st.integers(0, len(EVENTS) - 1))
def test_a_cut_stream_gives_the_start_of_the_answer_and_no_terminal_event(length):
    reply = assembled(EVENTS[:length])
    assert reply.terminal is None
    assert reply.text == "".join(event["delta"] for event in EVENTS[:length] if event["type"].endswith("text.delta"))


def test_a_failed_response_has_its_error():
    failed = response(status="failed") | {"error": {"code": "server_error", "message": "No."}}
    error = assembled([*EVENTS[:4], {"type": "response.failed", "response": failed}]).error
    assert (error.kind, error.retryable, error.message) == ("server", True, "No.")
