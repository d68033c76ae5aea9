"""Rules on the plain shape of a chat reply, and on the list of models."""

import re
from collections import Counter
from collections.abc import Iterator

from wirecheck.rules.opt_ins import fallback_models
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, misfits
from wirecheck.wire.finish import Claim, claim_of
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.scrubbing import is_placeholder

FIELD_MISSING = declare(
    "endpoint.field_missing",
    WARNING,
    "A chat reply lacks a field that OpenAI always sends",
    "`id`, `object`, `created`, `model`, and each choice's `index`, `role` and `content` are always there. "
    "Typed clients fail to parse a reply without them.",
    "Read these fields as optional.",
    "Send them all; `content` may be null.",
    summary=FIELD_PROBLEMS,
    modes="chat",
    needs="endpoint.chat",
)
FIELD_TYPE = declare(
    "endpoint.field_type",
    ERROR,
    "A field of a chat reply has the wrong type",
    "Clients that validate the reply reject all of it, and other clients fail when the application uses the field.",
    "Read the reply without strict validation, and convert the field.",
    "Send the field with the type that OpenAI's specification gives it.",
    summary=FIELD_PROBLEMS,
    modes="chat",
    needs="endpoint.chat",
)
FIELD_VALUE = declare(
    "endpoint.field_value",
    WARNING,
    "A field of a chat reply has a value that OpenAI never sends",
    "Typed clients accept only fixed values for `object` and `service_tier`, and only unsigned numbers for indexes "
    "and times.",
    "Do not branch on these fields.",
    'Send `object: "chat.completion"`, and one of the standard tiers or none.',
    summary=FIELD_PROBLEMS,
    modes="chat",
    needs="endpoint.chat",
)
ROLE_WRONG = declare(
    "endpoint.role_wrong",
    ERROR,
    "A message's role is not `assistant`",
    "Clients refuse the reply, or keep a message that is refused when it is sent back.",
    "Set the role yourself.",
    'Send `role: "assistant"`, whatever the model calls itself.',
    summary=FIELD_PROBLEMS,
    modes="chat",
    needs="endpoint.chat",
)
CHOICES_MISSING = declare(
    "endpoint.choices_missing",
    ERROR,
    "A chat reply has no choice, or a choice has no message",
    "Nearly every application reads `choices[0].message`.",
    "Check `choices` before use, and retry.",
    "Send at least one choice with a message, or an error status.",
    summary={**FIELD_PROBLEMS, "none": "`choices` is empty"},
    modes="chat",
    needs="endpoint.chat",
)
CHOICE_INDEXES = declare(
    "endpoint.choice_indexes",
    WARNING,
    "The choices are not numbered from 0 in order",
    "Applications assume that `choices[i]` is the choice with `index` i.",
    "Use the position in the list.",
    "Number the choices 0, 1, 2.",
    summary="choice {position} has index {index:json}",
    modes="chat",
    needs="params.n",
)
CONTENT_NOT_TEXT = declare(
    "endpoint.content_not_text",
    ERROR,
    "`content` is not a string",
    "In a reply or a delta, `content` is a string or null. Arrays of parts belong to requests, and structured "
    "output is JSON inside a string.",
    "Join the text parts yourself, as wirecheck's assembler does.",
    "Send a string.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="endpoint.chat",
)
FINISH_MISSING = declare(
    "endpoint.finish_reason_missing",
    WARNING,
    "A choice has no finish reason",
    "Without it, an application cannot tell a complete answer from a cut one, or see that it must run tools.",
    "Compare `completion_tokens` with your limit.",
    "Always set `finish_reason`.",
    summary=FIELD_PROBLEMS,
    modes="chat",
    needs="endpoint.chat",
)
FINISH_UNKNOWN = declare(
    "endpoint.finish_reason_unknown",
    WARNING,
    "The finish reason is not one of OpenAI's five",
    "Clients that parse it as an enum fail, and checks for `stop` or `length` do not match.",
    "Log an unknown finish reason, and do not treat it as a success.",
    "Map it to `stop`, `length`, `tool_calls`, `content_filter` or `function_call`.",
    summary="the finish reason is {finish_reason:json}",
    modes="chat*",
    needs="endpoint.chat",
)
CREATED = declare(
    "endpoint.created_not_seconds",
    WARNING,
    "The time of creation is not in Unix seconds",
    "Milliseconds overflow 32-bit fields and date types, and a count from any other origin gives a false date.",
    "Use your own clock.",
    "Send whole seconds since 1970.",
    summary="`{field}` is {value:json}",
    modes="chat* responses*",
    needs="endpoint.chat",
)
MODEL_DIFFERS = declare(
    "endpoint.model_differs",
    WARNING,
    "The reply names another model than the one asked for",
    "A dated snapshot, or the same name with another prefix or tag, is fine. Any other name means that an alias was "
    "resolved, that another model answered, or that the field is a constant.",
    "Log the reply's `model` together with the model that you asked for.",
    "Name the model that served the request.",
    summary="asked for {asked:q}, and the reply names {named:q}",
    needs="endpoint.chat",
)
MODELS_UNREADABLE = declare(
    "endpoint.models_unreadable",
    ERROR,
    "The list of models cannot be read",
    "Clients look for `data`, an array of objects that each have a string `id`.",
    "Name the model in your configuration.",
    'Send `{"object": "list", "data": [{"id": ...}]}`.',
    summary={**FIELD_PROBLEMS, "bare_array": "the body is an array, with no object around it"},
    modes="",
    needs="endpoint.models",
)
MODELS_FIELDS = declare(
    "endpoint.models_fields",
    WARNING,
    "The list of models has missing, wrong or repeated entries",
    'Typed clients need `object: "list"`, and in each entry `object: "model"`, `created` and `owned_by`.',
    "Rely on `id` alone.",
    "Send all four fields, and each model once.",
    summary={**FIELD_PROBLEMS, "repeated": "{id:q} is listed {times} times"},
    modes="",
    needs="endpoint.models",
)

FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter", "function_call")
SERVICE_TIERS = ("auto", "default", "flex", "scale", "priority", "fast")
_SECONDS_SINCE_1970 = (10**9, 10**10)

_CHAT = Grades(FIELD_MISSING, FIELD_TYPE, FIELD_VALUE)
_MESSAGE = {
    "role": _CHAT.required(str, values=("assistant",), wrong=ROLE_WRONG),
    "content": _CHAT.required(str, NULL, may_be_empty=True, wrong=CONTENT_NOT_TEXT),
    "refusal": _CHAT.optional(str),
    "annotations": _CHAT.optional(list, items=_CHAT.objects({"type": _CHAT.required(str, values=("url_citation",))})),
    "audio": _CHAT.optional(dict, fields={"id": _CHAT.required(str)}),
    "function_call": _CHAT.optional(dict, fields={"name": _CHAT.required(str)}),
}
_CHOICE = {
    "index": _CHAT.required(int),
    "message": _CHAT.required(dict, absent=CHOICES_MISSING, fields=_MESSAGE),
    "finish_reason": _CHAT.required(str, absent=FINISH_MISSING),
}
_COMPLETION = {
    "id": _CHAT.required(str),
    "object": _CHAT.required(str, values=("chat.completion",)),
    "created": _CHAT.required(int),
    "model": _CHAT.required(str),
    "system_fingerprint": _CHAT.optional(str),
    "service_tier": _CHAT.optional(str, values=SERVICE_TIERS),
    "choices": _CHAT.required(list, absent=CHOICES_MISSING, items=_CHAT.objects(_CHOICE)),
}

_LISTED = Grades(MODELS_FIELDS, MODELS_FIELDS, MODELS_FIELDS)
_NEEDED = Grades(MODELS_UNREADABLE, MODELS_UNREADABLE, MODELS_UNREADABLE)
_MODEL = {
    "id": _NEEDED.required(str),
    "object": _LISTED.required(str, values=("model",)),
    "created": _LISTED.required(int),
    "owned_by": _LISTED.required(str, may_be_empty=True),
}
_MODELS = {
    "object": _LISTED.required(str, values=("list",)),
    "data": _NEEDED.required(list, items=_NEEDED.objects(_MODEL)),
}


