"""The comparison of two fingerprints, in words. They say what was seen, and never which model it is."""

import math

from wirecheck.diff.likeness import CountChange, CountComparison, Likeness, Method, ModelComparison
from wirecheck.wire.text import counted


def likeness_in_words(model: ModelComparison, counts: CountComparison) -> list[tuple[Likeness, str]]:
    if model.why_not and model.why_not == counts.why_not:
        return [(model.state, f"The model and the input counts were not compared, since {model.why_not}.")]
    return [(model.state, model_in_words(model, counts)), (counts.state, counts_in_words(counts))]


def model_in_words(found: ModelComparison, counts: CountComparison) -> str:
    if found.state is Likeness.NOT_COMPARED:
        return f"The model was not compared, since {found.why_not}."
    if found.state is Likeness.DIFFERS:
        if counts.change is CountChange.BASE:
            causes = "The prompt has another size too, and that alone can do this."
        elif found.method in (Method.SAMPLES, Method.SAMPLES_AND_LOGPROBS):
            causes = "Other weights or another prompt can do this, and so can other sampling defaults."
        else:
            causes = "Other weights or another prompt can do this, and so can other hardware or batching."
        return f"The model differs from this reference: {_seen(found)}. {causes}"
    # It is rounded up, so that it promises no more than was measured.
    least = f"{math.ceil(round(100 * (found.detectable or 1), 1))}%"
    if found.method is Method.LOGPROBS:
        return (
            "No difference was seen in the model, by its logprobs. "
            f"A shift of {least} of the first token's probability would have been seen."
        )
    return (
        "No difference was seen in the model, by sampled answers. "
        f"Only a large change would have been seen, such as a new word in {least} of the answers."
    )


def _seen(found: ModelComparison) -> str:
    if found.method is Method.LOGPROBS:
        return f"for fixed questions, {found.seen:.0%} of the first token's probability has moved to other tokens"
    if found.method is Method.SOME_LOGPROBS:
        return f"in {found.seen:.0%} of the replies to fixed questions, the logprobs are far from the reference's"
    if found.method is Method.SAMPLES:
        return "the sampled answers to fixed questions are further apart than chance gives, but for 1 time in 500"
    return "one run's sampled answers to fixed questions are too unlikely under the other's logprobs"


def counts_in_words(found: CountComparison) -> str:
    if found.state is Likeness.NOT_COMPARED:
        return f"The input counts were not compared, since {found.why_not}."
    if found.state is Likeness.NO_DIFFERENCE_SEEN:
        least = math.ceil(100 * (found.detectable or 1))
        return f"No difference was seen in the input counts of short texts. Padding of {least}% would have been seen."
    opening, added = "The input counts differ from this reference", found.added or 0
    size = f"each prompt has {counted(abs(added), 'token')} {'more' if added > 0 else 'fewer'}"
    if found.change is CountChange.BASE:
        return f"{opening}: {size}, as with another template or a hidden prompt. The texts themselves count the same."
    if found.change is CountChange.TOKENIZER:
        return (
            f"{opening}: the fixed texts are split in another way, as by another tokenizer or an estimate. "
            f"Together they count {found.factor:.2f} times as much."
        )
    factor = f"{opening}: every fixed text counts {found.factor:.2f} times as much, which a tokenizer does not explain."
    return f"{factor} Beside that, {size}." if abs(added) > 2 else factor
