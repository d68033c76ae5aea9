"""Writes the contract that an application's recorded requests need. No prompt, reply or key goes into it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from wirecheck.contracts.features_used import agent_of, features_used, is_answered_request, terms_of, was_answered
from wirecheck.contracts.format import LARGEST_WINDOW
from wirecheck.contracts.names import PROBE_OF, checks_named
from wirecheck.contracts.not_tested import RUN_IT
from wirecheck.contracts.profile_rows import Profiles, client_of, rule_row
from wirecheck.contracts.stream_helper import WITH_STREAM_HELPER, was_sent_by_helper
from wirecheck.experiment.calls import Reply
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_int, as_list, as_str
from wirecheck.wire.modes import MODES, mode_of
from wirecheck.wire.prompt import Media
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import Verdict

SMALLEST_WINDOW = 2048
"""Below it no server cuts a prompt, and the long requests that test a window would buy nothing."""

_BYTES_PER_TOKEN = 4
_BASE64 = "embeddings.base64"
_ONLY_IF_GIVEN = ("tools.reasoning_sent_back",)
"""A model that gives no reasoning leaves the application none to send back."""
_ANY_ERROR_FAILS = (
    *("endpoint.chat", "stream.basic", "stream.finish_reason"),
    *("responses.basic", "responses.stream", "responses.tools_streamed"),
)
"""Rows that stand in for a client's own findings where the client is not known."""
_ON_THE_APPLICATIONS_VALUES = ("params.choice_count", "params.logprobs_absent", "params.top_logprobs_count")
"""Their probes ask for small numbers, and a server may clamp larger ones."""
_OTHER_ROUTES = re.compile(
    r"(/(?:models|files|uploads|batches|moderations|conversations|vector_stores|assistants|threads|realtime|rerank"
    r"|(?<!chat/)completions|count_tokens|responses/(?:compact|input_tokens)|audio/(?:speech|transcriptions|translations)"
    r"|images/(?:generations|edits)))(?:/|$)|/responses/resp_"
)
"""A recording may hold any other traffic too, so only the APIs' own routes are named."""


class NothingToDerive(ValueError):
    """The traffic holds no request that was answered."""


class _Tally:
    def __init__(self, *, is_numbered: bool) -> None:
        self.is_numbered = is_numbered
        """Whether `pair --exchange` can find an exchange by its number."""
        self.first_seen: dict[str, int] = {}
        self.requests = self.refused = self.replies_alone = self.window = 0
        self.modes: set[str] = set()
        self.used: defaultdict[str, set[str]] = defaultdict(set)
        """By the id of a row, the modes in which its feature was seen."""
        self.takes_numbers = True
        self.counts: Counter[str] = Counter()
        self.profiles = Profiles()
        self.clients: set[str] = set()
        self.with_helper: set[str] = set()
        self.found: set[str] = set()
        """The rules that the recorded server broke, where a request had such values."""
        self.other_routes: set[str] = set()
        self.models: defaultdict[bool, set[str]] = defaultdict(set)
        """By whether they are for embeddings."""

    def add(self, recorded: Reply) -> None:
        reading = recorded.reading
        if not is_answered_request(recorded):
            if reading.ok and (route := _OTHER_ROUTES.search(reading.exchange.request.url.partition("?")[0])):
                self.other_routes.add(route[1] or "/responses/ID")
            elif reading.request and reading.api:
                self.refused += 1
            elif was_answered(recorded) and not reading.exchange.request.body:
                self.replies_alone += 1
            return
        self.requests += 1
        self.models[reading.api is Api.EMBEDDINGS].add(as_str(reading.request.get("model")))
        for used in features_used(recorded):
            name = str(used._replace(mode=""))
            if name in _ANY_ERROR_FAILS and client_of(recorded):
                continue
            self.used[name].add(used.mode)
            self.counts[name] += 1
            self.first_seen.setdefault(name, recorded.position)
            if name == _BASE64 and "openai/python" not in agent_of(recorded):
                self.takes_numbers = False
        if reading.request.keys() & {"n", "logprobs", "top_logprobs"} and reading.exchange.response.body:
            self.found |= {finding.id for finding in recorded.findings}
        if mode := mode_of(reading):
            self.modes.add(mode.name)
            self.window = max(self.window, _own_tokens(recorded))
            self.clients.add(client_of(recorded))
            if was_sent_by_helper(recorded.exchange.request):
                self.with_helper.add(client_of(recorded))
        self.profiles.add(recorded, recorded.position if self.is_numbered else 0)


