"""How the conversation that arrived differs from the one that was sent. Joining neighbours changes no meaning."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby

from wirecheck.gateway import picture
from wirecheck.gateway.differences import Disparity, Kind, same
from wirecheck.wire.prompt import INSTRUCTING, Media, Message, Prompt
from wirecheck.wire.reading import Api
from wirecheck.wire.toolcalls import ToolCall

_USED = "\0"
_LONGEST_FILLER = 3
_TELLING_LENGTH = 8
"""A shorter text may stand in another role's message by chance."""
_FAILURE = re.compile(r"error|fail|exception|unsuccessful|\b(success|ok)\W+false")
_DENIAL = re.compile(
    r"\b(no|not|without|0)\W+(an?\W+|any\W+)?(error|fail)|(error|fail)\w*\W+(false|null|none|0)\b"
    r"|(?<!not )\bsucce(ss|eded)\w*\b(?!\W+false)"
)


@dataclass(frozen=True, slots=True)
class _Element:
    kind: str
    """text, image, audio, file, call or result. The value of the last two is the call's id."""
    role: str
    value: str
    answers: str = ""
    """In a tool's result, the call that it answers."""
    message: int = field(default=0, compare=False)
    written_role: str = field(default="", compare=False)

    @property
    def home(self) -> tuple[str, str]:
        return self.role, self.answers

    @property
    def subject(self) -> str:
        if self.kind in ("call", "result") or (self.kind == "text" and self.role == "tool"):
            return "request.tool_round"
        if self.kind == "text":
            return "request.system" if self.role == "system" else "request.text"
        return "request.result_media" if self.role == "tool" else "request.media"

    @property
    def name(self) -> str:
        return f"{self.written_role} text" if self.kind == "text" else self.kind

    @property
    def shown(self) -> dict[str, str]:
        return {self.written_role if self.kind == "text" else self.kind: self.value}


def conversation_differences(
    sent: Prompt, arrived: Prompt, api: Api | None, failed: Collection[str] = ()
) -> Iterator[Disparity]:
    """`api` is the upstream's. `failed` has the calls whose results are marked as errors on the client's side alone."""
    sent = _with_picture_fetched(sent, arrived)
    calls = [[call for message in prompt.messages for call in message.calls] for prompt in (sent, arrived)]
    ids = _sent_ids(*calls)
    yield from _of_calls(calls[0], arrived, ids, api)
    yield from _of_names(sent, arrived, api)
    alignment = _Alignment(_parts(sent, {}), _parts(arrived, ids), api)
    # An API that lacks an output format can be asked for it only in words.
    yield from alignment.differences(failed, may_instruct=bool(sent.output and not arrived.output))
    if api is Api.CHAT and _parts_a_round(arrived) and not _parts_a_round(sent):
        roles = [[message.role for message in prompt.messages] for prompt in (sent, arrived)]
        yield Disparity("request.order", Kind.MOVED, "a result that no longer follows its call", roles[0], roles[1])


def _with_picture_fetched(sent: Prompt, arrived: Prompt) -> Prompt:
    """A gateway may put an image itself in place of its address."""
    old, new = ([p.data for m in each.messages for p in m.parts if isinstance(p, Media)] for each in (sent, arrived))
    address = next((each for each in old if each.endswith(picture.PATH)), None)
    return sent.reworded(address, picture.DATA_URL) if address and picture.DATA_URL in new else sent


def same_arguments(one: ToolCall, other: ToolCall) -> bool:
    if one.parsed is None or other.parsed is None:
        return (one.arguments or "{}") == (other.arguments or "{}")
    return same(one.parsed, other.parsed)


def _sent_ids(sent: list[ToolCall], arrived: list[ToolCall]) -> dict[str, str]:
    """A gateway may give a call another id, if it gives its result the same."""
    old, new = [call.id for call in sent], [call.id for call in arrived]
    return dict(zip((each for each in new if each not in old), (each for each in old if each not in new), strict=False))


def _of_calls(sent: list[ToolCall], arrived: Prompt, ids: dict[str, str], api: Api | None) -> Iterator[Disparity]:
    by_id = {ids.get(call.id, call.id): call for message in arrived.messages for call in message.calls}
    for call in sent:
        other = by_id.get(call.id)
        if call.parsed is None and call.arguments and api is Api.ANTHROPIC:
            yield Disparity("request.arguments", Kind.INEXPRESSIBLE, "arguments that are no object", call.arguments)
        elif other is None:
            continue
        elif call.type != other.type:
            # The call of a tool that became a function must become a function's call too.
            kind = Kind.UNCOMPARED if any(tool.name == other.name for tool in arrived.tools) else Kind.CHANGED
            yield Disparity("request.tool_kind", kind, f"a {call.type} call as another", call.type, other.type)
        elif call.name != other.name:
            yield Disparity("request.tool_round", Kind.CHANGED, "a call's name", call.name, other.name)
        elif not same_arguments(call, other):
            yield Disparity("request.arguments", Kind.CHANGED, "", call.arguments, other.arguments)


