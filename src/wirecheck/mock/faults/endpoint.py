"""Routes, keys, models and headers."""

from contextlib import suppress

from wirecheck.mock.api.errors import Answered, Refusal
from wirecheck.mock.api.service import api_of
from wirecheck.mock.call import MODEL, Hook, Json, MockCall, MockReply, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    EVERY_ROUTE,
    GENERATING,
    at,
    each,
    fails,
    removes,
    removes_headers,
    sets,
)
from wirecheck.mock.model.job import JobChoice, JobOutcome, TextPiece
from wirecheck.mock.model.tokenizer import encode
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_bytes

fault = declaring("endpoint")

_MODELS = ("models",)


def _listed_models(call: MockCall) -> list[Json]:
    return [model for data in parts.objects(call) for model in parts.dicts(data.get("data"))]


@at(Stage.ARRIVAL, (*GENERATING, "embeddings", ""))
def _ignores_request(call: MockCall) -> None:
    asked: Json = {}
    with suppress(ValueError):
        asked = as_dict(parse_json(call.raw))
    body: Json = {"model": MODEL, "messages": [{"role": "user", "content": ""}], "max_tokens": 1}
    if asked.get("stream") is True:
        body |= {"stream": True, "stream_options": {"include_usage": bool(asked.get("stream_options"))}}
    call.method, call.api, call.raw = "POST", "chat", to_json_bytes(body)


@fault(
    "always-ok",
    'Answers every request on every path with "OK" and the same usage.',
    changes.accepts_any_key,
    _ignores_request,
)
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome = JobOutcome([JobChoice([TextPiece("OK")])], prompt_tokens=10, completion_tokens=1)


def _lacks(*apis: str) -> Hook:
    @at(Stage.ARRIVAL, apis)
    def hook(call: MockCall) -> None:
        raise Refusal(f"Invalid URL ({call.method} {call.path}).", code="unknown_url", status=404)

    return hook


for _name, _summary, _absent in (
    ("chat-only", "Has no API but Chat Completions.", ("responses", "anthropic", "embeddings")),
    ("responses-only", "Has no API but Responses.", ("chat", "anthropic", "embeddings")),
    ("embeddings-only", "Has no API but embeddings.", GENERATING),
    ("anthropic-only", "Has no API but Anthropic's Messages.", ("chat", "responses", "embeddings")),
    ("openai-only", "Has OpenAI's APIs, and not Anthropic's.", ("anthropic",)),
):
    fault(_name, _summary, _lacks(*_absent), decides="which APIs there are")


fault(
    "auth-missing-key-5xx",
    "Answers a request that has no key with a 500.",
    fails(
        lambda call: "authorization" not in call.headers, "Internal error.", 500, apis=EVERY_ROUTE, stage=Stage.ARRIVAL
    ),
)


@fault("auth-any-key", "Asks for a key, and accepts any.")
@at(Stage.ARRIVAL, EVERY_ROUTE)
def _(call: MockCall) -> None:
    if "authorization" in call.headers:
        call.api_key = None


@fault(
    "unknown-model-answered",
    "Answers for a model that it does not have, and repeats that name.",
    changes.accepts_any_model,
)
@at(Stage.REPLY, EVERY_ROUTE)
def _(call: MockCall) -> None:
    for data in changes.model_fields(call):
        data["model"] = call.sent.get("model")


@fault("unknown-route-200", "Answers an unknown path with 200 and an error string.")
@at(Stage.REPLY, ("",))
def _(call: MockCall) -> None:
    if call.reply.status == 404:
        call.reply.status, call.reply.body = 200, {"error": f"No such endpoint ({call.method} {call.path})."}


fault("completion-id-constant", "Every chat reply has the id `stub`.", sets(parts.objects, id="stub"))


@fault("models-route-missing", "Has no /models.")
@at(Stage.ARRIVAL, _MODELS)
def _(call: MockCall) -> None:
    raise Answered(MockReply(404, {"detail": "Not Found"}))


@fault("hidden-prompt-added", "Puts 2,000 tokens of its own before any prompt that has no system message.")
@at(Stage.PROMPT)
def _(call: MockCall) -> None:
    if not any(turn.instructs for turn in call.job.turns):
        call.prompt[:0] = encode(" follow the instructions below." * 250)[:1000] * 2


@fault("request-id-renamed", "The request id comes in a header of another name.")
@at(Stage.REPLY, EVERY_ROUTE)
def _(call: MockCall) -> None:
    if call.api != "anthropic":
        call.reply.headers["request-id"] = call.reply.headers.pop("x-request-id")


fault("request-id-missing", "No header has a request id.", removes_headers("x-request-id", "request-id"))
fault(
    "rate-limit-headers-missing",
    "No header reports rate limits or processing time.",
    removes_headers("x-ratelimit-", "openai-"),
)
fault("model-field-hardcoded", 'Each reply says "gpt-4".', sets(changes.model_fields, EVERY_ROUTE, model="gpt-4"))
fault(
    "models-list-missing-fields",
    "Listed models have no object or owned_by.",
    removes(_listed_models, "object", "owned_by", apis=_MODELS),
)
fault(
    "model-not-listed",
    "/models lists another model than the one it serves.",
    sets(_listed_models, _MODELS, id="other-1"),
)


@fault("models-under-other-key", "/models has its list under models, not data.")
@each(parts.objects, _MODELS)
def _(data: Json) -> None:
    if "data" in data:
        data["models"] = data.pop("data")


@fault("models-bare-array", "/models is an array, with no object around it.")
@at(Stage.REPLY, _MODELS)
def _(call: MockCall) -> None:
    call.reply.body = _listed_models(call) or call.reply.body


@fault("rate-limit-headers-wrong", "More requests remain than the limit allows.")
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    call.reply.headers |= {"x-ratelimit-limit-requests": "60", "x-ratelimit-remaining-requests": "59999"}


@fault("status-201", "A chat reply has the status 201.")
@at(Stage.BYTES)
def _(call: MockCall) -> None:
    if call.reply.status == 200:
        call.reply.status = 201


@fault("served-without-v1", "Has its routes at the root, so that the base URL with /v1 does not work.")
@at(Stage.ARRIVAL, EVERY_ROUTE)
def _(call: MockCall) -> None:
    call.path = f"/v1{call.path}"
    call.api = api_of(call.path)
