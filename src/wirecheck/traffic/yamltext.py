"""Reads a YAML cassette as plain data: no tag runs code, and nesting and aliases are bounded."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from wirecheck.traffic.damage import NotHttp, UnknownFormat
from wirecheck.traffic.entries import HTTP_FIELDS
from wirecheck.wire.limits import MIB, NESTING, LimitExceeded

VALUES = 300_000
"""Scalars, lists and mappings in one cassette, counting each alias as all that it stands for."""
EXPANDED_BYTES = 128 * MIB

_FIRST_ITEM = re.compile(rb"^(?:http_)?interactions: *\r?\n( *)- ", re.MULTILINE)
_STRING, _MAPPING = "tag:yaml.org,2002:str", "tag:yaml.org,2002:map"


class _Plain(SafeConstructor):
    """Adds the tags that recorders write for ordinary data."""


_Plain.add_constructor("!binary", SafeConstructor.construct_yaml_binary)
_Plain.add_constructor("tag:yaml.org,2002:python/tuple", SafeConstructor.construct_yaml_seq)
for _tag in ("timestamp", "value", "python/unicode", "python/str"):
    _Plain.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def _header_name(constructor: SafeConstructor, kind: str, node: Node) -> str:
    """aiohttp has a class of its own for them, which vcrpy writes as an object."""
    given = _field(node, "args") or node
    if not (kind.endswith(".istr") and isinstance(given, SequenceNode) and given.value):
        constructor.construct_undefined(node)
    return str(constructor.construct_scalar(given.value[0]))


for _tag in ("apply", "new"):
    _Plain.add_multi_constructor(f"tag:yaml.org,2002:python/object/{_tag}:", _header_name)


def interactions(data: bytes) -> Iterator[tuple[int, Callable[[], Any]]]:
    """Yields each interaction's line, and a function that builds it. Either may raise ValueError."""
    try:
        roots = _compose(data)
    except YAMLError as error:
        # A file that stops short has lost only its last interaction.
        with suppress(YAMLError, UnknownFormat, NotHttp):
            yield from _interactions_in(_compose(_without_last_interaction(data)))
        raise ValueError(f"it is not valid YAML: {_described(error)}") from None
    yield from _interactions_in(roots)


def _interactions_in(roots: list[Any]) -> Iterator[tuple[int, Callable[[], Any]]]:
    # httpmock writes a document for each.
    nodes = [root for root in roots if _field(root, "when")] or [pair for root in roots for pair in _paired(root)]
    if not nodes:
        lists = [_field(root, "interactions") or _field(root, "http_interactions") for root in roots]
        if not any(isinstance(listed, SequenceNode) for listed in lists):
            raise UnknownFormat("its `interactions` is not a list")
        nodes = [node for listed in lists if isinstance(listed, SequenceNode) for node in listed.value]
        if nodes and not any(_field(_field(node, "request"), name) for node in nodes for name in HTTP_FIELDS):
            raise NotHttp
    yield from ((node.start_mark.line + 1, partial(_build, node)) for node in nodes)


def _paired(root: Node) -> Iterator[Node]:
    """LangChain's cassettes have one list of requests and one of responses."""
    requests, responses = _field(root, "requests"), _field(root, "responses")
    if not isinstance(requests, SequenceNode):
        return
    replies = responses.value if isinstance(responses, SequenceNode) else []
    for request, reply in zip_longest(requests.value, replies):
        halves = {"request": request, "response": reply}
        pairs = [(ScalarNode(_STRING, name), half) for name, half in halves.items() if half is not None]
        yield MappingNode(_MAPPING, pairs, pairs[0][1].start_mark)


def _field(node: Node | None, name: str) -> Any:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _without_last_interaction(data: bytes) -> bytes:
    first = _FIRST_ITEM.search(data)
    opening = b"\n" + first[1] + b"- " if first else b"\nwhen:"
    return data[: data.rfind(opening) + 1]


def _compose(data: bytes) -> list[Any]:
    _check_limits(data)
    return list(YAML(typ="safe").compose_all(data))


def _build(node: Node) -> Any:
    loader = YAML(typ="safe", pure=True)
    loader.Constructor = _Plain
    try:
        return loader.constructor.construct_document(node)
    except YAMLError as error:
        raise ValueError(_described(error)) from None
    except (KeyError, IndexError, TypeError, AssertionError, RecursionError):
        raise ValueError("a value does not fit its YAML tag, or is nested too deeply") from None


def _check_limits(data: bytes) -> None:
    """Measures the document from its events, before anything is built or expanded."""
    values = size = 0
    anchors: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in YAML(typ="safe").parse(data):
        if isinstance(event, events.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias in line {event.start_mark.line + 1} names nothing, or contains itself")
            values, size = values + anchors[event.anchor][0], size + anchors[event.anchor][1]
        elif isinstance(event, events.ScalarEvent):
            values, size = values + 1, size + len(event.value)
            if event.anchor:
                anchors[event.anchor] = 1, len(event.value)
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values, size))
            anchors.pop(event.anchor, None)
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before, size_before = opened.pop()
            if anchor:
                anchors[anchor] = values - values_before, size - size_before
        if len(opened) > NESTING:
            raise LimitExceeded(f"the YAML is nested more than the limit of {NESTING} levels deep")
        if values > VALUES or size > EXPANDED_BYTES:
            limit = f"{VALUES:,} values" if values > VALUES else f"{EXPANDED_BYTES // MIB} MiB"
            raise LimitExceeded(f"with its aliases expanded, the YAML is past the limit of {limit}")


def _described(error: YAMLError) -> str:
    """The library's own message quotes the line, which may hold a key."""
    problem, mark = getattr(error, "problem", None), getattr(error, "problem_mark", None)
    problem = str(problem or getattr(error, "reason", "it cannot be parsed")).partition(" with value")[0]
    return problem + (f" in line {mark.line + 1}" if mark else "")
