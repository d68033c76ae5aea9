"""Whether an attachment reaches the model as itself, or as the text of its base64.

Bytes after the end of a file change nothing in the picture, sound or document. They do make its base64 longer.
"""

import base64
from hashlib import shake_128

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, failure_of
from wirecheck.experiment.trial import Trial
from wirecheck.wire.prompt import Media, Prompt

LONGEST_PLACEHOLDER = 32
"""So few tokens may be a note that stands for a stripped attachment."""

_TRAILER = shake_128(b"trailer").digest(450)
_MOST_CHARACTERS_A_TOKEN = 5


def with_trailer(prompt: Prompt, media: Media) -> Prompt:
    head, comma, encoded = media.data.rpartition(",")
    longer = base64.b64encode(base64.b64decode(encoded) + _TRAILER).decode()
    return prompt.reworded(media.data, head + comma + longer)


async def counted_as_text(trial: Trial, reply: Reply, media: Media, extra: int) -> tuple[int, Reply] | None:
    """`media` added `extra` tokens to `reply`. If a trailer adds more, as it does to text, this returns how many, and
    the reply that shows it."""
    if extra < len(media.data) // _MOST_CHARACTERS_A_TOKEN:
        return None
    longer = await trial.ask(with_trailer(reply.prompt, media), control=True)
    if longer.throttled:
        raise Concluded(failure_of(longer))
    # A server that fails on the trailer has decoded the file.
    more = (longer.usage.input_tokens or 0) - (reply.usage.input_tokens or 0)
    return (more, longer) if more > len(_TRAILER) // _MOST_CHARACTERS_A_TOKEN + trial.count_spread else None
