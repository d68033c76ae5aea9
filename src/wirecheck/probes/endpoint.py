"""Probes of the endpoint itself: routes, keys, identity and headers."""

import re
from dataclasses import replace

from wirecheck.experiment.calls import MODELS, Call, Key, Reply
from wirecheck.experiment.declaration import ARRIVES, REJECTED, Phase, Tier, probe
from wirecheck.experiment.outcome import (
    Concluded,
    Outcome,
    accepted,
    altered,
    broken,
    honoured,
    ignored,
    inconclusive,
    skipped,
)
from wirecheck.experiment.trial import Trial
from wirecheck.probes.audit.hidden_prompt import MOST_TEMPLATE_TOKENS, search
from wirecheck.probes.witness.crowd import crowd
from wirecheck.rules.endpoint import MODEL_DIFFERS
from wirecheck.wire.errors import request_id_header
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import CHAT
from wirecheck.wire.reading import Api, Reading

LIST_MODELS = Call(MODELS, method="GET")
NO_SUCH_ROUTE = "/no-such-route"
_RATE_HEADERS = [
    f"x-ratelimit-{what}-{unit}" for what in ("limit", "remaining", "reset") for unit in ("requests", "tokens")
]
_CROWDS = 4


def listed_models(reading: Reading) -> list[str]:
    entries = as_list(reading.json) or as_list(as_dict(reading.json).get("data"))
    return [name for entry in entries if (name := as_str(as_dict(entry).get("id")))] if reading.ok else []


def _needs_openai_api(trial: Trial) -> None:
    """Anthropic has headers and a list of its own."""
    if trial.context.primary is Api.ANTHROPIC:
        raise Concluded(skipped("needs_openai_api"))


async def _plain_reply(trial: Trial, sample: int = 0) -> Reply:
    return await trial.observe(await trial.plain_call(), sample)


@probe(
    "endpoint.chat",
    "Does a plain chat request get a usable reply?",
    impact="Almost no application works, because each one needs text, a finish reason and a token count from a plain "
    "request.",
    remedy="Use another endpoint, or another of its APIs, until this is fixed.",
    fix="Answer a plain request with 200, a message whose content is text, and a finish reason.",
    acceptable=ARRIVES,
    runs_on=CHAT,
    opens=True,
    tier=Tier.QUICK,
)
async def chat(trial: Trial) -> Outcome:
    """Send one user message, and look for content, a finish reason and non-zero usage in one JSON body."""
    reply = await trial.treat(trial.call(trial.baseline).minus("stream"), control=trial.baseline)
    if reply.reading.streamed:
        return broken("streamed_unasked", reply)
    if not reply.text:
        return broken("empty_reply", reply)
    if not isinstance(as_dict(as_dict(as_list(reply.body["choices"])[0]).get("message")).get("content"), str):
        return altered("content_not_string", reply)
    if not reply.first.finish:
        return altered("no_finish_reason", reply)
    # Missing usage is for usage.totals to judge: text in and text out still works.
    return honoured("text_and_finish", reply, finish=reply.first.finish_label)


@probe(
    "endpoint.url",
    "Is the API where the base URL says?",
    impact="Every call fails if /v1 is missing or doubled, because SDKs add /chat/completions to the base URL.",
    remedy="Give the SDK the base URL that this result shows.",
    fix="Serve the API under the base URL that is documented.",
    tier=Tier.QUICK,
)
async def url(trial: Trial) -> Outcome:
    """Report the full URL that answered. If none does, the run stops and names the URL that works."""
    reply = await _plain_reply(trial)
    return honoured("url", reply, url=reply.exchange.request.url)


