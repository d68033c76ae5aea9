"""Makes the sketch of a recorded request: every key, type and size as sent, and no word or id of its author's.

A text stays only where its place takes a word of the protocol. Prose and pictures become slots, and an id or a name one
of ours. Whatever else holds text is left out and named, since a value that we made up might rightly be refused.
"""

import base64
import re
import struct
from dataclasses import dataclass, field
from typing import Any

from wirecheck.probes.workload.conversation import THINKING
from wirecheck.probes.workload.sketch import (
    ID_KEYS,
    ID_PREFIX,
    LONGEST_SIDE,
    PROTOCOL_WORDS,
    REASONING,
    SCHEMA_KEYS,
    SCHEMA_KEYWORDS,
    Body,
    is_function,
)
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, to_json_text
from wirecheck.wire.reading import Api
from wirecheck.wire.resending import is_setting, side_effects
from wirecheck.wire.walking import kind_of

WORD = re.compile(r"[A-Za-z$][\w.:-]{0,60}", re.ASCII)

_PROTOCOL_WORD = re.compile(rf"{WORD.pattern}|\d{{1,3}}[smhd]", re.ASCII)
_ESSENTIAL = ("role", "type", "content", "function", "tool_calls", *SCHEMA_KEYS)
_PROSE_KEYS = ("content", "text", "output", "input", "instructions", "system", "description", "title", "refusal")
_OPAQUE = (*ID_KEYS, "user", "safety_identifier", "prompt_cache_key")
_FREE_MAPS = ("metadata", "client_metadata")
_MEDIA_KEYS = ("url", "image_url", "file_data", "data")
_MEDIA_TYPES = ("image/png", "image/jpeg", "application/pdf")
_DATA_URL = re.compile(r"data:[\w/.+-]+;base64,")
# Features test these, with an id or a sample of their own.
_TESTED_APART = ("model", "previous_response_id", "stream")
_MAKEABLE_ITEMS = (
    *("message", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"),
    *("additional_tools", "item_reference", REASONING),
)
_OF_A_TURN = {"role", "content", "name", "tool_calls", "function_call", "refusal", "id", "type", "function", "index"}
_OF_A_TURN |= {"status", "phase", "call_id", "arguments", "namespace", "cache_control"}
_BY_NAME = ("properties", "$defs", "definitions", "dependentSchemas")
_SUBSCHEMAS = {"items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties", "propertyNames"}
_SUBSCHEMAS |= {"if", "then", "else", "contains", "unevaluatedProperties"}
_VALUES = ("enum", "const", "default", "examples", "example")
_PUBLIC = re.compile(
    r"string|number|integer|boolean|object|array|null|https?://json-schema\.org/[\w/#-]{1,40}|date|time|date-time"
    r"|duration|email|hostname|ipv[46]|ur[il]|uri-reference|uuid\d?|regex|binary|byte|base64(?:url)?|password|path"
    r"|float|double|u?int\d{0,2}|json-pointer",
    re.IGNORECASE,
)
"""The types, formats and dialects of schemas."""
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_LONGEST_TEXT, _LONGEST_NAME, _DEEPEST = 9_999_999, 512, 40


class _Private(Exception):
    """A value cannot be written without its author's words."""


@dataclass
class Sketch:
    request: Body = field(default_factory=dict)
    sends_back: set[str] = field(default_factory=set)
    """What the client returns to the server of a turn, beyond its text and calls."""
    untested: set[str] = field(default_factory=set)


def sketch_of(body: Body, api: Api = Api.CHAT, *, keep_names: bool = False) -> Sketch:
    """The names of tools and properties are kept only for a published client."""
    writer = _Writer(api, keep_names)
    for key, value in body.items():
        if key not in _TESTED_APART:
            writer.field(key, value)
    return writer.sketch


class _Writer:
    def __init__(self, api: Api, keep_names: bool) -> None:
        self.sketch = Sketch()
        self._api = api
        self._keep_names = keep_names
        self._in_items = False
        self._standing_for: dict[str, dict[str, int]] = {}

    def field(self, key: str, value: Any) -> None:
        self._in_items = key in ("messages", "input")
        try:
            if not WORD.fullmatch(key):
                raise _Private
            if self._in_items and self._api is Api.EMBEDDINGS:
                value = _inputs(value)
            elif self._in_items and isinstance(value, list):
                value = self._items(value)
            elif key == "tools" and isinstance(value, list):
                if value and not (value := self._each(self._harmless(value), "tools of type")):
                    return
            elif not is_setting(key, value):
                raise _Private
            else:
                value = self._plain(key, value)
            self.sketch.request[key] = value
        except _Private:
            self._leave_out("the field", key)

    def _leave_out(self, what: str, name: str) -> None:
        self.sketch.untested.add(f"{what} {name if WORD.fullmatch(name) else '(its name may be private)'}")

    def _harmless(self, tools: list[Any]) -> list[Any]:
        """Each check would let the server run the others, and pay for that."""
        for tool in (tool for tool in tools if side_effects({"tools": [tool]})):
            self._leave_out("tools of type", kind_of(tool))
        return [tool for tool in tools if not side_effects({"tools": [tool]})]

    def _each(self, values: list[Any], what: str, depth: int = 0) -> list[Any]:
        kept = []
        for value in values:
            try:
                kept.append(self._plain("", value, depth))
            except _Private:
                self._leave_out(what, kind_of(value) or "function")
        return kept

    def _items(self, items: list[Any]) -> list[Body]:
        makeable = []
        for item in map(as_dict, items):
            if (as_str(item.get("type")) or "message") not in _MAKEABLE_ITEMS or side_effects({"input": [item]}):
                self._leave_out("items of type", kind_of(item))
            else:
                makeable.append(self._without_returned(item))
        return self._each(makeable, "a field of the items of type")

    def _without_returned(self, item: Body) -> Body:
        """What the server under test writes is sent back in its place."""
        if kind_of(item) == REASONING or as_str(item.get("id")).startswith("rs_"):
            self.sketch.sends_back.add(REASONING)
            return {key: value if key in ("type", "id", "status") or not value else None for key, value in item.items()}
        if item.get("role") != "assistant" and kind_of(item) != "function_call":
            return item

        def standard(part: Body) -> Body:
            returned = {key for key, value in part.items() if value and key not in _OF_A_TURN}
            self.sketch.sends_back |= set(filter(WORD.fullmatch, returned))
            return {key: value for key, value in part.items() if key not in returned}

        turn = standard(item)
        if calls := [standard(as_dict(call)) for call in as_list(item.get("tool_calls"))]:
            turn["tool_calls"] = calls
        if any(kind_of(block) in THINKING for block in as_list(item.get("content"))):
            self.sketch.sends_back.add(REASONING)
            turn["content"] = [block for block in item["content"] if kind_of(block) not in THINKING] or "Good day."
        return turn

    def _plain(self, key: str, value: Any, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise _Private
        if isinstance(value, dict):
            return self._object(key, value, depth)
        if key in ("annotations", "logprobs", "citations") and isinstance(value, list):
            return []
        if key in ("content", "output") and value and isinstance(value, list):
            return self._each(value, "parts of type", depth + 1) or "<text 20>"
        if isinstance(value, list):
            return [self._plain(key, each, depth + 1) for each in value]
        if isinstance(value, str):
            return self._text(key, value) if value else value
        if key.lower().endswith("id") and not isinstance(value, bool | None):
            raise _Private
        return value

    def _object(self, key: str, value: Body, depth: int) -> Any:
        if key in SCHEMA_KEYS:
            return self._schema(value, depth)
        if key in _FREE_MAPS:
            names = {name: name if name == "user_id" else self._name("key", name) for name in value}
            return {names[name]: self._opaque(str(inner)) for name, inner in value.items()}
        if key == "input":
            # The arguments of a call, in Anthropic's API.
            return {"note": _prose(to_json_text(value)[len('{"note":""}') :] or " ")} if value else {}
        if key != "logit_bias" and not all(map(WORD.fullmatch, value)):
            raise _Private
        if "user_location" in value:
            self._leave_out("the field", "user_location")
        made = {}
        for name in (name for name in value if name not in ("user_location", "definition")):
            try:
                made[name] = self._plain(name, value[name], depth + 1)
            except _Private:
                # A turn, a text or a function is worth testing without one of its fields. Anything else may need it.
                if name in _ESSENTIAL or not (value.keys() & {"role", "text", "tool_use_id"} or is_function(value)):
                    raise
                self._leave_out("the field", name)
        any_text = {"lark": r"start: /[\s\S]+/"}.get(as_str(value.get("syntax")), ".+")
        return made | ({"definition": any_text} if "definition" in value else {})

    def _text(self, key: str, text: str) -> str:
        if (key in PROTOCOL_WORDS and _PROTOCOL_WORD.fullmatch(text)) or (key == "media_type" and text in _MEDIA_TYPES):
            return text
        if key in _PROSE_KEYS:
            return _prose(text)
        if key in _OPAQUE and (key != "id" or self._in_items):
            return self._opaque(text)
        if key in ("stop", "stop_sequences"):
            return self._stop(text)
        if key in ("name", "namespace"):
            return self._name("tool", text)
        if key == "arguments":
            return _prose(text, "json") if text.strip() != "{}" else "{}"
        if key in _MEDIA_KEYS:
            return _media(text)
        if key == "filename":
            return "file.pdf"
        raise _Private

    def _number(self, kind: str, text: str) -> int:
        known = self._standing_for.setdefault(kind, {})
        return known.setdefault(text, len(known) + 1)

    def _opaque(self, text: str) -> str:
        prefix = found[0] if (found := ID_PREFIX.match(text)) else "x"
        return prefix + str(self._number("id", text)).rjust(min(len(text), _LONGEST_NAME) - len(prefix), "0")

    def _stop(self, text: str) -> str:
        """It keeps the white space at its ends, which servers trim or refuse."""
        return text.replace(text.strip(), self._opaque(text.strip())) if text.strip() else text

    def _name(self, kind: str, name: str) -> str:
        """It keeps what servers object to in a name: its capitals, punctuation and length, or that it is a keyword."""
        if self._keep_names or (kind == "field" and name in SCHEMA_KEYWORDS):
            return name
        word = kind.capitalize() if name != name.lower() else kind
        made = f"{word}_{self._number(kind, name)}" + "".join(f"{mark}x" for mark in "-.:/ " if mark in name)
        return made.ljust(min(len(name), _LONGEST_NAME), "x")

    def _schema(self, schema: Any, depth: int) -> Any:
        if depth > _DEEPEST:
            raise _Private
        if isinstance(schema, list):
            return [self._schema(each, depth + 1) for each in schema]
        if not isinstance(schema, dict):
            return self._value(schema)
        made: Body = {}
        for key, value in schema.items():
            if key in _BY_NAME and isinstance(value, dict):
                made[key] = {self._name("field", name): self._schema(each, depth + 1) for name, each in value.items()}
            elif key == "patternProperties":
                made[key] = {"^[a-z]+$": self._schema(next(iter(as_dict(value).values()), {}), depth + 1)}
            elif key in ("required", "propertyOrdering") and isinstance(value, list):
                made[key] = self._fields(value)
            elif key == "dependentRequired":
                made[key] = {self._name("field", name): self._fields(each) for name, each in as_dict(value).items()}
            elif key == "discriminator":
                made[key] = self._discriminator(as_dict(value))
            elif key == "$ref":
                made[key] = self._reference(value)
            elif key in ("description", "title", "pattern") and isinstance(value, str):
                made[key] = "^[a-z0-9_]+$" if key == "pattern" else value and _prose(value)
            elif key in ("type", "format", "$schema") and _is_public(value):
                made[key] = value
            elif key in _VALUES:
                made[key] = self._value(value, counted=True)
            elif key in _SUBSCHEMAS:
                made[key] = self._schema(value, depth + 1)
            else:
                made[key if key in SCHEMA_KEYWORDS else self._name("x-keyword", key)] = self._value(value)
        return made

    def _fields(self, names: object) -> list[str]:
        return [self._name("field", as_str(name)) for name in as_list(names)]

    def _reference(self, target: object) -> str:
        steps = as_str(target).partition("#")[2].split("/")[1:]
        return "/".join(["#", *(step if step.isdecimal() else self._name("field", step) for step in steps)])

    def _discriminator(self, given: Body) -> Body:
        made: Body = {"propertyName": self._name("field", as_str(given.get("propertyName")))}
        if mapping := as_dict(given.get("mapping")):
            made["mapping"] = {self._name("value", name): self._reference(target) for name, target in mapping.items()}
        return made

    def _value(self, value: Any, *, counted: bool = False) -> Any:
        if isinstance(value, list):
            return [self._value(each, counted=counted) for each in value if not isinstance(each, list)]
        if counted and type(value) in (int, float) and not self._keep_names:
            return self._number("number", str(value))
        if isinstance(value, str):
            return value and self._name("value", value)
        return {} if isinstance(value, dict) else value


def _prose(text: str, kind: str = "text") -> str:
    """A few letters outside ASCII make no difference to its size."""
    size, encoded = min(len(text), _LONGEST_TEXT), len(text[:_LONGEST_TEXT].encode(errors="replace"))
    return f"<{kind} {size} {encoded}>" if encoded > size * 1.01 + 8 else f"<{kind} {size}>"


def _inputs(given: object) -> Any:
    """Of a request for embeddings."""
    if isinstance(given, str):
        return _prose(given)
    if not (items := as_list(given)):
        raise _Private
    return f"<tokens {len(items)}>" if as_int(items[0]) is not None else [*map(_inputs, items)]


def _media(text: str) -> str:
    """We can make a PNG, a JPEG and a PDF. A file that is given by its address is none of these."""
    try:
        data = base64.b64decode(_DATA_URL.sub("", text, count=1), validate=True)
        if data.startswith(b"%PDF"):
            return f"<pdf {len(data)}>"
        kind, sides = ("png", struct.unpack(">II", data[16:24])) if data[1:4] == b"PNG" else ("jpeg", _jpeg_sides(data))
    except (ValueError, struct.error):
        raise _Private from None
    if not 0 < min(sides) <= max(sides) <= LONGEST_SIDE:
        raise _Private
    return f"<{kind} {len(data)} {sides[0]}x{sides[1]}>"


def _jpeg_sides(data: bytes) -> tuple[int, int]:
    if not data.startswith(b"\xff\xd8"):
        raise ValueError("not a JPEG")
    at = 2
    while True:
        _, marker, length, _, height, width = struct.unpack_from(">BBHBHH", data, at)
        if marker in _JPEG_FRAMES:
            return width, height
        at += 2 + length


def _is_public(value: object) -> bool:
    return all(_PUBLIC.fullmatch(as_str(each)) for each in (value if isinstance(value, list) else [value]))
