"""A run, or a matrix of runs, as a Markdown summary, for a pull request or a CI job's page."""

from wirecheck.contracts.judgement import Judgement
from wirecheck.report import mdtext as md
from wirecheck.report.conclusion import Conclusion, conclusion_of
from wirecheck.report.digest import Digest, Section, tally_words
from wirecheck.report.entries import ReportEntry, Standing
from wirecheck.report.matrix import Matrix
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
            *(f"> **Caution:** {md.text(caution)}" for caution in digest.cautions),
            _open_rows(conclusion),
            *(f"> **Caution:** {md.text(notice)}" for notice in conclusion.notices),
            *(_section(section) for section in digest.sections if section.standing.is_problem),
            *_layers(digest),
            digest.missing_apis,
            *(_section(section) for section in digest.sections if not section.standing.is_problem),
            f"Cost: {digest.cost}.",
        ]
    )


def matrix_markdown(matrix: Matrix) -> str:
    runs = (
        (md.text(label), md.text(digest.subject), md.text(" ".join([conclusion.headline, *digest.cautions])))
        for label, digest, conclusion in matrix.columns
    )
    rows = [
        [md.code(row.entry.id), *(f"**{c.word}**" if c.standing.is_problem else c.word for c in row.cells)]
        for rows in matrix.layers(matrix.differences_only).values()
        for row in rows
    ]
    return md.document(
        [
            "## wirecheck: runs side by side",
            md.table(("Run", "Target", "Conclusion"), runs),
            f"{matrix.tally} **Bold** differs from OpenAI; `-` was not run.",
            md.table(("Probe or rule", *(md.text(column.label) for column in matrix.columns)), rows) if rows else "",
        ]
    )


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


def _layers(digest: Digest) -> list[str]:
    rows = [
        (md.text(layer), ", ".join(tally_words(standing, tally[standing]) for standing in Standing if tally[standing]))
        for layer, tally in digest.layers.items()
    ]
    return ["### By layer", md.table(("Layer", "Results"), rows)] if rows else []


def _summary(words: str) -> str:
    return md.prose(one_line(words, _LONGEST_SUMMARY))
