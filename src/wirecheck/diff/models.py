"""Compares the models of two runs, and their token counts.

A run's fingerprint is in its exchanges, as that of its embedding space is: the replies to the probe's fixed texts.
"""

from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from dataclasses import replace
from typing import NamedTuple, TypeVar

from wirecheck.diff.answers import compare_answers
from wirecheck.diff.changes import Change, Effect
from wirecheck.diff.counts import Counts, compare_counts
from wirecheck.diff.likeness import CountChange, CountComparison, Likeness, ModelComparison
from wirecheck.diff.likeness_words import counts_in_words, model_in_words, outputs_in_words
from wirecheck.diff.shared_counts import TEMPLATE_CHANGE, Shared, compare_inputs, compare_outputs, requests_of
from wirecheck.experiment.calls import Reply
from wirecheck.probes.audit.counts import BASE_TEXT, message_with
from wirecheck.probes.fingerprint import COUNTED, fingerprint
from wirecheck.probes.witness.answers import Answers, Way, answers_in, asked_in, way_of
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Run
from wirecheck.wire.vocabulary import layer_of

MODEL, COUNTS, OUTPUTS = "endpoint.model", "usage.input_counts", "usage.output_counts"
_BEYOND_ANY_WINDOW = 10**9

Kept = TypeVar("Kept", Answers, Counts)
Compared = TypeVar("Compared", ModelComparison, CountComparison)


class Fingerprint(NamedTuple):
    answers: dict[str, Answers]
    counts: dict[str, Counts]
    """Both are by the name of the backend, which is empty where there is one."""
    positions: tuple[int, ...]


class ModelChange(NamedTuple):
    model: ModelComparison | None = None
    counts: CountComparison | None = None
    """Both are None where neither run is a check of a model that writes text."""
    changes: tuple[Change, ...] = ()


def change_of_model(before: Run, after: Run, mended: Collection[int] = ()) -> ModelChange:
    """`mended` are the first run's exchanges that show a fault which the second no longer has."""
    if not (_checks_text(before) or _checks_text(after)):
        return ModelChange()
    model, counts, changes = _change_of_fingerprint(before, after)
    if counts is None or counts.change is CountChange.TOKENIZER:
        return ModelChange(model, counts, changes)
    is_same_name = name_of(before) == name_of(after)
    old, new = (requests_of(run, _label_of(run)) for run in (before, after))

    def change_of(identifier: str, shared: Shared, summary: str) -> Change:
        # A text that was dropped, and now arrives, counts more too.
        is_explained = any(pair.old.position in mended for pair in shared.risen)
        summary += " A fault in such requests has been fixed, which may explain the rise." if is_explained else ""
        return replace(
            _change(identifier, is_same_name and shared.is_sure and not is_explained, summary),
            exchanges_before=tuple(sorted(pair.old.position for pair in shared.risen)),
            exchanges_after=tuple(sorted(pair.new.position for pair in shared.risen)),
        )

    if not _are_counts_worse(counts, is_same_name):
        inputs = compare_inputs(old, new, counts.added or 0)
        counts = replace(counts, inputs=inputs.found)
        if inputs.risen:
            counts = replace(counts, state=Likeness.DIFFERS, change=CountChange.REQUESTS, why_not="")
            others = (change for change in changes if change.id != COUNTS)
            changes = (*others, change_of(COUNTS, inputs, counts_in_words(counts)))
        tools_now_arrive = any(pair.old.position in mended and pair.old.prompt.tools for pair in inputs.risen)
        if tools_now_arrive and model and model.ways == (Way.WITH_TOOL,):
            changes = tuple(replace(each, effect=Effect.NEUTRAL) if each.id == MODEL else each for each in changes)
    outputs = compare_outputs(old, new, thinks=_thinks(before))
    if outputs.risen:
        changes = (*changes, change_of(OUTPUTS, outputs, outputs_in_words(outputs.found)))
    return ModelChange(model, replace(counts, outputs=outputs.found), changes)


