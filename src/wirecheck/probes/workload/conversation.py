"""Writes the requests of a conversation as a client would, from its sketch and from what the server has said."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.prompts import FILLER
from wirecheck.experiment.validity import without_unpaired
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.probes.workload.sketch import (
    MEDIA,
    REASONING,
    Body,
    blocks_of,
    declaration,
    is_function,
    items_key,
    schema_key,
    slots_in,
)
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.modes import CHAT
from wirecheck.wire.prompt import Prompt, Tool
from wirecheck.wire.reading import Api
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.walking import Path, kind_of, removed, value_at

OPENING = ("system", "developer", "user", "additional_tools")
THINKING = ("thinking", "redacted_thinking")
_RESULTS = ("tool", "function_call_output")
_FORMAT_PATHS: tuple[Path, ...] = (
    ("response_format",),
    ("text", "format"),
    ("output_config", "format"),
    ("output_format",),
)
LONG_NAME = 32
SOME_TEXT = "<text 20>"


class Conversation:
    def __init__(self, api: Api, request: Body, sends_back: Collection[str] = ()) -> None:
        """`request` is a sketch with no repeat in it."""
        self.api, self.request, self.sends_back = api, request, sends_back
        self.key = items_key(request)
        given = request.get(self.key)
        self._is_text = isinstance(given, str)
        self._items = [{"role": "user", "content": given}] if self._is_text else [*map(as_dict, as_list(given))]
        self._opening = list(takewhile(lambda item: turn_of(item) in OPENING, self._items))

    def _first(self, *kinds: str, calls: bool = False) -> Body:
        """Returns how the client writes a later turn of that kind."""
        later = self._items[len(self._opening) :]
        return _bare(next((item for item in later if turn_of(item) in kinds and _has_calls(item) == calls), {}))

    @property
    def follows_up(self) -> bool:
        return bool(self._first("assistant"))

    @property
    def relies_on_storing(self) -> bool:
        """Whether the client sends back what only a stored response can explain."""
        return REASONING in self.sends_back or "item_reference" in map(kind_of, self._items)

    @property
    def returns_results(self) -> bool:
        return bool(self._first(*_RESULTS))

    @cached_property
    def tools(self) -> list[Body]:
        """One of each that differ in more than their names."""
        tools: dict[str, Body] = {}
        for tool in map(as_dict, as_list(self.request.get("tools"))):
            tools.setdefault(to_json_text(declaration(tool) | {"name": ""}), tool)
        return list(tools.values())

    @cached_property
    def functions(self) -> list[Body]:
        return [tool for tool in self.tools if is_function(tool)]

    @property
    def tool_without_arguments(self) -> str:
        bare = (each for each in self.functions if not value_at(declaration(each), (schema_key(each), "properties")))
        return as_str(declaration(next(bare, {})).get("name"))

    def declared(self, tool: Tool = WEATHER) -> Body:
        """Returns a tool of ours, written as the client writes its own."""
        model = {key: value for key, value in _bare(self.functions[0]).items() if key != "defer_loading"}
        style = as_dict(declaration(model).get(schema_key(model)))
        schema = {
            key: style[key] for key in ("$schema", "additionalProperties") if isinstance(style.get(key), str | bool)
        }
        schema |= tool.parameters or {}
        if declaration(model).get("strict"):
            schema["additionalProperties"] = False
        own = {"name": tool.name, "description": tool.description, schema_key(model): schema}
        return model | ({"function": declaration(model) | own} if "function" in model else own)

    def offering(self) -> list[Body]:
        """Returns the client's tools and one of ours, which the model can be asked to call.

        Its name has what gateways change in the client's names, and may forget to change back.
        """
        names = [as_str(declaration(each).get("name")) for each in self.functions]
        name = "getWeather" if any(each != each.lower() for each in names) else WEATHER.name
        name += "".join(f"{mark}now" for mark in "-.:/" if any(mark in each for each in names))
        if (longest := max(map(len, names))) > LONG_NAME:
            name = f"{name}{'_right_now' * longest}"[:longest]
        others = (each for each in self.tools if declaration(each).get("name") != name)
        return [*others, self.declared(replace(WEATHER, name=name))]

    def history(self, signed_like: Reply | None = None) -> list[Body]:
        """Returns every recorded turn that can be made up, ending in a text of the user's.

        Servers want their own reasoning back within a running turn, so made-up calls stand only in earlier turns.
        Some want it with every call, and get that of `signed_like`.
        """
        items = without_unpaired([*_made_up(self._items)])
        if signed_like:
            items = [self._signed(item, _as_message(signed_like)) for item in items]
        last = items[-1] if items else {}
        if turn_of(last) == "user" and slots_in(last, "text"):
            return items
        was_asked = len(items) > len(self._opening) or "user" in map(turn_of, items)
        if was_asked and turn_of(last) not in ("assistant", "user"):
            items.append({"role": "assistant", "content": SOME_TEXT})
        return self.asking(items, SOME_TEXT)

    def _signed(self, item: Body, live: Body) -> Body:
        if not item.get("tool_calls"):
            return item
        of_call = self._returned(as_dict(next(iter(as_list(live.get("tool_calls"))), {})))
        return item | self._returned(live) | {"tool_calls": [as_dict(each) | of_call for each in item["tool_calls"]]}

    def start(self, question: str) -> list[Body]:
        """A system turn after the question stays there. Anthropic allows no user's turn after it."""
        opening = [_without_media(item) for item in self._opening]
        asks = [position for position, item in enumerate(opening) if kind_of(item) == "user"]
        if not asks:
            return self.asking(opening, question)
        opening[asks[-1]] = with_text(opening[asks[-1]], question)
        return opening

    def asking(self, items: Sequence[Body], question: str) -> list[Body]:
        users = [_bare(item) for item in self._items if turn_of(item) == "user"] or [{"role": "user"}]
        return [*items, _renumbered(with_text(self._first("user") or users[-1], question), len(items))]

    def answered(self, items: Sequence[Body], reply: Reply) -> list[Body]:
        """Adds the reply's text as the assistant's turn."""
        model, text = self._first("assistant") or {"role": "assistant"}, reply.text or FILLER
        if self.api is Api.CHAT:
            return [*items, with_text(model, text) | self._returned(_as_message(reply))]
        if self.api is Api.ANTHROPIC:
            return [*items, {"role": "assistant", "content": [*self._thinking(reply), {"type": "text", "text": text}]}]
        live = next((item for item in _output(reply) if kind_of(item) == "assistant"), {})
        if kind_of(model) == "item_reference":
            return [*items, *self._thoughts(reply), model | {"id": live.get("id")}]
        model = self._after_thoughts(model, reply)
        return [*items, *self._thoughts(reply), _under_live_id(with_text(model, text), live)]

    def _after_thoughts(self, model: Body, reply: Reply | None) -> Body:
        """OpenAI takes reasoning back only beside the id of the next item. A recording without any cannot show that."""
        needs_id = any(self._thoughts(reply)) and not self._first(REASONING)
        return model | {"id": ""} if needs_id else model

    def after_calls(self, items: Sequence[Body], reply: Reply | None, calls: Sequence[ToolCall]) -> list[Body]:
        """Adds the calls, and a result for each. Without a reply, the calls are made up."""
        ids = [call.id for call in calls]
        if not all(ids) or len(set(ids)) < len(ids):
            ids = [f"call_{len(items)}0{number:06}" for number in range(len(ids))]
        by_id = dict(zip(ids, calls, strict=True))
        if self.api is Api.ANTHROPIC:
            return [*items, *self._anthropic_round(reply, by_id)]
        turn = self._chat_calls(reply, by_id) if self.api is Api.CHAT else self._responses_calls(reply, by_id)
        results = [self._result(name, call, at) for at, (name, call) in enumerate(by_id.items(), len(items))]
        return [*items, *turn, *results]

    def _result(self, identifier: str, call: ToolCall, position: int) -> Body:
        if self.api is Api.CHAT:
            result = (self._first(*_RESULTS) or {"role": "tool"}) | {"tool_call_id": identifier}
        else:
            result = {"type": "function_call_output", "output": None} | self._first(*_RESULTS) | {"call_id": identifier}
        return _renumbered(with_text(result, SOME_TEXT), position) | ({"name": call.name} if "name" in result else {})

    def _chat_calls(self, reply: Reply | None, calls: dict[str, ToolCall]) -> list[Body]:
        model = self._first("assistant", calls=True) or {"role": "assistant", "tool_calls": [{"type": "function"}]}
        each = as_dict(model["tool_calls"][0])
        made = [each | {"id": name, "function": _as_function(call)} for name, call in calls.items()]
        return [self._signed(model | {"tool_calls": made}, _as_message(reply) if reply else {})]

    def _responses_calls(self, reply: Reply | None, calls: dict[str, ToolCall]) -> list[Body]:
        model = self._first("function_call") or {"type": "function_call"}
        model = {key: value for key, value in model.items() if key != "namespace"}
        model = self._after_thoughts(model, reply)
        lives = [item for item in _output(reply) if kind_of(item) == "function_call"] + [{}] * len(calls)
        made = [
            _under_live_id(model, live) | self._returned(live) | _as_function(call) | {"call_id": name}
            for (name, call), live in zip(calls.items(), lives, strict=False)
        ]
        return [*self._thoughts(reply), *made]

    def _anthropic_round(self, reply: Reply | None, calls: dict[str, ToolCall]) -> list[Body]:
        use = _block(self._first("assistant", calls=True), "tool_use")
        result = with_text(_bare(_block(self._first(*_RESULTS), "tool_result")), SOME_TEXT)
        uses = [use | {"id": name, "name": call.name, "input": call.parsed or {}} for name, call in calls.items()]
        return [
            {"role": "assistant", "content": [*self._thinking(reply), *uses]},
            {"role": "user", "content": [result | {"tool_use_id": name} for name in calls]},
        ]

    def _returned(self, live: Body) -> Body:
        return {key: live[key] for key in self.sends_back if key in live}

    def _thinking(self, reply: Reply | None) -> list[Body]:
        message = reply and REASONING in self.sends_back and (reply.unmasked or reply.reading).anthropic
        return [block for block in message.content if kind_of(block) in THINKING] if message else []

    def _thoughts(self, reply: Reply | None) -> Iterator[Body]:
        model = self._first(REASONING)
        for live in _output(reply) if REASONING in self.sends_back else ():
            if kind_of(live) == REASONING and "item_reference" in map(kind_of, (model, self._first("assistant"))):
                yield {"type": "item_reference", "id": live.get("id")}
            elif kind_of(live) == REASONING:
                nulls = dict.fromkeys({"content"} & set(model))
                yield nulls | {key: value for key, value in live.items() if key != "status" or key in model}

    def body(self, items: Sequence[Body], **fields: Any) -> Body:
        """Returns a sketch. A field that is given as None is taken out."""
        given = items[0]["content"] if self._is_text and len(items) == 1 else [*items]
        body = self.request | {self.key: given} | fields
        lost = {key for key, value in fields.items() if value is None}
        if self.tools and not body.get("tools"):
            lost |= {"tools", "tool_choice", "parallel_tool_calls"}
        return {key: value for key, value in body.items() if key not in lost}

    @cached_property
    def _format_path(self) -> Path:
        paths = (path for path in _FORMAT_PATHS if kind_of(value_at(self.request, path)).startswith("json_"))
        return next(paths, ())

    @property
    def output_format(self) -> Body:
        """Empty where the answer is free text."""
        return as_dict(value_at(self.request, self._format_path)) if self._format_path else {}

    @property
    def output_schema(self) -> Body:
        return as_dict(as_dict(self.output_format.get("json_schema") or self.output_format).get("schema"))

    def freely(self, *, keep_schema: bool = False) -> Body:
        """Returns the changes to its fields that leave the model free to answer as it is asked."""
        choice = self.request.get("tool_choice", "auto")
        changes: Body = {} if "auto" in (choice, kind_of(choice)) else {"tool_choice": None}
        if self.output_format and not (keep_schema and self.output_schema):
            name = str(self._format_path[0])
            changes[name] = removed(self.request, self._format_path).get(name) or None
        return changes | dict.fromkeys({"function_call", "logit_bias", "stop", "stop_sequences"} & set(self.request))


