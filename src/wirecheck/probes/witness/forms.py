"""Whether a server accepts, or refuses, a request that differs from a working one in its form alone."""

from wirecheck.experiment.outcome import Outcome, accepted
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import packed
from wirecheck.wire.prompt import Prompt


async def acceptance(trial: Trial, plain: Prompt | None = None) -> Outcome:
    """All the parts of the feature go in as few requests as can hold them. Only if one fails is each tried alone."""
    plain = plain or await trial.cheap()
    bundle = await trial.ask(packed(trial.mode, plain, *trial.uses.values())[trial.use])
    if not bundle.failure and len(trial.uses) > 1:
        return accepted("answered", bundle, what=trial.use.what)
    del trial.evidence[bundle.position]
    return await acceptance_alone(trial, plain)


async def acceptance_alone(trial: Trial, plain: Prompt | None = None, control: Prompt | None = None) -> Outcome:
    reply = await trial.treat(trial.use.add(plain or await trial.cheap()), control=control)
    return accepted("answered", reply, what=trial.use.what)