def derive(exchanges: Iterable[Exchange], recording: str = "") -> str:
    """`recording` names the file that holds all the exchanges, if one does."""
    tally = _Tally(is_numbered=bool(recording))
    for position, exchange in enumerate(exchanges, 1):
        tally.add(Reply(position, Reading(exchange)))
    if tally.replies_alone and not tally.requests:
        raise NothingToDerive(
            "it holds only replies, and a contract is made from requests. If these are the results of a batch, "
            "give the file of requests too"
        )
    if not tally.requests:
        why = f"all {tally.refused} were refused" if tally.refused else "it holds none"
        raise NothingToDerive(
            f"a contract is made from chat, Responses, Messages or embeddings requests that succeeded, and {why}"
        )
    profiles = tally.profiles.chosen()
    untested = tally.profiles.not_tested(profiles, _beyond_the_rows(tally))
    source = [f"recording: {json.dumps(recording)}"] if recording else []
    rows = [*_probe_rows(tally), *_rule_rows(tally), *(line for each in profiles for line in each.lines())]
    return "\n".join([*_heading(tally), *source, *untested, "rows:", *rows, ""])


def _beyond_the_rows(tally: _Tally) -> dict[str, str]:
    """Returns what the recording shows and no row tests, each with the way to test it."""
    named = {}
    if tally.other_routes:
        named[f"requests to {', '.join(sorted(tally.other_routes))}"] = RUN_IT
    if tally.refused:
        named[f"the errors that {counted(tally.refused, 'recorded request')} got"] = RUN_IT
    if any(len(names) > 1 for names in tally.models.values()):
        named["the application's other models"] = "check again with each --model or --embedding-model"
    return named


def _heading(tally: _Tally) -> Iterator[str]:
    refused = f", leaving out {tally.refused} that failed" if tally.refused else ""
    yield f"# Made from {counted(tally.requests, 'recorded request')}{refused}."
    yield "# Requests show what is sent, not how much it matters: delete a row, or give it `on_failure: warn`,"
    yield "# where the application can do without."
    yield "format: 2"
    if tally.modes:
        yield f"modes: {_listed(tally.modes)}"
    if tally.window >= SMALLEST_WINDOW:
        yield "# The longest recorded prompt. Testing it sends prompts of that size."
        yield f"context_window: {min(tally.window, LARGEST_WINDOW)}"


def _probe_rows(tally: _Tally) -> Iterator[str]:
    for name in (name for name in PROBE_OF if name in tally.used):
        what, accept = terms_of(name)
        # The official Python SDK asks for base64 by itself, and takes plain numbers as well.
        if name == _BASE64 and tally.takes_numbers:
            accept += (Verdict.IGNORED,)
        terms = [f"probe: {name}", f"accept: [{', '.join(accept)}]"]
        if tally.used[name] != {check.id.mode for check in checks_named(name)} & {"", *tally.modes}:
            terms.append(f"modes: {_listed(tally.used[name])}")
        if name in _ONLY_IF_GIVEN:
            terms.append("undecided: pass")
        if tally.is_numbered:
            terms.append(f"recorded: {tally.first_seen[name]}")
        why = f"the application relies on {what} ({tally.counts[name]} of {counted(tally.requests, 'request')})"
        yield f"  - {{{', '.join(terms)}, why: {json.dumps(why)}}}"


def _rule_rows(tally: _Tally) -> Iterator[str]:
    """A rule that breaks two of the clients has one row, since a glob's later row replaces its earlier."""
    unproven = set(WITH_STREAM_HELPER) - tally.with_helper
    for client in sorted(filter(None, tally.clients), key=lambda client: (client not in unproven, client)):
        yield from rule_row(client, may_lack_helper=client in unproven)
    of_features = {rule for name in tally.used for rule in PROBE_OF[name].rules}
    rules = [name for name in _ON_THE_APPLICATIONS_VALUES if name in of_features - tally.found]
    if rules := [name for name in rules if tally.modes & set(RULES[name].modes)]:
        why = "a reply must have as many choices and log probabilities as the application asks for"
        yield f"  - {{rule: [{', '.join(rules)}], within: profile, why: {why}}}"


def _listed(modes: set[str]) -> str:
    return f"[{', '.join(mode for mode in MODES if mode in modes)}]"


def _own_tokens(recorded: Reply) -> int:
    """Less what the server added, such as the results of a search: text has at most a token for each byte."""
    count, size, prompt = as_int(recorded.usage.input_tokens) or 0, len(recorded.exchange.request.body), recorded.prompt
    if prompt.previous_id or any(isinstance(part, Media) for each in prompt.messages for part in each.parts):
        return count
    searches = len(as_list(recorded.reading.request.get("tools"))) > len(prompt.tools)
    return size // _BYTES_PER_TOKEN if count > (size // 2 if searches else size) else count
