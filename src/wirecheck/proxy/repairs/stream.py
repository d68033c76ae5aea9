"""Repairs a chat stream event by event, and joins several into one.

Text and calls leave as they come. Finish reasons and usage wait for the end, where it is known whether the stream
has failed, and so a client never sees a finish reason on a stream that the proxy then fails.
"""

from typing import Any

from wirecheck.proxy.failure import Failure
from wirecheck.proxy.repairs.choice import ChoiceMender
from wirecheck.proxy.repairs.envelope import head_of, stamp, summed
from wirecheck.proxy.repairs.errors import as_failure, is_proper
from wirecheck.proxy.repairs.finish import calls_are_whole, ends_as_usual, proper_reason, unfinished
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.numbers import with_finite_numbers
from wirecheck.proxy.repairs.output import check_choice, check_count
from wirecheck.proxy.repairs.request import MOST_CHOICES, Plan
from wirecheck.wire.apis.chat.assembler import ChatAssembler
from wirecheck.wire.errors import ApiError, carries_error, error_outside_data
from wirecheck.wire.jsontext import as_dict, as_int, as_list, parse_json, to_json_bytes
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.sse import Event, SseParser

Json = dict[str, Any]

_DONE = b"data: [DONE]\n\n"
_NOT_CARRIED = ("id", "object", "created", "model", "choices", "usage", "obfuscation")


