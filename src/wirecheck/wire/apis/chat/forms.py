"""The ways in which clients write one and the same chat request."""

from collections.abc import Callable

from wirecheck.wire.apis.dialect import COMMON_FORMS, Body, Form, null_for, spelled_out
from wirecheck.wire.jsontext import as_dict, as_list

# What model_dump() makes of a message in openai-python.
_NULL_FIELDS: Body = {"refusal": None, "annotations": [], "audio": None, "function_call": None}


def _stream_usage(wanted: bool) -> Form:
    return Form(
        lambda body: body | {"stream_options": {"include_usage": wanted}},
        lambda body: as_dict(body.get("stream_options")).get("include_usage") is wanted,
        streamed=True,
    )


def _in_calling_turns(write: Callable[[Body], Body], is_in: Callable[[Body], bool]) -> Form:
    return Form(
        lambda body: body | {"messages": [write(each) if "tool_calls" in each else each for each in body["messages"]]},
        lambda body: any(is_in(each) for each in map(as_dict, as_list(body.get("messages"))) if each.get("tool_calls")),
    )


def _call_content(value: str | None) -> Form:
    return _in_calling_turns(lambda turn: turn | {"content": value}, lambda turn: turn.get("content", 0) == value)


def _as_functions(body: Body) -> Body:
    choice = body.get("tool_choice", "auto")
    return {name: value for name, value in body.items() if name not in ("tools", "tool_choice")} | {
        "functions": [tool["function"] for tool in body.get("tools", ())],
        "function_call": as_dict(choice).get("function", choice),
    }


def _not_strict(body: Body) -> Body:
    return (
        body | {"tools": [tool | {"function": {"strict": False} | tool["function"]} for tool in body["tools"]]}
        if "tools" in body
        else body
    )


FORMS = COMMON_FORMS | {
    "include_usage": _stream_usage(True),
    "no_stream_usage": _stream_usage(False),
    "logprobs_false": spelled_out("logprobs", False),
    "n_one": spelled_out("n", 1),
    "text_format": spelled_out("response_format", {"type": "text"}),
    "nulls": null_for("stop", "seed", "top_p", "presence_penalty", "logit_bias"),
    "call_content_null": _call_content(None),
    "call_content_empty": _call_content(""),
    "call_content_absent": _in_calling_turns(
        lambda turn: {name: value for name, value in turn.items() if name != "content"},
        lambda turn: "content" not in turn,
    ),
    "null_fields": _in_calling_turns(lambda turn: turn | _NULL_FIELDS, lambda turn: turn.get("refusal", 0) is None),
    "legacy_functions": Form(_as_functions, lambda body: body.get("functions")),
    "strict_false": Form(
        _not_strict,
        lambda body: any(
            as_dict(as_dict(tool).get("function")).get("strict") is False for tool in as_list(body.get("tools"))
        ),
    ),
}
