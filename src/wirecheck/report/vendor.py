"""One file of reproducers for a server's vendor. It is built from wirecheck's own requests alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from wirecheck.report import mdtext as md
from wirecheck.report.bugreport import bug_report
from wirecheck.report.digest import Digest, digest_of
from wirecheck.report.entries import some_of
from wirecheck.report.ownership import PLAIN_FIELDS, PLAIN_HEADERS, built_in_exchanges, is_built_in
from wirecheck.rules.catalogue import check
from wirecheck.wire.credentials import MASK
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.jsontext import as_dict, to_json_bytes, to_json_text
from wirecheck.wire.reading import ASSEMBLERS, Reading
from wirecheck.wire.run import Finding, Run
from wirecheck.wire.text import counted, one_line
from wirecheck.wire.walking import walk

_SHORTEST_MASKED = 4
_LONGEST_SUMMARY = 160
_LONGEST_QUOTE = 300
_LEFT_OUT = Exchange(Request("GET", ""), Response())
_LABEL = re.compile(
    r"metadata|user|title|referer|identifier|cache[_-]?key|session|tenant|customer|account|team|project|organi[sz]ation"
    r"|trace|(?<![a-z])(?:tags?|labels?|app|name)$",
    re.IGNORECASE,
)
"""Matches the name of a field or header that says who is asking."""
_SETTING = re.compile(r"(?!.*://)[\w.,:/+=-]{0,64}", re.ASCII)
"""One word, such as the name of a provider or an effort."""


class _StandIn(NamedTuple):
    sent: Any
    shown: Any


class VendorReport:
    def __init__(self, run: Run) -> None:
        self._run, self._ours = run, built_in_exchanges(run)
        # What --extra-body and --header add is in every request for an answer, and the first holds little else.
        readings = [Reading(run.exchanges[position]) for position in sorted(self._ours)]
        asked = [each for each in readings if each.api in ASSEMBLERS and each.request]
        everywhere = set.intersection(*({*each.request} for each in asked)) - PLAIN_FIELDS if asked else set()
        fields = {name: asked[0].request[name] for name in sorted(everywhere)}
        sent = next((each.exchange.request.headers for each in readings), {})
        headers = {name: value for name, value in sent.items() if name not in PLAIN_HEADERS and MASK not in value}
        self._added = [*fields, *headers]
        self._private_texts: set[str] = set()
        self._fields, self._headers = self._stand_ins(fields), self._stand_ins(headers)
        self.digest = Digest(self._without_the_application())

    def _stand_ins(self, added: dict[str, Any]) -> dict[str, _StandIn]:
        """Makes a stand-in for each added value that holds something private."""
        found = {name: _StandIn(value, self._settings_only(name, value)) for name, value in added.items()}
        return {name: each for name, each in found.items() if each.shown != each.sent}

    def _settings_only(self, name: str, value: Any) -> Any:
        """A fault may need any setting, such as a router's choice of provider. It needs no prompt and no label."""
        if _LABEL.search(name) and (texts := set(_texts_in(value))):
            self._private_texts |= texts
            return {MASK: MASK} if isinstance(value, dict) else [MASK] if isinstance(value, list) else MASK
        if isinstance(value, dict):
            return {key: self._settings_only(key, child) for key, child in value.items()}
        if isinstance(value, list):
            return [self._settings_only(name, child) for child in value]
        if isinstance(value, str) and not _SETTING.fullmatch(value):
            self._private_texts.add(value)
            return MASK
        return value

    @property
    def remarks(self) -> str:
        """Tells the user what the file lacks."""
        shown = {each.id for entry in self.digest.problems for each in entry.members}
        own = [each.id for each in digest_of(self._run).problems if not shown & {e.id for e in each.members}]
        said = [f"The vendor's file has {counted(len(self.digest.problems), 'reproducer')}."]
        if own:
            said.append(
                f"It leaves out {some_of(own)}, which only your own requests show: `wirecheck explain ID RUN "
                "--bug-report` prints each, and says what of yours it holds."
            )
        if self._added:
            said.append(f"Its requests keep the settings that you added ({', '.join(self._added)}).")
        if masked := [*self._fields, *self._headers]:
            said.append(f"Labels and free text are masked in {', '.join(masked)}.")
        return one_line(" ".join(said))

    @property
    def markdown(self) -> str:
        digest = self.digest
        shown = [(entry, evidence) for entry in digest.problems if (evidence := digest.views.evidence(entry))]
        rows = [(md.code(entry.id), entry.word, md.prose(one_line(entry.seen, _LONGEST_SUMMARY))) for entry, _ in shown]
        added = f" {MASK} stands for a label or a text of the sender's." if self._fields or self._headers else ""
        return md.document(
            [
                f"## {counted(len(shown), 'reproducer')} for {md.text(digest.subject)}",
                f"{digest.coverage} Each request below was written by wirecheck, and reads the key from "
                f"`WIRECHECK_API_KEY`.{added}".strip(),
                md.table(("Id", "Result", "Seen"), rows) if rows else "",
                *(bug_report(digest.run, entry, evidence).rstrip() for entry, evidence in shown),
            ]
        )

    def _without_the_application(self) -> Run:
        run = self._run
        exchanges = [self._cleaned(each) if at in self._ours else _LEFT_OUT for at, each in enumerate(run.exchanges)]
        results = (
            replace(each, summary=self._masked(each.summary), facts=self._masked_facts(each.facts))
            for each in run.results
            if (run.soak or is_built_in(each)) and self._ours.issuperset(each.exchanges)
        )
        findings = (seen for finding in run.findings for seen in self._seen_in_ours(finding, exchanges))
        return Run(run.target, tuple(results), tuple(findings), tuple(exchanges), started=run.started, soak=run.soak)

    def _seen_in_ours(self, finding: Finding, exchanges: Sequence[Exchange]) -> Iterator[Finding]:
        """A finding describes its first exchange, so it is made again where that one was the application's."""
        positions = tuple(position for position in finding.exchanges if position in self._ours)
        if positions and positions[0] == finding.exchanges[0]:
            yield replace(finding, summary=self._masked(finding.summary), facts={}, exchanges=positions)
        elif positions:
            again = check(Reading(exchanges[positions[0]]))
            yield from (
                replace(each, exchanges=positions, cause=finding.cause) for each in again if each.id == finding.id
            )

    def _cleaned(self, exchange: Exchange) -> Exchange:
        if not (self._fields or self._headers):
            return exchange
        request, response, sent = exchange.request, exchange.response, Reading(exchange).request
        kept, headers = _replaced(sent, self._fields), _replaced(request.headers, self._headers)
        request = replace(request, headers=headers, body=request.body if kept == sent else to_json_bytes(kept))
        body = self._masked(response.body.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
        echoed = {name: self._masked(value) for name, value in response.headers.items()}
        return replace(exchange, request=request, response=replace(response, headers=echoed, body=body))

    @cached_property
    def _echoes(self) -> re.Pattern[str]:
        texts = self._private_texts
        spellings = {each for text in texts for each in (text, to_json_text(text)[1:-1], ascii(text)[1:-1])}
        # A summary cuts what it quotes, so the start of a text may stand there before an ellipsis.
        lines = {one_line(each[:_LONGEST_QUOTE]) for each in spellings}
        spellings |= lines | {f"{line[:end]}…" for line in lines for end in range(_SHORTEST_MASKED, len(line) + 1)}
        long_enough = sorted((each for each in spellings if len(each) >= _SHORTEST_MASKED), key=len, reverse=True)
        return re.compile("|".join(rf"(?<!\w){re.escape(each)}(?!\w)" for each in long_enough) or "(?!)")

    def _masked(self, text: str) -> str:
        """A server may echo what was added, as Responses does with `metadata`."""
        return self._echoes.sub(MASK, text)

    def _masked_facts(self, facts: dict[str, Any]) -> dict[str, Any]:
        return {name: self._masked(value) if isinstance(value, str) else value for name, value in facts.items()}


def _replaced(values: dict[str, Any], stand_ins: dict[str, _StandIn]) -> dict[str, Any]:
    """A probe's own value for the same field stays."""
    return values | {name: each.shown for name, each in stand_ins.items() if values.get(name) == each.sent}


def _texts_in(document: object) -> Iterator[str]:
    """Keys too."""
    for node in walk(document):
        if isinstance(node.value, str):
            yield node.value
        yield from as_dict(node.value)
