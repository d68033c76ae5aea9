"""A run, or a matrix of runs, as a Markdown summary, for a pull request or a CI job's page."""

from wirecheck.contracts.judgement import Judgement
from wirecheck.report import mdtext as md
from wirecheck.report.advice import Advice
from wirecheck.report.apis import HEADING
from wirecheck.report.conclusion import Conclusion, ConclusionRow, conclusion_of
from wirecheck.report.digest import Digest, Section, digest_of, tally_words
from wirecheck.report.entries import Category, ReportEntry, some_of
from wirecheck.report.matrix import Matrix
from wirecheck.report.measures import Table, cautions_of, tables_of
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line

_LONGEST_SUMMARY = 400


def run_markdown(run: Run, judgement: Judgement) -> str:
    digest = digest_of(run)
    conclusion = conclusion_of(judgement, digest)
    started = f", checked {md.text(run.started)}" if run.started else ""
    cautions = [f"> **Caution:** {md.text(caution)}" for caution in (*cautions_of(run), *digest.cautions)]
    verdict = md.text(conclusion.headline) if conclusion.found else ""
    contract = " ".join(filter(None, (verdict or "Contract:", md.text(conclusion.description), conclusion.tally)))
    rows = [_open_row(conclusion, row) for row in conclusion.open_rows]
    rows += [f"> **Caution:** {md.text(notice)}" for notice in conclusion.notices]
    rows += [f"**Not tested:** {md.prose(gap.words)}" for gap in conclusion.not_tested]
    faults = [
        *(part for table in (tables_of(run.soak) if run.soak else ()) for part in _figures(table)),
        " ".join(filter(None, (conclusion.beyond, digest.coverage, digest.missing_apis))),
        *(_section(conclusion, section) for section in conclusion.other_sections if section.is_problem),
    ]
    return md.document(
        [
            f"## wirecheck: {md.text((conclusion.found or conclusion.headline).removesuffix('.'))}",
            f"Target: {md.text(digest.subject)}{started}.",
            *([*cautions, *faults, contract, *rows] if conclusion.found else [contract, *cautions, *rows, *faults]),
            *(_section(conclusion, section) for section in conclusion.other_sections if not section.is_problem),
            _apis(digest),
            "" if run.soak else _layers(digest),
            f"Cost: {digest.cost}.",
        ]
    )


def matrix_markdown(matrix: Matrix) -> str:
    runs = []
    for column in matrix.columns:
        said = " ".join(
            [column.conclusion.opening, column.digest.coverage, *column.conclusion.notices, *column.cautions]
        )
        gaps = "".join(f" **Not tested:** {md.prose(gap.words)}" for gap in column.conclusion.not_tested)
        runs.append([md.text(column.label), md.text(column.digest.subject), md.text(said) + gaps])
    rows = [
        [md.code(row.entry.id), *(f"**{c.word}**" if c.category.is_problem else c.word for c in row.cells)]
        for group in matrix.groups(matrix.differences_only)
        for row in group.rows
    ]
    return md.document(
        [
            "## wirecheck: runs side by side",
            *_figures(matrix.ranking.table),
            *map(md.text, (matrix.ranking.lead, *matrix.ranking.ties)),
            *(f"**{md.text(each.title)}:** {md.text(each.words)}" for each in matrix.likenesses),
            md.table(("Run", "Target", "Conclusion"), runs),
            f"{matrix.tally} **Bold** is a fault; `-` was not run." if matrix.rows else matrix.tally,
            md.table(("Probe or rule", *(md.text(column.label) for column in matrix.columns)), rows) if rows else "",
        ]
    )


def _figures(table: Table) -> list[str]:
    return [f"### {table.title}", table.note, md.table(table.heads, ([*map(md.text, row)] for row in table.rows))]


def _open_row(conclusion: Conclusion, row: ConclusionRow) -> str:
    head = row.head if row.head and row.head.category.is_problem else None
    others, trace = head.other_problems if head else [], conclusion.trace_of(row)
    said = {
        **{f"Also {each.word}, {md.text(label)}": _summary(each.summary) for label, each in others},
        "Other modes": head and md.text(head.elsewhere),
        "For the same cause": some_of([*map(md.code, row.same_cause)]),
        "Why it matters": md.text(row.need) or (head and md.prose(head.impact)),
        "Breaks": head and ", ".join(head.breaks),
        **{reader: md.prose(words) for reader, words in conclusion.advice_for(row).labelled.items()},
        **{label: md.prose(words) for label, words in trace.labelled.items()},
        "Compare": trace.command and md.code(trace.command),
    }
    below = "".join(f"\n  - {label}: {words}" for label, words in said.items() if words)
    return f"- **{row.state}** {md.code(row.id)}{md.text(row.in_row)}{row.and_more}: {_summary(row.reason)}{below}"


def _section(conclusion: Conclusion, section: Section) -> str:
    heading = f"{section.heading} ({len(section.entries)})"
    if not section.is_problem:
        rows = ((_ids(entry), entry.word, ". ".join(_seen(entry))) for entry in section.entries)
        return md.folded(heading, md.table(("Id", "Result", "Seen"), rows))
    heads = ("Id", "Result", "Seen", "What it means", "Application", "Server")
    table = md.table(heads, (_problem(entry, conclusion.digest.adviser.advice(entry)) for entry in section.entries))
    body = f"{section.meaning}\n\n{table}"
    return f"### {heading}\n\n{body}" if conclusion.found else md.folded(heading, body)


def _ids(entry: ReportEntry) -> str:
    return ", ".join(md.code(each.id) for each in entry.members)


def _seen(entry: ReportEntry) -> list[str]:
    return [_summary(entry.seen), *filter(None, [md.text(entry.elsewhere.removesuffix("."))])]


def _problem(entry: ReportEntry, advice: Advice) -> tuple[str, ...]:
    seen = _seen(entry)
    seen += [f"Also {each.word}, {md.text(label)}: {_summary(each.summary)}" for label, each in entry.other_problems]
    meaning = md.prose(entry.impact) + (f" **Breaks {', '.join(entry.breaks)}.**" if entry.breaks else "")
    today = md.prose(f"{advice.application} {advice.proxy}".strip())
    return _ids(entry), entry.word, ". ".join(seen), meaning, today, md.prose(advice.server)


def _apis(digest: Digest) -> str:
    if (table := digest.apis) is None:
        return ""
    rows = [
        [md.code(row.label), *(f"**{cell.word}**" if cell.category.is_problem else cell.word for cell in row.cells)]
        for row in table.rows
    ]
    return md.folded(HEADING, f"{md.table(('Feature', *table.apis), rows)}\n\n{table.tally}")


def _layers(digest: Digest) -> str:
    rows = [
        (md.text(layer), ", ".join(tally_words(category, tally[category]) for category in Category if tally[category]))
        for layer, tally in digest.layers.items()
    ]
    return md.folded("By layer", md.table(("Layer", "Results"), rows)) if rows else ""


def _summary(words: str) -> str:
    return md.prose(one_line(words, _LONGEST_SUMMARY))
