"""What one reply adds to a soak's figures. The reply itself is then let go."""

from typing import Any, NamedTuple

from wirecheck.experiment.calls import Reply, ReplyState
from wirecheck.rules.asked import has_hidden_context
from wirecheck.rules.structured import NOT_JSON
from wirecheck.soak.timing import Timing, timing_of, written_tokens
from wirecheck.wire.caching import CacheUse
from wirecheck.wire.jsontext import parse_json
from wirecheck.wire.prompt import OutputFormat
from wirecheck.wire.schema import schema_errors, schema_problem
from wirecheck.wire.size import likely_tokens

NO_CALL, BAD_ARGUMENTS, BAD_OUTPUT = "no_call", "bad_arguments", "bad_output"
_NOT_JSON = "the text is not JSON"


class Sample(NamedTuple):
    cause: str
    """Why it is unusable; empty if it is not."""
    rules: tuple[str, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    timing: Timing | None = None
    call_made: bool | None = None
    """None where no call was due."""
    arguments: tuple[str, ...] = ()
    """For each call, how it misses its schema, or nothing."""
    output: str | None = None
    """The same for structured output. None where there is none to judge."""
    cache: CacheUse = CacheUse()

    @property
    def misses(self) -> dict[str, str]:
        """Where a usable reply is not what was asked for, each with its detail."""
        found = {BAD_ARGUMENTS: next(filter(None, self.arguments), ""), BAD_OUTPUT: self.output or ""}
        return {name: detail for name, detail in found.items() if detail} | (
            {NO_CALL: ""} if self.call_made is False else {}
        )


def sample_of(reply: Reply, rules: tuple[str, ...] = (), call_due: bool = False) -> Sample:
    """A reply that its limit cut short shows nothing about schemas, unless it never was going to be JSON."""
    inputs = reply.usage.input_tokens or likely_tokens(reply.exchange.request.body)
    spent = (max(0, inputs), max(0, reply.usage.output_tokens or written_tokens(reply))) if reply.reading.ok else (0, 0)
    if cause := cause_of(reply):
        return Sample(cause, rules, *spent)
    sample = Sample("", rules, *spent, timing_of(reply))
    if reply.ran_out:
        # Text up to the limit, with no call begun, is an answer in place of the call.
        call_made = bool(reply.calls) if call_due and (reply.calls or reply.text) else None
        return sample._replace(call_made=call_made, output=_NOT_JSON if NOT_JSON.id in rules else None)
    asked = reply.prompt.output if not (reply.calls or reply.first.refusal) else None
    return sample._replace(
        call_made=bool(reply.calls) if call_due else None,
        arguments=_arguments(reply),
        output=_output(asked, reply.text) if asked else None,
    )


def cause_of(reply: Reply) -> str:
    if reply.failure:
        return f"http_{reply.status}" if reply.status and not reply.reading.ok else str(reply.reading.end.reason)
    return "empty" if reply.state is ReplyState.EMPTY else ""


def _arguments(reply: Reply) -> tuple[str, ...]:
    """A call is left out where its tool's schema is not at hand, or cannot be used."""
    schemas = {tool.name: dict(tool.parameters or {}) for tool in reply.prompt.tools}
    misses: list[str | None] = []
    for call in (call for call in reply.calls if call.type == "function"):
        if call.name not in schemas:
            misses.append(None if has_hidden_context(reply.reading.request) else f"no tool is named {call.name}")
        elif call.parsed is None:
            misses.append("the arguments are not a JSON object")
        else:
            misses.append(_miss(schemas[call.name], call.parsed))
    return tuple(miss for miss in misses if miss is not None)


def _output(asked: OutputFormat, text: str) -> str | None:
    try:
        value = parse_json(text)
    except ValueError:
        return _NOT_JSON
    return _miss(dict(asked.schema or {"type": "object"}), value)


def _miss(schema: dict[str, Any], value: object) -> str | None:
    """Empty where the value fits, and None where the schema cannot tell."""
    return None if schema_problem(schema, value) else next(iter(schema_errors(schema, value)), "")
