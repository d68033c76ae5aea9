"""The ways in which clients write one and the same Responses request."""

from collections.abc import Callable
from typing import Any

from wirecheck.wire.apis.derived import SPARE_TOOL, Site, derived_forms
from wirecheck.wire.apis.forms import NO_CHANGE, Body, Form, at, in_layer, null_for, objects_at, spelled_out, valued
from wirecheck.wire.apis.openai_parts import (
    ANY_TEXT,
    COMMON_FORMS,
    NO_PARAMETERS,
    first_description,
    further_tool,
    schema_holder_forms,
)
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.schemawords import object_of

_REPLIES = ("input", {"role": "assistant"})
_CITATION = {
    "type": "url_citation",
    "url": "https://example.com/",
    "title": "Example",
    "start_index": 0,
    "end_index": 4,
}


def _with_ids(
    is_kind: Callable[[Body], object], prefix: str, whole: Callable[[Body], Body] = dict, **terms: Any
) -> Form:
    def write(body: Body) -> Body:
        items = enumerate(body["input"])
        return body | {
            "input": [{"id": f"{prefix}_{n:04}"} | whole(each) if is_kind(each) else each for n, each in items]
        }

    return Form(write, lambda body: any(is_kind(i) and i.get("id") for i in objects_at(body, ("input",))), **terms)


def _in_parts(item: Body) -> Body:
    kind = "output_text" if item["role"] == "assistant" else "input_text"
    content = item["content"]
    return item | {
        "type": "message",
        "content": content if isinstance(content, list) else [{"type": kind, "text": content}],
    }


def _as_output(item: Body) -> Body:
    """An earlier output item goes back whole, as the Agents SDK sends it."""
    parts = [{"annotations": []} | part for part in _in_parts(item)["content"]]
    return _in_parts(item) | {"status": "completed", "content": parts}


def _is_given(item: Body) -> bool:
    return item.get("role") in ("user", "system", "developer") and "content" in item


def _function(name: str, description: str | None = "Test") -> Body:
    parameters = NO_PARAMETERS | {"properties": {"v": {"type": "string"}}}
    return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}


def _of_kind(what: str, kind: str, make: Callable[[str], Body], **terms: Any) -> Form:
    return further_tool(
        what, lambda description: {"type": kind} | make(description), lambda t: t.get("type") == kind, **terms
    )


def _namespace(name: str, description: str, *more: Body) -> Body:
    tools = [_function(f"{name}_g", description), *more]
    return {"type": "namespace", "name": name, "description": "Test", "tools": tools}


def _custom_tool(what: str, name: str, **more: Any) -> Form:
    return further_tool(
        what,
        lambda description: {"type": "custom", "name": name, "description": description, **more},
        lambda tool: tool.get("type") == "custom" and ("definition" in as_dict(tool.get("format"))) == bool(more),
    )


def _with_items(what: str, kind: str, add: Callable[[list[Body], str], list[Body]], **terms: Any) -> Form:
    return Form(
        lambda body: body | {"input": add(body["input"], first_description(body))},
        lambda body: any(objects_at(body, ("input", {"type": kind}))),
        what=what,
        **terms,
    )


def _custom_round(items: list[Body], text: str) -> list[Body]:
    call = {"type": "custom_tool_call", "id": "ctc_0001", "status": "completed", "name": "shell_a", "input": "ls"}
    result = {"type": "custom_tool_call_output", "id": "ctco_0001", "output": [{"type": "input_text", "text": text}]}
    return [*items, *(each | {"call_id": "custom001"} for each in (call, result))]


def _tools_as_an_item(items: list[Body], text: str) -> list[Body]:
    closed = _function("late_f", text) | {"strict": True, "parameters": object_of(v={"type": "string"})}
    custom = {"type": "custom", "name": "late_c", "description": text, "format": {"type": "grammar"} | ANY_TEXT}
    tools = [closed, _namespace("late", text, custom) | {"description": ""}, _namespace("later", text)]
    return [{"type": "additional_tools", "id": "at_0001", "role": "developer", "tools": tools}, *items]


