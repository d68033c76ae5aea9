"""`pair` passes only where both sides answered, and all that it set out to test was tested."""

import json
from itertools import count

import pytest

from tests.pair.test_pair import STORY, pair  # noqa: F401 (a fixture)
from tests.support.contracts import user
from tests.support.endpoints import endpoint, error
from tests.support.replies import DROP, changed, completion

JSON = {"content-type": "application/json"}
SPENT = error(400, "Your credit balance is too low.", type="invalid_request_error", param=None, code=None)


@pytest.fixture
def compared(pair):  # noqa: F811
    """Each side is a reply that it always gives, or a function that may give one in the mock's place."""

    def run(one, other, body=STORY, *arguments):
        fronts = [each if callable(each) else lambda _, reply=each: reply for each in (one, other)]
        with endpoint(front=fronts[0], token_delay=0) as a, endpoint(front=fronts[1], token_delay=0, seed=2) as b:
            result, document = pair(body, a.url, b.url, *arguments)
        return result, document, len(a.seen) + len(b.seen)

    return run


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (SPENT, SPENT),
        (SPENT, (400, JSON, {"detail": "No funds."})),
        (error(400, "No such model.", param="model"), error(422, "Unknown model.")),
        (error(400, "Too high.", param="max_tokens"),) * 2,
        (error(401),) * 2,
    ],
)
def test_a_refusal_on_both_sides(compared, one, other):
    result, document, _ = compared(one, other)
    assert (result.exit_code, document["could_not_tell"]) == (3, "not_served") and "Could not tell" in result.stdout


def test_a_refusal_with_a_field_and_without_it(pair):  # noqa: F811
    with endpoint(front=lambda _: SPENT) as served:
        assert pair(STORY | {"seed": 1}, served.url, "--without", "seed")[0].exit_code == 3


def test_two_refusals_of_the_request_itself_can_still_differ(compared):
    assert compared(error(400, "Too high.", param="max_tokens"), error(422))[0].exit_code == 1


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_an_empty_reply_is_not_just_other_wording(compared, finish):
    empty = 200, JSON, completion("", finish=finish)
    assert compared(empty, empty)[1]["could_not_tell"] == "no_answer"
    assert compared((200, JSON, completion()), empty)[0].exit_code != 0


def test_sound_is_an_answer(compared):
    spoken = 200, JSON, changed(completion(None), "choices.0.message.audio", {"id": "a", "data": "AAAA"})
    assert compared(spoken, spoken)[0].exit_code == 0


@pytest.mark.parametrize(
    ("body", "failing", "doubt"), [(STORY, {1, 2}, "lost_text"), (STORY | {"seed": 1}, {1}, "seed")]
)
def test_a_further_request_that_fails(compared, body, failing, doubt):
    turns = count()
    usual = 200, JSON, completion("Once upon a time")
    result, document, _ = compared(
        usual, lambda _: SPENT if next(turns) in failing else (200, JSON, completion()), body
    )
    assert (result.exit_code, document["could_not_tell"]) == (3, doubt)


def test_without_counts_a_lost_message_cannot_be_ruled_out(compared):
    replies = [(200, JSON, changed(completion(text), "usage", DROP)) for text in ("One.", "Two.")]
    assert compared(*replies)[1]["could_not_tell"] == "lost_text"


def test_a_limit_that_must_stay_above_the_room_for_thinking_does_not_stop_the_count(compared):
    def front(seen):
        return seen.fields["max_tokens"] < STORY["max_tokens"] and error(400, param="max_tokens")

    assert compared(front, front)[0].exit_code == 0


def test_a_recording_without_its_reply(pair):  # noqa: F811
    request = {"method": "POST", "url": "https://old.example/v1/chat/completions", "body": STORY}
    with endpoint() as served:
        result, _ = pair(json.dumps({"request": request, "response": {"status": 200}}).encode(), served.url)
    assert (result.exit_code, served.seen) == (3, [])


def test_a_plan_above_the_default_budget_is_refused_before_it_spends(compared):
    result, _, sent = compared(None, None, STORY | {"messages": [user("word " * 200_000)]})
    assert (result.exit_code, sent) == (2, 0) and "default budget of 500,000" in result.stderr


def test_a_picture_is_not_planned_by_its_bytes(compared):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBO" * 250_000}}
    reply = 200, JSON, completion()
    assert compared(reply, reply, STORY | {"messages": [user([picture])]})[0].exit_code == 0


def test_a_budget_stops_it_and_keeps_what_it_has(compared):
    result, document, sent = compared(None, None, STORY, "--budget", 60)
    assert (result.exit_code, document["could_not_tell"], sent) == (3, "budget", 2)
    assert document["kind"] == "wording" and "larger --budget" in result.stdout


def test_the_default_budget_ends_shrinking_and_the_difference_stands(compared):
    costly = 200, JSON, completion() | {"usage": {"prompt_tokens": 500_000, "completion_tokens": 1}}
    body = STORY | {"seed": 1, "top_p": 0.5, "user": "u", "stop": "END"}
    result, _, sent = compared(costly, error(400), body, "--shrink")
    # The side that refuses is asked once more, without `store`.
    assert (result.exit_code, sent) == (1, 3) and "larger --budget" in result.stdout


def test_a_last_reply_that_passes_the_budget_is_no_pass(compared):
    costly = 200, JSON, completion() | {"usage": {"prompt_tokens": 10, "completion_tokens": 600_000}}
    result, document, _ = compared(costly, costly)
    assert (result.exit_code, document["could_not_tell"]) == (3, "budget")


LONG = STORY | {"messages": [user("The code word is plum. " + "The quick fox runs far. " * 900 + "What is the word?")]}


def counting(read=lambda text: text, characters_a_token=4, template=10):
    def front(seen):
        tokens = template + len(read(seen.fields["messages"][0]["content"])) // characters_a_token
        return 200, JSON, completion() | {"usage": {"prompt_tokens": tokens, "completion_tokens": 1}}

    return front


@pytest.mark.parametrize(
    ("read", "status"),
    [
        (lambda text: text[20_000:] or text, 1),
        (lambda text: text[:1_000] + text[19_000:] if len(text) > 19_000 else text, 1),
        (lambda text: text[4_000:] or text, 3),
    ],
)
def test_a_long_text_that_one_side_reads_in_part_is_never_only_wording(compared, read, status):
    for side, fronts in (("b", (counting(), counting(read))), ("a", (counting(read), counting()))):
        result, document, _ = compared(*fronts, LONG)
        assert (result.exit_code, document["could_not_tell"]) == (status, "counts" if status == 3 else None)
        assert document["differences"][0][side].startswith("lost in part") == (status == 1)


@pytest.mark.parametrize("other", [counting(characters_a_token=1), counting(template=9_000)])
def test_another_tokenizer_or_template_is_no_loss(compared, other):
    assert compared(counting(), other, LONG)[0].exit_code == 0


@pytest.mark.parametrize(("recorded", "kept", "status"), [(5_400, 0, 0), (5_400, 20_000, 1), (400, 0, 3)])
def test_a_long_text_beside_a_recorded_reply(pair, recorded, kept, status):  # noqa: F811
    request = {"method": "POST", "url": "https://old.example/v1/chat/completions", "body": LONG}
    body = completion() | {"usage": {"prompt_tokens": recorded, "completion_tokens": 1}}
    line = json.dumps({"request": request, "response": {"status": 200, "headers": JSON, "body": body}})
    with endpoint(front=counting(lambda text: text[kept:] or text)) as served:
        assert pair(line.encode(), served.url)[0].exit_code == status
