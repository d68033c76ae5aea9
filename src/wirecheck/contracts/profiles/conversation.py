"""Writes the requests of a conversation as a client would, from its sketch and from what the server has said."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import cycle, islice, takewhile
from typing import Any

from wirecheck.contracts.profiles.sketching import PROSE, REASONING, Body, items_key, kind_of
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.prompts import FILLER
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import CHAT
from wirecheck.wire.prompt import Prompt, Tool
from wirecheck.wire.toolcalls import ToolCall

# Common words, each one token in any large vocabulary, and about as long as those of English prose.
_WORDS = "the green river runs past the small house and over the stone road into the quiet valley".split()  # noqa: SIM905
_WORD_LENGTH = sum(len(word) + 1 for word in _WORDS) / len(_WORDS)
_OPENING = ("system", "developer", "user", "additional_tools")
_RESULTS = ("tool", "function_call_output")
_OUTPUT_FORMATS = ("json_object", "json_schema")


def filled(value: Any, *, full: bool = False) -> Any:
    """With prose of our own: as long as the client's, or else a few words."""
    if isinstance(value, dict):
        return {key: filled(inner, full=full) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, full=full) for inner in value]
    if isinstance(value, str) and (found := PROSE.fullmatch(value)):
        return " ".join([FILLER, *islice(cycle(_WORDS), _words_in(int(found[1])) * full)])
    return value


def extra_words(value: object) -> int:
    """How many more words it has at full size."""
    if isinstance(value, str):
        return _words_in(int(found[1])) if (found := PROSE.fullmatch(value)) else 0
    return sum(map(extra_words, as_list(value) or as_dict(value).values()))


def _words_in(characters: int) -> int:
    return max(0, round((characters - len(FILLER)) / _WORD_LENGTH))


def declaration(tool: object) -> Body:
    return as_dict(as_dict(tool).get("function")) or as_dict(tool)


def with_text(item: Body, text: str, part: int = -1) -> Body:
    """In place of its text, or of one part of that."""
    key = "output" if "output" in item else "content"
    if parts := [*as_list(item.get(key))]:
        parts[part] = as_dict(parts[part]) | {"text": text}
    return item | {key: parts or text}