@examines(Scope.CHAT_BODY)
def completion(reading: Reading) -> Iterator[Hit]:
    yield from misfits(reading.json, _COMPLETION)
    choices = reading.json.get("choices")
    if choices == []:
        yield CHOICES_MISSING.hit_as("none", "$.choices")
    for position, choice in enumerate(as_list(choices)):
        if type(index := as_dict(choice).get("index")) is int and index != position:
            yield CHOICE_INDEXES.hit(f"$.choices[{position}].index", position=position, index=index)


@examines(Scope.CHAT)
def finish_reason(reading: Reading) -> Iterator[Hit]:
    for choice in reading.chat.choices if reading.chat else ():
        # One such as "error" is reported as the failure that it is.
        if choice.finish_reason not in (*FINISH_REASONS, None) and claim_of(choice.finish_reason) is not Claim.FAILURE:
            path = f"$.choices[{choice.index}].finish_reason"
            yield FINISH_UNKNOWN.hit(path, finish_reason=choice.finish_reason)


@examines(Scope.CHAT, Scope.RESPONSES)
def creation_time(reading: Reading) -> Iterator[Hit]:
    earliest, latest = _SECONDS_SINCE_1970
    name = "created_at" if reading.response else "created"
    for event, document in reading.documents:
        fields = as_dict(document)
        created = as_dict(fields.get("response") or fields).get(name)
        # Azure's filter chunks have no id and the time 0; recorders blank times too.
        blank = created == 0 and not (fields.get("id") and reading.exchange.faithful)
        if isinstance(created, int | float) and not earliest <= created < latest and not blank:
            yield CREATED.hit(f"$.{name}", event, field=name, value=created)
            return


@examines(Scope.ANSWER, Scope.EMBEDDINGS)
def model(reading: Reading) -> Iterator[Hit]:
    reply = reading.assembled
    asked, named = as_str(reading.request.get("model")), reply.model if reply else as_str(reading.json.get("model"))
    # In Azure's URLs the deployment chooses the model, whatever the request says.
    if asked and named and asked != named and "/deployments/" not in reading.exchange.request.url:
        allowed = (asked, *fallback_models(reading.request))
        if not is_placeholder(asked, named) and not any(_is_same_model(name, named) for name in allowed):
            yield MODEL_DIFFERS.hit("$.model", asked=asked, named=named)


def _is_same_model(asked: str, named: str) -> bool:
    wanted, got = _name_words(asked), _name_words(named)
    # A name such as `auto` leaves the choice to the server.
    if not wanted or "router" in wanted:
        return True
    # One word of several may be the provider's own name.
    related = wanted <= got or got <= wanted or (len(wanted & got) > 2 and _is_one_word(wanted - got))
    return related and not (wanted ^ got) & {"mini", "nano"}


def _is_one_word(words: set[str]) -> bool:
    return len(words) == 1 and min(words).isalpha() and len(min(words)) > 2


def _name_words(name: str) -> set[str]:
    """The words of a model's name that an alias and its snapshot share."""
    words = re.findall(r"[a-z]+|\d+", name[:200].lower().rpartition("/")[2].partition(":")[0])
    return set(words) - {"0", "latest", "preview", "turbo", "auto", "default"}


@examines(Scope.SUCCESS)
def bare_models(reading: Reading) -> Iterator[Hit]:
    if reading.api is Api.MODELS and isinstance(reading.json, list) and not reading.error:
        yield MODELS_UNREADABLE.hit_as("bare_array", "$")


@examines(Scope.MODELS)
def models(reading: Reading) -> Iterator[Hit]:
    entries = [as_dict(entry) for entry in as_list(reading.json.get("data"))]
    if "has_more" in reading.json and entries and entries[0].get("type") == "model":
        return  # Anthropic's own list.
    yield from misfits(reading.json, _MODELS)
    for name, times in Counter(as_str(entry.get("id")) for entry in entries).most_common(1):
        if name and times > 1:
            yield MODELS_FIELDS.hit_as("repeated", "$.data", id=name, times=times)
    for position, entry in enumerate(entries):
        if type(created := entry.get("created")) is int and created >= _SECONDS_SINCE_1970[1]:
            yield CREATED.hit(f"$.data[{position}].created", field="created", value=created)
