"""What the definitions of tools may hold, and how many there may be."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wirecheck.experiment.declaration import ACCEPTED, Confirmation, feature
from wirecheck.experiment.outcome import Outcome, honoured, skipped
from wirecheck.experiment.prompts import NOTE, SMALL_TALK
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Edit, Use, after, each_tool, form, tools
from wirecheck.probes.tools.kit import (
    OFFERED,
    a_call,
    accepts_tools,
    simple_tool,
    why_not_called,
    without_tools,
)
from wirecheck.probes.witness.counting import SLACK, gain
from wirecheck.probes.witness.delivery import counted_delivery
from wirecheck.probes.witness.forms import acceptance
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.prompt import Prompt, Tool
from wirecheck.wire.schemawords import Schema, has_keyword
from wirecheck.wire.vocabulary import Verdict

_TOPICS = ("song", "map", "bus", "film", "book", "game", "recipe", "coin", "planet", "joke", "flag")
_OTHERS = tuple(simple_tool(f"pick_{topic}", f"Pick a {topic}", "name") for topic in _TOPICS)
_FEW = 8
_TEXT = {"type": "string"}


@feature(
    "tools.many",
    "Does the last of twelve tools reach the model?",
    Use(
        f"more than {_FEW} tools",
        lambda prompt: prompt.but(tools=(*_OTHERS, *OFFERED.add(prompt).tools)),
        lambda prompt: prompt.but(tools=prompt.tools[:_FEW]),
    ),
    Confirmation.ARRIVAL.among("tools"),
    impact="Agents with many tools, for example from MCP servers, fail or lose some of the tools.",
    remedy="Offer only the tools that each step needs.",
    fix="Accept up to 128 tools, and put each into the prompt.",
    needs=(a_call,),
)
async def many(trial: Trial) -> Outcome:
    """Offer twelve tools, with a prompt that asks for the last one. If no call comes, compare token counts."""
    known = await trial.needs(a_call)
    prompt, last = trial.use.add(known.prompt), known.prompt.tools[0].name
    reply = await trial.treat(prompt, control=known.prompt)
    if last not in [call.name for call in reply.calls]:
        without = without_tools(prompt).but(tools=_OTHERS)
        extra, plain = await gain(trial, reply, without)
        if extra is not None and extra > SLACK:
            return honoured("counted", reply, plain, what="the twelfth tool", tokens=extra)
        forced = reply if extra is not None else await trial.ask(prompt.but(forced_tool=last))
        if last not in [call.name for call in forced.calls]:
            return await why_not_called(trial, reply, without)
        reply = forced
    return honoured("twelfth_called", reply)


def _described_as(tool: Tool, description: Schema) -> Tool:
    """Returns the tool with this in place of each parameter's description."""
    if not (properties := as_dict(as_dict(tool.parameters).get("properties"))):
        return tool
    bare = {name: {k: v for k, v in as_dict(node).items() if k != "description"} for name, node in properties.items()}
    return replace(
        tool, parameters={**(tool.parameters or {}), "properties": {n: v | description for n, v in bare.items()}}
    )


def _in_last_tool(change: Callable[[Tool], Tool]) -> Edit:
    return lambda prompt: prompt.but(tools=(*prompt.tools[:-1], change(OFFERED.add(prompt).tools[-1])))


@feature(
    "tools.descriptions",
    "Do the descriptions of a tool and of its parameters reach the model?",
    {
        "tool": Use(
            "the description of a tool",
            _in_last_tool(lambda tool: replace(tool, description=f"{tool.description}. {NOTE}")),
            each_tool(lambda tool: replace(tool, description="")),
        ),
        "parameter": Use(
            "the description of a parameter",
            _in_last_tool(lambda tool: _described_as(tool, {"description": NOTE})),
            each_tool(lambda tool: _described_as(tool, {})),
        ),
    },
    Confirmation.ARRIVAL.among("tools"),
    impact="The model chooses tools and fills in arguments from their names alone, so it makes more mistakes.",
    remedy="Repeat what the descriptions say in the system message.",
    fix="Put the descriptions of tools and of their parameters into the prompt.",
    needs=(accepts_tools,),
)
async def descriptions(trial: Trial) -> Outcome:
    """Make each description longer, and compare token counts. This works only if offering a tool changes the count."""
    outcome = await counted_delivery(trial, trial.use.add(await trial.cheap(SMALL_TALK[0])))
    if outcome.verdict is Verdict.IGNORED:
        padded = outcome.deciding[0]
        if ((await gain(trial, padded, without_tools(padded.prompt)))[0] or 0) <= SLACK:
            return skipped("needs_counts")
    return outcome


