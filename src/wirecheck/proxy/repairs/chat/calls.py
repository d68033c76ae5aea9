"""Tool calls, whole or in fragments, in the shape that SDKs join and read."""

from dataclasses import dataclass, field
from itertools import pairwise
from secrets import token_hex
from typing import Any

from wirecheck.proxy.repairs.chat.request import Plan
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.jsontext import as_dict, as_int, as_str, as_text
from wirecheck.wire.toolcalls import CallDraft, CallJoiner, tool_call

Json = dict[str, Any]


@dataclass
class _Call:
    index: int
    sent: list[str] = field(default_factory=list)
    """The arguments as the client has them."""
    held: list[str] = field(default_factory=list)
    """Fragments that may each repeat the one before, or may be a nested object that begins like its parent."""


class CallRepair:
    """For the calls of one choice."""

    def __init__(self, plan: Plan, log: RepairLog) -> None:
        self._plan, self._log = plan, log
        self._joiner = CallJoiner()
        self._calls: dict[CallDraft, _Call] = {}
        self._names: dict[CallDraft, int] = {}
        self._ids: set[str] = set()

    def whole(self, call: Json, *, cut: bool) -> Json:
        function = self._open(call, "custom" if call.get("custom") else "function")
        if call.get("custom"):
            return call
        arguments = function.get("arguments")
        if not isinstance(arguments, str) and self._log.use("tool-arguments"):
            function["arguments"] = arguments = as_text(arguments)
        if not cut and not as_text(arguments).strip() and self._takes_nothing(as_str(function.get("name"))):
            function["arguments"] = "{}"
        return call

    def fragments(self, given: list[Json]) -> list[Json]:
        return [repaired for fragment in given for repaired in self._fragment(fragment)]

    def rest(self, *, cut: bool) -> list[Json]:
        """What the client still lacks when the choice ends."""
        rest = self._release(final=True)
        for draft, call in self._calls.items():
            empty = draft.type == "function" and not "".join(call.sent).strip()
            if empty and not cut and self._takes_nothing("".join(draft.name_pieces)):
                rest.append(_arguments(call, "{}"))
        return rest

    def _fragment(self, fragment: Json) -> list[Json]:
        log, draft = self._log, self._joiner.add(fragment)
        opens, earlier = draft not in self._calls, []
        if opens and not (draft.id or draft.name_pieces or draft.pieces):
            return [] if log.use("tool-fields") else [fragment]
        if opens:
            earlier = self._release(final=False)
            self._calls[draft] = _Call(len(self._calls))
            body = self._open(fragment, draft.type)
        else:
            body = self._continue(fragment, draft)
        call, self._names[draft] = self._calls[draft], len(draft.name_pieces)
        if as_int(fragment.get("index")) != call.index and log.use("tool-index"):
            fragment["index"] = call.index
        if draft.type == "function":
            given = body.get("arguments")
            piece = self._new_part(call, as_text(given))
            if piece != given and (opens or given is not None) and (call.held or log.use("tool-arguments")):
                body["arguments"] = piece
        return [*earlier, fragment]

    def _open(self, call: Json, kind: str) -> Json:
        identifier = call.get("id")
        if (not as_str(identifier) or identifier in self._ids) and self._log.use("tool-id"):
            call["id"] = f"call_{token_hex(12)}"
        self._ids.add(as_text(call.get("id")))
        if call.get("type") != kind and self._log.use("tool-fields"):
            call["type"] = kind
        return self._body(call, kind)

    def _continue(self, fragment: Json, draft: CallDraft) -> Json:
        body = self._body(fragment, draft.type)
        if fragment.get("id") is not None and self._log.use("tool-id"):
            del fragment["id"]
        if fragment.get("type", draft.type) != draft.type and self._log.use("tool-fields"):
            del fragment["type"]
        repeats_name = body.get("name") is not None and len(draft.name_pieces) == self._names[draft]
        if repeats_name and self._log.use("tool-fields"):
            del body["name"]
        return body

    def _body(self, call: Json, kind: str) -> Json:
        if not isinstance(call.get(kind), dict) and self._log.use("tool-fields"):
            call[kind] = {}
        return as_dict(call.get(kind))

    def _new_part(self, call: _Call, piece: str) -> str:
        if not piece or not self._log.allows("tool-arguments"):
            call.sent += [piece] if piece else []
            return piece
        if call.held or (call.sent and piece.startswith(call.sent[0]) and self._may_repeat(call, piece)):
            call.held.append(piece)
            return ""
        call.sent.append(piece)
        return piece

    @staticmethod
    def _may_repeat(call: _Call, piece: str) -> bool:
        return call.sent[0].lstrip().startswith("{") and piece.startswith("".join(call.sent))

    def _release(self, *, final: bool) -> list[Json]:
        """Held fragments are read in the way that gives JSON."""
        released = []
        for call in self._calls.values():
            if not call.held:
                continue
            sent, rest = "".join(call.sent), "".join(call.held)
            growing = all(later.startswith(before) for before, later in pairwise(call.held))
            if not _is_object(sent + rest):
                if not final and not (growing and _is_object(call.held[-1])):
                    continue
                if growing and self._log.use("tool-arguments"):
                    rest = call.held[-1].removeprefix(sent)
            call.held, call.sent = [], [sent + rest]
            released += [_arguments(call, rest)] if rest else []
        return released

    def _takes_nothing(self, name: str) -> bool:
        """Where arguments are required, `{}` would hide that they were lost."""
        schema = self._plan.functions.get(name)
        return schema is not None and not schema.get("required") and self._log.use("tool-arguments")


def _arguments(call: _Call, text: str) -> Json:
    return {"index": call.index, "function": {"arguments": text}}


def _is_object(text: str) -> bool:
    return tool_call("", "", text).parsed is not None


def listed_calls(message: Json, log: RepairLog) -> list[Json]:
    """A message's or a delta's calls, with `tool_calls` made a list of objects or taken away."""
    given = message.get("tool_calls")
    if given is None:
        return []
    calls = [call for call in (given if isinstance(given, list) else [given]) if isinstance(call, dict)]
    if (not calls or calls != given) and log.use("tool-fields"):
        set_calls(message, calls)
    return calls


def set_calls(message: Json, calls: list[Json]) -> None:
    if calls:
        message["tool_calls"] = calls
    else:
        message.pop("tool_calls", None)


def as_function_call(message: Json, calls: list[Json]) -> None:
    """The legacy form has room for the first call only."""
    message.pop("tool_calls", None)
    first = [as_dict(call.get("function")) for call in calls if not call.get("index")]
    if first:
        name = "".join(as_str(part.get("name")) for part in first)
        arguments = "".join(as_text(part.get("arguments")) for part in first)
        message["function_call"] = ({"name": name} if name else {}) | {"arguments": arguments}
