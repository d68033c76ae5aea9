"""Rules over a conversation: what a reply or a count owes to the earlier turns."""

import re
from collections import OrderedDict
from collections.abc import Iterator

from wirecheck.rules.asked import answers, has_hidden_context, is_verbatim, offered_functions
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.modes import prompt_of
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import is_placeholder

ID_RECURS = declare(
    "tools.id_recurs",
    WARNING,
    "A call has the id of an earlier call in the conversation",
    "Agents look up calls and results by id, so they skip the new call, or answer it with the old result.",
    "Give the calls your own ids.",
    "Generate random ids, not from a name or a position.",
    summary="{id:q} is already in the history",
    needs="tools.conversation",
)
ID_CONSTANT = declare(
    "endpoint.id_constant",
    WARNING,
    "Different replies have the same id",
    "Logs, caches and chat histories keep replies by id, so one replaces another, or two are merged.",
    "Keep replies by an id of your own.",
    "Make a new id for each request.",
    summary="every reply so far has the id {id:q}",
    needs="endpoint.chat",
)
REPLIES_CROSS = declare(
    "endpoint.replies_cross",
    ERROR,
    "A reply contains a tool call that was made for another request",
    "The request has no tools and never names this tool, but another request offered it. So replies are mixed up: one "
    "user's agent runs another user's call, and sees its arguments.",
    "Send one request at a time, and tell the server's operator at once: this leaks data between users.",
    "Keep the state of each request separate, including the queue of a stream's events.",
    summary="replies are mixed up: this one calls {name:q}, which only another request offered",
    needs="tools.call",
)
HISTORY_LOST = declare(
    "tools.history_lost",
    WARNING,
    "The input count does not grow with the results that were sent back",
    "The request is an earlier one plus a tool round, but its input count is almost the same. The results did not "
    "reach the model, the window is full and was cut without an error, or the count is wrong.",
    "Keep the conversation shorter, or pass results on in a user message.",
    "Put every turn into the prompt, and refuse what does not fit.",
    summary="adding results of {words:,} words changed the input count from {before:,} to {after:,} tokens",
    needs="tools.conversation",
    reads_content=True,
)

_FEWEST_WORDS = 12
_MOST_REMEMBERED = 10_000
_SHAPING = ("model", "tool_choice", "response_format", "text", "reasoning", "reasoning_effort", "stream")


@examines(Scope.ANSWER)
def recurring_ids(reading: Reading) -> Iterator[Hit]:
    made = {
        call.id: path
        for path, choice in answers(reading)
        for call in choice.tool_calls
        if call.id and not is_placeholder(call.id)
    }
    # A recorder may have put one placeholder in the place of every id.
    if made and is_verbatim(reading) and (prompt := prompt_of(reading, with_forms=False)):
        for call in (call for message in prompt.messages for call in message.calls if call.id in made):
            yield ID_RECURS.hit(made[call.id], id=call.id)


def _names(reading: Reading, tool: str) -> bool:
    return re.search(rf"\b{re.escape(tool)}\b", reading.exchange.request.body.decode(errors="replace")) is not None


class Conversations:
    """A memory of recent exchanges. It holds hashes and counts, and nothing of their content."""

    def __init__(self) -> None:
        self._counts: OrderedDict[int, int] = OrderedDict()
        self._first_replies: dict[int, tuple[int, int, int] | None] = {}
        """The first id, request and answer of each URL and model, or None once it has given another id."""
        self._offered: set[int] = set()
        """Each URL with the name of a tool that was offered there."""

    def examine(self, reading: Reading) -> Iterator[Hit]:
        yield from self._constant_id(reading)
        yield from self._lost_history(reading)
        yield from self._crossed_call(reading)

    def _crossed_call(self, reading: Reading) -> Iterator[Hit]:
        """Where tools are offered, a model may make up the name of another, so only a request without any counts."""
        request, url = reading.request, reading.exchange.request.url
        if len(self._offered) > _MOST_REMEMBERED:
            self._offered.clear()
        self._offered.update(hash((url, name)) for name in offered_functions(request))
        if request.get("tools") or request.get("functions") or not (reading.assembled and reading.assembled.tool_calls):
            return
        if has_hidden_context(request) or not is_verbatim(reading):
            return
        for path, choice in answers(reading):
            for call in choice.tool_calls:
                if hash((url, call.name)) in self._offered and not _names(reading, call.name):
                    yield REPLIES_CROSS.hit(path, name=call.name)

    def _constant_id(self, reading: Reading) -> Iterator[Hit]:
        """Ids from a small range meet by chance, and a cache repeats the answer with the id. Neither counts."""
        reply, request = reading.assembled, reading.exchange.request
        if not (reply and reply.id and request.body):
            return
        key = hash((request.url, reply.model))
        if self._first_replies.get(key, True) is None or is_placeholder(reply.id):
            return
        if len(self._first_replies) > _MOST_REMEMBERED:
            self._first_replies.clear()
        answer = reply.text, *((call.name, call.arguments) for call in reply.tool_calls)
        this = hash(reply.id), hash(request.body), hash(answer)
        first = self._first_replies.setdefault(key, this) or this
        if first[0] != this[0]:
            self._first_replies[key] = None
        elif first[1] != this[1] and first[2] != this[2] and reading.end.complete:
            yield ID_CONSTANT.hit("$.id", id=reply.id)

    def _lost_history(self, reading: Reading) -> Iterator[Hit]:
        request = reading.request
        if not (request.get("tools") and reading.usage and (tokens := reading.usage.input_tokens)):
            return
        if (
            has_hidden_context(request)
            or not is_verbatim(reading)
            or not (prompt := prompt_of(reading, with_forms=False))
        ):
            return
        # A server may render less for another choice of tool or format.
        key = hash(
            repr((reading.exchange.request.url, prompt.instructions, request["tools"], [*map(request.get, _SHAPING)]))
        )
        before, words = None, 0
        for number, message in enumerate(prompt.messages, 1):
            key = hash((key, repr(message)))
            words += len(message.text.split()) if message.role == "tool" else 0
            is_earlier_request = key in self._counts and number < len(prompt.messages)
            if is_earlier_request or message.role not in ("assistant", "tool"):
                # After a user's turn, templates rightly drop the earlier reasoning.
                before, words = self._counts.get(key), 0
        self._counts[key] = tokens
        if len(self._counts) > _MOST_REMEMBERED:
            self._counts.popitem(last=False)
        if before and words >= _FEWEST_WORDS and tokens - before < words:
            yield HISTORY_LOST.hit("$.usage", words=words, before=before, after=tokens)
