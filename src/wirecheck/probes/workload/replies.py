"""The recorded replies are the reference: what they always had, the new ones must have.

Replies are walked as plain JSON. A field counts as there if it holds a value anywhere in the reply, since servers cut
their streams into chunks in different ways.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.probes.workload.sketch import Reference
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.usage import reported_usage
from wirecheck.wire.vectors import vectors_in

_OF_THE_APIS = frozenset(
    """id object type created created_at model status role index choices message delta content text refusal annotations
    tool_calls function_call function name arguments call_id input finish_reason stop_reason stop_sequence logprobs
    token logprob top_logprobs output item part response item_id output_index content_index summary_index summary
    sequence_number encrypted_content content_block partial_json thinking signature data embedding usage prompt_tokens
    completion_tokens input_tokens output_tokens total_tokens prompt_tokens_details completion_tokens_details
    input_tokens_details output_tokens_details cached_tokens reasoning_tokens cache_creation_input_tokens
    cache_read_input_tokens""".split()  # noqa: SIM905
)
"""Any other field is a vendor's own, or repeats the request."""
_THE_MODELS_CHOICE = ("refusal", "annotations", "summary", "stop_sequence", "function_call", "tool_calls")
"""Whether these hold a value depends on what the model writes."""
_REPEAT_THE_REQUEST = ("text", "format", "reasoning", "tools", "tool_choice")
_FURTHER_COUNTS = ("cache_creation", "tool_usage", "web_search", "image_gen")
_WITHIN_AN_EXTRA = re.compile(rf"\.(?:{'|'.join((*_REPEAT_THE_REQUEST, *_FURTHER_COUNTS))})(?:[.\[]|$)")
_USERS_DATA = ("input", "embedding")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,60}", re.ASCII)
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}
_NOTHING = "null"
_DONE = "[DONE]"
"""The end of a stream counts as a field of it."""
ROOT = "reply"
SUMS = {
    "total": "the total is not the input plus the output",
    "cached": "the cached tokens are not within the input",
    "reasoning": "the reasoning tokens are not within the output",
    "unit_length": "a vector does not have the length 1",
}

Fields = dict[str, dict[str, set[str]]]
"""By place, the types of each field."""


def fields_of(reading: Reading) -> Fields:
    fields: Fields = defaultdict(lambda: defaultdict(set))
    # Chat's lists hold one kind of thing. Only the first fragment of a call is unlike the others.
    by_kind = reading.api in (Api.RESPONSES, Api.ANTHROPIC)
    for _, document in reading.documents:
        root = _with_kind(ROOT, document, by_kind) if reading.streamed and by_kind else ROOT
        for place, found in _objects(document, root, by_kind):
            for name, value in found.items():
                if _NAME.fullmatch(name):
                    fields[place][name].add(_type_of(name, value))
    if any(event.is_done for event in reading.events):
        fields[ROOT][_DONE].add("string")
    return fields


def _objects(value: object, place: str, by_kind: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, _with_kind(place, item, by_kind), by_kind)
    elif isinstance(value, dict):
        yield place, value
        for name, inner in value.items():
            # The keys of any other object may be the user's.
            is_known = name in _OF_THE_APIS or _WITHIN_AN_EXTRA.fullmatch(f".{name}")
            if is_known and name not in _USERS_DATA:
                has_kinds = by_kind and isinstance(inner, dict) and name in ("item", "part", "delta", "content_block")
                own = f"{place}.{name}"
                yield from _objects(inner, _with_kind(own, inner, True) if has_kinds else own, by_kind)


def _with_kind(place: str, value: object, by_kind: bool) -> str:
    if place.endswith("delta.tool_calls") and as_dict(value).get("id"):
        return f"{place}[first]"
    kind = as_str(as_dict(value).get("type")) if by_kind else ""
    return f"{place}[{kind if _NAME.fullmatch(kind) else ''}]"


def _type_of(name: str, value: object) -> str:
    if name == "embedding" and isinstance(value, str):
        return "list"  # Whether base64 is honoured has a row of its own.
    return _NOTHING if value in (None, [], {}) else _TYPES.get(type(value), _NOTHING)


def _is_standard(name: str, kind: str) -> bool:
    """A Responses object repeats the request's format under `text`."""
    return name in _OF_THE_APIS and (name, kind) != ("text", "object")


def sums_in(reading: Reading) -> dict[str, bool]:
    """Returns whether each sum holds that the reply has the counts for."""
    given = reported_usage(reading.usage.raw if reading.usage else {})
    inputs, outputs, sums = given.input_tokens, given.output_tokens, {}
    if given.total_tokens is not None and inputs is not None:
        sums["total"] = given.total_tokens == inputs + (outputs or 0)
    if given.cached_tokens and inputs is not None and reading.api is not Api.ANTHROPIC:
        sums["cached"] = given.cached_tokens <= inputs
    if given.reasoning_tokens and outputs is not None:
        sums["reasoning"] = given.reasoning_tokens <= outputs
    if vectors := vectors_in(reading):
        sums["unit_length"] = all(math.isclose(math.hypot(*vector), 1, abs_tol=0.02) for vector in vectors)
    return sums