@probe(
    "endpoint.models",
    "Does GET /models list the model, in OpenAI's shape?",
    impact="Model pickers and start-up checks do not find the model, and typed clients fail to parse a list of "
    "another shape.",
    remedy="Name the model in your configuration.",
    fix='Send {"object": "list", "data": [...]}, with every model that is served.',
    rules=("endpoint.models_fields", "endpoint.models_unreadable"),
    tier=Tier.QUICK,
)
async def models(trial: Trial) -> Outcome:
    """Read the list; check its envelope, each entry's four fields, and that the model is in it."""
    _needs_openai_api(trial)
    if (reply := await trial.ask(LIST_MODELS)).status in (404, 405, 501):
        return ignored("no_model_list", reply)
    reply = await trial.treat(LIST_MODELS, control=await trial.plain_call())
    names, entries = listed_models(reply.reading)[:50], as_list(reply.body.get("data"))
    if not names:
        return broken("model_list_empty", reply)
    lacking = [name for name in ("object", "created", "owned_by") if any(name not in as_dict(each) for each in entries)]
    if reply.body.get("object") != "list":
        return altered("model_list_bare", reply, models=names)
    if lacking:
        return altered("model_entries_lack", reply, fields=lacking, models=names)
    # A list may add a provider's prefix, a tag or a date to the name.
    spelling = re.compile(rf"(.*/)?{re.escape(trial.context.model)}(:latest|[-@][\d-]{{4,}})?", re.IGNORECASE)
    if not any(map(spelling.fullmatch, listed_models(reply.unmasked or reply.reading))):
        return altered("model_not_listed", reply, listed=len(entries), models=names)
    return honoured("model_listed", reply, listed=len(entries), models=names)


@probe(
    "endpoint.bad_key",
    "Is a wrong key refused?",
    impact="If any key works, anyone who can reach the port can use the server. If the status is not 401, SDKs do not "
    "report an authentication error.",
    remedy="Keep the server off open networks, or put it behind a gateway that checks keys.",
    fix="Answer a wrong key with 401.",
    expected=REJECTED,
    tier=Tier.QUICK,
)
async def bad_key(trial: Trial) -> Outcome:
    """Repeat a request that works, with a made-up key."""
    plain = await trial.plain_call()
    return accepted("answered", await trial.treat(replace(plain, key=Key.WRONG), control=plain), what="a made-up key")


@probe(
    "endpoint.no_key",
    "Is a request without a key refused?",
    impact="If no key is needed, anyone can use the server. If the status is a 5xx, SDKs retry a request that cannot "
    "succeed.",
    remedy="Check that the key is set before the first call.",
    fix="Answer a request without a key with 401.",
    expected=REJECTED,
)
async def no_key(trial: Trial) -> Outcome:
    """Repeat a request that works, with no credentials at all."""
    plain = await trial.plain_call()
    reply = await trial.treat(replace(plain, key=Key.NONE), control=plain)
    return accepted("answered", reply, what="a request without a key")


@probe(
    "endpoint.model_identity",
    "Does the reply name the model that was asked for?",
    impact="Logs, price tables and evaluations that use the reply's model name refer to the wrong model.",
    remedy="Log the model that you asked for, and ask the operator which one serves it.",
    fix="Name the model that served the request.",
    rules=(MODEL_DIFFERS.id,),
    tier=Tier.QUICK,
)
async def model_identity(trial: Trial) -> Outcome:
    """Compare the reply's model with the request's.

    A dated snapshot or a name with a provider's prefix counts as the same model.
    """
    reply = await _plain_reply(trial)
    if not (declared := reply.answer.model or as_str(reply.body.get("model"))):
        return ignored("model_unnamed", reply)
    if any(finding.id == MODEL_DIFFERS.id for finding in reply.findings):
        return altered("model_differs", reply, asked=reply.reading.request.get("model"), declared=declared)
    return honoured("model_named", reply, declared=declared)


@probe(
    "endpoint.request_id",
    "Does each reply carry x-request-id?",
    impact="A failed request cannot be traced in the provider's logs, because SDKs read its id from this header.",
    remedy="Log the reply's own id, or the header that this result names.",
    fix="Send a new `x-request-id` with each reply.",
    tier=Tier.QUICK,
)
async def request_id(trial: Trial) -> Outcome:
    """Look for a request id in the headers of two replies.

    It must differ between them, and so must the reply's own id.
    """
    _needs_openai_api(trial)
    reply = await _plain_reply(trial)
    cheap = await trial.cheap() if trial.context.primary is trial.mode.api else reply.prompt
    other = await (_plain_reply(trial, 1) if cheap == reply.prompt else trial.control(cheap))
    if (header := request_id_header(reply.headers)) is None:
        return ignored("no_request_id", reply)
    if reply.answer.id and reply.answer.id == other.answer.id:
        return altered("id_constant", reply, other, name="the reply's own id", header=header)
    if other.headers.get(header) == reply.headers[header]:
        return altered("id_constant", reply, other, name=header, header=header)
    if header != "x-request-id":
        return altered("request_id_elsewhere", reply, header=header)
    return honoured("request_id", reply, other, header=header)


