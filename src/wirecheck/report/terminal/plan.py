"""A plan, for the terminal."""

from wirecheck.engine.forecast import THINKING, with_thinking
from wirecheck.estimate import CostEstimate
from wirecheck.experiment.calls import HEADROOMS
from wirecheck.experiment.declaration import Spend
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.price import money
from wirecheck.wire.text import counted


def print_plan(plan: CostEstimate, base_url: str) -> None:
    screen, likely, most = Screen(), plan.likely, plan.most
    screen.heading(f"Plan for {base_url}")
    layers = ", ".join(f"{layer} {count}" for layer, count in plan.probes_by_layer.items())
    screen.paragraph(f"{counted(sum(plan.probes_by_layer.values()), 'probe')}: {layers}.")
    if plan.modes:
        screen.paragraph(f"Modes: {', '.join(plan.modes)}.")
    screen.gap()
    plain = Spend(likely.requests, likely.input_tokens, likely.output_tokens)
    low, high = with_thinking(plain, THINKING[0], bounded=True), with_thinking(plain, THINKING[1], bounded=False)
    for label, spend, upto in (("At most ", most, None), ("Likely  ", plain, None), ("Thinking", low, high)):
        ends = (spend, upto) if upto else (spend,)
        outputs = " to ".join(f"{each.output_tokens:,}" for each in ends)
        line = (
            f"{label} {spend.requests:>6,} requests  {spend.input_tokens:>9,} input tokens  {outputs:>7} output tokens"
        )
        if plan.price:
            line += ", costing " + " to ".join(money(plan.price.of(*each[1:])) for each in ends)
        screen.verbatim(line, 2)
    screen.gap()
    screen.paragraph(
        "The run stops before it passes the first line, retries included. The second is what it has just cost on the "
        "built-in mock; a server with faults or a weak model needs more samples. The third is for a model that thinks "
        f"{THINKING[0]} to {THINKING[1]} tokens on each prompt, and the run says what it expects once it has seen the "
        f"model. Thinking comes on top of the first line, with up to {HEADROOMS[-1]:,} tokens a request; so does "
        "testing each of several backends. Token bounds hold where the server obeys limits and adds no prompt, and "
        "--budget holds on any."
    )
    if plan.budget:
        screen.paragraph(f"--budget stops it sooner, after {plan.budget:,} tokens.")
    screen.gap()
    screen.paragraph("Nothing was sent to the endpoint.")
    screen.show()
