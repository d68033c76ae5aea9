"""Changes that belong to a fault and also to a personality or an oddity."""

from collections.abc import Iterator

from wirecheck.mock.call import MODEL, Event, Hook, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.hooks import (
    EVERY_ROUTE,
    RESPONSES,
    at,
    each,
    fails,
    on_events,
    on_job,
    streamed,
)
from wirecheck.mock.model.job import Job, Turn
from wirecheck.wire.jsontext import as_dict

USAGE_DETAILS = ("prompt_tokens_details", "completion_tokens_details")


@at(Stage.REQUEST)
def clamps_temperature(call: MockCall) -> None:
    if isinstance(temperature := call.body.get("temperature"), int | float):
        call.body["temperature"] = min(temperature, 1)


refuses_several_choices = fails(lambda call: call.job.n > 1, "'n' must be 1.")


@on_job
def merges_instructions(job: Job) -> None:
    if texts := [turn.text for turn in job.turns if turn.instructs]:
        job.turns = [Turn("system", "\n".join(texts)), *(turn for turn in job.turns if not turn.instructs)]


def strips(kind: str) -> Hook:
    def strip(job: Job) -> None:
        for turn in job.turns:
            turn.media = [media for media in turn.media if media.kind != kind]

    return on_job(strip)


@on_job
def loosens_tools(job: Job) -> None:
    for tool in job.tools:
        tool.strict = False


@at(Stage.ARRIVAL, EVERY_ROUTE)
def accepts_any_key(call: MockCall) -> None:
    call.api_key = None


@at(Stage.REQUEST, EVERY_ROUTE)
def accepts_any_model(call: MockCall) -> None:
    if isinstance(call.body.get("model"), str):
        call.body["model"] = MODEL


def model_fields(call: MockCall) -> list[Json]:
    """Each object of a reply that names the model."""
    return [data for data in (parts.responses(call) or parts.objects(call)) if "model" in data]


empties_final_output = streamed(each(parts.responses, RESPONSES)(lambda response: response.update(output=[])))


@on_events
def sends_calls_whole(events: list[Event]) -> Iterator[Event]:
    opened: dict[object, Json] = {}
    for event in events:
        fragment = parts.fragment_of(event)
        function = as_dict(fragment.get("function"))
        place = (parts.choice_of(event).get("index"), fragment.get("index"))
        if function and opened.setdefault(place, function) is not function:
            opened[place]["arguments"] += function["arguments"]
        else:
            yield event
