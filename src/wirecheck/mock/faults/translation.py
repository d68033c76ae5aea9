"""Faults that gateways make as they translate from one API to another."""

from collections.abc import Callable
from copy import deepcopy

from wirecheck.mock.api.errors import Answered
from wirecheck.mock.api.responses_reply import numbered
from wirecheck.mock.call import Event, Hook, Json, MockCall, MockReply, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    ANTHROPIC,
    CHAT,
    RESPONSES,
    Apis,
    at,
    each,
    fails,
    on_events,
    on_job,
    sent_messages,
    streamed,
    unstreamed,
)
from wirecheck.mock.model.job import Job
from wirecheck.mock.model.template import render
from wirecheck.wire.jsontext import as_dict, as_list, as_str

endpoint, messages, tools, usage, responses, anthropic = map(
    declaring, ("endpoint", "messages", "tools", "usage", "responses", "anthropic")
)


def _images_as_text(role: str, apis: Apis) -> Hook:
    def flatten(job: Job) -> None:
        for turn in (turn for turn in job.turns if turn.role == role):
            turn.text = "".join([turn.text, *(f"\n{media.data}" for media in turn.media if media.kind == "image")])
            turn.media = [media for media in turn.media if media.kind != "image"]

    return on_job(flatten, apis)


messages("image-as-text", "An image reaches the model as the text of its base64.", _images_as_text("user", CHAT))
anthropic(
    "tool-result-image-as-text",
    "An image in a tool's result reaches the model as the text of its base64.",
    _images_as_text("tool", ANTHROPIC),
)


@on_job
def _keeps_one_system_and_no_name(job: Job) -> None:
    for turn in job.turns:
        turn.name = ""
    if [turn.role for turn in job.turns[:2]] == ["system", "system"]:
        del job.turns[0]


@at(Stage.JOB)
def _counts_request(call: MockCall) -> None:
    call.memory["dropped-but-counted"] = len(render(call.job))


@messages(
    "dropped-but-counted",
    "Drops names, and the first of two system messages. A stream's input count is that of the request, which has them.",
    _counts_request,
    _keeps_one_system_and_no_name,
)
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.prompt_tokens = call.memory["dropped-but-counted"]


def _in_tool_schemas(change: Callable[[Json], object]) -> Hook:
    def edit(job: Job) -> None:
        for tool in job.tools:
            tool.parameters = deepcopy(tool.parameters)
            for node in [*parts.nested(tool.parameters)]:
                change(node)

    return on_job(edit)


def _keeps_first_branch(node: Json) -> None:
    if branches := as_list(node.get("anyOf")):
        node["anyOf"] = branches[:1]


def _drops_root_description(job: Job) -> None:
    for tool in job.tools:
        tool.parameters = {name: value for name, value in tool.parameters.items() if name != "description"}


def _has_recursive_schema(call: MockCall) -> bool:
    definitions = (as_dict(tool.parameters.get("$defs")) for tool in call.job.tools)
    named = [item for each_tool in definitions for item in each_tool.items()]
    return any(node.get("$ref") == f"#/$defs/{name}" for name, schema in named for node in parts.nested(schema))


tools("any-of-narrowed", "Only the first branch of a tool's anyOf is kept.", _in_tool_schemas(_keeps_first_branch))
tools("const-dropped", "A tool's schema loses each const.", _in_tool_schemas(lambda node: node.pop("const", None)))
tools("root-description-dropped", "A tool's schema loses the description at its top.", on_job(_drops_root_description))
tools(
    "recursive-ref-rejected",
    "Refuses a tool whose schema refers to itself.",
    fails(_has_recursive_schema, "maximum recursion depth exceeded"),
)


@tools("result-parts-split", "Makes a separate tool message from each part of a result, all with the same id.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    if any(len(as_list(result.get("content"))) > 1 for result in sent_messages(call, "tool")):
        call.body["messages"] = [piece for message in sent_messages(call) for piece in _split(message)]


def _split(message: Json) -> list[Json]:
    if message.get("role") != "tool" or not as_list(message.get("content")):
        return [message]
    return [message | {"content": [part]} for part in message["content"]]


@endpoint("call-reaches-other-reply", "The calls of a stream also go to a later stream that has no tools.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    choice = call.outcome.choices[0]
    if choice.calls:
        call.memory["call-reaches-other-reply"] = choice.calls
    elif choice.cut and not call.job.tools:
        choice.calls = call.memory.pop("call-reaches-other-reply", [])


@endpoint("rate-limit-headers-renamed", "The rate-limit headers have their upstream's name as a prefix.")
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    call.reply.headers = {
        f"upstream-{name}" if "ratelimit" in name else name: value for name, value in call.reply.headers.items()
    }


@usage("marked-cache-outside-prompt", "Caches only what has cache_control, and leaves that out of prompt_tokens.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    if not any("cache_control" in node for node in parts.nested(call.sent)):
        call.outcome.cached_tokens = 0
    call.outcome.prompt_tokens -= call.outcome.cached_tokens


@responses("resp-only-in-streams", "Answers an unstreamed Responses request with 200 and null.")
@unstreamed
@at(Stage.REQUEST, RESPONSES)
def _(call: MockCall) -> None:
    raise Answered(MockReply(body=b"null"))


def _is_about_a_call(event: Event) -> bool:
    data = as_dict(event)
    return "function_call" in as_str(data.get("type")) or as_dict(data.get("item")).get("type") == "function_call"


def _ends_as_completed(event: Json) -> None:
    if event.get("type") == "response.incomplete":
        event["type"] = "response.completed"


def _gives_chats_reason(response: Json) -> None:
    if response.get("incomplete_details"):
        response["incomplete_details"] = {"reason": "length"}


responses(
    "resp-call-events-missing",
    "A function call has no events, and comes only in the last one's output.",
    on_events(lambda events: numbered([event for event in events if not _is_about_a_call(event)]), RESPONSES),
)
responses(
    "resp-incomplete-in-completed",
    "A stream that the limit cut ends with response.completed, which has the status incomplete.",
    streamed(each(parts.objects, RESPONSES)(_ends_as_completed)),
)
responses(
    "resp-incomplete-reason-length",
    'A response that the limit cut gives the reason "length".',
    each(parts.responses, RESPONSES)(_gives_chats_reason),
)


@anthropic("search-blocks-invented", "Each unstreamed message opens with a web search that never happened.")
@unstreamed
@each(parts.objects, ANTHROPIC)
def _(message: Json) -> None:
    if "content" in message:
        message["content"][:0] = [
            {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": ""}},
            {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        ]


@anthropic("block-index-reused", "Each block of a stream has the index 0.")
@streamed
@each(parts.objects, ANTHROPIC)
def _(event: Json) -> None:
    if "index" in event:
        event["index"] = 0
