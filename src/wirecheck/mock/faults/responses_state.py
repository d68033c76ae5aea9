"""Faults of stored responses, of compaction, and against the Open Responses specification."""

from copy import deepcopy

from wirecheck.mock.api.compaction import ITEM, TRIGGER, sealed
from wirecheck.mock.api.errors import Answered, Refusal
from wirecheck.mock.api.responses_reply import numbered
from wirecheck.mock.call import Event, Hook, Json, MockCall, MockReply, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import RESPONSES, Change, at, each, fails, removes, when
from wirecheck.wire.jsontext import as_dict, as_list

fault = declaring("responses")

_OF_STORED = "/v1/responses/"


def _on_stored(method: str, stage: Stage, change: Change) -> Hook:
    """These routes belong to no mode."""
    return when(lambda call: call.method == method and call.path.startswith(_OF_STORED), at(stage, ("",))(change))


def _not_found(call: MockCall) -> None:
    raise Refusal(f"Invalid URL ({call.method} {call.path}).", code="unknown_url", status=404)


def _empties(field: str) -> Change:
    return lambda call: as_list(as_dict(call.reply.body).get(field)).clear()


def _says_deleted(call: MockCall) -> None:
    call.memory.setdefault("hidden-responses", set()).add(call.path)
    body = {"id": call.path.removeprefix(_OF_STORED), "object": "response.deleted", "deleted": True}
    raise Answered(MockReply(body=body))


def _hides_deleted(call: MockCall) -> None:
    if call.path in call.memory.get("hidden-responses", ()):
        raise Refusal("No stored response has this id.", status=404)


fault("resp-fetch-missing", "A stored response cannot be fetched.", _on_stored("GET", Stage.ARRIVAL, _not_found))
fault(
    "resp-fetch-output-empty", "A fetched response has no output.", _on_stored("GET", Stage.REPLY, _empties("output"))
)
fault("resp-input-items-empty", "The list of input items is empty.", _on_stored("GET", Stage.REPLY, _empties("data")))
fault(
    "resp-delete-ignored",
    "Says that a response is deleted, and keeps it.",
    _on_stored("DELETE", Stage.ARRIVAL, _says_deleted),
)
fault(
    "resp-delete-only-hides",
    "A deleted response cannot be fetched, but can still be continued.",
    _on_stored("DELETE", Stage.ARRIVAL, _says_deleted),
    _on_stored("GET", Stage.ARRIVAL, _hides_deleted),
)


def _given(call: MockCall, kind: str | None) -> list[Json]:
    return [item for item in parts.dicts(call.body.get("input")) if item.get("type") == kind]


def _drops_items(kind: str) -> Hook:
    @at(Stage.REQUEST, RESPONSES)
    def hook(call: MockCall) -> None:
        for item in _given(call, kind):
            call.body["input"].remove(item)

    return hook


fault("compaction-trigger-ignored", "Drops a compaction_trigger, and answers with a message.", _drops_items(TRIGGER))
fault("compaction-item-dropped", "A compaction item in the input never reaches the model.", _drops_items(ITEM))
fault(
    "compaction-item-rejected",
    "Refuses the compaction item that it made itself.",
    fails(lambda call: _given(call, ITEM), "Unknown item type.", apis=RESPONSES),
)
fault(
    "compaction-route-missing",
    "Has no /responses/compact.",
    when(lambda call: call.path.endswith("/compact"), at(Stage.ARRIVAL, RESPONSES)(_not_found)),
)


@fault("compaction-skips-tools", "Drops tool calls and their results before it compacts a conversation.")
@at(Stage.REQUEST, RESPONSES)
def _(call: MockCall) -> None:
    if call.path.endswith("/compact") or _given(call, TRIGGER):
        for item in (*_given(call, "function_call"), *_given(call, "function_call_output")):
            call.body["input"].remove(item)


@fault("compaction-summary-empty", "A compaction item holds nothing of the conversation.")
@each(parts.output_items, RESPONSES)
def _(item: Json) -> None:
    if item.get("type") == ITEM:
        item["encrypted_content"] = sealed("")


@fault("compaction-item-twice", "A stream has two compaction items.")
@at(Stage.REPLY, RESPONSES)
def _(call: MockCall) -> None:
    events: list[Event] = call.reply.events or []
    about_item = [event for event in parts.objects(call) if as_dict(event.get("item")).get("type") == ITEM]
    if about_item:
        second = about_item[0]["item"] | {"id": call.hex_id("cmp_")}
        events[-1:-1] = [event | {"output_index": 1, "item": deepcopy(second)} for event in about_item]
        parts.responses(call)[-1]["output"].append(second)
        numbered(events)


@fault("compaction-model-optional", "Compacts a conversation for which no model is named.")
@at(Stage.REQUEST, RESPONSES)
def _(call: MockCall) -> None:
    if call.path.endswith("/compact"):
        call.body.setdefault("model", call.model)


fault(
    "resp-penalties-missing",
    "A response lacks the two penalties, which Open Responses requires.",
    removes(parts.responses, "presence_penalty", "frequency_penalty", apis=RESPONSES),
)
fault(
    "resp-phase-500",
    "Fails on an assistant message that has a phase.",
    fails(
        lambda call: any("phase" in item for item in _given(call, "message")), "Internal error.", 500, apis=RESPONSES
    ),
)
fault(
    "resp-untyped-message-rejected",
    'Refuses a message that lacks `"type": "message"`.',
    fails(lambda call: _given(call, None), "Each input item needs a 'type'.", apis=RESPONSES),
)
