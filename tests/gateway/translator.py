"""A correct gateway, built from the dialects. A test gives it habits, which change what it passes on."""

import json
import re
from dataclasses import replace

from wirecheck.gateway.scripts import SOURCE, Script
from wirecheck.hosting import asgi
from wirecheck.mock import injection
from wirecheck.mock.model.job import JobChoice, JobOutcome, JobToolCall, Sampled, TextPiece
from wirecheck.mock.model.tokenizer import bytes_of
from wirecheck.wire.answer import Candidate, Finish
from wirecheck.wire.apis.dialect import Inexpressible
from wirecheck.wire.apis.forms import edited
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.modes import DIALECTS
from wirecheck.wire.prompt import Media, Message
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.toolcalls import tool_call
from wirecheck.wire.usage import Usage

OPENAI = {Api.CHAT, Api.RESPONSES}
TOKENS = {bytes_of(token).decode(errors="replace"): token for token in range(ord("a"), ord("z") + 1)}


def translated(body, source, target):
    """Raises Inexpressible."""
    client, upstream = DIALECTS[source], DIALECTS[target]
    if source is target:
        return body
    prompt, others = client.decode(body, with_forms=False), list(client.unread(body))
    failed = {each.holder["tool_use_id"] for each in others if each.name == "is_error" and each.value}
    messages = [Message("system", prompt.instructions)] if prompt.instructions else []
    for message in with_results_after_calls(prompt.messages):
        message = replace(message, vendor={})
        if message.call_id in failed:
            message = replace(message, content=f"Error: {message.text}")
        media = tuple(part for part in message.parts if isinstance(part, Media))
        if target is Api.CHAT and message.role == "tool" and media:
            messages += [replace(message, content=message.text), Message("user", ("The tool's image:", *media))]
        elif target is Api.ANTHROPIC:
            messages += for_anthropic(message, messages)
        else:
            messages.append(message)
    prompt = prompt.but(**dict.fromkeys(upstream.lacks), messages=tuple(messages), limit_field=None)
    if target is Api.ANTHROPIC:
        stop = (prompt.stop,) if isinstance(prompt.stop, str) else prompt.stop
        tools = tuple(replace(tool, parameters=tool.parameters or {"type": "object"}) for tool in prompt.tools)
        prompt = prompt.but(limit=prompt.limit or 4096, stop=stop, tools=tools)
        if len(messages) == 1 and messages[0].role == "system":
            prompt = prompt.but(messages=(*messages, Message("user", ".")))
    for each in others:
        if source is Api.ANTHROPIC and each.name == "thinking":
            prompt = prompt.but(effort=prompt.effort or ("none" if each.value["type"] == "disabled" else "medium"))
    if prompt.limit:
        prompt = prompt.but(limit=max(prompt.limit, upstream.least_limit))
    if target is Api.CHAT and prompt.top_logprobs is not None and not prompt.logprobs:
        prompt = prompt.but(top_logprobs=prompt.top_logprobs or None, logprobs=bool(prompt.top_logprobs) or None)
    streamed = bool(body.get("stream"))
    written = upstream.encode(prompt.but(forms=upstream.usage_forms if streamed else ()), "m", streamed=streamed)
    if target in OPENAI:
        written = with_custom_calls(written, {c.id for m in messages for c in m.calls if c.type == "custom"})
    return with_other_fields(written, others, source, target)


def with_results_after_calls(messages):
    ordered = []
    for message in (each for each in messages if each.role != "tool"):
        ids = {call.id: re.sub(r"[^\w-]", "_", call.id) for call in message.calls}
        calls = tuple(tool_call(ids[call.id], call.name, call.arguments or "{}", call.type) for call in message.calls)
        ordered.append(replace(message, calls=calls))
        ordered += [replace(each, call_id=ids[each.call_id]) for each in messages if each.call_id in ids]
    return ordered


def with_custom_calls(body, ids):
    def in_chat(call):
        custom = {"name": call["function"]["name"], "input": call["function"]["arguments"]}
        return {"id": call["id"], "type": "custom", "custom": custom} if call["id"] in ids else call

    def in_responses(item):
        if item.get("call_id") not in ids:
            return item
        renamed = {"input" if name == "arguments" else name: value for name, value in item.items()}
        return renamed | {"type": item["type"].replace("function", "custom_tool")}

    return edited(edited(body, ("messages", "tool_calls"), in_chat), ("input",), in_responses)


def for_anthropic(message, earlier):
    parts = tuple(part for part in message.parts if not isinstance(part, str) or part.strip())
    role = "system" if message.role == "developer" else message.role
    if role == "system" and [each.role for each in earlier] == ["system"]:
        parts = (*earlier.pop().parts, *parts)
    return [replace(message, role=role, content=parts)] if parts or message.calls or role == "tool" else []


