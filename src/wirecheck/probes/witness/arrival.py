"""The one test of whether the parts of a request reach the model, and reach it whole.

A part is sent in two versions, plain and marked. What the mark adds to the input count is measured once, in a lone user
message. If marking some parts adds just that for each, all have arrived. If it adds less, halving finds the first that
has not. A count that merely rose proves nothing: it must rise by what the marks weigh.

For a text, the marks stand at its very start, in its middle and at its very end. They are as long as the words that
they replace, so both versions have the same size, and a server cuts both at the same place.
A text that is not ours gets its marks around it. For a probe, the mark is the note, and its plain version the filler.
"""

from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Generic, NamedTuple, TypeVar

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, inconclusive

Part = TypeVar("Part", bound=Hashable)


class TextEnd(StrEnum):
    START = "start"
    MIDDLE = "middle"
    END = "end"


ALL_ENDS = frozenset(TextEnd)

# Tokenizers split digits from letters. So each character of a mark is a token, and a text that begins with a digit
# and ends with a letter weighs the same whatever a template puts around it.
_OPENING, _MARKED_OPENING = "{} should", "1a2b3c4d5"
_CLOSING, _MARKED_CLOSING = " it should", " e6f7g8h9i"
SHORTEST = len(_MARKED_OPENING + _MARKED_CLOSING)
HAS_A_MIDDLE = 200
"""The least size of a text that has a mark in its middle."""
_BEFORE, _AFTER = "1a2b3c4d" * 3, "6f7g8h9i" * 3
AROUND = len(_BEFORE + _AFTER)
"""The characters that marks add to a text that is not ours. So they also move a count that is guessed from sizes."""
JOINTS = 2
"""Tokens by which two renderings of one text may differ where it meets the template."""
LEAST_WEIGHT = 6
_SAMPLE_SIZE = 500
_MOST_REQUESTS = 40
# The commonest words: each is one token in any vocabulary, and none invites a tool.
_SENTENCE = " and then there was some of that which they had been with when we were there"
_CYRILLIC = " некоторое время потому говорили которые человека"
_JAPANESE = " そして私たちがそこにいたときには彼らも同じことをしていましたが何も言いませんでした"


def prose(size: int, wide: float = 0) -> str:
    """Returns so many characters, with `wide` further bytes for each in UTF-8.

    Dots stand for a word that does not fit, since half of it is a rare one.
    """
    sentence = _CYRILLIC if wide <= _wideness(_CYRILLIC) else _JAPANESE
    foreign = min(size, round(size * wide / _wideness(sentence)))
    opening = _repeated(sentence, foreign) if foreign > 1 else ""
    words = _repeated(_SENTENCE, max(0, size - len(opening)) + 1)
    return (opening + words.rpartition(" ")[0]).ljust(size, ".")


def _wideness(text: str) -> float:
    return len(text.encode()) / len(text) - 1


