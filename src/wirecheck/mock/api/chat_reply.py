"""An outcome as a chat completion, whole or in chunks."""

import time
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from wirecheck.mock.api.logprobs import logprob_entries
from wirecheck.mock.call import DONE, Event, Json, MockCall
from wirecheck.mock.model.generation import random_id
from wirecheck.mock.model.job import JobChoice, JobOutcome, JobToolCall, TextPiece
from wirecheck.wire.jsontext import as_dict


def completion(call: MockCall) -> Json:
    choices = [
        {
            "index": index,
            "message": _message(call, choice),
            "logprobs": None if choice.calls else _logprobs(call, choice.pieces),
            "finish_reason": _finish_reason(call, choice),
        }
        for index, choice in enumerate(call.outcome.choices)
    ]
    return _head(call, "chat.completion") | {"choices": choices, "usage": usage(call.outcome)}


def chunks(call: MockCall) -> list[Event]:
    head, options = _head(call, "chat.completion.chunk"), as_dict(call.body.get("stream_options"))
    lanes = [_steps(call, index, choice) for index, choice in enumerate(call.outcome.choices)]
    events = [head | {"choices": [step]} for steps in zip_longest(*lanes) for step in steps if step]
    if options.get("include_usage"):
        events = [*(event | {"usage": None} for event in events), head | {"choices": [], "usage": usage(call.outcome)}]
    if options.get("include_obfuscation") is not False:
        for event in events:
            event["obfuscation"] = random_id(call.random, call.random.randrange(12))
    return [*events, DONE]


def usage(outcome: JobOutcome) -> Json:
    return {
        "prompt_tokens": outcome.prompt_tokens,
        "completion_tokens": outcome.completion_tokens,
        "total_tokens": outcome.prompt_tokens + outcome.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": outcome.cached_tokens, "audio_tokens": 0},
        "completion_tokens_details": {
            "reasoning_tokens": outcome.reasoning_tokens,
            "audio_tokens": 0,
            "accepted_prediction_tokens": 0,
            "rejected_prediction_tokens": 0,
        },
    }


def _head(call: MockCall, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{random_id(call.random, 29)}",
        "object": kind,
        "created": int(time.time()),
        "model": call.model,
        "service_tier": "default",
        "system_fingerprint": "fp_70a1c0de55",
    }


def _is_legacy(call: MockCall) -> bool:
    return bool(call.body.get("functions"))


def _finish_reason(call: MockCall, choice: JobChoice) -> str:
    if choice.cut:
        return "length"
    if not choice.calls or call.job.tool_choice == "named":
        return "stop"
    return "function_call" if _is_legacy(call) else "tool_calls"


def _logprobs(call: MockCall, pieces: Iterable[TextPiece]) -> Json | None:
    return None if call.job.sampling.top_logprobs is None else {"content": logprob_entries(pieces), "refusal": None}


def _message(call: MockCall, choice: JobChoice) -> Json:
    message: Json = {"role": "assistant", "content": choice.text or (None if choice.calls else "")}
    if call.job.shows_reasoning and choice.reasoning:
        message["reasoning_content"] = "".join(choice.reasoning)
    if choice.calls and _is_legacy(call):
        message["function_call"] = {"name": choice.calls[0].name, "arguments": choice.calls[0].arguments}
    elif choice.calls:
        message["tool_calls"] = [_opened(made, made.arguments) for made in choice.calls]
    return message | {"refusal": None, "annotations": []}


def _keys(made: JobToolCall) -> tuple[str, str]:
    return ("custom", "input") if made.custom else ("function", "arguments")


def _opened(made: JobToolCall, arguments: str) -> Json:
    kind, payload = _keys(made)
    return {"id": made.id, "type": kind, kind: {"name": made.name, payload: arguments}}


def _steps(call: MockCall, index: int, choice: JobChoice) -> list[Json]:
    def step(delta: Json, logprobs: Json | None = None, finish: str | None = None) -> Json:
        return {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish}

    opening = {"role": "assistant", "content": None if choice.calls else "", "refusal": None}
    steps = [step({"reasoning_content": text}) for text in choice.reasoning if call.job.shows_reasoning]
    text_steps = [step({"content": piece.text}, _logprobs(call, [piece])) for piece in choice.pieces]
    call_steps = [step(delta) for delta in _call_deltas(call, choice)]
    (call_steps if choice.text_follows else steps).extend(text_steps)
    if call_steps and not steps:
        call_steps[0]["delta"] = opening | call_steps[0]["delta"]
    else:
        steps.insert(0, step(opening, _logprobs(call, [])))
    return [*steps, *call_steps, step({}, finish=_finish_reason(call, choice))]


def _call_deltas(call: MockCall, choice: JobChoice) -> Iterator[Json]:
    for index, made in enumerate(choice.calls):
        if _is_legacy(call):
            yield {"function_call": {"name": made.name, "arguments": ""}}
            yield from ({"function_call": {"arguments": fragment}} for fragment in made.fragments)
        else:
            kind, payload = _keys(made)
            yield {"tool_calls": [{"index": index} | _opened(made, "")]}
            yield from ({"tool_calls": [{"index": index, kind: {payload: fragment}}]} for fragment in made.fragments)
