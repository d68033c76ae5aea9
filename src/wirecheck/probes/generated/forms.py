"""The legal ways to write a history or a schema in any API, and those that each dialect lists as its own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wirecheck.experiment.prompts import FILLER, NOTE, assistant, system, user
from wirecheck.experiment.uses import Edit, each_message, form, in_question, inserting, opening, question
from wirecheck.probes.generated.ingredient import Ingredient, recognised
from wirecheck.probes.generated.shapes import answered_round, before_question, has_in_a_row
from wirecheck.probes.messages.structure import IMAGES
from wirecheck.probes.tools.rounds import with_round
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.modes import DIALECTS
from wirecheck.wire.prompt import Media, Message, OutputFormat, Prompt, Tool
from wirecheck.wire.schemawords import Schema, nodes, object_of
from wirecheck.wire.toolcalls import ToolCall, tool_call

_TEXT = {"type": "string"}
_LONGEST_ID = 40


def _shape(layer: str, what: str, add: Edit, is_in: Callable[[Prompt], object], **terms: Any) -> Ingredient:
    return Ingredient(recognised(what, add, is_in), layer, **terms)


def _any_message(test: Callable[[Message], object]) -> Callable[[Prompt], bool]:
    return lambda prompt: any(map(test, prompt.messages))


def _any_call(test: Callable[[ToolCall], object]) -> Callable[[Prompt], bool]:
    return _any_message(lambda message: any(map(test, message.calls)))


def _media(message: Message) -> list[Media]:
    return [part for part in message.parts if isinstance(part, Media)]


def _asked_with(*parts: str | Media) -> Edit:
    return in_question(lambda asked: replace(asked, content=(*parts, *asked.parts)))


def _earlier(*turns: Message) -> Edit:
    return inserting(question, *turns)


_MESSAGES = {
    "assistant_first": _shape(
        "messages",
        "a conversation that the assistant opens",
        inserting(opening, assistant(NOTE)),
        lambda p: [each.role for each in p.messages[opening(p.messages) :][:1]] == ["assistant"],
    ),
    "consecutive_assistant": _shape(
        "messages",
        "two assistant messages in a row",
        _earlier(user(FILLER), assistant(NOTE), assistant(NOTE)),
        has_in_a_row("assistant", "assistant"),
    ),
    "empty_system": _shape(
        "messages",
        "an empty system message",
        inserting(opening, system("")),
        _any_message(lambda message: message.role == "system" and not message.content),
        takes=("system",),
    ),
    "blank_user": _shape(
        "messages",
        "a user message of white space",
        _earlier(user(" \n"), assistant(FILLER)),
        _any_message(lambda message: message.role == "user" and message.text.isspace()),
    ),
    "one_part": _shape(
        "messages",
        "content as a list of one text part",
        _earlier(user((NOTE,)), assistant(FILLER)),
        _any_message(lambda m: m.role == "user" and m.content == (m.text,)),
        needs=("history",),
    ),
    "empty_part": _shape(
        "messages", "an empty text part", _asked_with(""), _any_message(lambda m: "" in m.parts), needs=("parts",)
    ),
    "two_images": _shape(
        "messages",
        "text between two images",
        _asked_with(IMAGES[1], f"{NOTE} "),
        _any_message(lambda message: len(_media(message)) > 1),
        needs=("image",),
    ),
    "image_alone": _shape(
        "messages",
        "an earlier message that is only an image",
        _earlier(user((IMAGES[1],)), assistant(FILLER)),
        _any_message(lambda message: _media(message) and not message.text),
        needs=("image", "history"),
    ),
}


def _round_where(what: str, change: Callable[[ToolCall], ToolCall], is_in: Callable[[Prompt], object]) -> Ingredient:
    def add(prompt: Prompt) -> Prompt:
        *earlier, turn, result, answer = (prompt := answered_round(prompt)).messages
        call = change(turn.calls[0])
        return prompt.but(messages=(*earlier, replace(turn, calls=(call,)), replace(result, call_id=call.id), answer))

    return _shape("tools", what, before_question(add), is_in, needs=("round",))


def _results_reversed(prompt: Prompt) -> Prompt:
    return prompt.but(messages=(*prompt.messages[:-2], *prompt.messages[:-3:-1]))


def _has_results_out_of_order(prompt: Prompt) -> bool:
    answered = [message.call_id for message in prompt.messages if message.call_id]
    made = [call.id for message in prompt.messages for call in message.calls]
    return answered != made and sorted(answered) == sorted(made)


def _calls_a_tool_not_offered(prompt: Prompt) -> bool:
    offered = {tool.name for tool in prompt.tools}
    made = (call for message in prompt.messages for call in message.calls if call.type == "function")
    return bool(offered) and any(call.name not in offered for call in made)


_ROUNDS = {
    "user_after_result": _shape(
        "tools",
        "a user message straight after a tool's result",
        before_question(with_round(NOTE)),
        has_in_a_row("tool", "user"),
        needs=("round",),
    ),
    "results_reversed": _shape(
        "tools",
        "results in another order than their calls",
        _results_reversed,
        _has_results_out_of_order,
        needs=("results",),
    ),
    "text_beside_call": _shape(
        "tools",
        "the text beside an earlier call",
        each_message(lambda message: replace(message, content=NOTE) if len(message.calls) > 1 else message),
        _any_message(lambda message: message.calls and message.text),
        needs=("results",),
    ),
    "round_without_tools": _shape(
        "tools",
        "a tool round in a request that offers no tools",
        lambda prompt: before_question(answered_round)(prompt).but(tools=()),
        lambda prompt: not prompt.tools and any(message.calls for message in prompt.messages),
        takes=("tools",),
    ),
    "tool_withdrawn": _round_where(
        "a call of a tool that is no longer offered",
        lambda call: replace(call, name="old_tool"),
        _calls_a_tool_not_offered,
    ),
    "long_call_id": _round_where(
        "a call id as long as OpenAI allows",
        lambda call: replace(call, id="call_".ljust(_LONGEST_ID, "x")),
        _any_call(lambda call: len(call.id) >= _LONGEST_ID),
    ),
    "call_without_arguments": _round_where(
        "an earlier call without arguments",
        lambda call: tool_call(call.id, call.name, "{}"),
        _any_call(lambda call: call.parsed == {}),
    ),
    "malformed_arguments": _round_where(
        "an earlier call whose arguments are not JSON",
        lambda call: tool_call(call.id, call.name, '{"city":"Par'),
        _any_call(lambda call: call.parsed is None and call.type == "function"),
    ),
    "nested_arguments": _round_where(
        "an earlier call with a list, an object and null among its arguments",
        lambda call: tool_call(call.id, call.name, f'{{"a":[1.5,true,""],"b":null,"c":{{"d":"{NOTE}"}}}}'),
        _any_call(lambda call: any(isinstance(value, dict | list) for value in as_dict(call.parsed).values())),
    ),
    "json_result": _shape(
        "tools",
        "a result that is JSON",
        before_question(lambda p: answered_round(p, f'[{{"text":"{NOTE}","error":null}}]')),
        _any_message(lambda message: message.role == "tool" and message.text.startswith(("{", "["))),
        needs=("round",),
    ),
}

_NOTED = {"type": "string", "enum": [NOTE]}
_Kind = tuple[str, Schema, Callable[[Schema], object]]
_OF_ANY_SCHEMA: dict[str, _Kind] = {
    "number": (
        "a number",
        {"type": "number", "exclusiveMinimum": 0, "maximum": 9},
        lambda n: n.get("type") == "number",
    ),
    "const": ("const", _TEXT | {"const": "k"}, lambda node: "const" in node),
    "nullable_object": (
        "an object or null",
        {"anyOf": [object_of(w=_TEXT), {"type": "null"}]},
        lambda node: any("properties" in as_dict(each) for each in node.get("anyOf") or ()),
    ),
    "keyword_as_name": (
        "properties named type and description",
        object_of(type=_TEXT, description=_TEXT),
        lambda node: {"type", "description"} & as_dict(node.get("properties")).keys(),
    ),
}
_OF_TOOLS: dict[str, _Kind] = _OF_ANY_SCHEMA | {
    "enum": ("the values of an enum", _NOTED, lambda node: "enum" in node),
    "nested_object": (
        "the fields of an object parameter",
        object_of(w=_NOTED),
        lambda node: any(as_dict(each).get("properties") for each in as_dict(node.get("properties")).values()),
    ),
    "array_of_objects": (
        "the fields of an array's items",
        {"type": "array", "items": object_of(w=_NOTED), "minItems": 1},
        lambda node: "properties" in as_dict(node.get("items")),
    ),
    "const_value": ("the value of a const", _TEXT | {"const": NOTE}, lambda node: isinstance(node.get("const"), str)),
    "later_branch": (
        "the later branches of an anyOf",
        {"anyOf": [{"type": "integer"}, _NOTED]},
        lambda node: sum(as_dict(each).get("type") != "null" for each in as_list(node.get("anyOf"))) > 1,
    ),
    "own_keyword": (
        "keywords that are not JSON Schema's",
        _TEXT | {"encrypted": False, "strict": True},
        lambda node: {"encrypted", "strict"} & node.keys(),
    ),
    # Servers that compile a grammar refuse far smaller bounds than those that would exhaust them.
    "large_length": (
        "a large maxLength",
        _TEXT | {"maxLength": 4096},
        lambda n: (as_int(n.get("maxLength")) or 0) > 2000,
    ),
    "safe_integer": (
        "the bounds of a safe integer",
        {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1},
        lambda node: (as_int(node.get("maximum")) or 0) > 2**32,
    ),
    "one_of": ("oneOf", {"oneOf": [_TEXT, {"type": "boolean"}]}, lambda node: "oneOf" in node),
    "all_of": ("allOf", {"allOf": [_TEXT]}, lambda node: "allOf" in node),
    "any_value": (
        "a parameter without a type",
        {"description": "Any"},
        lambda node: "description" in node and not node.keys() - {"description", "title"},
    ),
    "map": (
        "a map",
        {"type": "object", "additionalProperties": _TEXT},
        lambda node: isinstance(node.get("additionalProperties"), dict),
    ),
    "none_required": (
        "an empty list of required fields",
        {"type": "object", "properties": {}, "required": []},
        lambda node: node.get("required") == [],
    ),
    "pattern": (
        "a pattern with classes, and lengths",
        _TEXT | {"pattern": r"^\w+\d$", "minLength": 1, "maxLength": 9},
        lambda node: "pattern" in node,
    ),
}
_OF_OUTPUT: dict[str, _Kind] = _OF_ANY_SCHEMA | {
    "annotations": (
        "titles and descriptions",
        _TEXT | {"title": "V", "description": "A word"},
        lambda node: isinstance(node.get("title") or node.get("description"), str),
    ),
    "format": ("a format", _TEXT | {"format": "date"}, lambda node: isinstance(node.get("format"), str)),
    "array_of_objects": (
        "an array of objects",
        {"type": "array", "items": object_of(w=_TEXT)},
        _OF_TOOLS["array_of_objects"][2],
    ),
}


def _test_tool(name: str, schema: Schema) -> Tool:
    """Each holds the note once, so that the count shows a tool which is dropped for its schema."""
    return Tool(f"t_{name}", "Test" if NOTE in str(schema) else NOTE, schema)


def _in_tool(name: str, what: str, value: Schema, is_it: Callable[[Schema], object]) -> Ingredient:
    added = _test_tool(name, {"type": "object", "properties": {"v": value}})
    return _shape(
        "tools",
        f"{what} in a tool's schema",
        lambda prompt: prompt.but(tools=(*prompt.tools, added)),
        lambda prompt: any(is_it(node) for tool in prompt.tools for node in nodes(tool.parameters)),
        needs=("tools", "tool_enum") if NOTE in str(value) and value is not _NOTED else ("tools",),
    )


def _at_root(name: str, what: str, keywords: Schema, is_it: Callable[[Schema], object], *needs: str) -> Ingredient:
    added = _test_tool(name, {"type": "object", "properties": {"v": _TEXT}} | keywords)
    return _shape(
        "tools",
        f"{what} in a tool's schema",
        lambda prompt: prompt.but(tools=(*prompt.tools, added)),
        lambda prompt: any(is_it(as_dict(tool.parameters)) for tool in prompt.tools),
        needs=("tools", *needs),
    )


def _has_recursion(schema: Schema) -> bool:
    definitions = as_dict(schema.get("$defs")).items()
    return any(node.get("$ref") == f"#/$defs/{name}" for name, each in definitions for node in nodes(each))


_NODE = {"$ref": "#/$defs/n"}
_TREE = {"type": "object", "properties": {"w": _TEXT, "below": {"type": "array", "items": _NODE}}}


def _in_output(what: str, change: Callable[[Schema], Schema], is_it: Callable[[Schema], object]) -> Ingredient:
    return _shape(
        "structured",
        f"{what} in an output schema",
        lambda p: p.but(output=OutputFormat(change(as_dict(p.output and p.output.schema)), strict=True)),
        lambda prompt: prompt.output and any(map(is_it, nodes(prompt.output.schema))),
        needs=("json_schema",),
        bare=True,  # An output format would keep some servers from calling the tools in the same request.
    )


def _with_property(name: str, value: Schema) -> Callable[[Schema], Schema]:
    return lambda schema: schema | object_of(**schema.get("properties", {}), **{name: value})


_SCHEMAS = {
    **{f"tool_{name}": _in_tool(name, *kind) for name, kind in _OF_TOOLS.items()},
    "tool_root_description": _at_root(
        "root_description", "a description at the top", {"description": NOTE}, lambda root: root.get("description")
    ),
    "tool_definitions": _at_root(
        "definitions",
        "what a $ref points to",
        {"properties": {"v": _NODE}, "$defs": {"n": _NOTED}},
        lambda root: root.get("$defs"),
        "tool_enum",
    ),
    "tool_recursion": _at_root(
        "recursion", "a recursive $ref", {"properties": {"v": _NODE}, "$defs": {"n": _TREE}}, _has_recursion
    ),
    **{
        f"output_{name}": _in_output(what, _with_property(name, value), is_it)
        for name, (what, value, is_it) in _OF_OUTPUT.items()
    },
    "output_schema_uri": _in_output(
        "$schema", lambda s: s | {"$schema": "https://json-schema.org/draft/2020-12/schema"}, lambda n: "$schema" in n
    ),
}


def _of_dialects() -> dict[str, Ingredient]:
    found: dict[str, Ingredient] = {}
    for name, each in (item for dialect in DIALECTS.values() for item in dialect.forms.items() if item[1].layer):
        takes = (*each.takes, *(found[name].takes if name in found else ()))
        found[name] = Ingredient(form(each.what, name), each.layer, each.needs, takes, each.bare)
    return found


FORMS: dict[str, Ingredient] = _MESSAGES | _ROUNDS | _SCHEMAS | _of_dialects()
