"""A run, or a matrix of runs, as a Markdown summary, for a pull request or a CI job's page."""

from wirecheck.contracts.judgement import Judgement
from wirecheck.report import mdtext as md
from wirecheck.report.apis import HEADING
from wirecheck.report.conclusion import Conclusion, conclusion_of
from wirecheck.report.digest import Digest, Section, tally_words
from wirecheck.report.entries import ReportEntry, Standing
from wirecheck.report.matrix import Matrix
from wirecheck.report.measures import Table, cautions_of, tables_of
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line

_LONGEST_SUMMARY = 400


def run_markdown(run: Run, judgement: Judgement) -> str:
    digest = Digest(run)
    conclusion = conclusion_of(judgement, digest)
    started = f", checked {md.text(run.started)}" if run.started else ""
    return md.document(
        [
            f"## wirecheck: {md.text(conclusion.headline.removesuffix('.'))}",
            f"Target: {md.text(digest.subject)}{started}.",
            " ".join(filter(None, ("Contract:", md.text(conclusion.description), conclusion.tally, conclusion.beyond))),
            *(f"> **Caution:** {md.text(caution)}" for caution in (*cautions_of(run), *digest.cautions)),
            _open_rows(conclusion),
            *(f"> **Caution:** {md.text(notice)}" for notice in conclusion.notices),
            *(part for table in (tables_of(run.soak) if run.soak else ()) for part in _figures(table)),
            *(_section(section) for section in digest.sections if section.standing.is_problem),
            *_apis(digest),
            *(() if run.soak else _layers(digest)),
            digest.missing_apis,
            *(_section(section) for section in digest.sections if not section.standing.is_problem),
            f"Cost: {digest.cost}.",
        ]
    )


def matrix_markdown(matrix: Matrix) -> str:
    runs = []
    for column in matrix.columns:
        said = " ".join([column.conclusion.headline, *column.conclusion.notices, *column.cautions])
        runs.append([*map(md.text, (column.label, column.digest.subject, said))])
    rows = [
        [md.code(row.entry.id), *(f"**{c.word}**" if c.standing.is_problem else c.word for c in row.cells)]
        for group in matrix.groups(matrix.differences_only)
        for row in group.rows
    ]
    return md.document(
        [
            "## wirecheck: runs side by side",
            *_figures(matrix.ranking.table),
            *map(md.text, matrix.ranking.ties),
            md.table(("Run", "Target", "Conclusion"), runs),
            f"{matrix.tally} **Bold** differs from OpenAI; `-` was not run.",
            md.table(("Probe or rule", *(md.text(column.label) for column in matrix.columns)), rows) if rows else "",
        ]
    )


def _figures(table: Table) -> list[str]:
    return [f"### {table.title}", table.note, md.table(table.heads, ([*map(md.text, row)] for row in table.rows))]


def _open_rows(conclusion: Conclusion) -> str:
    rows = [
        (f"**{row.state}**", md.code(row.id) + row.and_more, _summary(row.reason), md.prose(row.advice))
        for row in conclusion.open_rows
    ]
    return md.table(("State", "Row", "Seen", "What to do"), rows) if rows else ""


def _section(section: Section) -> str:
    if not section.standing.is_problem:
        rows = ((_ids(entry), entry.word, ". ".join(_seen(entry))) for entry in section.entries)
        return md.folded(f"{section.heading} ({len(section.entries)})", md.table(("Id", "Result", "Seen"), rows))
    table = md.table(("Id", "Result", "Seen", "What it means", "What to do"), map(_problem, section.entries))
    return f"### {section.heading} ({len(section.entries)})\n\n{section.meaning}\n\n{table}"


def _ids(entry: ReportEntry) -> str:
    return ", ".join(md.code(each.id) for each in (entry, *entry.twins))


def _seen(entry: ReportEntry) -> list[str]:
    return [_summary(entry.seen), *filter(None, [md.text(entry.elsewhere.removesuffix("."))])]


def _problem(entry: ReportEntry) -> tuple[str, ...]:
    seen = _seen(entry)
    seen += [f"Also {each.word}, {md.text(label)}: {_summary(each.summary)}" for label, each in entry.other_problems]
    hurts = dict.fromkeys(client for each in (entry, *entry.twins) for client in each.hurts)
    breaks = f" **Breaks {', '.join(hurts)}.**" if hurts else ""
    return md.code(entry.id), entry.word, ". ".join(seen), md.prose(entry.impact) + breaks, md.prose(entry.remedy)


def _apis(digest: Digest) -> list[str]:
    if (table := digest.apis) is None:
        return []
    rows = [
        [md.code(row.label), *(f"**{cell.word}**" if cell.standing.is_problem else cell.word for cell in row.cells)]
        for row in table.rows
    ]
    return [f"### {HEADING}", md.table(("Feature", *table.apis), rows), table.tally]


def _layers(digest: Digest) -> list[str]:
    rows = [
        (md.text(layer), ", ".join(tally_words(standing, tally[standing]) for standing in Standing if tally[standing]))
        for layer, tally in digest.layers.items()
    ]
    return ["### By layer", md.table(("Layer", "Results"), rows)] if rows else []


def _summary(words: str) -> str:
    return md.prose(one_line(words, _LONGEST_SUMMARY))
