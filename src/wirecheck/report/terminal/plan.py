"""A plan, for the terminal."""

from wirecheck.engine.calibration import HEADROOMS
from wirecheck.estimate import CostEstimate
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import counted


def print_plan(plan: CostEstimate, base_url: str) -> None:
    screen, likely, most = Screen(), plan.likely, plan.most
    screen.heading(f"Plan for {base_url}")
    layers = ", ".join(f"{layer} {count}" for layer, count in plan.probes_by_layer.items())
    screen.paragraph(f"{counted(sum(plan.probes_by_layer.values()), 'probe')}: {layers}.")
    if plan.modes:
        screen.paragraph(f"Modes: {', '.join(plan.modes)}.")
    screen.gap()
    for label, (requests, inputs, outputs) in (
        ("At most", most),
        ("Likely ", (likely.requests, likely.input_tokens, likely.output_tokens)),
    ):
        screen.verbatim(f"{label}  {requests:>6,} requests  {inputs:>9,} input tokens  {outputs:>7,} output tokens", 2)
    screen.gap()
    screen.paragraph(
        "The run stops before it passes the first line, retries included. The second is what it has just cost on the "
        "built-in mock; a server with faults or a weak model needs more samples. Token bounds hold where the server "
        f"obeys limits and adds no prompt. A reasoning model is allowed {HEADROOMS[0]:,} more output tokens a request "
        f"for thinking, or {HEADROOMS[-1]:,} if that is too few."
    )
    if plan.budget:
        screen.paragraph(f"--budget stops it sooner, after {plan.budget:,} tokens.")
    screen.gap()
    screen.paragraph("Nothing was sent to the endpoint.")
    screen.show()