def with_other_fields(body, others, source, target):
    for each in others:
        if target is Api.ANTHROPIC and each.name == "cache_control":
            body["system"][-1]["cache_control"] = each.value
        if (each.name, each.value) == ("service_tier", "standard_only"):
            body["service_tier"] = "default"
        if {source, target} != OPENAI or each.value is None:
            continue
        if each.place in ("prompt_cache_key", "safety_identifier", "metadata", "service_tier"):
            body[each.name] = each.value
        elif each.name == "verbosity":
            (body if target is Api.CHAT else body.setdefault("text", {}))["verbosity"] = each.value
        elif each.name in ("description", "name") and "format" in each.place:
            holder = body["response_format"]["json_schema"] if target is Api.CHAT else body["text"]["format"]
            holder[each.name] = each.value
        elif each.name == "tools[custom]":
            body.setdefault("tools", []).append(custom_tool(each.value, target))
        elif each.name == "tool_choice[allowed_tools]":
            body["tool_choice"] = allowed_tools(each.value, target)
    details = [each.value for each in others if each.name == "detail"]
    place = (
        ("messages", "content", "image_url") if target is Api.CHAT else ("input", "content", {"type": "input_image"})
    )
    return edited(body, place, lambda image: image | {"detail": details.pop(0) if details else "auto"})


def custom_tool(tool, target):
    inner = {name: value for name, value in tool.get("custom", tool).items() if name != "type"}
    if grammar := inner.get("format"):
        terms = {name: grammar.get("grammar", grammar)[name] for name in ("syntax", "definition")}
        inner["format"] = {"type": "grammar"} | ({"grammar": terms} if target is Api.CHAT else terms)
    return {"type": "custom"} | ({"custom": inner} if target is Api.CHAT else inner)


def allowed_tools(choice, target):
    inner = choice.get("allowed_tools", choice)
    names = [{"name": tool.get("function", tool)["name"]} for tool in inner["tools"]]
    tools = [{"type": "function"} | ({"function": name} if target is Api.CHAT else name) for name in names]
    terms = {"mode": inner["mode"], "tools": tools}
    return {"type": "allowed_tools"} | ({"allowed_tools": terms} if target is Api.CHAT else terms)


def answered(reply, asked):
    """The upstream's whole reply, in the client's API."""
    candidates, usage = DIALECTS[reply.api].answer(reply).candidates or [Candidate()], reply.usage or Usage(0, 0)
    first = candidates[0]
    ending = "filter" if first.finish is Finish.INCOMPLETE else "refusal" if first.refusal else ""
    counts = (usage.input_tokens, usage.cached_tokens or 0, usage.output_tokens, usage.reasoning_tokens or 0)
    outcome = JobOutcome([choice_of(each, ending) for each in candidates], *counts)
    cites = {reply.api, asked.api} <= OPENAI and SOURCE["url"].encode() in reply.exchange.response.body
    return Script(ending=ending, cache_writes=usage.cache_write_tokens or 0, cites=cites).written(outcome, asked)


def choice_of(candidate, ending):
    text = candidate.text or (candidate.refusal if ending == "refusal" else "")
    tokens = tuple(Sampled(TOKENS[each["token"]], each["logprob"]) for each in candidate.logprobs)
    return JobChoice(
        [TextPiece(text, tokens)] if text else [],
        [JobToolCall(call.id, call.name, [call.arguments], call.type == "custom") for call in candidate.calls],
        [candidate.reasoning] if candidate.reasoning else [],
        cut=candidate.finish in (Finish.LIMIT, Finish.INCOMPLETE),
    )


def translator(proxy, target=None, *, on_request=None, on_reply=None):
    """Without `target`, each API goes to its like. The habits get a body or a script, and return another."""

    async def app(scope, receive, send):
        request = Request(scope["method"], scope["path"], {}, await asgi.read_body(receive))
        asked = Reading(Exchange(request, Response()))
        try:
            script = await passed_on(asked, scope)
        except Inexpressible as error:
            script = injection.refusal(400, f"The upstream cannot express {error}.")
            script = injection.for_api(script, asked.api)
        await injection.perform(on_reply(script) if on_reply else script, scope, receive, send)

    async def passed_on(asked, scope):
        api = target or asked.api
        body = translated(asked.request, asked.api, api)
        headers = [(name.encode(), value.encode()) for name, value in DIALECTS[api].headers(body).items()]
        path = "/v1" + DIALECTS[api].path.removeprefix("/v1")
        scope = scope | {"path": path, "raw_path": path.encode(), "headers": headers}
        reply = await injection.obtain(proxy, scope, json.dumps(on_request(body) if on_request else body).encode())
        if reply.ok and reply.end.complete:
            return injection.as_it_is(reply) if api is asked.api else answered(reply, asked)
        kept = {name: value for name, value in reply.exchange.response.headers.items() if "content" not in name}
        status = reply.status if reply.status >= 400 else 502
        return injection.for_api(injection.refusal(status, "The upstream failed.", headers=kept), asked.api)

    return app
