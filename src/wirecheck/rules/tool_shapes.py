"""Rules on the form of tool calls in a chat reply, and of their fragments in a stream."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from wirecheck.rules.asked import ran_to_its_end
from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, Grades, misfits
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.reading import Delta, Reading
from wirecheck.wire.sse import Event
from wirecheck.wire.toolcalls import CallDraft, CallJoiner

FIELD_TYPE = declare(
    "tools.field_type",
    ERROR,
    "A field of a tool call has the wrong type or value",
    '`tool_calls` is an array of objects, each with a string `id`, `type: "function"` and an object `function`.',
    "Read the call without strict validation, and convert the field.",
    "Send the field as OpenAI's specification gives it.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
ID_MISSING = declare(
    "tools.id_missing",
    ERROR,
    "A tool call has no id",
    "A result names the call that it answers by id. In a stream the id belongs in the call's first fragment.",
    "Make up an id, and use it for the call and its result.",
    "Give each call a unique id.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
TYPE_MISSING = declare(
    "tools.type_missing",
    ERROR,
    "A tool call has no `type`",
    "Clients tell function calls from other kinds by it. In a stream it belongs in the call's first fragment.",
    "Set `type` yourself before you send the call back.",
    'Send `type: "function"`.',
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
NAME_MISSING = declare(
    "tools.name_missing",
    ERROR,
    "A tool call does not name its function",
    "Nothing can be run. In a stream the whole name belongs in the call's first fragment.",
    "Treat a call without a name as a failed request.",
    "Buffer the call until its name is known.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
ARGUMENTS_NOT_STRING = declare(
    "tools.arguments_not_string",
    ERROR,
    "A tool call's `arguments` is not a string",
    "Clients parse it as JSON text, and fail on an object.",
    "Accept both forms, as wirecheck's assembler does.",
    "Serialise the arguments.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
INDEX_MISSING = declare(
    "tools.index_missing",
    ERROR,
    "A streamed tool fragment has no integer `index`",
    "Clients join fragments by index. Without it they raise, or drop the call without an error.",
    "Do not stream with tools.",
    "Put the call's index in every fragment.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="tools.call@chat-stream",
)
INDEX_REUSED = declare(
    "tools.index_reused",
    ERROR,
    "Several streamed calls share one index",
    "Clients merge them into one call, whose arguments are several JSON objects in a row.",
    "Send `parallel_tool_calls: false`.",
    "Number the calls 0, 1, 2.",
    summary="the calls have the indexes {indexes}",
    modes="chat-stream",
    needs="tools.parallel@chat-stream",
)
INDEX_GAP = declare(
    "tools.index_gap",
    ERROR,
    "Streamed calls are not numbered from 0 without gaps",
    "Code that assembles chunks uses the index as a position in a list.",
    "Key calls by index in a map.",
    "Count tool calls only, and not other blocks of content.",
    summary="the calls have the indexes {indexes}",
    modes="chat-stream",
    needs="tools.call@chat-stream",
)
HEADER_REPEATED = declare(
    "tools.header_repeated",
    ERROR,
    "Later fragments of a call have an id or a name again",
    "Some clients append them and get a doubled id or name, and others overwrite the first.",
    "Keep the first id and name.",
    "Send only `index` and `arguments` after the first fragment.",
    summary="a later fragment has the {field} {value:json}",
    modes="chat-stream",
    needs="tools.call@chat-stream",
)
HEADER_BLANKED = declare(
    "tools.header_blanked",
    ERROR,
    "Later fragments of a call have an empty id or name",
    'Clients that test for presence, not for content, overwrite the real value with "" or begin a new call.',
    "Ignore empty strings.",
    "Leave these keys out after the first fragment.",
    summary="a later fragment has the {field} {value:json}",
    modes="chat-stream",
    needs="tools.call@chat-stream",
)
ARGUMENTS_CUMULATIVE = declare(
    "tools.arguments_repeated",
    ERROR,
    "Fragments repeat arguments that were already sent",
    "Clients append fragments, so the joined arguments are not JSON.",
    "Do not stream with tools.",
    "Send each character of the arguments once.",
    summary="a fragment contains the arguments so far again",
    modes="chat-stream",
    needs="tools.call@chat-stream",
    reads_content=True,
)
INTERLEAVED = declare(
    "tools.interleaved",
    NOTE,
    "The fragments of parallel calls are interleaved",
    "It is legal, since the index tells them apart. But the Python SDK's stream helper treats a change of index as "
    "the end of a call, and fails to parse the incomplete arguments of a strict tool.",
    "Join fragments by index, and parse at the end.",
    "Finish one call before the next.",
    summary="a call continues after the next one has begun",
    modes="chat-stream",
    needs="tools.call@chat tools.call@chat-stream",
)
EMPTY_CALLS = declare(
    "tools.empty_calls",
    WARNING,
    "Deltas without a call have an empty `tool_calls`",
    "OpenAI leaves the key out. A client that tests for it treats the text as the start of a call, and does not show "
    "it.",
    "Check that the list has items, not only that the key exists.",
    "Leave the key out.",
    summary="`tool_calls` is []",
    modes="chat-stream",
    needs="stream.basic",
)
DIALECT = declare(
    "tools.dialect",
    NOTE,
    "Tool fields are empty where OpenAI has them absent or null",
    'An empty `tool_calls` array, `content: ""` in a message with calls, and a null id in later fragments are '
    "harmless, unless code tests for the key or sends the message back to a stricter server.",
    "Check that these fields have content, not only that they exist.",
    "Leave these fields out where they have no content.",
    summary={
        "null_header": "a later fragment has the {field} null",
        "empty_calls": "`tool_calls` is []",
        "empty_content": '`content` is "" in a message with tool calls',
    },
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)

_CALLS = Grades(FIELD_TYPE, FIELD_TYPE, FIELD_TYPE)
_ARGUMENTS = {"arguments": _CALLS.optional(str, wrong=ARGUMENTS_NOT_STRING)}
_FUNCTION = {"name": _CALLS.required(str, absent=NAME_MISSING)} | _ARGUMENTS
_HEAD = {
    "id": _CALLS.required(str, absent=ID_MISSING),
    "type": _CALLS.required(str, absent=TYPE_MISSING, values=("function", "custom")),
}
_CALL = _HEAD | {"function": _CALLS.required(dict, absent=NAME_MISSING, fields=_FUNCTION)}
_INDEX = {"index": _CALLS.required(int, absent=INDEX_MISSING, wrong=INDEX_MISSING)}
_LATER_FRAGMENT = _INDEX | {"function": _CALLS.optional(dict, fields=_ARGUMENTS)}
_HOLDER = {
    "tool_calls": _CALLS.optional(list, items=_CALLS.objects({})),
    "function_call": _CALLS.optional(dict, fields=_ARGUMENTS),
}


@examines(Scope.CHAT_BODY)
def whole_calls(reading: Reading) -> Iterator[Hit]:
    for position, choice in enumerate(as_list(reading.json.get("choices"))):
        message, path = as_dict(as_dict(choice).get("message")), f"$.choices[{position}].message"
        yield from misfits(message, _HOLDER, path=path)
        calls = message.get("tool_calls")
        for number, call in enumerate(as_list(calls)):
            if isinstance(call, dict):
                yield from misfits(call, _HEAD if call.get("custom") else _CALL, path=f"{path}.tool_calls[{number}]")
        if calls == []:
            yield DIALECT.hit_as("empty_calls", f"{path}.tool_calls")
        elif calls and message.get("content") == "":
            yield DIALECT.hit_as("empty_content", f"{path}.content")


@examines(Scope.CHAT_STREAM)
def streamed_calls(reading: Reading) -> Iterator[Hit]:
    for index, deltas in reading.deltas.items():
        joiner, path = CallJoiner(), f"$.choices[{index}].delta"
        openings: list[Event] = []
        yield from _fragments(deltas, joiner, path, openings)
        indexes = [draft.index for draft in joiner.drafts if draft.index is not None]
        numbered = enumerate(zip(joiner.drafts, openings, strict=True))
        odd = next((event for number, (draft, event) in numbered if draft.index != number), None)
        if len(set(indexes)) < len(indexes):
            yield INDEX_REUSED.hit(f"{path}.tool_calls", odd, indexes=indexes)
        elif indexes != list(range(len(indexes))) and (indexes[0] or ran_to_its_end(reading)):
            yield INDEX_GAP.hit(f"{path}.tool_calls", odd, indexes=indexes)
        if any(_repeats_itself(draft) for draft in joiner.drafts):
            yield ARGUMENTS_CUMULATIVE.hit(f"{path}.tool_calls")


def _fragments(deltas: list[Delta], joiner: CallJoiner, path: str, openings: list[Event]) -> Iterator[Hit]:
    """`openings` gets the event in which each call begins."""
    for event, _, delta in deltas:
        fragments = delta.get("tool_calls")
        if fragments is None and delta.get("function_call") is None:
            continue
        yield from misfits(delta, _HOLDER, event, path)
        if fragments == []:
            yield EMPTY_CALLS.hit(f"{path}.tool_calls", event)
            yield DIALECT.hit_as("empty_calls", f"{path}.tool_calls", event)
        for number, fragment in enumerate(as_list(fragments)):
            if not isinstance(fragment, dict):
                continue
            known, place = len(joiner.drafts), f"{path}.tool_calls[{number}]"
            if joiner.add(fragment) is not joiner.drafts[-1]:
                yield INTERLEAVED.hit(place, event)
            if len(joiner.drafts) > known:
                openings.append(event)
                yield from misfits(fragment, _INDEX | (_HEAD if fragment.get("custom") else _CALL), event, place)
            else:
                yield from _later_fragment(fragment, event, place)


def _later_fragment(fragment: dict[str, Any], event: Event, path: str) -> Iterator[Hit]:
    yield from misfits(fragment, _LATER_FRAGMENT, event, path)
    for name, holder in (("id", fragment), ("name", as_dict(fragment.get("function")))):
        if name not in holder:
            continue
        if holder[name] is None:
            yield DIALECT.hit_as("null_header", path, event, field=name)
        else:
            rule = HEADER_REPEATED if holder[name] else HEADER_BLANKED
            yield rule.hit(path, event, field=name, value=holder[name])


def _repeats_itself(draft: CallDraft) -> bool:
    pieces = draft.pieces
    if len(pieces) < 2 or draft.finished().parsed is not None:
        return False
    return all(later.startswith(piece) for piece, later in pairwise(pieces)) or pieces[-1] == "".join(pieces[:-1])
