"""Features of models that think: how much, whether at all, and what is handed out of it."""

from dataclasses import replace
from statistics import fmean, median
from typing import Any

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import ACCEPTED, HONOURED, OBSERVES, feature, outcome_of, working
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import Use, form, setting, special_value
from wirecheck.probes.witness.chance import SIGNIFICANT, chance_of_higher_rank
from wirecheck.probes.witness.thinking import thinks_at_length
from wirecheck.wire.jsontext import as_dict, as_list, to_json_text
from wirecheck.wire.modes import LIMIT_FIELDS, MODES
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict

_PUZZLE = "How many primes lie between 100 and 130? Answer with the number."
_STEPS = (2, 6, 12)
_SAMPLES_AT_A_KNOWN_LIMIT = 4
_NO_GAP = (0, 1.05, 1.3)
"""For each step, a ratio of thinking at high and at low effort that an effect of twofold seldom falls below."""
_SWITCHES = {
    "reasoning": "reasoning.enabled",
    "thinking": "thinking.type",
    "enable_thinking": "enable_thinking",
    "template": "chat_template_kwargs.enable_thinking",
}


def _effort(value: str) -> Use:
    return special_value(f"the effort {value}", "effort", value, None, lambda found: found == value)


def _switches(state: str) -> dict[str, Use]:
    return {name: form(f"{field} set to {state}", f"{name}_{state}") for name, field in _SWITCHES.items()}