class StreamMender:
    """The stream that the client gets."""

    def __init__(self, plan: Plan, log: RepairLog) -> None:
        self.plan, self.log = plan, log
        self._lanes: list[Lane] = []
        self._choices: dict[int, ChoiceMender] = {}
        self._head: Json | None = None
        self._carried: Json = {}

    def lane(self, number: int) -> "Lane":
        self._lanes.append(Lane(self, number))
        return self._lanes[-1]

    def mend(self, chunk: Json, lane: "Lane") -> bytes:
        log, out = self.log, b""
        choices = [choice for choice in as_list(chunk.get("choices")) if isinstance(choice, dict)]
        if self._take_usage(chunk, lane, alone=not choices):
            return b""
        if not choices and not chunk.get("usage") and log.use("empty-chunks"):
            self._carried |= {name: value for name, value in chunk.items() if name not in _NOT_CARRIED}
            return b""
        self._stamp(chunk)
        kept = []
        for choice in choices:
            mender, openings = self._mender_of(choice, lane)
            out += b"".join(self._event(self._own([opening])) for opening in openings)
            if mender.mend(choice, chunk):
                kept.append(choice)
        return out + (self._event(chunk | {"choices": kept}) if kept or not choices else b"")

    def close(self) -> bytes:
        """The end of the stream, once every lane is over. Raises `Failure` if the stream has failed."""
        log, chunks = self.log, []
        for lane in self._lanes:
            for mender in lane.choices.values():
                chunks += self._closing_chunks(mender, lane)
        finished = all(mender.reason for mender in self._choices.values())
        if not (finished and all(lane.choices for lane in self._lanes)):
            if not any(lane.passed_error for lane in self._lanes) and log.use("cut-stream"):
                raise unfinished()
            finished = False
        elif not any(lane.passed_error for lane in self._lanes):
            check_count(len(self._choices), self.plan, log)
        chunks = self._with_usage(chunks)
        sent_done = all(lane.done or lane.stopped for lane in self._lanes)
        failed = not finished or any(lane.passed_error for lane in self._lanes)
        done = sent_done or (not failed and log.use("done"))
        return b"".join(map(self._event, chunks)) + (_DONE if done else b"")

    def _closing_chunks(self, mender: ChoiceMender, lane: "Lane") -> list[Json]:
        plan, log, given = self.plan, self.log, mender.reason
        counted = as_int(as_dict(lane.usage).get("completion_tokens")) if len(lane.choices) == 1 else None
        tokens = max(counted or 0, mender.text_deltas)
        cut = given == "length" or (plan.limit is not None and tokens >= plan.limit)
        ended_well = not lane.passed_error and (lane.whole or ends_as_usual(lane.done, log))
        rest = mender.rest(cut=cut or not (given or ended_well))
        chunks, choice = [self._own([rest])] if rest else [], mender.assembled()
        if not given and not (
            ended_well and (plan.limit or calls_are_whole(choice)) and log.use("finish-reason-missing")
        ):
            return chunks
        mender.reason = given if mender.stopped else proper_reason(given, choice, tokens, plan, log)
        check_choice(choice, mender.reason, plan, log)
        if mender.closing and not mender.stopped:
            if mender.reason != given and not plan.legacy:
                log.use("finish-reason")
            chunk, closing = mender.closing
            chunks.append(chunk | {"choices": [closing | {"finish_reason": mender.reason}]})
        elif mender.stopped or not given:
            chunks.append(self._own([{"index": mender.index, "delta": {}, "finish_reason": mender.reason}]))
        return chunks

    def _take_usage(self, chunk: Json, lane: "Lane", *, alone: bool) -> bool:
        """True if the whole chunk is held back."""
        usage, log = chunk.get("usage"), self.log
        if usage is None:
            return False
        earlier = lane.usage
        if isinstance(usage, dict) and usage and (any(usage.values()) or not earlier):
            lane.usage = usage
        if not (log.allows("usage") or len(self._lanes) > 1):
            return False
        if earlier or not usage or not (alone and self.plan.wants_usage and chunk.get("choices") == []):
            log.use("usage")
        lane.usage_held = True
        if alone:
            lane.usage_chunk = chunk
        elif self.plan.wants_usage:
            chunk["usage"] = None
        else:
            del chunk["usage"]
        return alone

    def _with_usage(self, chunks: list[Json]) -> list[Json]:
        lanes = self._lanes
        usage = summed([lane.usage for lane in lanes])
        if usage is None and self.plan.wants_usage:
            self.log.unrepaired["the server sent no usage"] = None
        # A count from before the proxy cut a stream at a stop string is not the final one.
        if not usage or not any(lane.usage_held for lane in lanes) or any(lane.stopped for lane in lanes):
            return chunks
        if chunks and not self.plan.wants_usage:
            # A client that did not ask is not ready for a chunk without choices.
            return [*chunks[:-1], as_dict(lanes[0].usage_chunk) | chunks[-1] | {"usage": usage}]
        last = lanes[0].usage_chunk or self._own([])
        self._stamp(last)
        return [*chunks, last | {"choices": [], "usage": usage}]

    def _mender_of(self, choice: Json, lane: "Lane") -> tuple[ChoiceMender, list[Json]]:
        """Also the openings of any choices before it, since SDKs keep choices in a list."""
        given, joined = as_int(choice.get("index")), len(self._lanes) > 1
        index = lane.number if joined else given if given and self.plan.choices > 1 else 0
        if index != given and (joined or self.log.use("choice-index")):
            choice["index"] = index
        elif given:
            index = given
        openings = []
        if index not in self._choices:
            missing = [lower for lower in range(min(index, MOST_CHOICES)) if lower not in self._choices]
            if missing and index < self.plan.choices and (joined or self.log.use("choice-index")):
                self._choices |= {lower: ChoiceMender(lower, self.plan, self.log) for lower in missing}
                openings = [self._choices[lower].opening() for lower in missing]
            self._choices[index] = ChoiceMender(index, self.plan, self.log)
        return lane.choices.setdefault(index, self._choices[index]), openings

    def _stamp(self, chunk: Json) -> None:
        self._head = self._head or head_of(chunk, "chat.completion.chunk", self.plan)
        if len(self._lanes) > 1:
            chunk |= self._head
        stamp(chunk, self._head, self.log)

    def _own(self, choices: list[Json]) -> Json:
        return (self._head or {}) | {"choices": choices} | ({"usage": None} if self.plan.wants_usage else {})

    def _event(self, chunk: Json) -> bytes:
        if self._carried:
            chunk, self._carried = self._carried | chunk, {}
        return b"data: " + to_json_bytes(chunk) + b"\n\n"


