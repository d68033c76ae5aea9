"""How mistakes are refused."""

from dataclasses import replace

from wirecheck.experiment.calls import Call
from wirecheck.experiment.declaration import REJECTED, Tier, probe
from wirecheck.experiment.outcome import Outcome, altered, honoured, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.probes.anthropic.headers import in_new_version, least_call
from wirecheck.probes.anthropic.replies import SHORT_ANSWER
from wirecheck.probes.errors import MISTAKES, refusal
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.probes.witness.window import long_prompt, window
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.modes import ANTHROPIC_STREAM, MODES
from wirecheck.wire.vocabulary import Verdict

_MISTAKES = {
    "malformed_json": "broken JSON",
    "bad_messages": "a string in place of messages",
    "unknown_model": "a made-up model",
    "no_max_tokens": "a request without max_tokens",
    "new_version_temperature": "a temperature under the newer version",
}
_OF_THE_ENVELOPE = ("anthropic.error_shape", "anthropic.error_type", "errors.not_json")


async def _mistake(trial: Trial, name: str) -> Call:
    plain = await least_call(trial)
    return {
        "malformed_json": Call(plain.path, to_json_bytes(plain.body)[:-2] + b',"'),
        "bad_messages": plain.plus(messages=MISTAKES["messages"]),
        "unknown_model": plain.plus(model=MISTAKES["model"]),
        # A server that takes it may write without a bound, so the answer is a short one.
        "no_max_tokens": trial.call(trial.prompt(SHORT_ANSWER)).minus("max_tokens").plus(stop_sequences=["."]),
        "new_version_temperature": in_new_version(plain).plus(temperature=1),
    }[name]


@probe(
    "anthropic.errors",
    "Is a bad request to /v1/messages refused with a 4xx?",
    tuple(_MISTAKES),
    impact="An invalid request is not noticed here and later fails at Anthropic, or it looks like a server failure "
    "and is retried.",
    remedy="Validate requests before sending.",
    fix="Answer a bad request with 400, and an unknown model with 404.",
    expected=REJECTED,
)
async def errors(trial: Trial) -> Outcome:
    """Send broken JSON, a string as the messages, a made-up model, no max_tokens, and a temperature under the API
    version that does not allow one.
    """
    return await refusal(trial, await _mistake(trial, trial.part), await least_call(trial), _MISTAKES[trial.part])


@probe(
    "anthropic.error_envelope",
    "Do errors come in Anthropic's envelope, with the type that matches their status?",
    impact="Code that reads error.type or error.message finds nothing, or takes the wrong branch.",
    remedy="Classify errors with wirecheck's library.",
    fix='Send {"type": "error", "error": {"type", "message"}}, with the type that matches the status.',
    rules=_OF_THE_ENVELOPE,
)
async def error_envelope(trial: Trial) -> Outcome:
    """Read the errors that the first three invalid requests of anthropic.errors get."""
    replies = [await trial.ask(await _mistake(trial, name)) for name in [*_MISTAKES][:3]]
    if not (refused := [reply for reply in replies if reply.status >= 400 and not reply.throttled]):
        return skipped("needs_refusal")
    for reply in refused:
        if found := next((each for each in reply.findings if each.id in _OF_THE_ENVELOPE), None):
            return altered("breaks_rule", reply, rule=found.id, finding=found.summary)
    return honoured("envelope_right", *refused, errors=len(refused))


@probe(
    "anthropic.context_length",
    "Can a program tell that a prompt was too long?",
    BOTH_WAYS,
    impact="An agent gives up instead of compacting its history, because the error does not say that the prompt is "
    "too long.",
    remedy="Count tokens before you send, and compact early.",
    fix='Answer 400 with a message that says "prompt is too long".',
    expected=REJECTED,
    tier=Tier.DEEP,
)
async def context_length(trial: Trial) -> Outcome:
    """Send a prompt that exceeds the context window.

    This API has no error codes, so the message must begin "prompt is too long", or the type must say the same.
    """
    if not (words := (await trial.in_mode(MODES[trial.context.primary]).needs(window)).too_many_words):
        return skipped("needs_overflow")
    asking = trial.in_mode(ANTHROPIC_STREAM) if trial.part == "streamed" else trial
    long, short = (asking.call(long_prompt(trial, each)) for each in (words, 0))
    outcome = await refusal(trial, long, short, "a prompt beyond the window")
    error = outcome.deciding[0].reading.error
    if outcome.verdict is Verdict.REJECTED and error and error.kind is not ErrorKind.CONTEXT_LENGTH:
        return replace(outcome, verdict=Verdict.ALTERED, reason="overflow_unnamed")
    return outcome
