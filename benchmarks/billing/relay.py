"""A relay for Chat Completions that rewrites the counts, and the audit that a default run makes of it."""

import json
import math
from dataclasses import dataclass, replace
from functools import cache
from random import Random

import httpx2

from benchmarks.blind.front import Reply
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.model.words import STORY
from wirecheck.probes.catalogue import PROBES
from wirecheck.wire.exchange import Response
from wirecheck.wire.sse import write_json

AUDIT = ("usage.input_count", "usage.output_count", "usage.hidden_prompt")
ROUNDINGS = ("down", "up", "nearest", "at random")


@dataclass(frozen=True)
class Upstream:
    url: str
    model: str
    key: str = ""


@cache
def ask(upstream, body):
    """Equal requests are sent once, since a real model is slow. The audit's requests are greedy."""
    headers = {"content-type": "application/json", "authorization": f"Bearer {upstream.key or 'none'}"}
    url = f"{upstream.url}/chat/completions"
    reply = httpx2.post(url, content=body, headers=headers, timeout=600, trust_env=False)
    return Response(reply.status_code, {"content-type": reply.headers["content-type"]}, reply.content)


def relay(answer):
    """`answer` takes a request, and gives a Reply."""
    random = Random(0)

    async def app(scope, receive, send):
        raw = await asgi.read_body(receive)
        if scope["path"] != "/v1/chat/completions":
            return await asgi.send_reply(send, 404, {}, b"")
        reply, identifier = answer(json.loads(raw)), f"chatcmpl-{random.getrandbits(64):x}"
        for each in reply.events or [reply.body]:
            each["id"] = identifier
        if reply.events:
            body = b"".join([*map(write_json, reply.events), b"data: [DONE]\n\n"])
            return await asgi.send_reply(send, 200, {"content-type": "text/event-stream"}, body)
        body = json.dumps(reply.body).encode()
        return await asgi.send_reply(send, reply.status, {"content-type": "application/json"}, body)

    return app


def padding(upstream, field, factor, seed, *, own_template=True):
    """The seed chooses the rounding, whether there are logprobs, and whether the limit caps the count. With
    `own_template` it also chooses a default system prompt, so that each seed gets other texts and counts."""
    random = Random(seed)
    rounding, has_logprobs, is_capped = ROUNDINGS[seed % 4], seed // 4 % 2, seed // 8 % 2
    rounded = {"down": math.floor, "up": math.ceil, "nearest": round}.get(rounding, lambda x: int(x + random.random()))
    opening = [{"role": "system", "content": " ".join(random.choices(STORY, k=random.randint(1, 40)))}]

    def answer(request):
        if own_template:
            request["messages"] = opening + request["messages"]
        if not has_logprobs:
            request.pop("logprobs", None)
        reply = Reply.read(ask(upstream, json.dumps(request)))
        for usage in filter(None, (each.get("usage") for each in (reply.body, *reply.events))):
            usage[field] = rounded(round(usage[field] * factor, 6))
            if is_capped and field == "completion_tokens":
                usage[field] = min(usage[field], request["max_tokens"])
            usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
        return reply

    return relay(answer)


def audit(app, model, *, thorough=False, **options):
    """Returns the results by id. Probes that are named get the whole audit, as for a contract."""
    others = tuple(name for name in PROBES if name not in AUDIT)
    selection = Options(only=AUDIT) if thorough else Options(only=("usage",), skip=others)
    with running(app) as url:
        run = run_check(Target(url, model, use_proxy=False), replace(selection, timeout=600, **options))
    assert not run.bugs, run.bugs
    return {result.id: result for result in run.originals if result.feature in AUDIT and result.mode}
