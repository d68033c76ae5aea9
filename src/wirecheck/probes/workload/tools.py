"""Whether each tool of a workload reaches the model, with each description and each keyword of its schema.

A description is a text like any other. Any other part has arrived if changing it changes the input count, or makes the
server refuse the request. Some servers, OpenAI's among them, show the model a digest of a schema. There, a keyword that
only limits a value may be missing from the count, and is named as not tested.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import HELLO
from wirecheck.experiment.trial import together
from wirecheck.probes.witness.arrival import Loss, gain
from wirecheck.probes.workload.client import ClientTrial, without_tools
from wirecheck.probes.workload.sketch import (
    SCHEMA_KEYS,
    Body,
    Slot,
    by_place,
    declaration,
    is_function,
    is_named_like_a_keyword,
    slots_in,
)
from wirecheck.probes.workload.texts import brief_arrival, not_testing, verdict_on
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.walking import NAMED_BY_THE_USER, Node, kind_of, removed, replaced, spelled, value_at, walk

_SAYS_WHAT_TO_WRITE = {"properties", "items", "$ref", "$defs", "definitions", "anyOf", "oneOf", "allOf"}
_SAYS_WHAT_TO_WRITE |= {"type", "enum", "const", "name", "description", *SCHEMA_KEYS}
"""Without one of these the model cannot write the call that the application needs, so any digest has them."""
_NAMES = ("name", "enum", "const", "default")
_NOT_COUNTED = "whether each tool arrives with its whole schema, since the server's counts do not show it"
_MORE = "a1b2"
_MOST_WITHOUT_TEXT = 8


class SchemaEdit(NamedTuple):
    node: Node
    what: str
    versions: list[Body]
    """The part has arrived if any of these makes a difference."""


def is_shown(tool: object) -> bool:
    """Whether the prompt must hold it. The server's own tools are not, nor one that is loaded when it is needed."""
    is_the_clients = is_function(tool) or kind_of(tool) in ("", "namespace", "custom")
    return is_the_clients and not (as_dict(tool).get("defer_loading") or declaration(tool).get("defer_loading"))


def is_run_by_client(tool: object) -> bool:
    """Whether it is one of the API's own tools that the step `kinds` has called."""
    name, fields = kind_of(tool), as_dict(tool)
    if name == "tool_search":
        return fields.get("execution") == "client"
    is_known = name in ("shell", "local_shell", "apply_patch") or name.startswith(("bash_", "text_editor_"))
    return is_known and not kind_of(fields.get("environment")).startswith("container")


def tools_in(sketch: Body) -> list[Node]:
    lists = ("tools", "functions")
    return [node for node in walk(sketch) if node.key in lists and isinstance(node.path[-1], int) and node.value]


def descriptions(sketch: Body) -> list[Slot]:
    hidden = [node.path for node in tools_in(sketch) if not is_shown(node.value)]
    slots = (slot for slot in slots_in(sketch, "text") if slot.in_a_tool)
    return [slot for slot in slots if not any(slot.path[: len(path)] == path for path in hidden)]


