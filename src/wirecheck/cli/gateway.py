"""`wirecheck gateway`: be the client and the upstream of a gateway."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from wirecheck.cli.budget import budget_option
from wirecheck.cli.exits import BadInput, CouldNotTell, Exit
from wirecheck.cli.files import OUTPUT
from wirecheck.cli.options import SECONDS, endpoint_options, refuse_empty_selection, target_from
from wirecheck.cli.saving import save_document
from wirecheck.cli.unused import warn_unused_selection
from wirecheck.wire.vocabulary import MODE_NAMES

_EXAMPLES = """\b
Examples, for a gateway whose upstream is set to http://127.0.0.1:9000/v1:
  wirecheck gateway http://localhost:4000/v1 --listen 9000 --model my-model
  wirecheck gateway http://localhost:4000/v1 --listen 9000 --upstream http://localhost:8080/v1"""


@click.command(epilog=_EXAMPLES)
@click.argument("url")
@click.option(
    "--listen", type=click.IntRange(0, 65535), required=True, metavar="PORT", help="The port that the gateway calls."
)
@click.option("--model", metavar="M", help="The model's name at the gateway. [default: the only one listed]")
@click.option("--upstream", metavar="URL", help="Forward what arrives to this server. [default: the mock]")
@click.option("--only", multiple=True, metavar="GLOB", help="Send the requests of these probes only. Repeatable.")
@click.option("--skip", multiple=True, metavar="GLOB", help="Leave these probes out. Repeatable.")
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(MODE_NAMES, case_sensitive=False),
    metavar="MODE",
    help=f"Send only in these: {', '.join(MODE_NAMES)}. [default: all]",
)
@click.option("--all", "every_pair", is_flag=True, help="Show every request, not just the first with each change.")
@click.option("--json", "json_file", type=OUTPUT, metavar="FILE", help="Write everything, with both sides' raw HTTP.")
@click.option("--timeout", type=SECONDS, default=120.0, show_default=True, metavar="SECONDS", help="For a request.")
@click.option(
    "--stall", type=SECONDS, default=5.0, show_default=True, metavar="SECONDS", help="How long the upstream is silent."
)
@budget_option
@endpoint_options
def command(
    url: str,
    listen: int,
    model: str | None,
    upstream: str | None,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    modes: tuple[str, ...],
    every_pair: bool,
    json_file: Path | None,
    timeout: float,
    stall: float,
    budget: int | None,
    headers: tuple[str, ...],
    api_key_env: str | None,
    auth_header: str,
) -> None:
    """Be the client and the upstream of the gateway at URL, and show what it changes.

    First set the gateway's upstream to http://127.0.0.1:PORT/v1. The exit status is 1 if the gateway changes more
    than the model's name, mishandles a failure, or causes a fault.
    """
    from wirecheck.contracts.running import Needs
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.engine.selection import Options
    from wirecheck.engine.target import BadTarget
    from wirecheck.gateway.session import check_gateway
    from wirecheck.hosting.server import CannotListen
    from wirecheck.report.json import gateway_json
    from wirecheck.report.terminal.gateway import print_gateway
    from wirecheck.report.terminal.progress import progress_display

    target = target_from(url, model, headers=headers, api_key_env=api_key_env, auth_header=auth_header)
    # The key in the environment is the gateway's. The upstream gets whatever the gateway sends it.
    behind = replace(target_from(upstream), api_key="") if upstream else None
    for flag, other in (("URL", target), ("--upstream", behind)):
        if other and other.url().startswith((f"http://127.0.0.1:{listen}/", f"http://localhost:{listen}/")):
            raise BadInput(f"{flag} has the port of --listen, where wirecheck itself listens")
    options = Options(only=only, skip=skip, modes=modes, timeout=timeout, budget=budget)
    refuse_empty_selection(options)
    warn_unused_selection(Needs(options, []), [])
    try:
        with progress_display() as on_progress:
            result = check_gateway(target, listen, behind, options, stall, click.echo, on_progress)
    except (CannotListen, BadTarget) as error:
        raise BadInput(str(error)) from None
    except CannotCheck as error:
        raise CouldNotTell(str(error)) from None
    if json_file:
        save_document(gateway_json(result), json_file)
    print_gateway(result, every_pair=every_pair)
    sys.exit(Exit.FAILS if not result.is_faithful else Exit.COULD_NOT_TELL if result.stopped else Exit.HOLDS)
