"""The legal ways in which the fake upstream answers, each written in the API that the gateway called."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from wirecheck.mock.api import anthropic_reply, chat_reply, responses_reply
from wirecheck.mock.call import Event, Json, MockCall
from wirecheck.mock.injection import ReplyScript
from wirecheck.mock.model.job import JobChoice, JobOutcome, JobToolCall, Sampled, TextPiece
from wirecheck.probes.tools.kit import PRICE, WEATHER
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_bytes, to_json_text
from wirecheck.wire.modes import prompt_of
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.sse import write_json

MARK = "MARK"
"""In a script, this stands for the request's mark, by which a piece is known in the reply to another request."""
TOOLS = (WEATHER, PRICE)
PACED, FIRST_WORD, SHORT_PAUSE, LONG_PAUSE = "reply.paced", "Firstly", 0.2, 2.0
SOURCE = {"url": "https://example.com/source", "title": "A source"}
REDACTED = {"type": "redacted_thinking", "data": "cmVkYWN0ZWQgdGhvdWdodHM="}
_SPAN = {"start_index": 0, "end_index": 5}
_PROMPT_TOKENS, _OUTPUT_TOKENS, _REASONING_TOKENS = 2_000, 12, 5


@dataclass(frozen=True)
class Script:
    text: tuple[str, ...] = ("Noted, ", MARK, ".")
    """In the pieces in which it is streamed."""
    calls: tuple[tuple[str, ...], ...] = ()
    """The pieces of each call's arguments. The calls go to `TOOLS` in turn."""
    reasoning: tuple[str, ...] = ()
    ending: str = ""
    """limit, filter, refusal or stop_string. Empty is the ordinary end."""
    cached: int = 0
    cache_writes: int = 0
    chunking: Callable[[list[Json]], list[Json]] | None = None
    """Another way to cut a chat stream into chunks."""
    pause: float = 0.0
    """Seconds between events."""
    halfway_pause: float = 0.0
    one_tool: bool = False
    """All calls go to the first tool."""
    custom_input: tuple[str, ...] = ()
    """Where a custom tool arrives, the pieces of a call to it."""
    cites: bool = False
    redacts: bool = False
    """In Anthropic's API, a block of redacted thinking comes first."""

    def reply(self, asked: Reading, mark: str) -> ReplyScript:
        prompt = prompt_of(asked, with_forms=False) or Prompt()
        choices = [self._choice(prompt, mark, asked.api, index) for index in range(min(max(prompt.n or 1, 1), 4))]
        if self.custom_input and (name := _custom_tool(asked)):
            pieces = [piece.replace(MARK, mark) for piece in self.custom_input]
            choices[0].calls.append(JobToolCall(f"call_{mark}_c", name, pieces, custom=True))
        thought = _REASONING_TOKENS if self.reasoning else 0
        return self.written(JobOutcome(choices, _PROMPT_TOKENS, self.cached, _OUTPUT_TOKENS, thought), asked)

    def written(self, outcome: JobOutcome, asked: Reading) -> ReplyScript:
        prompt = prompt_of(asked, with_forms=False) or Prompt()
        call = MockCall("POST", "", {}, b"", Random(), [], {}, 0, None, body=asked.request, outcome=outcome)
        call.models = (as_str(asked.request.get("model")),)
        call.job.shows_reasoning, call.job.effort = True, prompt.effort
        call.job.sampling.top_logprobs = (prompt.top_logprobs or 0) if prompt.logprobs else None
        write = {Api.RESPONSES: self._in_responses, Api.ANTHROPIC: self._in_anthropic}.get(asked.api or Api.CHAT)
        written = (write or self._in_chat)(call, bool(asked.request.get("stream")))
        if isinstance(written, dict):
            body = to_json_bytes(written)
            return ReplyScript(200, {"content-type": "application/json", "content-length": str(len(body))}, [body])
        events = [event if isinstance(event, bytes) else write_json(event) for event in written]
        frames: list[bytes | float] = [*events]
        if self.pause:
            frames = [frame for event in events for frame in (event, self.pause)]
        if self.halfway_pause:
            frames.insert(len(frames) // 2, self.halfway_pause)
        return ReplyScript(200, {"content-type": "text/event-stream; charset=utf-8"}, frames)

    def _choice(self, prompt: Prompt, mark: str, api: Api | None, index: int) -> JobChoice:
        def marked(pieces: tuple[str, ...]) -> list[str]:
            return [piece.replace(MARK, mark) for piece in pieces]

        texts = [*marked(self.text), *([f" Choice {index}."] if index else [])]
        if prompt.output and texts:
            texts = [to_json_text({"word": "".join(texts)})]
        pieces = [
            TextPiece(text, (Sampled(ord("a") + at, -0.5, ((ord("z"), -2.0),)),)) for at, text in enumerate(texts)
        ]
        # The gateway may have renamed the tools.
        names = [tool.name for tool in (prompt.tools if len(prompt.tools) == len(TOOLS) else TOOLS)]
        prefix = "toolu" if api is Api.ANTHROPIC else "call"
        calls = [
            JobToolCall(f"{prefix}_{mark}_{at}", names[0 if self.one_tool else at % len(names)], marked(arguments))
            for at, arguments in enumerate(self.calls)
        ]
        for call in calls:
            # Anthropic streams no text for a call without arguments.
            if api is Api.ANTHROPIC and call.arguments == "{}":
                call.fragments = []
        stop = prompt.stop if isinstance(prompt.stop, str) else next(iter(prompt.stop or ()), None)
        stopped_by = stop if self.ending == "stop_string" else None
        return JobChoice(
            pieces, calls, marked(self.reasoning), cut=self.ending in ("limit", "filter"), stopped_by=stopped_by
        )

    def _in_chat(self, call: MockCall, streamed: bool) -> Json | list[Event]:
        events = chat_reply.chunks(call) if streamed else [chat_reply.completion(call)]
        documents = [event for event in events if isinstance(event, dict)]
        for choice in (choice for document in documents for choice in document["choices"]):
            message = choice.get("message") or choice["delta"]
            if self.ending == "filter" and choice["finish_reason"]:
                choice["finish_reason"] = "content_filter"
            if self.ending == "refusal" and "content" in message:
                message |= {"refusal": message["content"], "content": None}
            if self.cites and choice["finish_reason"]:
                message["annotations"] = [{"type": "url_citation", "url_citation": SOURCE | _SPAN}]
        if not streamed:
            return documents[0]
        return [*(self.chunking(documents) if self.chunking else documents), events[-1]]

    def _in_responses(self, call: MockCall, streamed: bool) -> Json | list[Event]:
        if call.outcome.choices[0].reasoning:
            call.body = call.body | {"reasoning": {"summary": "auto"}}
        final = responses_reply.response(call)
        if self.ending == "filter":
            final["incomplete_details"] = {"reason": "content_filter"}
        if self.cites:
            final["output"][-1]["content"][0]["annotations"] = [{"type": "url_citation"} | SOURCE | _SPAN]
        written = _with_annotations(responses_reply.events(final, call.outcome.choices[0])) if streamed else final
        return _as_refusal(written) if self.ending == "refusal" else written  # type: ignore[return-value]

    def _in_anthropic(self, call: MockCall, streamed: bool) -> Json | list[Event]:
        final = anthropic_reply.message(call, self.cache_writes)
        if self.ending in ("filter", "refusal"):
            final["stop_reason"] = "refusal"
        events = [*map(as_dict, anthropic_reply.events(final, call.outcome.choices[0]))]
        if self.cites:
            citation = {"type": "web_search_result_location", "cited_text": "Noted", "encrypted_index": "aW5kZXg="}
            final["content"][-1]["citations"] = [citation | SOURCE]
            delta = {"type": "citations_delta", "citation": citation | SOURCE}
            events.insert(-3, {"type": "content_block_delta", "index": events[-3]["index"], "delta": delta})
        if self.redacts:
            final["content"].insert(0, REDACTED)
            events = [event | {"index": event["index"] + 1} if "index" in event else event for event in events]
            start = {"type": "content_block_start", "index": 0, "content_block": REDACTED}
            events[1:1] = [start, {"type": "content_block_stop", "index": 0}]
        return [*events] if streamed else final


def _custom_tool(asked: Reading) -> str:
    """Anthropic calls an ordinary tool custom."""
    tools = (as_dict(each) for each in as_list(asked.request.get("tools")))
    tool = next((each for each in tools if each.get("type") == "custom" and asked.api is not Api.ANTHROPIC), {})
    return as_str((as_dict(tool.get("custom")) or tool).get("name"))


def _with_annotations(events: list[Event]) -> list[Event]:
    """Each annotation of a finished part gets its own event, before the part's text is done."""
    steps: list[Event] = []
    for event in map(as_dict, events):
        for number, annotation in enumerate(as_dict(event.get("part")).get("annotations", ())):
            place = {name: event[name] for name in ("item_id", "output_index", "content_index")}
            added = {"type": "response.output_text.annotation.added", "annotation_index": number}
            steps.insert(-1, added | place | {"annotation": annotation})
        steps.append(event)
    return responses_reply.numbered(steps)


def _as_refusal(node: object) -> object:
    """Turns each text of a response, and each event about one, into its twin for a refusal."""
    if isinstance(node, list):
        return [*map(_as_refusal, node)]
    if not isinstance(node, dict):
        return node
    if "output_text" not in as_str(node.get("type")):
        return {name: _as_refusal(value) for name, value in node.items()}
    kept = {name: value for name, value in node.items() if name not in ("annotations", "logprobs")}
    renamed = {"refusal" if name == "text" else name: value for name, value in kept.items()}
    return renamed | {"type": node["type"].replace("output_text", "refusal")}


def _delta(chunk: Json) -> Json:
    delta: Json = chunk["choices"][0]["delta"] if chunk["choices"] else {}
    return delta


def _around_calls(chunks: list[Json]) -> tuple[list[Json], list[list[Json]], list[Json]]:
    """The chunks before the calls, those of each call, and those after."""
    places = [at for at, chunk in enumerate(chunks) if "tool_calls" in _delta(chunk)]
    if not places:
        return chunks, [], []
    lanes = grouped((chunks[at] for at in places), lambda chunk: _delta(chunk)["tool_calls"][0]["index"])
    return chunks[: places[0]], lanes, chunks[places[-1] + 1 :]


def interleaved(chunks: list[Json]) -> list[Json]:
    before, lanes, after = _around_calls(chunks)
    return [*before, *(chunk for turn in zip_longest(*lanes) for chunk in turn if chunk), *after]


def whole_calls(chunks: list[Json]) -> list[Json]:
    """All calls come whole in one chunk, as from Gemini and Ollama."""
    before, lanes, after = _around_calls(chunks)
    calls = []
    for lane in lanes:
        first, *others = (_delta(chunk)["tool_calls"][0] for chunk in lane)
        first["function"]["arguments"] = "".join(each["function"]["arguments"] for each in others)
        calls.append(first)
    if not calls:
        return chunks
    _delta(lanes[0][0])["tool_calls"] = calls
    return [*before, lanes[0][0], *after]


def usage_beside_finish(chunks: list[Json]) -> list[Json]:
    if chunks[-1]["choices"]:
        return chunks
    return [*chunks[:-2], chunks[-2] | {"usage": chunks[-1]["usage"]}]


def text_at_the_ends(chunks: list[Json]) -> list[Json]:
    """The first piece of text comes with the role, and the last with the finish reason, as from vLLM."""
    texts = [at for at, chunk in enumerate(chunks) if _delta(chunk).get("content")]
    first, last = texts[0], texts[-1]
    if first == last:
        return chunks
    _delta(chunks[first - 1]).update(_delta(chunks[first]))
    _delta(chunks[last + 1]).update(_delta(chunks[last]))
    return [chunk for at, chunk in enumerate(chunks) if at not in (first, last)]


def empty_opening(chunks: list[Json]) -> list[Json]:
    """Azure opens a stream with a chunk that has no choices."""
    return [chunks[0] | {"choices": []}, *chunks]
