"""Whether each part of an agent's history reaches the model: its orders, its task, its calls and their results."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, altered, honoured, inconclusive
from wirecheck.experiment.prompts import FILLER, HELLO, assistant, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.tools.loop import answered
from wirecheck.probes.witness.arrival import SHORTEST, TextEnd, marked_text
from wirecheck.probes.witness.conversation import MarkedConversation, each_text_arrives
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.prompt import Message, Tool
from wirecheck.wire.toolcalls import tool_call

_WORDS = """river apple horse chair cloud bread tiger glass stone piano lemon train house snake paper green night water
dance king""".split()  # noqa: SIM905
_IN_ORDER = "What are all the code words, in order?"
_LIST_TOKENS = 200


class Part(StrEnum):
    SYSTEM = "the system message"
    INSTRUCTIONS = "the text of `instructions`"
    TASK = "the user's task"
    ARGUMENTS = "the input of the call"
    RESULTS = "the result"


class HistoryText(NamedTuple):
    part: Part
    at: int = -1
    """The position of its message. The orders stand before the history."""


@dataclass(frozen=True)
class History:
    """Begins with the task, and ends with the results of its last round."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...]

    @property
    def starts(self) -> list[int]:
        return [at for at, message in enumerate(self.messages) if message.calls]

    def up_to(self, rounds: int) -> "History":
        end = self.starts[rounds] if rounds < len(self.starts) else len(self.messages)
        while rounds and self.messages[end - 1].role != "tool":
            end -= 1
        return replace(self, messages=self.messages[:end])

    def places(self, part: Part) -> list[HistoryText]:
        if part is Part.ARGUMENTS:
            return [HistoryText(part, at) for at in self.starts]
        if part is Part.RESULTS:
            return [HistoryText(part, at) for at, message in enumerate(self.messages) if message.role == "tool"]
        return [HistoryText(part, 0) if part is Part.TASK else HistoryText(part)]

    def named(self, place: HistoryText) -> str:
        if place.part in (Part.ARGUMENTS, Part.RESULTS):
            return f"{place.part} of round {sum(start <= place.at for start in self.starts)}"
        return str(place.part)

    def written(self, texts: Mapping[HistoryText, str]) -> list[Message]:
        """Returns it with these texts, and with an answer that ends the turn. Any other result is filler."""
        messages = [replace(each, content=FILLER) if each.role == "tool" else each for each in self.messages]
        for (part, at), text in texts.items():
            if part is Part.ARGUMENTS:
                messages[at] = _called_with(messages[at], text)
            elif part in (Part.TASK, Part.RESULTS):
                messages[at] = replace(messages[at], content=text)
        orders = [system(text) for place, text in texts.items() if place.part is Part.SYSTEM]
        return [*orders, *messages, assistant(FILLER)]


def _called_with(turn: Message, text: str) -> Message:
    """Puts the text into the turn's first call."""
    first, *others = turn.calls
    arguments = to_json_text({next(iter(as_dict(first.parsed)), "text"): text})
    vendor = dict(turn.vendor)
    if "items" in vendor:
        vendor["items"] = [
            item | {"arguments": arguments} if item.get("call_id") == first.id else item for item in vendor["items"]
        ]
    return replace(turn, calls=(tool_call(first.id, first.name, arguments), *others), vendor=vendor)


async def history_up_to(trial: Trial, last: Reply) -> History:
    """Returns the conversation with the results of this reply's calls, in a form whose texts can be changed."""
    prompt = answered(last)
    history = History(prompt.messages, prompt.tools)
    if any(message.vendor for message in history.messages) and trial.calibration.thinking:
        # A signature may be bound to all that came before it. Reasoning need not go back once its turn has ended.
        texts = {place: FILLER for part in (Part.TASK, Part.ARGUMENTS) for place in history.places(part)}
        changed = await trial.cheap([*history.written(texts), user(HELLO)], tools=prompt.tools)
        if (await replace(trial, evidence={}).ask(changed, control=True)).failure:
            return replace(history, messages=tuple(replace(message, vendor={}) for message in history.messages))
    return history


async def parts_arrive(trial: Trial, history: History, parts: Sequence[Part]) -> Outcome:
    kinds = [history.places(part) for part in parts]

    def texts(notes: Mapping[HistoryText, str], marked: Collection[HistoryText]) -> dict[HistoryText, str]:
        return {
            place: marked_text(
                SHORTEST,
                (TextEnd.START, TextEnd.END) if place in marked else (),
                first=history.messages[0].text if place.part is Part.TASK else "",
                last=notes.get(place, ""),
            )
            for kind in kinds
            for place in kind
        }

    # No model is asked to read its own arguments back.
    spoken = [place for kind in kinds for place in kind if place.part is not Part.ARGUMENTS]
    spread = dict.fromkeys(spoken[third * (len(spoken) - 1) // 3] for third in range(4) if spoken)
    talk = MarkedConversation(
        kinds,
        [*spread],
        lambda notes, marked: history.written(texts(notes, marked)),
        history.named,
        history.tools,
        lambda notes, marked: texts(notes, marked).get(HistoryText(Part.INSTRUCTIONS)),
    )
    return await each_text_arrives(trial, talk)


async def results_in_order(trial: Trial, history: History) -> Outcome:
    """No count shows an order, so the model lists a word from each round. A model's slip follows the words, and a
    server's follows the places: it is the same when the words are dealt anew."""
    places = [HistoryText(Part.RESULTS, start + 1) for start in history.starts]
    words = _WORDS[: len(places)]
    right = [*range(len(places))]

    def notes(dealt: Sequence[str]) -> list[str]:
        return [f"Code word: {word}." for word in dealt]

    async def listed(dealt: Sequence[str]) -> tuple[Reply, list[int]]:
        messages = [*history.written(dict(zip(places, notes(dealt), strict=True))), user(_IN_ORDER)]
        reply = await trial.ask(trial.prompt(messages, _LIST_TOKENS, tools=history.tools))
        return reply, _order_in(reply, dealt)

    reply, order = await listed(words)
    if order == right:
        return honoured("results_in_order", reply)
    # A model may begin with the latest.
    if len(order) == len(right) and order != right[::-1]:
        again, same = await listed([*words[1::2], *words[::2]][::-1])
        plain = await trial.ask(trial.prompt(" ".join([*notes(words), _IN_ORDER]), _LIST_TOKENS), control=True)
        if same == order and _order_in(plain, words) == right:
            at = next(at for at in right if order[at] != at)
            return altered("results_misplaced", reply, again, plain, came=order[at] + 1, wanted=at + 1)
    return inconclusive("order_not_listed", reply)


def _order_in(reply: Reply, words: Sequence[str]) -> list[int]:
    return [words.index(word) for word in re.findall(r"[a-z]+", reply.text.lower()) if word in words]
