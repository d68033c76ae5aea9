"""The options that say how to reach an endpoint and what to ask it, for every command that sends to one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.unused import warn_unused

if TYPE_CHECKING:
    from wirecheck.engine.target import Target

Command = TypeVar("Command", bound=Callable[..., Any])


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        # NaN lies outside no range.
        if math.isnan(seconds):
            self.fail("it must be a number of seconds", param, ctx)
        return seconds


SECONDS = Seconds(0, 86_400, min_open=True)


def _price(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    from wirecheck.wire.price import Price

    try:
        return None if text is None else Price.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


price_option = click.option(
    "--price",
    callback=_price,
    metavar="IN,OUT[,CACHED]",
    help="The prices of a million input, output and cached tokens. They are used to show costs. [default for "
    "CACHED: a tenth of IN]",
)


def endpoint_options(command: Command) -> Command:
    """Adds `headers`, `api_key_env` and `auth_header`, which `target_from` takes."""
    for option in (
        click.option(
            "--auth-header",
            default="Authorization",
            metavar="NAME",
            help="The header that carries the key; api-key for Azure-style servers.",
        ),
        click.option(
            "--api-key-env", metavar="NAME", help="The variable that holds the key. [default: WIRECHECK_API_KEY]"
        ),
        click.option("--header", "headers", multiple=True, metavar="'K: V'", help="Send this header too."),
    ):
        command = option(command)
    return command


def target_from(
    url: str | None,
    model: str | None = None,
    *,
    headers: tuple[str, ...] = (),
    api_key_env: str | None = None,
    auth_header: str = "Authorization",
    extra_body: Sequence[str] = (),
    embedding_model: str | None = None,
    embedding_url: str | None = None,
    own_key_only: bool = False,
) -> "Target":
    """With `own_key_only`, there is no key unless `api_key_env` names it."""
    from wirecheck.api.environment import make_target
    from wirecheck.cli.settings_keys import keys_allowed
    from wirecheck.engine.target import BadTarget

    if embedding_url is not None and not embedding_url.strip():
        raise BadInput("--embedding-url is empty. Is a shell variable not set?")
    named, extra = _headers(headers), _extra_body(extra_body)
    if api_key_env is not None and auth_header.lower() in map(str.lower, named):
        raise BadInput(f"--api-key-env and --header both give {auth_header}: leave one out")
    try:
        allowed = keys_allowed(url, api_key_env, embedding_url, headers, extra_body)
        has_key = not allowed.withheld and (api_key_env is not None or not own_key_only)
        target = make_target(
            url,
            model or "",
            api_key=None if has_key else "",
            api_key_env=api_key_env,
            auth_header=auth_header,
            headers=named,
            extra_body=extra,
            embedding_model=embedding_model or "",
            embedding_url=embedding_url or "",
            embedding_api_key=None if allowed.for_embeddings else "",
        )
    except BadTarget as error:
        raise BadInput(str(error)) from None
    key = target.api_key
    if not (key or target.embedding_key) and auth_header.lower() not in ("authorization", *map(str.lower, named)):
        warn_unused("--auth-header", "there is no key to send. Name its variable with --api-key-env")
    return replace(target, withheld_key=allowed.withheld)


def _headers(given: Sequence[str]) -> dict[str, str]:
    named: dict[str, tuple[str, str]] = {}
    for name, colon, value in (header.partition(":") for header in given):
        if not colon:
            raise BadInput("--header takes a name, a colon and a value, as in 'X-Team: search'")
        if named.setdefault(name.strip().lower(), (name.strip(), value.strip()))[1] != value.strip():
            raise BadInput(f"--header gives {name.strip()} twice. Give it once, with commas between its values")
    return dict(named.values())


def _extra_body(given: Sequence[str]) -> dict[str, Any]:
    from wirecheck.wire.jsontext import parse_json

    fields: dict[str, Any] = {}
    for text in given:
        try:
            extra = parse_json(text or "{}")
        except ValueError as error:
            raise BadInput(f"--extra-body is not JSON: {error}") from None
        if not isinstance(extra, dict):
            raise BadInput("--extra-body must be a JSON object, as in '{\"top_k\": 40}'")
        fields = _merged(fields, extra, "")
    if "model" in fields:
        warn_unused("`model` in --extra-body", "each request sets its own model. Give --model")
    return fields


def _merged(first: dict[str, Any], second: dict[str, Any], path: str) -> dict[str, Any]:
    merged = first | second
    for name in first.keys() & second.keys():
        if isinstance(first[name], dict) and isinstance(second[name], dict):
            merged[name] = _merged(first[name], second[name], f"{path}{name}.")
        elif first[name] != second[name]:
            raise BadInput(f"--extra-body gives {path}{name} twice, with different values")
    return merged
