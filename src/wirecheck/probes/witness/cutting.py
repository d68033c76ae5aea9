"""What a reply says when the limit has cut it."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, altered
from wirecheck.wire.answer import Finish


def cut_reported_wrongly(reply: Reply) -> Outcome | None:
    """Judges a response that does say that it is incomplete, but not as OpenAI does."""
    response = reply.reading.response
    if response is None or reply.first.finish is not Finish.INCOMPLETE:
        return None
    if response.incomplete_reason == "max_output_tokens":
        return altered("cut_in_other_event", reply, event=response.terminal)
    if response.incomplete_reason:
        return altered("cut_has_other_reason", reply, given=response.incomplete_reason)
    return altered("cut_has_no_reason", reply)
