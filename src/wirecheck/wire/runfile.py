"""The run file: a `Run` as versioned JSON. Every field of the dataclasses is stored, under its own name."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.migration import converted_run
from wirecheck.wire.redaction import Redactor
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import layer_of

FORMAT = 1

_RUN = TypeAdapter(Run)
_EXCHANGE = TypeAdapter(Exchange)
_REQUIRED = ("target", "results", "findings", "exchanges")
_MESSAGES = ("request", "response")


class RunFileError(ValueError):
    """The text is not a run file that this release can read."""


def dump_run(run: Run, judgement: object = None) -> str:
    """The judgement is for the user's own tools, and is never read back."""
    return json.dumps(_document(run, judgement)) + "\n"


def dump_runs(runs: Mapping[str, Run], judgements: Mapping[str, object] | None = None) -> str:
    """Gives one file for the runs of several targets, each under its name."""
    named = [{"name": name, **_document(run, (judgements or {}).get(name))} for name, run in runs.items()]
    return json.dumps({"format": FORMAT, "runs": named}) + "\n"


def load_run(data: bytes) -> Run:
    """Keys are masked once more, since another tool may have written the file."""
    runs = load_runs(data)
    if len(runs) > 1:
        raise RunFileError(
            f"it holds {len(runs)} targets, and one is needed. `--json '{{name}}.json'` saves each by itself"
        )
    return next(iter(runs.values()))


def load_runs(data: bytes) -> dict[str, Run]:
    """Gives the runs by the target's name, which is empty in the file of a single run."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RunFileError(f"not a run file: it is not JSON ({error})") from None
    if several := as_list(as_dict(document).get("runs")):
        return {as_str(as_dict(each).get("name")): _restored(each) for each in several}
    return {"": _restored(document)}


def exchange_to_json(exchange: Exchange) -> dict[str, Any]:
    """Gives an exchange as run files and recordings store it."""
    stored: dict[str, Any] = _EXCHANGE.dump_python(exchange, warnings=False)
    for name in _MESSAGES:
        body = stored[name]["body"]
        stored[name]["body"] = text = body.decode("utf-8", "replace")
        # Bad UTF-8 is evidence, so the exact bytes are kept beside the readable text.
        if text.encode() != body:
            stored[name]["body_base64"] = base64.b64encode(body).decode()
    return stored


def exchange_from_json(stored: object) -> Exchange:
    """Raises ValueError, which names the first field that is wrong."""
    fields = dict(as_dict(stored))
    for name in _MESSAGES:
        if (exact := as_dict(fields.get(name)).get("body_base64")) is not None:
            try:
                fields[name] = fields[name] | {"body": base64.b64decode(exact)}
            except (TypeError, ValueError):
                raise ValueError(f"{name}.body_base64: it is not base64") from None
    try:
        exchange = _EXCHANGE.validate_python(fields)
    except ValidationError as error:
        raise ValueError(_first_mistake(error)) from None
    if "status" not in fields["response"]:
        raise ValueError("response.status: Field required")
    return exchange


def run_schema() -> dict[str, Any]:
    """Gives the JSON Schema of the file: that of a `Run`, with what storing adds to it."""
    schema = _RUN.json_schema()
    schema["description"] = "What wirecheck observed on one target. Later releases may add fields."
    schema["properties"] = {"format": {"const": FORMAT}, "wirecheck": {"type": "string"}, **schema["properties"]}
    schema["properties"]["judgement"] = {"type": ["object", "null"], "description": "By the run's own contract."}
    schema["required"] = ["format", *_REQUIRED]
    schema["$defs"]["Response"]["required"] = ["status"]
    for name in ("Request", "Response"):
        schema["$defs"][name]["properties"] |= {
            "body": {"type": "string", "default": ""},
            "body_base64": {"type": "string", "contentEncoding": "base64"},
        }
    return schema


def _document(run: Run, judgement: object) -> dict[str, Any]:
    fields = _RUN.dump_python(replace(run, exchanges=()), warnings=False)
    for name in ("results", "findings"):
        fields[name] = [{"id": item["id"], "layer": layer_of(item["id"]), **item} for item in fields[name]]
    fields["exchanges"] = [exchange_to_json(exchange) for exchange in run.exchanges]
    return {"format": FORMAT, "wirecheck": version("wirecheck"), **fields, "judgement": judgement}


def _restored(document: Any) -> Run:
    _check_kind(document)
    try:
        run = _RUN.validate_python(document | {"exchanges": []})
    except ValidationError as error:
        raise RunFileError(f"damaged run file: {_first_mistake(error)}") from None
    exchanges = []
    for position, stored in enumerate(document["exchanges"]):
        try:
            exchange = exchange_from_json(stored)
        except ValueError as error:
            raise RunFileError(f"damaged run file: exchanges.{position}.{error}") from None
        exchanges.append(Redactor.for_request(exchange.request).exchange(exchange))
    run = replace(run, exchanges=tuple(exchanges))
    _check_positions(run)
    return converted_run(run)


def _check_kind(document: Any) -> None:
    found = as_dict(document).get("format")
    if not isinstance(found, int) or found < 1:
        raise RunFileError('not a run file: it has no "format" number. `wirecheck check --json` writes one')
    if found > FORMAT:
        raise RunFileError(
            f"this run file has format {found}, and this release reads up to {FORMAT}: upgrade wirecheck"
        )
    if not {"results", "findings"} & document.keys():
        raise RunFileError("not a run file: it has no results. `wirecheck check --json` writes one")
    for name in _REQUIRED:
        if name not in document:
            raise RunFileError(f"damaged run file: {name}: Field required")
    if not isinstance(document["exchanges"], list):
        raise RunFileError("damaged run file: exchanges: Input should be a valid list")


def _check_positions(run: Run) -> None:
    rates = [each for rate in run.rates for each in (rate, *rate.modes)]
    cited = [(result.id, result.exchanges + result.controls + result.deciding) for result in run.results]
    cited += [(result.id, (result.control,)) for result in run.results if result.control is not None]
    cited += [(finding.id, finding.exchanges) for finding in run.findings]
    cited += [(rate.id, rate.exchanges) for rate in rates]
    for identifier, positions in cited:
        if not all(0 <= position < len(run.exchanges) for position in positions):
            raise RunFileError(f"damaged run file: {one_line(identifier)} cites an exchange that the file lacks")
    for rate in rates:
        if not 0 <= rate.failed <= rate.of:
            raise RunFileError(f"damaged run file: the rate {one_line(rate.id)} is {rate.failed} of {rate.of}")


def _first_mistake(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
