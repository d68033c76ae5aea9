"""Whether two runs' answers to the fixed questions differ by more than noise and chance give.

benchmarks/models.py measures how often these thresholds raise an alarm, and what they see.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from random import Random
from statistics import fmean

from wirecheck.diff.likeness import Likeness, Method, ModelComparison
from wirecheck.probes.witness.answers import GREEDY_REPEATS, QUESTIONS, Answers, Chances, Way, chance_of, shift

Texts = Mapping[str, Sequence[str]]
"""The answers to each question."""

_LEAST_SHIFT = 0.08
"""Below this lies what other hardware, or another date in a template, can do."""
_MARGIN_OVER_NOISE = 2
_FAR, _FEWEST_FAR = 0.25, 2
_FEWEST_QUESTIONS = 3
_DRAWS, _MOST_AS_EXTREME = 3_000, 5
"""Chance then raises an alarm 1 time in 500."""
_STRAY = 0.05
"""The share of samples that may miss another server's likeliest tokens without any blame."""
_OPENING = 5
"""The characters of a first word that even the lowest limit leaves."""
_SEVERAL_WORDS = "several words"
_NEW_WORD = "\0"


def compare_answers(old: Answers, new: Answers) -> ModelComparison:
    """Each side has steady logprobs, or samples. A kind of request is compared only with the same kind."""
    main = Way.STREAMED if Way.UNSTREAMED not in new.by_way else Way.UNSTREAMED
    found = replace(_compare_main(old, new), ways=(main,))
    if found.state is not Likeness.NO_DIFFERENCE_SEEN or found.method is not Method.LOGPROBS:
        return found
    for way in Way:
        if way is not main and way in old.by_way and way in new.by_way:
            other = _by_likeliest(old, new) if way is Way.WITHOUT_LOGPROBS else _by_single_replies(old, new, way)
            if other and other.state is Likeness.DIFFERS:
                return replace(other, ways=(way,), is_partial=True)
            if other:
                detectable = max(found.detectable or 0, other.detectable or 0)
                found = replace(found, ways=(*found.ways, way), detectable=detectable)
    return found


def _by_single_replies(old: Answers, new: Answers, way: Way) -> ModelComparison | None:
    """One reply on each side is less sure than two, so the noise counts double."""
    before, after = old.by_way[way].chances, new.by_way[way].chances
    shifts = [shift(before[each][0], after[each][0]) for each in QUESTIONS if before[each] and after[each]]
    if len(shifts) < _FEWEST_QUESTIONS:
        return None
    return _held_to_noise(fmean(shifts), old.noise + new.noise)


def _by_likeliest(old: Answers, new: Answers) -> ModelComparison | None:
    """The reference shows for which questions temperature 0 gives the likeliest token, as a penalty may prevent."""
    known = [_gives_likeliest(new, question) for question in QUESTIONS if _gives_likeliest(old, question)]
    if known.count(False) >= _FEWEST_FAR:
        return ModelComparison(Likeness.DIFFERS, Method.LIKELIEST, known.count(False) / len(QUESTIONS))
    if known.count(True) >= _FEWEST_QUESTIONS:
        return ModelComparison(Likeness.NO_DIFFERENCE_SEEN, Method.LIKELIEST)
    return None


def _gives_likeliest(answers: Answers, question: str) -> bool | None:
    """None where the answers are missing, or look sampled."""
    texts = answers.by_way[Way.WITHOUT_LOGPROBS].texts[question]
    if texts and all(answers.is_likeliest(question, text) for text in texts):
        return True
    return False if len(texts) >= GREEDY_REPEATS and len({_traits(text)[0] for text in texts}) == 1 else None


def _compare_main(old: Answers, new: Answers) -> ModelComparison:
    if old.has_steady_logprobs and new.has_steady_logprobs:
        return _by_logprobs(old, new)
    if old.has_steady_logprobs and new.has_logprobs and (partly := _partly_far(old, new)):
        return partly
    if old.has_steady_logprobs:
        return _by_samples(_unlikely_under(old), new.texts, Method.SAMPLES_AND_LOGPROBS)
    if new.has_steady_logprobs:
        return _by_samples(_unlikely_under(new), old.texts, Method.SAMPLES_AND_LOGPROBS)
    if len({text for side in (old, new) for texts in side.texts.values() for text in texts}) == 1:
        return ModelComparison(Likeness.NOT_COMPARED, why_not="both runs got the same text for every question")
    return _by_samples(lambda texts: _are_apart(old.texts, texts), new.texts, Method.SAMPLES)


