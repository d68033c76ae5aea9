"""How the request that reached the upstream differs in meaning from the one that the client sent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wirecheck.gateway.conversation import conversation_differences
from wirecheck.gateway.differences import Disparity, Kind, kind_of, same
from wirecheck.gateway.other_fields import HINTS, THINKING, field_differences, holds, meaningful, unmatched
from wirecheck.gateway.schemas import schema_differences
from wirecheck.wire.apis.dialect import Body, Dialect
from wirecheck.wire.jsontext import as_dict, as_str, to_json_text
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Message, OutputFormat, Prompt, Tool
from wirecheck.wire.reading import Api

_DEFAULTS: dict[str, object] = {
    **dict.fromkeys(("limit", "seed", "stop", "logit_bias", "effort", "user", "previous_id", "forced_tool")),
    **dict.fromkeys(("presence_penalty", "frequency_penalty", "top_logprobs"), 0),
    **dict.fromkeys(("temperature", "top_p", "n"), 1),
    "logprobs": False,
    "store": False,
    "tool_choice": "auto",
    "parallel_calls": True,
}
"""Every setting of a prompt, with the value that says nothing."""
_NAMES = {
    "limit": "max_tokens",
    "effort": "reasoning effort",
    "previous_id": "previous_response_id",
    "forced_tool": "tool_choice by name",
    "parallel_calls": "parallel_tool_calls",
}
_CHANCE_LENGTH = len("false")
"""So short a value may stand in another field by chance."""
_PLAIN = Prompt((Message("user", "Hi"),), limit=16)


class RequestComparison:
    def __init__(self, client: Dialect, sent: Body, upstream: Dialect, arrived: Body) -> None:
        self.client, self.upstream, self.bodies = client, upstream, (sent, arrived)
        self.translated = client is not upstream
        self.sent, self.arrived = client.decode(sent, with_forms=False), upstream.decode(arrived, with_forms=False)
        fields = meaningful(client.unread(sent)), meaningful(upstream.unread(arrived))
        self.lost, self.spare = unmatched(*fields, self.translated)
        """The other fields that one side alone has. A step that explains one takes it out."""

    def differences(self) -> list[Disparity]:
        flags = [each for each in self.lost if each.name == "is_error"]
        self.lost = [each for each in self.lost if each not in flags]
        failed = [as_str(each.holder.get("tool_use_id")) for each in flags]
        found = [*conversation_differences(self.sent, self.arrived, self.upstream.api, failed)]
        if any(each.subject.endswith("media") or each.kind is Kind.LOST for each in found):
            self.lost = [each for each in self.lost if each.name not in HINTS]
        found = [*self._with_foreign_blocks(found)]
        return [
            *found,
            *self._of_output(),
            *self._of_tools(),
            *self._of_thinking(),
            *self._of_settings(),
            *self._of_stream(),
            *field_differences(self.lost, self.spare, self.client.api, self.upstream.api),
        ]

    def passes_on_the_inexpressible(self) -> bool:
        """Whether a value that the upstream's API lacks arrived as it was sent, for the upstream to refuse."""
        values = {field: _setting(self.sent, field) for field in _DEFAULTS}
        kept = {field: value for field, value in values.items() if same(value, _setting(self.arrived, field))}
        return not self._can_express(**{field: value for field, value in kept.items() if value is not None})

    def _with_foreign_blocks(self, found: list[Disparity]) -> Iterator[Disparity]:
        """What seems lost may have arrived in a block that the upstream's API does not have."""
        for each in found:
            block = holds((it for it in self.spare if it.is_object), each.before) if each.kind is Kind.LOST else None
            if block:
                self.spare.remove(block)
                yield Disparity("request.block", Kind.CHANGED, block.name, each.before, block.value)
            else:
                yield each

    def _can_express(self, **settings: Any) -> bool:
        return not self.translated or MODES[self.upstream.api].expresses(_PLAIN.but(**settings))

    def _of_output(self) -> Iterator[Disparity]:
        old, new = self.sent.output, self.arrived.output
        offered = {tool.name for tool in self.sent.tools}
        if old and not new and (tool := next((each for each in self.arrived.tools if each.name not in offered), None)):
            # A forced tool is the older way to ask Anthropic for JSON.
            is_forced = tool.name == self.arrived.forced_tool
            if is_forced or same(tool.parameters, old.schema):
                self.arrived = self.arrived.but(tools=tuple(each for each in self.arrived.tools if each is not tool))
                new = OutputFormat(tool.parameters if old.schema else None, old.strict)
            if is_forced:
                self.arrived = self.arrived.but(forced_tool=None)
            elif new:
                yield Disparity("request.output_schema", Kind.MOVED, "into an optional tool", old.schema, tool.name)
        if old and new and old.schema is not None and new.schema is not None:
            found = [*schema_differences("request.output_schema", old.schema, new.schema)]
            if old.strict != new.strict:
                found.append(_of_strict("output format", old.strict, new.strict))
        elif old and not new and (holder := holds(self.spare, old.schema)):
            self.spare.remove(holder)
            found = [
                Disparity("request.output_schema", Kind.MOVED, holder.place, old.schema, {holder.place: old.schema})
            ]
        elif old != new:
            before, after = (each and (each.schema or "any JSON object") for each in (old, new))
            found = [Disparity("request.setting", kind_of(old, new), "output format", before, after)]
        else:
            found = []
        if found and not self._can_express(output=old):
            yield replace(found[0], kind=Kind.INEXPRESSIBLE, name="this output format")
        else:
            yield from found

    def _of_tools(self) -> Iterator[Disparity]:
        spare = {tool.name: tool for tool in self.arrived.tools}
        missing = [tool for tool in self.sent.tools if tool.name not in spare]
        for tool in self.sent.tools:
            if other := spare.pop(tool.name, None):
                yield from self._of_tool(tool, other)
        for tool in missing:
            if other := next((each for each in spare.values() if each.description == tool.description), None):
                del spare[other.name]
                yield Disparity("request.tool", Kind.CHANGED, "name", tool.name, other.name, is_minor=True)
                yield from self._of_tool(tool, other)
            else:
                yield Disparity(
                    "request.tool", Kind.LOST, "functions" if "functions" in self.bodies[0] else "tools", tool.name
                )
        kinds = [each for each in self.lost if each.is_object and "tool" in each.name]
        for name in spare:
            # A tool of a kind that the upstream lacks may rightly become functions.
            stem = name.rpartition("__")[2].rpartition(".")[2]
            if source := next((each for each in kinds if stem in to_json_text(each.value)), None):
                self.lost = [each for each in self.lost if each is not source]
                yield Disparity("request.tool_kind", Kind.UNCOMPARED, f"{source.name} as a function", None, name)
            else:
                yield Disparity("request.tool", Kind.INVENTED, "function", None, name, is_minor=not self.sent.tools)

    def _of_tool(self, old: Tool, new: Tool) -> Iterator[Disparity]:
        if old.description != new.description:
            before, after = old.description or None, new.description or None
            yield Disparity("request.tool", kind_of(before, after), "description", before, after, before is None)
        found = [*schema_differences("request.tool_schema", old.parameters, new.parameters)]
        if old.strict != new.strict:
            found.append(_of_strict("tool", old.strict, new.strict))
        if found and old.strict and not self._can_express(tools=(old,)):
            yield replace(found[0], kind=Kind.INEXPRESSIBLE, name="this strict tool")
        else:
            yield from found

    def _of_thinking(self) -> Iterator[Disparity]:
        """Each API asks for thinking in its own terms, and Anthropic then wants a higher limit and no temperature."""
        lost, spare = ([each for each in side if each.name in THINKING] for side in (self.lost, self.spare))
        old, new = self.sent.effort, self.arrived.effort
        if self.client.api is Api.ANTHROPIC and self.translated and lost and not (spare or new):
            # Without an effort, the upstream does as it likes, which may be what was asked.
            self.lost = [each for each in self.lost if each not in lost]
            is_minor = as_dict(lost[0].value).get("type") != "enabled"
            yield Disparity("request.setting", Kind.LOST, "thinking", {"thinking": lost[0].value}, None, is_minor)
        elif self.translated and (lost or old) and (spare or (new and lost)):
            self.lost = [each for each in self.lost if each not in lost]
            self.spare = [each for each in self.spare if each not in spare]
            self.arrived = self.arrived.but(effort=old)
            if self.upstream.api is Api.ANTHROPIC:
                limit = min(self.sent.limit or 0, self.arrived.limit or 0) or None
                self.arrived = self.arrived.but(limit=limit, temperature=self.sent.temperature)
            before, after = ({each.name: each.value for each in side} for side in (lost, spare))
            asked, got = _thinks(before, old), _thinks(after, new)
            # A model that cannot stop thinking is rightly given its least effort.
            is_least = (got and new == "low") or (old is not None and old == new and not spare)
            if {asked, got} == {True, False} and not is_least:
                yield Disparity("request.thinking", Kind.CHANGED, "", before or old, after or {"effort": new})
            else:
                name = "the amount of thinking"
                yield Disparity("request.setting", Kind.UNCOMPARED, name, before or old, after or new)

    def _of_settings(self) -> Iterator[Disparity]:
        for field in _DEFAULTS:
            before, after, name = _setting(self.sent, field), _setting(self.arrived, field), _NAMES.get(field, field)
            if same(before, after) or self._is_needed(field, before, after):
                continue
            holder = holds(self.spare, before) if after is None else None
            if holder and (len(to_json_text(before)) > _CHANCE_LENGTH or field.partition("_")[0] in holder.name):
                self.spare.remove(holder)
                if field != "user":
                    yield Disparity(f"request.{field}", Kind.CHANGED, name, {name: before}, {holder.name: before})
                continue
            kind, old, new = kind_of(before, after), *(None if it is None else {name: it} for it in (before, after))
            if before is not None and not self._can_express(**{field: before}):
                kind = Kind.INEXPRESSIBLE
                name = name if field in self.upstream.lacks else f"{name} {to_json_text(before)}"
            is_minor = field == "user" or (field == "store" and not after)
            subject = f"request.{field}" if kind is Kind.CHANGED else "request.setting"
            yield Disparity(subject, kind, name, old, new, is_minor)

    def _is_needed(self, field: str, before: object, after: Any) -> bool:
        """Whether the upstream's API demands this change, or it has no effect."""
        if field == "limit" and before is None:
            return self.upstream.api is Api.ANTHROPIC
        if field == "limit":
            return isinstance(before, int) and before < self.upstream.least_limit and after == self.upstream.least_limit
        if field in ("parallel_calls", "tool_choice") and not self.sent.tools:
            return True
        if field == "parallel_calls":
            return self.sent.tool_choice == "none"
        # The gateway itself stores what a client of Responses asks it to.
        return field == "store" and self.translated and self.client.api is Api.RESPONSES

    def _of_stream(self) -> Iterator[Disparity]:
        old, new = (bool(body.get("stream")) for body in self.bodies)
        if old and not new:
            yield Disparity("request.stream", Kind.LOST, "stream", {"stream": True}, None, is_minor=True)
        asked, passed_on = (as_dict(body.get("stream_options")).get("include_usage") for body in self.bodies)
        is_wanted = asked or not old or self.client.api is not Api.CHAT
        if new and is_wanted and self.upstream.api is Api.CHAT and not passed_on:
            yield Disparity("request.usage", Kind.LOST, "include_usage", "a request whose reply has token counts")


def _setting(prompt: Prompt, field: str) -> object:
    value = getattr(prompt, field)
    if field == "stop" and isinstance(value, str):
        return (value,)
    if field == "tool_choice" and prompt.forced_tool:
        return None
    return None if same(value, _DEFAULTS[field]) or value == {} else value


def _thinks(fields: Body, effort: str | None) -> bool | None:
    """Whether a request turns thinking on or off. None where it does not say."""
    for name, value in fields.items():
        for key, switch in (value if isinstance(value, dict) else {name: value}).items():
            if key in ("enabled", "enable_thinking") and isinstance(switch, bool):
                return switch
            if (name, key) == ("thinking", "type"):
                return bool(switch != "disabled")
    effort = effort or as_dict(fields.get("reasoning")).get("effort")
    return None if effort in (None, "minimal") else effort != "none"


def _of_strict(name: str, before: bool, after: bool) -> Disparity:
    kind = Kind.LOST if before else Kind.INVENTED
    return Disparity("request.strict", kind, name, {"strict": before}, {"strict": after})