@probe(
    "endpoint.rate_limit_headers",
    "Do replies say how much of the rate limit is left?",
    impact="A client that paces itself with the x-ratelimit-* headers cannot see the limit until it gets a 429.",
    remedy="Pace requests by a fixed rate, and back off on 429.",
    fix="Send the `x-ratelimit-*` headers, if there is a limit.",
)
async def rate_limit_headers(trial: Trial) -> Outcome:
    """Look for OpenAI's six x-ratelimit headers, and note whether openai-processing-ms is there."""
    _needs_openai_api(trial)
    reply = await _plain_reply(trial)
    found = sorted(name for name in reply.headers if re.search("rate-?limit", name))
    absent = [name for name in _RATE_HEADERS if name not in found]
    facts = {"count": len(found), "headers": found, "processing_ms": "openai-processing-ms" in reply.headers}
    if not absent:
        return honoured("rate_headers", reply, **facts)
    if not found:
        return ignored("no_rate_headers", reply, **facts)
    if len(absent) < len(_RATE_HEADERS):
        return altered("rate_headers_lacking", reply, absent=absent, **facts)
    return altered("rate_headers_renamed", reply, example=found[0], **facts)


@probe(
    "endpoint.unknown_route",
    "Is a path that does not exist refused?",
    impact="If every path gets a 200, a streaming client with a mistyped URL gets no chunks and no exception.",
    remedy="Check the base URL by hand.",
    fix="Answer a path that does not exist with 404.",
    expected=REJECTED,
)
async def unknown_route(trial: Trial) -> Outcome:
    """Post a valid body to a made-up path."""
    plain = await trial.plain_call()
    reply = await trial.ask(call := replace(plain, path=NO_SUCH_ROUTE))
    if not reply.reading.ok or reply.retryable:
        reply = await trial.treat(call, control=plain)
    return accepted("answered", reply, what="a made-up path")


@probe(
    "endpoint.hidden_prompt",
    "Does the model get your prompt and nothing more?",
    impact="A prompt that the server adds is billed on every call, uses up the context window and can override your "
    "instructions.",
    remedy="Ask the operator what is added. A system message of your own sometimes replaces it.",
    fix="Add nothing to the prompt beyond the chat template.",
    rules=("endpoint.prompt_inflated",),
    phase=Phase.LAST,
)
async def hidden_prompt(trial: Trial) -> Outcome:
    """Run the test of usage.hidden_prompt on the server's first API.

    If that API is embeddings, compare the count of a few words with the cost of a template.
    """
    if trial.context.primary is trial.mode.api:
        return await trial.shared(search)
    reply = await _plain_reply(trial)
    if not (tokens := reply.usage.input_tokens):
        return skipped("needs_counts")
    return (altered if tokens > MOST_TEMPLATE_TOKENS else honoured)("short_prompt_counts", reply, prompt_tokens=tokens)


@probe(
    "endpoint.isolation",
    "Does each concurrent request get its own answer?",
    impact="Under load, users get the replies of other users, or a mixture. Tests that send one request at a time "
    "never show this.",
    remedy="Send one request at a time, and tell the server's operator at once: this leaks data between users.",
    fix="Keep the state of each request separate.",
    under_load=True,
    phase=Phase.FIRST,
    perishable=True,
)
async def isolation(trial: Trial) -> Outcome:
    """Send several concurrent requests, each with a different word to copy.

    A reply is suspect if it has the word of another request, or lacks a word that it has when sent alone. That must
    happen again in a second group of concurrent requests.
    """
    if trial.context.concurrency == 1 or trial.context.primary is not trial.mode.api:
        return skipped("needs_concurrency")
    mixed: list[Reply] = []
    for number in range(_CROWDS):
        found = await crowd(trial, number)
        mixed += found.mixed[:1]
        if not mixed or len(mixed) == 2:
            break
    if len(mixed) == 2:
        return broken("replies_mixed", *mixed, requests=len(found.replies))
    if not found.own:
        return inconclusive("crowd_says_nothing")
    return honoured("replies_their_own", *found.own[:2], requests=len(found.replies))
