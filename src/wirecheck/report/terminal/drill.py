"""A drill, for the terminal."""

from wirecheck.drill.judging import Judged, State, Trial
from wirecheck.drill.troubles import CUT
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import counted

_STYLES = {State.FAILED: "bad", State.WARNED: "warn", State.PASSED: "good", State.NOT_MET: "faint"}
_MARKS = {State.FAILED: "FAIL", State.WARNED: "warn", State.PASSED: "ok", State.NOT_MET: "-"}
_LAST_LINES = 12


def print_row(judged: Judged) -> None:
    screen, trouble, style = Screen(), judged.trial.trouble, _STYLES[judged.state]
    lead = [(f"{_MARKS[judged.state]:5}", style), (f"{trouble.name:18}", "strong"), (f"{judged.outcome:10}", style)]
    explained = (
        judged.summary if judged.state is State.NOT_MET else "; ".join(filter(None, (trouble.summary, judged.summary)))
    )
    screen.hanging(lead, explained, "faint" if judged.state is State.NOT_MET else "")
    screen.show()


def print_conclusion(results: list[Judged]) -> None:
    screen, troubles = Screen(), results[1:]
    screen.line()
    if any(each.trial.trouble.name == CUT and each.outcome == "swallowed" for each in troubles):
        screen.paragraph("The program takes a cut stream for an answer.", "bad")
        screen.paragraph(
            "SDKs raise nothing when a stream ends early. Treat a stream without a finish reason as failed, or read "
            "it with the wirecheck library, which does."
        )
        screen.gap()
    counts = [(sum(each.state is state for each in troubles), state) for state in State]
    screen.paragraph(f"{counted(len(troubles), 'trouble')}: " + ", ".join(f"{n} {state}" for n, state in counts if n))
    screen.show()


def print_last_words(trial: Trial) -> None:
    """Of a program that failed its clean run."""
    if output := (trial.ran.stderr or trial.ran.stdout).strip():
        screen = Screen()
        screen.heading("The program's last output")
        screen.verbatim("\n".join(line[:300] for line in output.splitlines()[-_LAST_LINES:]), indent=2)
        screen.show()