def with_text(item: Body, text: str) -> Body:
    """Puts the text in place of the item's own, or of its last part."""
    key = "output" if "output" in item else "content"
    if parts := [*as_list(item.get(key))]:
        parts[-1] = as_dict(parts[-1]) | {"text": text}
    return item | {key: parts or text}


def turn_of(item: Body) -> str:
    """Returns its kind. A reference counts as what it refers to, and a turn that holds results as a tool's."""
    if kind_of(item) == "item_reference":
        return {"msg": "assistant", "rs": REASONING}.get(as_str(item.get("id")).partition("_")[0], "")
    return "tool" if "tool_result" in map(kind_of, blocks_of(item)) else kind_of(item)


def _has_calls(item: Body) -> bool:
    return bool(item.get("tool_calls")) or "tool_use" in map(kind_of, blocks_of(item))


def _block(item: Body, kind: str) -> Body:
    return next((block for block in blocks_of(item) if kind_of(block) == kind), {"type": kind})


def _without_media(item: Body) -> Body:
    key = "output" if "output" in item else "content"
    if not isinstance(item.get(key), list):
        return item
    parts = [part for part in item[key] if kind_of(part) == "tool_result" or not slots_in(part, *MEDIA)]
    return item | {key: parts or SOME_TEXT}


def _bare(item: Body) -> Body:
    """Without pictures, and without cache markers, of which a request may have only four."""
    item = {key: value for key, value in _without_media(item).items() if key != "cache_control"}
    return item | {"content": [*map(_bare, blocks_of(item))]} if isinstance(item.get("content"), list) else item


