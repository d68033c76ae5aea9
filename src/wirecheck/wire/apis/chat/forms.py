"""The ways in which clients write one and the same chat request."""

from collections.abc import Callable
from typing import Any

from wirecheck.wire.apis.derived import SPARE_TOOL, Site, derived_forms
from wirecheck.wire.apis.forms import Body, Form, at, in_layer, null_for, objects_at, spelled_out, valued
from wirecheck.wire.apis.openai_parts import (
    ANY_TEXT,
    COMMON_FORMS,
    first_description,
    further_tool,
    schema_holder_forms,
)
from wirecheck.wire.jsontext import as_dict

# What model_dump() makes of a message in openai-python.
_NULL_FIELDS: Body = {"refusal": None, "annotations": [], "audio": None, "function_call": None}
_CALLS = ("messages", "tool_calls")
_FUNCTIONS = ("tools", "function")


def _messages(role: str) -> tuple[str, Body]:
    return "messages", {"role": role}


def _in_calling_turns(write: Callable[[Body], Body], is_in: Callable[[Body], bool]) -> Form:
    return at(
        ("messages",),
        lambda turn: write(turn) if "tool_calls" in turn else turn,
        lambda turn: turn.get("tool_calls") and is_in(turn),
    )


def _call_content(value: str | None) -> Form:
    return _in_calling_turns(lambda turn: turn | {"content": value}, lambda turn: turn.get("content", 0) == value)


def _as_functions(body: Body) -> Body:
    choice = body.get("tool_choice", "auto")
    return {name: value for name, value in body.items() if name not in ("tools", "tool_choice")} | {
        "functions": [tool["function"] for tool in body.get("tools", ())],
        "function_call": as_dict(choice).get("function", choice),
    }


def _custom_tool(what: str, name: str, **more: Any) -> Form:
    return further_tool(
        what,
        lambda description: {"type": "custom", "custom": {"name": name, "description": description, **more}},
        lambda tool: "custom" in tool and ("grammar" in as_dict(as_dict(tool["custom"]).get("format"))) == bool(more),
    )


def _with_custom_round(body: Body) -> Body:
    """The added turn has the vendor's fields of the round before it."""
    turn: Body = next((each for each in body["messages"] if each.get("tool_calls")), {"role": "assistant"})
    call = {name: value for each in turn.get("tool_calls", ()) for name, value in each.items() if name != "function"}
    call |= {"id": "custom001", "type": "custom", "custom": {"name": "shell_a", "input": "ls"}}
    result = {"role": "tool", "tool_call_id": call["id"], "content": first_description(body)}
    return body | {"messages": [*body["messages"], turn | {"tool_calls": [call]}, result]}


def _allowing_all(body: Body) -> Body:
    names = [{"type": "function", "function": {"name": each["name"]}} for each in objects_at(body, _FUNCTIONS)]
    return body | {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": names}}}


_TEXT: Body = {"type": "text"}
SITES = {
    "request": Site(
        (),
        "the request",
        "params",
        replaces=("temperature",),
        terms={
            "temperature": {"takes": ("call",)},
            "max_tokens": {"needs": ("newer_limit",)},
            "parallel_tool_calls": {"needs": ("tools",)},
            "stream": {"streamed": False},
            "stream_options": {"streamed": False},
        },
    ),
    "stream_options": Site((), "the request", "params", terms={"stream_options": {"streamed": True}}),
    "system": Site(_messages("system"), "a system message", "messages", ("system",)),
    "system_text": Site((*_messages("system"), "content", _TEXT), "a system text", "messages", ("system_parts",)),
    "user": Site(_messages("user"), "a user message", "messages"),
    "user_text": Site((*_messages("user"), "content", _TEXT), "a user's text", "messages", ("parts",)),
    "image_part": Site(("messages", "content", {"type": "image_url"}), "an image part", "messages", ("image",)),
    "image": Site(("messages", "content", "image_url"), "an image", "messages", ("image",), ("detail",)),
    "assistant": Site(_messages("assistant"), "an assistant message", "messages", ("history",)),
    "result": Site(_messages("tool"), "a tool's result", "tools", ("round",)),
    "tool": Site(
        _FUNCTIONS,
        "a tool",
        "tools",
        ("tools",),
        ("description", "parameters", "strict"),
        {"name": SPARE_TOOL},
        "spare_tool",
    ),
    "custom_tool": Site(("tools", "custom"), "a custom tool", "tools", ("custom_tool",), ("description",)),
    "format": Site(("response_format", "json_schema"), "an output format", "structured", ("json_schema",)),
}

FORMS = {
    **COMMON_FORMS,
    "include_usage": valued("stream_options.include_usage", True, streamed=True),
    "no_stream_usage": valued("stream_options.include_usage", False, streamed=True),
    **{
        f"{name}_{state}": valued(path, value)
        for name, path, values in (
            ("reasoning", "reasoning.enabled", (True, False)),
            ("thinking", "thinking.type", ("enabled", "disabled")),
            ("enable_thinking", "enable_thinking", (True, False)),
            ("template", "chat_template_kwargs.enable_thinking", (True, False)),
        )
        for state, value in zip(("on", "off"), values, strict=True)
    },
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
    "strict_false": at(_FUNCTIONS, lambda function: {"strict": False} | function, lambda f: f.get("strict") is False),
    **in_layer(
        "params",
        stored_metadata=valued(
            "metadata", {"purpose": "test"}, exact=False, needs=("store_true",), bare=True, deep=True
        ),
    ),
    **in_layer(
        "messages",
        named_system=valued(
            "name", "guide", _messages("system"), exact=False, what="a system message with a name", needs=("system",)
        ),
        named_assistant=valued(
            "name", "bot", _messages("assistant"), exact=False, what="an assistant's name", needs=("history",)
        ),
        dumped_reply=at(
            _messages("assistant"),
            lambda turn: turn if "tool_calls" in turn else turn | _NULL_FIELDS | {"tool_calls": None},
            lambda turn: turn.get("tool_calls", 0) is None,
            what="a reply sent back with an SDK's null fields",
            needs=("history",),
        ),
    ),
    **in_layer(
        "tools",
        "tools",
        custom_tool=_custom_tool("a custom tool", "shell_a"),
        grammar_tool=_custom_tool(
            "a custom tool with a grammar", "shell_b", format={"type": "grammar", "grammar": ANY_TEXT}
        ),
        custom_round=Form(
            _with_custom_round,
            lambda body: any(objects_at(body, (*_CALLS, {"type": "custom"}))),
            what="a custom tool's call and result",
            needs=("custom_tool", "round"),
            takes=("ending",),
        ),
        allowed_tools=Form(
            _allowing_all,
            lambda body: as_dict(body.get("tool_choice")).get("type") == "allowed_tools",
            what="tool_choice with allowed_tools",
            takes=("choice",),
        ),
        call_index=valued("index", 0, _CALLS, exact=False, what="a call sent back with its index", needs=("round",)),
        named_result=valued(
            "name", "get_weather", _messages("tool"), exact=False, what="a result with a name", needs=("round",)
        ),
    ),
    **schema_holder_forms(("response_format", "json_schema")),
    **derived_forms("chat", SITES),
}
