"""How the reply that reached the client differs in meaning from the one that the upstream gave."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wirecheck.gateway.conversation import same_arguments
from wirecheck.gateway.differences import Disparity, Kind, kind_of, same
from wirecheck.gateway.other_fields import leaves
from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.apis.responses.assembler import item_call
from wirecheck.wire.apis.unread import ByKind, Fields, Unread, unread_in, whole
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import DIALECTS, prompt_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.usage import Usage, reported_usage

_BLOCKS = {
    "text": whole("text"),
    "thinking": whole("thinking", "signature"),
    "tool_use": whole("id", "name", "input"),
}
_ITEM = whole("id", "status")
_ITEMS: dict[str, Fields] = {
    "message": {
        **whole("id", "status", "role"),
        "content": ByKind({"output_text": whole("text", "logprobs"), "refusal": whole("refusal")}),
    },
    "reasoning": _ITEM | whole("summary", "content"),
    "function_call": _ITEM | whole("call_id", "name", "arguments"),
    "custom_tool_call": _ITEM | whole("call_id", "name", "input"),
}
_MESSAGE: Fields = {
    **whole("role", "content", "refusal", "reasoning", "reasoning_content", "function_call"),
    "tool_calls": whole("id", "index", "type", "function", "custom"),
}
_ENVELOPE = whole("id", "object", "model", "usage", "created", "obfuscation")
_CHOICE: Fields = {**whole("index", "finish_reason", "logprobs"), "message": _MESSAGE, "delta": _MESSAGE}
_ANTHROPIC = _ENVELOPE | whole("type", "role", "content", "stop_reason", "stop_sequence")
_RESPONSE = _ENVELOPE | whole("created_at", "completed_at", "status", "incomplete_details", "output")
_ECHOED = whole(
    "text", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "truncation", "temperature", "top_p"
)
"""A response repeats its request's settings, or their defaults. A rule judges that."""
_CONTENT = ("annotations", "citations", "encrypted_content")
"""The further fields that a client shows or must send back."""
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens", "total_tokens")
_ENDINGS = {
    Finish.STOP: "stop",
    Finish.CALLS: "tool calls",
    Finish.LIMIT: "limit",
    Finish.INCOMPLETE: "filter",
    None: None,
}


def reply_differences(given: Reading, got: Reading) -> Iterator[Disparity]:
    """`given` is the upstream's whole reply, and `got` the client's."""
    old, new = (DIALECTS[each.api].answer(each) for each in (given, got))
    yield from _of_candidates(old, new, given, got)
    yield from _of_model(old.model, new.model, given, got)
    yield from _of_items(given, got)
    yield from _of_usage(given, got)
    yield from _of_other_fields(given, got)


def _of_model(old: str, new: str, given: Reading, got: Reading) -> Iterator[Disparity]:
    """The reply may name the model as either side does, with or without a provider or a version."""
    names = (old, as_str(given.request.get("model")), as_str(got.request.get("model")))
    words = [set(re.split(r"[/,:@-]", name.lower())) for name in (new, *names) if name]
    if new and not any(words[0] <= other or other <= words[0] for other in words[1:]):
        yield Disparity("reply.model", Kind.CHANGED, "", old, new)


def _of_items(given: Reading, got: Reading) -> Iterator[Disparity]:
    """Agents act on each item as its `done` event has it."""
    if not got.response:
        return
    if not (given.response and any(map(_is_cut_but_completed, _items(given)))):
        is_cut = any(each.finish is Finish.LIMIT for each in DIALECTS[given.api].answer(given).candidates)
        if is_cut and any(map(_is_cut_but_completed, _items(got))):
            yield Disparity("reply.call", Kind.CHANGED, "status", "a call that the limit cut", {"status": "completed"})
    behind = {name for name, _ in _emptied(given)}
    for name, value in _emptied(got):
        if name not in behind:
            yield Disparity("reply.reasoning", Kind.LOST, f"{name} in output_item.done", value)


def _items(reading: Reading) -> list[dict[str, Any]]:
    """Each item as it is in the final output, and then as it was streamed."""
    events = (as_dict(chunk) for _, chunk in reading.chunks)
    done = [as_dict(each.get("item")) for each in events if each.get("type") == "response.output_item.done"]
    return [*reading.response.output, *done] if reading.response else []


def _is_cut_but_completed(item: dict[str, Any]) -> bool:
    call = item_call(item)
    return bool(call and call.type == "function" and call.parsed is None and item.get("status") == "completed")


