"""Probes of what a chat stream holds."""

from typing import Any

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import ARRIVES, REJECTED, Phase, Tier, probe
from wirecheck.experiment.outcome import (
    Outcome,
    accepted,
    altered,
    broken,
    honoured,
    ignored,
    inconclusive,
    lacking,
    skipped,
)
from wirecheck.experiment.prompts import FILLER, LINES, LINES_TOKENS, WIDE_TEXT, to_copy
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.probes.errors import MISTAKES
from wirecheck.probes.structured import PROSE
from wirecheck.probes.witness.chance import shared_length
from wirecheck.probes.witness.steadiness import Contrast, contrast
from wirecheck.probes.witness.streaming import a_stream, any_stream, story
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.prompt import OutputFormat
from wirecheck.wire.reader import Reason
from wirecheck.wire.schemawords import object_of
from wirecheck.wire.vocabulary import Verdict

WITH_USAGE: dict[str, Any] = {"stream": True, "stream_options": {"include_usage": True}}
_FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter", "function_call")


def choices_in(reply: Reply) -> list[dict[str, Any]]:
    return [as_dict(choice) for _, chunk in reply.reading.chunks for choice in as_list(as_dict(chunk).get("choices"))]


@probe(
    "stream.basic",
    "Does a streamed request give a whole stream of text?",
    impact="A streaming client shows nothing, or treats an interrupted stream as a complete answer.",
    remedy="Do not stream, or treat a stream without a finish reason as failed, as wirecheck's library does.",
    fix="Answer `stream: true` with JSON events, ending with one that has a finish reason.",
    acceptable=ARRIVES,
    opens=True,
    rules=("stream.cut_short", "stream.not_streamed", "stream.data_not_json", "errors.stream_failed"),
    tier=Tier.QUICK,
    phase=Phase.FIRST,
)
async def basic(trial: Trial) -> Outcome:
    """Stream a short story. The stream must have valid events, contain text, reach a finish reason and close."""
    reply = await trial.shared(a_stream.fixture)
    if not reply.text and (whole := await trial.control(story(trial))).text:
        return broken("empty_reply", reply, whole)
    return honoured("stream_whole", reply, chunks=len(reply.reading.chunks))


@probe(
    "stream.done",
    "Does the stream end with data: [DONE]?",
    impact="Clients that wait for the marker report a good stream as cut, or hang.",
    remedy="Detect the end from the finish reason and the end of the body.",
    fix="End each stream with one `data: [DONE]`.",
    rules=("stream.done_missing", "stream.done_repeated", "stream.after_done"),
    tier=Tier.QUICK,
)
async def done(trial: Trial) -> Outcome:
    """Look at the last event of a stream."""
    reply = await any_stream(trial)
    events = [event for event in reply.reading.events if event.data]
    marks = [event for event in events if event.is_done]
    if not marks:
        return ignored("no_done", reply)
    if marks != events[-1:]:
        return altered("done_repeated", reply) if len(marks) > 1 else altered("data_after_done", reply)
    return honoured("done", reply)


@probe(
    "stream.finish_reason",
    "Does the finish reason come once?",
    impact="Clients raise an exception or keep the wrong finish reason when there is none, or more than one. It is "
    "the only sign that a reply is complete.",
    remedy="Keep the first finish reason.",
    fix="Send one of OpenAI's finish reasons, once, after the last delta.",
    acceptable=ARRIVES,
    rules=("stream.finish_missing", "stream.finish_repeated", "stream.finish_changes"),
    tier=Tier.QUICK,
)
async def finish_reason(trial: Trial) -> Outcome:
    """Count the chunks that carry a finish reason, in a stream that reaches its limit and in one that ends by itself.
    Note whether that chunk holds content too."""
    outcome = _finish_reason_in(reply := await any_stream(trial))
    if outcome.verdict is not Verdict.HONOURED or not reply.ran_out:
        return outcome
    # The first is a request of `stream.parity`.
    for prompt in (trial.prompt(to_copy(LINES), LINES_TOKENS), trial.prompt(to_copy(FILLER), 2 * SHORT)):
        short = await trial.ask(trial.call(prompt).streaming(), exclusive=True)
        if not short.ran_out:
            break
    if short.failure and short.reading.end.reason not in (Reason.NO_FINISH_REASON, Reason.ENDED_EARLY):
        return inconclusive("control_failed", short, failure=short.failure)
    own_end = _finish_reason_in(short)
    return outcome if own_end.verdict is Verdict.HONOURED else own_end


