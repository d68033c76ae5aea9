"""Finds what a request is refused for, names it, and takes it out of a sketch."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wirecheck.experiment.calls import EMBEDDINGS, Reply
from wirecheck.experiment.outcome import Concluded, Outcome, broken, failure_of, inconclusive, rejected
from wirecheck.experiment.prompts import HELLO
from wirecheck.experiment.shrinking import ALWAYS_KEPT, shrink
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.validity import repaired
from wirecheck.probes.own_requests import in_mode
from wirecheck.probes.workload.sketch import SCHEMA_KEYS, Body, declaration, is_function, items_key, traits
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import Node, kind_of, removed, walk

_MOST_SHRINKING = 40
_SPOKEN = ("system", "developer", "user", "assistant")
_PLAIN_KEYS = {"type", "role", "content", "name", "function", "call_id", "tool_call_id", "tool_use_id", "arguments"}
_PLAIN_KEYS |= {"output", "text", "properties", "tool_calls", *SCHEMA_KEYS}
_KEYWORDS_KEPT = ("$ref", "additionalProperties")
"""The shrinker leaves these in, though a request can do without them."""
_MANY = 3
"""So many turns or tools, in a request that cannot be made smaller, are themselves the cause."""


async def refusal(trial: Trial, reply: Reply) -> Outcome:
    """Returns the verdict on a request that was not answered. Its first deciding reply is to the least such request."""
    error, control = reply.reading.error, await trial.ask(await trial.plain_call(), control=True)
    if reply.throttled or not error:
        return failure_of(reply)
    if control.retryable:
        return inconclusive("control_failed", control, failure=control.failure)
    if error.kind is ErrorKind.CONTEXT_LENGTH and not any(key in sent_with(reply) for key in LIMIT_FIELDS):
        return rejected("window_too_small", reply, failure=reply.failure)
    facts: dict[str, Any]
    if found := await _refused_header(trial, reply, control):
        header, least = found
        facts = _parts_of({}) | {"others": [f"the header {header}"], "header": header}
    else:
        least = await _least(trial, reply)
        facts = _parts_of(sent_with(least))
    trial.cite({least.position: False})
    names = ", ".join(facts["fields"] + facts.pop("others")) or "any request"
    judge = rejected if failure_of(reply).verdict is Verdict.REJECTED else broken
    return judge("refused_for", least, reply, parts=names, failure=least.failure, status=reply.status, **facts)


async def _refused_header(trial: Trial, refused: Reply, control: Reply) -> tuple[str, Reply] | None:
    """Returns a header of the client's with which even the plainest request is refused in the same way."""
    if not (refused.call and control.call) or control.reading.error:
        return None
    for name, value in refused.call.headers:
        reply = await trial.ask(replace(control.call, headers=(*control.call.headers, (name, value))), control=True)
        if reply.reading.error and reply.signature == refused.signature:
            return name, reply
    return None


def joined(obstacles: list[Outcome]) -> Outcome:
    """Returns one outcome that names them all."""
    first, named = obstacles[0], [each for each in obstacles if each.reason == "refused_for"]
    if first.reason != "refused_for":
        return first
    lists = ("fields", "tool_types", "item_types")
    facts: dict[str, Any] = {key: [*dict.fromkeys(n for each in named for n in each.facts[key])] for key in lists}
    facts["parts"] = "; and for ".join(dict.fromkeys(each.facts["parts"] for each in named))
    deciding = (*(each.deciding[0] for each in named), first.deciding[1])
    return replace(first, facts=first.facts | facts, deciding=deciding)


def sent_with(reply: Reply) -> Body:
    return reply.call.fields if reply.call else {}


async def _least(trial: Trial, refused: Reply) -> Reply:
    assert refused.call
    call, least, tries, key = refused.call, refused, 0, items_key(refused.call.fields)

    async def is_refused(body: Body) -> bool:
        nonlocal least, tries
        if (tries := tries + 1) > _MOST_SHRINKING:
            return False
        reply = await trial.ask(replace(call, body=body, retried=False), control=True)
        if reply.reading.error and reply.signature == refused.signature:
            least = reply
        return least is reply

    def plainly(body: Body, *, with_calls: bool) -> Body:
        items = map(as_dict, as_list(body.get(key)))
        kept = [item for item in items if with_calls and (kind_of(item) not in _SPOKEN or item.get("tool_calls"))]
        return body | {key: [{"role": "user", "content": HELLO}, *kept]}

    # Unstreamed, both modes share the requests that find the cause; and so do requests with the same cause.
    shortcuts: list[Callable[[Body], Body]] = [
        lambda body: in_mode(body, False),
        lambda body: plainly(body, with_calls=False),
        lambda body: plainly(body, with_calls=True),
        lambda body: _known_like(trial, body),
    ]
    with suppress(Concluded):
        body = call.fields
        for shortcut in shortcuts if call.path != EMBEDDINGS else ():
            if (simpler := shortcut(body)) != body and await is_refused(simpler):
                body = simpler
        await shrink(body, is_refused)
    return least


