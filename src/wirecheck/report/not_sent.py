"""The recorded requests that were left out, in the words that every command and format uses."""

from collections.abc import Sequence

from wirecheck.wire.resending import UNREADABLE
from wirecheck.wire.run import NotSent
from wirecheck.wire.text import counted, one_line

_LONGEST = 400


def not_sent_words(not_sent: Sequence[NotSent]) -> list[str]:
    """One sentence for each reason."""
    return [one_line(_sentence(each), _LONGEST) for each in not_sent]


def _sentence(left_out: NotSent) -> str:
    places = ", ".join(left_out.sources)
    if more := left_out.count - len(left_out.sources):
        places += f" and {more:,} more"
    why = "" if left_out.reason == UNREADABLE else ", which could start an action on the server or need its stored data"
    return (
        f"Not sent, and so not tested: {counted(left_out.count, 'recorded request')} with {left_out.reason}{why} "
        f"({places}). To test that, run the application on this endpoint."
    )