def _finish_reason_in(reply: Reply) -> Outcome:
    endings = [choice for choice in choices_in(reply) if choice.get("finish_reason")]
    if not endings:
        return ignored("no_finish_reason", reply)
    if len(endings) > 1:
        return altered("finish_repeated", reply, chunks=len(endings))
    if reply.first.finish_label not in _FINISH_REASONS:
        return altered("finish_unknown", reply, finish=reply.first.finish_label)
    return honoured("finish_once", reply, with_content=bool(as_dict(endings[0].get("delta")).get("content")))


@probe(
    "stream.include_usage",
    "Does include_usage add one last chunk with usage?",
    impact="Streamed calls are missing from cost tracking, or are counted several times.",
    remedy="Keep the last usage in the stream, whichever chunk has it. If there is none, estimate it.",
    fix="Under `include_usage`, send one last chunk with `choices: []` and `usage`.",
    acceptable=ARRIVES,
    rules=("usage.not_streamed", "usage.repeated", "usage.beside_choices", "usage.early"),
    tier=Tier.QUICK,
    needs=(a_stream,),
)
async def include_usage(trial: Trial) -> Outcome:
    """Ask for usage in a stream, and see in which chunks it comes."""
    plain = trial.call(trial.short_baseline).minus("stream_options").streaming()
    reply = await trial.treat(plain.plus(**WITH_USAGE), control=plain)
    chunks = [as_dict(chunk) for _, chunk in reply.reading.chunks]
    carriers = [chunk for chunk in chunks if chunk.get("usage")]
    if len(carriers) > 1:
        return altered("usage_repeated", reply, chunks=len(carriers))
    if carriers and carriers[0].get("choices"):
        return altered("usage_beside_choices", reply)
    if carriers and any(chunk.get("choices") for chunk in chunks[chunks.index(carriers[0]) :]):
        return altered("usage_early", reply)
    if not (reply.usage.input_tokens or reply.usage.output_tokens):
        return ignored("no_usage", reply)
    return honoured("usage_last", reply)


@probe(
    "stream.unicode",
    "Do characters that span tokens arrive whole?",
    impact="Emoji and Chinese text turn into replacement characters, or vanish, only when streamed.",
    remedy="Do not stream such text.",
    fix="Buffer the bytes of a character until it is complete.",
    rules=("stream.text_garbled",),
    needs=(a_stream,),
)
async def unicode(trial: Trial) -> Outcome:
    """Have the model copy an emoji and Chinese text, or force them with a schema; compare with unstreamed."""
    forced = trial.prompt(PROSE, 32, output=OutputFormat(object_of(v={"type": "string", "enum": [WIDE_TEXT]}), True))
    for call in map(
        trial.call, (trial.prompt(to_copy(WIDE_TEXT), 24), trial.prompt(to_copy("你好，世界"), 24), forced)
    ):
        reply = await trial.ask(call.streaming())
        if reply.reading.end.reason in (Reason.NOT_UTF8, Reason.BAD_EVENT):
            await trial.treat(call.streaming(), control=call)
        # The limit may fall inside a character, and that is no fault of the stream's.
        text = reply.text.rstrip("\ufffd") if reply.ran_out else reply.text
        if reply.failure:
            continue
        if "\ufffd" not in text and "🦜" in text and "你" in text:
            return honoured("text_survives", reply, text=text)
        whole = await trial.control(call)
        if _wide(text) and "\ufffd" not in text and _wide(text) == _wide(whole.text):
            return honoured("text_survives", reply, text=text)
        only_wide_lost = _wide(whole.text) != _wide(text) and _narrow(whole.text) == _narrow(text).replace("?", "")
        if only_wide_lost or ("\ufffd" in text and "\ufffd" not in whole.text[:-1]):
            return broken("texts_differ", reply, whole, streamed=text, unstreamed=whole.text)
    return inconclusive("no_wide_text", reply)


