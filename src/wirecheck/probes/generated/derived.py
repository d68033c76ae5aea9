"""The derived forms that are about a prompt: the keywords of its schemas, and the order of its turns."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

from wirecheck.experiment.prompts import FILLER, NOTE, assistant, user
from wirecheck.experiment.uses import Edit, inserting, opening, question
from wirecheck.probes.generated.ingredient import Ingredient, recognised
from wirecheck.probes.messages.roles import late_system, several_system
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.wire.apis.derived import ALL_APIS, ORDER, OUTPUT_SCHEMA, ROWS, TOOL_ROOT, TOOL_SCHEMA, FormRow
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.prompt import INSTRUCTING, Message, OutputFormat, Prompt, Tool
from wirecheck.wire.schemawords import Schema, has_value_like, kind_of_value, nodes, object_of
from wirecheck.wire.toolcalls import tool_call

SHARED_TOOL = Tool("t_schema", NOTE, {"type": "object", "properties": {"v": {"type": "string"}}})
"""Its note lets the count show a tool that is dropped for its schema."""
_OF_SYSTEM_TURNS = (late_system, several_system)
_TURNS = {
    "system": "a system message",
    "developer": "a developer message",
    "user": "a user message",
    "assistant": "an assistant message",
    "call": "a call",
    "result": "a tool's result",
}


def in_tool(keywords: Schema) -> Edit:
    """Adds to the schema of one tool that all such forms share, since a tool of its own costs each many tokens."""

    def add(prompt: Prompt) -> Prompt:
        others = tuple(tool for tool in prompt.tools if tool.name != SHARED_TOOL.name)
        shared = next((tool for tool in prompt.tools if tool.name == SHARED_TOOL.name), SHARED_TOOL)
        schema = dict(shared.parameters or {})
        for keyword, value in keywords.items():
            schema[keyword] = schema.get(keyword, {}) | value if isinstance(value, dict) else value
        return prompt.but(tools=(*others, replace(shared, parameters=schema)))

    return add


def in_output(what: str, change: Callable[[Schema], Schema], is_it: Callable[[Schema], object]) -> Ingredient:
    use = recognised(
        f"{what} in an output schema",
        lambda p: p.but(output=OutputFormat(change(as_dict(p.output and p.output.schema)), strict=True)),
        lambda prompt: prompt.output and any(map(is_it, nodes(prompt.output.schema))),
    )
    return Ingredient(use, "structured", ("json_schema",), bare=None)


def with_property(name: str, value: Schema) -> Callable[[Schema], Schema]:
    return lambda schema: schema | object_of(**schema.get("properties", {}), **{name: value})


def keyword_example(row: FormRow) -> object:
    return next(node[row.field] for node in nodes(json.loads(row.value)) if row.field in node)


def schemas_at(site: str, prompt: Prompt) -> list[Schema]:
    if site == OUTPUT_SCHEMA:
        return list(nodes(prompt.output and prompt.output.schema))
    roots = [as_dict(tool.parameters) for tool in prompt.tools]
    return roots if site == TOOL_ROOT else [node for root in roots for node in list(nodes(root))[1:]]


def _keyword(row: FormRow, number: int) -> Ingredient:
    schema, example = json.loads(row.value), keyword_example(row)
    kind = kind_of_value(row.field, example).replace("_", " ")
    what = f"{row.field} ({kind})" if kind else row.field
    # Short, since each character is paid for in every mode.
    name = chr(ord("a") + number // 26 % 26) + chr(ord("a") + number % 26)

    def is_it(node: Schema) -> bool:
        return has_value_like(node, row.field, example)

    if row.site == OUTPUT_SCHEMA:
        return in_output(what, with_property(name, schema), is_it)
    is_at_root = row.site == TOOL_ROOT
    use = recognised(
        f"{what} at the top of a tool's schema" if is_at_root else f"{what} in a tool's schema",
        in_tool(schema if is_at_root else {"properties": {name: schema}}),
        lambda prompt: any(map(is_it, schemas_at(row.site, prompt))),
    )
    return Ingredient(use, "tools", ("schema_tool",), takes=(f"root {row.field}",) if is_at_root else ())


def has_order(first: str, second: str, prompt: Prompt) -> bool:
    """`start` stands after the opening instructions, and so comes before no instruction."""
    kinds = ["call" if each.calls else "result" if each.role == "tool" else each.role for each in prompt.messages]
    kinds.insert(opening(prompt.messages), "start")
    return (first, second) in pairwise([*kinds, "end"])


def _turn(kind: str, call_id: str, text: str) -> Message:
    if kind == "call":
        return Message("assistant", calls=(tool_call(call_id, WEATHER.name, '{"city":"Paris"}'),))
    return Message("tool", text, call_id=call_id) if kind == "result" else Message(kind, text)


def _instructions(first: str, second: str) -> Ingredient:
    """A request has one set of opening instructions, or their neighbours would make other orders too."""
    developer = Message("developer", NOTE)
    what = f"{_TURNS[second]} straight after {_TURNS[first]}"
    if first == second:
        use = recognised(what, inserting(opening, developer, developer), partial(has_order, first, second))
        return Ingredient(use, "messages", takes=("system",))
    add = inserting(opening if first == "system" else lambda _: 0, developer)
    use = recognised(what, add, partial(has_order, first, second))
    return Ingredient(use, "messages", ("system",), stands_on=_OF_SYSTEM_TURNS)


def _order(row: FormRow, number: int) -> Ingredient:
    """Each of the two turns holds the note, and the fewest plain turns make a whole conversation around them."""
    first, second = kinds = row.field.split()
    if first in INSTRUCTING and second in INSTRUCTING:
        return _instructions(first, second)
    call_id = f"turn{number:05}"
    turns = [_turn(kind, call_id, NOTE) for kind in kinds if kind in _TURNS]
    has_round = "call" in kinds or "result" in kinds
    if first == "result":
        turns.insert(0, _turn("call", call_id, FILLER))
    elif has_round:
        turns.append(_turn("result", call_id, FILLER))
    if second != "end":
        if first not in ("start", "user"):
            turns.insert(0, user(FILLER))
        if first == "assistant" and second in INSTRUCTING:
            turns.append(user(FILLER))
        if turns[-1].role != "assistant":
            turns.append(assistant(FILLER))
    takes: tuple[str, ...] = ()
    if first == "start":
        what, add, takes = f"a conversation that opens with {_TURNS[second]}", inserting(opening, *turns), ("opening",)
    elif second == "end":
        what, add, takes = f"a conversation that ends with {_TURNS[first]}", inserting(len, *turns), ("ending",)
    else:
        what, add = f"{_TURNS[second]} straight after {_TURNS[first]}", inserting(question, *turns)
    return Ingredient(
        recognised(what, add, partial(has_order, first, second)),
        "tools" if has_round else "messages",
        ("round",) if has_round else (),
        takes,
        stands_on=_OF_SYSTEM_TURNS if "system" in kinds else (),
    )


def _derived(row: FormRow, number: int) -> Ingredient:
    found = _order(row, number) if row.site == ORDER else _keyword(row, number)
    use = found.use
    if row.apis != ALL_APIS:
        use = replace(use, add=lambda prompt: found.use.add(prompt).but(forms=(*prompt.forms, row.name)))
    return replace(found, use=use, proven=row.basis != "schema")


DERIVED = {
    row.name: _derived(row, number)
    for number, row in enumerate(ROWS)
    if row.site in (ORDER, TOOL_SCHEMA, TOOL_ROOT, OUTPUT_SCHEMA)
}
