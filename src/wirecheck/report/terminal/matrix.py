"""Several runs side by side, for a terminal."""

from wirecheck.report.entries import Category
from wirecheck.report.matrix import Cell, Matrix
from wirecheck.report.terminal.run import show_conclusion
from wirecheck.report.terminal.screen import Screen
from wirecheck.report.terminal.table import show_table
from wirecheck.wire.text import one_line

_LEGEND = "! marks a fault; - means not run"


def print_matrix(matrix: Matrix) -> None:
    from rich.cells import cell_len, set_cell_size

    screen, groups = Screen(), matrix.groups(matrix.differences_only)
    labels = [one_line(column.label) for column in matrix.columns]
    for label, column in zip(labels, matrix.columns, strict=True):
        screen.hanging([(set_cell_size(label, max(map(cell_len, labels)) + 2), "strong")], column.digest.subject)
    first = max((len(row.entry.id) for group in groups for row in group.rows), default=0) + 4
    widths = [max(cell_len(label), len(Cell("inconclusive", Category.UNDECIDED).marked)) + 2 for label in labels]
    heads = [(set_cell_size(label, width), "strong") for label, width in zip(labels, widths, strict=True)]
    for number, (layer, differs, rows) in enumerate(groups):
        if not number or differs is not groups[number - 1].differs:
            screen.heading("What differs" if differs else "What is the same")
        screen.gap()
        screen.line((f"{layer:{first}}", "strong"), *heads)
        for row in rows:
            cells = ((f"{c.marked:{width}}", c.category.tone) for c, width in zip(row.cells, widths, strict=True))
            screen.line((f"  {row.entry.id}".ljust(first), ""), *cells)
    screen.gap()
    screen.paragraph(f"{matrix.tally} ({_LEGEND})" if matrix.rows else matrix.tally, "faint")
    for column in matrix.columns:
        if why := column.digest.run.not_tested:
            screen.gap()
            screen.hanging([(f"{column.label}: ", "strong"), ("Not tested  ", "unsure")], why)
            continue
        show_conclusion(screen, column.conclusion, column.label)
        if column.digest.coverage:
            screen.paragraph(column.digest.coverage, "faint", 2)
        for caution in column.cautions:
            screen.paragraph(caution, "warn", 2)
    for number, likeness in enumerate(matrix.likenesses):
        if number:
            screen.gap()
        else:
            screen.heading("Models and counts")
        screen.paragraph(likeness.title, "strong", 2)
        for words, tone in likeness.lines:
            screen.paragraph(words, tone, 4)
    # Last, since that is what a terminal leaves in view.
    show_table(screen, matrix.ranking.table, repeated=2)
    if lead := matrix.ranking.lead:
        screen.paragraph(lead, "strong", 2)
    for tie in matrix.ranking.ties:
        screen.paragraph(tie, indent=2)
    screen.show()