def _change_of_fingerprint(before: Run, after: Run) -> ModelChange:
    old, new = fingerprint_of(before), fingerprint_of(after)
    if not (old.positions and new.positions):
        why_not = _lack(old.positions, new.positions, "a fingerprint")
        return ModelChange(
            ModelComparison(Likeness.NOT_COMPARED, why_not=why_not),
            CountComparison(Likeness.NOT_COMPARED, why_not=why_not),
        )
    model = _on_each_backend(old.answers, new.answers, compare_answers) or ModelComparison(
        Likeness.NOT_COMPARED, why_not=_lack(old.answers, new.answers, "enough fresh answers to the fixed questions")
    )
    counts = _on_each_backend(old.counts, new.counts, compare_counts) or CountComparison(
        Likeness.NOT_COMPARED, why_not=_lack(old.counts, new.counts, "stable token counts of the test texts")
    )
    is_same_name, changes = name_of(before) == name_of(after), []
    if model.state is Likeness.DIFFERS:
        changes.append(_change(MODEL, is_same_name, model_in_words(model, counts)))
    if counts.state is Likeness.DIFFERS:
        changes.append(_change(COUNTS, _are_counts_worse(counts, is_same_name), counts_in_words(counts)))
    shown = (replace(each, exchanges_before=old.positions, exchanges_after=new.positions) for each in changes)
    return ModelChange(model, counts, tuple(shown))


def name_of(run: Run) -> str:
    """The model that the run asked for, without the prefix that a router gives it."""
    return run.target.model.rpartition("/")[2].casefold()


def fingerprint_of(run: Run) -> Fingerprint:
    result = run.result(fingerprint.id)
    if result is None:
        return Fingerprint({}, {}, ())
    label, replies = _label_of(run), {}
    for position, exchange in enumerate(run.exchanges):
        if exchange.purpose and fingerprint.id in exchange.purpose.checks:
            reply = Reply(position, Reading(exchange))
            # A request that was sent again has the same seed, and is no new sample.
            if not reply.failure:
                replies[exchange.purpose.request, reply.label(label)] = reply
    answers, counts = {}, {}
    for own in grouped(replies.values(), lambda reply: reply.label(label)):
        backend, found = own[0].label(label), answers_in(own)
        if result.verdict.decided and (found.has_steady_logprobs or found.has_samples):
            answers[backend] = found
        if counted := _counts_in(own):
            counts[backend] = counted
    return Fingerprint(answers, counts, tuple(sorted(reply.position for reply in replies.values())))


def _label_of(run: Run) -> str:
    """The field or header by which the run told its backends apart."""
    result = run.result(fingerprint.id)
    return as_str(result.facts.get("label")) if result else ""


def _thinks(run: Run) -> bool:
    return any(as_dict(mode).get("thinking") for mode in as_dict(run.calibration.get("modes")).values())


def _checks_text(run: Run) -> bool:
    return not run.soak and any(each.verdict.decided and each.layer != Api.EMBEDDINGS for each in run.results)


def _counts_in(replies: Sequence[Reply]) -> Counts | None:
    """None where a count is missing, or one prompt was counted in two ways."""
    counts: dict[str, int] = {}
    # A server that answers only in streams has the fixed texts in streams too.
    modes = {reply.mode_name for reply in replies if asked_in(reply) == BASE_TEXT}
    for reply in (each for each in replies if each.mode_name in modes and way_of(each) is not Way.WITH_TOOL):
        count = reply.usage.input_tokens
        if not count or count > _BEYOND_ANY_WINDOW or counts.setdefault(asked_in(reply), count) != count:
            return None
    texts = [message_with(text) for text in COUNTED]
    if not counts.keys() >= {BASE_TEXT, *texts}:
        return None
    return Counts(counts[BASE_TEXT], {text: counts[text] - counts[BASE_TEXT] for text in texts})


def _on_each_backend(
    old: Mapping[str, Kept], new: Mapping[str, Kept], compare: Callable[[Kept, Kept], Compared]
) -> Compared | None:
    """Gives the worst. A backend is held to the reference's of its name, or else to the one that it is most like."""

    def rank(found: Compared) -> tuple[int, float]:
        return list(Likeness).index(found.state), -(found.detectable or 0)

    if not (old and new):
        return None
    nearest = []
    for name, kept in new.items():
        references = [old[name]] if name in old else old.values()
        nearest.append(max((compare(reference, kept) for reference in references), key=rank))
    return min(nearest, key=rank)


def _lack(old: Sized, new: Sized, what: str) -> str:
    if old or new:
        return f"{'this run' if old else 'the reference'} lacks {what}"
    return f"both runs lack {what}"


def _are_counts_worse(found: CountComparison, is_same_name: bool) -> bool:
    """No other model's tokenizer gives one factor for all texts, so padding counts whatever the names."""
    if found.change is CountChange.FACTOR and (found.factor or 0) > 1:
        return True
    return is_same_name and (found.change is CountChange.TOKENIZER or (found.added or 0) > TEMPLATE_CHANGE)


def _change(identifier: str, is_regression: bool, summary: str) -> Change:
    effect = Effect.REGRESSION if is_regression else Effect.NEUTRAL
    return Change("fingerprint", layer_of(identifier), identifier, "reference", Likeness.DIFFERS, effect, summary)