def _by_logprobs(old: Answers, new: Answers) -> ModelComparison:
    pairs = (product(old.chances[question], new.chances[question]) for question in QUESTIONS)
    seen = fmean(fmean(shift(*pair) for pair in each) for each in pairs)
    return _held_to_noise(seen, (old.noise + new.noise) / 2)


def _held_to_noise(seen: float, noise: float) -> ModelComparison:
    allowed = _LEAST_SHIFT + _MARGIN_OVER_NOISE * noise
    state = Likeness.DIFFERS if seen > allowed else Likeness.NO_DIFFERENCE_SEEN
    return ModelComparison(state, Method.LOGPROBS, round(seen, 3), round(allowed + noise, 3))


def _partly_far(old: Answers, new: Answers) -> ModelComparison | None:
    """A server may give only some requests to another model."""
    shifts = [
        min(shift(before, after) for before in old.chances[question])
        for question in QUESTIONS
        for after in new.chances[question]
    ]
    far = sum(each > _FAR + 2 * _MARGIN_OVER_NOISE * old.noise for each in shifts)
    # Where none is near, the logprobs may be made up, and the samples decide.
    near = sum(each < _LEAST_SHIFT for each in shifts)
    if min(far, near) < _FEWEST_FAR:
        return None
    return ModelComparison(Likeness.DIFFERS, Method.SOME_LOGPROBS, round(far / len(shifts), 3))


def _by_samples(differs: Callable[[Texts], bool], texts: Texts, method: Method) -> ModelComparison:
    """What could have been seen is found by trial: ever more of the answers are replaced with one new word."""
    if differs(texts):
        return ModelComparison(Likeness.DIFFERS, method)
    most = max(map(len, texts.values()))
    for count in range(1, most + 1):
        if differs({question: [*each[count:], *[_NEW_WORD] * len(each[:count])] for question, each in texts.items()}):
            # A real change strikes more answers or fewer by chance. One more covers that about 9 times of 10.
            detectable = round(min(1.0, (count + 1) / most), 3)
            return ModelComparison(Likeness.NO_DIFFERENCE_SEEN, method, detectable=detectable)
    return ModelComparison(Likeness.NOT_COMPARED, why_not="the answers vary too much to show any change")


def _are_apart(old: Texts, new: Texts) -> bool:
    """A permutation test, within each question."""
    pools = [[_traits(text) for text in (*old[question], *new[question])] for question in QUESTIONS]
    sizes, random = [len(old[question]) for question in QUESTIONS], Random(0)

    def distance() -> float:
        return sum(_distance(pool[:size], pool[size:]) for pool, size in zip(pools, sizes, strict=True))

    def shuffled_distance() -> float:
        for pool in pools:
            random.shuffle(pool)
        return distance()

    return _is_beyond_chance(distance(), shuffled_distance)


def _traits(text: str) -> tuple[str, ...]:
    first, *others = text.split()
    opening = first.rstrip(".,!")[:_OPENING]
    return (opening, _SEVERAL_WORDS) if others else (opening,)


def _distance(one: Sequence[tuple[str, ...]], other: Sequence[tuple[str, ...]]) -> float:
    gaps: dict[str, float] = {}
    for side, weight in ((one, 1 / len(one)), (other, -1 / len(other))):
        for traits in side:
            for trait in traits:
                gaps[trait] = gaps.get(trait, 0.0) + weight
    return sum(gap * gap for gap in gaps.values())


def _unlikely_under(scored: Answers) -> Callable[[Texts], bool]:
    """Only answers that are too unlikely count. A server's own top_k or min_p makes them likelier."""
    chances = {question: scored.chances[question][0] for question in QUESTIONS}

    def are_unlikely(texts: Texts) -> bool:
        random, sizes = Random(0), Counter({question: len(texts[question]) for question in QUESTIONS})
        seen = sum(chance_of(text, chances[question]) for question in QUESTIONS for text in texts[question])
        return _is_beyond_chance(-seen, lambda: -sum(_drawn(chances[each], random) for each in sizes.elements()))

    return are_unlikely


def _drawn(chances: Chances, random: Random) -> float:
    """Gives the probability of a token that is drawn at random, or 0 for one that is not listed."""
    point = random.random() / (1 - _STRAY)
    for chance in chances.values():
        point -= chance
        if point < 0:
            return chance
    return 0.0


def _is_beyond_chance(seen: float, by_chance: Callable[[], float]) -> bool:
    as_extreme = 0
    for _ in range(_DRAWS):
        if by_chance() >= seen - 1e-9:
            as_extreme += 1
        if as_extreme > _MOST_AS_EXTREME:
            return False
    return True
