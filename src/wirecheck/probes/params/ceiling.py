"""The length of a reply at which a larger limit stops having an effect."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, Tier, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, inconclusive, lacking
from wirecheck.experiment.prompts import padding
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.probes.audit.ordinary import first_mode, found_in
from wirecheck.wire.vocabulary import Verdict

_STEPS = ((1_200, 600), (4_500, 4_000, 2_200))
"""Limits just above the usual ceilings. Each step has lower ones for a server that refuses the first."""
_REACHED = 0.95
_LEAST_CEILING = 64
"""Tokens. Two short replies may be equally long by chance."""
_MORE_PROMPT = 100


@feature(
    "params.output_ceiling",
    "Does a larger limit give a longer reply?",
    ANY_REQUEST,
    impact="Long answers, files and tool calls are cut before the limit that the request set.",
    remedy="Ask for long output in parts, or have the operator raise the server's own limit.",
    fix="Write up to the limit, or refuse a limit that cannot be met with 400.",
    tier=Tier.DEEP,
    likely=Spend(2, 80, 5_700),
)
async def output_ceiling(trial: Trial) -> Outcome:
    """Ask for more text than limits of 1,200 and 4,500 tokens allow.

    If a reply ends before its limit, send a longer prompt with a different limit. If that reply ends at the same
    length, the server has an output cap. In a whole run, later modes stop at 1,200 tokens if the first mode has no cap.
    """
    return await trial.shared(_search)


async def _search(trial: Trial) -> Outcome:
    if not trial.calibration.limit_field:
        raise lacking("params.max_tokens")
    earlier, reached = await found_in(first_mode(trial), _search), None
    for limits in _STEPS[:1] if earlier and earlier.verdict is Verdict.HONOURED else _STEPS:
        outcome = await _up_to(trial, limits)
        if outcome.verdict is not Verdict.HONOURED:
            return outcome if outcome.verdict.decided else reached or outcome
        reached = outcome
    return outcome


async def _up_to(trial: Trial, limits: tuple[int, ...]) -> Outcome:
    for limit in limits:
        reply = await trial.ask(trial.prompt(_tasks(limit)[0], limit, exact_limit=True))
        if not reply.failure or reply.throttled:
            break
    if reply.failure:
        return inconclusive("control_failed", reply, failure=reply.failure)
    ended: list[Reply] = []
    for task in _tasks(limit):
        reply = await trial.observe(trial.prompt(task, limit, exact_limit=True))
        if reply.billed_output >= _REACHED * limit:
            return honoured("no_ceiling", reply, tokens=reply.billed_output)
        if reply.hit_limit or any(each.billed_output == reply.billed_output for each in ended):
            return await _ceiling_or_window(trial, reply, task, limit)
        ended.append(reply)
    longest = max(ended, key=lambda reply: reply.billed_output)
    return inconclusive("too_short_for_a_ceiling", longest, tokens=longest.billed_output)


async def _ceiling_or_window(trial: Trial, reply: Reply, task: str, limit: int) -> Outcome:
    """A full window leaves a longer prompt a shorter reply."""
    length = reply.billed_output
    prompt = trial.prompt(f"{padding(_MORE_PROMPT)}.\n{task}", (length + limit) // 2, exact_limit=True)
    other = await trial.control(prompt)
    is_same = abs(other.billed_output - length) <= 2 + length / 200 and other.hit_limit == reply.hit_limit
    # A count that is made up is the same too.
    if is_same and length >= max(_LEAST_CEILING, len(reply.text.split()) / 2):
        return altered("replies_end_at", reply, other, tokens=length, limit=limit, other_limit=prompt.limit)
    return inconclusive("too_short_for_a_ceiling", reply, tokens=length)


def _tasks(tokens: int) -> tuple[str, ...]:
    return (
        f"Count from 1 to {2 * tokens}, and leave out no number. Begin: 1, 2, 3, 4, 5,",
        f'Write this line {tokens // 5} times, and leave none out: "the old man went to the house by the water"',
        f"Write a story about a fox. It must have {2 * tokens} words.",
    )
