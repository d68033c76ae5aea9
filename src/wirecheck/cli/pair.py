"""`wirecheck pair`: one request, sent two ways."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from wirecheck.cli.budget import budget_option, refuse_above_default
from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.files import OUTPUT, refuse_overwriting, write_file
from wirecheck.cli.options import SECONDS, target_from
from wirecheck.wire.budget import DEFAULT_BUDGET

if TYPE_CHECKING:
    from wirecheck.engine.target import Target

_EXAMPLES = """\b
Examples:
  wirecheck pair request.json http://localhost:8000/v1 http://localhost:11434/v1 --model-b llama3
  wirecheck pair request.json $OLD $NEW --api-key-env-a OLD_KEY --api-key-env-b NEW_KEY --shrink
  wirecheck pair request.json http://localhost:8000/v1 --without response_format
  wirecheck pair request.json http://localhost:8000/v1 --streamed
  wirecheck pair traffic.jsonl http://localhost:8000/v1 --exchange 3
  wirecheck pair curl.txt $OLD $NEW"""


@click.command(epilog=_EXAMPLES)
@click.argument("request")
@click.argument("url_a")
@click.argument("url_b", required=False)
@click.option(
    "--exchange", metavar="N", help="Which exchange of a recording: a number from 1, a row such as replay.4, or last."
)
@click.option("--without", metavar="FIELD", help="On one endpoint: A with this field, B without. FIELD is a JSON path.")
@click.option("--streamed", is_flag=True, help="On one endpoint: A unstreamed, B streamed.")
@click.option("--shrink", is_flag=True, help="Find the smallest request that still shows the difference.")
@click.option("--json", "json_path", type=OUTPUT, metavar="FILE", help="Write the differences and both raw replies.")
@click.option("--model-a", metavar="NAME", help="This side's model. [default: the request's, or the only one listed]")
@click.option("--model-b", metavar="NAME", help="This side's model. [default: the request's, or the only one listed]")
@click.option("--api-key-env-a", metavar="NAME", help="The variable that holds A's key. [default: WIRECHECK_API_KEY]")
@click.option("--api-key-env-b", metavar="NAME", help="The variable that holds B's key. [default: WIRECHECK_API_KEY]")
@click.option("--auth-header-a", metavar="NAME", default="Authorization", help="The header that carries A's key.")
@click.option("--auth-header-b", metavar="NAME", default="Authorization", help="The header that carries B's key.")
@click.option(
    "--api",
    type=click.Choice(["chat", "responses", "anthropic", "embeddings"]),
    help="The request's API. [default: detected from the request]",
)
@click.option(
    "--max-requests",
    type=click.IntRange(10),
    default=60,
    show_default=True,
    help="The most requests to send to each side.",
)
@budget_option
@click.option("--timeout", type=SECONDS, default=120, help="The timeout for one request, in seconds.")
def command(
    request: str,
    url_a: str,
    url_b: str | None,
    exchange: str | None,
    without: str | None,
    streamed: bool,
    shrink: bool,
    json_path: Path | None,
    api: str | None,
    max_requests: int,
    budget: int | None,
    timeout: float,
    **sides: Any,
) -> None:
    """Send one request to two endpoints, or to one in two ways, and compare the replies.

    REQUEST is a file with a JSON body, a curl command or a recording; - for standard input; or a quoted curl command.
    With a recording and one URL, A is the recorded reply.

    Exit status: 0 the replies are the same or differ only in wording, 1 they differ in another way, 3 could not tell.
    """
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.engine.target import BadTarget
    from wirecheck.pair.curl_line import is_curl
    from wirecheck.pair.pairing import Pairing, run_pair
    from wirecheck.pair.plan import planned_tokens
    from wirecheck.pair.request_file import BadRequestFile, check_field, read_request
    from wirecheck.report.json import pair_json
    from wirecheck.report.terminal.pair import print_pair
    from wirecheck.traffic.passing import UNJUDGED, reason_to_pass
    from wirecheck.wire.resending import side_effects, unknown_fields

    if url_b is not None and (without is not None or streamed):
        raise click.UsageError("--without and --streamed compare two requests on one endpoint: give one URL")
    if without is not None and streamed:
        raise click.UsageError("--without and --streamed are two comparisons: give one of them")
    # A curl command may hold a key, so it is never shown.
    name = "the curl command" if is_curl(request) else "standard input" if request == "-" else request
    refuse_overwriting({"--json": json_path}, request if name == request else None)
    try:
        given = read_request(request, api, exchange)
        body, kind = given.body, given.api
        if without is not None:
            check_field(body, without)
    except BadRequestFile as error:
        raise BadInput(f"{name}: {error}") from None
    if acting := side_effects(body):
        raise BadInput(
            f"{name}: the request has {acting[0]}, which may have side effects on the server each time that it is "
            "sent. Nothing was sent. To compare the rest, take that out of the request"
        )
    if given.recorded and (unknown := unknown_fields(body)):
        raise BadInput(
            f"{name}: the recorded request has {unknown[0]}, which may have side effects on the server. Nothing was "
            "sent. If it is safe to repeat, give the request's body as a JSON file"
        )
    one_way = url_b is None and without is None and not streamed
    recorded = given.recorded if one_way and not sides["model_a"] else None
    if one_way and not (recorded or sides["model_b"]):
        raise click.UsageError("give a second URL, or one of --without FIELD, --streamed and --model-b")
    if recorded and reason_to_pass(recorded) in UNJUDGED:
        raise CouldNotTell(f"{name}: the recording lacks the whole reply. Also give the URL where it was recorded")
    if recorded and shrink:
        raise click.UsageError("--shrink sends requests to both sides. Also give the URL where the recording was made")
    if given.masked:
        click.echo("The recording has masked values. They are sent as they are.", err=True)
    if streamed and kind == "embeddings":
        raise BadInput(f"{name} is an embeddings request, which cannot be streamed")
    a, b = _targets(url_a, url_b, body.get("model", ""), sides)
    pairing = Pairing(
        body, kind, a, b, without, streamed, shrink, timeout, max_requests, recorded, budget or DEFAULT_BUDGET
    )
    refuse_above_default(planned_tokens(pairing), budget)
    try:
        result = run_pair(pairing)
    except BadTarget as error:
        raise BadInput(str(error).replace("--model", "--model-a or --model-b")) from None
    except CannotCheck as error:
        raise CouldNotTell(str(error).replace("--api-key-env", "--api-key-env-a or -b")) from None
    ways = (
        ("unstreamed", "streamed") if streamed else (f"with {without}", f"without {without}") if without else ("", "")
    )
    ways = ("as recorded", "") if recorded else ways
    variables = _variable(a, sides["api_key_env_a"]), _variable(b, sides["api_key_env_b"], sides["api_key_env_a"])
    print_pair(result, ways, variables)
    if json_path:
        write_file(json_path, json.dumps(pair_json(result, variables), indent=2) + "\n")
    raise SystemExit(result.exit_status)


def _targets(url_a: str, url_b: str | None, model: str, sides: dict[str, Any]) -> tuple["Target", "Target"]:
    from wirecheck.engine.target import KEY_VARIABLE

    if not url_a.strip() or (url_b is not None and not url_b.strip()):
        raise BadInput("a URL is empty. Is a shell variable not set?")
    named_a, named_b = sides["api_key_env_a"], sides["api_key_env_b"]
    a = target_from(url_a, sides["model_a"] or model, api_key_env=named_a, auth_header=sides["auth_header_a"])
    if url_b is None:
        model_b = sides["model_b"] or a.model
        header_b = a.auth_header if sides["auth_header_b"] == "Authorization" else sides["auth_header_b"]
        return a, target_from(url_a, model_b, api_key_env=named_b or named_a, auth_header=header_b)
    b = target_from(url_b, sides["model_b"] or model, api_key_env=named_b, auth_header=sides["auth_header_b"])
    if not a.api_key or a.api_key != b.api_key or (named_a and named_b):
        return a, b
    if named_a or named_b:
        # The default variable holds the key that was given for one side alone.
        return (a, replace(b, api_key="")) if named_a else (replace(a, api_key=""), b)
    if urlsplit(url_a.strip()).hostname != urlsplit(url_b.strip()).hostname:
        raise BadInput(
            f"{KEY_VARIABLE} is set, and would go to two hosts. Say which host it is for, as in --api-key-env-a "
            f"{KEY_VARIABLE}; nothing was sent"
        )
    return a, b


def _variable(target: "Target", *named: str | None) -> str:
    """The variable that a curl line takes this side's key from."""
    from wirecheck.api.environment import SDK_KEYS

    known = [name for name in (*named, "WIRECHECK_API_KEY", *SDK_KEYS) if name and name.isidentifier()]
    return next((name for name in known if os.environ.get(name) == target.api_key), "WIRECHECK_API_KEY")
