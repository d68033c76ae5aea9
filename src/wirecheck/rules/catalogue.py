"""Every rule, and the way to put an exchange through them all."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from wirecheck import rules
from wirecheck.rules.conversation import Conversations
from wirecheck.rules.rule import DECLARED, EXAMINERS, Rule, Scope
from wirecheck.rules.summaries import finding_of
from wirecheck.wire.exchange import Ending
from wirecheck.wire.reading import OF_ANTHROPIC, Api, Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.vocabulary import LAYERS, Severity

__all__ = ["RULES", "Findings", "Rule", "check"]

for _module in iter_modules(rules.__path__):
    import_module(f"{rules.__name__}.{_module.name}")

RULES: dict[str, Rule] = dict(sorted(DECLARED.items(), key=lambda item: (LAYERS.index(item[1].layer), item[0])))


def check(
    reading: Reading, bugs: list[str] | None = None, earlier: Conversations | None = None, *, each_field: bool = False
) -> list[Finding]:
    """One finding for each rule that the exchange breaks, or for each field in which it does, with no `exchanges`.

    An examiner that crashes is described in `bugs`, and the others still run. `earlier` compares the exchange with
    those that it has seen, and remembers it.
    """
    found: dict[tuple[str, str], Finding] = {}
    try:
        scopes = list(_scopes(reading))
    except Exception as error:
        scopes = []
        _note_bug("reading an exchange", error, bugs)
    for scope in scopes:
        examiners = EXAMINERS[scope]
        if earlier and scope is Scope.SUCCESS:
            examiners = [*examiners, earlier.examine]
        for examine in examiners:
            try:
                for hit in examine(reading):
                    key = hit.rule.id, hit.path.partition("$")[2].rpartition(".")[2] if each_field else ""
                    if key not in found and not (hit.rule.reads_content and _is_masked(reading)):
                        found[key] = finding_of(hit)
            except Exception as error:
                _note_bug(f"the check {examine.__module__}.{examine.__name__}", error, bugs)
    return list(found.values())


def _is_masked(reading: Reading) -> bool:
    exchange, reply = reading.exchange, reading.assembled
    return exchange.content_redacted or bool(not exchange.faithful and reply and is_placeholder(reply.text))


def _note_bug(culprit: str, error: Exception, bugs: list[str] | None) -> None:
    # Only the exception's type is shown, since its message may quote the exchange.
    bug = f"{culprit} crashed with {type(error).__name__}"
    if bugs is not None and bug not in bugs:
        bugs.append(bug)


class Findings:
    """The findings of many exchanges, merged by rule. It keeps no exchange."""

    def __init__(self) -> None:
        self.bugs: list[str] = []
        self.conversations = Conversations()
        self._first: dict[str, tuple[int, Finding]] = {}
        self._positions: dict[str, array[int]] = {}

    def add(self, position: int, reading: Reading) -> list[Finding]:
        """Check the exchange at `position`, and return its own findings."""
        found = check(reading, self.bugs, self.conversations)
        self.keep(position, found)
        return found

    def keep(self, position: int, found: list[Finding]) -> None:
        for finding in found:
            self._positions.setdefault(finding.id, array("q")).append(position)
            if finding.id not in self._first or position < self._first[finding.id][0]:
                self._first[finding.id] = position, finding

    def merged(self) -> list[Finding]:
        """The findings come worst first, and then by layer."""
        merged = [
            replace(self._first[identifier][1], exchanges=tuple(sorted(set(self._positions[identifier]))))
            for identifier in RULES
            if identifier in self._first
        ]
        return sorted(merged, key=lambda finding: list(Severity).index(finding.severity))


def _scopes(reading: Reading) -> Iterator[Scope]:
    # Nothing can be said of a reply that never began, or that its own client gave up.
    if reading.exchange.ending not in (Ending.COMPLETE, Ending.CUT, Ending.TIMED_OUT, Ending.OVER_LIMIT):
        return
    yield Scope.ANY
    whole = reading.exchange.ending is Ending.COMPLETE
    if reading.over_limit or not (whole or (reading.ok and reading.streamed)):
        return
    # On any other route OpenAI itself answers in other forms.
    if reading.api is None:
        return
    if reading.status >= 400:
        yield Scope.FAILURE
        if reading.api in OF_ANTHROPIC:
            yield Scope.ANTHROPIC_FAILURE
    elif reading.ok:
        yield Scope.SUCCESS
        if reading.streamed:
            yield from _STREAM_SCOPES.get(reading.api, ())
        elif isinstance(reading.json, dict) and (
            not reading.error or reading.is_response_object or reading.json.get("choices")
        ):
            yield from _BODY_SCOPES[reading.api]


_STREAM_SCOPES = {
    Api.CHAT: (Scope.STREAM, Scope.CHAT_STREAM, Scope.CHAT, Scope.ANSWER),
    Api.RESPONSES: (Scope.STREAM, Scope.RESPONSES_STREAM, Scope.RESPONSES, Scope.ANSWER),
    Api.ANTHROPIC: (Scope.STREAM, Scope.ANTHROPIC_STREAM, Scope.ANTHROPIC, Scope.ANSWER),
}
_BODY_SCOPES = {
    Api.CHAT: (Scope.CHAT_BODY, Scope.CHAT, Scope.ANSWER),
    Api.RESPONSES: (Scope.RESPONSES_BODY, Scope.RESPONSES, Scope.ANSWER),
    Api.ANTHROPIC: (Scope.ANTHROPIC, Scope.ANSWER),
    Api.TOKEN_COUNT: (),
    Api.EMBEDDINGS: (Scope.EMBEDDINGS,),
    Api.MODELS: (Scope.MODELS,),
}
