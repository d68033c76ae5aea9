"""A run, or a matrix of runs, as one page that asks the network for nothing."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wirecheck.contracts.judgement import Judgement
from wirecheck.engine.rates import proportion, with_interval
from wirecheck.report.bugreport import bug_report
from wirecheck.report.changes import ChangeReport
from wirecheck.report.conclusion import conclusion_of
from wirecheck.report.digest import digest_of, section_of, tally_words
from wirecheck.report.entries import VERDICT_MEANINGS, Category, ReportEntry, some_of
from wirecheck.report.evidence import EvidenceView, ExchangeViews, cited_by
from wirecheck.report.html.filters import choices_of, facets_of
from wirecheck.report.html.plots import latency_plots, rate_plot
from wirecheck.report.matrix import Matrix
from wirecheck.report.mdtext import CODE_SPAN
from wirecheck.report.measures import cautions_of, groups_of, summary_of, tables_of
from wirecheck.report.timeline import Timeline, duration
from wirecheck.soak.collector import MISSED, UNUSABLE
from wirecheck.wire.run import Result, Run
from wirecheck.wire.text import counted, inert, one_line

if TYPE_CHECKING:
    from wirecheck.report.gateway import GatewayReport

# These keep the page small enough to mail, whatever the server sent. The run file has everything.
_RAW_CHARACTERS = 16_000
_RAW_CHARACTERS_IN_A_MATRIX = 4_000
_LONGEST_CURL = 32_000
_CITED_OF_A_RESULT = 40
_CITED_OF_A_FINDING = 8
_WITHOUT_EVIDENCE = (Category.MATCHES, Category.OBSERVED, Category.SKIPPED)
_CHART_WIDTH, _CHART_HEIGHT = 400, 40

_LAYER_TOPICS = {
    "endpoint": "URL, key, model, headers",
    "params": "sampling and limits",
    "messages": "roles, order and parts",
    "structured": "JSON mode and schemas",
    "tools": "calls and their arguments",
    "stream": "events and their timing",
    "errors": "status and envelope",
    "usage": "token counts",
    "responses": "the Responses API",
    "anthropic": "Anthropic's Messages API",
    "embeddings": "vectors",
    UNUSABLE: "replies that an application could not use, by cause",
    MISSED: "calls and schemas, where the model may be the cause",
}


class _Citation(NamedTuple):
    position: int
    is_control: bool


class _EntryView(NamedTuple):
    """What an entry opens to."""

    evidence: EvidenceView | None
    cited: list[_Citation]
    left_out: int
    bug_report: str


class _CellView(NamedTuple):
    """What a cell of the matrix opens to."""

    number: int
    column: int
    entry: ReportEntry
    evidence: EvidenceView | None
    cited: list[_Citation]


def run_html(run: Run, judgement: Judgement, changes: Sequence[ChangeReport] = ()) -> str:
    digest = digest_of(run)
    conclusion, views = conclusion_of(judgement, digest), digest.views
    shown = (each for entry in digest.entries for each in (entry, *_nested(entry)))
    cases = {id(entry): _entry_view(run, entry, views) for entry in shown}
    aliases: dict[str, list[str]] = {}
    for name, entry in digest.by_id.items():
        if name != entry.id:
            aliases.setdefault(entry.id, []).append(name)
    positions = sorted({citation.position for case in cases.values() for citation in case.cited})
    return _page(
        "run.html",
        changes=changes,
        digest=digest,
        conclusion=conclusion,
        choices=choices_of(facets_of([entry]) for entry in digest.entries),
        case_of=lambda entry: cases[id(entry)],
        nested=_nested,
        aliases=aliases,
        views=[views[position] for position in positions],
        cautions=[*cautions_of(run), *digest.cautions],
        run_rates={each.id: with_interval(each) for each in run.rates if run.soak},
        rates=rate_plot([(name, each.unusable) for name, each in groups_of(run.soak)]) if run.soak else None,
        latencies=latency_plots([("", run.soak)]) if run.soak else [],
    )


def matrix_html(matrix: Matrix, changes: Sequence[ChangeReport] = ()) -> str:
    views, cases = [column.digest.views for column in matrix.columns], dict[int, _CellView]()
    for row in matrix.rows:
        for column, cell in enumerate(row.cells):
            if cell.entry:
                evidence = views[column].evidence(matrix.columns[column].digest.with_same_cause(cell.entry))
                # Where all is well and alike, the control's gist is enough.
                in_full = row.differs or cell.category.is_problem
                sides = [evidence.treatment, evidence.other if in_full else None] if evidence else []
                cited = [_Citation(side.view.position, side.role == "Control") for side in sides if side]
                cited = cited or [_Citation(position, False) for position in cell.entry.source.exchanges[:1]]
                cases[id(cell)] = _CellView(len(cases), column, cell.entry, evidence, cited)
    shown = sorted({(case.column, citation.position) for case in cases.values() for citation in case.cited})
    places = matrix.ranking.places
    return _page(
        "matrix.html",
        changes=changes,
        matrix=matrix,
        choices=choices_of(facets_of(cell.entry for cell in row.cells) for row in matrix.rows),
        id=id,
        cases=cases,
        views=[(column, views[column][position]) for column, position in shown],
        rates=rate_plot([(each.label, proportion(each.rate.failed, each.rate.of)) for each in places if each.rate]),
        latencies=latency_plots([(each.label, each.run.soak) for each in places if each.run.soak]),
    )


def gateway_html(report: "GatewayReport", changes: Sequence[ChangeReport] = ()) -> str:
    return _page("gateway.html", report=report, changes=changes)


def _nested(entry: ReportEntry) -> list[ReportEntry]:
    """Finds what has evidence of its own inside an entry: others with its cause, and modes that fail differently."""
    if not entry.category.is_problem:
        return []
    modes = (each for whole in entry.members for each in whole.other_modes if each.category.is_problem)
    return [*modes, *entry.same_cause]


def _entry_view(run: Run, entry: ReportEntry, views: ExchangeViews) -> _EntryView:
    if entry.category in _WITHOUT_EVIDENCE:
        return _EntryView(None, [], 0, "")
    source, evidence = entry.source, views.evidence(entry)
    controls = source.controls if isinstance(source, Result) else ()
    compared = [side.view.position for side in (evidence.treatment, evidence.other) if side] if evidence else []
    shown = dict.fromkeys(
        [*compared, *cited_by(source)[: _CITED_OF_A_FINDING if entry.is_finding else _CITED_OF_A_RESULT]]
    )
    cited = [_Citation(position, position in controls) for position in shown]
    report = bug_report(run, entry, evidence, _LONGEST_CURL // 2) if evidence and entry.category.is_problem else ""
    return _EntryView(evidence, cited, len(set(source.exchanges) - shown.keys()), report)


def _page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("wirecheck.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: inert(value) if type(value) is str else value,
    )
    environment.filters.update(
        anchor=lambda identifier: "#" + quote(one_line(identifier), safe="/@"),
        chart=_chart,
        counted=counted,
        duration=duration,
        moment=_moment,
        one_line=one_line,
        prose=_prose,
        some_of=some_of,
    )
    assets = files("wirecheck.report.html") / "templates"
    script, style = ((assets / name).read_text(encoding="utf-8") for name in ("page.js", "page.css"))
    environment.globals.update(
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
        version=version("wirecheck"),
        Category=Category,
        facets_of=facets_of,
        section_of=section_of,
        tally_words=tally_words,
        topics=_LAYER_TOPICS,
        meanings=VERDICT_MEANINGS,
        raw_characters=_RAW_CHARACTERS,
        matrix_characters=_RAW_CHARACTERS_IN_A_MATRIX,
        soak_tables=tables_of,
        soak_summary=summary_of,
        longest_curl=_LONGEST_CURL,
        chart_box=f"0 0 {_CHART_WIDTH} {_CHART_HEIGHT}",
    )
    return environment.get_template(template).render(values)


def _prose(words: str) -> Markup:
    """A pair of backticks marks code."""
    pieces = enumerate(CODE_SPAN.split(inert(words)))
    return Markup().join(Markup("<code>%s</code>") % piece if number % 2 else piece for number, piece in pieces)


def _moment(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started):%Y-%m-%d %H:%M %Z}".strip()
    except ValueError:
        return started


def _chart(timeline: Timeline) -> dict[str, str]:
    """Two SVG paths: the share of the body that has come, and a tick for each read."""
    steps = timeline.steps(_CHART_WIDTH)
    stairs = "".join(f"H{x}V{_CHART_HEIGHT * (1 - share):.1f}" for x, share in steps.items())
    return {
        "area": f"M0 {_CHART_HEIGHT}{stairs}H{_CHART_WIDTH}V{_CHART_HEIGHT}Z",
        "ticks": "".join(f"M{x} {_CHART_HEIGHT}v-9" for x in steps),
    }
