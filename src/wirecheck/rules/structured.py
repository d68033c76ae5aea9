"""Rules that hold an answer against the format that its request demanded."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from wirecheck.rules.asked import answers, finished_answers, has_hidden_context, stop_strings
from wirecheck.rules.opt_ins import asks_for_raw_text
from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.apis.anthropic.dialect import output_format
from wirecheck.wire.apis.responses.assembler import item_text
from wirecheck.wire.jsontext import as_dict, as_str, parse_json
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.reading import Reading
from wirecheck.wire.schema import contradicts_itself, schema_errors
from wirecheck.wire.thinking import without_thinking

# `structured.schema_impossible` takes the place of other rules' hits, and so needs their words too.
_NOT_JSON = {
    "whole": "`{format}` was requested, but the text is {text:q}",
    "cut": "`{format}` was requested, but the text begins {text:q}",
}
_IN_REASONING = {"empty_content": "`content` is empty, and the reasoning is {reasoning:q}"}
_MISSES_SCHEMA = {"answer": "{problem}"}
_NOT_AN_OBJECT = {"not_an_object": "the answer is {value:json}, not an object"}
CALL_MISSES_SCHEMA = {"call": "in a call of {name:q}, {problem}"}
CALL_NOT_JSON = {"unparsed": "the arguments of {name:q} are {arguments:q}"}

NOT_JSON = declare(
    "structured.not_json",
    ERROR,
    "JSON was required, but the answer is not JSON",
    "With `json_object` or `json_schema`, an answer that ends normally must be valid JSON, with no fence or prose "
    "around it.",
    "Parse defensively and retry, or force a tool call.",
    "Constrain the output or refuse with 400.",
    summary=_NOT_JSON,
    needs="structured.json_schema|structured.non_strict",
    reads_content=True,
)
IN_REASONING = declare(
    "structured.in_reasoning",
    ERROR,
    "The requested JSON is in the reasoning, and `content` is empty",
    "The format was enforced from the first token, so the model never closed its reasoning.",
    "Turn reasoning off for such requests.",
    "Apply the format only after the reasoning.",
    summary=_IN_REASONING,
    needs="structured.json_schema|structured.non_strict",
    reads_content=True,
)
SEVERAL_MESSAGES = declare(
    "structured.several_messages",
    WARNING,
    "JSON was required, but the answer comes in several messages",
    "The SDKs' `output_text` joins every message of a response, and the joined text is not one JSON value.",
    "Parse the last message alone.",
    "Send one message, or mark the others `phase: commentary`.",
    summary="{messages} messages contain an answer; the first is {first:q}",
    modes="responses*",
    needs="structured.json_schema@responses|structured.json_schema@responses-stream",
)
STRICT_VIOLATED = declare(
    "structured.strict_violated",
    ERROR,
    "The answer does not match its strict schema",
    "With `strict: true` the server, not the model, guarantees the match.",
    "Validate every answer yourself.",
    "Enforce the schema, and refuse keywords that cannot be enforced.",
    summary=_MISSES_SCHEMA,
    needs="structured.json_schema|structured.non_strict",
    reads_content=True,
)
SCHEMA_MISSED = declare(
    "structured.schema_missed",
    WARNING,
    "The answer is JSON, but not of the form asked for",
    "Without `strict: true` a schema is only a hint, so the model may be the cause.",
    "Set `strict: true`, and validate every answer yourself.",
    "Apply a schema without `strict` too.",
    summary=_MISSES_SCHEMA | _NOT_AN_OBJECT,
    needs="structured.json_schema|structured.non_strict",
    reads_content=True,
)
SCHEMA_IMPOSSIBLE = declare(
    "structured.schema_impossible",
    NOTE,
    "No value can match the request's schema, but an answer came anyway",
    "The schema contradicts itself, so the answer does not show whether the server enforces a valid schema.",
    "Correct the schema.",
    "Refuse such a schema with 400.",
    summary=_NOT_JSON | _IN_REASONING | _MISSES_SCHEMA | _NOT_AN_OBJECT | CALL_MISSES_SCHEMA | CALL_NOT_JSON,
    needs="structured.json_schema|structured.non_strict",
    reads_content=True,
)

_PROSE = re.compile(r'\s*+[^-{\["0-9tfn<]')


def demanded_format(reading: Reading) -> dict[str, Any]:
    """The format is empty unless the request demands JSON."""
    request = reading.request
    demanded = as_dict(request.get("response_format") if reading.chat else as_dict(request.get("text")).get("format"))
    if reading.anthropic:
        demanded = output_format(request) | {"strict": True}
    return demanded if demanded.get("type") in ("json_object", "json_schema") else {}


@examines(Scope.RESPONSES)
def one_message(reading: Reading) -> Iterator[Hit]:
    if not reading.response or len(reading.response.output) < 2 or not demanded_format(reading):
        return
    # What comes before a tool's work, or calls itself commentary, is not the answer.
    last = takewhile(lambda item: item.get("type") in ("message", "reasoning"), reversed(reading.response.output))
    texts = [text for item in last if item.get("phase") != "commentary" and (text := item_text(item).strip())]
    if len(texts) > 1:
        yield SEVERAL_MESSAGES.hit("$.output", messages=len(texts), first=texts[-1])


@examines(Scope.ANSWER)
def format_kept(reading: Reading) -> Iterator[Hit]:
    if not (demanded := demanded_format(reading)) or stop_strings(reading.request):
        return
    spec = as_dict(demanded.get("json_schema")) or demanded
    yield from unless_impossible(spec.get("schema"), list(_departures(reading, demanded["type"], spec)))


def unless_impossible(schema: object, hits: list[Hit]) -> list[Hit]:
    """The server is not to blame for missing a schema that nothing can meet."""
    if hits and contradicts_itself(schema):
        return [hit._replace(rule=SCHEMA_IMPOSSIBLE) for hit in hits]
    return hits


def _departures(reading: Reading, kind: str, spec: dict[str, Any]) -> Iterator[Hit]:
    for path, choice in answers(reading):
        # Even a cut answer shows that it never was going to be JSON. A tag may open the model's reasoning.
        if choice.finish_reason == "length" and _PROSE.match(choice.text) and not reading.request.get("tools"):
            yield NOT_JSON.hit_as("cut", path, format=kind, text=choice.text)
    for path, choice in finished_answers(reading):
        if choice.tool_calls or choice.function_call or choice.finish_reason == "tool_calls":
            continue
        # Earlier messages of a response are commentary on the way to the answer.
        text = item_text(reading.response.output[-1]) if reading.response and reading.response.output else choice.text
        if reading.anthropic and has_hidden_context(reading.request) and reading.anthropic.content:
            text = as_str(reading.anthropic.content[-1].get("text"))
        if asks_for_raw_text(reading.request):
            text = without_thinking(text)
        try:
            value = parse_json(text)
        except LimitExceeded:
            continue
        except ValueError:
            # With no finish reason, JSON that was cut cannot be told from bad JSON.
            if reading.streamed and not choice.finish_reason and not _PROSE.match(text):
                continue
            if not text.strip() and choice.reasoning.lstrip().startswith(("{", "[")):
                yield IN_REASONING.hit_as("empty_content", path, reasoning=choice.reasoning)
            else:
                yield NOT_JSON.hit_as("whole", path, format=kind, text=text)
            continue
        if kind == "json_object":
            if not isinstance(value, dict):
                yield SCHEMA_MISSED.hit_as("not_an_object", path, value=value)
        elif problems := schema_errors(spec.get("schema", True), value):
            rule = STRICT_VIOLATED if spec.get("strict") is True else SCHEMA_MISSED
            yield rule.hit_as("answer", path, problem=problems[0])