class Conversation:
    def __init__(self, request: Body, sends_back: Collection[str] = ()) -> None:
        self.request, self._sends_back = request, sends_back
        self.key = items_key(request)
        given = request.get(self.key)
        self._is_text = isinstance(given, str)
        self._items = [{"role": "user", "content": given}] if self._is_text else [*map(as_dict, as_list(given))]
        self._opening = list(takewhile(lambda item: kind_of(item) in _OPENING, self._items))
        self._is_chat = self.key == "messages"

    def _first(self, *kinds: str, calls: bool = False) -> Body:
        later = self._items[len(self._opening) :]
        return next((item for item in later if _kind(item) in kinds and bool(item.get("tool_calls")) == calls), {})

    @property
    def follows_up(self) -> bool:
        return bool(self._first("assistant"))

    @property
    def returns_results(self) -> bool:
        return bool(self._first(*_RESULTS))

    @cached_property
    def tools(self) -> list[Body]:
        return [*map(as_dict, as_list(self.request.get("tools")))]

    @cached_property
    def functions(self) -> list[Body]:
        return [tool for tool in self.tools if tool.get("type") == "function"]

    @property
    def tool_without_arguments(self) -> str:
        bare = (
            each for each in map(declaration, self.functions) if not as_dict(each.get("parameters")).get("properties")
        )
        return as_str(next(bare, {}).get("name"))

    def declared(self, tool: Tool = WEATHER) -> Body:
        """A tool of ours, written as the client writes its own."""
        model = self.functions[0]
        style = as_dict(declaration(model).get("parameters"))
        kept = {
            key: style[key] for key in ("$schema", "additionalProperties") if isinstance(style.get(key), str | bool)
        }
        own = {"name": tool.name, "description": tool.description, "parameters": {**kept, **(tool.parameters or {})}}
        if declaration(model).get("strict"):
            own["parameters"] = as_dict(own["parameters"]) | {"additionalProperties": False}
        return model | ({"function": declaration(model) | own} if "function" in model else own)

    def offering(self, tool: Tool = WEATHER) -> list[Body]:
        """The client's tools and one of ours, which the model can be asked to call."""
        return [*(each for each in self.tools if declaration(each).get("name") != tool.name), self.declared(tool)]

    def start(self, question: str) -> list[Body]:
        """The opening, and each later item of a form that no live turn will have."""
        live = [self._first("assistant"), self._first("assistant", calls=True), self._first("user")]
        ours = (*_RESULTS, "function_call", "item_reference", REASONING)
        others = [
            item
            for item in self._items[len(self._opening) :]
            if item not in live and kind_of(item) not in ours and not item.get("tool_calls")
            if not (kind_of(item) == "assistant" and item.get("id"))
        ]
        if others or not self._opening or kind_of(self._opening[-1]) != "user":
            return self.asking([*self._opening, *others], question)
        return [*self._opening[:-1], with_text(self._opening[-1], question)]

    def asking(self, items: Sequence[Body], question: str) -> list[Body]:
        users = [item for item in self._items if kind_of(item) == "user"] or [{"role": "user"}]
        return [*items, _renumbered(with_text(self._first("user") or users[-1], question), len(items))]

    def answered(self, items: Sequence[Body], reply: Reply) -> list[Body]:
        """With the reply's text as the assistant's turn."""
        model, text = self._first("assistant") or {"role": "assistant"}, reply.text or FILLER
        if self._is_chat:
            return [*items, with_text(model, text) | self._returned(_as_message(reply))]
        live = next((item for item in _output(reply) if kind_of(item) == "assistant"), {})
        if kind_of(model) == "item_reference":
            return [*items, *self._thoughts(reply), model | {"id": live.get("id")}]
        return [*items, *self._thoughts(reply), _under_live_id(with_text(model, text), live)]

    def after_calls(self, items: Sequence[Body], reply: Reply | None, calls: Sequence[ToolCall]) -> list[Body]:
        """With the calls and a result for each. Without a reply, the calls are made up."""
        ids = [call.id for call in calls]
        ids = ids if all(ids) and len(set(ids)) == len(ids) else [f"call_{len(items)}0{n:06}" for n in range(len(ids))]
        sent = [{"name": call.name, "arguments": json.dumps(call.parsed or {})} for call in calls]
        result = self._first(*_RESULTS) or ({"role": "tool"} if self._is_chat else {"type": "function_call_output"})
        results = [
            _renumbered(with_text(result | ({} if self._is_chat else {"output": result.get("output")}), FILLER), at)
            | {"tool_call_id" if self._is_chat else "call_id": identifier}
            | ({"name": call.name} if "name" in result else {})
            for at, (identifier, call) in enumerate(zip(ids, calls, strict=True), len(items))
        ]
        if self._is_chat:
            model = self._first("assistant", calls=True) or {"role": "assistant", "tool_calls": [{"type": "function"}]}
            live = _as_message(reply) if reply else {}
            each = as_dict(as_list(model["tool_calls"])[0])
            each = each | self._returned(as_dict(next(iter(as_list(live.get("tool_calls"))), {})))
            made = [each | {"id": name, "function": function} for name, function in zip(ids, sent, strict=True)]
            return [*items, model | self._returned(live) | {"tool_calls": made}, *results]
        model = self._first("function_call") or {"type": "function_call"}
        model = {key: value for key, value in model.items() if key != "namespace"}
        lives = [item for item in _output(reply) if kind_of(item) == "function_call"] + [{}] * len(calls)
        made = [
            _under_live_id(model, live) | self._returned(live) | function | {"call_id": name}
            for name, function, live in zip(ids, sent, lives, strict=False)
        ]
        return [*items, *self._thoughts(reply), *made, *results]

    def _returned(self, live: Body) -> Body:
        return {key: live[key] for key in self._sends_back if key in live}

    def _thoughts(self, reply: Reply | None) -> Iterator[Body]:
        model = self._first(REASONING)
        for live in _output(reply) if REASONING in self._sends_back else ():
            if kind_of(live) == REASONING and "item_reference" in map(kind_of, (model, self._first("assistant"))):
                yield {"type": "item_reference", "id": live.get("id")}
            elif kind_of(live) == REASONING:
                nulls = dict.fromkeys({"content"} & set(model))
                yield nulls | {key: value for key, value in live.items() if key != "status" or key in model}

    def body(self, items: Sequence[Body], **fields: Any) -> Body:
        """Still a sketch. A field that is given as None is taken out."""
        given = items[0]["content"] if self._is_text and len(items) == 1 else [*items]
        body = self.request | {self.key: given} | fields
        lost = {key for key, value in fields.items() if value is None}
        if self.tools and not body.get("tools"):
            lost |= {"tools", "tool_choice", "parallel_tool_calls"}
        return {key: value for key, value in body.items() if key not in lost}

    @property
    def output_format(self) -> str:
        given = self.request.get("response_format") or as_dict(self.request.get("text")).get("format")
        return kind if (kind := kind_of(given)) in _OUTPUT_FORMATS else ""

    def freely(self, *, keep_schema: bool = False) -> Body:
        """The changes to its fields that leave the model free to answer as it is asked."""
        changes: Body = {"tool_choice": None} if self.request.get("tool_choice", "auto") != "auto" else {}
        if self.output_format and not (keep_schema and self.output_format == "json_schema"):
            text = {key: value for key, value in as_dict(self.request.get("text")).items() if key != "format"}
            changes |= {"response_format": None, "text": text or None}
        return changes | dict.fromkeys({"function_call", "logit_bias"} & set(self.request))


def _kind(item: Body) -> str:
    """A reference counts as what it refers to."""
    if kind_of(item) == "item_reference":
        return {"msg": "assistant", "rs": REASONING}.get(as_str(item.get("id")).partition("_")[0], "")
    return kind_of(item)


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
