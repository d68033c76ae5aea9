"""The check of a gateway, for the terminal."""

from wirecheck.report.gateway import EntryView, GatewayReport
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import one_line

MOST_LINES = 78
"""Two more go before it: the address at which wirecheck listens, and a gap."""
_MARGIN, _LABEL = 4, 15
_LONGEST_ASIDE = 330


def print_gateway(report: GatewayReport, *, in_full: bool) -> None:
    """Where room is short, the least harmful entries lose their example first, and then their line."""
    count = len(report.entries)
    details = [(shown, count) for shown in range(count, -1, -1)] + [(0, lined) for lined in range(count, -1, -1)]
    screens = (_screen(report, *detail, in_full) for detail in details)
    next((screen for screen in screens if in_full or screen.height <= MOST_LINES), _screen(report, 0, 0, False)).show()


def _screen(report: GatewayReport, with_example: int, lined: int, in_full: bool) -> Screen:
    screen = Screen()
    screen.hanging([("wirecheck gateway", "strong"), ("  ", "")], report.subject)
    screen.hanging([(report.headline, report.tone), ("  ", "")], report.coverage)
    screen.gap()
    for number, view in enumerate(report.entries[:lined]):
        lead = (f"{view.entry.severity:8}", view.tone)
        screen.item(lead, view.entry.id, f"{view.summary} (in {view.where})", wrap=number < with_example)
        if number < with_example:
            _example(screen, view, in_full)
    if rest := report.entries[lined:]:
        screen.paragraph(f"and {len(rest):,} more")
    screen.gap()
    for label, words in report.asides:
        is_whole = in_full or label in ("Not tested", "Caution")
        screen.item(("", ""), f"{label}:", one_line(words, None if is_whole else _LONGEST_ASIDE), style="faint")
    if report.entries and not in_full:
        screen.item(("", ""), "Next:", "--all or --html FILE gives both requests and a curl line for each entry.")
    return screen


def _example(screen: Screen, view: EntryView, in_full: bool) -> None:
    indent = " " * 2 * _MARGIN
    for label, text in view.sides(screen.width - len(indent) - _LABEL):
        screen.line((f"{indent}{label:{_LABEL}}", "faint"), (text, ""))
    if not in_full:
        return
    for label, text in view.others:
        screen.hanging([(indent, "")], f"Also {label}: {text}", "faint")
    for label, body in view.bodies:
        screen.line((f"{indent}{label}", "faint"))
        screen.verbatim(body.strip(), len(indent) + 2)
    screen.line((f"{indent}To see it again, give {view.again}, or send:", "faint"))
    screen.verbatim(view.curl, len(indent) + 2)
    screen.gap()