async def arrive(client: ClientTrial) -> Outcome:
    sketch = client.whole
    if not (weights := await client.weights()):
        return not_testing(accepted("tools_not_counted"), [_NOT_COUNTED])
    arrival, tools = brief_arrival(client, sketch), tools_in(sketch)
    losses = await arrival.losses(by_place(descriptions(sketch)), weights.ends)
    shown = [node for node in tools if is_shown(node.value)]
    if skipped := await _skipped(client, sketch, shown, losses):
        return skipped
    if lost := [loss for loss in losses if not await _may_be_missing(client, loss)]:
        return verdict_on(client, lost)
    unseen = await _lost_keywords(client, [node for node in shown if len(node.path) == 2])
    is_digest = bool(unseen) and await _shows_a_digest(client)
    needed = [each for each in unseen if not is_digest or (each[0].node.key or "properties") in _SAYS_WHAT_TO_WRITE]
    if needed := [each for each in needed if not _may_be_put_in(each[0].node, tools)]:
        _, changed, same = needed[0]
        client.trial.cite({same.position: False})
        return ignored("keywords_lost", same, changed, parts=list(dict.fromkeys(each[0].what for each in needed)))
    keywords = sorted({_keyword(change.node) for change, *_ in unseen} | {str(loss.part.path[-1]) for loss in losses})
    others = (node for node in tools if node not in shown and not is_run_by_client(node.value))
    hosted = sorted({kind_of(node.value) or "function" for node in others})
    outcome = honoured("tools_arrive", *reversed(arrival.replies.values()), tools=len(shown))
    if keywords:
        outcome = not_testing(outcome, [f"the tools' {', '.join(keywords)}, which this server's counts do not show"])
    if any(node.path[0] not in ("tools", "functions") for node in shown):
        outcome = not_testing(outcome, ["the schema keywords of tools that come in an item of the conversation"])
    return not_testing(outcome, [f"whether the model can use a hosted or deferred {kind} tool" for kind in hosted])


def _keyword(node: Node) -> str:
    """One at the top of a schema is named with that, since it may be shown further in."""
    return f"{node.path[-2]}.{node.key}" if node.path[-2] in SCHEMA_KEYS else node.key


async def _may_be_missing(client: ClientTrial, loss: Loss[Slot]) -> bool:
    """A server that lists a namespace's tools one by one has no place for its description."""
    if loss.gain > loss.expected // 4:
        return False
    is_title = loss.part.path[-1] == "title"
    return loss.part.place.endswith("[namespace].description") or (is_title and await _shows_a_digest(client))


async def _skipped(client: ClientTrial, sketch: Body, tools: list[Node], losses: list[Loss[Slot]]) -> Outcome | None:
    """Takes out each tool that has no text, or whose text is lost."""
    texts, lost = descriptions(sketch), [loss.part for loss in losses]

    def holds(tool: Node, slots: list[Slot]) -> bool:
        return any(slot.path[: len(tool.path)] == tool.path for slot in slots)

    without_text = [tool for tool in tools if not holds(tool, texts)]
    if len(without_text) > _MOST_WITHOUT_TEXT:
        without_text = [*without_text[: _MOST_WITHOUT_TEXT - 1], without_text[-1]]
    for tool in [*(tool for tool in tools if holds(tool, lost)), *without_text]:
        fewer = removed(sketch, tool.path)
        if not value_at(fewer, tool.path[:-1]) and len(tool.path) == 2:
            fewer = without_tools(removed(fewer, tool.path[:1]))
        offered, without = await client.counted(sketch), await client.briefly(fewer)
        if not _differs(without, offered):
            client.trial.cite({offered.position: False})
            kind, name = kind_of(tool.value) or "function", declaration(tool.value).get("name")
            return ignored("tools_skipped", offered, without, tool_types=[kind], name=name, place=spelled(tool.path))
    return None


def _differs(changed: Reply, same: Reply) -> bool:
    """An error that outlasts the retries shows that the server has read the change."""
    if changed.reading.error and not changed.throttled:
        return True
    if not changed.usage.input_tokens:
        raise Concluded(inconclusive("control_failed", changed, failure=changed.failure or "the reply has no count"))
    return gain(changed, same, 0) != 0


