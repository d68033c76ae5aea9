"""Faults that the mock's own list lacks, or has for another API. Each takes a row, and gives a server that fails it."""

import gzip
import json
import re
from contextlib import suppress
from itertools import count

from tests.support.endpoints import KEY
from tests.support.losses import losing
from wirecheck.hosting.asgi import CLOSE_CONNECTION, read_body, send_reply
from wirecheck.mock import injection
from wirecheck.mock.app import create_app
from wirecheck.probes.witness.arrival import prose
from wirecheck.wire.limits import BODY_BYTES

JSON = {"content-type": "application/json"}


def mock_app(*faults, **options):
    """With room for what coding agents send."""
    return create_app(faults, api_key=KEY, **{"seed": 2, "token_delay": 0, "output_limit": 64_000} | options)


def answering(when, status, body, *faults, headers=JSON):
    """The mock, but for the requests whose body `when` picks."""
    mock = mock_app(*faults, window=200_000)

    async def app(scope, receive, send):
        raw = await read_body(receive)
        if raw and when(raw):
            return await send_reply(send, status, headers, body)
        return await mock(scope, injection.replaying(raw, receive), send)

    return app


def changing_replies(change, *faults):
    """`change` takes the request's body and one write of the reply."""
    mock = mock_app(*faults, window=200_000)

    async def app(scope, receive, send):
        raw = await read_body(receive)

        async def sending(message):
            if message["type"] == "http.response.start":
                headers = [pair for pair in message["headers"] if pair[0] != b"content-length"]
                return await send(message | {"headers": headers})
            return await send(message | {"body": change(raw, message.get("body", b""))})

        plain = [pair for pair in scope["headers"] if pair[0] != b"accept-encoding"]
        return await mock(scope | {"headers": plain}, injection.replaying(raw, receive), sending)

    return app


def changing_requests(change, *faults, **options):
    """`change` edits the request's JSON body in place."""
    mock = mock_app(*faults, **options)

    async def app(scope, receive, send):
        raw = await read_body(receive)
        with suppress(ValueError):
            change(body := json.loads(raw))
            raw = json.dumps(body).encode()
        return await mock(scope, injection.replaying(raw, receive), send)

    return app


def user_text_becomes(rewrite, *faults):
    def change(body):
        items = body.get("messages") or body.get("input") or ()
        for message in (each for each in items if isinstance(each, dict) and each.get("role") == "user"):
            if isinstance(message.get("content"), str):
                message["content"] = rewrite(message["content"])

    return changing_requests(change, *faults)


def no_history_beside_system(body):
    turns = body.get("messages") or body.get("input")
    if isinstance(turns, list) and (body.get("system") or any(turn.get("role") == "system" for turn in turns)):
        turns[:-1] = [turn for turn in turns[:-1] if turn.get("role") == "system"]


def only_last_message(body):
    for key in ("messages", "input"):
        if isinstance(items := body.get(key), list):
            body[key] = [each for each in items[:-1] if each.get("role") in ("system", "developer")] + items[-1:]


def no_results(body):
    for turn in body.get("messages", ()):
        for block in turn["content"] if isinstance(turn["content"], list) else ():
            if block["type"] == "tool_result":
                block["content"] = "done"


def no_system_prompt(body):
    body.pop("system", None)


def no_system_turns(body):
    body["messages"] = [turn for turn in body.get("messages", ()) if turn["role"] != "system"]


def no_tools(body):
    body.pop("tools", None)
    body.pop("tool_choice", None)


def before_each_event(data):
    return lambda _row: changing_replies(lambda _, written: written.replace(b"event: ", b"data: %s\n\nevent: " % data))


def has_system(raw):
    return b'"system"' in raw


def every_other_fails(_row):
    numbers = count(1)
    busy = json.dumps({"error": {"message": "busy", "type": "server_error"}}).encode()
    return answering(lambda _: next(numbers) % 2 == 0, 503, busy, headers=JSON | {"retry-after-ms": "1"})


def first_is_limited(_row):
    numbers = count(1)
    return answering(lambda _: next(numbers) == 1, 429, b'{"error": {"message": "slow down"}}')


