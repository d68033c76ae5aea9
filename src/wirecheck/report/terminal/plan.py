"""A plan, for the terminal."""

from collections import Counter
from collections.abc import Sequence

from wirecheck.engine.forecast import THINKING, before_contact, planned_spend
from wirecheck.engine.selection import Options, selected_checks
from wirecheck.experiment.declaration import Probe
from wirecheck.probes.witness.window import sizes_tried
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.modes import MODES
from wirecheck.wire.price import money
from wirecheck.wire.text import counted


def print_plan(options: Options, extra: Sequence[Probe], base_url: str) -> None:
    screen, price, budget = Screen(), options.price, options.budget or DEFAULT_BUDGET
    checks, likely = selected_checks(options), planned_spend(options, extra)
    probes, (low, high) = [*dict.fromkeys(check.probe for check in checks), *extra], before_contact(likely, options)
    screen.heading(f"Plan for {base_url}")
    layers = ", ".join(f"{layer} {count}" for layer, count in Counter(probe.layer for probe in probes).items())
    screen.paragraph(f"{counted(len(probes), 'probe')}: {layers}.")
    used = {check.about for check in checks}
    if modes := [name for name, mode in MODES.items() if mode in used]:
        screen.paragraph(f"Modes: {', '.join(modes)}.")
    screen.gap()
    lines = [
        f"Likely   {low.requests:,} to {high.requests:,} requests",
        f"         {low.input_tokens:,} to {high.input_tokens:,} input tokens",
        f"         {low.output_tokens:,} to {high.output_tokens:,} output tokens",
        f"Budget   {budget:,} tokens, input and output together",
    ]
    if price:
        lines[2] += f", costing {money(price.of(*low[1:]))} to {money(price.of(*high[1:]))} in all"
        lines[3] += f", costing up to {money(max(price.of(budget, 0), price.of(0, budget)))}"
    for line in lines:
        screen.verbatim(line, 2)
    screen.gap()
    screen.paragraph(
        "The low end is for a server with one API and no fault. The high end is for one with many faults, whose model "
        f"thinks {THINKING[1]} tokens on each prompt. The run prints a narrower range after its first replies. "
        "It stops at its budget, which --budget sets. One unusually long reply can take it over the budget."
    )
    if any(probe.searches_window for probe in probes) and (options.deep or not options.window):
        screen.paragraph(
            "On a model with a large context window, measuring the window adds up to about "
            f"{sum(sizes_tried(options.window, deep=True)):,} input tokens."
        )
    if likely.tokens > budget and options.budget is None:
        screen.paragraph("This is above the default budget, so the run starts only with --budget.", "warn")
    elif likely.tokens > budget:
        screen.paragraph("This is above the budget, so the run is likely to stop early.", "warn")
    screen.gap()
    screen.paragraph("Nothing was sent to the endpoint.")
    screen.show()