async def _lost_keywords(client: ClientTrial, tools: list[Node]) -> list[tuple[SchemaEdit, Reply, Reply]]:
    """Returns the outermost parts that make no difference, each with its changed and its unchanged request."""

    async def tried(body: Body, change: SchemaEdit) -> tuple[SchemaEdit, Reply, Reply] | None:
        same = await client.counted(body)
        for version in change.versions:
            if _differs(changed := await client.briefly(version), same):
                return None
        return change, changed, same

    largest: dict[str, tuple[Body, Node]] = {}
    # Each place is tried once: where it is largest, and then in the smallest tool, alone in its request.
    for tool in sorted(tools, key=lambda tool: len(str(tool.value))):
        body = client.plainly(HELLO) | {str(tool.path[0]): [tool.value]}
        for node in walk(body):
            name = f"{node.place} {node.path[-1]}" if is_named_like_a_keyword(node) else node.place
            if node.path[:1] == tool.path[:1] and (name not in largest or _size(node) > _size(largest[name][1])):
                largest[name] = body, node
    found = await together(tried(body, change) for body, node in largest.values() for change in _changes(body, node))
    lost = [each for each in found if each]
    outer = {change.node.place for change, *_ in lost if change.what == change.node.key}
    return [each for each in lost if not any(each[0].node.place.startswith((f"{p}.", f"{p}[")) for p in outer)]


def _size(node: Node) -> int:
    return len(node.value) if isinstance(node.value, str | list | dict) and not slots_in(as_str(node.value)) else 1


def _changes(body: Body, node: Node) -> Iterator[SchemaEdit]:
    value, path, key = node.value, node.path, node.key
    in_a_schema = any(step in SCHEMA_KEYS for step in path)
    # A server that lists a namespace's tools one by one may leave its name out.
    is_a_name = key == "name" and not node.place.endswith("[namespace].name")
    if not (in_a_schema or is_a_name) or slots_in(as_str(value)) or value in ({}, [], "", None):
        return
    if is_named_like_a_keyword(node):
        yield SchemaEdit(node, f"the property named {path[-1]}", [replaced(body, path, _heavier(value))])
    if in_a_schema and key and isinstance(path[-1], str):
        # In a digest, a type and its absence may be one token each.
        other = [replaced(body, path, _heavier(value))] if key == "type" and isinstance(value, str) else []
        yield SchemaEdit(node, key, [removed(body, path), *other])
    if isinstance(value, str) and key in _NAMES and len(value) > 1:
        versions = [replaced(body, path, each) for each in (_heavier(value), value[:-1])]
        yield SchemaEdit(node, f"the end of a long {key}", versions)
    elif key and (isinstance(value, list) or (key in NAMED_BY_THE_USER and isinstance(value, dict))) and len(value) > 1:
        for at in dict.fromkeys((0, len(value) // 2, len(value) - 1)):
            version = replaced(body, path, _with_heavier(value, at))
            yield SchemaEdit(node, f"one of {len(value)} entries of {key}", [version])


def _with_heavier(entries: list[Any] | Body, at: int) -> list[Any] | Body:
    """The entry is changed and not taken out, since another would then stand in its position."""
    if isinstance(entries, list):
        return [*entries[:at], _heavier(entries[at]), *entries[at + 1 :]]
    return {f"{name}{_MORE}" if number == at else name: each for number, (name, each) in enumerate(entries.items())}


def _heavier(value: object) -> object:
    if isinstance(value, dict):
        return {"type": "string", "enum": [_MORE * (len(str(value)) // len(_MORE))]}
    return f"{value}{_MORE}"


def _may_be_put_in(node: Node, tools: list[Node]) -> bool:
    """Gateways write these themselves, whatever was sent. The count cannot tell that from their loss."""
    if node.key == "type":
        return node.path[-2] in SCHEMA_KEYS
    return node.key == "additionalProperties" and any(declaration(tool.value).get("strict") for tool in tools)


async def _shows_a_digest(client: ClientTrial) -> bool:
    """Whether a keyword that no one knows is missing from the count. A schema that is shown as it is has it."""
    if not client.talk.functions:
        return True
    body = client.plainly(HELLO) | {"tools": [client.talk.declared()]}
    inner = next(node.path for node in walk(body) if node.place.endswith("properties.*"))
    noted = await client.briefly(replaced(body, inner, value_at(body, inner) | {"x-note": "a note of several words"}))
    return bool(noted.reading.error) or not _differs(noted, await client.counted(body))
