"""An outcome as a response object, and the typed events that build it."""

import time
from collections.abc import Iterator
from copy import copy, deepcopy
from random import Random

from wirecheck.mock.api.client_tools import call_item
from wirecheck.mock.api.logprobs import logprob_entries
from wirecheck.mock.call import Event, Json, MockCall
from wirecheck.mock.model.generation import random_id
from wirecheck.mock.model.job import JobChoice, JobOutcome, JobToolCall
from wirecheck.wire.jsontext import as_dict, as_list, as_str

_ECHOED: Json = {
    "background": False,
    "frequency_penalty": 0.0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "moderation": None,
    "parallel_tool_calls": True,
    "presence_penalty": 0.0,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "prompt_cache_retention": "in_memory",
    "safety_identifier": None,
    "store": True,
    "temperature": 1.0,
    "tool_choice": "auto",
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
    "user": None,
}
"""What a response repeats of its request, with the defaults."""


def response(call: MockCall, output: list[Json] | None = None) -> Json:
    """Without `output`, the items are those of the call's outcome."""
    choice, now = call.outcome.choices[0], int(time.time())
    reasoning = as_dict(call.body.get("reasoning"))
    return {
        "id": call.hex_id("resp_"),
        "object": "response",
        "created_at": now,
        "status": "incomplete" if choice.cut else "completed",
        "completed_at": None if choice.cut else now,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if choice.cut else None,
        "model": call.model,
        "output": output or _output(call, choice),
        **{
            name: copy(default) if call.body.get(name) is None else call.body[name] for name, default in _ECHOED.items()
        },
        "reasoning": {
            "context": reasoning.get("context"),
            "effort": call.job.effort,
            "mode": reasoning.get("mode") or "standard",
            "summary": reasoning.get("summary"),
        },
        "billing": {"payer": "developer"},
        "service_tier": "default",
        "text": _text(as_dict(call.body.get("text"))),
        "tool_usage": _no_tool_usage(),
        "tools": _tools(call),
        "usage": usage(call.outcome),
    }


def usage(outcome: JobOutcome) -> Json:
    return {
        "input_tokens": outcome.prompt_tokens,
        "input_tokens_details": {"cached_tokens": outcome.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": outcome.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": outcome.reasoning_tokens},
        "total_tokens": outcome.prompt_tokens + outcome.completion_tokens,
    }


def events(final: Json, choice: JobChoice) -> list[Event]:
    final = {name: value for name, value in final.items() if name != "billing"}
    begun = {"status": "in_progress", "completed_at": None, "incomplete_details": None, "usage": None}
    steps: list[Json] = [
        {"type": f"response.{stage}", "response": final | begun | {"output": []}}
        for stage in ("created", "in_progress")
    ]
    calls = {made.id: made for made in choice.calls}
    for index, item in enumerate(final["output"]):
        place = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            empty, inside = {"status": "in_progress", "content": []}, _text_events(item, choice)
        elif item["type"] == "compaction":
            empty, inside = {}, iter(())
        elif item["type"] == "reasoning":
            empty, inside = {"summary": []}, _summary_events(item)
        elif calls[item["call_id"]].built_in:
            empty, inside = {"status": "in_progress"}, iter(())
        else:
            made = calls[item["call_id"]]
            empty, inside = {"status": "in_progress", _payload(made): ""}, _call_events(made)
        steps.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        steps += [event | place for event in inside]
        steps.append({"type": "response.output_item.done", "output_index": index, "item": deepcopy(item)})
    steps.append({"type": f"response.{final['status']}", "response": deepcopy(final)})
    return numbered([*steps])


def numbered(steps: list[Event]) -> list[Event]:
    for number, event in enumerate(event for event in steps if isinstance(event, dict)):
        event["sequence_number"] = number
    return steps


def obfuscate(steps: list[Event], random: Random) -> None:
    for event in steps:
        if isinstance(event, dict) and as_str(event.get("type")).endswith(".delta"):
            event["obfuscation"] = random_id(random, random.randrange(1, 16))


