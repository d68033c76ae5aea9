"""What a probe or a rule means, and what one run saw of it."""

from difflib import get_close_matches

from wirecheck.probes.catalogue import PROBES
from wirecheck.report.entries import VERDICT_MEANINGS, ReportEntry, entries_of
from wirecheck.report.evidence import DiffSide, EvidenceView, ExchangeViews
from wirecheck.report.terminal.screen import Screen
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import Result, Run
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import LAYERS, Verdict

_LABEL = 12
_EXCHANGES_LISTED = 24
_RAW_CHARACTERS = 1_500
_TIMELINE_COLUMNS = 48
_SUGGESTIONS = 4


class UnknownId(LookupError):
    """The message names the nearest ids."""


def print_explanation(typed: str | None, run: Run | None) -> None:
    """`typed` names a probe, a part, a rule, a layer, a verdict, or any result in the run."""
    entries = [each for entry in entries_of(run) for each in (entry, *entry.parts)] if run else []
    identifier, screen = None if typed is None else _resolve(typed, [entry.id for entry in entries]), Screen()
    if identifier is None:
        _listing(screen, "Probes", {name: probe.title for name, probe in PROBES.items()}, [])
        screen.gap()
        screen.paragraph(f"A layer's name lists its rules too: {', '.join(LAYERS)}.")
    elif identifier in LAYERS:
        for heading, catalogue in (("Probes", PROBES), ("Rules", RULES)):
            titles = {name: each.title for name, each in catalogue.items() if each.layer == identifier}
            _listing(screen, heading, titles, entries)
    elif identifier in list(Verdict):
        screen.hanging([(f"{identifier}  ", "strong")], VERDICT_MEANINGS[Verdict(identifier)])
    else:
        _declaration(screen, identifier)
        if run:
            _observation(screen, run, identifier, [entry for entry in entries if entry.id == identifier])
    screen.show()


def _resolve(typed: str, in_run: list[str]) -> str:
    known = dict.fromkeys([*(name for probe in PROBES.values() for name in probe.ids), *RULES, *in_run])
    tidy = typed.strip().lower().replace("-", "_")
    for spelling in (typed, tidy):
        if spelling in known or spelling in LAYERS or spelling in list(Verdict):
            return spelling
    nearest = [name for name in known if name.endswith(f".{tidy}")] or get_close_matches(tidy, known, 1)
    nearest = nearest or [name for name in known if tidy and tidy in name]
    hint = f"Did you mean {' or '.join(nearest[:_SUGGESTIONS])}?" if nearest else ""
    listing = f"A layer's name lists its ids: {', '.join(LAYERS)}."
    raise UnknownId(f"no probe or rule is named '{one_line(typed, 80)}'. {hint or listing}")


def _listing(screen: Screen, heading: str, titles: dict[str, str], entries: list[ReportEntry]) -> None:
    seen = {entry.id: (f"{entry.word:14}", entry.standing.tone) for entry in entries}
    width, unseen = max(map(len, titles), default=0), (" " * 14 if seen else "", "")
    screen.heading(heading)
    for name, title in titles.items():
        screen.hanging([(f"  {name:{width}}  ", "strong"), seen.get(name, unseen)], title)


def _declaration(screen: Screen, identifier: str) -> None:
    probe, rule = PROBES.get(".".join(identifier.split(".")[:2])), RULES.get(identifier)
    if rule:
        screen.hanging([(f"{identifier}  ", "strong")], rule.title)
        _fields(
            screen,
            {
                "Kind": f"A rule, applied to every exchange. Severity: {rule.severity}.",
                "Meaning": rule.explanation,
                "Breaks": ", ".join(rule.hurts),
                "What to do": rule.remedy,
            },
        )
    elif probe:
        screen.hanging([(f"{identifier}  ", "strong")], probe.title)
        _fields(
            screen,
            {
                "Kind": "A probe." if identifier == probe.id else f"One part of the probe {probe.id}.",
                "OpenAI": " or ".join(probe.expected) or "No source says, so this probe only observes.",
                "Method": probe.method,
                "Parts": ", ".join(probe.parts) if identifier == probe.id else "",
                "Impact": probe.impact,
                "What to do": probe.remedy,
            },
        )
    else:
        screen.hanging([(f"{identifier}  ", "strong")], "It is in this run, but is no built-in probe or rule.")


def _fields(screen: Screen, fields: dict[str, str]) -> None:
    screen.gap()
    for label, words in fields.items():
        if words:
            screen.hanging([(f"  {label:{_LABEL}}", "faint")], words)


def _observation(screen: Screen, run: Run, identifier: str, entries: list[ReportEntry]) -> None:
    screen.heading("In this run", " at ".join(filter(None, (run.target.model, run.target.base_url))))
    if not entries:
        screen.paragraph("No exchange broke this rule." if identifier in RULES else "It was not run.", indent=2)
    views = ExchangeViews(run)
    for entry in entries:
        place = f" (at {entry.place})" if entry.place else ""
        screen.hanging([(f"  {entry.word:{_LABEL}}  ", entry.standing.tone)], entry.summary + place)
        for part in entry.parts:
            name = part.id.removeprefix(entry.id)
            screen.hanging([(f"    {part.word:{_LABEL}}", part.standing.tone), (f"{name}  ", "strong")], part.summary)
        if evidence := views.evidence(entry):
            _exchanges(screen, entry, views)
            _evidence(screen, evidence)


def _exchanges(screen: Screen, entry: ReportEntry, views: ExchangeViews) -> None:
    source = entry.source
    screen.heading("Exchanges")
    for position in source.exchanges[:_EXCHANGES_LISTED]:
        view = views[position]
        role = ("control" if position in source.controls else "treatment") if isinstance(source, Result) else ""
        words = "  ".join(filter(None, (view.route, view.outcome, view.took, view.request_id)))
        screen.hanging([(f"  #{position:<5}", "strong"), (f"{role:11}" if role else "", "faint")], words)
    if len(source.exchanges) > _EXCHANGES_LISTED:
        screen.paragraph(f"and {len(source.exchanges) - _EXCHANGES_LISTED:,} more", "faint", 2)


def _evidence(screen: Screen, evidence: EvidenceView) -> None:
    view = evidence.treatment.view
    if evidence.control:
        _side(screen, "Control", evidence.control, "")
        _side(screen, "Treatment", evidence.treatment, "* marks what differs between the two")
    else:
        _side(screen, "Exchange", evidence.treatment, "")
    if evidence.culprit:
        screen.heading("The place in the reply")
        screen.verbatim(evidence.culprit, 2)
    screen.heading(f"Raw reply #{view.position}", f"request id: {view.request_id or 'the server sent none'}")
    screen.verbatim(view.raw_reply(_RAW_CHARACTERS).rstrip(), 2)
    screen.heading(f"Send #{view.position} again")
    screen.line((view.curl, "command"))


def _side(screen: Screen, role: str, side: DiffSide, aside: str) -> None:
    screen.heading(f"{role} #{side.view.position}", aside)
    for arrow, lines in ((">", side.request), ("<", side.reply)):
        for words, differs in lines:
            screen.line((f"{'*' if differs else ' '} {arrow} ", "faint"), (words, "warn" if differs else ""))
    if timeline := side.view.timeline:
        screen.line(("    reads ", "faint"), (timeline.as_text(_TIMELINE_COLUMNS), ""))
        screen.paragraph(timeline.caption, "faint", 4)
