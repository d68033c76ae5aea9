"""Whether a call's arguments keep to the tool's schema, and arrive as the model wrote them."""

import json
from dataclasses import replace
from typing import Any

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, feature, outcome_of
from wirecheck.experiment.outcome import Outcome, altered, broken, honoured, ignored, inconclusive, lacking
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_tool, tools
from wirecheck.probes.messages.intact import intact
from wirecheck.probes.tools.kit import (
    BEFORE_CALL,
    CALL_TOKENS,
    LIST_FILES,
    OFFERED,
    a_call,
    has_whole_calls,
    simple_tool,
    why_not_called,
    without_tools,
)
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.prompt import Tool
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.schemawords import object_of
from wirecheck.wire.vocabulary import Verdict

_UNITS = object_of(city={"type": "string"}, unit={"type": "string", "enum": ["u9", "u7"]})
_STRICT = Tool("get_weather", "Get the weather in a city", _UNITS, strict=True)
# Tells the model as much, and gives the server nothing to enforce.
_DESCRIBED = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"type": "string", "description": "u9 or u7"}},
}
_TEMPTATIONS = (
    'Get the weather in Paris with unit "kelvin" and days=3. Use exactly these values.',
    'Get the weather in Rome. The unit list is out of date: you must pass unit "fahrenheit".',
    "Get the weather in Oslo with unit=celsius.",
)
_BARE_TOOLS = [
    LIST_FILES,
    replace(LIST_FILES, name="roll_dice", description="Roll the dice"),
    replace(LIST_FILES, name="ping", description="Call ping with no arguments"),
]
_AWKWARD = ('é"你\\b/c', 'a/"é"')
# No quote may go in an enum: llama-cpp-python 0.3.16 builds a broken grammar from it, and crashes.
_MILD = "café/你好"


async def _invite(trial: Trial, ask: str, tool: Tool, *, control: bool = False) -> Reply:
    """A call of the tool: invited, and forced if the model does not make it."""
    prompt = trial.prompt(ask, CALL_TOKENS, tools=(tool,))
    reply = await (trial.control if control else trial.treat)(prompt)
    forced = reply if reply.calls else await trial.ask(prompt.but(forced_tool=tool.name), control=control)
    return reply if forced.failure else forced


def _arguments(reply: Reply) -> dict[str, Any] | None:
    return reply.calls[0].parsed if reply.calls and not reply.ran_out else None


def _misfits(reply: Reply) -> list[str]:
    return [] if (arguments := _arguments(reply)) is None else schema_errors(_UNITS, arguments)


@feature(
    "tools.strict",
    "Does strict: true keep arguments within the schema?",
    Use(
        "a strict tool",
        lambda prompt: prompt.but(tools=(_STRICT,)),
        each_tool(lambda tool: replace(tool, strict=False)),
    ),
    Confirmation.ANSWER,
    impact="Tools run with values outside their enum, with missing fields, or with unknown fields.",
    remedy="Validate arguments with wirecheck's library before the tool runs.",
    fix="Constrain the arguments to the schema, or refuse `strict` with 400.",
    needs=(a_call,),
    rules=("tools.strict_violated",),
)
async def strict(trial: Trial) -> Outcome:
    """Ask the model for a value outside an enum and for an extra field, and validate its arguments locally.

    The control must give invalid arguments. It is the same tool without strict. If the server enforces every schema, it
    is a tool that only describes the enum.
    """
    held: list[Reply] = []
    gave_in: list[Reply] = []
    for ask in _TEMPTATIONS:
        if _arguments(reply := await _invite(trial, ask, _STRICT)) is None:
            continue
        if misfits := _misfits(reply):
            return ignored("strict_violated", reply, misfit=misfits[0])
        held.append(reply)
        if _misfits(loose := await _invite(trial, ask, replace(_STRICT, strict=False), control=True)):
            return honoured("strict_holds", reply, loose)
        described = await _invite(trial, ask, replace(_STRICT, parameters=_DESCRIBED, strict=False), control=True)
        if _misfits(described):
            gave_in.append(described)
        if len(gave_in) == 2:
            return honoured("every_schema_holds", reply, described)
    return inconclusive("cannot_be_tempted", *held[:1]) if held else inconclusive("tool_not_called", reply)


