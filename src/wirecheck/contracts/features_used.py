"""What one recorded exchange shows an application to rely on, as the probes that test it."""

from collections.abc import Iterator

from wirecheck.contracts.names import PROBE_OF
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Probe
from wirecheck.probes.catalogue import PROBES, features_in
from wirecheck.probes.own_requests import PATHS
from wirecheck.wire.apis.anthropic.dialect import NEW_VERSION
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.modes import ANTHROPIC_STREAM, CHAT_STREAM, RESPONSES_STREAM, mode_of
from wirecheck.wire.prompt import Media
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

FIELD_OF = {
    "stream.basic": "stream",
    "stream.include_usage": "stream_options",
    "embeddings.dimensions": "dimensions",
    "embeddings.base64": "encoding_format",
}
"""The wire probes that test one field of a request."""

_WHAT = {
    "endpoint.chat": "Chat Completions",
    "stream.basic": "streams",
    "stream.finish_reason": "telling a cut stream from a whole one",
    "stream.include_usage": "a stream's usage",
    "usage.input_count": "true input counts",
    "usage.output_count": "true output counts",
    "stream.unicode": "streamed text outside ASCII",
    "responses.basic": "Responses",
    "responses.stream": "Responses streams",
    "responses.tools_streamed": "the events of streamed calls",
    "anthropic.basic": "Anthropic's Messages API",
    "anthropic.stream": "its streams",
    "anthropic.tools_streamed": "the blocks of streamed calls",
    "anthropic.thinking.enabled": "thinking with a budget",
    "anthropic.thinking.adaptive": "adaptive thinking",
    "anthropic.thinking_round": "thinking that goes back with a call",
    "anthropic.prefill": "a last assistant turn that is continued",
    "anthropic.tool_result_image": "an image in a tool's result",
    "anthropic.versions.new": "the newer API version",
    "anthropic.versions.beta": "betas",
    "embeddings.basic": "embeddings",
    "embeddings.batch": "embedding several inputs at once",
    "embeddings.dimensions": "dimensions",
    "embeddings.token_input": "token ids as input",
    "embeddings.base64": "base64",
}


def is_answered_request(recorded: Reply) -> bool:
    return was_answered(recorded) and bool(recorded.reading.request)


def was_answered(recorded: Reply) -> bool:
    """A request that was refused when it was recorded is not one that the application relies on."""
    reading = recorded.reading
    is_call = reading.api in PATHS and reading.exchange.request.method == "POST"
    return is_call and reading.status < 400 and reading.error is None


def features_used(recorded: Reply) -> Iterator[ResultId]:
    """Nothing that expects a refusal, or that only observes the server."""
    yield from (ResultId(name) for name, used in _wire_probes(recorded).items() if used)
    if mode := mode_of(recorded.reading):
        used = features_in(recorded.prompt, recorded.answer, mode)
        yield from (each for each in used if _livable(PROBES[each.feature]) and not _has_a_wire_probe(each))
        # A recording does not show what an application reads. One that asks for usage is taken to read it.
        if _wire_probes(recorded).get("stream.include_usage"):
            yield from (ResultId(name, "", mode.name) for name in ("usage.input_count", "usage.output_count"))


def _has_a_wire_probe(used: ResultId) -> bool:
    """Anthropic's models think only when asked, as `anthropic.thinking_round` does."""
    return used.feature == "tools.reasoning_sent_back" and used.mode.startswith(Api.ANTHROPIC)


def terms_of(name: str) -> tuple[str, tuple[Verdict, ...]]:
    """For a feature that is used: what it is, as a noun phrase, and the verdicts that an application can live with."""
    probe = PROBE_OF[name]
    use = None if name in _WHAT else probe.cases[ResultId.parse(name).part].use
    return use.what if use else _WHAT[name], _livable(probe)


def agent_of(recorded: Reply) -> str:
    return recorded.exchange.request.headers.get("user-agent", "").lower()


def _livable(probe: Probe) -> tuple[Verdict, ...]:
    if probe.acceptable is not None:
        return probe.acceptable
    return () if Verdict.REJECTED in probe.expected else probe.expected


def _wire_probes(recorded: Reply) -> dict[str, object]:
    reading, mode = recorded.reading, mode_of(recorded.reading)
    body = reading.request
    if reading.api is Api.EMBEDDINGS:
        inputs = as_list(body.get("input"))
        return {
            "embeddings.basic": True,
            "embeddings.batch": len(inputs) > 1 and as_int(inputs[0]) is None,
            "embeddings.dimensions": body.get("dimensions"),
            "embeddings.token_input": any(isinstance(item, list | int) for item in inputs),
            "embeddings.base64": body.get("encoding_format") == "base64",
        }
    if reading.api is Api.ANTHROPIC:
        return _of_anthropic(recorded)
    return {
        "endpoint.chat": reading.api is Api.CHAT,
        "stream.basic": mode is CHAT_STREAM,
        "stream.finish_reason": mode is CHAT_STREAM,
        "stream.include_usage": mode is CHAT_STREAM and as_dict(body.get("stream_options")).get("include_usage"),
        "stream.unicode": mode is CHAT_STREAM and not recorded.text.isascii(),
        "responses.basic": reading.api is Api.RESPONSES,
        "responses.stream": mode is RESPONSES_STREAM,
        "responses.tools_streamed": mode is RESPONSES_STREAM and body.get("tools"),
    }


def _of_anthropic(recorded: Reply) -> dict[str, object]:
    body, headers, messages = recorded.reading.request, recorded.exchange.request.headers, recorded.prompt.messages
    streamed, thinking = mode_of(recorded.reading) is ANTHROPIC_STREAM, as_dict(body.get("thinking")).get("type")
    sent_back = any(message.vendor for message in messages)
    results = (part for message in messages if message.role == "tool" for part in message.parts)
    return {
        "anthropic.basic": True,
        "anthropic.stream": streamed,
        "anthropic.tools_streamed": streamed and body.get("tools"),
        "anthropic.thinking.enabled": thinking == "enabled",
        "anthropic.thinking.adaptive": thinking == "adaptive",
        "anthropic.thinking_round": body.get("tools") and (thinking in ("enabled", "adaptive") or sent_back),
        "anthropic.prefill": messages and messages[-1].role == "assistant",
        "anthropic.tool_result_image": any(isinstance(part, Media) for part in results),
        "anthropic.versions.new": headers.get("anthropic-version") == NEW_VERSION,
        "anthropic.versions.beta": headers.get("anthropic-beta"),
    }