def _emptied(reading: Reading) -> Iterator[tuple[str, object]]:
    thoughts = (item for item in _items(reading) if item.get("type") == "reasoning" and item.get("id"))
    for final, *streamed in grouped(thoughts, lambda item: as_str(item["id"])):
        for name in ("summary", "content", "encrypted_content"):
            if _is_filled(final.get(name)) and not all(_is_filled(each.get(name)) for each in streamed):
                yield name, final[name]


def _is_filled(value: object) -> bool:
    return bool(as_str(value)) or any(as_dict(part).get("text") for part in as_list(value))


def _of_candidates(old: Answer, new: Answer, given: Reading, got: Reading) -> Iterator[Disparity]:
    if len(old.candidates) != len(new.candidates):
        yield Disparity("reply.choices", Kind.CHANGED, "their number", len(old.candidates), len(new.candidates))
        return
    for before, after in zip(old.candidates, new.candidates, strict=True):
        yield from _of_text(before, after, got)
        calls = [*_of_calls(before, after, given, got)]
        yield from calls
        endings = _ending(before, given), _ending(after, got)
        # Anthropic ends a refusal as a filter does, and OpenAI as any other answer.
        is_refusal = endings in (("stop", "filter"), ("filter", "stop")) and before.refusal and after.refusal
        if endings[0] != endings[1] and not (is_refusal or any(each.kind is Kind.LOST for each in calls)):
            labels = [f"{ending} ({each.finish_label})" for ending, each in zip(endings, (before, after), strict=True)]
            yield Disparity("reply.finish", Kind.CHANGED, str(endings[0]), labels[0], labels[1])
        tokens = [[(entry.get("token"), entry.get("logprob")) for entry in each.logprobs] for each in (before, after)]
        if tokens[0] and not same(*tokens):
            yield Disparity("reply.logprobs", kind_of(tokens[0], tokens[1] or None), "", tokens[0], tokens[1])
    if given.anthropic and got.anthropic and given.anthropic.stop_sequence != got.anthropic.stop_sequence:
        stops = given.anthropic.stop_sequence, got.anthropic.stop_sequence
        yield Disparity("reply.finish", Kind.CHANGED, "stop_sequence", *stops)


def _of_text(before: Candidate, after: Candidate, got: Reading) -> Iterator[Disparity]:
    old, new = (each.text or (each.refusal if each.refusal != each.finish_label else "") for each in (before, after))
    if (old or "") != (new or ""):
        name = "refusal" if before.refusal and not before.text else "text"
        yield Disparity("reply.text", kind_of(old or None, new or None), name, old or None, new or None)
    elif before.refusal and not before.text and not after.refusal:
        yield Disparity("reply.text", Kind.CHANGED, "a refusal as plain text", {"refusal": old}, new, is_minor=True)
    if before.reasoning != after.reasoning:
        old, new = before.reasoning or None, after.reasoning or None
        # Chat Completions has no standard field for it.
        kind = Kind.INEXPRESSIBLE if new is None and got.api is Api.CHAT else kind_of(old, new)
        yield Disparity("reply.reasoning", kind, "reasoning", old, new, is_minor=kind is Kind.LOST)


def _of_calls(before: Candidate, after: Candidate, given: Reading, got: Reading) -> Iterator[Disparity]:
    old, new = ([*map(_shown_call, each.calls)] or None for each in (before, after))
    if len(before.calls) != len(after.calls):
        yield Disparity(
            "reply.call", Kind.LOST if len(before.calls) > len(after.calls) else Kind.INVENTED, "", old, new
        )
        return
    offered = {tool.name for tool in prompt.tools} if (prompt := prompt_of(got, with_forms=False)) else set()
    for one, other in zip(before.calls, after.calls, strict=True):
        # A gateway that renamed a tool must give the client's name back.
        if one.name != other.name and (one.name in offered or other.name not in offered):
            yield Disparity("reply.call", Kind.CHANGED, "name", one.name, other.name)
        if one.type != other.type and got.api is not Api.ANTHROPIC:
            yield Disparity("reply.call", Kind.CHANGED, "type", one.type, other.type)
        if one.parsed is None and one.arguments and got.api is Api.ANTHROPIC and not same_arguments(one, other):
            yield Disparity("reply.call", Kind.INEXPRESSIBLE, "arguments that are no object", one.arguments)
        elif not same_arguments(one, other):
            yield Disparity("reply.call", Kind.CHANGED, "arguments", one.arguments, other.arguments)
        if one.id and other.id and one.id not in other.id:
            yield Disparity("reply.call_id", Kind.CHANGED, "", one.id, other.id, is_minor=True)