def _with(keyword: str, name: str, value: Schema, *others: str, **beside: Any) -> Use:
    added = Tool(name, "Test", {"type": "object", "properties": {"v": value}, **beside})
    return tools(
        f"a tool with {keyword} in its schema",
        added,
        lambda tool: any(has_keyword(tool.parameters, each) for each in (keyword, *others)),
    )


def _without_auto(prompt: Prompt) -> Prompt:
    return prompt.but(tool_choice=None if prompt.tool_choice == "auto" else prompt.tool_choice)


def _without_explicit_defaults(prompt: Prompt) -> Prompt:
    return _without_auto(prompt).but(parallel_calls=None if prompt.parallel_calls else prompt.parallel_calls)


_FORMS = {
    "type_arrays": _with("type_arrays", "a", {"type": ["string", "null"]}),
    "any_of": _with("any_of", "b", {"anyOf": [_TEXT, {"type": "null"}]}),
    "additional_properties": _with("additional_properties", "c", _TEXT, additionalProperties=False),
    "schema_uri": _with("schema_uri", "d", _TEXT, **{"$schema": "http://json-schema.org/draft-07/schema#"}),
    "ref": _with("ref", "e", {"$ref": "#/$defs/t"}, **{"$defs": {"t": _TEXT}}),
    "annotations": _with("annotations", "f", _TEXT | {"title": "V", "default": "x", "format": "date-time"}),
    "bounds": _with(
        "bounds", "g", {"type": "array", "items": {"type": "integer", "minimum": 0}, "maxItems": 3}, "item_counts"
    ),
    "number_enum": _with("number_enum", "h", {"type": "integer", "enum": [1, 2]}),
    "no_description": tools(
        "a tool without a description", simple_tool("i", "", "v"), lambda tool: not tool.description
    ),
    "no_parameters": tools(
        "a tool that has no parameters field", Tool("j", "Test"), lambda tool: tool.parameters is None
    ),
    "name_with_hyphen": tools("a hyphen in a tool's name", simple_tool("k-l_M9", "Test", "v"), lambda t: "-" in t.name),
    "longest_name": tools(
        "a tool with a very long name", simple_tool("m" * 64, "Test", "v"), lambda t: len(t.name) > 40
    ),
    "strict_false": form("strict: false", "strict_false"),
    "choice_auto": Use("tool_choice: auto", lambda prompt: prompt.but(tool_choice="auto"), _without_auto),
    "explicit_defaults": Use(
        "tool_choice: auto or parallel_tool_calls: true",
        lambda prompt: prompt.but(tool_choice="auto", parallel_calls=True),
        _without_explicit_defaults,
    ),
}


@feature(
    "tools.schema_keywords",
    "Are tools accepted in the forms that Pydantic, Zod and MCP servers write?",
    {name: after(OFFERED.add, use) for name, use in _FORMS.items()},
    Confirmation.ACCEPTANCE,
    impact="One such tool in the list fails every request, whether or not it is called.",
    remedy="Rewrite or strip the keyword that the result names before sending the tools.",
    fix="Accept any JSON Schema as a tool's parameters.",
    expected=ACCEPTED,
    needs=(accepts_tools,),
)
async def schema_keywords(trial: Trial) -> Outcome:
    """Offer a tool for each form, all in one request; if that fails, each alone."""
    return await acceptance(trial, await trial.cheap(SMALL_TALK[0]))