class FieldTally:
    """Gathers what the replies of one mode have."""

    def __init__(self) -> None:
        self._types: Fields = defaultdict(lambda: defaultdict(set))
        self._always_there: dict[str, set[str]] = {}
        self._always_held: dict[str, set[str]] = {}

    def add(self, reading: Reading) -> None:
        for place, fields in fields_of(reading).items():
            held = {name for name, types in fields.items() if types != {_NOTHING} and name not in _THE_MODELS_CHOICE}
            self._always_there[place] = self._always_there.get(place, set(fields)) & set(fields)
            self._always_held[place] = self._always_held.get(place, held) & held
            for name, types in fields.items():
                self._types[place][name] |= types

    def written(self, *, extras: bool) -> dict[str, str]:
        """Returns `Reference.fields` or `Reference.extras`. Places that have the same fields share a line."""
        places: dict[str, list[str]] = defaultdict(list)
        for place, fields in self._types.items():
            by_type: dict[str, list[str]] = defaultdict(list)
            for name, types in fields.items():
                kinds = sorted(types - {_NOTHING})
                is_extra = not kinds or bool(_WITHIN_AN_EXTRA.search(place))
                is_extra |= not all(_is_standard(name, kind) for kind in kinds)
                is_held, is_there = name in self._always_held[place], name in self._always_there[place]
                if is_extra and extras and is_there:
                    by_type["|".join(kinds if is_held else [*kinds, _NOTHING])].append(name)
                elif not (is_extra or extras):
                    by_type["|".join(kinds)].append(name if is_held else f"{name}?")
            if by_type:
                places["; ".join(f"{' '.join(names)}: {kind}" for kind, names in by_type.items())].append(place)
        return {" ".join(names): line for line, names in places.items()}


class Expected(NamedTuple):
    place: str
    name: str
    types: frozenset[str]
    always: bool


def expected_in(lines: Mapping[str, str]) -> Iterator[Expected]:
    """Raises ValueError on a line that `FieldTally.written` would not write."""
    for places, line in lines.items():
        for group in line.split(";"):
            names, _, kinds = group.partition(":")
            types = frozenset(kind.strip() for kind in kinds.split("|"))
            if not types <= {*_TYPES.values(), _NOTHING}:
                raise ValueError(f"write `NAMES: TYPE`, with a type such as string, not `{group.strip()}`")
            for place in places.split():
                yield from (Expected(place, name.rstrip("?"), types, name[-1] != "?") for name in names.split())


def differences(reply: Reply, lines: Mapping[str, str]) -> list[str]:
    """Returns each field that the reply lacks, or has with another type, in words."""
    fields, found = fields_of(reply.reading), []
    expected = list(expected_in(lines))
    for place, name, types, always in expected:
        if place not in fields:
            continue
        where, has = _shown(f"{place}.{name}"), fields[place].get(name, set())
        if other := sorted(has - types - {_NOTHING}):
            found.append(f"{where} is {other[0]}, not {' or '.join(sorted(types))}")
        elif always and not has & types and not (name == "content" and reply.calls):
            found.append(f"{where} is {'null or empty' if has else 'missing'}")
    known = {each.place for each in expected}
    for place in fields:
        is_unknown = place.endswith("[]") and place not in known
        if is_unknown and reply.reading.api is not Api.CHAT and any(each.startswith(place[:-1]) for each in known):
            found.append(f"{_shown(place)}.type is missing")
    return found


def _shown(place: str) -> str:
    """An event is shown by its type."""
    return re.sub(rf"^{ROOT}(?:\.|\[([^\]]+)\])", lambda found: found[1] or "", place)


def broken_sums(reply: Reply, reference: Reference) -> list[str]:
    return [SUMS[name] for name, holds in sums_in(reply.reading).items() if not holds and name in reference.sums]


def unseen(replies: list[Reply], reference: Reference) -> list[str]:
    """Returns the outermost places and fields that the recorded replies had, and that these gave no occasion for."""
    seen = [fields_of(reply.reading) for reply in replies]
    missing = []
    for place, name, _, always in expected_in(reference.fields):
        here = [fields[place] for fields in seen if place in fields]
        if not here:
            missing.append(place)
        elif not always and not any(each.get(name, set()) - {_NOTHING} for each in here):
            missing.append(f"{place}.{name}")
    outermost = (each for each in missing if not any(each.startswith((f"{other}.", f"{other}[")) for other in missing))
    return [_shown(each) for each in dict.fromkeys(outermost)]
