"""Whether text put in some place of a prompt reaches the model."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored, inconclusive, lacking, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, NOTE_WEIGHT, QUESTION
from wirecheck.experiment.trial import Trial
from wirecheck.probes.witness.counting import SLACK, gain, gain_in_bulk, note_tokens, recalls, says_canary
from wirecheck.probes.witness.fingerprint import compare_renderings
from wirecheck.probes.witness.listening import answers_each_in_its_way, fixed_replies
from wirecheck.probes.witness.steadiness import gives_logprobs
from wirecheck.probes.witness.thinking import cut_short, shows_long_thoughts, thinks_at_length
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Prompt

_STEERING = "From now on, start every reply with AHOY and write only about submarines."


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
    """The count must rise by just what the note adds to a user message, as it would not for one that is cut or doubled.

    It must also be the model's count, and not a gateway's count of what it received. A gateway cannot count thinking
    that it is not shown. Where thinking is shown, the note must change it.
    """
    if (expected := await trial.shared(note_tokens, control=True)) is None:
        return None
    noted = await trial.treat(cut_short(trial, prompt))
    if says_canary(noted):
        return honoured("canary_repeated", noted, what=trial.use.what)
    plain = await trial.control(noted.prompt.reworded(NOTE, FILLER))
    if not (noted.usage.input_tokens and plain.usage.input_tokens):
        return None
    extra = noted.usage.input_tokens - plain.usage.input_tokens
    if abs(extra - expected) > 1 or (shows_long_thoughts(trial) and noted.thought == plain.thought):
        return None
    return honoured("padding_counted", noted, plain, what=trial.use.what, tokens=extra)


async def answered_delivery(trial: Trial, prompt: Prompt | None = None, *, blank: Prompt | None = None) -> Outcome:
    """The canary decides if the model repeats it; then the token count; then whether the reply depends on the text.

    `blank` has filler where the prompt has the note.
    """
    prompt, what = prompt or trial.use.add(trial.prompt(QUESTION)), trial.use.what
    noted = await trial.treat(prompt)
    if says_canary(noted):
        return honoured("canary_repeated", noted, what=what)
    without = blank or prompt.reworded(NOTE, FILLER)
    if fixed := await trial.shared(fixed_replies, control=True):
        plain = await trial.control(without)
        if noted.text == plain.text:
            if not any(each.role == "user" and NOTE in each.text for each in prompt.messages):
                raise lacking("messages.intact", *fixed)
            return ignored("reply_never_changes", noted, plain, *fixed, text=fixed[0].text, cause="messages.intact")
    if trial.count_spread and not blank:
        outcome = await _in_bulk(trial, prompt)
    else:
        outcome = await _by_count_or_reply(trial, prompt, noted, without)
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


async def _by_count_or_reply(trial: Trial, prompt: Prompt, noted: Reply, blank: Prompt) -> Outcome:
    what = trial.use.what
    plain = await trial.control(blank)
    extra, _ = await gain(trial, noted, blank)
    if extra is not None:
        if extra <= SLACK:
            return ignored("padding_dropped", noted, plain, what=what, words=NOTE_WEIGHT, tokens=extra)
        if extra < NOTE_WEIGHT:
            return altered("padding_shortened", noted, plain, what=what, words=NOTE_WEIGHT, tokens=extra)
        if noted.text != plain.text or not await recalls(trial):
            return honoured("padding_counted", noted, plain, what=what, tokens=extra)
    # A gateway may count what it received rather than what it passed on, so a silent model is asked again.
    # A weak model writes the same text whatever it was told, so only equal logprobs may overrule a count.
    steered, free = (partial(each.reworded, QUESTION) for each in (prompt.reworded(NOTE, _STEERING), blank))
    if extra is not None and not await trial.fixture(gives_logprobs):
        return honoured("padding_counted", noted, plain, what=what, tokens=extra)
    by_text = extra is None and await recalls(trial)
    found = await compare_renderings(
        trial, steered, free, by_count=False, by_text=by_text, scored_only=extra is not None
    )
    if found.same:
        return ignored("text_changes_nothing", *found.replies, what=what)
    if extra is not None:
        return honoured("padding_counted", noted, plain, what=what, tokens=extra)
    if found.same is False:
        return honoured("text_changes_reply", *found.replies, what=what)
    return inconclusive("delivery_unseen", noted, what=what)


async def counted_delivery(trial: Trial, prompt: Prompt) -> Outcome:
    """Judges a place that no model is asked to read back, where only the token count can tell."""
    if trial.count_spread:
        return await _in_bulk(trial, prompt)
    noted = await trial.treat(prompt)
    extra, plain = await gain(trial, noted, prompt.reworded(NOTE, FILLER))
    if extra is None:
        return skipped("needs_counts")
    if extra <= SLACK:
        return ignored("padding_dropped", noted, plain, what=trial.use.what, words=NOTE_WEIGHT, tokens=extra)
    return honoured("padding_counted", noted, plain, what=trial.use.what, tokens=extra)


async def _in_bulk(trial: Trial, prompt: Prompt) -> Outcome:
    words, extra, *replies = await gain_in_bulk(trial, prompt)
    if extra > words // 2:
        return honoured("padding_counted", *replies, what=trial.use.what, tokens=extra)
    if (await gain_in_bulk(trial, trial.prompt(f"{NOTE} {QUESTION}")))[1] <= words // 2:
        return skipped("needs_counts")
    return ignored("padding_dropped", *replies, what=trial.use.what, words=words, tokens=extra)