def _repeated(sentence: str, size: int) -> str:
    return (sentence * (size // len(sentence) + 1))[:size]


def marked_text(
    size: int, marks: Collection[TextEnd] = (), first: str = "", last: str = "", number: int = 34, wide: float = 0
) -> str:
    """`first` and `last` are sentences to put at its ends, inside the marks. `number` has two digits."""
    plain = _OPENING.format(number)
    opening = (_MARKED_OPENING if TextEnd.START in marks else plain) + (f". {first}" if first else "")
    closing = (f". {last}" if last else "") + (_MARKED_CLOSING if TextEnd.END in marks else _CLOSING)
    middle = ""
    if size >= HAS_A_MIDDLE:
        middle = f" {_MARKED_OPENING}{_MARKED_CLOSING}" if TextEnd.MIDDLE in marks else f" {plain}{_CLOSING}"
    rest = size - len(opening + middle + closing)
    before = rest // 2 if middle else rest
    wide *= size / max(1, rest)
    return opening + prose(before, wide) + middle + prose(rest - before, wide) + closing


def between_marks(text: str, marks: Collection[TextEnd] = ()) -> str:
    """Both versions meet the text and the template with the same kinds of character, so that the joints cancel."""
    before = _BEFORE if TextEnd.START in marks else ""
    after = _AFTER if TextEnd.END in marks else ""
    return f"{before}5 {text} e{after}"


class Arrival(Enum):
    """What a count shows of some marks."""

    WHOLE = auto()
    CUT = auto()
    """A part arrived, or something lighter in its place."""
    LOST = auto()
    OTHER = auto()
    """Something heavier arrived, which may or may not hold the marks."""

    @property
    def falls_short(self) -> bool:
        return self in (Arrival.CUT, Arrival.LOST)


def arrival_of(added: int, expected: int, slack: int = JOINTS) -> Arrival:
    if abs(added - expected) <= slack:
        return Arrival.WHOLE
    if added > expected:
        return Arrival.OTHER
    return Arrival.LOST if added <= JOINTS else Arrival.CUT


def whole_marks(added: int, each: int) -> int:
    """Returns how many marks of one weight fit in what was added."""
    nearest = max(0, round(added / each))
    is_cut = arrival_of(added, nearest * each, _slack_for(nearest, each)).falls_short
    return max(0, nearest - 1) if is_cut else nearest


def arrival_of_marks(added: int, marks: int, each: int) -> Arrival:
    """Judges marks of one weight. A template may write a text twice, so further whole marks do no harm."""
    marks = max(marks, whole_marks(added, each))
    return arrival_of(added, marks * each, _slack_for(marks, each))


def _slack_for(marks: int, each: int) -> int:
    return min(JOINTS + marks - 1, each // 2)


def gain(reply: Reply, plain: Reply, expected: int) -> int:
    """Returns how many more input tokens the first has. Some servers leave what they had cached out of the count."""
    counted = (reply.usage.input_tokens or 0) - (plain.usage.input_tokens or 0)
    cached = (reply.usage.cached_tokens or 0) - (plain.usage.cached_tokens or 0)
    return expected if counted + cached == expected else counted


class Weights(NamedTuple):
    """In tokens, on this server."""

    ends: int
    """What the marks at a text's two ends add."""
    middle: int
    character: float
    """Of prose."""


async def weights(ask: Callable[[str, int], Awaitable[Reply]]) -> Weights | None:
    """`ask` sends a text in the plainest way, as a numbered sample. Returns None unless a tokenizer counts."""
    short, again = await ask(marked_text(SHORTEST), 0), await ask(marked_text(SHORTEST), 1)
    if not short.usage.input_tokens or gain(again, short, 0):
        return None
    ends = _added(await ask(marked_text(SHORTEST, ALL_ENDS), 0), short)
    if not LEAST_WEIGHT <= ends <= SHORTEST:
        return None
    long = await ask(marked_text(_SAMPLE_SIZE), 0)
    middle = _added(await ask(marked_text(_SAMPLE_SIZE, [TextEnd.MIDDLE]), 0), long)
    # Where even this text is cut, the marks in it still weigh what they do.
    middle = middle if abs(middle - ends) <= 2 else ends
    return Weights(ends, middle, max(0, _added(long, short)) / (_SAMPLE_SIZE - SHORTEST))


def _added(reply: Reply, plain: Reply) -> int:
    return (reply.usage.input_tokens or 0) - (plain.usage.input_tokens or 0)


class Loss(NamedTuple, Generic[Part]):
    part: Part
    gain: int
    """What its marks added."""
    expected: int
    marked: Reply
    plain: Reply


@dataclass
class ArrivalTest(Generic[Part]):
    ask: Callable[[Collection[Part]], Awaitable[Reply]]
    """Sends the request with these parts marked. The reply must have a count."""
    replies: dict[tuple[Part, ...], Reply] = field(default_factory=dict)

    async def reply(self, parts: Sequence[Part] = ()) -> Reply:
        if (key := tuple(parts)) not in self.replies:
            if len(self.replies) > _MOST_REQUESTS:
                raise Concluded(inconclusive("marks_do_not_add_up", self.replies[()]))
            self.replies[key] = await self.ask(frozenset(parts))
        return self.replies[key]

    async def gain(self, parts: Sequence[Part], expected: int) -> int:
        plain = await self.reply()
        return gain(await self.reply(parts), plain, expected)

    async def first_loss(
        self, parts: Sequence[Part], weight: Callable[[Sequence[Part]], Awaitable[int]], slack: int
    ) -> Loss[Part] | None:
        """`weight` says what marking some parts must add, and `slack` by how many tokens the count may miss that."""
        expected = await weight(parts)
        found = await self.gain(parts, expected)
        arrival = arrival_of(found, expected, slack)
        if arrival is Arrival.WHOLE:
            return None
        if len(parts) == 1:
            loss = Loss(parts[0], found, expected, await self.reply(parts), await self.reply())
            return loss if arrival.falls_short else None
        half = len(parts) // 2
        return await self.first_loss(parts[:half], weight, slack) or await self.first_loss(parts[half:], weight, slack)

    async def losses(self, kinds: Iterable[Sequence[Part]], each: int) -> list[Loss[Part]]:
        """Returns the first part of each kind that is lost, or cut by more than a template's joints can explain."""
        kinds = [kind for kind in kinds if kind]
        every = [part for kind in kinds for part in kind]
        if not every or abs(await self.gain(every, each * len(every)) - each * len(every)) <= 1:
            return []
        found = [await self._first_of_a_kind(kind, each) for kind in kinds]
        return [loss for loss in found if loss]

    async def _first_of_a_kind(self, kind: Sequence[Part], each: int) -> Loss[Part] | None:
        slack = each // 4
        if await self.gain(kind, each * len(kind)) != each * len(kind):
            # Where marks weigh a little otherwise in this place, they do so in all of its kind.
            own = await self.gain([kind[len(kind) // 2]], each)
            each = own if abs(own - each) <= slack else each

        async def weight(parts: Sequence[Part]) -> int:
            return each * len(parts)

        return await self.first_loss(kind, weight, slack)
