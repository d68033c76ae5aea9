"""Where a client's own requests break the prefix that a cache would hold."""

import json

import pytest

from tests.support.contracts import wirecheck
from wirecheck.traffic.linting import Lint

RULES = " ".join(f"Rule {number} says that parcel {number} goes by road." for number in range(200))
TOOLS = [{"type": "function", "function": {"name": name, "description": name * 50}} for name in ("read", "grep")]
MARK = {"cache_control": {"type": "ephemeral"}}


def line(messages, reply, cached=0, **fields):
    body = {"model": "m", "messages": messages, **fields}
    tokens = len(json.dumps(body)) // 4
    cached = min(cached, tokens)
    if "system" in fields:
        usage = {"input_tokens": tokens, "output_tokens": 5}
        answer = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": reply["content"]}]}
        route, answer = "messages", answer | {"id": "msg_1", "model": "m", "stop_reason": "end_turn", "usage": usage}
    else:
        usage = {"prompt_tokens": tokens, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": cached}}
        route, answer = "chat/completions", {"choices": [{"message": reply, "finish_reason": "stop"}], "usage": usage}
    request = {"method": "POST", "url": f"https://host.test/v1/{route}", "body": json.dumps(body)}
    return json.dumps({"request": request, "response": {"status": 200, "body": json.dumps(answer)}})


def conversation(change=lambda number, messages, fields: None, who="Ann", calls=False, rules=RULES, rounds=4):
    """`change` edits what is sent in each round."""
    history = [{"role": "system", "content": rules}, {"role": "user", "content": f"I am {who}. " + "Help me. " * 100}]
    for number in range(rounds):
        reply = {"role": "assistant", "content": "OK"}
        following = {"role": "user", "content": "Go on. " * 150}
        if calls:
            call = {
                "id": f"call_{who}_{number:08}",
                "type": "function",
                "function": {"name": "read", "arguments": "{}"},
            }
            reply = {"role": "assistant", "reasoning_content": "Hm. " * 200, "tool_calls": [call]}
            following = {"role": "tool", "tool_call_id": call["id"], "content": f"File {number}. " * 150}
        messages, fields = json.loads(json.dumps(history)), {"tools": TOOLS}
        change(number, messages, fields)
        yield line(messages, reply, **fields)
        history += [reply, following]


def breaks(tmp_path, *conversations):
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join(each for turn in zip(*conversations, strict=True) for each in turn))
    lint = Lint()
    lint.read([path])
    assert lint.linted
    return [found for group in lint.groups.values() for found in group.breaks.values()]


def stamped(number, messages, _):
    messages[0]["content"] = f"It is 09:1{number}. {RULES}"


def reordered(number, _, fields):
    fields["tools"] = TOOLS[::-1] if number >= 2 else TOOLS


def edited(number, messages, _):
    if number >= 2:
        messages[1]["content"] = messages[1]["content"].replace("Ann", "Anna")


def described_anew(number, _, fields):
    fields["tools"] = [TOOLS[0], {"type": "function", "function": {"name": "grep", "description": f"{number} files"}}]


def forgetful(_, messages, __):
    for message in messages[:-2]:
        message.pop("reasoning_content", None)


def anthropic(number, messages, fields):
    """As Claude Code does: the marker moves, and the billing block changes."""
    billing = {"type": "text", "text": f"x-anthropic-billing-header: cch={number};"}
    fields.update(system=[billing, {"type": "text", "text": messages.pop(0)["content"]} | MARK])
    messages[-1]["content"] = [{"type": "text", "text": messages[-1]["content"]} | MARK]


def both(*changes):
    return lambda *given: [change(*given) for change in changes]


@pytest.mark.parametrize(
    ("change", "calls", "kind", "first_line", "place", "count"),
    [
        (stamped, False, "time_stamp", 3, "$.messages[0].content", 3),
        (stamped, True, "time_stamp", 3, "$.messages[0].content", 3),
        (both(stamped, anthropic), False, "time_stamp", 3, "$.system[1].text", 3),
        (reordered, False, "tools_reordered", 5, "$.tools[0]", 1),
        (described_anew, True, "tools_changed", 3, "$.tools[1].function.description", 3),
        (edited, False, "turn_edited", 5, "$.messages[1].content", 1),
        (forgetful, True, "reasoning_dropped", 5, "$.messages[2].reasoning_content", 2),
    ],
)
def test_the_first_break_is_found_among_other_conversations(tmp_path, change, calls, kind, first_line, place, count):
    (found,) = breaks(tmp_path, conversation(change, calls=calls), conversation(who="Bob", calls=calls))
    assert (found.change, found.place, found.count) == (kind, place, count)
    assert (found.source[-2:], found.earlier_source[-2:]) == (f":{first_line}", f":{first_line - 2}")


def compacted(number, messages, _):
    if number == 3:
        messages[1:-2] = [{"role": "user", "content": "A summary of the above."}]


def cleared(_, messages, __):
    for message in messages[:-2]:
        if message["role"] == "tool":
            message["content"] = "[cleared]"


def handed_over(number, messages, _):
    if number >= 2:
        messages[0]["content"] = "You handle refunds, and nothing else. " * 300


def unmarked(_, messages, fields):
    fields["system"] = messages.pop(0)["content"]


def short(number, messages, fields):
    fields.clear()
    messages[0]["content"] = f"It is 09:1{number}."


@pytest.mark.parametrize("calls", [False, True])
@pytest.mark.parametrize("change", [compacted, cleared, handed_over, short])
def test_what_is_deliberate_or_too_short_for_a_cache_is_no_break(tmp_path, change, calls):
    assert breaks(tmp_path, conversation(change, calls=calls, rounds=3 if change is short else 4)) == []


@pytest.mark.parametrize("change", [anthropic, both(stamped, unmarked)])
def test_a_marker_that_moves_and_a_request_with_none_lose_nothing(tmp_path, change):
    assert breaks(tmp_path, conversation(change)) == []


def test_conversations_that_differ_only_in_their_system_prompts_stay_apart(tmp_path):
    assert breaks(tmp_path, *(conversation(rules=f"It is 09:1{number}. {RULES}") for number in range(3))) == []


def test_a_change_that_the_server_got_past_costs_nothing(tmp_path):
    def cached(_, __, fields):
        fields["cached"] = 9_999

    assert breaks(tmp_path, conversation(both(stamped, cached))) == []


def test_the_cost_is_given_in_tokens_and_money(tmp_path):
    (found,) = breaks(tmp_path, lines := [*conversation(stamped)])
    counts = [json.loads(json.loads(each)["response"]["body"])["usage"]["prompt_tokens"] for each in lines]
    assert found.lost_tokens == sum(count // 128 * 128 for count in counts[:-1])
    shown = wirecheck("lint", tmp_path / "log.jsonl", "--price", "100,0,0", "--json", tmp_path / "run.json")
    said = " ".join(shown.output.split())
    assert 'A time stamp changed, from "It is 09:10.' in said
    assert f"That cost {found.lost_tokens / 10_000:.2f}, or {found.lost_tokens / sum(counts):.0%} of the bill" in said
    assert json.loads((tmp_path / "run.json").read_text())["lint"]["prefix_breaks"][0]["place"] == found.place


def test_a_conversation_whose_start_was_not_recorded_continues_no_other(tmp_path):
    other = [*conversation(calls=True)]
    own = [each.replace("call_Ann", "call_Bob") for each in conversation(stamped, calls=True)]
    assert breaks(tmp_path, [other[0], own[1]]) == []