def _known_like(trial: Trial, body: Body) -> Body:
    """Returns the least request that was refused so far, of those that have nothing which this one lacks."""
    own, replies = traits(body), trial.context.transport.replies
    refused = (each.call.fields for each in replies if each.call and not each.call.retried and each.reading.error)
    return min((each for each in refused if traits(each) <= own), key=lambda each: len(str(each)), default=body)


def without_cause(sketch: Body, least: Body) -> Body | None:
    """Returns the sketch without the innermost optional parts of the least refused request, if that is valid."""
    optional = {_anywhere(node.place): node for node in walk(least) if _is_optional(node, least)}
    places = [node.place for node in optional.values()]
    causes = {name for name, node in optional.items() if not any(_is_inside(each, node.place) for each in places)}
    rest = sketch
    # From the end, so that the positions of the others hold.
    for node in reversed([node for node in walk(sketch) if _anywhere(node.place) in causes]):
        rest = removed(rest, node.path)
        if len(node.path) == 2 and not rest[node.path[0]]:
            rest = removed(rest, node.path[:1])
    valid = repaired(rest, sketch) if items_key(sketch) in rest else None
    return valid if valid != sketch else None


def _is_optional(node: Node, body: Body) -> bool:
    if not node.path or node.place in ("model", "stream", items_key(body)):
        return False
    if isinstance(node.path[-1], int):
        return bool(kind_of(node.value)) and kind_of(node.value) not in ("user", "text", "input_text")
    if node.place == "max_tokens":
        # Anthropic's API demands it, so it stays in a least request without being the cause.
        return body.keys() <= {"model", "stream", "messages", "max_tokens"} and len(as_list(body["messages"])) == 1
    return len(node.path) == 1 or node.key not in ("", *ALWAYS_KEPT, *SCHEMA_KEYS) or node.key in _KEYWORDS_KEPT


def _is_inside(inner: str, outer: str) -> bool:
    return inner.startswith((f"{outer}.", f"{outer}["))


def _anywhere(place: str) -> str:
    """A schema keyword that is refused is so at any depth."""
    return f"*{place.rpartition('*')[2]}" if "*" in place else place


def _parts_of(body: Body) -> dict[str, Any]:
    """Returns what a request has beyond a user's message."""
    key = items_key(body)
    tools, given = [*map(as_dict, as_list(body.get("tools")))], as_list(body.get(key))
    items = [item for item in given if isinstance(item, dict)]
    fields = [
        f"{name}.{next(iter(value))}" if isinstance(value, dict) and len(value) == 1 else name
        for name, value in body.items()
        if name not in ("model", "tools", key) and (name != "stream" or "stream_options" not in body)
    ]
    others = [f"{len(tools)} tools"] if len(tools) > _MANY else [*map(_tool_in_words, tools)]
    if len(given) > _MANY:
        others.append(f"{len(given)} items in {key}")
    else:
        others += [text for item in items for text in _item_in_words(item)]
    return {
        "fields": fields,
        "tool_types": sorted(set(map(_tool_kind, tools))),
        "item_types": sorted(set(map(kind_of, items)) - {"user"}),
        "others": list(dict.fromkeys(others)),
    }


def _tool_kind(tool: Body) -> str:
    return "function" if is_function(tool) else kind_of(tool)


def _tool_in_words(tool: Body) -> str:
    name = as_str(declaration(tool).get("name"))
    keys = ", ".join(_unusual_keys(tool)) if is_function(tool) else ""
    return f"the {_tool_kind(tool)} tool {name}".strip() + (f" with {keys}" if keys else "")


def _item_in_words(item: Body) -> Iterator[str]:
    extras = []
    if isinstance(item.get("content"), list):
        extras.append("content in parts")
    if "content" in item and not item["content"]:
        extras.append("no content")
    if "tool_calls" in item:
        extras.append("tool_calls")
    if "tools" not in item:
        extras += [key for key in _unusual_keys(item) if key != "id" or "id" in item]
    if extras or kind_of(item) != "user":
        noun = "message" if kind_of(item) == item.get("role") else "item"
        yield f"the {kind_of(item)} {noun}" + (f" with {', '.join(extras)}" if extras else "")


def _unusual_keys(value: Body) -> list[str]:
    return list(dict.fromkeys(node.key for node in walk(value) if node.key and node.key not in _PLAIN_KEYS))
