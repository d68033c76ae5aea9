"""What one or more runs of one target show: results, replies, and the limits of the model."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from wirecheck.contracts.evidence import Evidence, askers_of
from wirecheck.experiment.calls import Reply
from wirecheck.report.advice import Adviser
from wirecheck.report.entries import Category, ReportEntry
from wirecheck.report.evidence import ExchangeViews
from wirecheck.report.ownership import PLAIN_FIELDS, PLAIN_HEADERS
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Finding, Result, Run
from wirecheck.wire.vocabulary import Verdict

CEILING, OVERFLOW = "params.max_tokens_ceiling", "params.context_overflow"
_WINDOW_FIELDS = ("max_model_len", "n_ctx", "context_length", "context_window", "max_context_length")
_NUMBER = re.compile(r"(?<![\w.,/-])(?:\d{1,3},\d{3}|\d{1,3},\d{3},\d{3}|\d{4,7})(?![\w-]|[.,]\d)", re.ASCII)
_OWN_REQUESTS = re.compile(r"errors\.|\w+\.(?:errors|bad_key|no_key|key_header)")
_PLAUSIBLE = range(1_000, 9_000_000)
_PATH = re.compile(r"/(?:chat/completions|responses|messages)(?=\?|$)")


class Observation(NamedTuple):
    result: Result
    evidence: Evidence

    @property
    def reply(self) -> Reply | None:
        """The one that decided it."""
        positions = [at for at in self.result.deciding if at not in self.result.controls] or self.result.deciding
        return self.evidence.replies[positions[0]] if positions else None

    @property
    def words(self) -> str:
        return f"{self.result.id} is {self.result.verdict}: {self.result.summary}"


class TokenLimit(NamedTuple):
    tokens: int
    source: str


class ObservedRuns:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = sorted(runs, key=lambda run: max((run.started, *run.resumed)))
        self.target = runs[0].target
        self.evidence = [Evidence(run) for run in self.runs]

    def get(self, identifier: str) -> Observation | None:
        """Returns the result of the newest run that decided it, or else of the newest that tried."""
        found = [Observation(each.results[identifier], each) for each in self.evidence if identifier in each.results]
        return max(reversed(found), key=lambda each: (each.result.verdict.decided, each.result.is_open), default=None)

    def replies(self, modes: Sequence[str]) -> Iterator[Reply]:
        return (reply for each in self.evidence for reply in each.replies if reply.mode_name in modes)

    def lacks(self, api: str) -> bool:
        return any(api in run.absent for run in self.runs)

    def url(self, modes: Sequence[str]) -> str:
        """Returns the base URL that was answered, which may not be the one that the user typed."""
        answered = (reply.exchange.request.url for reply in self.replies(modes) if reply.reading.ok)
        return _PATH.sub("", next(answered, self.target.base_url))

    def additions(self, modes: Sequence[str]) -> list[str]:
        """Returns the names of the fields and headers that the user added to each request."""
        names: set[str] = set()
        for evidence in self.evidence:
            askers = zip(evidence.replies, askers_of(evidence.run), strict=True)
            # These probes leave out the key, or write a whole body of their own.
            usual = (reply for reply, ids in askers if not (ids and all(map(_OWN_REQUESTS.match, ids))))
            if asked := [reply for reply in usual if reply.mode_name in modes and reply.reading.ok]:
                names |= set.intersection(*({*each.reading.request, *each.exchange.request.headers} for each in asked))
        other_key_headers = {"api-key"} if MODES[modes[0]].api is Api.ANTHROPIC else {"api-key", "x-api-key"}
        return sorted(names - PLAIN_FIELDS - {"store"} - (PLAIN_HEADERS - other_key_headers))

    def window(self, modes: Sequence[str]) -> TokenLimit | None:
        """What was measured overrules what the server states."""
        stated = min([*self._listed_windows, *self._refused_windows(modes)], default=None)
        for result in (each for run in reversed(self.runs) for each in run.results if each.feature == OVERFLOW):
            # A mode that did not search for the window can still have seen a prompt cut.
            least = as_int(result.facts.get("window_at_least", result.facts.get("kept")))
            most = as_int(result.facts.get("window_at_most", result.facts.get("sent")))
            if least and stated and not least <= stated.tokens <= (most or stated.tokens):
                stated = None
            if least and most and not stated:
                return TokenLimit(
                    least, f"{result.id} measured a window of at least {least:,} tokens, and {most:,} at most"
                )
        return stated

    def _refused_windows(self, modes: Sequence[str]) -> Iterator[TokenLimit]:
        for seen in filter(None, (self.get(f"{CEILING}@{mode}") for mode in modes)):
            error = seen.reply.reading.error if seen.reply else None
            if error and error.kind is ErrorKind.CONTEXT_LENGTH and len(numbers := stated_numbers(seen)) == 1:
                yield TokenLimit(
                    min(numbers), f"the error in {seen.result.id} states a window of {min(numbers):,} tokens"
                )

    @cached_property
    def _listed_windows(self) -> list[TokenLimit]:
        lists = (reply.reading for each in self.evidence for reply in each.replies if reply.reading.api is Api.MODELS)
        entries = [as_dict(entry) for reading in lists for entry in as_list(as_dict(reading.json).get("data"))]
        own = [as_dict(entry.get("meta")) | entry for entry in entries if entry.get("id") == self.target.model]
        sizes = (as_int(entry.get(name)) or 0 for entry in own for name in _WINDOW_FIELDS)
        return [
            TokenLimit(size, f"the list of models states a window of {size:,} tokens") for size in sizes if size > 0
        ]


def stated_numbers(seen: Observation) -> set[int]:
    """Returns the numbers in a refusal that can be a limit of the model's."""
    error = seen.reply.reading.error if seen.reply else None
    numbers = {int(text.replace(",", "")) for text in _NUMBER.findall(error.message if error else "")}
    return {number for number in numbers if number in _PLAUSIBLE}


def proxy_advice(source: Result | Finding, run: Run) -> str:
    """Returns the `proxy` command that repairs it, if a dry run shows one."""
    views = ExchangeViews(run)
    found = [source]
    if isinstance(source, Result) and source.verdict is Verdict.BROKEN:
        found += [each for each in run.findings if source.cause in (each.id, each.cause)]
    first, *others = (ReportEntry(each.id, "", Category.ERROR, each.summary, each) for each in found)
    entry = ReportEntry(first.id, "", first.category, first.summary, source, same_cause=tuple(others))
    return Adviser(run, views).advice(entry).proxy
