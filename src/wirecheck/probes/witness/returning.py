"""Whether the text of a reply is all that the model wrote. A model that copies badly accuses nobody."""

from collections.abc import Awaitable, Callable

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, altered
from wirecheck.experiment.trial import Trial
from wirecheck.probes.witness.chance import shared_length
from wirecheck.probes.witness.counting import SLACK, answer_tokens
from wirecheck.probes.witness.steadiness import is_noiseless
from wirecheck.probes.witness.streaming import is_within
from wirecheck.rules.tools import CALL_MARKUP
from wirecheck.wire.prompt import Prompt

_SAMPLES = 5
"""Two texts that come by chance fall five and five 1 time in 512 at most."""


def _said(reply: Reply) -> str:
    return reply.text.strip()


def _calls(reply: Reply) -> list[tuple[str, object]]:
    return [(call.name, call.parsed) for call in reply.calls]


async def differs_by_mode(trial: Trial, reply: Reply, dictated: str = "") -> Outcome | None:
    """Returns a verdict where this mode loses or adds text each time, and its streamed or unstreamed twin does not."""
    other_mode = trial.mode.unstreamed if trial.mode.streamed else trial.mode.streaming
    if other_mode in trial.context.unusable or trial.count_spread:
        return None
    twin = trial.in_mode(other_mode)
    other = await twin.ask(reply.prompt, control=True)
    if other.failure or _calls(other) != _calls(reply) or not _is_at_fault(reply, other, dictated):
        return None
    for sample in range(1, 2 if await is_noiseless(trial) else _SAMPLES):
        for side, first in ((twin, other), (trial, reply)):
            again = await side.ask(reply.prompt, sample, exclusive=True, control=side is twin)
            if again.failure or _said(again) != _said(first):
                return None
    streamed, unstreamed = (reply, other) if trial.mode.streamed else (other, reply)
    return altered(
        "texts_differ", reply, other, streamed=_ending(streamed, unstreamed), unstreamed=_ending(unstreamed, streamed)
    )


def _ending(reply: Reply, other: Reply) -> str:
    """Returns its text from a little before the place where the two part."""
    return reply.text[max(0, shared_length(reply.text, other.text) - 20) :]


def _is_at_fault(reply: Reply, other: Reply, dictated: str) -> bool:
    """The shorter text has lost something, unless it is just what was dictated, or the longer has gained markup."""
    ours, theirs = _said(reply), _said(other)
    shorter, longer = sorted((ours, theirs), key=len)
    if ours == theirs or not is_within(shorter, longer) or reply.ran_out != other.ran_out:
        return False
    has_gained = (dictated and dictated in shorter) or (CALL_MARKUP.search(longer) and not CALL_MARKUP.search(shorter))
    return ours == (longer if has_gained else shorter)


async def shorter_than_written(
    trial: Trial, reply: Reply, dictated: str, dictating: Callable[[str], Awaitable[Prompt]]
) -> Outcome | None:
    """If the very same reply takes fewer tokens when that is what was dictated, the model wrote more than came."""
    came = _said(reply)
    if reply.ran_out or came == dictated or not is_within(came, dictated):
        return None
    control = await trial.control(await dictating(came))
    if (control.text, _calls(control)) != (reply.text, _calls(reply)):
        return None
    spent, usual = await answer_tokens(trial, reply), await answer_tokens(trial, control)
    # The white space within a call may vary unseen.
    if spent and usual and spent - usual > (2 * SLACK if reply.calls and not came else 0):
        return altered("text_withheld", reply, control, got=came, tokens=spent, usual=usual)
    return None
