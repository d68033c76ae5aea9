"""Probes of the Responses API's own wire: its object, its events, its usage and its errors."""

from dataclasses import replace

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import ARRIVES, REJECTED, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, broken, honoured, ignored
from wirecheck.experiment.prompts import to_copy
from wirecheck.experiment.trial import Trial
from wirecheck.probes.errors import refusal
from wirecheck.probes.tools.kit import a_call, described
from wirecheck.probes.witness.counting import invented_count
from wirecheck.rules.response_items import CALL_NOT_STREAMED
from wirecheck.wire.jsontext import as_dict, as_int
from wirecheck.wire.modes import RESPONSES_STREAM
from wirecheck.wire.vocabulary import Severity

TYPED_MESSAGES = "typed_string"
"""The form in which each message has `type: message`."""

_SHORT_ANSWER = to_copy("good morning")


def _plain(trial: Trial) -> Call:
    return trial.call(trial.prompt(_SHORT_ANSWER))


def _bad_events(reply: Reply) -> Outcome | None:
    if not reply.reading.streamed:
        return ignored("not_streamed", reply)
    errors = [each for each in reply.findings if each.layer == "responses" and each.severity is Severity.ERROR]
    errors.sort(key=lambda each: each.id != CALL_NOT_STREAMED.id)
    return next(
        (broken("breaks_rule", reply, cause=each.id, rule=each.id, finding=each.summary) for each in errors), None
    )


@probe(
    "responses.basic",
    "Does a plain Responses request get a usable reply?",
    impact="Codex and the OpenAI Agents SDK do not work with their default settings, because they use this API.",
    remedy="Switch the client to Chat Completions, if it supports that.",
    fix="Answer a plain request with a response object that has an id, a status and the text in `output`.",
    acceptable=ARRIVES,
    opens=True,
    tier=Tier.QUICK,
)
async def basic(trial: Trial) -> Outcome:
    """Send a string as the input, and look for text, an id and a status. A message without a type must work too."""
    reply = await trial.treat(_plain(trial).plus(input=_SHORT_ANSWER), control=_plain(trial))
    if TYPED_MESSAGES in trial.calibration.forms:
        untyped = [{"role": "user", "content": _SHORT_ANSWER}]
        await trial.treat(_plain(trial).plus(input=untyped), control=_plain(trial))
    if reply.reading.streamed:
        return broken("streamed_unasked", reply)
    if not (reply.text or reply.hit_limit):
        return broken("empty_reply", reply)
    whole = reply.answer.id and reply.first.finish_label in ("completed", "incomplete")
    return (honoured if whole else altered)(
        "response_object", reply, id=reply.answer.id, status=reply.first.finish_label
    )


@probe(
    "responses.stream",
    "Is a Responses stream made of typed events, in order?",
    impact="SDK helpers and Codex raise an exception, or drop the reply, when an event is missing or out of order.",
    remedy="Do not stream Responses here, or read the stream with wirecheck's library.",
    fix="Send typed events in order, from `response.created` to a terminal event that holds the whole output.",
    acceptable=ARRIVES,
    runs_on=RESPONSES_STREAM,
    opens=True,
    rules=("responses.terminal_missing", "responses.output_empty", "responses.sequence_numbers"),
    tier=Tier.QUICK,
)
async def stream(trial: Trial) -> Outcome:
    """Stream a reply, and apply the rules for order, sequence numbers, deltas and the terminal event."""
    reply = await trial.treat(_plain(trial).streaming(), control=_plain(trial))
    if bad := _bad_events(reply):
        return bad
    events = [as_dict(event) for _, event in reply.reading.chunks]
    if reply.text and not as_dict(events[-1].get("response")).get("output"):
        return altered("final_output_empty", reply)
    if [event.get("sequence_number") for event in events] != list(range(len(events))):
        return altered("sequence_numbers_wrong", reply)
    return honoured("events_in_order", reply, events=len(events))


@probe(
    "responses.tools_streamed",
    "Does a streamed function call arrive whole, with the right events?",
    impact="Codex does not run a call that it cannot read from the stream's items.",
    remedy="Do not stream turns that may call tools.",
    fix="Add the call's item, stream its arguments, and close it before the terminal event.",
    runs_on=RESPONSES_STREAM,
    needs=(a_call,),
)
async def tools_streamed(trial: Trial) -> Outcome:
    """Stream a request that is known to give a call, and check the call and the events around it."""
    try:
        reply = (await trial.in_mode(RESPONSES_STREAM).shared(a_call.fixture)).reply
    except Concluded as failed:
        return replace(failed.outcome, cause=failed.outcome.cause or a_call.probe_id)
    return _bad_events(reply) or honoured("calls", reply, calls=described(reply))


@probe(
    "responses.usage",
    "Does a response have token counts, including cached and reasoning tokens?",
    impact="Cost tracking misses these calls, and Codex refuses a usage object that lacks a count.",
    remedy="Read usage with wirecheck's normalize_usage.",
    fix="Send `input_tokens`, `output_tokens` and `total_tokens`, with both details.",
)
async def usage(trial: Trial) -> Outcome:
    """Check the three counts, their sum, and the cached and reasoning details.

    A stream must have the same input count, and a longer prompt must get a higher count.
    """
    reply = await trial.observe(trial.baseline)
    raw = reply.usage.raw
    inputs, outputs, total = (as_int(raw.get(name)) for name in ("input_tokens", "output_tokens", "total_tokens"))
    if not any(raw.values()):
        return ignored("no_usage", reply)
    if inputs is None or outputs is None or inputs + outputs != total:
        return altered("counts_do_not_add_up", reply, input=inputs, output=outputs, total=total)
    if invented := await invented_count(trial, reply):
        return invented
    if lacking := [name for name in ("input_tokens_details", "output_tokens_details") if not raw.get(name)]:
        return altered("details_lacking", reply, fields=lacking, state="partial")
    streamed = await trial.ask(trial.call(trial.baseline).streaming())
    if (counted := as_int(streamed.usage.raw.get("input_tokens"))) not in (None, inputs) and not trial.count_spread:
        return altered("stream_counts_differ", streamed, reply, streamed=[counted], unstreamed=[inputs])
    return honoured("counts_add_up", reply, input=inputs, output=outputs, total=total)


@probe(
    "responses.errors",
    "Is a bad Responses request refused with a 4xx?",
    impact="A mistake in the request looks like a server failure, or goes unnoticed.",
    remedy="Validate requests before sending.",
    fix="Answer a bad request with 400.",
    expected=REJECTED,
)
async def errors(trial: Trial) -> Outcome:
    """Send a number as the input."""
    plain = trial.call(trial.baseline)
    return await refusal(trial, plain.plus(input=5), plain, "a number as the input", "input")
