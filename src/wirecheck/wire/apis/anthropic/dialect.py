"""Prompts and answers in the words of Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.apis.anthropic.blocks import read_content, read_turns, thinking_in, write_content, write_turns
from wirecheck.wire.apis.anthropic.forms import FORMS
from wirecheck.wire.apis.dialect import Body, Dialect, Inexpressible, present
from wirecheck.wire.apis.tool_kinds import tool_forms
from wirecheck.wire.apis.unread import ByKind, Fields, whole
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str
from wirecheck.wire.prompt import Message, OutputFormat, Prompt, Tool
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.schemawords import nodes

OLD_VERSION, NEW_VERSION = "2023-06-01", "2026-10-21"
"""The newer refuses temperature, top_p and top_k, so features are tested under the older."""

_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "maxItems"}
)
_FINISHES = {
    "max_tokens": Finish.LIMIT,
    "tool_use": Finish.CALLS,
    **dict.fromkeys(
        ("pause_turn", "refusal", "model_context_window_exceeded", "schema_enforcement_failed"), Finish.INCOMPLETE
    ),
}
_SOURCE: Fields = {"source": ByKind({"base64": whole("media_type", "data"), "url": whole("url")})}
_PARTS = {"text": whole("text"), "image": _SOURCE, "document": _SOURCE}
_BLOCKS: dict[str, Fields] = {
    **_PARTS,
    "tool_use": whole("id", "name", "input"),
    "tool_result": {"tool_use_id": None, "content": ByKind(_PARTS)},
}
_TOOL = whole("name", "description", "input_schema", "strict")
_FORMAT = ByKind({"json_schema": whole("schema")})
_READS: Fields = {
    "system": ByKind(_PARTS),
    "messages": {"role": None, "content": ByKind(_BLOCKS)},
    "stop_sequences": None,
    "output_config": {"effort": None, "format": _FORMAT},
    "output_format": _FORMAT,
    "tools": ByKind({"": _TOOL, "custom": _TOOL}),
    "tool_choice": ByKind(dict.fromkeys(("auto", "none", "any", "tool"), whole("name", "disable_parallel_tool_use"))),
    "metadata": whole("user_id"),
}


class AnthropicDialect(Dialect):
    api = Api.ANTHROPIC
    title = "Anthropic's Messages API"
    path = "/v1/messages"
    limit_fields = ("max_tokens",)
    least_limit = 1
    same_names = dict.fromkeys(("temperature", "top_p"), (int, float))
    lacks = frozenset(
        {"instructions", "previous_id", "seed", "n", "logprobs", "top_logprobs", "store"}
        | {"presence_penalty", "frequency_penalty", "logit_bias"}
    )
    reads = _READS
    forms = MappingProxyType({**FORMS, **tool_forms(api)})

    def headers(self, body: Body) -> dict[str, str]:
        beta = {"anthropic-beta": "context-management-2025-06-27"} if "context_management" in body else {}
        return {"anthropic-version": OLD_VERSION} | beta

    def answer(self, reading: Reading) -> Answer:
        if (reply := reading.anthropic) is None:
            return Answer()
        label = reply.stop_reason or ""
        finish = _FINISHES.get(label, Finish.STOP) if label else None
        refusal = (reply.text or label) if label == "refusal" else None
        candidate = Candidate(
            text=reply.text,
            reasoning=reply.thinking,
            refusal=refusal,
            calls=reply.tool_calls,
            finish=finish,
            finish_label=label,
        )
        turn = Message(
            "assistant", reply.text or None, calls=tuple(reply.tool_calls), vendor=thinking_in(reply.content)
        )
        return Answer(reply.id, reply.model, [candidate], turn)

    def is_own(self, reading: Reading) -> bool:
        if reading.streamed:
            return any(
                as_str(as_dict(chunk).get("type")).startswith(("message", "content")) for _, chunk in reading.chunks
            )
        return bool(as_dict(reading.json).keys() & {"content", "stop_reason"})

    def _write(self, prompt: Prompt) -> Body:
        if lacking := next(_beyond_the_api(prompt), None):
            raise Inexpressible(lacking)
        has_system = [message.role for message in prompt.messages[:1]] == ["system"]
        output = prompt.output and {"type": "json_schema", "schema": prompt.output.schema}
        return {
            "system": write_content(prompt.messages[0].content) if has_system else None,
            "messages": [*write_turns(prompt.messages[has_system:])],
            "stop_sequences": list(prompt.stop) if prompt.stop else None,
            "output_config": present({"format": output, "effort": prompt.effort}) or None,
            "tools": [*map(_write_tool, prompt.tools)] or None,
            "tool_choice": _write_choice(prompt),
            "metadata": prompt.user and {"user_id": prompt.user},
        }

    def _read(self, body: Body) -> Prompt:
        system = (Message("system", read_content(body["system"])),) if body.get("system") else ()
        choice, output = as_dict(body.get("tool_choice")), output_format(body)
        serial, stop = choice.get("disable_parallel_tool_use"), body.get("stop_sequences")
        mode = next((ours for ours, theirs in _CHOICES.items() if choice.get("type") == theirs), None)
        return Prompt(
            (*system, *read_turns(body.get("messages"))),
            stop=as_str(stop) or tuple(map(as_str, as_list(stop))) or None,
            effort=as_str(as_dict(body.get("output_config")).get("effort")) or None,
            output=OutputFormat(as_dict(output.get("schema")), strict=True) if output else None,
            tools=tuple(
                _read_tool(tool) for tool in map(as_dict, as_list(body.get("tools"))) if "input_schema" in tool
            ),
            # The switch for parallel calls cannot be written without a type.
            tool_choice=None if mode == "auto" and isinstance(serial, bool) else mode,
            forced_tool=as_str(choice.get("name")) or None,
            parallel_calls=not serial if isinstance(serial, bool) else None,
            user=as_str(as_dict(body.get("metadata")).get("user_id")) or None,
        )


def output_format(body: Body) -> Body:
    """The format, from its present place in a request or from its earlier one."""
    return as_dict(as_dict(body.get("output_config")).get("format") or body.get("output_format"))


def _beyond_the_api(prompt: Prompt) -> Iterator[str]:
    """What OpenAI takes, and Anthropic has no place for or refuses by design."""
    roles = [message.role for message in prompt.messages[:2]]
    output, strict = prompt.output, [tool.parameters for tool in prompt.tools if tool.strict]
    tests = {
        "a request without a limit": prompt.limit is None,
        "a temperature above 1": 1 < (prompt.temperature or 0) <= 2,
        "a stop string outside a list": isinstance(prompt.stop, str),
        "a blank stop string": any(text.isspace() for text in prompt.stop or ()),
        "this effort": prompt.effort not in (None, *_EFFORTS),
        "parallel_tool_calls with tool_choice none": prompt.parallel_calls is not None and prompt.tool_choice == "none",
        "a lone system message": roles == ["system"],
        "several opening system messages": roles == ["system", "system"],
        "a system turn in this place": _has_misplaced_system(prompt),
        "a named system message": roles[:1] == ["system"] and prompt.messages[0].name,
        "a format that is not a strict schema": output and not (output.schema and output.strict),
        "a tool without a schema": any(not tool.parameters for tool in prompt.tools),
        "bounds or recursion in a strict schema": any(
            map(_is_unenforced, [*strict, output.schema if output else None])
        ),
    }
    return (what for what, applies in tests.items() if applies)


def _has_misplaced_system(prompt: Prompt) -> bool:
    """A system turn, or several, must follow a user's turn, and be last or come before an assistant's."""
    roles = [*(message.role for message in prompt.messages), "assistant"]
    neighbours = (
        (before, after) for before, role, after in zip(roles, roles[1:], roles[2:], strict=False) if role == "system"
    )
    return any(before == "assistant" or after not in ("assistant", "system") for before, after in neighbours)


def _is_unenforced(schema: Mapping[str, Any] | None) -> bool:
    return any(
        node.keys() & _BOUNDS or (as_int(node.get("minItems")) or 0) > 1 or node.get("$ref") == "#"
        for node in nodes(schema)
    )


def _write_tool(tool: Tool) -> Body:
    fields = {"description": tool.description or None, "input_schema": tool.parameters, "strict": tool.strict or None}
    return {"name": tool.name} | present(fields)


def _read_tool(tool: Body) -> Tool:
    schema = as_dict(tool["input_schema"])
    return Tool(as_str(tool.get("name")), as_str(tool.get("description")), schema, tool.get("strict") is True)


def _write_choice(prompt: Prompt) -> Body | None:
    kind = "tool" if prompt.forced_tool else _CHOICES.get(prompt.tool_choice or "")
    serial = None if prompt.parallel_calls is None else not prompt.parallel_calls
    if kind is None and serial is None:
        return None
    return present({"type": kind or "auto", "name": prompt.forced_tool, "disable_parallel_tool_use": serial})
