"""The forms that need content of our own, and so are in no schema; then the derived ones, and each dialect's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wirecheck.experiment.prompts import FILLER, NOTE, assistant, system, user
from wirecheck.experiment.uses import Edit, each_message, form, in_question, inserting, opening, question
from wirecheck.probes.generated.derived import DERIVED, SHARED_TOOL, in_output, in_tool, with_property
from wirecheck.probes.generated.ingredient import Ingredient, recognised
from wirecheck.probes.generated.shapes import answered_round, before_question
from wirecheck.probes.messages.structure import IMAGES
from wirecheck.probes.tools.choice import choice_named
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.wire.apis.derived import SPARE_CALL, SPARE_TOOL
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.modes import DIALECTS
from wirecheck.wire.prompt import Media, Message, Prompt, Tool
from wirecheck.wire.schemawords import Schema, nodes, object_of
from wirecheck.wire.toolcalls import ToolCall, tool_call

_TEXT = {"type": "string"}
_LONGEST_ID = 40
_SPARE_TOOL = Tool(SPARE_TOOL, NOTE, {"type": "object", "properties": {"v": _TEXT}})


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
    "spare_tool": _shape(
        "tools",
        "a second tool",
        lambda prompt: prompt.but(tools=(*prompt.tools, _SPARE_TOOL)),
        lambda prompt: any(tool.name == SPARE_TOOL for tool in prompt.tools),
        needs=("tools",),
    ),
    "spare_round": _round_where(
        "a further tool round", lambda call: replace(call, id=SPARE_CALL), _any_call(lambda call: call.id == SPARE_CALL)
    ),
    "forced_call": _shape(
        "tools",
        "a call that is both requested in the prompt and forced",
        lambda prompt: prompt.but(forced_tool=WEATHER.name, forms=(*prompt.forms, "forced_call")),
        lambda prompt: prompt.forced_tool == WEATHER.name,
        needs=("tools",),
        takes=("choice", "ending", "output"),
        stands_on=(choice_named,),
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
        "the text of an earlier message with a call",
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
    "empty_arguments": _round_where(
        "an earlier call whose arguments are an empty string",
        lambda call: replace(call, arguments="", parsed=None),
        _any_call(lambda call: not call.arguments and call.type == "function"),
    ),
    "malformed_arguments": _round_where(
        "an earlier call whose arguments are not JSON",
        lambda call: tool_call(call.id, call.name, '{"city":"Par'),
        _any_call(lambda call: call.arguments and call.parsed is None and call.type == "function"),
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
    "any_value": (
        "a parameter without a type",
        {"description": "Any"},
        lambda node: "description" in node and not node.keys() - {"description", "title"},
    ),
}
_OF_OUTPUT: dict[str, _Kind] = _OF_ANY_SCHEMA | {
    "annotations": (
        "titles and descriptions",
        _TEXT | {"title": "V", "description": "A word"},
        lambda node: isinstance(node.get("title") or node.get("description"), str),
    ),
    "array_of_objects": (
        "an array of objects",
        {"type": "array", "items": object_of(w=_TEXT)},
        _OF_TOOLS["array_of_objects"][2],
    ),
}


def _in_tool(name: str, what: str, value: Schema, is_it: Callable[[Schema], object]) -> Ingredient:
    return _shape(
        "tools",
        f"{what} in a tool's schema",
        in_tool({"properties": {name: value}}),
        lambda prompt: any(is_it(node) for tool in prompt.tools for node in nodes(tool.parameters)),
        needs=("tool_enum",) if NOTE in str(value) and value is not _NOTED else ("schema_tool",),
    )


def _at_root(what: str, keywords: Schema, is_it: Callable[[Schema], object], *needs: str) -> Ingredient:
    return _shape(
        "tools",
        f"{what} in a tool's schema",
        in_tool(keywords),
        lambda prompt: any(is_it(as_dict(tool.parameters)) for tool in prompt.tools),
        needs=needs or ("schema_tool",),
    )


def _has_recursion(schema: Schema) -> bool:
    definitions = as_dict(schema.get("$defs")).items()
    return any(node.get("$ref") == f"#/$defs/{name}" for name, each in definitions for node in nodes(each))


_NODE = {"$ref": "#/$defs/n"}
_TREE = {"type": "object", "properties": {"w": _TEXT, "below": {"type": "array", "items": _NODE}}}


_SCHEMAS = {
    "schema_tool": _shape(
        "tools",
        "a tool without required parameters",
        in_tool({}),
        lambda prompt: any(tool.name == SHARED_TOOL.name for tool in prompt.tools),
        needs=("tools",),
    ),
    **{f"tool_{name}": _in_tool(name, *kind) for name, kind in _OF_TOOLS.items()},
    "tool_root_description": _at_root(
        "a description at the top", {"description": NOTE}, lambda root: root.get("description")
    ),
    "tool_definitions": _at_root(
        "what a $ref points to",
        {"properties": {"noted": {"$ref": "#/$defs/noted"}}, "$defs": {"noted": _NOTED}},
        lambda root: root.get("$defs"),
        "tool_enum",
    ),
    "tool_recursion": _at_root(
        "a recursive $ref", {"properties": {"tree": _NODE}, "$defs": {"n": _TREE}}, _has_recursion
    ),
    **{
        f"output_{name}": in_output(what, with_property(name, value), is_it)
        for name, (what, value, is_it) in _OF_OUTPUT.items()
    },
    "output_schema_uri": in_output(
        "$schema", lambda s: s | {"$schema": "https://json-schema.org/draft/2020-12/schema"}, lambda n: "$schema" in n
    ),
}


def _of_dialects() -> dict[str, Ingredient]:
    found: dict[str, Ingredient] = {}
    for name, each in (item for dialect in DIALECTS.values() for item in dialect.forms.items() if item[1].layer):
        ingredient = Ingredient(
            form(each.what, name), each.layer, each.needs, each.takes, each.bare, proven=each.proven, deep=each.deep
        )
        # One name is one ingredient, which must be right for each dialect that has it.
        if other := found.get(name):
            bare = other.bare if each.bare is None else each.bare
            needs = tuple(dict.fromkeys(other.needs + each.needs))
            ingredient = replace(ingredient, needs=needs, takes=other.takes + each.takes, bare=bare)
        found[name] = ingredient
    return found


FORMS: dict[str, Ingredient] = _MESSAGES | _ROUNDS | _SCHEMAS | DERIVED | _of_dialects()
