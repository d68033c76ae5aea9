"""Compares what the dialects do not decode, so that no part of a request goes unseen."""

from collections.abc import Iterable, Iterator
from typing import Any

from wirecheck.gateway.differences import Disparity, Kind, same
from wirecheck.wire.apis.unread import Unread
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.reading import Api

_OPENAI = (Api.CHAT, Api.RESPONSES)
_SHARED = {
    **dict.fromkeys(("verbosity", "prompt_cache_key", "safety_identifier", "metadata", "service_tier"), _OPENAI),
    **dict.fromkeys(("detail", "description", "tools[custom]", "tool_choice[allowed_tools]"), _OPENAI),
    "cache_control": (Api.ANTHROPIC,),
}
"""The APIs that have a place for a field. Any other is known only to the API in which it was sent."""
_DEFAULTS = {
    "service_tier": "auto",
    "detail": "auto",
    "truncation": "disabled",
    "verbosity": "medium",
    "background": False,
    "is_error": False,
}
_LABELS = frozenset({"id", "status", "index", "name", "filename", "format", "include_obfuscation"})
"""These tell the model nothing. One API demands them where another has none, so a gateway may add or drop them."""
HINTS = ("detail",)
"""Every image in a prompt has one, so it is no reason to refuse the request."""
THINKING = frozenset(
    {"thinking", "reasoning", "enable_thinking", "chat_template_kwargs", "summary", "include_reasoning"}
)
_THOUGHTS = (
    "content[thinking]",
    "content[redacted_thinking]",
    "input[reasoning]",
    "reasoning_content",
    "thinking_blocks",
    "reasoning_details",
)
_WEIGHTY = frozenset(
    {"truncation", "service_tier", "context_management", "top_k", "verbosity", "detail", "format", "background"}
    | {"prediction", "modalities", "web_search_options"}
)
"""Another value of these changes what the model is given, what it answers, or the price."""
_ORDINARY_TIERS = ("default", "standard_only")
_SUBJECTS = {"cache_control": "request.cache_marker", **dict.fromkeys(_THOUGHTS, "request.reasoning")}
_READ_ELSEWHERE = ("include_usage", "message.output_text.logprobs")


def meaningful(fields: Iterable[Unread]) -> list[Unread]:
    """Leaves out nulls, empty values and defaults. Each of the options in `stream_options` and `include` is one."""
    found = []
    for each in fields:
        if each.place == "stream_options":
            found += [each._replace(name=name, value=value) for name, value in as_dict(each.value).items()]
        elif each.place == "include":
            found += [each._replace(name=as_str(name), value=True) for name in as_list(each.value)]
        else:
            found.append(each)
    return [
        each
        for each in found
        if each.value not in (None, "", [], {})
        and each.name not in _READ_ELSEWHERE
        and not same(each.value, _DEFAULTS.get(each.name))
    ]


def unmatched(sent: list[Unread], arrived: list[Unread], translated: bool) -> tuple[list[Unread], list[Unread]]:
    """Those of each side that the other lacks."""
    lost, spare = [], list(arrived)
    for each in sent:
        if twin := next((other for other in spare if _is_twin(each, other, translated)), None):
            spare.remove(twin)
        else:
            lost.append(each)
    return lost, spare


def field_differences(lost: list[Unread], spare: list[Unread], client: Api, api: Api) -> Iterator[Disparity]:
    """`api` is the upstream's."""
    translated = client is not api
    if translated and any(each.name in _THOUGHTS for each in lost):
        # The other API has no standard place for earlier thinking, so any that a gateway finds will do.
        spare = [each for each in spare if each.name not in _THOUGHTS]
    spare = list(spare)
    for each in lost:
        subject, before = _subject(each), _shown(each)
        is_minor = not (each.is_object or (client is Api.ANTHROPIC and each.name in ("thinking", "top_k")))
        if other := next((other for other in spare if other.name == each.name), None):
            spare.remove(other)
            if translated and each.name in THINKING:
                yield Disparity(subject, Kind.UNCOMPARED, each.name, before, _shown(other))
            elif translated and each.value in _ORDINARY_TIERS and other.value in _ORDINARY_TIERS:
                continue
            elif same(each.value, other.value):
                yield Disparity(subject, Kind.MOVED, each.name, _anchor(each), _anchor(other), is_minor)
            else:
                is_minor = is_minor and not _is_weighty(other)
                yield Disparity(subject, Kind.CHANGED, each.name, before, _shown(other), is_minor)
        elif translated and (own := next((other for other in spare if _is_its_like(each, other)), None)):
            spare.remove(own)
            yield Disparity(subject, Kind.UNCOMPARED, f"{each.name} as {own.name}", before, _shown(own))
        elif each.name in _LABELS:
            if not translated:
                yield Disparity(subject, Kind.UNCOMPARED, each.place, before)
        elif translated and api not in _SHARED.get(each.name, ()):
            yield Disparity(subject, Kind.INEXPRESSIBLE, each.name, before)
        else:
            yield Disparity(subject, Kind.LOST, each.name, before, None, is_minor)
    for each in spare:
        if each.place == "include":
            yield Disparity(_subject(each), Kind.UNCOMPARED, each.name, None, _shown(each))
        elif each.name not in _LABELS and not (translated and each.name in HINTS):
            yield Disparity(_subject(each), Kind.INVENTED, each.name, None, _shown(each), not _is_weighty(each))


def _is_weighty(field: Unread) -> bool:
    """In a message, `thinking` is a vendor's place for earlier thoughts."""
    if field.name == "thinking":
        return field.place == field.name
    return field.is_object or (field.name in _WEIGHTY and field.value not in _ORDINARY_TIERS)


def holds(fields: Iterable[Unread], value: object) -> Unread | None:
    """The field that has this value, perhaps deep inside."""
    wanted = leaves(value)
    return next((each for each in fields if wanted and wanted <= leaves(each.value)), None)


def _is_twin(one: Unread, other: Unread, translated: bool) -> bool:
    if one.name != other.name:
        return False
    if one.is_object and translated:
        # Chat Completions nests what Responses writes flat.
        return leaves(one.value) == leaves(other.value)
    if one.name == "cache_control" and not (_anchor(one) in _anchor(other) or _anchor(other) in _anchor(one)):
        return False
    return same(one.value, other.value)


def _is_its_like(tool: Unread, other: Unread) -> bool:
    """Each API has its own terms for a tool that the server runs, such as `web_search` and `web_search_options`."""
    kind = "_".join(as_str(as_dict(tool.value).get("type")).split("_")[:2])
    return tool.place == "tools" and "_" in kind and kind in other.name


def _anchor(field: Unread) -> str:
    """The text, or the name of the tool, that a field belongs to."""
    holder = as_dict(field.holder.get("function")) or field.holder
    return as_str(holder.get("text") or holder.get("content") or holder.get("name"))


def _subject(field: Unread) -> str:
    if field.name in _SUBJECTS:
        return _SUBJECTS[field.name]
    if field.is_object:
        return "request.tool_kind" if "tool" in field.name else "request.block"
    return "request.field" if field.place.startswith(("messages", "input", "system", "tools")) else "request.setting"


def _shown(field: Unread) -> object:
    return field.value if field.is_object else {field.name: field.value}


def leaves(value: Any) -> set[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {leaf for item in value for leaf in leaves(item)}
    return set() if value in (None, "") else {to_json_text(value)}
