"""`wirecheck mock`: serve the reference mock."""

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.options import Seconds

_EXAMPLES = """\b
Examples:
  wirecheck mock --port 8000
  wirecheck mock --fault seed-ignored --fault done-missing
  wirecheck mock --window 131072 --output-limit 32768
  wirecheck mock --list-faults"""
_HEADINGS = {"fault": "Faults", "personality": "Personalities", "oddity": "Legal oddities"}


@click.command(epilog=_EXAMPLES)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks any free port.")
@click.option(
    "--api-key", metavar="KEY", help="Refuse every other key. Without it, any key is accepted, and none is needed."
)
@click.option("--fault", "faults", metavar="NAME", multiple=True, help="Enable a fault from --list-faults. Repeatable.")
@click.option("--latency", type=Seconds(0, 3600), default=0.0, metavar="SECONDS", help="Wait before each reply.")
@click.option("--seed", type=int, help="The random seed for the mock's sampling, ids and flaky faults.")
@click.option(
    "--window",
    type=click.IntRange(64, 2**21),
    default=8192,
    show_default=True,
    metavar="N",
    help="The context window, in tokens. Coding agents need about 32,768.",
)
@click.option(
    "--output-limit",
    type=click.IntRange(16, 2**18),
    default=4096,
    show_default=True,
    metavar="N",
    help="The most output tokens that a request may ask for.",
)
@click.option("--model", "models", metavar="NAME", multiple=True, help="Also accept this model name. Repeatable.")
@click.option("--list-faults", is_flag=True, help="List the faults, personalities and legal oddities, and exit.")
def command(
    port: int,
    api_key: str | None,
    faults: tuple[str, ...],
    latency: float,
    seed: int | None,
    window: int,
    output_limit: int,
    models: tuple[str, ...],
    list_faults: bool,
) -> None:
    """Serve a toy model, mock-1, behind OpenAI's Chat Completions, Responses and embeddings, and Anthropic's Messages.

    It listens on 127.0.0.1 and prints its base URL. With no --fault it behaves as OpenAI does.
    """
    if list_faults:
        click.echo(_fault_list(), nl=False)
        return
    from wirecheck.hosting.server import CannotListen, serve_forever
    from wirecheck.mock.app import create_app
    from wirecheck.mock.faults import BadFaults

    try:
        key = (api_key or "").strip() or None
        app = create_app(
            faults, api_key=key, seed=seed, latency=latency, window=window, output_limit=output_limit, models=models
        )
        serve_forever(app, port)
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