def _of_names(sent: Prompt, arrived: Prompt, api: Api | None) -> Iterator[Disparity]:
    old, new = (Counter(each.name for each in prompt.messages if each.name) for prompt in (sent, arrived))
    for name in old - new:
        yield Disparity("request.name", Kind.LOST if api is Api.CHAT else Kind.INEXPRESSIBLE, "name", name)
    for name in new - old:
        yield Disparity("request.name", Kind.INVENTED, "name", None, name, is_minor=True)


def _parts_a_round(prompt: Prompt) -> bool:
    """Chat Completions refuses any message between a call and its result."""
    answered, waiting = {message.call_id for message in prompt.messages}, set[str]()
    for message in prompt.messages:
        if waiting and message.role != "tool":
            return True
        waiting = (waiting - {message.call_id}) | ({call.id for call in message.calls} & answered)
    return False


def _parts(prompt: Prompt, ids: dict[str, str]) -> list[_Element]:
    """Blank texts are left out, since some APIs refuse them. Results are tied to calls by id, and not by order."""
    messages = [Message("system", prompt.instructions)]
    for are_results, run in groupby(prompt.messages, lambda message: message.role == "tool"):
        messages += sorted(run, key=lambda each: ids.get(each.call_id, each.call_id) if are_results else "")
    parts = []
    for number, message in enumerate(messages):
        role, answers = "system" if message.role in INSTRUCTING else message.role, message.call_id
        # A result that kept the id which its call lost answers nothing.
        answers = ids.get(answers, f"{answers} (no such call)" if answers in ids.values() else answers)
        values = [("result", answers)] if role == "tool" else []
        values += [(each.kind, each.data) if isinstance(each, Media) else ("text", each) for each in message.parts]
        values += [("call", ids.get(call.id, call.id)) for call in message.calls]
        parts += [
            _Element(kind, role, value, answers, number, message.role)
            for kind, value in values
            if kind != "text" or value.strip()
        ]
    return parts


