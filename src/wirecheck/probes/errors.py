"""Probes of how mistakes are refused. They read status, envelope, type, code and param, and never the wording."""

from dataclasses import replace

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import REJECTED, Phase, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, altered, honoured, ignored, skipped
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.witness.streaming import BOTH_WAYS, a_stream
from wirecheck.probes.witness.window import long_prompt, window
from wirecheck.wire.errors import Envelope, ErrorKind, open_envelope
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.modes import CHAT
from wirecheck.wire.vocabulary import Verdict

MISTAKES = {"messages": "hello", "model": "no-such-model-7f3a", "temperature": "warm"}
_BURST_STEP = 16


async def refusal(trial: Trial, call: Call, control: Call, what: str, field: str = "") -> Outcome:
    """How a request that ought to fail does."""
    try:
        return accepted("answered", await trial.treat(replace(call, headroom=None), control=control), what=what)
    except Concluded as failed:
        outcome = failed.outcome
        if outcome.verdict is not Verdict.REJECTED or not (error := outcome.deciding[0].reading.error):
            raise
        names_field = bool(field) and field in f"{error.param} {error.message}"
        reason = "refused_in_odd_envelope" if error.envelope is not Envelope.OPENAI else "refused_with_labels"
        return replace(
            outcome, reason=reason, facts=outcome.facts | {"names_field": names_field, "retryable": error.retryable}
        )


async def _mistake(trial: Trial, field: str, what: str) -> Outcome:
    plain = await trial.plain_call()
    return await refusal(trial, plain.plus(**{field: MISTAKES[field]}), plain, what, field)


@probe(
    "errors.malformed_json",
    "Is a body that is not JSON refused with a 4xx?",
    impact="SDKs retry a 5xx, and monitoring blames the server, for a request that can never succeed.",
    remedy="Do not retry every 5xx from this server.",
    fix="Answer a body that is not JSON with 400, in OpenAI's envelope.",
    expected=REJECTED,
)
async def malformed_json(trial: Trial) -> Outcome:
    """Send a working request with its last bytes cut off."""
    plain = await trial.plain_call()
    return await refusal(trial, Call(plain.path, to_json_bytes(plain.body)[:-2] + b',"'), plain, "broken JSON")


@probe(
    "errors.bad_messages",
    "Is a messages field of the wrong shape refused with a 4xx?",
    impact="A bug in the code that builds the history looks like a server failure, or is not noticed.",
    remedy="Validate messages before sending.",
    fix="Answer 400 in OpenAI's envelope, and name the field.",
    expected=REJECTED,
    runs_on=CHAT,
)
async def bad_messages(trial: Trial) -> Outcome:
    """Send a string in place of the list of messages."""
    return await _mistake(trial, "messages", "a string in place of messages")


@probe(
    "errors.unknown_model",
    "Is a model that does not exist refused?",
    impact="A mistyped or retired model name is answered by some other model, and nobody notices.",
    remedy="Check the name against GET /models at start-up.",
    fix="Answer an unknown model with 404 and the code `model_not_found`.",
    expected=REJECTED,
)
async def unknown_model(trial: Trial) -> Outcome:
    """Ask for a made-up model."""
    return await _mistake(trial, "model", "a made-up model")


@probe(
    "errors.wrong_type",
    "Is a value of the wrong type refused with a 4xx?",
    impact="A setting that was read from the environment as a string is silently dropped, or looks like a server "
    "failure.",
    remedy="Convert and check settings in your own code.",
    fix="Answer 400 in OpenAI's envelope, and name the field.",
    expected=REJECTED,
    runs_on=CHAT,
)
async def wrong_type(trial: Trial) -> Outcome:
    """Send a word as the temperature."""
    return await _mistake(trial, "temperature", "a word as the temperature")


@probe(
    "errors.context_length",
    "Can a program tell that a prompt was too long?",
    BOTH_WAYS,
    impact="Code that trims the history on context_length_exceeded never runs.",
    remedy="Count tokens before you send, or classify the error with wirecheck's library.",
    fix="Answer 400 with the code `context_length_exceeded`.",
    expected=REJECTED,
    runs_on=CHAT,
    tier=Tier.DEEP,
)
async def context_length(trial: Trial) -> Outcome:
    """Send a prompt that exceeds the context window.

    The type or code of the error must say so. Record any limits that the error gives as numbers.
    """
    if stream := trial.part == "streamed":
        await trial.needs(a_stream)
    if not (words := (await trial.needs(window)).too_many_words):
        return skipped("needs_overflow")
    long, short = (trial.call(long_prompt(trial, each)).streaming(stream) for each in (words, 0))
    outcome = await refusal(trial, long, short, "a prompt beyond the window")
    if outcome.verdict is not Verdict.REJECTED or not (error := (reply := outcome.deciding[0]).reading.error):
        return outcome
    if error.kind is not ErrorKind.CONTEXT_LENGTH:
        return replace(outcome, verdict=Verdict.ALTERED, reason="only_wording_says_why")
    fields = open_envelope(reply.exchange.response.body)[1]
    numbers = {name: value for name, value in fields.items() if type(value) is int and value != reply.status}
    return replace(outcome, facts=outcome.facts | {"limits": numbers})


@probe(
    "errors.rate_limit",
    "Does a rate limit come as 429 with retry-after?",
    impact="Clients do not know how long to wait, or do not retry at all.",
    remedy="Back off exponentially, with jitter.",
    fix="Answer 429 with `retry-after`.",
    under_load=True,
    phase=Phase.LAST,
)
async def rate_limit(trial: Trial) -> Outcome:
    """Read any rate-limit error that the run got. With --burst N, send up to N tiny requests to trigger one."""
    transport, burst = trial.context.transport, trial.context.burst

    def limited() -> Reply | None:
        kinds = ((reply, reply.reading.error and reply.reading.error.kind) for reply in transport.replies)
        return next((reply for reply, kind in kinds if kind is ErrorKind.RATE_LIMIT), None)

    for start in range(0, burst, _BURST_STEP):
        if not limited():
            tiny, samples = await trial.plain_call(), range(start, min(burst, start + _BURST_STEP))
            await together(
                transport.ask(replace(tiny, retried=False, sample=sample, since=trial.context.sitting))
                for sample in samples
            )
    if not (reply := limited()):
        return skipped("no_rate_limit_in_burst", requests=burst) if burst else skipped("no_rate_limit")
    if reply.status != 429:
        return altered("rate_limit_status", reply, status=reply.status)
    if (wait := reply.reading.error and reply.reading.error.retry_after) is not None:
        return honoured("rate_limit_with_wait", reply, retry_after=wait)
    if resets := [name for name in reply.headers if "reset" in name]:
        return altered("rate_limit_with_reset", reply, header=resets[0])
    return ignored("rate_limit_bare", reply)
