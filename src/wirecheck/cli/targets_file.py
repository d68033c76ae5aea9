"""The file that `--targets` names: the endpoints to compare, each with a key of its own or none."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from wirecheck.api.environment import key_in, refuse_a_vendors_key
from wirecheck.contracts.mistakes import Mistake
from wirecheck.contracts.names import nearest
from wirecheck.contracts.yamltext import Document, Place, Unreadable, read_yaml
from wirecheck.engine.target import BadTarget, Target
from wirecheck.wire.credentials import is_secret_name
from wirecheck.wire.limits import MIB
from wirecheck.wire.price import Price
from wirecheck.wire.redaction import host_of
from wirecheck.wire.text import one_line, quoted

MOST_TARGETS = 50
_EXAMPLE = "such as: targets: [{name: local, url: 'http://localhost:8000/v1', model: M, api_key_env: LOCAL_KEY}]"


class BadTargets(ValueError):
    """The message lists every mistake, one a line, and holds no key."""


class NamedTarget(NamedTuple):
    name: str
    target: Target
    price: Price | None = None
    tokenizer: str | None = None
    """Its name or file. Only `check` loads it."""


class _WrittenTarget(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str = ""
    url: str = Field(validation_alias=AliasChoices("url", "base_url"))
    model: str = ""
    api_key_env: str | None = Field(None, validation_alias=AliasChoices("api_key_env", "key_env"))
    auth_header: str = "Authorization"
    headers: dict[str, str] = {}
    extra_body: dict[str, Any] = {}
    embedding_model: str = ""
    embedding_url: str = ""
    embedding_api_key_env: str | None = None
    price: str | list[str] | None = None
    tokenizer: str | None = None


def read_targets(path: Path) -> list[NamedTarget]:
    """A target without `api_key_env` gets no key: the default variable would go to every host."""
    try:
        document = _document(path)
    except Unreadable as error:
        raise BadTargets(str(Mistake(str(path), error.line, str(error).replace("one contract", "one list")))) from None
    targets: list[NamedTarget] = []
    for place, written in _entries(document):
        if found := _target(document, place, written):
            if found.name.casefold() in (each.name.casefold() for each in targets):
                document.mistakes.append(
                    (
                        document.line_of(place),
                        f"a second target is named {quoted(found.name)}: give each its own `name`",
                    )
                )
            if found.tokenizer and os.path.exists(beside := path.parent / found.tokenizer):  # noqa: PTH110 (never raises)
                found = found._replace(tokenizer=str(beside))
            targets.append(found)
    if document.mistakes:
        raise BadTargets("\n".join(str(Mistake(str(path), *mistake)) for mistake in sorted(document.mistakes)))
    return targets


def _document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MIB + 1)
    except OSError as error:
        raise Unreadable(0, f"cannot be read: {error.strerror}") from None
    if len(data) > MIB:
        raise Unreadable(0, "larger than 1 MiB, which is the limit for a list of targets")
    return read_yaml(data)


def _entries(document: Document) -> list[tuple[Place, dict[str, Any]]]:
    """A list, or names with their targets; alone, or under `targets`."""
    value, top = document.value, tuple[str | int, ...]()
    if isinstance(value, dict) and (key := next((key for key in value if _folded(key) == "targets"), None)):
        unknown = (other for other in value if _folded(other) not in ("targets", "format"))
        document.mistakes += [
            (document.line_of((other,)), f"unknown key {quoted(other)} next to `targets`") for other in unknown
        ]
        value, top = value[key], (key,)
    items = list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())
    if not 0 < len(items) <= MOST_TARGETS or not all(isinstance(item, dict) for _, item in items):
        wanted = (
            f"at most {MOST_TARGETS} targets" if len(items) > MOST_TARGETS else f"targets in YAML or JSON, {_EXAMPLE}"
        )
        document.mistakes.append((document.line_of(top), f"the file must list {wanted}"))
        return []
    return [((*top, key), ({"name": key} if isinstance(key, str) else {}) | item) for key, item in items]


def _target(document: Document, place: Place, given: dict[str, Any]) -> NamedTarget | None:
    spelled = {_folded(key): key for key in given}
    try:
        written = _WrittenTarget.model_validate(
            {name: given[key] for name, key in spelled.items() if given[key] is not None}
        )
        if written.embedding_api_key_env is not None and not written.embedding_url:
            raise BadTarget("`embedding_api_key_env` needs `embedding_url`")
        target = Target(
            written.url,
            written.model,
            _key_for(written.url, written.api_key_env),
            written.auth_header,
            written.headers,
            written.extra_body,
            written.embedding_model,
            embedding_url=written.embedding_url,
            embedding_key=_key_for(written.embedding_url, written.embedding_api_key_env),
        )
        price = written.price and Price.parse(
            written.price if isinstance(written.price, str) else ",".join(written.price)
        )
    except ValidationError as errors:
        for error in errors.errors():
            name = str(error["loc"][0])
            document.mistakes.append(
                (document.line_of((*place, spelled.get(name, name))), _in_words(name, error["type"]))
            )
        return None
    except (BadTarget, ValueError) as error:
        document.mistakes.append((document.line_of(place), str(error)))
        return None
    name = written.name or " at ".join(filter(None, (written.model, host_of(target.shown()))))
    return NamedTarget(one_line(target.redactor.text(name)), target, price or None, written.tokenizer)


def _key_for(url: str, variable: str | None) -> str:
    if variable is None:
        return ""
    refuse_a_vendors_key(url, variable)
    return key_in(variable)


def _in_words(name: str, kind: str) -> str:
    """No value is quoted, since it may be a key."""
    if kind == "missing":
        return "this target has no `url`"
    if kind != "extra_forbidden":
        return f"`{name}` must be {'keys with values' if name in ('headers', 'extra_body') else 'text'}"
    if is_secret_name(name):
        return f"unknown key {quoted(name)}. Keep the key in a variable, and give its name as `api_key_env`"
    return f"unknown key {quoted(name)}{nearest(name, _WrittenTarget.model_fields)}"


def _folded(key: str) -> str:
    return key.strip().lower().replace("-", "_")
