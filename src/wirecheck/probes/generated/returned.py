"""The unusual values on their way out: in text, in a call's arguments, and in structured output."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from string import ascii_lowercase
from typing import Any, NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Probe, feature, outcome_of
from wirecheck.experiment.outcome import Outcome, altered, honoured, lacking, skipped
from wirecheck.experiment.prompts import to_copy, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes import structured
from wirecheck.probes.generated.values import VALUES
from wirecheck.probes.tools.arguments import escaping, strict
from wirecheck.probes.tools.kit import a_call
from wirecheck.probes.witness.counting import answer_tokens
from wirecheck.wire.answer import Answer
from wirecheck.wire.jsontext import as_dict, parse_json
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import OutputFormat, Prompt, Tool
from wirecheck.wire.run import ResultId
from wirecheck.wire.schemawords import Schema, object_of
from wirecheck.wire.vocabulary import Verdict

_NUMBER = 7
"""Beside the strings, since some servers turn every value into one."""
_WHAT = {"number": "a number"} | {name: value.what for name, value in VALUES.items()}
_KEYS = dict(zip(_WHAT, ascii_lowercase, strict=False))
_TEXTS: dict[str, object] = {_KEYS["number"]: _NUMBER} | {_KEYS[n]: each.start + each.end for n, each in VALUES.items()}
_IN_ENUM = {_NUMBER, *(value.start + value.end for value in VALUES.values() if value.in_enum)}
_PLAIN = "k"
_CONTROL_TOKEN = "control_token"
_WITHOUT_TOKEN = {key: text for key, text in _TEXTS.items() if key != _KEYS[_CONTROL_TOKEN]}
_TOKENS_EACH, _TOKENS_BESIDE = 16, 32


class _Outlet(NamedTuple):
    probe_id: str
    lead: str
    """The start of the message that dictates the values."""
    shape: Callable[[Prompt, Schema], Prompt]
    read: Callable[[Answer], Mapping[str, Any]]
    bound_by: Probe | None = None
    """Where this feature is honoured, the server and not the model makes a value match its enum."""

    def write(self, prompt: Prompt, texts: Mapping[str, object]) -> Prompt:
        fields = {
            key: {"type": "integer" if text == _NUMBER else "string"} | ({"enum": [text]} if text in _IN_ENUM else {})
            for key, text in texts.items()
        }
        dictated = " ".join(map(_dictated, texts.items()))
        return self.shape(prompt.but(messages=(user(self.lead + dictated),)), object_of(**fields))

    def use(self, name: str) -> Use:
        key = _KEYS[name]

        def remove(prompt: Prompt) -> Prompt:
            asked = prompt.messages[-1].text if prompt.messages else ""
            is_in = asked.startswith(self.lead) and _dictated((key, _TEXTS[key])) in asked
            return self.write(prompt, _in_text(asked) | {key: _PLAIN}) if is_in else prompt

        return Use(
            _WHAT[name],
            lambda prompt: self.write(prompt, {key: _TEXTS[key]}),
            remove,
            lambda answer: self.read(answer).get(key) == _TEXTS[key],
        )


def _dictated(field: tuple[str, object]) -> str:
    return "{}={}".format(*field) if field[1] == _NUMBER else '{}="{}"'.format(*field)


def _in_text(text: str) -> dict[str, object]:
    found = re.finditer(r'\b(\w)=(?:"(.*?)"|(\d)\b)', text, re.DOTALL)
    return {each[1]: int(each[3]) if each[3] else each[2] for each in found}


def _text(answer: Answer) -> str:
    return answer.candidates[0].text if answer.candidates else ""


def _in_json(answer: Answer) -> Mapping[str, Any]:
    with suppress(ValueError):
        return as_dict(parse_json(_text(answer)))
    return {}


_TEXT = _Outlet(
    "messages.values_returned", to_copy(""), lambda prompt, _: prompt, lambda answer: _in_text(_text(answer))
)
_ARGUMENTS = _Outlet(
    "tools.values_returned",
    "Call save_values with ",
    lambda prompt, schema: prompt.but(tools=(Tool("save_values", "Save", schema, strict=True),)),
    lambda answer: next((call.parsed or {} for call in answer.turn.calls), {}),
    strict,
)
_OUTPUT = _Outlet(
    "structured.values_returned",
    "Give an object with ",
    lambda prompt, schema: prompt.but(output=OutputFormat(schema, strict=True)),
    _in_json,
    structured.json_schema,
)


def _bundles(channel: _Outlet, trial: Trial) -> list[Mapping[str, object]]:
    """A real model may take the control token for the end of its prompt, and lose the values beside it.

    Once the token has not come back from a bundle in one mode, the other modes leave it out at once.
    """
    earlier = (trial.context.outcomes.get(ResultId(channel.probe_id, _CONTROL_TOKEN, name)) for name in MODES)
    if any(outcome and outcome.evidence and not outcome.facts.get("in_bundle") for outcome in earlier):
        return [_WITHOUT_TOKEN]
    return [_TEXTS, _WITHOUT_TOKEN]


async def _returned(channel: _Outlet, trial: Trial) -> Outcome:
    key = _KEYS[trial.part]
    text, what = _TEXTS[key], trial.use.what

    async def dictating(texts: Mapping[str, object]) -> Prompt:
        prompt = channel.write(trial.prompt("", _TOKENS_BESIDE + _TOKENS_EACH * len(texts)), texts)
        return prompt.but(tool_choice="required") if prompt.tools and (await trial.needs(a_call)).forced else prompt

    def got(reply: Reply) -> object:
        return None if reply.failure else channel.read(reply.answer).get(key)

    for texts in (each for each in _bundles(channel, trial) if key in each):
        trial.evidence.clear()
        if got(bundle := await trial.ask(await dictating(texts))) == text:
            return honoured("text_survives", bundle, text=str(text), in_bundle=True)
    trial.evidence.clear()

    async def not_copied(alone: Reply | None = None) -> Outcome:
        """Its deciding reply is one that the next mode asks for anyway. If that is the same, so is the model."""
        if alone and trial.part == _CONTROL_TOKEN:
            return skipped("needs_copying", alone)
        return skipped("needs_copying", await trial.ask(await dictating(_WITHOUT_TOKEN)))

    plain = await trial.control(await dictating({"a": _PLAIN}))
    if channel.read(plain.answer).get("a") != _PLAIN:
        return await not_copied()
    is_escaped = channel is _ARGUMENTS and "\\" in json.dumps(text)
    if is_escaped and (await outcome_of(escaping, trial)).differs(escaping.expected):
        raise lacking(escaping.id)
    reply = await trial.treat(await dictating({key: text}), control=await dictating({key: _PLAIN}))
    if (arrived := got(reply)) == text:
        return honoured("text_survives", reply, text=str(text))
    if reply.ran_out or (channel is _ARGUMENTS and not reply.calls and not reply.prompt.tool_choice):
        return await not_copied(reply)
    changed = partial(altered, "value_changed", what=what, text=str(text), got=repr(arrived))
    if (
        channel.bound_by
        and text in _IN_ENUM
        and (await outcome_of(channel.bound_by, trial)).verdict is Verdict.HONOURED
    ):
        return changed(reply, plain)
    if isinstance(arrived, str) and isinstance(text, str):
        # The count below cannot show bad decoding, which would damage the control's reply once more.
        if arrived == text.encode().decode("latin-1"):
            return changed(reply, plain)
        if trial.mode.streamed and "\ufffd" in arrived:
            whole = await trial.in_mode(trial.mode.unstreamed).control(reply.prompt)
            if got(whole) == text:
                return changed(reply, whole)
        # If the very same reply takes fewer tokens when that is what was asked for, the model wrote more than came.
        control = await trial.control(await dictating({key: arrived}))
        is_same = _written(control) == _written(reply)
        if is_same and 0 < (await answer_tokens(trial, control) or 0) < (await answer_tokens(trial, reply) or 0):
            return changed(reply, control)
    return await not_copied(reply)


def _written(reply: Reply) -> object:
    return reply.first.text, [call.arguments for call in reply.calls]


def _declared(where: str, channel: _Outlet, impact: str) -> Probe:
    declare = feature(
        channel.probe_id,
        f"Do unusual values come back unchanged in {where}?",
        {name: channel.use(name) for name in _WHAT},
        impact=impact,
        remedy="Ask the model to encode such values, for example as base64.",
        fix="Pass the model's output on unchanged.",
        acceptable=(),
    )
    method = (
        "Ask the model to copy the values, and force each with an enum where that is allowed. A change counts against "
        "the server only if it enforces the enum, if the token count shows that the model wrote more than arrived, or "
        "if the value is decoded wrongly: as Latin-1, or with U+FFFD only in a stream."
    )
    return replace(declare(partial(_returned, channel)), method=method)


in_text = _declared("text", _TEXT, "Code and markup in an answer reach the user changed.")
in_arguments = _declared("arguments", _ARGUMENTS, "An agent writes files and runs commands with changed content.")
in_output = _declared("structured output", _OUTPUT, "Extracted fields differ from what the model wrote.")
