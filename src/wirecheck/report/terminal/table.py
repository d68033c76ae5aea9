"""A table of words, for a terminal."""

from wirecheck.report.measures import Table
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import one_line


def show_table(screen: Screen, table: Table, repeated: int = 1) -> None:
    """Columns that do not fit go into a further table, with the first `repeated` ones again."""
    from rich.cells import cell_len, set_cell_size

    screen.heading(table.title, table.note)
    lines = [[one_line(cell) for cell in row] for row in (table.heads, *table.rows)]
    if len(table.heads) == 2 and max(cell_len(first + second) for first, second in lines) + 4 > screen.width:
        for first, second in lines[1:]:
            screen.item(("  ", ""), first, second)
        return
    widths = [max(map(cell_len, column)) + 2 for column in zip(*lines, strict=True)]
    pieces: list[list[int]] = []
    for column in range(repeated, len(widths)):
        if not pieces or sum(widths[each] for each in (*pieces[-1], column)) > screen.width:
            pieces.append([*range(repeated)])
        pieces[-1].append(column)
    for columns in pieces:
        for number, line in enumerate(lines):
            screen.line(
                ("  ", ""), *((set_cell_size(line[at], widths[at]), "" if number else "faint") for at in columns)
            )