def prose_refused(_row):
    """A limit on size that a client's request passes only with its texts at their real length."""
    return answering(lambda raw: prose(40)[:9].encode() in raw, 413, b'{"error": {"message": "too large"}}')


def wide_text_garbled_in_streams(_row):
    def garble(raw, written):
        is_stream = b'"stream":true' in raw.replace(b" ", b"")
        return written.decode().encode("ascii", "replace").replace(b"?", "\ufffd".encode()) if is_stream else written

    return changing_replies(garble)


def cut_with_a_system_message(_row):
    mock = mock_app()

    async def app(scope, receive, send):
        raw = await read_body(receive)
        if not has_system(raw):
            return await mock(scope, injection.replaying(raw, receive), send)
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"900")]})
        await send({"type": "http.response.body", "body": b'{"id":', "more_body": True})
        return scope[CLOSE_CONNECTION]()

    return app


def fails_where(field, *faults):
    """A 200 that holds an error, for each request with this field."""
    return lambda _row: answering(lambda raw: field in raw, 200, b'{"error": {"message": "no"}}', *faults)


def no_system_items(body):
    if isinstance(body.get("input"), list):
        body["input"] = [item for item in body["input"] if item.get("role") != "system"]


def raw_reasoning_as(name, *faults):
    """The deltas of a summary stand in for those of raw reasoning."""

    def rename(_, written):
        if b"reasoning_summary_text.delta" not in written:
            return written
        return written.replace(b"reasoning_summary_text", name).replace(b"summary_index", b"content_index")

    return changing_replies(rename, "legal-thinks-first", *faults)


PLANTS = {
    "a system item is dropped": lambda _row: changing_requests(no_system_items),
    "raw reasoning has OpenAI's event names": lambda _row: raw_reasoning_as(b"reasoning_text"),
    "the feature is lost": lambda row: losing([check for check in row.checks if check.case.use]),
    "user text is cut at 2,000 characters": lambda _row: user_text_becomes(lambda text: text[:2000]),
    "user text is reduced to ASCII": lambda _row: user_text_becomes(lambda text: re.sub("[^\0-~]", "", text)),
    "the stop reason is null": lambda _row: changing_replies(
        lambda _, written: re.sub(rb'"stop_reason": ?"\w+"', b'"stop_reason":null', written)
    ),
    "history is lost beside a system message": lambda _row: changing_requests(no_history_beside_system),
    "only the last message is kept": lambda _row: changing_requests(only_last_message),
    "the results of tools are lost": lambda _row: changing_requests(no_results, window=200_000),
    "system turns are lost": lambda _row: changing_requests(no_system_turns, window=200_000),
    "the system prompt is lost": lambda _row: changing_requests(no_system_prompt, window=200_000),
    "the tools are lost": lambda _row: changing_requests(no_tools, window=200_000),
    "a stream has [DONE] before its end": before_each_event(b"[DONE]"),
    "a stream has data that is not JSON": before_each_event(b"ping"),
    "a system message gets a body without end": lambda _row: answering(
        has_system, 200, gzip.compress(bytes(BODY_BYTES + 1), 1), headers=JSON | {"content-encoding": "gzip"}
    ),
    "a system message gets a stream": lambda _row: changing_requests(
        lambda body: body.update(stream=True) if has_system(json.dumps(body).encode()) else None
    ),
    "a window of 2,048": lambda _row: mock_app(window=2_048),
    "every other request fails": every_other_fails,
    "one request gets a bare 429": first_is_limited,
    "prose of the real length is refused": prose_refused,
    "wide text is garbled in streams": wide_text_garbled_in_streams,
    "a system message gets a cut body": cut_with_a_system_message,
    "a system message gets HTML": lambda _row: answering(has_system, 200, b"<html>"),
    "a system message gets no choices": lambda _row: answering(has_system, 200, b'{"id": "a", "choices": []}'),
    "tool_choice auto gets an error": fails_where(b'"auto"'),
    "stream false gets an error": fails_where(b'"stream":false'),
    "an effort gets an error": fails_where(b"effort", "thinks-on-request"),
    "a summary gets an error": fails_where(b'"summary"', "thinks-aloud"),
    "an include gets an error": fails_where(b'"include"', "thinks-aloud"),
}
