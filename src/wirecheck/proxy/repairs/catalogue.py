"""Every repair, by name."""

from dataclasses import dataclass

_ALWAYS = "with --repair"


@dataclass(frozen=True, slots=True)
class Repair:
    name: str
    summary: str
    when: str = _ALWAYS


def _found(what: str) -> str:
    return f"with --from, when the run shows {what}"


REPAIRS: dict[str, Repair] = {
    repair.name: repair
    for repair in (
        Repair(
            "framing",
            "Writes each event as one `data:` line with LF endings, and turns a comment sent as data back into a "
            "comment.",
        ),
        Repair(
            "reply-form",
            "Gives a stream when one was asked for and one JSON body when not, with the matching content type.",
        ),
        Repair(
            "envelope",
            "Sets `object`, keeps one time (in seconds) throughout, and gives each choice a `delta` and each response "
            "an `id` and an `output`. In chat it also keeps one `id` throughout.",
        ),
        Repair(
            "empty-chunks",
            "Moves the fields of a chunk that has no choices and no usage to an adjacent chunk, where they fit.",
        ),
        Repair(
            "non-finite", "Writes `-Infinity` as -9999.0, OpenAI's lowest logprob, and `NaN` or `Infinity` as null."
        ),
        Repair("choice-index", "Numbers choices from 0, and opens them in order."),
        Repair("role", "Sends `role: assistant` once, in each choice's first delta or in its message."),
        Repair(
            "content",
            "Makes `content` a string where it came as an object, or as parts that hold only text. Thinking moves to "
            "`reasoning_content`.",
        ),
        Repair("tool-index", "Numbers streamed tool calls from 0, where the index is missing, reused or starts at 1."),
        Repair("tool-id", "Gives each tool call an id of its own, and sends it once."),
        Repair("tool-fields", "Adds a missing `type`, sends the name once, and drops an empty `tool_calls`."),
        Repair(
            "tool-arguments",
            "Makes arguments a string, undoes fragments that repeat what came before, and writes `{}` for a "
            "finished call whose schema allows that.",
        ),
        Repair(
            "finish-reason",
            "Sends each choice's finish reason last, in a chunk of its own and in OpenAI's words. If the server "
            "sends several, the worst is used. Says `tool_calls` after whole calls, and `length` after a call that "
            "the limit cut.",
        ),
        Repair(
            "usage",
            "Sends chat's usage once: in a last chunk with no choices if asked for, else with the finish reason. Gives "
            "a response's counts their proper names.",
        ),
        Repair(
            "event-order",
            "Opens and closes a response, each item and each part once and in order, streams what only the last event "
            "held, and numbers events, items and parts from 0. Does the same for a message of Anthropic's and its "
            "blocks.",
        ),
        Repair("item-id", "Gives each item of a response an id of its own, and names the item by it in its deltas."),
        Repair(
            "item-fields",
            "Adds the `role`, `status`, `content`, `summary` and `annotations` that an item lacks, and the `text` or "
            "`input` that a block opens without.",
        ),
        Repair("final-output", "Adds what was streamed to the `output` of a last event that lacks it."),
        Repair(
            "status",
            "Makes a response's status, its items' and the name of its last event agree on the worst.",
        ),
        Repair(
            "reasoning",
            "Puts the reasoning and the signatures that came with a tool call back into the same conversation, "
            "where the client has dropped them.",
        ),
        Repair("done", "Adds `[DONE]` to a finished stream that ends without it."),
        Repair(
            "cut-stream",
            "Ends a stream that has no finish reason or last event, or an event that cannot be read, with an error "
            "that SDKs raise.",
        ),
        Repair(
            "error-envelope",
            'Puts every error in `{"error": {"message", "type", "param", "code"}}`, and gives an error sent with '
            "status 200 a status of its own while that is still possible. "
            "`/v1/messages` gets Anthropic's envelope.",
        ),
        Repair(
            "refused-field",
            "Leaves out a label such as `user`, a null, or a field that has its default. Leaves out a hint such as "
            "`verbosity` too, and reports that.",
            _found("that the field is refused"),
        ),
        Repair(
            "refused-tool",
            "Offers namespaced, custom and `additional_tools` tools as plain functions, and turns their calls back. "
            "Leaves out `web_search` and `tool_search`, and reports that.",
            _found("that this kind of tool fails"),
        ),
        Repair(
            "refused-item",
            "Writes messages, calls and results in the form that the server accepts: with or without ids, in parts "
            "or as a string, each result directly after its call.",
            _found("that the client's form fails"),
        ),
        Repair(
            "limit-field",
            "Renames `max_completion_tokens` to `max_tokens`, or the reverse.",
            _found("that one of them fails and the other does not"),
        ),
        Repair(
            "key-header",
            "Moves the key of a request to `/v1/messages` between `x-api-key` and `Authorization`.",
            _found("that the client's header is refused"),
        ),
        Repair(
            "api-version",
            "Sends the older `anthropic-version`. Leaves out `anthropic-beta`, and reports that.",
            _found("that the header is refused"),
        ),
        Repair("developer-role", "Sends `developer` messages as `system`.", _found("that `messages.developer` fails")),
        Repair(
            "legacy-functions",
            "Sends `functions`, `function_call` and their messages as tools, and turns the reply back.",
            _found("that `tools.legacy_functions` fails"),
        ),
        Repair(
            "stop",
            "Applies `stop` in the proxy, holding back only text that may be the start of a stop string.",
            _found("that `params.stop` fails"),
        ),
        Repair(
            "n",
            "Makes `n` choices from `n` requests, with consecutive seeds, and sums their usage.",
            _found("that `params.n` fails"),
        ),
        Repair(
            "tool-choice-none",
            'Leaves the tools out of a request with `tool_choice: "none"`.',
            _found("that `tools.choice_none` fails"),
        ),
        Repair(
            "stream-false",
            "Sends `stream: false` where the client says nothing, so that the reply is a body with its usage.",
            _found("that the server streams when no stream was requested"),
        ),
        Repair(
            "stream-compression",
            "Asks for streams uncompressed, since compression is what usually holds them back.",
            _found("that `stream.buffering` fails"),
        ),
        Repair(
            "force-tool",
            "Replaces a required or named `tool_choice` with an instruction, and fails a reply that lacks the call.",
            "with --force-tools, unless the run shows that this kind of `tool_choice` is honoured",
        ),
    )
}
