"""`wirecheck proxy`: pass traffic through, watch it, record it and repair it."""

import os
import shlex
import sys
from contextlib import ExitStack, closing
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import INPUT, read_run
from wirecheck.cli.options import SECONDS, target_from
from wirecheck.cli.process import output_that_never_waits
from wirecheck.cli.unused import warn_unused

if TYPE_CHECKING:
    from collections.abc import Callable

    from wirecheck.engine.target import Target
    from wirecheck.hosting.asgi import App
    from wirecheck.hosting.vendor_keys import KeyGuard
    from wirecheck.proxy.entry import Entry
    from wirecheck.proxy.repairs.log import Policy

_PORT = 8001
_EXAMPLES = """\b
Examples:
  wirecheck proxy http://localhost:11434/v1 --record traffic.jsonl -- python app.py
  wirecheck proxy http://localhost:11434/v1 --model gpt-4o=llama3 -- python app.py
  wirecheck check http://localhost:11434/v1 --model my-model --json run.json
  wirecheck proxy http://localhost:11434/v1 --repair --from run.json"""


def _list_repairs(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from wirecheck.proxy.repairs.catalogue import REPAIRS

        formatter = context.make_formatter()
        formatter.write_dl([(each.name, f"{each.summary} Applies {each.when}.") for each in REPAIRS.values()])
        click.echo(formatter.getvalue(), nl=False)
        context.exit()


@click.command(epilog=_EXAMPLES)
@click.argument("url")
@click.argument("program", metavar="[-- COMMAND...]", nargs=-1)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 picks any free port. Default: 8001, or 0 with a COMMAND."
)
@click.option(
    "--model", "models", multiple=True, metavar="FROM=TO", help="Ask for the model TO in place of FROM. Repeatable."
)
@click.option("--record", type=click.Path(dir_okay=False, path_type=Path), help="Append each exchange to this file.")
@click.option("--redact-content", is_flag=True, help="Record and show the structure only, without the text.")
@click.option("--repair", is_flag=True, help="Repair replies so that real clients can read them.")
@click.option("--from", "run_file", type=INPUT, metavar="RUN", help="Also work around what this run found.")
@click.option("--no-repair", "off", multiple=True, metavar="NAME", help="Disable one repair. Repeatable.")
@click.option("--force-tools", is_flag=True, help="Force a tool by instruction, and fail a reply without the call.")
@click.option("--refuse", is_flag=True, help="Answer with an error where something cannot be repaired.")
@click.option(
    "--list-repairs",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_repairs,
    help="List the repairs and exit.",
)
@click.option(
    "--timeout",
    type=SECONDS,
    metavar="SECONDS",
    help="The timeout for one request, including its stream. Default: as long as the client waits.",
)
@click.option(
    "--grace",
    type=click.IntRange(0),
    default=25,
    show_default=True,
    metavar="SECONDS",
    help="On Ctrl-C or SIGTERM, how long requests in flight may take to finish.",
)
@click.option("--api-key-env", metavar="NAME", help="Send the key in this variable, in place of the client's.")
@click.option("--auth-header", default="Authorization", metavar="NAME", help="The header that carries that key.")
@click.option("--header", "headers", multiple=True, metavar="'K: V'", help="Send this header too.")
def command(
    url: str,
    program: tuple[str, ...],
    port: int | None,
    models: tuple[str, ...],
    record: Path | None,
    redact_content: bool,
    repair: bool,
    run_file: Path | None,
    off: tuple[str, ...],
    force_tools: bool,
    refuse: bool,
    timeout: float | None,
    grace: int,
    api_key_env: str | None,
    auth_header: str,
    headers: tuple[str, ...],
) -> None:
    """Forward requests to the endpoint at URL, and show findings as they happen.

    It listens on 127.0.0.1 and prints its base URL: give that to your application. Without --repair or --model,
    traffic passes unchanged.

    With a COMMAND, it runs that with OPENAI_BASE_URL, ANTHROPIC_BASE_URL and {base_url} in any argument pointing at
    the proxy. When the command ends, it prints the findings on standard error and exits with its status.
    """
    from wirecheck.engine.target import BadTarget
    from wirecheck.hosting.command import CannotStart
    from wirecheck.hosting.server import CannotListen, serve_forever
    from wirecheck.hosting.vendor_keys import KeyGuard
    from wirecheck.proxy.app import Proxy
    from wirecheck.proxy.model_names import parse_model_names
    from wirecheck.proxy.route import Route
    from wirecheck.proxy.watch import Watch

    given = {"--from": run_file, "--no-repair": off, "--force-tools": force_tools, "--refuse": refuse}
    if not repair and (needy := next((flag for flag, value in given.items() if value), None)):
        raise BadInput(f"{needy} needs --repair")
    try:
        names = parse_model_names(models)
    except ValueError as error:
        raise BadInput(str(error)) from None
    target = target_from(url, headers=headers, api_key_env=api_key_env, auth_header=auth_header, own_key_only=True)
    policy = _policy(target, run_file, off, force_tools, refuse) if repair else None
    watch = Watch((lambda _: None) if program else click.echo, redact_content=redact_content)
    guard = KeyGuard(os.environ, target.url()) if program else None
    announce = partial(click.echo, file=sys.stdout)
    with output_that_never_waits(), ExitStack() as stack:
        keep = _recorder(stack, record, redact_content) if record else None
        try:
            route = Route(target, guard, own_user_only=True)
            proxy = Proxy(
                target, policy, route=route, models=names, timeout=timeout, record=keep, watch=watch, warn=_warn
            )
            with closing(proxy):
                if guard:
                    status = _run_through(proxy, port or 0, grace, program, target, guard)
                else:
                    serve_forever(proxy, _PORT if port is None else port, grace, announce)
        except (CannotListen, CannotStart, BadTarget) as error:
            raise BadInput(str(error)) from None
        if skipped := proxy.backlog.skipped:
            _warn(
                f"The traffic was too fast for the rules, so {skipped} of the exchanges went unexamined. To examine "
                "all of them, use --record and `wirecheck lint`."
            )
        for name in proxy.model_names.unused if watch.exchanges else ():
            warn_unused(f"--model {name}={names[name]}", f"no request asked for the model {name}")
        if not program:
            click.echo(watch.summary())
            return
        click.echo(f"\nwirecheck proxy: the command exited {status}\n{watch.digest()}", err=True)
        if not watch.exchanges:
            hint = "The command must read OPENAI_BASE_URL, or have {base_url} in an argument."
            _warn(f"No request reached the proxy. {hint}")
        elif record:
            _warn(f"Next: wirecheck contract init --from {shlex.quote(str(record))}")
    sys.exit(status)