def _wide(text: str) -> str:
    return "".join(character for character in text if not character.isascii())


def _narrow(text: str) -> str:
    return "".join(text.encode("ascii", "ignore").decode().split())


@probe(
    "stream.parity",
    "Is the streamed reply the same as the unstreamed one?",
    impact="Text is lost, doubled or changed only when streaming, so tests without streaming do not show it.",
    remedy="Do not stream where the exact text matters.",
    fix="Stream the text and the finish reason that the unstreamed reply has.",
    rules=("stream.text_repeated",),
    needs=(a_stream,),
)
async def parity(trial: Trial) -> Outcome:
    """Compare greedy text and finish reason, for a story and for several lines.

    A difference counts only if each mode reproduces its own reply.
    """
    trial, outcome = trial.in_mode(trial.mode.unstreamed), None
    for call in (story(trial), trial.call(trial.prompt(to_copy(LINES), LINES_TOKENS)))[bool(trial.count_spread) :]:
        outcome = await _parity(trial, call) or outcome
        if outcome and outcome.verdict is not Verdict.HONOURED:
            break
    return outcome or inconclusive("greedy_replies_vary")


async def _parity(trial: Trial, call: Call) -> Outcome | None:
    found = Contrast([await trial.treat(call.streaming(), control=call, exclusive=True)], [await trial.control(call)])
    found = found if found.match else await contrast(trial, call.streaming(), call)
    streamed, unstreamed = found.pair
    if found.match:
        finishes = streamed.first.finish_label, unstreamed.first.finish_label
        if finishes[0] != finishes[1]:
            return altered("finishes_differ", *found.pair, streamed=finishes[0], unstreamed=finishes[1])
        return honoured("same_both_ways", *found.pair)
    if not found.steady:
        return None
    if len(streamed.text.split()) > (streamed.prompt.limit or 0) and not streamed.hit_limit:
        raise lacking("params.max_tokens", streamed)
    at = max(0, shared_length(streamed.text, unstreamed.text) - 10)
    return altered("texts_differ", *found.pair, streamed=streamed.text[at:], unstreamed=unstreamed.text[at:])


@probe(
    "stream.early_error",
    "Is a bad streamed request refused before the stream starts?",
    impact="SDKs do not retry or raise an error that comes after a 200 as they do for an error status. Some clients "
    "see only an empty stream.",
    remedy="Treat a stream with no finish reason as failed.",
    fix="Validate the request before the headers are sent, and refuse it with a 4xx.",
    expected=REJECTED,
    rules=("errors.refused_in_stream", "errors.outside_data"),
    needs=(a_stream,),
)
async def early_error(trial: Trial) -> Outcome:
    """Stream each request that this server refuses unstreamed: the refusal must keep its 4xx status."""
    plain = await trial.plain_call()
    mistakes = (plain.plus(**{field: value}) for field, value in MISTAKES.items())
    refused = [call for call in mistakes if 400 <= (await trial.ask(call, control=True)).status < 500]
    for call in refused:
        reply = await trial.ask(call.streaming())
        if reply.reading.ok and (error := reply.reading.error):
            return altered("refused_inside_200", reply, message=error.message, status=reply.status)
        if reply.reading.ok and reply.failure and reply.exchange.ending is Ending.COMPLETE:
            return broken("refusal_lost", reply)
    if not refused:
        return skipped("needs_refusal")
    reply = await trial.treat(refused[0].streaming(), control=plain.streaming())
    return accepted("answered", reply, what="a stream of a request that is refused unstreamed")
