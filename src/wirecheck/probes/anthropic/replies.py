"""The message, its events, its stop reason, and a prefill."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import ARRIVES, Tier, probe, working
from wirecheck.experiment.outcome import (
    Concluded,
    Outcome,
    accepted,
    altered,
    broken,
    honoured,
    ignored,
    skipped,
)
from wirecheck.experiment.prompts import FILLER, QUESTION, assistant, to_copy, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.messages.structure import IMAGES, image
from wirecheck.probes.params.stop import stop
from wirecheck.probes.tools.kit import a_call, described
from wirecheck.probes.tools.rounds import with_round, working_form
from wirecheck.probes.witness.counting import SLACK, gain
from wirecheck.probes.witness.encoding import LONGEST_PLACEHOLDER, counted_as_text
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.wire.modes import ANTHROPIC, ANTHROPIC_STREAM
from wirecheck.wire.vocabulary import Severity, Verdict

SHORT_ANSWER = to_copy("good morning")
_OPENING, _REST = "one heron, two", "otters"
_OF_EVENTS = ("anthropic.out_of_order", "anthropic.stop_missing", "anthropic.empty_block")


def bad_form(reply: Reply, *lesser: str) -> Outcome | None:
    """An error of this API's own rules breaks the reply, and one of the `lesser` rules alters it."""
    for found in sorted(reply.findings, key=lambda each: each.severity is not Severity.ERROR):
        if found.layer == "anthropic" and (found.severity is Severity.ERROR or found.id in lesser):
            judge = broken if found.severity is Severity.ERROR else altered
            return judge("breaks_rule", reply, cause=found.id, rule=found.id, finding=found.summary)
    return None


@probe(
    "anthropic.basic",
    "Does a plain request to /v1/messages get a usable reply?",
    impact="Claude Code and Anthropic's SDKs do not work, because they use only this API.",
    remedy="Use a client that uses Chat Completions, or a gateway that translates.",
    fix="Answer a plain request with a message that has a text block and a stop reason.",
    acceptable=ARRIVES,
    opens=True,
    tier=Tier.QUICK,
)
async def basic(trial: Trial) -> Outcome:
    """Find the route and the key header. Send one user message, and look for text and a stop reason."""
    reply = await trial.treat(trial.prompt(SHORT_ANSWER), control=trial.baseline)
    if reply.reading.streamed:
        return broken("streamed_unasked", reply)
    if bad := bad_form(reply, "anthropic.field_value"):
        return bad
    if not (reply.text or reply.hit_limit):
        return broken("empty_reply", reply)
    if not reply.first.finish:
        return altered("no_finish_reason", reply)
    return honoured("message_at", reply, url=reply.exchange.request.url, finish=reply.first.finish_label)


@probe(
    "anthropic.stream",
    "Is a stream made of named events, in order?",
    impact="The SDKs raise an exception, or return part of the answer with no error, when an event is missing or out "
    "of order.",
    remedy="Do not stream here, or read the stream with wirecheck's library.",
    fix="Send named events in order, from `message_start` to `message_stop`.",
    acceptable=ARRIVES,
    runs_on=ANTHROPIC_STREAM,
    opens=True,
    rules=("anthropic.end_missing",),
    tier=Tier.QUICK,
)
async def stream(trial: Trial) -> Outcome:
    """Stream a reply, and apply the rules for event names, order, indexes, deltas and the end of the stream."""
    reply = await trial.treat(trial.call(trial.baseline).streaming(), control=trial.baseline)
    if not reply.reading.streamed:
        return ignored("not_streamed", reply)
    return bad_form(reply, *_OF_EVENTS) or honoured("events_in_order", reply, events=len(reply.reading.chunks))


@probe(
    "anthropic.tools_streamed",
    "Does a streamed call arrive in its own block, and end with tool_use?",
    impact="An agent misses the call, or ends its task without running it.",
    remedy="Do not stream turns that may call tools.",
    fix="Stream each call in its own block, and end with the stop reason `tool_use`.",
    acceptable=ARRIVES,
    runs_on=ANTHROPIC_STREAM,
    needs=(a_call,),
)
async def tools_streamed(trial: Trial) -> Outcome:
    """Stream a request that is known to give a call, and check the call's block and the stop reason."""
    try:
        reply = (await trial.in_mode(ANTHROPIC_STREAM).shared(a_call.fixture)).reply
    except Concluded as failed:
        return replace(failed.outcome, cause=failed.outcome.cause or a_call.probe_id)
    return bad_form(reply, *_OF_EVENTS, "anthropic.field_missing") or honoured("calls", reply, calls=described(reply))


