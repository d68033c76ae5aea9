"""What a probe or a rule means, and what one run saw of it."""

from difflib import get_close_matches

import click

from wirecheck.contracts.names import FAILURE_RATE, result_behind
from wirecheck.engine.rates import failure_rate, with_interval
from wirecheck.experiment.declaration import Probe
from wirecheck.probes.catalogue import PROBES, modes_of, probe_of, result_ids
from wirecheck.report.bugreport import EARLIER, bug_report
from wirecheck.report.digest import Digest
from wirecheck.report.entries import VERDICT_MEANINGS, ReportEntry, in_modes, listed
from wirecheck.report.evidence import DiffSide, EvidenceView, ExchangeViews, cited_by
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.report.folding import by_any_id, entries_of
from wirecheck.report.row_meanings import meaning_of
from wirecheck.report.sources import expectations_by_vendor
from wirecheck.report.terminal.screen import Screen
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import Result, ResultId, Run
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
    """`typed` names a probe, a part, either in one mode, a rule, a row, a layer, a verdict, or a result in the run."""
    entries = entries_of(run) if run else []
    by_id = by_any_id(entries) if run else {}
    identifier, screen = None if typed is None else _resolve(typed, list(by_id)), Screen()
    if identifier is None:
        _listing(screen, "Probes", {name: probe.title for name, probe in PROBES.items()}, [])
        screen.gap()
        screen.paragraph(f"Give a layer's name to list its probes and rules: {', '.join(LAYERS)}.")
    elif identifier in LAYERS:
        for heading, catalogue in (("Probes", PROBES), ("Rules", RULES)):
            titles = {name: each.title for name, each in catalogue.items() if each.layer == identifier}
            _listing(screen, heading, titles, entries)
    elif identifier in list(Verdict):
        screen.hanging([(f"{identifier}  ", "strong")], VERDICT_MEANINGS[Verdict(identifier)])
    else:
        _declaration(screen, identifier)
        if run:
            _observation(screen, Digest(run), identifier, by_id.get(result_behind(identifier)))
    screen.show()


def print_bug_report(typed: str, run: Run) -> None:
    digest = Digest(run)
    identifier = _resolve(typed, list(digest.by_id))
    if not (entry := digest.by_id.get(result_behind(identifier))) or not entry.category.can_harm:
        raise UnknownId(f"this run found nothing wrong under {one_line(identifier, 80)}, so there is no bug to report.")
    entry = digest.with_same_cause(entry)
    if not (evidence := digest.views.evidence(entry)):
        raise UnknownId(f"this run holds no exchange that shows {one_line(identifier, 80)}.")
    click.echo(bug_report(run, entry, evidence), nl=False)


def _resolve(typed: str, in_run: list[str]) -> str:
    known = dict.fromkeys([*result_ids(), *RULES, *in_run])
    name, at, mode = typed.strip().lower().partition("@")
    name = name.replace("-", "_")
    tidy = name + at + mode.replace("_", "-")
    for spelling in (typed, tidy):
        if spelling in known or spelling in LAYERS or spelling in list(Verdict):
            return spelling
    if meaning_of(spelling := typed.strip().lower()) or meaning_of(spelling := tidy):
        return spelling
    if at and (probe := PROBES.get(ResultId.parse(name).feature)) and name in probe.ids:
        modes = in_modes(modes_of(probe, ResultId.parse(name).part)) if probe.uses else "once, and not in each mode"
        raise UnknownId(f"{name} has no result in the mode '{one_line(mode, 80)}'. It is tested {modes}.")
    known = {each: None for each in known if ("@" in each) == bool(at)}
    nearest = [name for name in known if name.endswith(f".{tidy}")] or get_close_matches(tidy, known, 1)
    nearest = nearest or [name for name in known if tidy and tidy in name]
    hint = f"Did you mean {' or '.join(nearest[:_SUGGESTIONS])}?" if nearest else ""
    listing = f"Give a layer's name to list its ids: {', '.join(LAYERS)}."
    raise UnknownId(f"no probe or rule is named '{one_line(typed, 80)}'. {hint or listing}")


def _listing(screen: Screen, heading: str, titles: dict[str, str], entries: list[ReportEntry]) -> None:
    seen = {entry.id: (f"{entry.word:14}", entry.category.tone) for entry in entries}
    width, unseen = max(map(len, titles), default=0), (" " * 14 if seen else "", "")
    screen.heading(heading)
    for name, title in titles.items():
        screen.hanging([(f"  {name:{width}}  ", "strong"), seen.get(name, unseen)], title)


def _declaration(screen: Screen, identifier: str) -> None:
    probe, rule, named = probe_of(identifier), RULES.get(identifier), ResultId.parse(identifier)
    if rule:
        screen.hanging([(f"{identifier}  ", "strong")], rule.title)
        _fields(
            screen,
            {
                "Kind": f"A rule, applied to every exchange. Severity: {rule.severity}.",
                "Meaning": rule.explanation,
                "Breaks": ", ".join(rule.hurts),
                "Application": rule.remedy,
                "Server": rule.fix,
            },
        )
    elif probe:
        screen.hanging([(f"{identifier}  ", "strong")], probe.title)
        _fields(
            screen,
            {
                "Kind": _kind(probe, named),
                "Modes": ", ".join(modes_of(probe, named.part)),
                **expectations_by_vendor(probe, named),
                "Method": probe.method,
                "Parts": ", ".join(probe.parts) if identifier == probe.id else "",
                "Impact": probe.impact,
                "Application": probe.remedy,
                "Server": probe.fix,
            },
        )
    elif meaning := meaning_of(identifier):
        screen.hanging([(f"{identifier}  ", "strong")], meaning.title)
        _fields(screen, {"Kind": meaning.kind})
    else:
        screen.hanging([(f"{identifier}  ", "strong")], "It is in this run, but it is not a built-in probe or rule.")


