"""What `wirecheck lint` prints."""

from wirecheck.report.terminal.screen import Screen, Span
from wirecheck.rules.catalogue import RULES
from wirecheck.traffic.linting import Group, Lint, Tally
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import Severity

_TONES = {Severity.ERROR: "bad", Severity.WARNING: "warn", Severity.NOTE: "faint"}
_BELOW: list[Span] = [(" " * 11, "")]


def print_lint(lint: Lint) -> None:
    screen = Screen()
    for (host, model), group in sorted(lint.groups.items()):
        if group.tallies:
            name = "  ".join(filter(None, (host, model))) or "saved reply"
            screen.heading(name, counted(group.exchanges, "exchange"))
            for tally in _worst_first(group):
                _tally(screen, tally)
    _summary(screen, lint)
    screen.show()


def _worst_first(group: Group) -> list[Tally]:
    return sorted(group.tallies.values(), key=lambda tally: (_rank(tally), -tally.count, tally.example.id))


def _rank(tally: Tally) -> int:
    return list(Severity).index(tally.example.severity)


def _tally(screen: Screen, tally: Tally) -> None:
    finding, hurts = tally.example, RULES[tally.example.id].hurts
    screen.line(
        (f"  {finding.severity:7}  ", _TONES[finding.severity]),
        (finding.id, "strong"),
        (f"  in {counted(tally.count, 'exchange')}", ""),
        (f"; breaks {', '.join(hurts)}" if hurts else "", ""),
    )
    screen.hanging(_BELOW, finding.summary)
    screen.line(*_BELOW, (", ".join(filter(None, (tally.source, finding.place))), "faint"))


def _summary(screen: Screen, lint: Lint) -> None:
    counts = lint.counts()
    worst = next((severity for severity in Severity if counts[severity]), None)
    found = ", ".join(counted(counts[severity], severity) for severity in Severity) if worst else "no findings"
    screen.gap()
    if lint.linted:
        screen.line(
            (f"Linted {counted(lint.linted, 'exchange')}: ", "strong"), (found, _TONES[worst] if worst else "good")
        )
    else:
        screen.paragraph(
            "Linted nothing: no call of Chat Completions, Responses, embeddings or models was read.", "warn"
        )
    passed = [(lint.passed_over, "exchange", "of other traffic"), (lint.other_files, "file", "in no known format")]
    if words := [f"{counted(number, noun)} {kind}" for number, noun, kind in passed if number]:
        screen.paragraph(f"Passed over {' and '.join(words)}.")
    if lint.damaged:
        screen.paragraph(f"Could not read {counted(lint.damaged, 'part')} of the input.", "bad")
    for bug in lint.bugs:
        screen.paragraph(f"A bug in wirecheck, not in the traffic: {bug}.", "warn")
    if worst:
        tallies = (tally for group in lint.groups.values() for tally in group.tallies.values())
        command = f"wirecheck explain {min(tallies, key=lambda tally: (_rank(tally), -tally.count)).example.id}"
        screen.hanging([("Next  ", "strong"), (command, "command"), ("  ", "")], "says what to do about it", "faint")