@probe(
    "anthropic.stop_reason",
    "Does the reply report that a stop sequence ended it, and which one?",
    BOTH_WAYS,
    impact="An application cannot tell whether a stop sequence ended the reply, or which one.",
    remedy="Use one stop sequence, and do not branch on the stop reason.",
    fix="Send the stop reason `stop_sequence`, and the sequence that matched.",
    rules=("anthropic.stop_reason_wrong",),
)
async def stop_reason(trial: Trial) -> Outcome:
    """Take the reply that shows that params.stop works, and read its stop_reason and stop_sequence."""
    works = await trial.needs(working(stop, "list"))
    asking = trial.in_mode(ANTHROPIC_STREAM if trial.part == "streamed" else ANTHROPIC)
    reply = await asking.observe(works.deciding[0].prompt)
    if reply.text.strip() != works.deciding[0].text.strip() or not (message := reply.reading.anthropic):
        return skipped("greedy_replies_vary", reply)
    says, names = message.stop_reason == "stop_sequence", (message.stop_sequence,) == reply.prompt.stop
    judge = honoured if says and names else altered if says or names else ignored
    return judge("stop_reported", reply, finish=message.stop_reason, match=message.stop_sequence)


@probe(
    "anthropic.prefill",
    "Is a last assistant turn continued, and not repeated?",
    impact="An application that joins the prefill and the reply gets the opening twice.",
    remedy="Remove the prefill from the start of the reply.",
    fix="Continue the last assistant turn, and send only what was generated.",
    expected=(Verdict.HONOURED, Verdict.ACCEPTED, Verdict.REJECTED),
    acceptable=(Verdict.HONOURED, Verdict.ACCEPTED),
    rules=("anthropic.prefill_repeated",),
)
async def prefill(trial: Trial) -> Outcome:
    """Ask the model to copy some words, and give the first words as the assistant's turn.

    Some of Anthropic's models refuse a prefill.
    """
    ask = user(to_copy(f"{_OPENING} {_REST}"))
    try:
        reply = await trial.treat(trial.prompt([ask, assistant(_OPENING)]), control=trial.prompt([ask]))
    except Concluded as failed:
        return replace(failed.outcome, cause=failed.outcome.cause or "messages.assistant_last")
    if reply.text.startswith(_OPENING):
        return altered("prefill_comes_again", reply, text=reply.text)
    if reply.text.strip().startswith(_REST):
        return honoured("prefill_continued", reply, text=reply.text)
    return accepted("answered", reply, what="a prefill")


@probe(
    "anthropic.tool_result_image",
    "Does an image in a tool's result reach the model?",
    impact="An agent that reads a screenshot answers as if it had seen nothing.",
    remedy="Send the image in the user's turn, after the result.",
    fix="Pass the image on to the model, or refuse it with 400.",
    needs=(working(image),),
)
async def tool_result_image(trial: Trial) -> Outcome:
    """If an image in a user turn arrives, put one in a tool's result and compare token counts.

    Extra bytes after the end of the file must not raise the count. If they do, the model gets the base64 as text.
    """
    if (in_users_turn := await trial.needs(working(image))).reason != "counted":
        return skipped("needs_counts")
    in_call_format, what = await trial.needs(working_form), "an image in a tool's result"
    results = ((FILLER,), (FILLER, IMAGES[0]), (FILLER, FILLER), (IMAGES[0],))
    plain, pictured, two_texts, image_alone = [
        in_call_format(with_round(result)(await trial.cheap(QUESTION))) for result in results
    ]
    # A result of two parts may be refused whatever they hold, which has its own probe.
    if (await trial.ask(pictured)).failure and (await trial.ask(two_texts, control=True)).failure:
        pictured = image_alone
    reply = await trial.treat(pictured, control=plain)
    extra, without = await gain(trial, reply, plain)
    if extra is not None and extra <= SLACK:
        return ignored("stripped", reply, without, what=what, tokens=extra)
    if extra is None or extra <= LONGEST_PLACEHOLDER:
        return skipped("needs_counts")
    is_alike = abs(extra - in_users_turn.facts["tokens"]) <= SLACK
    if not is_alike and (as_text := await counted_as_text(trial, reply, IMAGES[0], extra)):
        more, longer = as_text
        return altered("media_as_text", reply, longer, what=what, tokens=more)
    return honoured("counted", reply, without, what=what, tokens=extra)
