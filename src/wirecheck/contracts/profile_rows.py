"""Writes the profile rows for recorded requests: the few that, between them, hold everything that is sent."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from wirecheck.contracts.features_used import agent_of
from wirecheck.contracts.format import ProfileRow
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.profiles.conversation import Conversation, extra_words
from wirecheck.contracts.profiles.sketching import Body, items_key, sketch_of, traits
from wirecheck.contracts.profiles.steps import STEPS
from wirecheck.experiment.calls import Reply
from wirecheck.wire.apis.anthropic.blocks import READ_BLOCKS
from wirecheck.wire.apis.forms import objects_at
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.modes import Mode, mode_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.text import counted

MOST_SHAPES = 8
"""In each mode."""
_MOST_KEPT = 2_000
_NAME = re.compile(r"\w{1,64}", re.ASCII)
_KEY_OF = {Api.CHAT: "messages", Api.RESPONSES: "input"}
# By a mark in the user agent, the client on chat and on Responses. Those that are built on another come first.
_CLIENTS = {
    "opencode": ("opencode", ""),
    "codex": ("", "codex"),
    "agents/python": ("openai-agents-chat", "openai-agents"),
    "pydantic-ai": ("pydantic-ai-chat", "pydantic-ai"),
    "langchain": ("langchain", ""),
    "ai-sdk/": ("vercel-ai", "vercel-ai-responses"),
    "openai/python": ("openai-python", ""),
    "openai/js": ("openai-node", ""),
}


def client_of(recorded: Reply) -> str:
    """Empty for one that the table of real clients does not have on this API."""
    names = next((names for mark, names in _CLIENTS.items() if mark in agent_of(recorded)), ("", ""))
    return dict(zip(_KEY_OF, names, strict=True)).get(recorded.reading.api or Api.MODELS, "")


@dataclass
class Shape:
    api: Api
    request: Body
    traits: frozenset[str]
    modes: list[str]
    name: str = ""
    steps: list[str] = field(default_factory=list)
    """Empty for all."""
    sends_back: list[str] = field(default_factory=list)

    def lines(self, **more: object) -> Iterator[str]:
        yield f"  - profile: {self.name}"
        terms = {"api": self.api, "modes": self.modes, "steps": self.steps, "sends_back": self.sends_back} | more
        yield from (f"    {key}: {_in_yaml(value)}" for key, value in terms.items() if value)
        yield "    request:"
        for key, value in self.request.items():
            if value and key in ("messages", "input", "tools") and isinstance(value, list):
                yield f"      {key}:"
                yield from (f"        - {json.dumps(item)}" for item in value)
            else:
                yield f"      {_in_yaml(key)}: {json.dumps(value)}"


def _in_yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_in_yaml, value))}]"
    is_bare = isinstance(value, str) and re.fullmatch(r"(?!true$|false$|null$)[a-z][a-z0-9_-]*", value)
    return str(value) if is_bare else json.dumps(value)


class Shapes:
    def __init__(self, *, keep_names: bool = False) -> None:
        self.untested: set[str] = set()
        self.sends_back: dict[Api, set[str]] = {api: set() for api in _KEY_OF}
        self._keep_names = keep_names
        self._seen: dict[tuple[str, frozenset[str]], Shape] = {}

    def add(self, reading: Reading, client: str = "") -> None:
        """A known client sends reasoning back where a server gives any, even if the recorded one gave none."""
        if not (mode := mode_of(reading)):
            return
        if mode.api not in _KEY_OF:
            self.untested.update(_beyond_the_features(mode, reading.request))
            return
        sketch = sketch_of(reading.request, keep_names=self._keep_names)
        self.untested |= sketch.untested
        self.sends_back[mode.api] |= sketch.sends_back | (_sent_back_by(client) if client else set())
        if _KEY_OF[mode.api] != items_key(sketch.request):
            return
        if not isinstance(sketch.request.get(_KEY_OF[mode.api]), list | str):
            sketch.request[_KEY_OF[mode.api]] = []
        shape = Shape(mode.api, sketch.request, frozenset(traits(sketch.request)), [mode.name])
        if known := self._seen.get((mode.name, shape.traits)):
            known.request = max(known.request, shape.request, key=extra_words)
        elif len(self._seen) < _MOST_KEPT:
            self._seen[mode.name, shape.traits] = shape
        else:
            self.untested.add(f"the forms of request beyond the first {_MOST_KEPT:,}")

    def chosen(self, name: str = "app") -> list[Shape]:
        """The first of each mode gets every step, and a later one those to which it adds something."""
        merged: dict[object, Shape] = {}
        for mode in sorted({mode for mode, _ in self._seen}, reverse=True):
            done: set[str] = set()
            for shape in self._cover(mode):
                talk = Conversation(shape.request)
                due = [step for step, terms in STEPS.items() if terms.applies(talk)]
                again = ("request", "results", "tools") if talk.output_format else ("request", "results")
                shape.steps = [step for step in due if step in again or step not in done] if done else []
                done.update(due)
                alike = frozenset(each for each in shape.traits if not each.startswith(".stream_options"))
                if (first := merged.setdefault((shape.api, alike, *shape.steps), shape)) is not shape:
                    first.modes = sorted({*first.modes, mode})
        for number, shape in enumerate(merged.values(), 1):
            shape.name = name if number == 1 else f"{name}{number}"
            has_turns = (talk := Conversation(shape.request)).follows_up or talk.returns_results
            shape.sends_back = sorted(self.sends_back[shape.api]) if has_turns else []
        return [*merged.values()]

    def _cover(self, mode: str) -> Iterator[Shape]:
        shapes = [shape for (each, _), shape in self._seen.items() if each == mode]
        wanted = set().union(*(_traits_to_cover(shape) for shape in shapes))
        for _ in range(MOST_SHAPES):
            best = max(shapes, key=lambda shape: (len(_traits_to_cover(shape) & wanted), extra_words(shape.request)))
            yield best
            if not (wanted := wanted - _traits_to_cover(best)):
                return
        paths = sorted({each.partition("=")[0].lstrip(".") for each in wanted})
        self.untested.add(
            f"{counted(len(paths), 'rare form')} in {mode}, beyond {MOST_SHAPES} shapes: {' '.join(paths)}"
        )


def _beyond_the_features(mode: Mode, body: Body) -> Iterator[str]:
    """In an API that has no profiles, whatever the dialect does not read is not tested."""
    whole = mode.dialect.decode(body)
    unread = (name for name in body if mode.dialect.decode({k: v for k, v in body.items() if k != name}) == whole)
    named = {
        "field": {name for name in unread if body[name]} - {"model", "stream", "tools"},
        "tool": {as_str(tool.get("type")) for tool in objects_at(body, ("tools",))} - {"custom"},
        "block": {as_str(block.get("type")) for block in objects_at(body, ("messages", "content"))} - READ_BLOCKS,
    }
    yield from (f"the {kind} {name}" for kind, names in named.items() for name in names if _NAME.fullmatch(name))


def _traits_to_cover(shape: Shape) -> frozenset[str]:
    """Servers that take tools, and a schema, are known to lose one beside the other."""
    has_both = shape.request.get("tools") and Conversation(shape.request).output_format
    return shape.traits | {"tools beside an output format"} if has_both else shape.traits


@cache
def _sent_back_by(client: str) -> set[str]:
    terms = (row.terms for row in load_contract(client).rows)
    return {name for each in terms if isinstance(each, ProfileRow) for name in each.sends_back or ()}


def rule_row(client: str, *, may_lack_helper: bool = False) -> Iterator[str]:
    yield '  - rule: "*"'
    yield f"    unless_survived_by: {client}"
    if may_lack_helper:
        yield "    helper_only: warn  # Write fail if the application uses this SDK's stream helper."
    yield "    within: profile"
    yield f"    why: a reply must have nothing on which {client} raises, or which it hands on damaged"
