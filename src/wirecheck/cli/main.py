"""The `wirecheck` command. Subcommands load when called, so that `--help` is quick."""

from importlib import import_module
from typing import Any

import click

from wirecheck.api.errors import NothingToJudge, UsageError
from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.process import interruptible, prepare_streams, reporting_failed_outputs
from wirecheck.cli.repeats import refuse_repeats

# Each lives in the module of the same name, as `command`.
COMMANDS = {
    "demo": "Check the embedded mock, with a few faults enabled. No key, no network.",
    "check": "Find what an endpoint honours, alters, ignores, rejects or breaks.",
    "soak": "Measure how often an endpoint fails, and how fast it is.",
    "explain": "Say what a probe or rule means; with a run, show its evidence.",
    "report": "Judge saved runs, or compare several.",
    "diff": "Say what changed between two runs.",
    "pair": "Send one request two ways and compare the replies.",
    "lint": "Find faults in recorded traffic.",
    "contract": "Write down what your application needs.",
    "mock": "Serve the reference mock, with chosen faults.",
    "proxy": "Pass traffic through: watch, record and repair it.",
    "gateway": "Be the client and the upstream of a gateway, and show what it changes.",
    "drill": "Run your own program against faults, and see if it notices.",
}


class _LazyGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        with reporting_failed_outputs():
            return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"wirecheck.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:
            from wirecheck.cli.settings import apply_settings

            refuse_repeats(command, rest)
            apply_settings(ctx, name, command, rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        prepare_streams()
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with interruptible():
            try:
                return super().invoke(ctx)
            except NothingToJudge as error:
                raise CouldNotTell(str(error)) from None
            except UsageError as error:
                raise BadInput(str(error)) from None
            except click.UsageError as error:
                # Click quotes what it cannot place, and `--header Authorization: Bearer KEY` leaves the key over.
                if error.message.startswith("Got unexpected extra argument"):
                    advice = "Got an unexpected extra argument. A value that holds spaces needs quotes."
                    raise click.UsageError(advice, error.ctx) from None
                raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  wirecheck check http://localhost:8000/v1 --model my-model --html report.html",
)
@click.version_option(package_name="wirecheck")
def main() -> None:
    """Find out what an "OpenAI-compatible" endpoint really does, and prove it with raw HTTP.

    \b
    Defaults come from wirecheck.toml and from WIRECHECK_* variables.

    \b
    Exit status: 0 the contract holds, 1 it does not,
                 2 wrong usage or unreadable input, 3 could not tell.
    """