def _shown_call(call: ToolCall) -> str:
    return f"{call.name}({call.arguments})"


def _ending(candidate: Candidate, reading: Reading) -> str | None:
    """A rule judges whether the label fits the calls, and the name of a stream's last event."""
    if reading.response and reading.response.incomplete_reason == "max_output_tokens":
        return _ENDINGS[Finish.LIMIT]
    if candidate.finish is Finish.STOP and candidate.calls:
        return _ENDINGS[Finish.CALLS]
    return _ENDINGS[candidate.finish]


def _counts(reading: Reading) -> Usage | None:
    """As a client of that API reads them, with no mending."""
    if reading.usage is None:
        return None
    usage = reported_usage(reading.usage.raw)
    if reading.api is Api.ANTHROPIC and usage.input_tokens is not None:
        cache = (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0)
        usage = replace(usage, input_tokens=usage.input_tokens + cache, total_tokens=None)
    return usage


def _of_usage(given: Reading, got: Reading) -> Iterator[Disparity]:
    old, new = _counts(given), _counts(got)
    is_asked = as_dict(got.request.get("stream_options")).get("include_usage")
    if old is None or (new is None and got.api is Api.CHAT and got.streamed and not is_asked):
        return
    has_total = new is not None and new.total_tokens is not None
    old = replace(old, total_tokens=(old.input_tokens or 0) + (old.output_tokens or 0) if has_total else None)
    shown = [{name: getattr(each, name) for name in _COUNTS if getattr(each, name, None)} for each in (old, new)]
    if not shown[1]:
        yield Disparity("reply.usage", Kind.LOST, "all counts", shown[0])
        return
    for name in _COUNTS:
        before, after = shown[0].get(name), shown[1].get(name)
        is_detail = name not in ("input_tokens", "output_tokens", "total_tokens")
        if before != after and (before is not None or not is_detail or name == "cached_tokens"):
            kind = Kind.LOST if after is None else Kind.CHANGED
            if name == "cache_write_tokens" and after is None and got.api is not Api.ANTHROPIC:
                kind = Kind.INEXPRESSIBLE
            yield Disparity("reply.usage", kind, name, {name: before}, after and {name: after}, is_detail)


def _other_fields(reading: Reading) -> list[Unread]:
    documents = [as_dict(document) for _, document in reading.documents]
    if reading.anthropic:
        found = [*unread_in(reading.anthropic.content, ByKind(_BLOCKS), "content")]
        found += unread_in([each.get("message") for each in documents] if reading.streamed else documents, _ANTHROPIC)
    elif reading.response:
        found = [*unread_in(reading.response.output, ByKind(_ITEMS), "output")]
        last = documents[-1].get("response") if reading.streamed else documents
        found += unread_in(last, {**_RESPONSE, **_ECHOED, **whole(*reading.request)})
    else:
        found = [*unread_in(documents, {**_ENVELOPE, "choices": _CHOICE})]
    return [each for each in found if each.value]


def _of_other_fields(given: Reading, got: Reading) -> Iterator[Disparity]:
    """A block changes what the client does. A further field is only named, since each API has its own."""
    old, new = ({each.name: each for each in _other_fields(reading)} for reading in (given, got))
    for name, field in (old | new).items():
        before, after = (side[name].value if name in side else None for side in (old, new))
        if same(before, after):
            continue
        # Only OpenAI's two APIs have a citation in the same terms.
        is_shared = name == "annotations" and Api.ANTHROPIC not in (given.api, got.api)
        if name in _CONTENT and before and (given.api is got.api or is_shared):
            if leaves(before) != leaves(after):
                yield Disparity("reply.field", kind_of(before, after), name, before, after)
        elif not field.is_object:
            yield Disparity("reply.field", Kind.UNCOMPARED, name, before, after)
        elif after is None and given.api is not got.api:
            yield Disparity("reply.block", Kind.INEXPRESSIBLE, name, before)
        else:
            yield Disparity("reply.block", kind_of(before, after), name, before, after)
    if given.anthropic and got.anthropic:
        signatures = [
            [block.get("signature") for block in each.content if "signature" in block]
            for each in (given.anthropic, got.anthropic)
        ]
        if signatures[0] != signatures[1]:
            yield Disparity("reply.reasoning", Kind.CHANGED, "signature", signatures[0], signatures[1])
