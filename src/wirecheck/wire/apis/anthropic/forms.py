"""The ways in which clients write one and the same request to Anthropic's Messages API."""

from wirecheck.wire.apis.derived import MARKER, SPARE_CALL, SPARE_TOOL, Site, derived_forms
from wirecheck.wire.apis.forms import Body, Form, Place, in_layer, objects_at, spelled_out, valued
from wirecheck.wire.jsontext import as_dict, as_list, as_str

EPHEMERAL = {"type": "ephemeral"}
LEAST_BUDGET = 1024
"""The least budget of thinking that is enabled. `max_tokens` must be above it."""

_CLEARING = {"edits": [{"type": "clear_tool_uses_20250919"}]}


def as_blocks(content: object) -> list[Body]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_list(content)


def _blocks(role: str, kind: str) -> Place:
    return "messages", {"role": role}, "content", {"type": kind}


def _with_system_blocks(body: Body) -> Body:
    return body | {"system": as_blocks(body["system"])} if "system" in body else body


def _marking_last_turn(body: Body) -> Body:
    *earlier, last = body["messages"]
    *blocks, block = as_blocks(last["content"])
    return body | {"messages": [*earlier, last | {"content": [*blocks, block | {MARKER: EPHEMERAL}]}]}


def _has_marked_turn(body: Body) -> bool:
    return any(block.get(MARKER) for block in objects_at(body, ("messages", "content")))


def _with_json_user(body: Body) -> Body:
    return body | {"metadata": {"user_id": '{"device_id":"d41d8cd9","account_uuid":"","session_id":"1-2"}'}}


def _thinking(kind: str, **more: int) -> Form:
    """The form gives room for thinking, and drops the temperature, which Anthropic refuses beside it."""

    def write(body: Body) -> Body:
        rest = {name: value for name, value in body.items() if name != "temperature"}
        return rest | {"thinking": {"type": kind, **more}, "max_tokens": body["max_tokens"] + LEAST_BUDGET}

    return Form(write, lambda body: as_dict(body.get("thinking")).get("type") == kind, what=f"{kind} thinking")


SITES = {
    "request": Site((), "the request", "params"),
    "system_text": Site(
        ("system", {"type": "text"}), "a system block", "messages", ("system",), prepare=_with_system_blocks
    ),
    "user_text": Site(_blocks("user", "text"), "a user's text", "messages", ("parts",)),
    "assistant_text": Site(_blocks("assistant", "text"), "an assistant's text", "messages", ("assistant_parts",)),
    "image": Site(_blocks("user", "image"), "an image", "messages", ("image",)),
    # Anthropic refuses citations beside an output format.
    "file": Site(
        _blocks("user", "document"), "a document", "messages", ("file",), terms={"citations": {"takes": ("output",)}}
    ),
    "call": Site(_blocks("assistant", "tool_use"), "a call", "tools", ("round",)),
    "result": Site(
        _blocks("user", "tool_result"),
        "a tool's result",
        "tools",
        ("round",),
        ("content",),
        {"tool_use_id": SPARE_CALL},
        "spare_round",
    ),
    "tool": Site(
        ("tools",), "a tool", "tools", ("tools",), ("description", "strict"), {"name": SPARE_TOOL}, "spare_tool"
    ),
    "choice": Site(("tool_choice", {"type": "any"}), "tool_choice", "tools", ("required",)),
}

FORMS = {
    "thinking_enabled": _thinking("enabled", budget_tokens=LEAST_BUDGET),
    "thinking_adaptive": _thinking("adaptive"),
    "thinking_off": valued("thinking.type", "disabled"),
    "stream_false": spelled_out("stream", False, streamed=False),
    "service_tier": valued("service_tier", "auto", exact=False),
    "unknown_field": valued("no_such_field", True, exact=False),
    **in_layer(
        "params",
        top_k=valued("top_k", 40, exact=False),
        context_edits=valued("context_management", _CLEARING, exact=False),
        json_user_id=Form(
            _with_json_user,
            lambda body: as_str(as_dict(body.get("metadata")).get("user_id")).startswith("{"),
            what="JSON text as metadata.user_id",
        ),
    ),
    **in_layer("messages", cached_turn=Form(_marking_last_turn, _has_marked_turn, what="cache_control in a turn")),
    **derived_forms("anthropic", SITES),
}
