"""Whether a server joins neighbouring messages, or puts turns of its own among them."""

from dataclasses import replace
from functools import partial
from itertools import groupby

from wirecheck.experiment.outcome import Outcome, altered, honoured, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER, NOTE_WEIGHT, QUESTION, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import inserting
from wirecheck.probes.witness.counting import SLACK, gain, turn_overhead
from wirecheck.probes.witness.fingerprint import compare_renderings
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict


async def overhead_if_any(trial: Trial) -> float:
    """Where a turn costs next to nothing, counts say nothing about turns."""
    overhead = await trial.shared(turn_overhead, control=True)
    return overhead if overhead > SLACK else 0


def _joined(prompt: Prompt, joint: str) -> Prompt:
    runs = ([*run] for _, run in groupby(prompt.messages, lambda message: message.role))
    return prompt.but(messages=tuple(replace(run[0], content=joint.join(each.text for each in run)) for run in runs))


async def unless_merged(trial: Trial, apart: Prompt) -> Outcome:
    """Judges two neighbours of one role, which both arrive. A message of its own costs the template's overhead."""
    reply = await trial.treat(trial.unanswered(apart))
    extra, joined = await gain(trial, reply, _joined(apart, "\n\n"))
    if extra is not None and (extra > 1 or await overhead_if_any(trial)):
        if extra <= 1:
            return altered("merged", reply, joined, how="merged")
        if 0 < 2 * await overhead_if_any(trial) <= extra + 1:
            return altered("turn_added", reply, joined, how="filled")
        return honoured("kept_apart", reply, joined)
    if trial.count_spread:
        return skipped("merge_unseen", reply, cause="endpoint.prompt_varies")
    for joint in ("\n\n", "\n", " "):
        found = await compare_renderings(
            trial, *(partial(each.reworded, QUESTION) for each in (apart, _joined(apart, joint)))
        )
        if found.same is not False:
            return (
                altered("merged", *found.replies, how="merged") if found.same else inconclusive("merge_unseen", reply)
            )
    return honoured("kept_apart", reply)


async def unless_filled(trial: Trial, delivered: Outcome) -> Outcome:
    """Where a conversation costs as much as it does with a user turn added, the server has added one."""
    if delivered.verdict is not Verdict.HONOURED:
        return delivered
    reply = await trial.treat(trial.unanswered(trial.use.add(trial.prompt(QUESTION))))
    extra, filled = await gain(trial, reply, inserting(len, user(FILLER))(reply.prompt))
    # A far higher count means that the other conversation has lost a message.
    if extra is not None and -len(FILLER.split()) - 1 <= extra < NOTE_WEIGHT and await overhead_if_any(trial):
        return altered("turn_added", reply, filled, how="filled")
    return delivered
