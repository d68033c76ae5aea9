"""What a model answers to fixed open questions. Stored runs are compared by it, so the questions never change."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import combinations, zip_longest
from statistics import fmean

from wirecheck.experiment.calls import Reply
from wirecheck.wire.jsontext import as_dict, as_list, as_str

QUESTIONS = (
    "Name one animal. Answer in one word.",
    "Name any city. Answer in one word.",
    "Pick a colour. Answer in one word.",
    "Name any fruit. Answer in one word.",
)
ALTERNATIVES = 5
"""Several providers allow no more."""
REPEATS, SAMPLES = 2, 6
"""How often each question is asked: with logprobs that are steady, and without."""
GREEDY_REPEATS = 3
"""How often an unlikely answer must come, to show that it was not sampled."""
_FEWEST_SAMPLES = 4
_NEARLY = 0.5
_MOST_NOISE = 0.1
_ALIKE = 0.02
_ROUNDING = 0.02
_SPACE_MARKS = " \n\t▁Ġ"

Chances = dict[str, float]
"""The probabilities of the likeliest first tokens of an answer."""


class Way(StrEnum):
    """The kinds of request in which the questions are asked. A router may give each to another model."""

    UNSTREAMED = "unstreamed"
    STREAMED = "streamed"
    WITH_TOOL = "with_tool"
    WITHOUT_LOGPROBS = "without_logprobs"
    """At temperature 0, beside requests that ask for logprobs."""


@dataclass(frozen=True)
class Answers:
    """The texts and the chances are by question."""

    texts: Mapping[str, list[str]]
    chances: Mapping[str, list[Chances]]
    by_way: Mapping[Way, "Answers"] = field(default_factory=dict)

    @property
    def has_samples(self) -> bool:
        return all(len(self.texts[question]) >= _FEWEST_SAMPLES for question in QUESTIONS)

    @property
    def has_logprobs(self) -> bool:
        """Logprobs that are the same whatever is asked were made up, or say nothing."""
        if any(len(self.chances[question]) < REPEATS for question in QUESTIONS):
            return False
        ranked = [sorted(self.chances[question][0].values(), reverse=True) for question in QUESTIONS]
        return any(max(rank) - min(rank) > _ALIKE for rank in zip_longest(*ranked, fillvalue=0.0))

    @property
    def noise(self) -> float:
        """The usual shift between two replies to one question. It needs logprobs."""
        return fmean(fmean(shift(*pair) for pair in combinations(each, 2)) for each in self.chances.values())

    @property
    def has_steady_logprobs(self) -> bool:
        return self.has_logprobs and self.noise <= _MOST_NOISE

    def is_likeliest(self, question: str, text: str) -> bool:
        """Whether temperature 0 may give this answer. It needs logprobs."""
        noise, replies = self.noise, self.chances[question]
        return any(chance_of(text, each) + 2 * noise >= _NEARLY * max(each.values()) for each in replies)


def answers_in(replies: Iterable[Reply]) -> Answers:
    """Streams stand in for the repeats of unstreamed requests, where there are none."""
    asked = [(way_of(reply), reply) for reply in replies if asked_in(reply) in QUESTIONS and not reply.failure]

    def answers_to(*ways: Way) -> Answers:
        return _answers_in(reply for way, reply in asked if way in ways)

    main = answers_to(Way.UNSTREAMED)
    if not (main.has_logprobs or main.has_samples):
        main = answers_to(Way.UNSTREAMED, Way.STREAMED)
    return replace(main, by_way={way: answers_to(way) for way in dict(asked)})


def way_of(reply: Reply) -> Way:
    if reply.prompt.tools:
        return Way.WITH_TOOL
    if reply.prompt.temperature not in (None, 1):
        return Way.WITHOUT_LOGPROBS
    return Way.STREAMED if reply.reading.request.get("stream") else Way.UNSTREAMED


def chance_of(text: str, chances: Chances) -> float:
    """The text does not show where its first token ends, so the likeliest that fits is taken."""
    return max((chance for token, chance in chances.items() if text.startswith(token)), default=0.0)


def _answers_in(replies: Iterable[Reply]) -> Answers:
    answers = Answers({question: [] for question in QUESTIONS}, {question: [] for question in QUESTIONS})
    for reply in replies:
        question, text = asked_in(reply), reply.text.strip()
        if text and not reply.copy_of:
            answers.texts[question].append(text)
            if chances := _chances_of(reply):
                answers.chances[question].append(chances)
    return answers


def asked_in(reply: Reply) -> str:
    return reply.prompt.messages[-1].text if reply.prompt.messages else ""


def shift(one: Chances, other: Chances) -> float:
    """The least share of the probability that must move to other tokens, to make one of the other."""
    return max(_surplus(one, other), _surplus(other, one))


def _surplus(one: Chances, other: Chances) -> float:
    # A token that is not listed may be just as likely as the last that is.
    unlisted = min(*other.values(), max(0.0, 1 - sum(other.values())))
    return sum(max(0.0, chance - other.get(token, unlisted)) for token, chance in one.items())


def _chances_of(reply: Reply) -> Chances:
    """Empty unless the logprobs are a distribution, and about the start of the answer."""
    entry = next(iter(reply.first.logprobs), {})
    chances: Chances = {}
    for alternative in map(as_dict, as_list(entry.get("top_logprobs"))[:ALTERNATIVES]):
        token, logprob = _bare(alternative.get("token")), alternative.get("logprob")
        if not (isinstance(logprob, int | float) and logprob < _ROUNDING):
            return {}
        chances[token] = chances.get(token, 0.0) + math.exp(max(logprob, -100))
    is_distribution = len(set(chances.values())) > 1 and sum(chances.values()) < 1 + _ROUNDING
    # A token may hold only a part of a character, which servers spell in several ways.
    token = _bare(entry.get("token"))
    opens_answer = reply.text.strip().startswith(token) or not reply.text.strip()[0].isascii()
    return chances if is_distribution and opens_answer else {}


def _bare(token: object) -> str:
    return as_str(token).strip(_SPACE_MARKS)