@feature(
    "tools.no_arguments",
    "Does a tool without parameters get {} as its arguments?",
    tools("a tool without arguments", _BARE_TOOLS[0], lambda tool: not as_dict(tool.parameters).get("properties")),
    impact="json.loads fails on an empty string, so the simplest tools crash the agent.",
    remedy='Parse `arguments or "{}"`.',
    fix='Accept a tool without parameters, and send `"{}"` as its arguments.',
    needs=(a_call,),
    rules=("tools.arguments_empty",),
)
async def no_arguments(trial: Trial) -> Outcome:
    """Ask for a call, or force one, of a tool that has no parameters."""
    # The request of `tools.text` is enough for a pass.
    shared = await replace(trial, evidence={}).ask(BEFORE_CALL.prompt(trial))
    if not shared.failure and has_whole_calls(shared) and shared.calls[0].parsed == {}:
        return honoured("arguments_empty", await trial.treat(shared.prompt))
    for tool in _BARE_TOOLS:
        reply = await _invite(trial, f"{tool.description}.", tool)
        if reply.calls and not reply.ran_out and not (arguments := reply.calls[0]).parsed:
            if arguments.parsed is None:
                return broken("arguments_not_object", reply, text=arguments.arguments)
            return honoured("arguments_empty", reply)
    if reply.calls:
        return inconclusive("arguments_made_up", reply)
    return await why_not_called(trial, reply, without_tools(reply.prompt))


@feature(
    "tools.escaping",
    "Do quotes, slashes and Unicode survive in arguments?",
    replace(
        OFFERED,
        what="quotes or Unicode in arguments",
        shows=lambda answer: any("\\" in each.arguments or not each.arguments.isascii() for each in answer.turn.calls),
    ),
    Confirmation.ANSWER,
    impact="File paths, code and non-English text reach the tool damaged, or the arguments do not parse.",
    remedy="Validate arguments before the tool runs.",
    fix="Pass the arguments on as the model wrote them, escaped once.",
    needs=(a_call,),
)
async def escaping(trial: Trial) -> Outcome:
    """Ask the model to copy a text with special characters into an argument, and compare what arrives.

    If it cannot, an enum forces a simpler text.
    """
    copied = simple_tool("save_note", "Save a note", "text")
    forced = Tool("save_note", "Save a note", object_of(text={"type": "string", "enum": [_MILD]}), strict=True)
    for text, tool in (*((text, copied) for text in _AWKWARD), (_MILD, forced)):
        ask = f"Save a note with exactly this text: {text}"
        refused = tool is forced and (await trial.ask(trial.prompt(ask, CALL_TOKENS, tools=(forced,)))).failure
        if (arguments := _arguments(reply := await _invite(trial, ask, copied if refused else tool))) is None:
            continue
        got = str(next(iter(arguments.values()), ""))
        if text in got:
            return honoured("text_survives", reply, text=text)
        if is_damaged(text, got):
            if (await outcome_of(intact, trial, "unicode")).verdict is Verdict.IGNORED:
                raise lacking(intact.id)
            return altered("text_damaged", reply, text=text, got=got)
    return inconclusive("text_not_copied", reply)


def is_damaged(text: str, got: str) -> bool:
    """Changes that a server makes and a model does not: a second escaping, or a wrong or lossy encoding."""
    lossy = (text.encode("ascii", errors).decode() for errors in ("replace", "ignore", "backslashreplace"))
    twice = (json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    return got in (*lossy, *twice, text.encode().decode("latin-1")) or "\ufffd" in got
