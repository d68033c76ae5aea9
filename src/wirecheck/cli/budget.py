"""`--budget`, for every command that sends."""

import click

from wirecheck.cli.exits import BadInput
from wirecheck.wire.budget import DEFAULT_BUDGET, above_default

budget_option = click.option(
    "--budget",
    type=click.IntRange(min=1),
    metavar="TOKENS",
    help=f"Stop after this many tokens (input and output) for each target. [default: {DEFAULT_BUDGET}]",
)
"""The option's value is None where the user gave none: the command then spends at most `DEFAULT_BUDGET`."""


def refuse_above_default(planned_tokens: int, budget: int | None) -> None:
    """A plan that the default budget would cut short is refused before anything is sent."""
    if budget is None and planned_tokens > DEFAULT_BUDGET:
        raise BadInput(above_default(planned_tokens))
