"""Writes the profile rows of a recording: its workloads, and what its replies always had."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache

from wirecheck.contracts.features_used import agent_of
from wirecheck.contracts.format import ProfileRow
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.not_tested import RUN_IT
from wirecheck.contracts.reducing import MOST_SHAPES, Cover, Shape
from wirecheck.contracts.sketching import sketch_of
from wirecheck.contracts.untested import settings_without_a_test, unreached_limits
from wirecheck.experiment.calls import Reply
from wirecheck.probes.workload.cache import LEAST_HIT
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.replies import FieldTally, sums_in
from wirecheck.probes.workload.sketch import Reference, Workload, items_key, traits
from wirecheck.probes.workload.steps import steps_for
from wirecheck.wire.modes import MODES, mode_of
from wirecheck.wire.reading import Api
from wirecheck.wire.text import counted
from wirecheck.wire.vectors import vectors_in

_KEY_OF = {Api.CHAT: "messages", Api.RESPONSES: "input", Api.ANTHROPIC: "messages", Api.EMBEDDINGS: "input"}
_PROTOCOL_HEADERS = ("anthropic-version", "anthropic-beta")
_HEADER_VALUE = re.compile(r"[a-z0-9, .-]{1,1000}")
_LONG_ARGUMENTS = 200
"""Characters. No server is known to cut shorter ones, and a weak model cannot be made to write them."""
_ABOUT_EACH_SHAPE = ("request", "window", "messages", "media", "schema", "vectors")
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
_CUSTOM_ROW = "add a custom row, or run the application on the endpoint"


def client_of(recorded: Reply) -> str:
    """Empty for one that the table of real clients does not have on this API."""
    chat, responses = next((names for mark, names in _CLIENTS.items() if mark in agent_of(recorded)), ("", ""))
    return {Api.CHAT: chat, Api.RESPONSES: responses}.get(recorded.reading.api or Api.MODELS, "")


@dataclass
class Profile:
    name: str
    workload: Workload
    modes: list[str]
    steps: list[str] = field(default_factory=list)
    """Empty for all."""
    recorded: int = 0

    def lines(self, **more: object) -> Iterator[str]:
        workload = self.workload
        yield f"  - profile: {self.name}"
        terms = {"api": str(workload.api), "modes": self.modes, "recorded": self.recorded, "steps": self.steps}
        terms |= {"sends_back": [*workload.sends_back], "headers": workload.headers, "bytes": workload.size}
        yield from (f"    {key}: {_in_yaml(value)}" for key, value in (terms | more).items() if value)
        yield "    request:"
        for key, value in workload.request.items():
            if value and key in ("messages", "input", "tools", "system") and isinstance(value, list):
                yield f"      {key}:"
                yield from (f"        - {_in_yaml(item)}" for item in value)
            else:
                yield f"      {_in_yaml(key)}: {_in_yaml(value)}"
        if reference := {key: value for key, value in asdict(workload.replies).items() if value}:
            yield "    replies:"
            for key, value in reference.items():
                if isinstance(value, dict):
                    yield f"      {key}:"
                    yield from (f"        {_in_yaml(place)}: {_in_yaml(line)}" for place, line in value.items())
                else:
                    yield f"      {key}: {_in_yaml(value)}"


def _in_yaml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_in_yaml(key)}: {_in_yaml(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_in_yaml, value))}]"
    is_bare = isinstance(value, str) and re.fullmatch(r"[a-zA-Z$][\w$.-]*|<[a-z]+[ \dx]*>", value, re.ASCII)
    if is_bare and str(value).lower() not in ("true", "false", "null", "yes", "no", "on", "off", "y", "n"):
        return str(value)
    return json.dumps(value)


class _Replies:
    """Gathers the reference of one mode."""

    def __init__(self) -> None:
        self._fields = FieldTally()
        self._had: set[str] = set()
        self._broken_sums: set[str] = set()
        self._longest = self._longest_arguments = self._cached = 0

    def add(self, recorded: Reply) -> None:
        vectors = vectors_in(recorded.reading)
        if recorded.failure or not (vectors or recorded.answer.candidates):
            return
        self._fields.add(recorded.reading)
        self._had.add("calls" if recorded.calls else "text")
        self._broken_sums |= {name for name, holds in sums_in(recorded.reading).items() if not holds}
        # Another model may think for longer or shorter, and that is no part of the answer.
        answer = (recorded.billed_output - recorded.thinking_tokens) // max(1, len(recorded.answer.candidates))
        self._longest = max(self._longest, 0 if vectors else answer)
        self._longest_arguments = max([self._longest_arguments, *(len(call.arguments) for call in recorded.calls)])
        self._cached = max(self._cached, recorded.usage.cached_tokens or 0)

    def reference(self, api: Api) -> Reference:
        if not self._had:
            return Reference()
        sums = ("total", "unit_length") if api is Api.EMBEDDINGS else ("total", "cached", "reasoning")
        return Reference(
            fields=self._fields.written(extras=False),
            extras=self._fields.written(extras=True),
            had=() if api is Api.EMBEDDINGS else tuple(sorted(self._had)),
            sums=tuple(name for name in sums if name not in self._broken_sums),
            longest_answer=self._longest,
            longest_arguments=self._longest_arguments if self._longest_arguments > _LONG_ARGUMENTS else 0,
            cached_tokens=self._cached if self._cached >= LEAST_HIT else 0,
        )


class Profiles:
    def __init__(self, *, published: bool = False) -> None:
        """A published client keeps the names of its tools. The table of real clients says what its replies need."""
        self.sends_back: dict[Api, set[str]] = defaultdict(set)
        self._published = published
        self._left_out: set[str] = set()
        self._covers: dict[tuple[Api, str], Cover] = defaultdict(Cover)
        self._replies: dict[tuple[Api, str], _Replies] = defaultdict(_Replies)

    def add(self, recorded: Reply, number: int = 0) -> None:
        """A known client sends reasoning back where a server gives any, even if the recorded one gave none."""
        reading, client = recorded.reading, "" if self._published else client_of(recorded)
        if (api := reading.api) not in _KEY_OF or api is None:
            return
        sketch = sketch_of(reading.request, api, keep_names=self._published)
        self._left_out |= sketch.untested
        self.sends_back[api] |= sketch.sends_back | (_sent_back_by(client) if client else set())
        key = _KEY_OF[api]
        if key != items_key(sketch.request) or (api is Api.EMBEDDINGS and key not in sketch.request):
            return
        if not isinstance(sketch.request.get(key), list | str):
            sketch.request[key] = []
        if reading.request.get("previous_response_id"):
            self._left_out.add("a conversation that previous_response_id continues, beyond one earlier turn of text")
        given, group = recorded.exchange.request, (api, mode.name if (mode := mode_of(reading)) else "")
        headers = {name: given.headers.get(name, "") for name in _PROTOCOL_HEADERS if api is Api.ANTHROPIC}
        headers = {name: value for name, value in headers.items() if _HEADER_VALUE.fullmatch(value)}
        dimensions = len(next(iter(vectors_in(reading)), []))
        self._covers[group].add(Shape(sketch.request, len(given.body), number, headers, dimensions))
        if not self._published:
            self._replies[group].add(recorded)

    def chosen(self, name: str = "app") -> list[Profile]:
        """The first of each mode gets every step, and a later one those to which it adds something."""
        profiles: dict[object, Profile] = {}
        for (api, mode), cover in sorted(
            self._covers.items(), key=lambda item: (item[0][0] is Api.EMBEDDINGS, item[0])
        ):
            shapes, beyond = cover.chosen(fold_tools=not self._published)
            if beyond or not cover.is_whole:
                places = " ".join(beyond) or "more than could be kept"
                self._left_out.add(
                    f"{counted(len(beyond), 'rare form')} in {mode or api}, beyond {MOST_SHAPES} requests: {places}"
                )
            done: set[str] = set()
            for shape in shapes:
                workload = self._workload(api, mode, shape, is_first=not done)
                due = steps_for(workload)
                steps = [step for step in due if step not in done or step in _steps_again(shape)]
                profile = Profile("", workload, [mode] if mode else [], steps if steps != due else [], shape.number)
                done.update(due)
                if (first := profiles.setdefault(self._sameness(profile), profile)) is not profile:
                    first.modes, first.workload = sorted({*first.modes, mode}), replace(workload, size=0)
        for number, profile in enumerate(profiles.values(), 1):
            profile.name = name if number == 1 else f"{name}{number}"
        return [*profiles.values()]

    def _workload(self, api: Api, mode: str, shape: Shape, *, is_first: bool) -> Workload:
        talk = Conversation(api, Workload(api, shape.request).whole)
        has_turns = talk.follows_up or talk.returns_results
        reference = self._replies[api, mode].reference(api) if is_first else Reference()
        sends_back = tuple(sorted(self.sends_back[api])) if has_turns else ()
        size = shape.size if "bytes" in shape.brings and not self._published else 0
        return Workload(
            api, shape.request, sends_back, shape.headers, size, replace(reference, dimensions=shape.dimensions)
        )

    def _sameness(self, profile: Profile) -> object:
        """A published client's requests share a row where they differ only in being streamed."""
        if not self._published:
            return id(profile)
        alike = frozenset(each for each in traits(profile.workload.whole) if not each.startswith("stream_options"))
        return profile.workload.api, alike, *profile.steps

    def not_tested(self, profiles: list[Profile], more: Mapping[str, str] | None = None) -> list[str]:
        """Returns the lines of the contract's `not_tested`. `more` gives the way to test each further thing."""
        settings: set[str] = set()
        for profile in profiles:
            streamed = any(MODES[mode].streamed for mode in profile.modes)
            settings.update(settings_without_a_test(profile.workload, streamed, has_probe_rows=not self._published))
        named = dict.fromkeys(sorted(self._left_out), _CUSTOM_ROW)
        if settings:
            named[f"the effect of {', '.join(sorted(settings))}"] = RUN_IT
        if limits := [(limit, name) for each in profiles for name, limit in unreached_limits(each.workload).items()]:
            limit, name = max(limits)
            named[f"an answer that is longer than any recorded, up to {name} of {limit:,}"] = RUN_IT
        if returned := sorted({name for profile in profiles for name in profile.workload.sends_back}):
            named[f"the {', '.join(returned)} of earlier turns, at its real size"] = RUN_IT
        named |= more or {}
        lines = [f"  - {_in_yaml({'what': what, 'how': how})}" for what, how in named.items()]
        return ["not_tested:", *lines] if lines else []


def _steps_again(shape: Shape) -> Iterator[str]:
    yield from _ABOUT_EACH_SHAPE
    if any("tools[" in name or name.startswith(("tools#", "functions")) for name in shape.brings):
        yield from ("tools", "kinds")
    if "tools with an output format" in shape.brings:
        yield "calls"
    if any(mark in name and "=" in name for name in shape.brings for mark in ("[tool", "_call", "[reasoning")):
        yield "results"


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
    yield f"    why: {client} must read each reply without an exception, and without damage"
