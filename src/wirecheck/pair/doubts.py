"""When two replies show neither that the sides agree nor that they differ."""

from enum import StrEnum

from wirecheck.diff.spaces import Space
from wirecheck.experiment.calls import Reply
from wirecheck.pair.differences import DifferenceKind, blamed_field, did_not_arrive
from wirecheck.pair.vectors import compare_spaces
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_list

_ABOUT_THE_REQUEST = (ErrorKind.CONTEXT_LENGTH, ErrorKind.CONTENT_FILTER, ErrorKind.UNSUPPORTED)


class Doubt(StrEnum):
    NOT_SERVED = "not_served"
    """Both sides refused or failed the request, or one was held up."""
    NO_ANSWER = "no_answer"
    LOST_TEXT = "lost_text"
    COUNTS = "counts"
    """One side counts too few tokens for the long texts, but not so few that a loss is shown."""
    SEED = "seed"
    VECTORS = "vectors"
    """One side's cannot be read, or are masked."""
    BUDGET = "budget"


def doubt_about(a: Reply, b: Reply, kind: DifferenceKind | None) -> Doubt | None:
    """`kind` is that of their gravest difference."""
    sides, differs = (a, b), kind not in (None, DifferenceKind.WORDING)
    if kind is DifferenceKind.TRANSPORT and any(map(_was_held_up, sides)):
        return Doubt.NOT_SERVED
    if a.failure and b.failure:
        # Two failures that are alike are no sign that two answers would be.
        return None if differs and any(map(_is_about_the_request, sides)) else Doubt.NOT_SERVED
    if differs:
        return None
    if any(map(_lacks_an_answer, sides)):
        return Doubt.NO_ANSWER
    spaces = compare_spaces(a, b)
    return Doubt.VECTORS if spaces and spaces.state is Space.NOT_COMPARED else None


def _was_held_up(reply: Reply) -> bool:
    return reply.status == 429 or reply.exchange.ending is Ending.TIMED_OUT


def _is_about_the_request(reply: Reply) -> bool:
    """A spent account can be a plain 400, so a refusal counts only where it points at something in the request."""
    error = reply.reading.error
    if did_not_arrive(reply) or reply.status >= 500:
        return False
    return error is None or error.kind in _ABOUT_THE_REQUEST or blamed_field(reply) not in ("", "model")


def _lacks_an_answer(reply: Reply) -> bool:
    """As where thinking used up the limit."""
    first = reply.first
    is_blank = bool(reply.answer.candidates) and not (first.text or first.calls or first.refusal)
    return bool(reply.failure) or (is_blank and not _has_media(reply))


def _has_media(reply: Reply) -> bool:
    """An answer may be sound or a picture alone."""
    choices = (
        choice for _, document in reply.reading.documents for choice in as_list(as_dict(document).get("choices"))
    )
    messages = (as_dict(as_dict(choice).get("message") or as_dict(choice).get("delta")) for choice in choices)
    return any(message.get("audio") or message.get("images") for message in messages)