def _kind(probe: Probe, named: ResultId) -> str:
    noun, where = "feature" if probe.uses else "probe", f", in the mode {named.mode}" if named.mode else ""
    return f"One part of the {noun} {probe.id}{where}." if named.part else f"A {noun}{where}."


def _fields(screen: Screen, fields: dict[str, str]) -> None:
    screen.gap()
    for label, words in fields.items():
        if words:
            screen.hanging([(f"  {label:{_LABEL}}", "faint")], words)


def _observation(screen: Screen, digest: Digest, identifier: str, entry: ReportEntry | None) -> None:
    run, views = digest.run, digest.views
    screen.heading("In this run", " at ".join(filter(None, (run.target.model, run.target.base_url))))
    if identifier == FAILURE_RATE and not entry and (seen := failure_rate(run.rates)):
        screen.paragraph(f"{with_interval(seen)} first replies could not be used.", indent=2)
        return
    if not entry:
        screen.paragraph("No exchange broke this rule." if identifier in RULES else "It was not run.", indent=2)
        return
    place = f" (at {entry.place})" if entry.place else ""
    screen.hanging([(f"  {entry.word:{_LABEL}}  ", entry.category.tone)], entry.seen + place)
    rows = [(f"@{each.modes[0]}", each, each.summary) for each in entry.by_mode if entry.other_modes]
    rows += [
        (f".{ResultId.parse(part.id).part}", part, part.seen if part.other_modes else part.summary)
        for part in entry.parts
    ]
    for name, each, words in rows:
        screen.hanging([(f"    {each.word:{_LABEL}} ", each.category.tone), (f"{name}  ", "strong")], words)
    entry = digest.with_same_cause(entry)
    if entry.same_cause:
        screen.paragraph(f"The same cause shows in {listed([other.id for other in entry.same_cause])}.", indent=2)
    if repair := digest.adviser.advice(entry).proxy:
        screen.paragraph(repair, indent=2)
    if entry.source.exchanges:
        _exchanges(screen, entry, views)
    if evidence := views.evidence(entry):
        _evidence(screen, evidence)


def _exchanges(screen: Screen, entry: ReportEntry, views: ExchangeViews) -> None:
    source = entry.source
    screen.heading("Exchanges", f"of {source.id}" if source.id != entry.id else "")
    for position in cited_by(source)[:_EXCHANGES_LISTED]:
        view = views[position]
        role = ("control" if position in source.controls else "treatment") if isinstance(source, Result) else ""
        words = "  ".join(filter(None, (view.route, view.outcome, view.took, view.request_id)))
        screen.hanging([(f"  #{position:<5}", "strong"), (f"{role:11}" if role else "", "faint")], words)
    if len(source.exchanges) > _EXCHANGES_LISTED:
        screen.paragraph(f"and {len(source.exchanges) - _EXCHANGES_LISTED:,} more", "faint", 2)


def _evidence(screen: Screen, evidence: EvidenceView) -> None:
    side = evidence.treatment
    if evidence.expected:
        screen.heading("What is wrong")
        screen.hanging([(f"  {'Expected':{_LABEL}}", "faint")], evidence.expected)
        screen.hanging([(f"  {'Actual':{_LABEL}}", "faint")], evidence.came)
    if side.piece:
        screen.heading("The place in the reply", side.piece.place)
        screen.verbatim(side.piece.underlined(screen.width // 3, screen.width // 3), 2)
    for each in evidence.sides:
        is_marked = each is side and any(line.marked for line in (*side.request, *side.reply))
        _side(
            screen,
            each,
            "* marks where the requests differ, and the parts of the replies that decide the verdict"
            if is_marked
            else "",
        )
    screen.heading(f"Raw reply #{side.view.position}", f"request id: {side.view.request_id or 'the server sent none'}")
    screen.verbatim(side.raw_reply(_RAW_CHARACTERS).rstrip(), 2)
    if evidence.earlier:
        _curl(screen, evidence.earlier, f"{EARLIER}.")
    for each in evidence.sides:
        _curl(screen, each.view, each.role.lower() if evidence.other else "")


def _curl(screen: Screen, view: ExchangeView, aside: str) -> None:
    screen.heading(f"Send #{view.position} again", aside)
    if view.holds:
        screen.paragraph(view.holds, "warn")
    screen.line((view.curl, "command"))


def _side(screen: Screen, side: DiffSide, aside: str) -> None:
    screen.heading(f"{side.role} #{side.view.position}", aside)
    for arrow, lines in ((">", side.request), ("<", side.reply)):
        for words, marked in lines:
            screen.line((f"{'*' if marked else ' '} {arrow} ", "faint"), (words, "warn" if marked else ""))
    if timeline := side.view.timeline:
        screen.line(("    reads ", "faint"), (timeline.as_text(_TIMELINE_COLUMNS), ""))
        screen.paragraph(
            f"{timeline.caption}. The line runs from the request to the end of the reply. Each | is one read.",
            "faint",
            4,
        )
