"""The sketch of a request: its keys, types and sizes, with a slot wherever its author's own data stood.

<text N>          N characters of prose
<text N B>        the same, of B bytes in UTF-8
<json N>          a JSON object, as text
<tokens N>        a list of token ids
<png N WxH>       a picture of N bytes; also jpeg, and pdf without the sides
{<repeat>: N, of: [...]}   in a list: these items, N times over
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from wirecheck.experiment.prompts import FILLER
from wirecheck.probes.messages.media import picture_or_document
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, to_json_text
from wirecheck.wire.reading import Api
from wirecheck.wire.walking import Node, Path, kind_of, walk

Body = dict[str, Any]

REPEAT = "<repeat>"
REASONING = "reasoning"
TEXTS = ("text", "json")
MEDIA = ("png", "jpeg", "pdf")
LONGEST_SIDE = 8_192
SMALL_SIDES = (224, 224)
ID_PREFIX = re.compile(r"(?:msg|fco?|call|rs|ctco?|at|toolu)_")
ID_KEYS = ("id", "call_id", "tool_call_id", "tool_use_id")
SCHEMA_KEYS = ("parameters", "schema", "input_schema")
SCHEMA_KEYWORDS = frozenset(
    """$schema $id $ref $defs $comment $anchor definitions type properties patternProperties additionalProperties
    unevaluatedProperties propertyNames required dependentRequired dependentSchemas minProperties maxProperties items
    prefixItems contains minItems maxItems uniqueItems anyOf oneOf allOf not if then else enum const default examples
    example title description format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf nullable deprecated readOnly writeOnly discriminator contentEncoding contentMediaType strict
    propertyOrdering""".split()  # noqa: SIM905
)
PROTOCOL_WORDS = frozenset(
    """type role status phase tool_choice function_call mode include modalities effort reasoning_effort summary context
    verbosity service_tier truncation reasoning_format prompt_cache_retention ttl execution syntax search_content_types
    search_context_size detail display keep encoding_format input_type""".split()  # noqa: SIM905
)
"""The fields whose value is a word of the protocol, and never the user's."""

_SLOT = re.compile(r"<(text|json|tokens|png|jpeg|pdf) (\d{1,9})(?: ([1-9]\d{0,4})x([1-9]\d{0,4})| (\d{1,9}))?>")
_JSON_FRAME = '{{"note":"{}"}}'
_FIRST_TOKEN = 1_000


class Slot(NamedTuple):
    path: Path
    place: str
    kind: str
    size: int
    sides: tuple[int, int] = SMALL_SIDES
    wide: float = 0
    """How many bytes each character of a text takes beyond one."""

    @property
    def encoded_size(self) -> int:
        return round(self.size * (1 + self.wide))

    def at_size(self, size: int) -> str:
        """Returns the slot as it is written, for a text of that size."""
        encoded = f" {self._replace(size=size).encoded_size}" if self.wide else ""
        return f"<{self.kind} {size}{encoded}>"

    @property
    def in_a_tool(self) -> bool:
        return "tools" in self.path or "functions" in self.path

    @property
    def in_a_schema(self) -> bool:
        return any(key in self.path for key in SCHEMA_KEYS)

    @property
    def room(self) -> int:
        """The characters of prose that it holds at its real size."""
        return self.size - len(_JSON_FRAME.format("")) if self.kind == "json" else self.size

    def holding(self, text: str) -> str:
        return _JSON_FRAME.format(text) if self.kind == "json" else text

    def picture(self, *, size: int = 0, sides: tuple[int, int] = SMALL_SIDES) -> str:
        """Returns a data URL, or bare base64 where the API names the type apart."""
        url = picture_or_document(self.kind, sides, size, label=str(self.path))
        return url.partition(",")[2] if self.path[-1] == "data" else url


def slot_at(node: Node) -> Slot | None:
    if not isinstance(node.value, str) or not (found := _SLOT.fullmatch(node.value)):
        return None
    sides = (min(int(found[3]), LONGEST_SIDE), min(int(found[4]), LONGEST_SIDE)) if found[3] else SMALL_SIDES
    wide = max(0, int(found[5]) / max(1, int(found[2])) - 1) if found[5] else 0
    return Slot(node.path, node.place, found[1], int(found[2]), sides, wide)


def slots_in(sketch: object, *kinds: str) -> list[Slot]:
    return [slot for node in walk(sketch) if (slot := slot_at(node)) and (not kinds or slot.kind in kinds)]


def by_place(slots: list[Slot]) -> list[list[Slot]]:
    places: dict[str, list[Slot]] = {}
    for slot in slots:
        places.setdefault(slot.place, []).append(slot)
    return list(places.values())


def filled(sketch: Body, given: Mapping[Path, object] | None = None) -> Body:
    """Returns a request that can be sent. A slot for which nothing is given gets the least that will do."""
    values = {slot.path: (given or {}).get(slot.path) or _least(slot) for slot in slots_in(sketch)}
    body: Body = _mapped(sketch, (), lambda path, value: values.get(path, value))
    return body