class Lane:
    """One upstream stream. Its methods give the bytes for the client, and leave any failure in `failure`."""

    def __init__(self, mender: StreamMender, number: int) -> None:
        self.number = number
        self.choices: dict[int, ChoiceMender] = {}
        self.usage: Json | None = None
        self.usage_chunk: Json | None = None
        self.usage_held = False
        self.done = False
        self.whole = False
        """It came as one JSON body, which cannot have been cut."""
        self.passed_error = False
        self.failure: Failure | None = None
        self._mender, self._plan, self._log = mender, mender.plan, mender.log
        self._parser = SseParser()

    @property
    def said_all(self) -> bool:
        return self._all_here() and all(choice.reason and not choice.stopped for choice in self.choices.values())

    @property
    def stopped(self) -> bool:
        """Every choice has met a stop string. If usage is wanted, the rest must still be read to get the count."""
        plan = self._plan
        if not plan.stops or plan.wants_usage or not self._all_here():
            return False
        return all(choice.stopped for choice in self.choices.values())

    @property
    def over(self) -> bool:
        return self.done or self.failure is not None or self.stopped

    def feed(self, data: bytes) -> bytes:
        return b"".join([self._take(event) for event in self._parser.feed(data)])

    def close(self) -> bytes:
        return b"".join([self._take(event) for event in self._parser.close()])

    def feed_whole(self, chunks: list[Json]) -> bytes:
        self.whole = self.done = True
        return b"".join([self._mender.mend(chunk, self) for chunk in chunks])

    def _all_here(self) -> bool:
        return len(self.choices) * len(self._plan.bodies) >= self._plan.choices

    def _take(self, event: Event) -> bytes:
        if self.over:
            return b""
        if event.is_done:
            self.done = True
            return b""
        if (event.unknown or event.name == "error") and (error := error_outside_data(event)):
            return self._fail(error, _parsed(event.data), event)
        data = (event.data or "").strip()
        if not data or data.startswith(":"):
            if event.data is None or not self._log.use("framing"):
                return _as_it_came(event)
            return b": " + data.lstrip(": ").replace("\n", " ").encode() + b"\n\n"
        if (chunk := _parsed(data)) is None:
            chunk = with_finite_numbers(data, self._log)
        if not isinstance(chunk, dict):
            return self._unreadable(event)
        if error := _error_in(chunk):
            return self._fail(error, chunk, event)
        out = self._mender.mend(chunk, self)
        if (event.name or event.line_ending != "\n" or "\n" in data) and not self._log.use("framing"):
            label = f"event: {event.name}\n".encode() if event.name else b""
            out = out.replace(b"data: {", label + b"data: {", 1).replace(b"\n", event.line_ending.encode())
        return out

    def _fail(self, error: ApiError, document: object, event: Event) -> bytes:
        if (is_proper(error, document) and self._log.allows("error-envelope")) or self._log.use("error-envelope"):
            self.failure = as_failure(error, document)
            return b""
        self.passed_error = True
        return _as_it_came(event)

    def _unreadable(self, event: Event) -> bytes:
        """It may have held text, so leaving it out would make a damaged reply look whole."""
        if not self._log.use("cut-stream"):
            self.passed_error = True
            return _as_it_came(event)
        self.failure = unfinished(f"event {event.number} {'is not a JSON object' if event.terminated else 'was cut'}")
        return b""


def _parsed(data: str | None) -> object:
    try:
        return parse_json(data or "")
    except LimitExceeded:
        raise
    except ValueError:
        return None


def _error_in(chunk: Json) -> ApiError | None:
    choices = map(as_dict, as_list(chunk.get("choices")))
    if not carries_error(chunk) and not any(c.get("error") or c.get("finish_reason") == "error" for c in choices):
        return None
    assembler = ChatAssembler()
    assembler.add(chunk)
    return assembler.error


def _as_it_came(event: Event) -> bytes:
    lines = [f": {comment}" for comment in event.comments]
    lines += [f"event: {event.name}"] if event.name else []
    lines += [f"{name}: {value}" for name, value in event.unknown]
    lines += [] if event.data is None else [f"data: {line}" for line in event.data.split("\n")]
    return "".join(f"{line}\n" for line in lines).encode() + b"\n" if lines else b""
