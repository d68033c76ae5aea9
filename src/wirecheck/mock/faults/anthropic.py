"""Faults of Anthropic's Messages API, in its requests, messages, errors and counts."""

from collections.abc import Callable

from wirecheck.mock.api.errors import Answered, Refusal, envelope, validation_details
from wirecheck.mock.call import Hook, Json, MockCall, MockReply, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    ANTHROPIC,
    at,
    drops,
    each,
    fails,
    on_job,
    removes,
    sent_messages,
    sets,
    streamed,
    thinks,
    unstreamed,
    when,
)
from wirecheck.mock.model.job import Job, TextPiece, Turn
from wirecheck.wire.jsontext import as_dict, as_str

fault = declaring("anthropic")

_CACHE_COUNTS = ("cache_creation_input_tokens", "cache_read_input_tokens")


def messages(call: MockCall) -> list[Json]:
    """The body, or in a stream the message as it starts and the delta that ends it."""
    holders = (
        data.get("delta") if data.get("type") == "message_delta" else data.get("message", data)
        for data in parts.objects(call)
    )
    return [holder for holder in parts.dicts([*holders]) if "stop_reason" in holder]


def usages(call: MockCall) -> list[Json]:
    return [found for data in parts.nested(parts.objects(call)) if (found := as_dict(data.get("usage")))]


def blocks(kind: str) -> Callable[[MockCall], list[Json]]:
    """Finds them in the body, or as they start."""

    def find(call: MockCall) -> list[Json]:
        held = (data.get("content") or [data.get("content_block")] for data in parts.objects(call))
        return [block for content in held for block in parts.dicts(content) if block.get("type") == kind]

    return find


def stops_as(old: str, new: str, **more: object) -> Hook:
    return each(messages, ANTHROPIC)(lambda end: end["stop_reason"] == old and end.update(stop_reason=new, **more))


def _refuses(test: Callable[[MockCall], object], message: str, status: int = 400, stage: Stage = Stage.REQUEST) -> Hook:
    return fails(test, message, status, apis=ANTHROPIC, stage=stage)


def _is_counting(call: MockCall) -> bool:
    return call.path.endswith("/count_tokens")


def _thinking(call: MockCall) -> object:
    return as_dict(call.sent.get("thinking")).get("type")


def _each_turn(change: Callable[[Turn], object]) -> Hook:
    return on_job(lambda job: [*map(change, job.turns)], ANTHROPIC)


def _hoist(job: Job) -> None:
    if texts := [turn.text for turn in job.turns if turn.instructs]:
        job.turns = [Turn("system", "\n".join(texts)), *(turn for turn in job.turns if not turn.instructs)]


fault(
    "x-api-key-refused",
    "Takes the key only as Authorization: Bearer.",
    _refuses(lambda call: "authorization" not in call.headers, "Unauthorized.", 401, Stage.ARRIVAL),
)
fault(
    "bearer-refused",
    "Answers a request without x-api-key with a 422.",
    _refuses(lambda call: "x-api-key" not in call.headers, "x-api-key: field required.", 422, Stage.ARRIVAL),
)
fault(
    "new-version-rejected",
    "Knows only the version 2023-06-01.",
    _refuses(lambda call: call.headers.get("anthropic-version") != "2023-06-01", "Unknown version."),
)
fault("count-tokens-missing", "Has no count_tokens route.", _refuses(_is_counting, "Not found.", 404, Stage.ARRIVAL))
fault(
    "count-tokens-too-low",
    "count_tokens leaves out the system prompt and the tools.",
    when(_is_counting, drops("system", "tools", "tool_choice", apis=ANTHROPIC)),
)
fault("stop-sequences-ignored", "Accepts stop_sequences, and goes past them.", drops("stop_sequences", apis=ANTHROPIC))
fault(
    "stop-sequence-as-end-turn",
    'Stops at the sequence, but says "end_turn" and names no match.',
    stops_as("stop_sequence", "end_turn", stop_sequence=None),
)
fault(
    "thinking-disabled-ignored",
    "The model thinks, though thinking is disabled.",
    when(lambda call: _thinking(call) == "disabled", drops("thinking", apis=ANTHROPIC)),
    when(lambda call: call.api in ANTHROPIC, thinks()),
)


@fault("adaptive-thinking-rejected", "Answers adaptive thinking with a 422.")
@at(Stage.REQUEST, ANTHROPIC)
def _(call: MockCall) -> None:
    if _thinking(call) == "adaptive":
        raise Answered(MockReply(422, validation_details("Input should be 'enabled' or 'disabled'", "thinking.type")))


