"""Routes, the key, and the stages from a request to its reply."""

import re
from copy import deepcopy
from hmac import compare_digest
from typing import NamedTuple
from urllib.parse import parse_qs

from wirecheck.mock.api import chat_reply, compaction, responses_reply
from wirecheck.mock.api.anthropic import AnthropicService
from wirecheck.mock.api.chat_request import read_chat
from wirecheck.mock.api.embeddings import embeddings
from wirecheck.mock.api.errors import Answered, Refusal, unsupported
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.api.responses_request import input_items, read_responses
from wirecheck.mock.call import Json, MockCall, MockReply, Stage
from wirecheck.mock.model.cache import PrefixCache, Recent
from wirecheck.mock.model.generation import generate
from wirecheck.mock.model.job import JobChoice
from wirecheck.mock.model.template import render
from wirecheck.wire.errors import in_anthropic_envelope
from wirecheck.wire.jsontext import as_list, parse_json

_APIS = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/responses/compact": "responses",
    "/v1/responses/input_tokens": "responses",
    "/v1/messages": "anthropic",
    "/v1/messages/count_tokens": "anthropic",
    "/v1/embeddings": "embeddings",
}
_MODELS = re.compile(r"/v1/models(?:/(.+))?")
_STORED = re.compile(r"/v1/responses/([^/]+)(/input_items)?")
_STORED_CHAT = re.compile(r"/v1/chat/completions/([^/]+)")
_MOST_STORED = 256
_LARGEST_STORED = 1024 * 1024


class _Stored(NamedTuple):
    response: Json
    choice: JobChoice
    inputs: list[Json]
    size: int
    """Bytes of the requests that it was built from."""
    reply: MockReply
    """As it was sent, with whatever faults did to it."""


