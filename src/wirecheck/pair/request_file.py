"""The file that `pair` sends: the JSON body of one request."""

import json
from pathlib import Path
from typing import Any

from wirecheck.contracts.jsonpath import steps_of
from wirecheck.contracts.names import nearest
from wirecheck.pair.pairing import has_field
from wirecheck.wire.jsontext import parse_json, to_json_bytes
from wirecheck.wire.limits import BODY_BYTES, MIB, NESTING
from wirecheck.wire.reading import Api
from wirecheck.wire.text import quoted


class BadRequestFile(ValueError):
    """The message says what is wrong, and does not name the file."""


def read_request(path: Path, api: str | None = None) -> tuple[dict[str, Any], Api]:
    try:
        with path.open("rb") as file:
            data = file.read(BODY_BYTES + 1)
    except OSError as error:
        raise BadRequestFile(f"cannot be read: {error.strerror}") from None
    if len(data) > BODY_BYTES:
        raise BadRequestFile(f"larger than {BODY_BYTES // MIB} MiB")
    try:
        body = parse_json(to_json_bytes(json.loads(data, object_pairs_hook=_without_repeats)))
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos : error.pos + 30]
        where = f"at {quoted(rest, 20)}" if rest else "at the end of the file"
        raise BadRequestFile(f"line {error.lineno}, column {error.colno}: not JSON: {error.msg}, {where}") from None
    except UnicodeError:
        raise BadRequestFile("not UTF-8 text. Save it as UTF-8") from None
    except RecursionError:
        raise BadRequestFile(f"JSON is nested more than {NESTING} levels deep") from None
    except ValueError as error:
        raise BadRequestFile(str(error)) from None
    if not isinstance(body, dict):
        raise BadRequestFile('it must hold one JSON object: the body of a request, as in {"messages": [...]}')
    if not isinstance(body.get("model", ""), str):
        raise BadRequestFile("`model` must be a string")
    return body, Api(api) if api else _api_of(body)


def check_field(body: dict[str, Any], path: str) -> None:
    try:
        steps = steps_of(path)
    except ValueError as error:
        raise BadRequestFile(f"--without: {error}") from None
    if steps in ([], ["model"]):
        raise BadRequestFile(f"a request cannot be sent without {path}")
    if not has_field(body, path):
        raise BadRequestFile(f"the request has no field {quoted(path)}{nearest(path, body)}")


def _api_of(body: dict[str, Any]) -> Api:
    if "messages" in body:
        return Api.CHAT
    if "input" not in body:
        raise BadRequestFile("it has neither `messages` nor `input`. Give the body alone, or name its API with --api")
    of_embeddings = body.keys() & {"encoding_format", "dimensions"} or "embed" in body.get("model", "").lower()
    return Api.EMBEDDINGS if of_embeddings else Api.RESPONSES


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {quoted(key)} is given twice")
        found[key] = value
    return found
