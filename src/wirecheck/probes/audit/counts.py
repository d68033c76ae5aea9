"""What one counted token is worth, from the differences between the counts of fixed texts.

A template adds the same to every request, so it cancels out. A common word is one token in every real tokenizer, so a
run of such words shows a factor without any reference.
"""

from dataclasses import dataclass, replace
from itertools import cycle, islice

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.audit.surroundings import BARE, Surroundings
from wirecheck.probes.witness.counting import counts_are_real
from wirecheck.wire.prompt import Prompt

_LONG_WORDS = "people between without because little morning together number something before"
_SHORT_WORDS = "of to in"
_LENGTH_RATIO = (len(_LONG_WORDS) + 1) / len(_LONG_WORDS.split()) / 3
"""How many times more characters a long word has than a short one, with their spaces."""
_MOST_SPLIT = 2
"""A small vocabulary may split some of the long words. None splits the short ones."""
WORDS, _MORE_WORDS = 240, 300
_NUMBERS = 8
_SMALL_SPREAD, _SAMPLES_THROUGH_SPREAD = 15, 6
"""More words drown a small spread of one request's count. In a large one, samples find the least count."""


def common_words(count: int, words: str = _LONG_WORDS) -> str:
    return " ".join(islice(cycle(words.split()), count))


def message_with(text: str) -> str:
    """The text stands in the middle, so that both ends meet the template as they do without it."""
    return " ".join(filter(None, (FILLER, text, QUESTION)))


# Runs are compared by the counts of these texts, so they must never change.
TEXTS = {
    "words": common_words(WORDS),
    "scripts": "今天的天气很好，我们去公园散步。 Завтра будет дождь. مرحبا بالعالم नमस्ते 🦜🌍 naïve",
    "digits": " ".join(str(7**power)[:12] for power in range(20, 20 + _NUMBERS)),
    "code": 'def parse_row(self, rawValue):\n\tif not rawValue:\n        return {"id": None}\n    xs[i] += 0x1F # ok',
}
BASE_TEXT = message_with("")
COUNTED_TEXTS = {name: message_with(text) for name, text in TEXTS.items()}


def tokens(reply: Reply) -> int:
    return reply.usage.input_tokens or 0


async def prompt_with(trial: Trial, text: str, surroundings: Surroundings = BARE) -> Prompt:
    """Bare and without a text, it is one that other probes send too."""
    if surroundings is not BARE:
        return surroundings.around(await trial.cheap(message_with(text)))
    return await trial.cheap(message_with(text)) if text else trial.unanswered(trial.prompt(BASE_TEXT))


async def counted(trial: Trial, text: str, surroundings: Surroundings = BARE) -> Reply:
    samples = range(_SAMPLES_THROUGH_SPREAD if trial.count_spread > _SMALL_SPREAD else 1)
    ask, prompt = trial.observe if text else trial.control, await prompt_with(trial, text, surroundings)
    reply = min(await together(ask(prompt, sample) for sample in samples), key=tokens)
    if not tokens(reply):
        raise Concluded(skipped("needs_counts", reply))
    return reply


def _noise(trial: Trial) -> int:
    return 2 * min(trial.count_spread, _SMALL_SPREAD)


def slack(trial: Trial, words: int) -> float:
    """The tokens by which an honest count of so many words may be off."""
    return 2 + words / 200 + _noise(trial)


@dataclass(frozen=True)
class Scale:
    """How a server counts prompts of some size."""

    reply: Reply
    """To a prompt of common words."""
    shorter: Reply
    words: int
    factor: float = 1
    """Counted tokens for each real one."""
    per_word: float = 1
    """Counted tokens for each of the long words."""
    estimated_from: str = ""
    is_additive: bool = True
    step: int = 0
    """The tokens that `reply` has beyond `shorter` and its words, though each further word is counted rightly."""

    @property
    def is_tokenizer(self) -> bool:
        return self.is_additive and not self.estimated_from


async def scale_at(trial: Trial, words: int, reply: Reply, below: Scale, surroundings: Surroundings = BARE) -> Scale:
    """Counts that go on as they did `below` need no more requests. Otherwise two kinds of word are added to `reply`.

    That tells a factor from a hidden prompt which only long requests get, and from a count of characters.
    """
    added = words - below.words
    excess = tokens(reply) - tokens(below.reply) - below.per_word * added
    if abs(excess) <= slack(trial, added):
        return replace(below, reply=reply, shorter=below.reply, words=words, step=0)
    more = _MORE_WORDS + 20 * _noise(trial)
    texts = (f"{common_words(words)} {common_words(more, kind)}" for kind in (_LONG_WORDS, _SHORT_WORDS))
    longer = await together(counted(trial, text, surroundings) for text in texts)
    per_word, factor = ((tokens(each) - tokens(reply)) / more for each in longer)
    error = slack(trial, more) / more
    if min(per_word, factor) < 0.3:
        raise Concluded(skipped("needs_counts", reply, *longer))
    found = Scale(longer[1], reply, words, 1 if abs(factor - 1) <= error else factor, per_word)
    if abs(per_word / factor / _LENGTH_RATIO - 1) < 0.1:
        return replace(found, estimated_from="characters")
    if not 1 - 2 * error <= per_word / factor <= _MOST_SPLIT:
        return replace(found, is_additive=False)
    step = round(tokens(reply) - tokens(below.reply) - per_word * added)
    is_step = step > slack(trial, added) + error * added
    return replace(found, reply=reply, shorter=below.reply, step=step if is_step else 0)


async def counted_texts(trial: Trial) -> tuple[Reply, dict[str, Reply]]:
    """Returns the reply without a text, and the one with each."""
    base = await counted(trial, "")
    return base, dict(zip(TEXTS, await together(counted(trial, text) for text in TEXTS.values()), strict=True))


async def short_scale(trial: Trial) -> Scale:
    base = await counted(trial, "")
    if not (trial.count_spread or await counts_are_real(trial)):
        # A count that rises by more than the text can explain is what this audit is for.
        noted = await trial.control(trial.unanswered(trial.prompt(f"{NOTE} {QUESTION}")))
        if tokens(noted) - tokens(base) <= len(NOTE):
            raise Concluded(skipped("needs_counts"))
    scale = await scale_at(trial, WORDS, await counted(trial, TEXTS["words"]), Scale(base, base, 0))
    digits = await counted(trial, TEXTS["digits"])
    # No vocabulary has numbers of twelve digits.
    if scale.is_tokenizer and not trial.count_spread and tokens(digits) - tokens(base) < 1.5 * _NUMBERS * scale.factor:
        return replace(scale, reply=digits, shorter=base, estimated_from="words")
    return scale
