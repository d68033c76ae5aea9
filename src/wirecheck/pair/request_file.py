"""The request that `pair` sends: a JSON body, a curl command, or an exchange of a recording."""

import json
import os
import re
import sys
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wirecheck.contracts.jsonpath import steps_of
from wirecheck.contracts.names import nearest
from wirecheck.pair.curl_line import is_curl, read_curl
from wirecheck.pair.pairing import has_field
from wirecheck.pair.recorded import chosen_exchange
from wirecheck.probes.own_requests import PATHS
from wirecheck.traffic import read_traffic
from wirecheck.wire.apis.forms import objects_at
from wirecheck.wire.credentials import MASK
from wirecheck.wire.jsontext import as_dict, as_str, parse_json, to_json_bytes
from wirecheck.wire.limits import BODY_BYTES, MIB, NESTING
from wirecheck.wire.reading import Api, Reading, api_of
from wirecheck.wire.text import quoted

_RECORDED = re.compile(r'"request"\s*:\s*\{|^(?:http_)?interactions *:', re.MULTILINE)
_ANTHROPIC_FIELDS = {"system", "stop_sequences", "output_config"}
_ANTHROPIC_BLOCKS = {"tool_use", "tool_result", "image", "document"}


class BadRequestFile(ValueError):
    """The message says what is wrong, and does not name the file."""


@dataclass(frozen=True)
class GivenRequest:
    body: dict[str, Any]
    api: Api
    recorded: Reading | None = None

    @property
    def masked(self) -> bool:
        exchange = self.recorded.exchange if self.recorded else None
        return exchange is not None and (exchange.content_redacted or MASK.encode() in exchange.request.body)


def read_request(given: str, api: str | None = None, exchange: str | None = None) -> GivenRequest:
    """`given` is a file, `-` for standard input, or a curl command itself."""
    try:
        data = _read(given)
        text, named, recorded = data.decode("utf-8-sig", "surrogateescape"), None, None
        if is_curl(text) and len(data) <= BODY_BYTES:
            words, data = read_curl(text)
            named = next(filter(None, (api_of("POST", word) for word in words)), None)
        elif _is_recording(text):
            if given == "-":
                raise BadRequestFile("give a recording as a file")
            recorded = chosen_exchange(read_traffic([Path(given)]), exchange)
            data, named = recorded.exchange.request.body, recorded.api
    except OSError as error:
        raise BadRequestFile(f"cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise BadRequestFile(str(error)) from None
    if exchange is not None and recorded is None:
        raise BadRequestFile("--exchange needs a recording, and this is one request")
    body = _body_of(data)
    return GivenRequest(body, Api(api) if api else named if named in PATHS else _api_of(body), recorded)


def _read(given: str) -> bytes:
    if is_curl(given) and not os.path.exists(given):  # noqa: PTH110
        return os.fsencode(given)
    with nullcontext(sys.stdin.buffer) if given == "-" else Path(given).open("rb") as file:
        return file.read(BODY_BYTES + 1)


def _is_recording(text: str) -> bool:
    """A body may have any words within it, so its own fields decide first."""
    with suppress(ValueError, RecursionError):
        fields = as_dict(json.loads(text)).keys()
        if fields & {"messages", "input", "model"} or ("request" in fields and "response" not in fields):
            return False
    return _RECORDED.search(text) is not None


def _body_of(data: bytes) -> dict[str, Any]:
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
    return body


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
        blocks = {as_str(block.get("type")) for block in objects_at(body, ("messages", "content"))}
        has_own_tool = any("input_schema" in tool for tool in objects_at(body, ("tools",)))
        is_anthropic = has_own_tool or body.keys() & _ANTHROPIC_FIELDS or blocks & _ANTHROPIC_BLOCKS
        return Api.ANTHROPIC if is_anthropic else Api.CHAT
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
