"""Faults that touch only one value, one form of request or one mode, planted in front of the mock."""

import json

import pytest

from tests.support.endpoints import endpoint, error, verdicts


def changing(change):
    def front(seen):
        if body := seen.fields:
            change(body)
            seen.body = json.dumps(body).encode()

    return front


def refusing(test):
    return lambda seen: error(400) if seen.fields and test(seen.fields) else None


def dropping(field, test):
    return changing(lambda body: test(body) and body.pop(field, None))


def setting(field, test, value):
    return changing(lambda body: test(body.get(field)) and body.update({field: value(body.get(field))}))


def in_messages(change):
    return changing(lambda body: [change(message) for message in body["messages"]])


def streamed(body):
    return body.get("stream")


def is_list(value):
    return isinstance(value, list)


def functions(body):
    return [tool["function"] for tool in body.get("tools", ())]


def without_system(test):
    return changing(
        lambda body: test(body) and body.update(messages=[m for m in body["messages"] if m["role"] != "system"])
    )


def empty_arguments(message):
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = "{}"


def blank_second_result(body):
    if [message["role"] for message in body["messages"][-2:]] == ["tool", "tool"]:
        body["messages"][-1]["content"] = "-"


def undescribe(body):
    for function in functions(body):
        for schema in function["parameters"]["properties"].values():
            schema.pop("description", None)


def any_message(test):
    return refusing(lambda body: any(map(test, body["messages"])))


CASES = [
    ("params.seed", "altered", dropping("seed", lambda body: body.get("seed") == 0)),
    ("params.seed", "ignored", dropping("seed", streamed)),
    ("params.temperature", "ignored", dropping("temperature", streamed)),
    ("params.n@chat", "altered", setting("n", lambda n: n == 3, lambda _: 2)),
    ("params.n@chat", "honoured", refusing(lambda body: body.get("n") == 3)),
    ("params.stop.several", "ignored", setting("stop", is_list, lambda stops: stops[-1:])),
    ("params.stop.string", "altered", setting("stop", lambda stop: isinstance(stop, str), lambda stop: [*stop[:4]])),
    ("params.defaults.no_limit", "altered", changing(lambda body: body.setdefault("max_tokens", 16))),
    ("params.defaults.no_limit", "rejected", refusing(lambda body: "max_tokens" not in body)),
    ("params.edges.negative_seed", "rejected", refusing(lambda body: body.get("seed", 0) < 0)),
    ("params.edges.large_seed", "rejected", refusing(lambda body: body.get("seed", 0) > 2**32)),
    ("params.edges.no_top_logprobs", "rejected", refusing(lambda body: body.get("top_logprobs") == 0)),
    ("params.edges.newline_stop", "rejected", refusing(lambda body: any(map(str.isspace, body.get("stop", ()))))),
    ("messages.intact.long", "ignored", in_messages(lambda m: m.update(content=m["content"][:2000]))),
    ("messages.intact.long", "ignored", in_messages(lambda m: m.update(content=m["content"].split("\n")[0]))),
    ("messages.intact.long", "skipped", any_message(lambda m: len(m["content"]) > 2000)),
    ("messages.intact.with_tools", "ignored", without_system(functions)),
    ("messages.system@chat-stream", "ignored", without_system(streamed)),
    ("usage.cached_tokens", "skipped", any_message(lambda m: len(m["content"]) > 2000)),
    ("structured.json_object", "ignored", dropping("response_format", streamed)),
    ("tools.choice_required", "ignored", dropping("tool_choice", streamed)),
    ("tools.choice_required", "ignored", dropping("tool_choice", lambda body: "story" in str(body.get("messages")))),
    ("tools.choice_none", "ignored", dropping("tool_choice", streamed)),
    ("tools.descriptions.parameter", "ignored", changing(undescribe)),
    ("tools.several_rounds.arguments", "ignored", in_messages(empty_arguments)),
    ("tools.several_rounds.second", "ignored", changing(blank_second_result)),
    ("tools.empty_assistant.text", "rejected", any_message(lambda m: m.get("tool_calls") and m.get("content"))),
    ("tools.empty_assistant.null_fields", "rejected", any_message(lambda m: "refusal" in m)),
    ("tools.empty_assistant.empty_result", "rejected", any_message(lambda m: m["role"] == "tool" and not m["content"])),
    ("tools.schema_keywords.longest_name", "rejected", refusing(lambda b: any(f["name"][40:] for f in functions(b)))),
    ("tools.schema_keywords.strict_false", "rejected", refusing(lambda b: any("strict" in f for f in functions(b)))),
    ("params.store@responses", "rejected", refusing(lambda body: "store" in body)),
    ("embeddings.batch", "broken", setting("input", is_list, lambda texts: texts[:16])),
    ("embeddings.batch", "broken", setting("input", is_list, lambda texts: [*dict.fromkeys(texts)])),
    ("embeddings.base64", "rejected", refusing(lambda body: body.get("encoding_format") == "float")),
    ("embeddings.dimensions", "altered", dropping("dimensions", lambda body: "encoding_format" in body)),
    ("embeddings.token_input", "altered", refusing(lambda body: isinstance(body.get("input", " ")[0], int))),
]


@pytest.mark.slow
@pytest.mark.parametrize(("probe", "verdict", "front"), CASES, ids=[f"{case[0]}-{case[1]}" for case in CASES])
def test_the_fault_is_found_by_its_probe(probe, verdict, front):
    with endpoint(front=front) as served:
        assert (
            verdicts(served.check(only=(probe,), skip=() if "responses" in probe else ("responses",)))[probe] == verdict
        )


@pytest.mark.parametrize(("times", "verdict"), [(2, "accepted"), (99, "broken")])
def test_a_garbled_reply_is_blamed_on_the_field_only_if_it_always_comes(times, verdict):
    garbled = [(200, {"content-type": "application/json"}, b"{")] * times
    with endpoint(front=lambda seen: garbled.pop() if garbled and "user" in seen.fields else None) as served:
        assert verdicts(served.check(only=("params.user@chat",)))["params.user"] == verdict


def test_a_dropped_history_is_not_taken_for_a_moved_system_message():
    with endpoint("history-dropped") as served:
        result = served.check(only=("messages.late_system@chat",)).result("messages.late_system@chat")
    assert (result.verdict, result.cause) == ("skipped", "messages.history")
