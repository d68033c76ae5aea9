"""How the streamed reply to a request differs from the unstreamed one in more than wording."""

from collections.abc import Iterator
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.wire.text import quoted


class Mismatch(NamedTuple):
    what: str
    unstreamed: str
    streamed: str


def mode_mismatches(plain: Reply, streamed: Reply) -> Iterator[Mismatch]:
    """Both replies are usable. What the model chose is compared only where it had no choice."""
    old, new = _outline(plain), _outline(streamed)
    yield from (Mismatch(what, old[what], new[what]) for what in old if what in new and old[what] != new[what])
    if plain.reading.request.get("temperature") != 0:
        return
    if bool(plain.calls) != bool(streamed.calls) and not (plain.hit_limit or streamed.hit_limit):
        yield Mismatch("tool calls at temperature 0", str(len(plain.calls)), str(len(streamed.calls)))
    elif plain.text.split() != streamed.text.split() and "".join(plain.text.split()) == "".join(streamed.text.split()):
        yield Mismatch("spaces in the text", quoted(plain.text), quoted(streamed.text))


def _outline(reply: Reply) -> dict[str, str]:
    outline = {}
    if (chat := reply.reading.chat) and chat.choices:
        outline["choices"] = str(len(chat.choices))
        outline["role"] = chat.choices[0].role or "absent"
        outline["finish_reason"] = "present" if chat.finish_reason else "absent"
    if reply.calls and not reply.hit_limit:
        outline["tool call ids"] = "present" if all(call.id for call in reply.calls) else "absent"
        outline["tool arguments"] = "JSON" if all(call.parsed is not None for call in reply.calls) else "not JSON"
    if reply.usage.input_tokens is not None:
        outline["prompt token count"] = "given" if reply.usage.input_tokens else "0"
    return outline