class Service:
    def __init__(self) -> None:
        self._prefixes, self._anthropic = PrefixCache(), AnthropicService()
        self._stored: Recent[str, _Stored | None] = Recent(_MOST_STORED)
        self._stored_completions: Recent[str, bool] = Recent(_MOST_STORED)

    def answer(self, call: MockCall) -> None:
        try:
            call.reach(Stage.ARRIVAL)
            call.reply = self._route(call)
        except Answered as answered:
            call.reply = answered.reply
            if call.api == "anthropic" and isinstance(answered, Refusal):
                request_id = call.reply.headers["request-id"] = call.hex_id("req_", 24)
                call.reply.body = in_anthropic_envelope(call.reply.status, call.reply.body) | {"request_id": request_id}

    def _route(self, call: MockCall) -> MockReply:
        if "websocket" in call.headers.get("upgrade", "").lower():
            raise Refusal("The mock has no WebSocket. Use HTTP.", status=426)
        if call.method == "DELETE" and (kept := _STORED_CHAT.fullmatch(call.path)):
            return self._delete_completion(call, kept[1])
        stored = None if call.api else _STORED.fullmatch(call.path)
        if not (call.api or (stored and call.method != "POST")):
            raise Refusal(f"Invalid URL ({call.method} {call.path}).", code="unknown_url", status=404)
        _check_key(call)
        if stored:
            return self._look_up(call, stored[1], wants_inputs=bool(stored[2]))
        _check_method(call, "GET" if call.api == "models" else "POST")
        if call.api == "models":
            return _models(call.path.removeprefix("/v1/models").removeprefix("/"), call.models)
        call.body, call.sent = _parse(call.raw), _parse(call.raw)
        call.reach(Stage.REQUEST)
        body = Fields(call.body)
        if (model := body.need("model").text("model")) not in call.models:
            raise _unknown_model(model, call.api)
        if call.api == "embeddings":
            return MockReply(body=embeddings(body))
        if call.api == "anthropic":
            return self._anthropic.answer(call, body)
        return self._chat(call, body) if call.api == "chat" else self._respond(call, body)

    def _chat(self, call: MockCall, body: Fields) -> MockReply:
        call.job = read_chat(body, call.limits)
        _render(call, "reasoning_effort")
        self._generate(call, "messages")
        if body.flag("stream"):
            reply = MockReply(events=chat_reply.chunks(call))
        else:
            reply = MockReply(body=chat_reply.completion(call))
        if body.flag("store"):
            self._stored_completions.put((reply.body or as_list(reply.events)[0])["id"], True)
        return reply

    def _delete_completion(self, call: MockCall, identifier: str) -> MockReply:
        _check_key(call)
        if not self._stored_completions.get(identifier):
            raise Refusal(f"No stored completion has the id '{identifier[:200]}'.", status=404)
        self._stored_completions.put(identifier, False)
        return MockReply(body={"id": identifier, "object": "chat.completion.deleted", "deleted": True})

    def _respond(self, call: MockCall, body: Fields) -> MockReply:
        earlier, size = [], len(call.raw)
        if previous_id := body.text("previous_response_id"):
            if not (previous := self._stored.get(previous_id)):
                message = f"No stored response has the id '{previous_id[:200]}'."
                raise Refusal(message, "previous_response_id", "previous_response_not_found")
            earlier, size = [*previous.inputs, *previous.response["output"]], size + previous.size
        if is_compact_route := call.path.endswith("/compact"):
            body.only(compaction.FIELDS)
        call.job = read_responses(body, earlier, call.limits)
        _render(call, "reasoning.effort")
        if call.path.endswith("/input_tokens"):
            return MockReply(body={"object": "response.input_tokens", "input_tokens": len(call.prompt)})
        if body.text("truncation") == "auto":
            del call.prompt[: -call.limits.window // 2 if len(call.prompt) >= call.limits.window else 0]
        items = [*earlier, *input_items(body)]
        if is_compact_route:
            item = _compact(call)
            return MockReply(body=compaction.compacted(call, items, item, responses_reply.usage(call.outcome)))
        if items and items[-1].get("type") == compaction.TRIGGER:
            # What continues this response starts from the compaction item.
            items, response = [], responses_reply.response(call, [_compact(call)])
        else:
            self._generate(call, "input")
            response = responses_reply.response(call)
        choice = call.outcome.choices[0]
        reply = _as_reply(response, choice, streamed=body.flag("stream"))
        if reply.events and body.inner("stream_options").flag("include_obfuscation", default=True):
            responses_reply.obfuscate(reply.events, call.random)
        if response["store"] and size <= _LARGEST_STORED:
            inputs = [{"id": call.hex_id("msg_")} | item for item in items]
            self._stored.put(response["id"], _Stored(response, choice, inputs, size, reply))
        return reply

    def _generate(self, call: MockCall, field: str) -> None:
        _check_window(call, field)
        call.outcome = generate(call.job, call.prompt, call.random)
        call.outcome.cached_tokens = self._prefixes.visit(call.prompt)
        call.reach(Stage.OUTCOME)

    def _look_up(self, call: MockCall, response_id: str, *, wants_inputs: bool) -> MockReply:
        if not (stored := self._stored.get(response_id)):
            raise Refusal(f"No stored response has the id '{response_id}'.", status=404)
        if call.method == "DELETE" and not wants_inputs:
            self._stored.put(response_id, None)
            return MockReply(body={"id": response_id, "object": "response.deleted", "deleted": True})
        _check_method(call, "GET")
        query = parse_qs(call.query)
        if wants_inputs:
            items = deepcopy(stored.inputs if query.get("order") == ["asc"] else stored.inputs[::-1])
            ids = [item["id"] for item in items] or [None]
            ends = {"first_id": ids[0], "last_id": ids[-1]}
            return MockReply(body={"object": "list", "data": items, "has_more": False} | ends)
        streamed = query.get("stream") == ["true"]
        if stored.reply.body and not streamed:
            return MockReply(body=deepcopy(stored.reply.body))
        reply = _as_reply(stored.response, stored.choice, streamed=streamed)
        if reply.events and re.fullmatch(r"[0-9]{1,9}", after := query.get("starting_after", [""])[0]):
            del reply.events[: int(after) + 1]
        return reply


def api_of(path: str) -> str:
    return "models" if _MODELS.fullmatch(path) else _APIS.get(path, "")


def _as_reply(response: Json, choice: JobChoice, *, streamed: bool) -> MockReply:
    # Faults change the reply in place, which must not reach the store.
    response = deepcopy(response)
    return MockReply(events=responses_reply.events(response, choice)) if streamed else MockReply(body=response)


def _compact(call: MockCall) -> Json:
    _check_window(call, "input")
    return compaction.compact(call)


def _check_window(call: MockCall, field: str) -> None:
    if len(call.prompt) >= call.limits.window:
        message = (
            f"This model's maximum context length is {call.limits.window} tokens. "
            f"However, your {field} resulted in {len(call.prompt)} tokens."
        )
        raise Refusal(message, field, "context_length_exceeded")


def _render(call: MockCall, effort_field: str) -> None:
    call.reach(Stage.JOB)
    if call.job.effort and not call.job.reasons:
        raise unsupported(effort_field)
    call.prompt = render(call.job)
    call.reach(Stage.PROMPT)


def _check_key(call: MockCall) -> None:
    if call.api_key is None:
        return
    scheme, _, key = call.headers.get("authorization", "").partition(" ")
    if call.api in ("anthropic", "models") and "x-api-key" in call.headers:
        scheme, key = "bearer", call.headers["x-api-key"]
    if scheme.lower() != "bearer" or not key:
        raise Refusal("The request has no API key. Send it as 'Authorization: Bearer KEY'.", status=401)
    if not compare_digest(key.encode("latin-1"), call.api_key.encode()):
        raise Refusal("The API key is not the right one.", code="invalid_api_key", status=401)


def _check_method(call: MockCall, allowed: str) -> None:
    if call.method != allowed:
        raise Refusal(f"{call.path} accepts {allowed}, not {call.method}.", code="method_not_supported", status=405)


def _parse(raw: bytes) -> Json:
    try:
        body = parse_json(raw)
    except ValueError as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise Refusal("The request body must be a JSON object.")
    return body


def _unknown_model(model: str, api: str) -> Refusal:
    message = f"The model `{model[:200]}` does not exist."
    if api == "anthropic":
        return Refusal(f"model: {model[:200]}", status=404)
    if api == "responses":
        return Refusal(message, "model", "model_not_found")
    return Refusal(message, code="model_not_found", status=404)


def _models(wanted: str, names: tuple[str, ...]) -> MockReply:
    if wanted not in ("", *names):
        raise _unknown_model(wanted, "models")
    listed = {
        name: {"id": name, "object": "model", "created": 1_767_225_600, "owned_by": "wirecheck"} for name in names
    }
    return MockReply(body=listed[wanted] if wanted else {"object": "list", "data": [*listed.values()]})
