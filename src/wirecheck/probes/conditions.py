"""Probes of what may make one request meet different servers. The engine allows for each in every other probe."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import ARRIVES, Phase, probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, lacking, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.probes.witness.conditions import repeats_in, sampled_alone

_ENOUGH = 6


async def _repeats(trial: Trial) -> list[Reply]:
    """The longest series of replies to one prompt. A whole run has met one by now."""
    if trial.context.primary is not trial.mode.api:
        raise Concluded(skipped("needs_text"))
    longest = max(repeats_in(trial.context.transport.replies), key=len, default=[])
    is_repeated = len({reply.call.request for reply in longest if reply.call}) < len(longest)
    return longest if len(longest) >= _ENOUGH and is_repeated else await sampled_alone(trial, _ENOUGH)


@probe(
    "endpoint.response_cache",
    "Does each request get a new reply, not a cached one?",
    impact="A retry, or a request for another sample, gets a copy of the earlier reply.",
    remedy="Vary the user field, or ask the gateway's operator how to switch its cache off.",
    fix="Generate a new reply for each request, unless the caller asks for a cache.",
    acceptable=ARRIVES,
    under_load=True,
    phase=Phase.LAST,
)
async def response_cache(trial: Trial) -> Outcome:
    """Look for a reply that repeats an earlier one, including its id.

    If there is one, the run sends later repeated requests with a no-cache header or with another user, whichever
    bypasses the cache.
    """
    repeats = await _repeats(trial)
    if copy := next((reply for reply in trial.context.transport.replies if reply.copy_of), None):
        return altered("reply_repeated", copy, copy.copy_of or copy)
    if len({reply.answer.id for reply in repeats}) < 2:
        raise lacking("endpoint.request_id")
    return honoured("replies_fresh", *repeats[:2], requests=len(repeats))


@probe(
    "endpoint.backends",
    "Does one backend answer every request?",
    impact="Supported features and costs can change from one request to the next.",
    remedy="Pin one provider or deployment, through --extra-body or the gateway's settings.",
    fix="Serve one model name from backends that behave alike, or let the caller choose one.",
    acceptable=ARRIVES,
    under_load=True,
    phase=Phase.LAST,
)
async def backends(trial: Trial) -> Outcome:
    """Send one prompt many times.

    Compare the provider, deployment and model that the replies name, and any other field that changes with their token
    counts. If there are several backends, every other probe runs on each of the three most frequent.
    """
    repeats, found = await _repeats(trial), trial.context.conditions
    if not found.backends:
        return honoured("one_backend", *repeats[:2], requests=len(repeats))
    named = {found.backend_of(reply): reply for reply in trial.context.transport.replies if found.backend_of(reply)}
    tested = [backend.name for backend in found.backends]
    shown = [named[name] for name in tested]
    return altered("several_backends", *shown, label=found.backends[0].label, backends=[*named][:20], tested=tested)


@probe(
    "endpoint.prompt_varies",
    "Does the same request reach the model as the same prompt?",
    impact="No reply can be reproduced, whatever the temperature or seed, and the cost of a request is not fixed.",
    remedy="Ask the operator what is added to the prompt, and whether several servers share this URL.",
    fix="Always build the same prompt from the same request.",
    acceptable=ARRIVES,
    under_load=True,
    phase=Phase.LAST,
)
async def prompt_varies(trial: Trial) -> Outcome:
    """Compare the input counts of several replies to the same prompt.

    If they differ, probes that need an exact count or a reproducible reply are skipped.
    """
    repeats, found = await _repeats(trial), trial.context.conditions
    if trial.mode.api in found.count_spread:
        repeats = sorted(await sampled_alone(trial, 2 * _ENOUGH), key=lambda reply: reply.usage.input_tokens or 0)
        least, most = (reply.usage.input_tokens for reply in (repeats[0], repeats[-1]))
        return altered("count_varies", repeats[-1], repeats[0], least=least, most=most)
    if not (repeats and repeats[0].usage.input_tokens):
        return skipped("needs_counts")
    return honoured("count_steady", *repeats[:2], requests=len(repeats))
