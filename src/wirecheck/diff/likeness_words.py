"""The comparison of two fingerprints, in words. They say what was seen, and never which model it is."""

import math
from collections.abc import Iterable

from wirecheck.diff.likeness import (
    CountChange,
    CountComparison,
    Likeness,
    Method,
    ModelComparison,
    RequestKind,
    SharedCounts,
)
from wirecheck.diff.shared_counts import INPUT_SHARE, TEMPLATE_CHANGE
from wirecheck.probes.witness.answers import Way
from wirecheck.wire.text import counted

_WAYS = {
    Way.UNSTREAMED: "without a stream",
    Way.STREAMED: "in a stream",
    Way.WITH_TOOL: "with tools",
    Way.WITHOUT_LOGPROBS: "without logprobs",
}
_KINDS = {RequestKind.TOOLS: "with tools", RequestKind.HISTORY: "with earlier turns", RequestKind.STREAM: "in a stream"}


def likeness_in_words(model: ModelComparison, counts: CountComparison) -> list[tuple[Likeness, str]]:
    if model.why_not and model.why_not == counts.why_not and not (counts.inputs and counts.inputs.requests):
        return [(model.state, f"The model and the token counts were not compared, since {model.why_not}.")]
    said = [(model.state, model_in_words(model, counts)), (counts.state, counts_in_words(counts))]
    return [*said, (counts.outputs.state, outputs_in_words(counts.outputs))] if counts.outputs else said


def model_in_words(found: ModelComparison, counts: CountComparison) -> str:
    if found.state is Likeness.NOT_COMPARED:
        return f"The model was not compared, since {found.why_not}."
    if found.state is Likeness.DIFFERS:
        if found.is_partial:
            return (
                f"The model differs from this reference in requests {_WAYS[found.ways[0]]}: {_seen(found)}. "
                "Perhaps such requests go to another model, or get another prompt."
            )
        if counts.change is CountChange.BASE:
            causes = "The prompt also has a different size, and that alone can cause this."
        elif found.method in (Method.SAMPLES, Method.SAMPLES_AND_LOGPROBS):
            causes = "The cause may be different weights, a different prompt or different sampling defaults."
        else:
            causes = "The cause may be different weights, a different prompt, different hardware or batching."
        return f"The model differs from this reference: {_seen(found)}. {causes}"
    # It is rounded up, so that it promises no more than was measured.
    least = math.ceil(round(100 * (found.detectable or 1), 1))
    unseen = [way for way in Way if way not in found.ways]
    if found.method is Method.LOGPROBS:
        size = f"The test detects a change that gives {least} of 100 answers a different first word"
        size += ". Without logprobs, it detects only a large change." if Way.WITHOUT_LOGPROBS in found.ways else "."
    else:
        unseen.remove(Way.WITHOUT_LOGPROBS)
        size = f"The test detects only a large change: one that gives {least} of 100 answers a new first word."
    asked = _listed((_WAYS[way] for way in found.ways), "and")
    gap = f" Requests {_listed((_WAYS[way] for way in unseen), 'or')} were not compared." if unseen else ""
    return f"No difference was seen in the model's answers to short questions, asked {asked}. {size}{gap}"


def _seen(found: ModelComparison) -> str:
    if found.method is Method.LOGPROBS:
        return f"its logprobs show that {100 * (found.seen or 0):.0f} of 100 answers would begin with a different word"
    if found.method is Method.LIKELIEST:
        return "its answers to fixed questions change when logprobs are not requested"
    if found.method is Method.SOME_LOGPROBS:
        return f"in {found.seen:.0%} of the replies to fixed questions, the logprobs are far from the reference's"
    if found.method is Method.SAMPLES:
        return "the sampled answers to fixed questions differ, and chance gives such a difference at most 1 time in 500"
    return "one run gave answers to fixed questions that are very unlikely according to the other run's logprobs"


def counts_in_words(found: CountComparison) -> str:
    shared = found.inputs
    if shared and found.change is CountChange.REQUESTS:
        return (
            f"The input counts differ from this reference: {_rise(shared, 'requests that both runs sent')} The cause "
            "may be padded counts, a hidden prompt or a different chat template."
        )
    if shared and shared.requests and found.state is not Likeness.DIFFERS:
        return (
            f"No difference was seen in the input counts of {counted(shared.requests, 'request')} that both runs "
            f"sent: no count rose by more than both {TEMPLATE_CHANGE} tokens and {INPUT_SHARE:.0%}.{_gap(shared)}"
        )
    if found.state is Likeness.NOT_COMPARED:
        return f"The input counts were not compared, since {found.why_not}."
    if found.state is Likeness.NO_DIFFERENCE_SEEN:
        others = f" Other requests were not compared, since {shared.why_not}." if shared else ""
        return f"No difference was seen in the input counts of a few short texts.{others}"
    opening, added = "The input counts differ from this reference", found.added or 0
    size = f"each prompt has {counted(abs(added), 'token')} {'more' if added > 0 else 'fewer'}"
    if found.change is CountChange.BASE:
        return (
            f"{opening}: {size}. The cause may be a different chat template or a hidden prompt. The texts themselves "
            "have the same counts."
        )
    if found.change is CountChange.TOKENIZER:
        return (
            f"{opening}: the test texts count as {found.factor:.2f} times as many tokens in total, and the ratio "
            "varies by text. The server may count with a different tokenizer, or estimate its counts."
        )
    factor = (
        f"{opening}: every test text counts as {found.factor:.2f} times as many tokens. A different tokenizer does "
        "not explain that."
    )
    return f"{factor} In addition, {size}." if abs(added) > 2 else factor


def outputs_in_words(found: SharedCounts) -> str:
    if found.state is Likeness.NOT_COMPARED:
        return f"The output counts were not compared, since {found.why_not}."
    if found.state is Likeness.DIFFERS:
        return (
            f"The output counts differ from this reference: {_rise(found, 'replies with the same text')} The cause "
            "may be padded counts or hidden thinking."
        )
    return f"No difference was seen in the output counts of {found.requests:,} replies with the same text.{_gap(found)}"


def _rise(found: SharedCounts, what: str) -> str:
    kinds = f", each {_listed((_KINDS[kind] for kind in found.kinds), 'and')}," if found.kinds else ""
    return f"{found.risen:,} of {found.requests:,} {what}{kinds} rose from {found.before:,} to {found.after:,} tokens."


def _gap(found: SharedCounts) -> str:
    unseen = [words for kind, words in _KINDS.items() if kind not in found.kinds]
    return f" Requests {_listed(unseen, 'or')} were not compared." if unseen else ""


def _listed(words: Iterable[str], joint: str) -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
