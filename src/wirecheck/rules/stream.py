"""Rules on the course of a chat stream: a role, the text, one finish reason for each choice, then `[DONE]`."""

from collections.abc import Iterator
from typing import Any

from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.finish import Claim, claim_of
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading

CUT_SHORT = declare(
    "stream.cut_short",
    ERROR,
    "The stream stops before its answer has ended",
    "No finish reason and no error came, and either `[DONE]` is missing or the connection broke. A plain loop over "
    "the chunks treats the partial answer as complete.",
    "Count a stream without a finish reason as failed, as wirecheck's assembler does.",
    "Send an error event when the upstream fails.",
    summary="the stream stops after {events:#event}, with no finish reason",
    modes="chat-stream",
    needs="stream.basic",
)
FINISH_MISSING = declare(
    "stream.finish_missing",
    ERROR,
    "A choice never gets a finish reason",
    "`[DONE]` came, but nothing says whether the answer is whole, was cut by a limit, or asks for tools.",
    "Do not stream where a cut reply would do harm.",
    "Send one chunk with a `finish_reason` for each choice.",
    summary={
        "choice": "choice {index} has no finish reason",
        "no_choice": "no chunk has a choice",
    },
    modes="chat-stream",
    needs="stream.basic",
)
DONE_MISSING = declare(
    "stream.done_missing",
    WARNING,
    "The stream ends without `[DONE]`",
    "The official SDKs do not need it, but clients that wait for it hang or report a broken stream.",
    "Rely on the finish reason and the end of the body.",
    "End with `data: [DONE]`.",
    summary="no [DONE] follows the last chunk",
    modes="chat-stream",
    needs="stream.basic",
)
FINISH_EMPTY = declare(
    "stream.finish_empty",
    WARNING,
    "`finish_reason` is an empty string",
    "Clients that parse it as an enum fail, and those that test for null end the answer at the first chunk.",
    "Treat an empty finish reason as absent.",
    "Send null until the choice ends.",
    summary='`finish_reason` is ""',
    modes="chat-stream",
    needs="stream.basic",
)
FINISH_REPEATED = declare(
    "stream.finish_repeated",
    WARNING,
    "The finish reason comes more than once",
    "An application that acts on the finish reason stores the answer, or runs the tools, twice.",
    "Act on the first only.",
    "Send it once, and usage in a chunk with `choices: []`.",
    summary="{later:json} follows {first:json}",
    modes="chat-stream",
    needs="stream.basic",
)
FINISH_CHANGES = declare(
    "stream.finish_changes",
    ERROR,
    "A choice gets two different finish reasons",
    "Most clients keep the last, so a `stop` after `tool_calls` or `length` hides what happened.",
    "Keep the most serious one, as wirecheck's assembler does.",
    "Send one finish reason for each choice.",
    summary="{later:json} follows {first:json}",
    modes="chat-stream",
    needs="stream.basic",
)
AFTER_FINISH = declare(
    "stream.after_finish",
    ERROR,
    "Text or tool fragments follow the finish reason",
    "Clients that stop at the finish reason lose them.",
    "Keep reading to the end of the stream.",
    "Send the finish reason after the last delta.",
    summary="a delta follows the finish reason {finish_reason:json}",
    modes="chat-stream",
    needs="stream.basic",
)
PAYLOAD_ON_FINISH = declare(
    "stream.payload_on_finish",
    NOTE,
    "The chunk with the finish reason also carries text or a call",
    "OpenAI's last delta is empty. Code that tests the finish reason first loses the end of the answer.",
    "Handle a chunk's delta before its finish reason.",
    "Send the finish reason in its own chunk.",
    summary="the last delta is not empty",
    modes="chat-stream",
    needs="stream.basic",
)
ROLE_MISSING = declare(
    "stream.role_missing",
    ERROR,
    "A choice's role is never sent",
    "Stream helpers build a message with no role, which fails at once or when it is sent back.",
    "Set the role yourself.",
    'Put `role: "assistant"` in the first delta of each choice.',
    summary="no delta has a role",
    modes="chat-stream",
    needs="stream.basic",
)
ROLE_LATE = declare(
    "stream.role_late",
    WARNING,
    "The role comes after the answer has begun",
    "Clients that choose the kind of message from the first delta choose wrongly.",
    "Set the role yourself.",
    "Put the role in the first delta of each choice.",
    summary="the answer begins in event {first_event}, before its role",
    modes="chat-stream",
    needs="stream.basic",
)
ROLE_REPEATED = declare(
    "stream.role_repeated",
    ERROR,
    "The role is sent more than once",
    'The Python SDK\'s stream helper appends every repeated string, and builds the role "assistantassistant...".',
    "Set the role yourself before you send the message back.",
    "Send it in the first delta only.",
    summary="{deltas:,} deltas of one choice have a role",
    modes="chat-stream",
    needs="stream.basic",
)
CHOICE_INDEXES = declare(
    "stream.choice_indexes",
    ERROR,
    "The choices of a stream are not numbered from 0 without gaps",
    "Code that assembles chunks uses the index as a position in a list.",
    "Do not stream with `n`.",
    "Number the choices 0, 1, 2, and keep each one's index on all its chunks.",
    summary="the indexes are {indexes}",
    modes="chat-stream",
    needs="stream.basic",
)