fault(
    "context-management-rejected",
    "Refuses context_management.",
    _refuses(lambda call: "context_management" in call.body, "context_management: no such field."),
)
fault(
    "metadata-user-id-rejected",
    "Refuses a metadata.user_id with anything but letters, digits, _ and -.",
    _refuses(lambda call: "{" in as_str(as_dict(call.body.get("metadata")).get("user_id")), "Invalid user_id."),
)
fault(
    "beta-header-rejected",
    "Refuses an anthropic-beta header that names a beta which it does not know.",
    _refuses(lambda call: "claude-code" in call.headers.get("anthropic-beta", ""), "Unknown beta."),
)
fault(
    "anthropic-late-system-rejected",
    "Refuses a system turn among the messages.",
    _refuses(lambda call: sent_messages(call, "system"), "Unknown role: system."),
)
fault("anthropic-late-system-hoisted", "Moves system turns into the top system prompt.", on_job(_hoist, ANTHROPIC))
fault(
    "thinking-history-dropped",
    "Accepts thinking that is sent back, and does not pass it to the model.",
    _each_turn(lambda turn: setattr(turn, "reasoning", "")),
)
fault(
    "content-null",
    'A reply that is only a short text has "content": null.',
    unstreamed(when(lambda call: call.outcome.completion_tokens < 8, sets(messages, ANTHROPIC, content=None))),
)


@fault("thinking-not-returned", "The model thinks, and the reply has no thinking block.")
@at(Stage.OUTCOME, ANTHROPIC)
def _(call: MockCall) -> None:
    call.outcome.choices[0].reasoning, call.outcome.reasoning_tokens = [], 0


fault(
    "anthropic-tool-choice-ignored",
    "Accepts tool_choice, and does nothing with it.",
    drops("tool_choice", apis=ANTHROPIC),
)
fault(
    "tool-result-image-dropped",
    "An image in a tool's result does not reach the model.",
    _each_turn(lambda turn: setattr(turn, "media", [] if turn.role == "tool" else turn.media)),
)
fault(
    "tool-use-ends-with-end-turn",
    'A stream with a call ends with "end_turn".',
    streamed(stops_as("tool_use", "end_turn")),
)


@fault("tool-ids-repeat", "The first call of every turn has the id call_0.")
@at(Stage.OUTCOME, ANTHROPIC)
def _(call: MockCall) -> None:
    for number, made in enumerate(call.outcome.choices[0].calls):
        made.id = f"call_{number}"


fault(
    "anthropic-tools-rejected",
    "Refuses any request with a tool.",
    _refuses(lambda call: call.body.get("tools"), "tools.0: validation error."),
)


@fault("error-openai-envelope", "Errors come in OpenAI's envelope.")
@at(Stage.REPLY, ANTHROPIC)
def _(call: MockCall) -> None:
    if error := parts.error(call):
        call.reply.body = {"error": envelope(error["message"])["error"] | {"type": "None", "param": "None"}}


@fault("error-type-constant", "Every error has the type api_error.")
@at(Stage.REPLY, ANTHROPIC)
def _(call: MockCall) -> None:
    parts.error(call).update(type="api_error")


@fault("overflow-masked", "A prompt that is too long gets an internal error.")
@at(Stage.PROMPT, ANTHROPIC)
def _(call: MockCall) -> None:
    if len(call.prompt) >= call.limits.window:
        raise Refusal("An internal error occurred.")


@fault("cache-counted-twice", "input_tokens includes the tokens that were read from the cache.")
@each(usages, ANTHROPIC)
def _(usage: Json) -> None:
    usage["input_tokens"] += usage.get("cache_read_input_tokens", 0)


@fault("cache-fields-missing", "Never reports what was cached.")
@each(usages, ANTHROPIC)
def _(usage: Json) -> None:
    usage["input_tokens"] += sum(usage.pop(name, 0) for name in _CACHE_COUNTS)


@fault("billing-block-breaks-cache", "A client's changing billing block goes into the prompt, before everything else.")
@at(Stage.REQUEST, ANTHROPIC)
def _(call: MockCall) -> None:
    for block in parts.dicts(call.body.get("system")):
        if as_str(block.get("text")).startswith("x-anthropic-billing-header"):
            block["text"] = f" {block['text']}"


@fault("prefill-repeated", "The reply begins with the prefill.")
@at(Stage.OUTCOME, ANTHROPIC)
def _(call: MockCall) -> None:
    if call.job.turns[-1].role == "assistant":
        call.outcome.choices[0].pieces.insert(0, TextPiece(call.job.turns[-1].text))


@fault("max-tokens-optional", "Answers a request that has no max_tokens.")
@at(Stage.REQUEST, ANTHROPIC)
def _(call: MockCall) -> None:
    call.body.setdefault("max_tokens", 16)


@fault("anthropic-request-id-missing", "Replies have no request-id header.")
@at(Stage.REPLY, ANTHROPIC)
def _(call: MockCall) -> None:
    call.reply.headers.pop("request-id", None)


@fault("anthropic-any-key", "This API answers whatever the key, though the others check it.")
@at(Stage.ARRIVAL, ANTHROPIC)
def _(call: MockCall) -> None:
    call.api_key = None


fault(
    "stop-sequence-key-missing", "A message has no stop_sequence.", removes(messages, "stop_sequence", apis=ANTHROPIC)
)
fault("stop-reason-openai", 'The stop reason at the end of a turn is "stop".', stops_as("end_turn", "stop"))
fault(
    "anthropic-counts-as-strings",
    "The counts are strings.",
    each(usages, ANTHROPIC)(lambda usage: usage.update(input_tokens=str(usage["input_tokens"]))),
)