def _allowing_all(body: Body) -> Body:
    names = [{"type": "function", "name": each["name"]} for each in objects_at(body, ("tools", {"type": "function"}))]
    return body | {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": names}}


def _including(name: str, **terms: Any) -> Form:
    """With store: false, as clients send it."""
    return Form(
        lambda body: body | {"include": [*as_list(body.get("include")), name], "store": False},
        lambda body: name in as_list(body.get("include")),
        what=f"include: {name}",
        **terms,
    )


def _as_string(body: Body) -> Body:
    return body | {"input": body["input"][-1]["content"]}


SITES = {
    "request": Site(
        (),
        "the request",
        "params",
        replaces=("temperature",),
        terms={
            "temperature": {"takes": ("call",)},
            "stream": {"streamed": False},
            "stream_options": {"streamed": False},
        },
    ),
    "stream_options": Site((), "the request", "params", terms={"stream_options": {"streamed": True}}),
    "user": Site(("input", {"role": "user"}), "a user message", "messages"),
    "user_text": Site(("input", "content", {"type": "input_text"}), "an input text", "messages", ("parts",)),
    "image": Site(("input", "content", {"type": "input_image"}), "an image", "messages", ("image",), ("detail",)),
    "file": Site(("input", "content", {"type": "input_file"}), "a file", "messages", ("file",)),
    "assistant": Site(_REPLIES, "an assistant message", "messages", ("history",)),
    "call": Site(("input", {"type": "function_call"}), "a call", "tools", ("round",)),
    "result": Site(("input", {"type": "function_call_output"}), "a tool's result", "tools", ("round",)),
    "tool": Site(
        ("tools", {"type": "function"}),
        "a tool",
        "tools",
        ("tools",),
        ("description", "parameters", "strict"),
        {"name": SPARE_TOOL},
        "spare_tool",
    ),
    "custom_tool": Site(("tools", {"type": "custom"}), "a custom tool", "tools", ("custom_tool",), ("description",)),
    "format": Site(("text", "format", {"type": "json_schema"}), "an output format", "structured", ("json_schema",)),
}

FORMS = {
    **COMMON_FORMS,
    "text_format": spelled_out("text", {"format": {"type": "text"}}),
    "include": spelled_out("include", []),
    "truncation": spelled_out("truncation", "disabled"),
    "metadata": valued("metadata", {"purpose": "test"}, exact=False),
    "nulls": null_for("previous_response_id", "instructions"),
    "forced_call": NO_CHANGE,
    "replayed_item": _with_ids(lambda item: item.get("role") == "assistant", "msg", _as_output),
    **in_layer(
        "params",
        reasoning_context=valued("reasoning.context", "all_turns", exact=False),
        encrypted_reasoning=_including("reasoning.encrypted_content"),
        client_metadata=valued("client_metadata", {"turn_id": "1"}, exact=False),
    ),
    **in_layer(
        "messages",
        string_input=Form(_as_string, lambda b: isinstance(b.get("input"), str), what="input as a string", bare=True),
        typed_string=at(
            ("input",),
            lambda item: item | {"type": "message"} if "content" in item and "role" in item else item,
            lambda item: item.get("type") == "message" and isinstance(item.get("content"), str),
            what="a message with a type and a plain string",
            takes=("items",),
        ),
        untyped_parts=at(
            ("input",),
            lambda item: {"role": item["role"], "content": _in_parts(item)["content"]} if _is_given(item) else item,
            lambda item: "type" not in item and isinstance(item.get("content"), list),
            what="a message with parts and no type",
            needs=("system",),
            takes=("items",),
        ),
        message_ids=_with_ids(
            _is_given, "msg", _in_parts, what="messages with ids", needs=("developer",), takes=("items",)
        ),
        cited_reply=at(
            (*_REPLIES, "content"),
            lambda part: part | {"annotations": [_CITATION], "logprobs": []},
            lambda part: part.get("annotations"),
            what="a reply sent back with a citation",
            needs=("replayed",),
        ),
        phase=valued("phase", "final_answer", _REPLIES, exact=False, what="a reply's phase", needs=("replayed",)),
    ),
    **in_layer(
        "tools",
        "tools",
        custom_tool=_custom_tool("a custom tool", "shell_a"),
        grammar_tool=_custom_tool("a custom tool with a grammar", "shell_b", format={"type": "grammar"} | ANY_TEXT),
        namespace=_of_kind("a namespace of tools", "namespace", lambda text: _namespace("group", text)),
        # A search is billed apart from tokens. The model cannot make one while it must call a function.
        web_search=_of_kind(
            "the web_search tool", "web_search", lambda _: {"external_web_access": False}, needs=("forced_call",)
        ),
        tool_search=_of_kind(
            "the tool_search tool",
            "tool_search",
            lambda _: {"execution": "client", "description": "Test", "parameters": _function("")["parameters"]},
        ),
        search_sources=_including("web_search_call.action.sources", needs=("web_search",)),
        custom_round=_with_items(
            "a custom tool's call and result",
            "custom_tool_call",
            _custom_round,
            needs=("custom_tool",),
            takes=("ending",),
        ),
        additional_tools=_with_items("an additional_tools item", "additional_tools", _tools_as_an_item),
        allowed_tools=Form(
            _allowing_all,
            lambda body: as_dict(body.get("tool_choice")).get("type") == "allowed_tools",
            what="tool_choice with allowed_tools",
            takes=("choice",),
        ),
        call_ids=_with_ids(
            lambda item: item.get("type") == "function_call",
            "fc",
            lambda item: item | {"status": "completed"},
            what="calls sent back with an item's id and status",
            needs=("round",),
        ),
        result_ids=_with_ids(
            lambda item: item.get("type") == "function_call_output", "fco", what="results with ids", needs=("round",)
        ),
    ),
    **schema_holder_forms(("text", "format", {"type": "json_schema"})),
    **derived_forms("responses", SITES),
}
