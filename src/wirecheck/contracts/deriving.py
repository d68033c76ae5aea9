"""Writes the contract that an application's recorded requests need. No prompt, reply or key goes into it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from wirecheck.contracts.features_used import agent_of, features_used, is_answered_request, terms_of
from wirecheck.contracts.format import LARGEST_WINDOW
from wirecheck.contracts.names import PROBE_OF, checks_named
from wirecheck.contracts.preconditions import preconditions_of
from wirecheck.experiment.calls import Reply
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.modes import CHAT, MODES, mode_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import Verdict

SMALLEST_WINDOW = 2048
"""Below it no server cuts a prompt, and the long requests that test a window would buy nothing."""

_WORD = re.compile(r"[A-Za-z][\w.-]{0,60}", re.ASCII)
# Settings whose words come from a fixed list, and so give nothing away.
_PUBLIC_TEXT = ("verbosity", "prompt_cache_retention")
_MOST_OTHER_FIELDS = 20
_PROBED_FIELDS = {
    *("model", "stream", "stream_options", "functions", "function_call", "messages", "stop", "reasoning_effort"),
    *("response_format", "tools", "tool_choice", "parallel_tool_calls"),
    *("service_tier", "prompt_cache_key", "safety_identifier", *CHAT.dialect.same_names, *CHAT.dialect.limit_fields),
}
_BASE64 = "embeddings.base64"
_CLIENTS = {"openai/python": "openai-python", "openai/js": "openai-node", "ai-sdk/": "vercel-ai", "codex": "codex"}


class NothingToDerive(ValueError):
    """The traffic holds no request that was answered."""


class _Tally:
    def __init__(self) -> None:
        self.requests = self.refused = self.window = 0
        self.modes: set[str] = set()
        self.used: defaultdict[str, set[str]] = defaultdict(set)
        """By the id of a row, the modes in which its feature was seen."""
        self.takes_numbers = True
        self.counts: Counter[str] = Counter()
        self.other_fields: dict[str, Any] = {}
        self.clients: set[str] = set()

    def add(self, recorded: Reply) -> None:
        reading = recorded.reading
        if not is_answered_request(recorded):
            self.refused += bool(reading.request and reading.api)
            return
        self.requests += 1
        self.modes |= {mode.name for mode in [mode_of(reading)] if mode}
        for used in features_used(recorded):
            name = str(used._replace(mode=""))
            self.used[name].add(used.mode)
            self.counts[name] += 1
            if name == _BASE64 and "openai/python" not in agent_of(recorded):
                self.takes_numbers = False
        self.clients |= {client for mark, client in _CLIENTS.items() if mark in agent_of(recorded)}
        if mode_of(reading):
            self.window = max(self.window, as_int(recorded.usage.input_tokens) or 0)
        if reading.api is Api.CHAT:
            others = {k: v for k, v in reading.request.items() if k not in _PROBED_FIELDS and v is not None}
            self.other_fields = others | self.other_fields


def derive(exchanges: Iterable[Exchange]) -> str:
    tally = _Tally()
    for position, exchange in enumerate(exchanges):
        tally.add(Reply(position, Reading(exchange)))
    if not tally.requests:
        why = f"all {tally.refused} were refused" if tally.refused else "it holds none"
        raise NothingToDerive(
            f"a contract is made from chat, Responses or embeddings requests that succeeded, and {why}"
        )
    return "\n".join([*_heading(tally), "rows:", *_probe_rows(tally), *_rule_rows(tally), *_other_fields(tally), ""])


def _heading(tally: _Tally) -> Iterator[str]:
    refused = f", leaving out {tally.refused} that failed" if tally.refused else ""
    yield f"# Made from {counted(tally.requests, 'recorded request')}{refused}."
    yield "# Requests show what is sent, not how much it matters: delete a row, or give it `on_failure: warn`,"
    yield "# where the application can do without."
    yield "format: 1"
    if tally.modes:
        yield f"modes: {_listed(tally.modes)}"
    if tally.window >= SMALLEST_WINDOW:
        yield "# The longest recorded prompt. Testing it sends prompts of that size."
        yield f"context_window: {min(tally.window, LARGEST_WINDOW)}"


def _probe_rows(tally: _Tally) -> Iterator[str]:
    for name in (name for name in PROBE_OF if name in tally.used):
        what, accept = terms_of(name)
        # The official Python SDK asks for base64 by itself, and takes plain numbers as well.
        accept += (Verdict.IGNORED,) * (name == _BASE64 and tally.takes_numbers)
        yield f"  - probe: {name}"
        if tally.used[name] != {check.id.mode for check in checks_named(name)} & {"", *tally.modes}:
            yield f"    modes: {_listed(tally.used[name])}"
        yield f"    accept: [{', '.join(accept)}]"
        why = f"the application relies on {what} ({tally.counts[name]} of {counted(tally.requests, 'request')})"
        yield f"    why: {json.dumps(why) if ': ' in why else why}"


def _rule_rows(tally: _Tally) -> Iterator[str]:
    """Only rules that the probes above give their chance, so that no feature is tried that the requests lack."""
    if len(tally.clients) != 1:
        return
    (client,) = tally.clients
    known = (rule.id for rule in RULES.values() if client in rule.hurts)
    if rules := [rule for rule in known if _is_met(rule, tally)]:
        yield "  - rule:"
        yield from (f"      - {rule}" for rule in rules)
        yield "    on_failure: warn"
        yield f"    why: the requests came from {client}, some of whose calls break on these"


def _is_met(rule: str, tally: _Tally) -> bool:
    checks = [
        [check.id for check in needed.checks if check.id.mode in ("", *tally.modes)]
        for needed in preconditions_of(rule)
    ]
    return all(ids and all(i.mode in tally.used.get(str(i._replace(mode="")), ()) for i in ids) for ids in checks)


def _listed(modes: set[str]) -> str:
    return f"[{', '.join(mode for mode in MODES if mode in modes)}]"


def _other_fields(tally: _Tally) -> Iterator[str]:
    names = sorted(name for name in tally.other_fields if _WORD.fullmatch(name))[:_MOST_OTHER_FIELDS]
    public = {name: value for name in names if _is_public(name, value := tally.other_fields[name])}
    if public:
        yield "  - custom: other-fields"
        yield f"    why: the application sends {', '.join(public)}, which no probe tests; it must not be refused"
        if CHAT.name not in tally.modes:
            yield "    streamed: true"
        yield "    request:"
        yield "      messages: [{role: user, content: Say hello in one word.}]"
        yield from (f"      {name}: {json.dumps(value)}" for name, value in public.items())
    if private := [name for name in names if name not in public]:
        yield f"  # Also sent, with values that may be private: {', '.join(private)}. A custom row can test them."


def _is_public(name: str, value: object) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(_WORD.fullmatch(key) and isinstance(inner, bool) for key, inner in value.items())
    if isinstance(value, str):
        return name in _PUBLIC_TEXT and bool(_WORD.fullmatch(value))
    return isinstance(value, int | float) and not name.endswith("id")