def _thinking(trial: Trial, reply: Reply) -> int:
    """Thinking that is neither shown nor counted is taken to be the output that the text does not account for."""
    hidden = max(0, reply.billed_output - len(reply.text) // 3) if trial.calibration.thinking else 0
    return reply.thinking_tokens or hidden


def _shows_thinking(reply: Reply) -> bool:
    return bool(reply.thought or reply.thinking_tokens > 2 or (reply.ran_out and not reply.text))


async def _thinks_at_high_effort(trial: Trial) -> bool:
    reply = await trial.ask(trial.short_baseline.but(effort="high"), control=True)
    return not reply.failure and _shows_thinking(reply)


async def _needs_occasion(trial: Trial) -> None:
    """A run of everything spends nothing on the thinking of a model that has none."""
    if not (trial.calibration.thinking or trial.context.narrowed or await trial.fixture(_thinks_at_high_effort)):
        raise Concluded(skipped("needs_reasoning"))


@feature(
    "params.reasoning_effort",
    "Does the reasoning effort change how long the model thinks?",
    setting("a reasoning effort", effort="high"),
    impact="The application pays for thinking that it asked to skip, or does not get the thinking that it asked for.",
    remedy="Use the server's own switch for thinking, through extra_body.",
    fix="Pass the effort on to the model, or refuse it with 400.",
    expected=OBSERVES,
    acceptable=HONOURED,
)
async def reasoning_effort(trial: Trial) -> Outcome:
    """Compare the amount of thinking on one puzzle at low and high effort, with 2, then 6, then 12 samples.

    A reply at high effort is cut when it is longer than those at low effort. Later modes first try 4 samples at the
    same limit. At OpenAI, a model without reasoning refuses the field.
    """
    await trial.treat(trial.use.add(trial.short_baseline))
    high = trial.use.add(trial.prompt(_PUZZLE))
    if not trial.calibration.thinking:
        if not _shows_thinking(first := await trial.treat(high.but(exact_limit=True))):
            return ignored("no_thinking", first)
    elif trial.plainest.mode is not trial.mode:
        await trial.plainest.needs(working(reasoning_effort))
    if thinks_at_length(trial) and (outcome := await _split_as_in_first_mode(trial, high)):
        return outcome
    low, cap = high.but(effort="low"), 0
    for count, no_gap in zip(_STEPS, _NO_GAP, strict=True):
        low_replies = await together(trial.treat(low, sample) for sample in range(count))
        lows = [_thinking(trial, reply) for reply in low_replies]
        if count == _STEPS[0] and len(set(lows)) > 1:
            continue
        cap = cap if cap > max(lows) else max(lows) * 5 // 4 + trial.calibration.short
        high_replies = await together(trial.treat(high.but(limit=cap, exact_limit=True), n) for n in range(count))
        highs = [_thinking(trial, reply) for reply in high_replies]
        shown, facts = (high_replies[0], low_replies[0]), {"low": round(fmean(lows)), "high": round(fmean(highs))}
        if not any(highs):
            return inconclusive("thinking_hidden", *shown)
        steady, chance = len(set(lows)) == len(set(highs)) == 1, chance_of_higher_rank(highs, lows)
        if (steady and highs[0] > lows[0]) or chance < SIGNIFICANT:
            return honoured("thinks_more", *shown, low=facts["low"], high=facts["high"])
        # One very long thought at low effort can outweigh the sum, and leaves the median as it is.
        is_alike = sum(highs) < no_gap * sum(lows) and median(highs) < 2 * median(lows)
        if (steady and lows == highs) or (chance > 0.05 and is_alike):
            return ignored("thinking_by_effort", *shown, low=facts["low"], high=facts["high"])
    return inconclusive("thinking_may_be_chance", *shown, low=facts["low"], high=facts["high"])


async def _split_as_in_first_mode(trial: Trial, high: Prompt) -> Outcome | None:
    """The first mode has found a limit that parts the two efforts. Where the effort does nothing, four thoughts below
    a given limit and then four that reach it come at most 1 time in 256."""
    mode = trial.context.plainest(MODES[trial.context.primary])
    if mode is trial.mode or mode in trial.context.unusable:
        return None
    first = await outcome_of(reasoning_effort, replace(trial, mode=mode, evidence={}))
    if first.verdict is not Verdict.HONOURED or not (cap := first.deciding[0].prompt.limit):
        return None
    line, samples = cap - trial.calibration.short, range(_SAMPLES_AT_A_KNOWN_LIMIT)
    low_replies = await together(trial.treat(high.but(effort="low"), sample) for sample in samples)
    if max(lows := [_thinking(trial, reply) for reply in low_replies]) >= line:
        return None
    high_replies = await together(trial.treat(high.but(limit=cap, exact_limit=True), sample) for sample in samples)
    if min(highs := [_thinking(trial, reply) for reply in high_replies]) < line:
        return None
    return honoured("thinks_more", high_replies[0], low_replies[0], low=round(fmean(lows)), high=round(fmean(highs)))


@feature(
    "params.efforts",
    "Which reasoning efforts are accepted?",
    {value: _effort(value) for value in ("minimal", "low", "medium", "high", "xhigh")},
    impact="Every request with that effort fails. The supported efforts differ between models, at OpenAI too.",
    remedy="Use the nearest effort that is accepted.",
    fix="Accept each effort that the model has, and refuse the others with 400.",
    expected=OBSERVES,
    acceptable=ACCEPTED,
)
async def efforts(trial: Trial) -> Outcome:
    """Send each effort with a limit of 16 tokens."""
    await _needs_occasion(trial)
    reply = await trial.treat(trial.use.add(trial.short_baseline))
    return accepted("answered", reply, what=trial.use.what)


_OFF = {"effort": _effort("none")} | _switches("off")


@feature(
    "params.thinking_off",
    "Which switch turns thinking off?",
    _OFF,
    impact="The application waits and pays for thinking that it has switched off, and a small limit leaves no answer.",
    remedy="Use a switch that is honoured here.",
    fix="Obey the switch, or refuse it with 400.",
    expected=OBSERVES,
    acceptable=(Verdict.HONOURED, Verdict.ACCEPTED),
    rules=("params.thinking_not_off",),
)
async def thinking_off(trial: Trial) -> Outcome:
    """Take a request on which the model thinks, add each vendor's switch, and send it twice.

    The answer must come without thinking.
    """
    await _needs_occasion(trial)
    for sample in range(2):
        reply = await trial.treat(trial.use.add(trial.short_baseline), sample)
        if _shows_thinking(reply):
            return ignored("still_thinks", reply, what=trial.use.what)
        if not trial.calibration.thinking:
            return accepted("answered", reply, what=trial.use.what)
    return honoured("thinks_no_more", reply, await trial.control(trial.short_baseline), what=trial.use.what)


@feature(
    "params.thinking_on",
    "Which switch turns thinking on?",
    _switches("on"),
    impact="The application gets an answer without thinking, though it asked for thinking.",
    remedy="Use a switch that is honoured here, or a reasoning effort.",
    fix="Obey the switch, or refuse it with 400.",
    expected=OBSERVES,
    acceptable=(Verdict.HONOURED, Verdict.ACCEPTED),
)
async def thinking_on(trial: Trial) -> Outcome:
    """Add each vendor's switch to a puzzle. If the model thinks anyway, the switch only has to be accepted."""
    await _needs_occasion(trial)
    plain = trial.prompt(_PUZZLE, trial.calibration.short, exact_limit=True)
    # A model that thinks only when it is asked to may then refuse a temperature.
    plain = plain if trial.calibration.thinking else plain.but(temperature=None)
    reply = await trial.treat(trial.use.add(plain))
    if trial.calibration.thinking or _shows_thinking(control := await trial.control(plain)):
        return accepted("answered", reply, what=trial.use.what)
    judge, reason = (honoured, "thinks_when_switched") if _shows_thinking(reply) else (ignored, "does_not_think")
    return judge(reason, reply, control, what=trial.use.what)


async def off_switch(trial: Trial) -> dict[str, Any]:
    """The fields of the first switch that works; none if none does."""
    plain = trial.call(trial.short_baseline).fields
    for use in _OFF.values() if trial.calibration.thinking else ():
        if trial.mode.expresses(prompt := use.add(trial.short_baseline)):
            reply = await trial.ask(prompt)
            if not (reply.failure or _shows_thinking(reply)):
                return {name: value for name, value in trial.call(prompt).fields.items() if name not in plain}
    return {}


async def with_switch_named(trial: Trial, outcome: Outcome) -> Outcome:
    """Some requests are refused only while the model thinks. The verdict stays, since that is how it is used."""
    call = outcome.deciding[0].call if outcome.verdict is Verdict.REJECTED and outcome.deciding else None
    if not (call and call.fields and trial.calibration.thinking):
        return outcome
    try:
        switch = await trial.fixture(off_switch)
        limits = {name: trial.calibration.short for name in LIMIT_FIELDS if call.headroom and name in call.fields}
        if switch.keys() - call.fields.keys() and not (reply := await trial.ask(call.plus(**switch, **limits))).failure:
            facts = outcome.facts | {"switch_that_helps": to_json_text(switch)}
            return replace(outcome, facts=facts, evidence=outcome.evidence | {reply.position: True})
    except Concluded:
        pass
    return outcome


_SUMMARY = form("a summary of the reasoning", "reasoning_summary_auto")
_ENCRYPTED = form("encrypted reasoning", "encrypted_reasoning")


async def _reasoning_items(trial: Trial, sample: int = 0) -> tuple[Reply, list[dict[str, Any]]]:
    """One request serves both features, unless it is refused."""
    prompt = trial.prompt(_PUZZLE)
    if not trial.calibration.thinking:
        if not await trial.fixture(_thinks_at_high_effort):
            raise Concluded(skipped("needs_reasoning"))
        prompt = prompt.but(effort="medium")
    if (reply := await trial.ask(_SUMMARY.add(_ENCRYPTED.add(prompt)), sample)).failure:
        del trial.evidence[reply.position]
        reply = await trial.treat(trial.use.add(prompt), sample)
    return reply, [as_dict(item) for item in as_list(reply.answer.turn.vendor.get("reasoning"))]


@feature(
    "responses.reasoning_summary",
    "Does a summary of the reasoning come when it is asked for?",
    _SUMMARY,
    impact="An application that shows what the model is doing has nothing to show while it thinks.",
    remedy="Read the content of the reasoning item, where the server sends one.",
    fix="Send a summary in the reasoning item, or refuse the field with 400.",
    expected=OBSERVES,
    acceptable=(Verdict.HONOURED, Verdict.IGNORED),
)
async def reasoning_summary(trial: Trial) -> Outcome:
    """Ask for a summary of the thinking on a puzzle, up to three times, since brief thinking may get none."""
    for sample in range(3):
        reply, items = await _reasoning_items(trial, sample)
        if any(as_dict(part).get("text") for item in items for part in as_list(item.get("summary"))):
            return honoured("reasoning_has", reply, what="a summary")
    return ignored("reasoning_lacks", reply, what="a summary")


@feature(
    "responses.encrypted_reasoning",
    "Does encrypted reasoning come when it is asked for?",
    _ENCRYPTED,
    impact="A client that stores nothing at the server cannot give the model its reasoning back between tool calls.",
    remedy="Send the reasoning items back as they came, or use previous_response_id.",
    fix="Send `encrypted_content` in the reasoning item, or refuse the `include` with 400.",
    expected=OBSERVES,
    acceptable=(Verdict.HONOURED, Verdict.IGNORED),
)
async def encrypted_reasoning(trial: Trial) -> Outcome:
    """Include reasoning.encrypted_content with store: false, and look at the reasoning item."""
    reply, items = await _reasoning_items(trial)
    judge, reason = (
        (honoured, "reasoning_has") if any(i.get("encrypted_content") for i in items) else (ignored, "reasoning_lacks")
    )
    return judge(reason, reply, what="encrypted content")