def _run_through(
    proxy: "App", port: int, grace: int, program: tuple[str, ...], target: "Target", guard: "KeyGuard"
) -> int:
    from wirecheck.hosting.command import pointed_command, pointed_environment, run_attached
    from wirecheck.hosting.server import running
    from wirecheck.hosting.vendor_keys import PLACEHOLDER_KEY

    with running(proxy, port, grace) as base_url:
        environment = pointed_environment(guard.environment(), base_url)
        if target.api_key:
            environment["OPENAI_API_KEY"] = environment.get("OPENAI_API_KEY") or PLACEHOLDER_KEY  # SDKs insist on one.
        elif guard.withheld:
            _warn(
                f"The command gets a placeholder for {' and '.join(guard.withheld)}, since {target.shown()} is not "
                "the host that the key is for. To send a key there, name its variable with --api-key-env."
            )
        return run_attached(pointed_command(program, base_url, environment, target.url()), environment)


def _policy(target: "Target", run_file: Path | None, off: tuple[str, ...], force_tools: bool, refuse: bool) -> "Policy":
    from wirecheck.proxy.repairs.catalogue import REPAIRS
    from wirecheck.proxy.repairs.log import Policy

    names = frozenset(name.strip().lower().replace("_", "-") for typed in off for name in typed.split(","))
    for name in sorted(names - REPAIRS.keys()):
        nearest = "".join(f" (the nearest is {each})" for each in get_close_matches(name, REPAIRS, n=1))
        raise BadInput(f"no repair is named {name!r}{nearest}. `wirecheck proxy --list-repairs` lists them all.")
    policy = Policy(off=names, force_tools=force_tools, refuse=refuse)
    if run_file is None:
        return policy
    run = read_run(run_file)
    if not any(result.verdict.decided for result in run.results):
        raise BadInput(f"{run_file} holds no verdicts. `wirecheck check --json` writes a run that does")
    if not run.target.model:
        raise BadInput(f"{run_file} names no model, so its workarounds cannot be applied")
    if run.target.base_url.rstrip("/") != target.shown():
        _warn(f"{run_file} is a run on {run.target.base_url}, not on {target.shown()}")
    return policy.knowing(run)


def _recorder(stack: ExitStack, path: Path, redact_content: bool) -> "Callable[[Entry], None]":
    from wirecheck.proxy.recording import CannotRecord, Recording

    try:
        recording = stack.enter_context(closing(Recording(path, redact_content=redact_content)))
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    except CannotRecord as error:
        raise BadInput(str(error)) from None

    def keep(entry: "Entry") -> None:
        try:
            recording.add(entry)
        except OSError as error:
            _warn(f"an exchange was not recorded: cannot write {path}: {error.strerror}")
        except Exception as error:
            # The reply must still end. Only the type is shown, since the message may quote the exchange.
            _warn(f"an exchange was not recorded: a bug in wirecheck: {type(error).__name__}")

    return keep


def _warn(text: str) -> None:
    from wirecheck.wire.text import one_line

    click.echo(one_line(text), err=True)
