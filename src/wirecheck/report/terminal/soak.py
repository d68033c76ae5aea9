"""A soak, its plan and its progress, for a terminal."""

import shlex
from pathlib import Path

from wirecheck.contracts.judgement import Judgement
from wirecheck.engine.rates import with_interval
from wirecheck.experiment.calls import HEADROOMS
from wirecheck.report.conclusion import conclusion_of
from wirecheck.report.digest import digest_of
from wirecheck.report.entries import Category
from wirecheck.report.measures import cautions_of, summary_of, tables_of
from wirecheck.report.terminal.run import show_conclusion
from wirecheck.report.terminal.screen import Screen
from wirecheck.report.terminal.table import show_table
from wirecheck.soak.collector import MISSED, UNUSABLE
from wirecheck.soak.plan import SoakPlan
from wirecheck.soak.session import SoakProgress
from wirecheck.wire.measures import Soak
from wirecheck.wire.price import Price, money
from wirecheck.wire.run import Run
from wirecheck.wire.text import counted, one_line

_LONGEST_SUMMARY = 300


def print_soak(run: Run, soak: Soak, judgement: Judgement, saved: Path | None = None) -> None:
    screen, digest = Screen(), digest_of(run)
    screen.hanging([("wirecheck soak", "strong"), ("  ", "")], digest.subject)
    screen.paragraph(f"{summary_of(soak)}.", "faint")
    for table in tables_of(soak):
        show_table(screen, table)
    for layer, heading, aside, tone in (
        (UNUSABLE, "Unusable replies", "By cause.", "bad"),
        (MISSED, "Not what was asked for", "The model may be the cause.", "warn"),
    ):
        for number, result in enumerate(each for each in run.results if each.layer == layer):
            if not number:
                screen.heading(heading, aside)
            screen.item(("  ", tone), result.id, one_line(result.summary, _LONGEST_SUMMARY))
    rates = {each.id: each for each in run.rates}
    for number, entry in enumerate(each for each in digest.entries if each.is_finding):
        if not number:
            screen.heading("Rules", "Each rate counts the replies to requests of the same kind.")
        often = f"{with_interval(rates[entry.id])}, such as: " if entry.id in rates else ""
        shown = one_line(entry.summary, _LONGEST_SUMMARY)
        screen.item((f"  {entry.word:8}", entry.category.tone), entry.id, often + shown)
    screen.gap()
    for caution in (*cautions_of(run), *digest.cautions):
        screen.paragraph(caution, "warn")
    conclusion = conclusion_of(judgement, digest)
    show_conclusion(screen, conclusion)
    screen.paragraph(conclusion.description, "faint", 2)
    screen.gap()
    if first := next((entry.id for entry in digest.entries if entry.category is not Category.NOTE), None):
        command = shlex.join(["wirecheck", "explain", first, str(saved)]) if saved else "--json or --html"
        screen.hanging([("Next  ", "strong"), (command, "command"), ("  ", "")], "shows each example", "faint")
    screen.hanging([("Cost  ", "strong")], digest.cost)
    screen.show()


def print_soak_plan(plan: SoakPlan, base_url: str, price: Price | None, given_budget: int | None) -> None:
    screen, options = Screen(), plan.options
    screen.heading(f"Plan for a soak of {base_url}")
    bounds = [counted(options.most_requests, "request")] if options.most_requests else []
    bounds += [f"{options.duration:g} s"] if options.duration else []
    source = f"{plan.recorded:,} recorded ones" if plan.recorded else ", ".join(plan.kinds)
    screen.paragraph(f"{' or '.join(bounds)} at each concurrency: {', '.join(map(str, options.concurrencies))}.")
    if options.rpm:
        screen.paragraph(f"At most {options.rpm:,} requests a minute.")
    screen.paragraph(f"Requests: {source}. Modes: {', '.join(plan.modes)}.")
    screen.gap()
    requests, inputs, outputs = plan.most or (1000 * amount for amount in plan.each)
    cost = f"  costing {money(price.of(inputs, outputs))}" if price else ""
    label = "At most" if plan.most else "At most, for each"
    screen.verbatim(f"{label}  {requests:,} requests  {inputs:,} input tokens  {outputs:,} output tokens{cost}", 2)
    screen.gap()
    if given_budget:
        screen.paragraph(f"--budget stops it after {given_budget:,} tokens.")
    elif plan.tokens > options.budget:
        screen.paragraph(
            f"That is above the default budget of {options.budget:,} tokens, so it needs --budget.", "warn"
        )
    else:
        screen.paragraph(f"The default budget stops it after {options.budget:,} tokens.")
    screen.paragraph(
        "A few small requests come first, to find a form that works, and a few more follow where calls are missing. "
        "These token numbers assume that the server obeys limits and adds no prompt. A reasoning model is allowed up "
        f"to {HEADROOMS[-1]:,} more output tokens a request."
    )
    screen.gap()
    screen.paragraph("Nothing was sent to the endpoint.")
    screen.show()


def progress_words(progress: SoakProgress) -> tuple[float, str]:
    sent = counted(progress.requests, "request")
    return progress.share, f"{sent}, {progress.unusable:,} unusable (now at concurrency {progress.concurrency})"
