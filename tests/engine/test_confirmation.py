"""What a further mode pays for an outcome that the first has shown, and that it still finds its own faults."""

import json

import pytest

from tests.support.endpoints import endpoint, error

pytestmark = pytest.mark.slow

BOTH = ("chat", "chat-stream")
MISTAKES = ("params.unknown_field", "params.temperature_range", "params.temperature_range.below")


def checked(only, front=lambda seen: None, *faults):
    with endpoint(*faults, front=front, token_delay=0) as served:
        run = served.check(only=only, modes=BOTH, concurrency=1)
        return run, [seen.fields for seen in served.seen if seen.fields.get("stream")]


def editing(edit):
    def front(seen):
        body = seen.fields
        edit(body)
        seen.body = json.dumps(body).encode()

    return front


def forgive(body):
    body.pop("no_such_field", None)
    body["temperature"] = 0


def test_mistakes_that_are_accepted_share_a_request():
    run, streamed = checked(MISTAKES, editing(forgive))
    field, below = (run.result(f"params.{name}@chat-stream") for name in ("unknown_field", "temperature_range.below"))
    assert (field.verdict, below.verdict, field.deciding) == ("accepted", "accepted", below.deciding)
    assert field.facts.get("confirmed", True)
    assert len(streamed) <= 4


def test_a_mode_that_refuses_one_of_the_mistakes_is_not_accused_of_it():
    def front(seen):
        return error(400) if seen.fields.get("stream") and "no_such_field" in seen.fields else editing(forgive)(seen)

    run, _ = checked(MISTAKES, front)
    assert run.result("params.unknown_field@chat-stream").verdict == "rejected"
    assert run.result("params.temperature_range.below@chat-stream").verdict == "accepted"


@pytest.mark.parametrize(("refuses_streams", "reason"), [(True, "control_refused"), (False, "answered")])
def test_a_control_that_was_refused_is_tried_first(refuses_streams, reason):
    def front(seen):
        is_strict = refuses_streams or not seen.fields.get("stream")
        return is_strict and len(seen.fields["messages"]) > 1 and error(400)

    run, streamed = checked(("messages.empty_content",), front)
    assert run.result("messages.empty_content.user@chat").reason == "control_refused"
    assert run.result("messages.empty_content.user@chat-stream").reason == reason
    assert any(message["content"] == "" for body in streamed for message in body["messages"]) != refuses_streams


def test_a_model_that_cannot_copy_is_not_tried_at_length_again():
    run, streamed = checked(("messages.values_returned",), lambda seen: None, "weak-model")
    assert {run.result(f"messages.values_returned.spaces@{mode}").reason for mode in BOTH} == {"needs_copying"}
    assert len(streamed) == 2


def test_parts_that_are_lost_only_from_a_streams_one_message_are_named():
    def keep_first_part(body):
        message, *others = body["messages"]
        if body.get("stream") and not others and isinstance(message["content"], list):
            message["content"] = message["content"][:1]

    run, _ = checked(("messages.text_parts", "messages.history"), editing(keep_first_part))
    assert [run.result(f"messages.text_parts.user@{mode}").verdict for mode in BOTH] == ["honoured", "ignored"]


def test_a_message_that_one_mode_moves_is_found_by_a_run_of_that_probe_alone():
    def hoist(body):
        if body.get("stream"):
            body["messages"].sort(key=lambda message: message["role"] != "system")

    run, _ = checked(("messages.late_system",), editing(hoist))
    assert [run.result(f"messages.late_system@{mode}").reason for mode in BOTH] == ["in_place", "hoisted"]


def test_a_prerequisite_that_is_confirmed_gets_no_whole_experiment():
    def without_witnesses(body):
        body.pop("seed", None)
        body.pop("logprobs", None)

    run, streamed = checked(("params.temperature", "params.temperature_high"), editing(without_witnesses))
    assert run.result("params.temperature_high@chat-stream").reason == "clamp_unseen"
    assert run.result("params.temperature@chat-stream").reason == "same_answer"
    assert sum(body.get("temperature") == 0 and "random" in str(body) for body in streamed) == 1