def has_payload(delta: dict[str, Any]) -> bool:
    return bool(delta.get("content") or delta.get("tool_calls") or delta.get("refusal"))


@examines(Scope.CHAT_STREAM)
def end(reading: Reading) -> Iterator[Hit]:
    chat, reason = reading.chat, reading.progress.reason
    if chat is None or chat.error or not (reading.events or reading.exchange.faithful):
        return
    unfinished = [choice.index for choice in chat.choices if not choice.finish_reason]
    if chat.choices and not unfinished:
        if not chat.done:
            yield DONE_MISSING.hit(event=reading.events[-1])
    elif chat.done and reason != Reason.BROKE_OFF:
        yield FINISH_MISSING.hit_as("choice", index=unfinished[0]) if unfinished else FINISH_MISSING.hit_as("no_choice")
    elif reason != Reason.TIMED_OUT:
        yield CUT_SHORT.hit(events=len(reading.events))


@examines(Scope.CHAT_STREAM)
def finish_reasons(reading: Reading) -> Iterator[Hit]:
    for index, deltas in reading.deltas.items():
        first, path = None, f"$.choices[{index}]"
        for event, choice, delta in deltas:
            reason = choice.get("finish_reason")
            if first and has_payload(delta):
                yield AFTER_FINISH.hit(f"{path}.delta", event, finish_reason=first)
            if reason == "":
                yield FINISH_EMPTY.hit(f"{path}.finish_reason", event)
            elif reason and not first:
                first = reason
                if has_payload(delta):
                    yield PAYLOAD_ON_FINISH.hit(f"{path}.delta", event)
            elif reason and claim_of(reason) is not Claim.FAILURE:
                rule = FINISH_REPEATED if reason == first else FINISH_CHANGES
                yield rule.hit(f"{path}.finish_reason", event, later=reason, first=first)


@examines(Scope.CHAT_STREAM)
def roles(reading: Reading) -> Iterator[Hit]:
    for index, deltas in reading.deltas.items():
        path = f"$.choices[{index}].delta.role"
        with_role = [event for event, _, delta in deltas if delta.get("role")]
        begun = next((event for event, _, delta in deltas if has_payload(delta)), None)
        if len(with_role) > 1:
            yield ROLE_REPEATED.hit(path, with_role[1], deltas=len(with_role))
        elif not with_role and (begun or not reading.error):
            yield ROLE_MISSING.hit(path, deltas[0][0])
        if with_role and begun and begun.number < with_role[0].number:
            yield ROLE_LATE.hit(path, with_role[0], first_event=begun.number)


@examines(Scope.CHAT_STREAM)
def indexes(reading: Reading) -> Iterator[Hit]:
    seen = sorted(reading.deltas)
    if seen != list(range(len(seen))) and reading.last_event and reading.progress.reason != Reason.BROKE_OFF:
        yield CHOICE_INDEXES.hit("$.choices", indexes=seen)
