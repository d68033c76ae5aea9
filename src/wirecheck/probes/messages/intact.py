"""Text that is lost only when it is of some kind, or comes in some kind of request."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Case, Confirmation, feature, working
from wirecheck.experiment.outcome import Concluded, Outcome, honoured, ignored, skipped
from wirecheck.experiment.prompts import NOTE, QUESTION, WIDE_TEXT, padding, to_copy, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_message, in_question
from wirecheck.probes.messages.roles import SYSTEM, system_role
from wirecheck.probes.tools.kit import OFFERED
from wirecheck.probes.witness.counting import gain, mark_tokens
from wirecheck.probes.witness.delivery import answered_delivery, delivery
from wirecheck.wire.prompt import Message
from wirecheck.wire.vocabulary import Verdict

_PARAGRAPHS = f"{padding(250)}.\n\n" * 3
_LONG = 2_500
"""Characters."""


def _shortened(message: Message) -> Message:
    return replace(message, content=message.text[:100]) if len(message.text) > _LONG else message


def _in_ascii(message: Message) -> Message:
    text = message.text
    return message if text.isascii() else replace(message, content=text.encode("ascii", "ignore").decode())


async def _unicode(trial: Trial) -> Outcome:
    reply = await trial.treat(trial.use.add(trial.prompt("", 24)))
    if all(word in reply.text for word in WIDE_TEXT.split()):
        return honoured("copies_wide_text", reply)
    extra, plain = await gain(trial, reply, trial.use.remove(reply.prompt))
    if extra is None:
        return skipped("needs_counts")
    if extra <= 0:
        return ignored("stripped", reply, plain, what=trial.use.what, tokens=extra)
    return honoured("counted", reply, plain, what=trial.use.what, tokens=extra)


async def _with_tools(trial: Trial) -> Outcome:
    await trial.needs(working(system_role))
    return await delivery(trial)


@feature(
    "messages.intact",
    "Does a message arrive whole, whatever it contains and whatever else the request has?",
    {
        "long": Use(
            "the last paragraph of a long message",
            in_question(lambda asked: user(f"{_PARAGRAPHS}{NOTE} {asked.text}")),
            each_message(_shortened),
        ),
        "unicode": Case(
            Use(
                "text outside ASCII",
                in_question(lambda asked: user(asked.text + to_copy(WIDE_TEXT))),
                each_message(_in_ascii),
            ),
            _unicode,
            Confirmation.ARRIVAL.among("text"),
        ),
        "with_tools": Case(
            Use(
                "a system message in a request with tools",
                lambda prompt: SYSTEM.add(OFFERED.add(prompt)),
                lambda prompt: SYSTEM.remove(prompt) if prompt.tools else prompt,
            ),
            _with_tools,
            Confirmation.ARRIVAL.among("tools"),
        ),
    },
    Confirmation.ARRIVAL.among("text"),
    impact="Documents, text that is not English, or an agent's instructions are lost, though simple tests pass.",
    remedy="Avoid the case that the result names.",
    fix="Pass text on to the model unchanged.",
)
async def intact(trial: Trial) -> Outcome:
    """Check that these reach the model: the end of a message of four paragraphs, characters outside ASCII, and a system
    message in a request with tools. The token count of the long message must also cover all its words, and a code word
    in its middle must arrive.
    """
    try:
        outcome = await delivery(trial)
    except Concluded as failed:
        if failed.outcome.verdict is not Verdict.REJECTED:
            raise
        return skipped("needs_room", words=len(_PARAGRAPHS.split()), failure=failed.outcome.facts["failure"])
    if trial.part == "long" and outcome.verdict is Verdict.HONOURED:
        return await _middle_lost(trial, outcome.deciding[0]) or await _middle_unread(trial, outcome) or outcome
    return outcome


async def _middle_lost(trial: Trial, reply: Reply) -> Outcome | None:
    """The note shows only that the end arrived. Each word before it is at least one token."""
    words = len(_PARAGRAPHS.split())
    if not 0 < (reply.usage.input_tokens or 0) < words:
        return None
    extra, short = await gain(trial, reply, reply.prompt.reworded(_PARAGRAPHS, ""))
    if extra is None:
        return None
    return ignored("padding_dropped", reply, short, what="a part of a long user message", words=words, tokens=extra)


async def _middle_unread(trial: Trial, end: Outcome) -> Outcome | None:
    """A gateway may count what it received, so the count stands alone only for a model that repeats nothing."""
    by_count = bool(await trial.fixture(mark_tokens))
    if by_count and end.reason != "canary_repeated":
        return None
    half = f"{padding(375)}.\n\n"
    middle = await answered_delivery(trial, trial.prompt(f"{half}{NOTE}\n\n{half}{QUESTION}"), by_count=by_count)
    if middle.verdict is Verdict.HONOURED:
        return None
    return replace(middle, facts=middle.facts | {"what": "the middle of a long user message"})
