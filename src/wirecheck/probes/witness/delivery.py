"""Whether text put in some place of a prompt reaches the model."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored, inconclusive, lacking, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, NOTE_WEIGHT, QUESTION
from wirecheck.experiment.trial import Trial
from wirecheck.probes.witness.arrival import Arrival, arrival_of
from wirecheck.probes.witness.counting import (
    NoteCount,
    count_notes,
    gain_in_bulk,
    mark_tokens,
    note_tokens,
    notes_between,
    recalls,
    says_canary,
)
from wirecheck.probes.witness.fingerprint import compare_renderings
from wirecheck.probes.witness.listening import answers_each_in_its_way, fixed_replies
from wirecheck.probes.witness.steadiness import gives_logprobs
from wirecheck.probes.witness.thinking import cut_short, shows_long_thoughts, thinks_at_length
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Prompt

_STEERING = "From now on, start every reply with AHOY and write only about submarines."
_WORD_OR_STOP = re.compile(r"\w+|[.,?]")
_LEAST_TURN = 3
"""Tokens that a template spends on a message."""


def verdict_by_count(count: NoteCount, what: str) -> Outcome:
    replies, arrival = (count.noted, count.plain), count.arrival
    if arrival is Arrival.WHOLE:
        return honoured("padding_counted", *replies, what=what, tokens=count.added)
    if arrival is Arrival.LOST:
        return ignored("padding_dropped", *replies, what=what, words=NOTE_WEIGHT, tokens=count.added)
    if arrival is Arrival.CUT:
        return altered("padding_shortened", *replies, what=what, expected=count.each, tokens=count.added)
    return inconclusive("note_miscounted", *replies, what=what, expected=count.each, tokens=count.added)


async def delivery(trial: Trial, prompt: Prompt | None = None) -> Outcome:
    """The prompt holds the note in the place under test, and asks for its code word. Where an answer costs much
    thinking, it is asked for only if the count leaves a doubt."""
    prompt = prompt or trial.use.add(trial.prompt(QUESTION))
    if thinks_at_length(trial):
        aside = replace(trial, evidence={})
        with suppress(Concluded):
            if outcome := await _unanswered_delivery(aside, prompt):
                trial.cite(aside.evidence)
                return outcome
    return await answered_delivery(trial, prompt)


async def _unanswered_delivery(trial: Trial, prompt: Prompt) -> Outcome | None:
    """The count must be the model's, and not a gateway's count of what it received. A gateway cannot count thinking
    that it is not shown. Where thinking is shown, the note must change it."""
    if (each := await trial.shared(note_tokens, control=True)) is None:
        return None
    noted = await trial.treat(cut_short(trial, prompt))
    if says_canary(noted):
        return await _repeated(trial, noted, prompt.reworded(NOTE, FILLER))
    plain = await trial.control(noted.prompt.reworded(NOTE, FILLER))
    if not (count := notes_between(noted, plain, each)):
        return None
    is_unread = shows_long_thoughts(trial) and noted.thought == plain.thought
    is_once = count.arrival is Arrival.WHOLE and count.whole_notes == 1
    # An answer cannot clear a cut, since the code word may be in what is left.
    if count.arrival is Arrival.CUT or (is_once and not is_unread):
        return verdict_by_count(count, trial.use.what)
    return None


async def _repeated(trial: Trial, noted: Reply, blank: Prompt) -> Outcome:
    """The code word does not show the rest of the note. A count too low for the words that were sent gets a control."""
    least = sum(_LEAST_TURN + len(_WORD_OR_STOP.findall(each.text)) for each in noted.prompt.messages)
    if 0 < (noted.usage.input_tokens or 0) < least:
        with suppress(Concluded):
            count = await count_notes(trial, noted, blank)
            if count and count.arrival is Arrival.CUT:
                return verdict_by_count(count, trial.use.what)
    return honoured("canary_repeated", noted, what=trial.use.what)


async def answered_delivery(
    trial: Trial, prompt: Prompt | None = None, *, blank: Prompt | None = None, by_count: bool = True
) -> Outcome:
    """The canary decides if the model repeats it; then the token count; then whether the reply depends on the text.

    `blank` has filler where the prompt has the note. `by_count` is false where no tokenizer counts.
    """
    prompt, what = prompt or trial.use.add(trial.prompt(QUESTION)), trial.use.what
    noted = await trial.treat(prompt)
    without = blank or prompt.reworded(NOTE, FILLER)
    if says_canary(noted):
        return await _repeated(trial, noted, without)
    if fixed := await trial.shared(fixed_replies, control=True):
        plain = await trial.control(without)
        if noted.text == plain.text:
            if not any(each.role == "user" and NOTE in each.text for each in prompt.messages):
                raise lacking("messages.intact", *fixed)
            return ignored("reply_never_changes", noted, plain, *fixed, text=fixed[0].text, cause="messages.intact")
    if trial.count_spread and not blank:
        outcome = await _in_bulk(trial, prompt)
    else:
        outcome = await _by_count_or_reply(trial, prompt, noted, without, by_count)
    if outcome.reason == "padding_counted" and not await _first_mode(trial).fixture(_reads_user_text):
        return inconclusive("only_counted", *outcome.deciding, what=what)
    return outcome


def _first_mode(trial: Trial) -> Trial:
    return trial.in_mode(trial.context.plainest(MODES[trial.context.primary]))


async def _reads_user_text(trial: Trial) -> bool:
    """The cheap witnesses come first. The last one also sees through noise."""
    if await recalls(trial) or await answers_each_in_its_way(trial):
        return True
    steered = partial(trial.prompt(f"{_STEERING} {QUESTION}").reworded, QUESTION)
    found = await compare_renderings(trial, steered, trial.prompt, by_count=False)
    return found.same is False


async def _by_count_or_reply(trial: Trial, prompt: Prompt, noted: Reply, blank: Prompt, by_count: bool) -> Outcome:
    what = trial.use.what
    plain = await trial.control(blank)
    steered, free = (partial(each.reworded, QUESTION) for each in (prompt.reworded(NOTE, _STEERING), blank))
    if by_count and (count := await count_notes(trial, noted, blank)):
        outcome = verdict_by_count(count._replace(plain=plain), what)
        if count.arrival.falls_short or noted.text != plain.text or not await recalls(trial):
            return outcome
        # A gateway may count what it received rather than what it passed on, so a silent model is asked again.
        # A weak model writes the same text whatever it was told, so only equal logprobs may overrule a count.
        if await trial.fixture(gives_logprobs):
            found = await compare_renderings(trial, steered, free, by_count=False, by_text=False, scored_only=True)
            return ignored("text_changes_nothing", *found.replies, what=what) if found.same else outcome
        if await trial.fixture(mark_tokens):
            return outcome
    found = await compare_renderings(trial, steered, free, by_count=False, by_text=await recalls(trial))
    if found.same:
        return ignored("text_changes_nothing", *found.replies, what=what)
    if found.same is False:
        return honoured("text_changes_reply", *found.replies, what=what)
    return inconclusive("delivery_unseen", noted, what=what)


async def counted_delivery(trial: Trial, prompt: Prompt) -> Outcome:
    """Judges a place that no model is asked to read back, where only the token count can tell."""
    if trial.count_spread:
        return await _in_bulk(trial, prompt)
    count = await count_notes(trial, await trial.treat(prompt), prompt.reworded(NOTE, FILLER))
    return verdict_by_count(count, trial.use.what) if count else skipped("needs_counts")


async def _in_bulk(trial: Trial, prompt: Prompt) -> Outcome:
    """Each word of the padding is at least one token. How far counts wander is known only roughly."""
    words, extra, *replies = await gain_in_bulk(trial, prompt)
    what = trial.use.what
    if not arrival_of(extra, words, slack=words // 3).falls_short:
        return honoured("padding_counted", *replies, what=what, tokens=extra)
    if extra > words // 2:
        return inconclusive("note_miscounted", *replies, what=what, expected=words, tokens=extra)
    if (await gain_in_bulk(trial, trial.prompt(f"{NOTE} {QUESTION}")))[1] <= words // 2:
        return skipped("needs_counts")
    return ignored("padding_dropped", *replies, what=what, words=words, tokens=extra)
