"""A drill, for the terminal."""

from wirecheck.drill.faults import CUT
from wirecheck.drill.judging import DrillOutcome, DrillResult, DrillRun, DrillState
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import counted

_STYLES = {DrillState.FAILED: "bad", DrillState.WARNED: "warn", DrillState.PASSED: "good", DrillState.NOT_MET: "faint"}
_MARKS = {DrillState.FAILED: "FAIL", DrillState.WARNED: "warn", DrillState.PASSED: "ok", DrillState.NOT_MET: "-"}
_LAST_LINES = 12


def print_row(result: DrillResult) -> None:
    screen, fault, style = Screen(), result.run.fault, _STYLES[result.state]
    lead = [(f"{_MARKS[result.state]:5}", style), (f"{fault.name:18}", "strong"), (f"{result.outcome:10}", style)]
    explained = (
        result.summary
        if result.state is DrillState.NOT_MET
        else "; ".join(filter(None, (fault.summary, result.summary)))
    )
    screen.hanging(lead, explained, "faint" if result.state is DrillState.NOT_MET else "")
    screen.show()


def print_conclusion(results: list[DrillResult]) -> None:
    screen, faults = Screen(), results[1:]
    screen.line()
    if any(each.run.fault.name == CUT and each.outcome is DrillOutcome.SWALLOWED for each in faults):
        screen.paragraph("The program treats a cut stream as a whole answer.", "bad")
        screen.paragraph(
            "SDKs raise no error when a stream ends early. Treat a stream without a finish reason as failed, or read "
            "it with the wirecheck library, which does this for you."
        )
        screen.gap()
    if any(each.outcome is DrillOutcome.SURVIVED for each in faults):
        screen.paragraph(
            '"survived" means that the program exited 0, and that its output and its requests showed no damage. '
            "The drill cannot see what else the program does with a reply, such as writing it to a file.",
            "faint",
        )
        screen.gap()
    counts = [(sum(each.state is state for each in faults), state) for state in DrillState]
    screen.paragraph(f"{counted(len(faults), 'fault')}: " + ", ".join(f"{n} {state}" for n, state in counts if n))
    screen.show()


def print_last_output(run: DrillRun) -> None:
    """Of a program that failed its clean run."""
    if output := (run.program.stderr or run.program.stdout).strip():
        screen = Screen()
        screen.heading("The program's last output")
        screen.verbatim("\n".join(line[:300] for line in output.splitlines()[-_LAST_LINES:]), indent=2)
        screen.show()
