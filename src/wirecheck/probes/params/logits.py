"""Features that read or change the scores of tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, feature, outcome_of
from wirecheck.experiment.outcome import Outcome, altered, failure_of, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import OPEN_ENDED, STORY
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import setting
from wirecheck.probes.witness.chance import SIGNIFICANT, chance_of_greater
from wirecheck.probes.witness.sampling import takes_seed
from wirecheck.probes.witness.steadiness import Contrast, contrast, scores
from wirecheck.wire.jsontext import as_list, as_str
from wirecheck.wire.vocabulary import Verdict

_TOP = 3
_FEWEST_REPEATS = 3
# Any id will do, unless it is a control token that prints nothing; three cover the common vocabularies.
_TOKEN_IDS = ("300", "1234", "70")
_PENALTY_TRIALS = ((STORY, 24), (OPEN_ENDED[1], 48), ('Repeat the word "tick" 40 times.', 24))
_NOISY_SAMPLES = 8
_CLEAR_GAP = 0.12
_ROOM_TO_REPEAT = 15


@feature(
    "params.logprobs",
    "Do logprobs give a score for each token?",
    setting("logprobs", idle=False, logprobs=True),
    Confirmation.ARRIVAL.among("one message"),
    impact="Confidence scores and classifiers that use logprobs get null or the wrong tokens, with no error.",
    remedy="Estimate confidence from several samples, or use an endpoint that returns logprobs.",
    fix="Return a natural logarithm for each token of the answer, or refuse the field with 400.",
    rules=("params.logprobs_absent", "params.logprobs_wrong", "params.logprobs_of_reasoning"),
    measure=lambda reply: (len(reply.first.logprobs) >= len(reply.text.split()) - 1, len(set(scores(reply))) > 1),
)
async def logprobs(trial: Trial) -> Outcome:
    """Ask for logprobs, and check that their tokens join to the text of the reply."""
    reply = await trial.treat(trial.use.add(trial.baseline))
    entries, words = reply.first.logprobs, len(reply.text.split())
    if not entries:
        return ignored("no_logprobs", reply) if reply.text else inconclusive("no_text_to_score", reply)
    values = [entry.get("logprob") for entry in entries]
    if not all(isinstance(score, int | float) and score <= 1e-3 for score in values):
        return altered("logprobs_not_logarithms", reply)
    if reply.first.scores_thinking:
        return altered("logprobs_of_thinking", reply)
    if len(entries) < words - 1:
        return altered("logprobs_too_few", reply, entries=len(entries), words=words)
    if len(set(values)) == 1 and len({as_str(entry.get("token")) for entry in entries}) > 3:
        return altered("logprobs_constant", reply, logprob=values[0])
    return honoured("logprobs_given", reply, entries=len(entries))


def _alternatives(reply: Reply) -> int:
    """Counts them at the token that has most: one that the model is sure of may have fewer."""
    return max((len(as_list(entry.get("top_logprobs"))) for entry in reply.first.logprobs), default=0)


@feature(
    "params.top_logprobs",
    "Does top_logprobs give that many alternatives?",
    setting("top_logprobs", idle=0, logprobs=True, top_logprobs=_TOP),
    Confirmation.ARRIVAL.among("one message"),
    impact="A classifier that reads the alternative tokens finds none, or not the number that it asked for.",
    remedy="Use only the chosen token's logprob.",
    fix="Return as many alternatives as were asked for, or refuse the field with 400.",
    rules=("params.top_logprobs_count",),
    measure=_alternatives,
)
async def top_logprobs(trial: Trial) -> Outcome:
    """Ask for three alternatives, and count them at each token."""
    prompt = trial.use.add(trial.baseline)
    if (plain := await outcome_of(logprobs, trial)).verdict in (Verdict.IGNORED, Verdict.REJECTED, Verdict.BROKEN):
        reply = await trial.ask(prompt)
        return replace(failure_of(reply) if reply.failure else plain, cause=logprobs.id)
    reply = await trial.treat(prompt)
    if not (found := _alternatives(reply)):
        return ignored("no_alternatives", reply) if reply.text else inconclusive("no_text_to_score", reply)
    return (honoured if found == _TOP else altered)("alternatives_given", reply, asked=_TOP, found=found)


@feature(
    "params.presence_penalty",
    "Does presence_penalty change how much the model repeats?",
    setting("presence_penalty", idle=0, presence_penalty=2),
    Confirmation.CONTRAST,
    impact="The setting does not make the model bring in new topics.",
    remedy="Ask for variety in the prompt, or use the server's own repetition setting through extra_body.",
    fix="Pass the penalty on to the sampler, or refuse it with 400.",
)
async def presence_penalty(trial: Trial) -> Outcome:
    """Compare greedy replies at penalties of -2 and +2, for two stories and one repetitive text.

    The penalty counts as ignored only if none of them changes.
    """
    return await _penalty(trial, "presence_penalty")


@feature(
    "params.frequency_penalty",
    "Does frequency_penalty change how much the model repeats?",
    setting("frequency_penalty", idle=0, frequency_penalty=2),
    Confirmation.CONTRAST,
    impact="The setting does not stop loops and repeated phrases.",
    remedy="Set a token limit, or use the server's own repetition setting through extra_body.",
    fix="Pass the penalty on to the sampler, or refuse it with 400.",
)
async def frequency_penalty(trial: Trial) -> Outcome:
    """Compare greedy replies at penalties of -2 and +2, for two stories and one repetitive text.

    The penalty counts as ignored only if none of them changes.
    """
    return await _penalty(trial, "frequency_penalty")


async def _penalty(trial: Trial, name: str) -> Outcome:
    first = trial.prompt(*_PENALTY_TRIALS[0])
    await trial.treat(trial.use.add(trial.unanswered(first)))
    trial.needs_steady_prompt()
    # params.edges reports a server that refuses negative values.
    low = 0 if (await trial.ask(trial.unanswered(first).but(**{name: -2}), control=True)).failure else -2
    # A model may sample while it thinks, whatever the temperature.
    seed = 1 if bool(trial.calibration.thinking) and await trial.fixture(takes_seed) else None
    unchanged: list[tuple[Reply, Reply]] = []
    for ask, limit in _PENALTY_TRIALS:
        raised = trial.use.add(trial.prompt(ask, limit, seed=seed))
        lowered = raised.but(**{name: low})
        found = await contrast(trial, raised, lowered)
        if found.match:
            unchanged.append(found.match)
        elif found.steady:
            return _judge_penalty(found, low)
        elif ask == STORY:
            lows = await together(trial.control(lowered, sample) for sample in range(_NOISY_SAMPLES))
            highs = await together(trial.treat(raised, sample) for sample in range(_NOISY_SAMPLES))
            if chance_of_greater([*map(_repetition, lows)], [*map(_repetition, highs)]) < SIGNIFICANT:
                return _judge_penalty(Contrast(highs, lows), low)
    if len(unchanged) < 2:
        return inconclusive("penalty_lost_in_noise", low=low)
    if sum(len(reply.text.split()) for reply, _ in unchanged) < _ROOM_TO_REPEAT:
        return inconclusive("too_short_to_repeat", *unchanged[0])
    return ignored("penalty_changes_nothing", *unchanged[0], low=low, prompts=len(unchanged))


def _judge_penalty(found: Contrast, low: int) -> Outcome:
    at_low, at_high = _mean_repetition(found.controls), _mean_repetition(found.treated)
    if at_low - at_high <= -_CLEAR_GAP:
        return altered("penalty_reversed", *found.pair, low=low, at_low=at_low, at_high=at_high)
    return honoured("penalty_works", *found.pair, low=low, at_low=at_low, at_high=at_high)


def _mean_repetition(replies: Sequence[Reply]) -> float:
    return round(fmean(map(_repetition, replies)), 3)


def _repetition(reply: Reply) -> float:
    pieces = re.findall(r"\w+|[^\w ]", reply.text.lower())
    return 1 - len(set(pieces)) / len(pieces) if pieces else 0.0


@feature(
    "params.logit_bias",
    "Does logit_bias force a token?",
    setting("logit_bias", idle={}, logit_bias={_TOKEN_IDS[0]: 100}),
    Confirmation.ANSWER,
    impact="An application cannot restrict the answer to a few tokens, as classifiers do, and cannot ban words.",
    remedy="Constrain the answer with a JSON schema enum instead.",
    fix="Pass the bias on to the sampler, or refuse it with 400.",
)
async def logit_bias(trial: Trial) -> Outcome:
    """Give one token a bias of +100. The reply must repeat that token, and the control must be ordinary text."""
    plain, prose = await trial.control(trial.baseline), 0
    terse: set[str] = set()
    for token in _TOKEN_IDS:
        biased = trial.baseline.but(logit_bias={token: 100})
        # A forced token may keep a model from ever ending its thinking.
        if plain.thought and _one_token((start := await trial.treat(trial.unanswered(biased))).thought or start.text):
            return honoured("bias_forces", start, plain, token=token, text=start.thought or start.text)
        reply = await trial.treat(biased)
        if _one_token(reply.text) and not _one_token(plain.text):
            return honoured("bias_forces", reply, plain, token=token, text=reply.text)
        if 0 < len(reply.text.split()) < _FEWEST_REPEATS and not reply.ran_out and reply.text != plain.text:
            terse.add(reply.text)
            if len(terse) == 2 and (await contrast(trial, biased, trial.baseline)).apart:
                return honoured("bias_forces", reply, plain, token=token, text=reply.text)
            continue
        if reply.text.strip():
            prose += 1
        if prose == 2:
            return ignored("bias_changes_nothing", reply, plain, text=reply.text)
    return inconclusive("bias_on_control_tokens", reply)


def _one_token(text: str) -> bool:
    return re.fullmatch(r"(.{1,24}?)(?: ?\1){2,}.{0,2}", text[:400].strip(" "), re.DOTALL) is not None
