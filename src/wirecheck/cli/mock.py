"""`wirecheck mock`: serve the reference mock."""

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.options import Seconds

_EXAMPLES = """\b
Examples:
  wirecheck mock --port 8000
  wirecheck mock --fault seed-ignored --fault done-missing
  wirecheck mock --list-faults"""
_HEADINGS = {"fault": "Faults", "personality": "Personalities", "oddity": "Legal oddities"}


@click.command(epilog=_EXAMPLES)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks any free port.")
@click.option("--api-key", metavar="KEY", help="Refuse every other key. Without it, any key will do, or none.")
@click.option(
    "--fault", "faults", metavar="NAME", multiple=True, help="Switch on a fault from --list-faults. Repeatable."
)
@click.option("--latency", type=Seconds(0, 3600), default=0.0, metavar="SECONDS", help="Wait before each reply.")
@click.option("--seed", type=int, help="Seed the mock's own chance: sampling, ids and flaky faults.")
@click.option("--list-faults", is_flag=True, help="List the faults, personalities and legal oddities, and exit.")
def command(
    port: int, api_key: str | None, faults: tuple[str, ...], latency: float, seed: int | None, list_faults: bool
) -> None:
    """Serve a toy model, mock-1, behind OpenAI's Chat Completions, Responses and embeddings APIs.

    It listens on 127.0.0.1 and prints its base URL. With no --fault it behaves as OpenAI does.
    """
    if list_faults:
        click.echo(_fault_list(), nl=False)
        return
    from wirecheck.hosting.server import CannotListen, serve_forever
    from wirecheck.mock.app import create_app
    from wirecheck.mock.faults import BadFaults

    try:
        serve_forever(create_app(faults, api_key=(api_key or "").strip() or None, seed=seed, latency=latency), port)
    except BadFaults as error:
        raise BadInput(f"{error}. `wirecheck mock --list-faults` lists them all.") from None
    except CannotListen as error:
        raise BadInput(str(error)) from None


def _fault_list() -> str:
    from wirecheck.mock.faults import FAULTS
    from wirecheck.wire.vocabulary import LAYERS

    width, lines = max(map(len, FAULTS), default=0), []
    for kind, heading in _HEADINGS.items():
        listed = sorted((f for f in FAULTS.values() if f.kind == kind), key=lambda fault: LAYERS.index(fault.layer))
        lines += [f"{heading}:", *(f"  {f.name:{width}}  {f.layer:10}  {f.summary}" for f in listed), ""]
    return "\n".join(lines)
