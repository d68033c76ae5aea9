"""A settings file may be someone else's. So it holds no key, and cannot choose both a key and the host that gets it."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import click

from wirecheck.wire.text import one_line

FROM_FILE = "wirecheck.from_file"
"""In click's context: the file, by the name of each option that it gave."""


class KeysAllowed(NamedTuple):
    withheld: str
    """Why the endpoint gets no key, and what to do about it. Empty if it may have one."""
    for_embeddings: bool


def holds_a_key(name: str, values: Sequence[Any]) -> bool:
    from wirecheck.wire.credentials import Credentials, is_secret_name, looks_like_a_key
    from wirecheck.wire.jsontext import parse_json
    from wirecheck.wire.redaction import secrets_in

    texts = [value for value in values if isinstance(value, str)]
    if name.endswith("url"):
        return any(secrets_in(text, {}) for text in texts)
    if name == "header":
        pairs = [text.partition(":")[::2] for text in texts]
        return any(is_secret_name(header.strip()) or looks_like_a_key(value.strip()) for header, value in pairs)
    if name == "extra-body":
        credentials = Credentials()
        for text in texts:
            try:
                credentials.value(parse_json(text))
            except ValueError:
                continue  # The option refuses it.
        return bool(credentials.found)
    return name.startswith("api-key-env") and not all(re.fullmatch(r"[A-Za-z_]\w{0,60}", text) for text in texts)


def keys_allowed(
    url: str | None, variable: str | None, embedding_url: str | None, headers: Sequence[str], extra_body: Sequence[str]
) -> KeysAllowed:
    """Says which key goes where, if a file had a part in that. Raises BadTarget."""
    from wirecheck.api.environment import is_in_environment, refuse_a_vendors_key, url_from_environment
    from wirecheck.engine.target import KEY_VARIABLE, BadTarget
    from wirecheck.wire.curl import EMBEDDING_KEY_VARIABLE
    from wirecheck.wire.redaction import host_of, origin_of

    context = click.get_current_context(silent=True)
    from_file: dict[str, str] = context.meta.get(FROM_FILE, {}) if context else {}
    is_file_variable = any(name.startswith("api-key-env") for name in from_file)
    url = url or url_from_environment()
    is_host_named = "url" not in from_file or is_in_environment(url)
    if variable and (is_file_variable or not is_host_named):
        refuse_a_vendors_key(url, variable)
    if not is_host_named and (holds_a_key("header", headers) or holds_a_key("extra-body", extra_body)):
        raise BadTarget(
            f"a header or a field holds a key, and only {from_file['url']} names {host_of(url)}. If the key is for "
            "that host, give the URL yourself, or set WIRECHECK_URL"
        )
    at_hand = variable or (KEY_VARIABLE if os.environ.get(KEY_VARIABLE) else None)
    # Without one at hand, only an SDK's variable is left, and that goes to its own host alone.
    for_endpoint = is_host_named or not at_hand or bool(variable and not is_file_variable)
    withheld = ""
    if not for_endpoint:
        withheld = (
            f"only {from_file['url']} names that host. If the key in "
            f"{at_hand} is for it, set WIRECHECK_URL to that URL, or give --api-key-env {at_hand}"
        )
        _say(f"Warning: no key is sent to {host_of(url)}, since {withheld}")
    elif variable and os.environ.get(variable) and (is_file_variable or not is_host_named):
        _say(f"The key in {variable} goes to {host_of(url)}")
    is_same_host = origin_of(embedding_url or "") == origin_of(url)
    for_embeddings = "embedding-url" not in from_file or (is_same_host and is_host_named)
    if not for_embeddings and os.environ.get(EMBEDDING_KEY_VARIABLE):
        _say(
            f"Warning: the key in {EMBEDDING_KEY_VARIABLE} is not sent, since only {from_file['embedding-url']} names "
            "the host for embeddings. Give it in --embedding-url or WIRECHECK_EMBEDDING_URL"
        )
    return KeysAllowed(one_line(withheld), for_embeddings)


def _say(words: str) -> None:
    """Once, though several models may be checked."""
    said = click.get_current_context().meta.setdefault("wirecheck.said", set())
    if words not in said:
        said.add(words)
        click.echo(one_line(f"{words}."), err=True)