def _made_up(items: list[Body]) -> Iterator[Body]:
    """Leaves out what only the server can have written: reasoning, references and the ids of its items."""
    called = {item.get("call_id") for item in items if kind_of(item) == "function_call"}
    for position, item in enumerate(items):
        if kind_of(item) in (REASONING, "item_reference"):
            continue
        if kind_of(item) == "function_call_output" and item.get("call_id") not in called:
            # Its call was in a stored response.
            if not position:
                yield {"role": "user", "content": SOME_TEXT}
            yield {"type": "function_call", "call_id": item.get("call_id"), "name": "tool_1", "arguments": "{}"}
        is_the_servers = kind_of(item) == "assistant" or kind_of(item).endswith("_call")
        yield {key: value for key, value in item.items() if not (is_the_servers and key == "id")}


def _as_function(call: ToolCall) -> Body:
    return {"name": call.name, "arguments": json.dumps(call.parsed or {})}


def _renumbered(item: Body, number: int) -> Body:
    """An id may stand in a request only once."""
    given = as_str(item.get("id"))
    return item | {"id": f"{given[:-4]}9{number:03}"} if given else item


def _under_live_id(item: Body, live: Body) -> Body:
    kept = {key: value for key, value in item.items() if key != "id"}
    return kept | ({"id": live["id"]} if "id" in item and live.get("id") else {})


def _output(reply: Reply | None) -> list[Body]:
    response = reply and (reply.unmasked or reply.reading).response
    return response.output if response else []


def _as_message(reply: Reply) -> Body:
    return as_dict(CHAT.dialect.encode(Prompt((reply.to_send_back.turn,)), "", streamed=False)["messages"][0])
