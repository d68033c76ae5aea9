"""Features that bound the length of a reply."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import REJECTED, Tier, feature
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, inconclusive, lacking
from wirecheck.experiment.prompts import NOTE, QUESTION, STORY
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.experiment.uses import Use, after, special_value
from wirecheck.probes.witness.cutting import cut_reported_wrongly
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Verdict

_RULES = ("params.limit_overrun", "params.truncation_hidden", "responses.limit_overrun", "responses.truncation_hidden")
_ABSURD = 10_000_000


def _limit_named(what: str, name: str) -> Use:
    def remove(prompt: Prompt) -> Prompt:
        return prompt.but(limit=None, limit_field=None) if prompt.limit and prompt.limit_field == name else prompt

    return Use(what, lambda prompt: prompt.but(limit=SHORT, limit_field=name, exact_limit=True), remove)


def _exactly(use: Use) -> Use:
    return after(lambda prompt: prompt.but(exact_limit=True), use)


def overran(reply: Reply, limit: int) -> bool:
    """A word is at least one token. A count alone may be wrong, so it is believed only of a reply that ran out."""
    counted_over = (reply.usage.output_tokens or 0) > 2 * limit + 2 and not reply.hit_limit
    return len(reply.first.text.split()) > limit + 1 or (counted_over and bool(reply.usage.reasoning_tokens))


@feature(
    "params.max_tokens",
    "Does the token limit (max_tokens, max_output_tokens) limit the length of the reply?",
    _limit_named("a token limit", ""),
    impact="If the limit is ignored, cost and time have no upper bound. If a cut reply is reported as finished, the "
    "application uses an incomplete answer.",
    remedy="Send the limit field that works here.",
    fix="Stop at the limit, and say in the finish reason that the limit ended the reply.",
    rules=_RULES,
    tier=Tier.QUICK,
)
async def max_tokens(trial: Trial) -> Outcome:
    """Ask for a long story with a limit of 16 tokens. The control, with a higher limit, must give a longer reply."""
    return await _limit(trial)


@feature(
    "params.max_completion_tokens",
    "Does max_completion_tokens limit the length of the reply?",
    _limit_named("max_completion_tokens", "max_completion_tokens"),
    impact="If this field is ignored, replies have no limit in current SDKs and LangChain, which send it instead of "
    "max_tokens.",
    remedy="Send max_tokens.",
    fix="Obey `max_completion_tokens` as `max_tokens`, and finish with `length`.",
    rules=_RULES,
)
async def max_completion_tokens(trial: Trial) -> Outcome:
    """Ask for a long story with a limit of 16 tokens. The control, with a higher limit, must give a longer reply."""
    return await _limit(trial)


async def _limit(trial: Trial) -> Outcome:
    limit = trial.calibration.short
    prompt, roomier = trial.use.add(trial.baseline).but(limit=limit), trial.prompt(STORY, 2 * limit)
    reply = await trial.treat(prompt, control=roomier)
    words, tokens = len(reply.text.split()), reply.usage.output_tokens or 0
    tokens = reply.billed_output if trial.calibration.thinking else tokens
    size = {"limit": limit, "size": max(words, tokens), "unit": "tokens" if tokens >= words else "words"}
    if overran(reply, limit):
        late = reply.hit_limit and words <= 2 * limit
        return altered("limit_met_late", reply, **size) if late else ignored("limit_overrun", reply, **size)
    longer = await trial.control(roomier)
    spares_thinking = trial.calibration.thinking and reply.text and max(tokens, reply.thinking_tokens) > limit + 1
    # Thinking that is beyond the limit varies, so the control may be the shorter by chance.
    if _length(longer) <= _length(reply) and not (reply.hit_limit and (spares_thinking or not reply.text)):
        return await _least_limit_cuts(trial, prompt, longer)
    if not reply.hit_limit and reply.first.finish:
        if not (longer.text.startswith(reply.text.rstrip()) or tokens == limit):
            return inconclusive("ends_within_limit", reply)
        return cut_reported_wrongly(reply) or altered("cut_is_hidden", reply, longer, finish=reply.first.finish_label)
    if spares_thinking:
        return altered("limit_spares_thinking", reply, **size)
    if 0 < tokens < limit - 2 and words <= tokens < (longer.usage.output_tokens or 0):
        return altered("limit_met_early", reply, longer, **size)
    return honoured("limit_met", reply, longer, **size)


async def _least_limit_cuts(trial: Trial, prompt: Prompt, longer: Reply) -> Outcome:
    """Tries the least limit, for a model that ends by itself within a few tokens."""
    limit = (await trial.cheap()).limit or SHORT
    least = await trial.observe(prompt.but(limit=limit))
    words = len(least.first.text.split())
    if least.hit_limit and _length(least) < _length(longer):
        return honoured("limit_met", least, longer, limit=limit, size=words, unit="words")
    if overran(least, limit):
        return ignored("limit_overrun", least, limit=limit, size=words, unit="words")
    return inconclusive("ends_within_limit", least)


def _length(reply: Reply) -> int:
    return len(reply.first.text) + len(reply.first.reasoning)


@feature(
    "params.max_tokens_ceiling",
    "Is a limit above the model's maximum refused?",
    _exactly(special_value("a limit of ten million tokens", "limit", _ABSURD, SHORT, lambda limit: limit >= _ABSURD)),
    impact="If the server silently lowers the limit, a long reply ends earlier than the application expects.",
    remedy="Check on every reply whether the limit ended it.",
    fix="Refuse a limit that cannot be met with 400.",
    expected=REJECTED,
    expected_in=(Api.CHAT,),
)
async def max_tokens_ceiling(trial: Trial) -> Outcome:
    """Ask for a one-word answer with a limit of ten million tokens."""
    prompt = trial.prompt(f"{NOTE} {QUESTION}", limit_field=trial.calibration.limit_field or "")
    reply = await trial.treat(
        trial.use.add(prompt), control=prompt.but(limit=trial.calibration.short, exact_limit=True)
    )
    return accepted("answered", reply, what=trial.use.what)


@feature(
    "params.limit_of_one",
    "Is a limit of one token answered, or refused with a 4xx?",
    _exactly(special_value("a limit of one token", "limit", 1, SHORT, lambda limit: limit == 1)),
    impact="Health checks and classifiers ask for one token. If they get a 5xx, they treat the server as down.",
    remedy="Ask for at least 16 tokens.",
    fix="Answer with one token, or refuse the limit with 400.",
    expected=(Verdict.ACCEPTED, Verdict.REJECTED),
    acceptable=(Verdict.ACCEPTED,),
    runs_on=Api.CHAT,
)
async def limit_of_one(trial: Trial) -> Outcome:
    """Lower the limit of a request that works. OpenAI's reasoning models refuse it."""
    if not trial.calibration.limit_field:
        raise lacking(max_tokens.id)
    return accepted(
        "answered", await trial.treat(trial.use.add(trial.baseline), control=trial.short_baseline), what=trial.use.what
    )