def _no_tool_usage() -> Json:
    """The mock runs no hosted tool."""
    counts = dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0)
    details = {f"{side}_tokens_details": {"image_tokens": 0, "text_tokens": 0} for side in ("input", "output")}
    return {"image_gen": counts | details, "web_search": {"num_requests": 0}}


def _text(asked: Json) -> Json:
    form = asked.get("format") or {"type": "text"}
    if form["type"] == "json_schema":
        form = {"description": None} | form | {"strict": form.get("strict") is True}
    return {"format": form, "verbosity": asked.get("verbosity") or "medium"}


def _tools(call: MockCall) -> list[Json]:
    strict = {tool.name: tool.strict for tool in call.job.tools}
    return [
        dict.fromkeys(("description", "output_schema", "parameters"))
        | tool
        | {"strict": strict.get(tool["name"], False)}
        if tool["type"] == "function"
        else tool
        for tool in as_list(call.body.get("tools"))
    ]


def _payload(made: JobToolCall) -> str:
    return "input" if made.custom else "arguments"


def _output(call: MockCall, choice: JobChoice) -> list[Json]:
    items: list[Json] = []
    if choice.pieces or not (choice.calls or choice.cut):
        logprobs = [] if call.job.sampling.top_logprobs is None else logprob_entries(choice.pieces)
        part = {"type": "output_text", "annotations": [], "logprobs": logprobs, "text": choice.text}
        message = {"type": "message", "status": "completed", "role": "assistant", "content": [part]}
        items.append({"id": call.hex_id("msg_")} | message)
    for made in choice.calls:
        if made.built_in:
            items.append({"id": call.hex_id("tc_")} | call_item(made))
            continue
        prefix, kind = ("ctc_", "custom_tool_call") if made.custom else ("fc_", "function_call")
        made_fields = {"call_id": made.id, "name": made.name, _payload(made): made.arguments}
        made_fields |= {"namespace": made.namespace} if made.namespace else {}
        items.append({"id": call.hex_id(prefix), "type": kind, "status": "completed"} | made_fields)
    if choice.text_follows and choice.pieces:
        items.append(items.pop(0))
    if items and choice.cut:
        items[-1]["status"] = "incomplete"
    return [_reasoning(call, choice), *items] if choice.reasoning else items


def _reasoning(call: MockCall, choice: JobChoice) -> Json:
    item: Json = {"id": call.hex_id("rs_"), "type": "reasoning", "content": [], "summary": []}
    if as_dict(call.body.get("reasoning")).get("summary"):
        item["summary"] = [{"type": "summary_text", "text": "".join(choice.reasoning[:12]).strip()}]
    if "reasoning.encrypted_content" in as_list(call.body.get("include")):
        item["encrypted_content"] = random_id(call.random, 64)
    return item


def _text_events(item: Json, choice: JobChoice) -> Iterator[Json]:
    part, place = item["content"][0], {"content_index": 0}
    empty = {"type": "output_text", "annotations": [], "logprobs": [], "text": ""}
    yield {"type": "response.content_part.added", "part": empty} | place
    for piece in choice.pieces:
        logprobs = logprob_entries([piece]) if part["logprobs"] else []
        yield {"type": "response.output_text.delta", "delta": piece.text, "logprobs": logprobs} | place
    yield {"type": "response.output_text.done", "text": part["text"], "logprobs": part["logprobs"]} | place
    yield {"type": "response.content_part.done", "part": dict(part)} | place


def _call_events(made: JobToolCall) -> Iterator[Json]:
    stem = "response.custom_tool_call_input" if made.custom else "response.function_call_arguments"
    yield from ({"type": f"{stem}.delta", "delta": fragment} for fragment in made.fragments)
    yield {"type": f"{stem}.done", _payload(made): made.arguments}


def _summary_events(item: Json) -> Iterator[Json]:
    for index, part in enumerate(item["summary"]):
        stem, place = "response.reasoning_summary", {"summary_index": index}
        yield {"type": f"{stem}_part.added", "part": part | {"text": ""}} | place
        yield {"type": f"{stem}_text.delta", "delta": part["text"]} | place
        yield {"type": f"{stem}_text.done", "text": part["text"]} | place
        yield {"type": f"{stem}_part.done", "part": dict(part)} | place
