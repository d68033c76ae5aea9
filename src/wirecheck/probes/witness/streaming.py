"""The stream that the probes of chat streams read."""

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded, ignored
from wirecheck.experiment.prompts import STORY
from wirecheck.experiment.trial import SHORT, Trial, prerequisite
from wirecheck.wire.reader import Reason

BOTH_WAYS = ("unstreamed", "streamed")


def story(trial: Trial) -> Call:
    return trial.call(trial.prompt(STORY, 2 * SHORT))


@prerequisite("stream.basic")
async def a_stream(trial: Trial) -> Reply:
    """Returns a stream that is usable, and closed properly."""
    reply = await trial.treat(story(trial).streaming(), control=story(trial), exclusive=True)
    if not reply.reading.streamed:
        raise Concluded(ignored("not_streamed", reply))
    return reply


async def any_stream(trial: Trial) -> Reply:
    """Returns a stream even if it ends badly, for the probes of how a stream ends."""
    reply = await trial.ask(story(trial).streaming(), exclusive=True)
    reading = reply.reading
    unfinished = reading.end.reason in (Reason.NO_FINISH_REASON, Reason.ENDED_EARLY)
    has_ended = reading.end.reason == Reason.BROKE_OFF and reading.chat and reading.chat.finish_reason
    return reply if reading.streamed and (unfinished or has_ended) else await trial.needs(a_stream)


def is_within(part: str, whole: str) -> bool:
    """Whether taking characters out of the whole gives it."""
    rest = iter(whole)
    return all(character in rest for character in part)