class _Alignment:
    """Finds each part that was sent among those that arrived. The surest matches are made first."""

    def __init__(self, sent: list[_Element], arrived: list[_Element], api: Api | None) -> None:
        self.sent, self.arrived, self.api = sent, arrived, api
        self.places: dict[int, tuple[int, int]] = {}
        """For a sent part, the part in which it arrived and its offset there."""
        self.left = [part.value or "?" for part in arrived]
        """What nothing that was sent accounts for."""
        for block in SequenceMatcher(None, sent, arrived, autojunk=False).get_matching_blocks():
            for step in range(block.size):
                self._take(block.a + step, block.b + step)
        for at_home in (True, False):
            for old in sorted(self._missing(), key=lambda old: -len(sent[old].value)):
                self._search(old, at_home)

    def differences(self, failed: Collection[str], may_instruct: bool) -> Iterator[Disparity]:
        for old in self._missing():
            yield from self._of_missing(old)
        yield from self._of_order()
        for call in failed:
            yield from self._of_error_flag(call)
        # What goes into another role needs words that say so, and Anthropic refuses a system prompt alone.
        needs_words = any(self.sent[old].home != self.arrived[new].home for old, (new, _) in self.places.items()) or (
            self.api is Api.ANTHROPIC and all(part.role == "system" for part in self.sent)
        )
        for new in self._spare():
            part, sources = self.arrived[new], [self.sent[old] for old, (at, _) in self.places.items() if at == new]
            if needs_words and part.kind == "text":
                continue
            if sources:
                yield Disparity(part.subject, Kind.CHANGED, sources[0].name, sources[0].shown, part.shown)
            elif part.kind == "result" and part in self.sent:
                yield Disparity(part.subject, Kind.CHANGED, "one result as several", part.shown, [part.shown] * 2)
            else:
                # A gateway may need a filler between turns, which has no sentence to tell the model.
                is_filler = part.role != "system" and len(part.value.split()) <= _LONGEST_FILLER
                is_minor = part.kind == "text" and (is_filler or may_instruct)
                yield Disparity(part.subject, Kind.INVENTED, part.name, None, part.shown, is_minor)

    def _missing(self) -> list[int]:
        return [old for old in range(len(self.sent)) if old not in self.places]

    def _spare(self) -> list[int]:
        return [new for new, left in enumerate(self.left) if left.replace(_USED, "").strip()]

    def _take(self, old: int, new: int, offset: int = 0, length: int | None = None) -> None:
        left = self.left[new]
        end = len(left) if length is None else offset + length
        self.places[old], self.left[new] = (new, offset), left[:offset] + _USED * (end - offset) + left[end:]

    def _search(self, old: int, at_home: bool) -> None:
        part = self.sent[old]
        for new, other in enumerate(self.arrived):
            if other.kind != part.kind or (other.home == part.home) != at_home:
                continue
            if part.kind != "text" and self.left[new] == part.value:
                return self._take(old, new)
            is_telling = part.kind == "text" and (at_home or len(part.value) >= _TELLING_LENGTH)
            if is_telling and (offset := self.left[new].find(part.value)) >= 0:
                return self._take(old, new, offset, len(part.value))
        return None

    def _of_missing(self, old: int) -> Iterator[Disparity]:
        part, spare = self.sent[old], self._spare()
        unlike = [new for new in spare if self.arrived[new].kind != part.kind]
        alike = [new for new in spare if (self.arrived[new].kind, self.arrived[new].home) == (part.kind, part.home)]
        payload = part.value.rpartition(",")[2]
        is_media = part.kind in ("image", "audio", "file") and len(payload) >= _TELLING_LENGTH
        if is_media and (holders := [new for new in unlike if payload in self.arrived[new].value]):
            self.left[holders[0]], holder = "", self.arrived[holders[0]]
            yield Disparity(part.subject, Kind.CHANGED, f"{part.kind} as {holder.kind}", part.shown, holder.shown)
        elif part.kind == "text" and (pieces := self._pieces_of(part, alike)):
            for new in reversed(pieces):
                self._take(old, new)
            if len({self.arrived[new].message for new in pieces}) > 1:
                after = [self.arrived[new].shown for new in pieces]
                yield Disparity(part.subject, Kind.CHANGED, f"{part.name} as several messages", part.shown, after)
        elif alike:
            new = max(alike, key=lambda new: SequenceMatcher(None, part.value[:200], self.left[new][:200]).ratio())
            self.left[new] = ""
            yield Disparity(part.subject, Kind.CHANGED, part.name, part.shown, self.arrived[new].shown)
        elif part.kind == "audio" and self.api is not Api.CHAT:
            yield Disparity(part.subject, Kind.INEXPRESSIBLE, part.name, part.shown)
        elif not (part.answers and part.kind != "result" and self._is_result_missing(part)):
            yield Disparity(part.subject, Kind.LOST, part.name, part.shown)

    def _is_result_missing(self, part: _Element) -> bool:
        return not any(other.answers == part.answers for other in self.arrived)

    def _pieces_of(self, part: _Element, candidates: list[int]) -> list[int]:
        """The texts in a row that add up to this one."""
        wanted = "".join(part.value.split())
        for first in range(len(candidates)):
            joined = ""
            for last in range(first, len(candidates)):
                joined += "".join(self.left[candidates[last]].split())
                if joined == wanted and last > first:
                    return candidates[first : last + 1]
                if not wanted.startswith(joined):
                    break
        return []

    def _is_moved_out_of_result(self, old: int) -> bool:
        """A result in Chat Completions holds only text, so its image rightly goes into a user message."""
        part, other = self.sent[old], self.arrived[self.places[old][0]]
        return self.api is Api.CHAT and part.subject == "request.result_media" and other.role == "user"

    def _is_inside_a_round(self, old: int) -> bool:
        """Only Responses allows a text between a call and its result, so in the other APIs it must move."""
        made = {part.value for part in self.sent[:old] if part.kind == "call"}
        is_open = any(part.kind == "result" and part.value in made for part in self.sent[old:])
        return is_open and self.sent[old].kind == "text" and self.sent[old].role != "tool"

    def _of_order(self) -> Iterator[Disparity]:
        placed = []
        for old in sorted(self.places):
            part, other = self.sent[old], self.arrived[self.places[old][0]]
            if other.home == part.home:
                placed.append(old)
            elif not self._is_moved_out_of_result(old):
                name = f"{part.name} as {other.written_role}"
                yield Disparity(part.subject, Kind.MOVED, name, part.shown, other.shown)
        if self.api is not Api.RESPONSES:
            placed = [old for old in placed if not self._is_inside_a_round(old)]
        turns = [old for old in placed if self.sent[old].role != "system"]
        # An instruction that was hoisted has moved, and not all the turns that it passed.
        for group, others in ((turns, turns), ([old for old in placed if old not in turns], placed)):
            for old in reversed(group):
                if any((other < old) != (self.places[other] < self.places[old]) for other in others):
                    orders = others, sorted(others, key=self.places.__getitem__)
                    before, after = ([self.sent[each].name for each in order] for order in orders)
                    subject = "request.order" if group is turns else "request.system"
                    yield Disparity(subject, Kind.MOVED, self.sent[old].name, before, after)
                    break

    def _of_error_flag(self, call: str) -> Iterator[Disparity]:
        """Where an API has no flag, the result's text can say that the tool failed."""
        own = [new for new, part in enumerate(self.arrived) if part.answers == call]
        if told := [new for new in own if _says_failure(self.left[new].lower())]:
            self.left[told[0]] = ""
        elif own:
            texts = [self.arrived[new].shown for new in own[1:]]
            yield Disparity("request.is_error", Kind.LOST, "is_error", {"is_error": True}, texts)


def _says_failure(text: str) -> bool:
    return bool(_FAILURE.search(text)) and not _DENIAL.search(text)