def token_ids(count: int, first: int = 0) -> list[int]:
    return [_FIRST_TOKEN + (first + at) % _FIRST_TOKEN for at in range(count)]


def _least(slot: Slot) -> object:
    if slot.kind in MEDIA:
        return slot.picture()
    return token_ids(2) if slot.kind == "tokens" else slot.holding(FILLER)


def _mapped(value: Any, path: Path, change: Callable[[Path, Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(inner, (*path, key), change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_mapped(inner, (*path, at), change) for at, inner in enumerate(value)]
    return change(path, value)


def unfolded(value: Any) -> Any:
    """Writes out each repeat."""
    if isinstance(value, dict):
        return {key: unfolded(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    items: list[Any] = []
    for item in value:
        if REPEAT in as_dict(item):
            once = unfolded(as_list(item.get("of")))
            items += [_renamed(each, number) for number in range(_times(item)) for each in once]
        else:
            items.append(unfolded(item))
    return items


def _times(repeat: Body) -> int:
    return max(0, as_int(repeat[REPEAT]) or 0)


def _renamed(item: Any, number: int) -> Any:
    """An id, or the name of a tool, may stand in a request only once. Both keep their length if they can."""
    is_tool = "description" in str(item) or any(key in str(item) for key in SCHEMA_KEYS)

    def change(path: Path, value: Any) -> Any:
        if not number or not isinstance(value, str):
            return value
        if is_tool and path in (("name",), ("function", "name")):
            return f"r{number}_{value}"[: max(len(value), 16)]
        if path and path[-1] in ID_KEYS:
            prefix = found[0] if (found := ID_PREFIX.match(value)) else ""
            mark, rest = f"r{number}r", value.removeprefix(prefix)
            return prefix + mark + rest[min(len(mark), max(0, len(rest) - 4)) :]
        return value

    return _mapped(item, (), change)


def extent(value: object) -> tuple[int, int]:
    """Returns how many values a sketch stands for, and how many characters or bytes, without unfolding it."""
    if isinstance(value, str):
        return 1, int(found[2]) if (found := _SLOT.fullmatch(value)) else len(value)
    times = _times(value) if isinstance(value, dict) and REPEAT in value else 1
    inner = [extent(each) for each in as_list(value) or as_dict(value).values()]
    return times * (1 + sum(values for values, _ in inner)), times * sum(size for _, size in inner)


def traits(sketch: object) -> set[str]:
    """Returns each thing in it that a server could refuse, whatever its size, name or position."""
    return {f"{node.place}={_label(node)}" for node in walk(sketch) if node.path}


def is_named_like_a_keyword(node: Node) -> bool:
    """A server that takes a keyword out of schemas may take a property of that name along."""
    return node.place.endswith("properties.*") and node.path[-1] in SCHEMA_KEYWORDS


def _label(node: Node) -> str:
    value = node.value
    if is_named_like_a_keyword(node):
        return f"named {node.path[-1]}"
    if isinstance(value, dict | list):
        return type(value).__name__ if value else "empty"
    if node.key == "id" and (prefix := ID_PREFIX.match(as_str(value))):
        return prefix[0]
    if isinstance(value, bool | None) or value == "" or node.key in PROTOCOL_WORDS:
        return to_json_text(value)
    slot = slot_at(node)
    return slot.kind if slot and slot.kind not in TEXTS else type(value).__name__


def items_key(body: Body) -> str:
    return "messages" if "messages" in body else "input"


def declaration(tool: object) -> Body:
    return as_dict(as_dict(tool).get("function")) or as_dict(tool)


def schema_key(tool: object) -> str:
    return "input_schema" if "input_schema" in declaration(tool) else "parameters"


def is_function(tool: object) -> bool:
    return kind_of(tool) == "function" or "input_schema" in as_dict(tool)


def blocks_of(item: object) -> Iterator[Body]:
    return map(as_dict, as_list(as_dict(item).get("content")))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Reference:
    """What the recorded replies always had."""

    fields: Mapping[str, str] = field(default_factory=dict)
    """By place in the reply: `name:type` for each field that always held a value, `name?:type` for the others."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """The same, for the fields whose loss only warns."""
    had: tuple[str, ...] = ()
    """`text`, `calls` or both."""
    sums: tuple[str, ...] = ()
    """The ways in which the counts added up."""
    longest_answer: int = 0
    longest_arguments: int = 0
    cached_tokens: int = 0
    dimensions: int = 0


@dataclass(frozen=True, eq=False)
class Workload:
    api: Api
    request: Body
    """A sketch."""
    sends_back: tuple[str, ...] = ()
    """What the client returns to the server of a turn, beyond its text and calls."""
    headers: Mapping[str, str] = field(default_factory=dict)
    size: int = 0
    """Of the recorded body, in bytes."""
    replies: Reference = field(default_factory=Reference)

    @cached_property
    def whole(self) -> Body:
        body: Body = unfolded(self.request)
        return body

    @cached_property
    def digest(self) -> str:
        """A stored result is about this workload only if it has the same."""
        more = (dict(self.headers), self.size, vars(self.replies))
        return digest(
            [self.request, *more] if self.headers or self.size or self.replies != Reference() else self.request
        )
