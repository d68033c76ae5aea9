"""Stop strings."""

import re
from collections.abc import Callable
from itertools import product

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import STORY, to_copy
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.experiment.uses import Use
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict

_PROMPTS = (STORY, to_copy("one heron, two otters, three badgers, four ravens, five martens"))
_NEVER_SAID = ("<<END>>", "#STOP#", "~fin~")
_STOP = "<<STOP>>"
"""Stands in until the model's own reply has given a string."""
_TRIES = 3
_OPENING = 8


def _stops(what: str, stop: str | tuple[str, ...], is_it: Callable[[object], bool]) -> Use:
    return Use(what, lambda prompt: prompt.but(stop=stop), lambda p: p.but(stop=None) if is_it(p.stop) else p)


@feature(
    "params.stop",
    "Does the reply end before a stop string?",
    {
        "list": _stops("a stop string", (_STOP,), lambda stop: isinstance(stop, tuple)),
        "string": _stops("stop as a bare string", _STOP, lambda stop: isinstance(stop, str)),
        "several": _stops(
            "several stop strings", (*_NEVER_SAID, _STOP), lambda stop: isinstance(stop, tuple) and len(stop) > 1
        ),
    },
    Confirmation.ANSWER,
    impact="Agents and parsers that rely on stop get more text than they asked for, or less.",
    remedy="Cut the text yourself.",
    fix="End the reply before the first stop string, in every form of `stop`, and leave the string out.",
    rules=("params.stop_in_text", "params.stop_prefix_leaked", "params.stop_in_reasoning"),
)
async def stop(trial: Trial) -> Outcome:
    """Take two words from the middle of the model's own greedy reply, and send them as the stop string.

    Send it in a list, as a bare string, and as the last and the first of four strings. If the model's replies are very
    short, use letters instead of words.
    """
    last = await _stop(trial, trial.use.add)
    if trial.part != "several" or last.verdict is not Verdict.HONOURED:
        return last
    first = await _stop(trial, lambda prompt: prompt.but(stop=(_STOP, *_NEVER_SAID)))
    return last if first.verdict is Verdict.HONOURED else first


async def _stop(trial: Trial, add: Callable[[Prompt], Prompt]) -> Outcome:
    # Only a text that is copied comes again where replies vary.
    varies = trial.count_spread or not trial.calibration.takes_temperature or trial.calibration.thinking
    for choose, ask in product((_middle_words, _middle_letters), _PROMPTS[::-1] if varies else _PROMPTS):
        plain = trial.prompt(ask, 2 * SHORT)
        whole = await trial.control(plain)
        if not (found := choose(whole.text)) or (choose is _middle_letters and _middle_words(whole.text)):
            continue
        replies = []
        for sample in range(_TRIES):
            replies.append(await trial.treat(add(plain).reworded(_STOP, found), sample, exclusive=sample > 0))
            if outcome := _judge(replies[-1], whole, found):
                return outcome
        if _end_early(replies, whole.text) and (await trial.control(plain, 1, exclusive=True)).text == whole.text:
            if replies[0].thought and not replies[0].text.strip():
                return altered("stop_ends_thinking", replies[0], whole, stop=found)
            return altered("stops_early", replies[0], whole, stop=found, text=replies[0].text)
    return inconclusive("no_stop_string", await trial.treat(add(trial.baseline)))


def _middle_words(text: str) -> str | None:
    """Two words, so that the string spans tokens, which first occur after the opening and before the end."""
    for match in re.finditer(r"(?<= )(?=(\w{2,}[,.]? \w{2,})\W.{3})", text, re.DOTALL):
        if match.start() >= _OPENING and text.find(match[1]) == match.start():
            return match[1]
    return None


def _middle_letters(text: str) -> str | None:
    matches = re.finditer(r"(?<=..)(?=(\w{3}).{3})", text, re.DOTALL)
    return next((match[1] for match in matches if text.find(match[1]) == match.start()), None)


def _end_early(replies: list[Reply], whole: str) -> bool:
    """Each is one and the same beginning of the control's text, and says that it stopped."""
    alike = {(reply.text, reply.ran_out) for reply in replies} == {(replies[0].text, False)}
    return alike and whole.startswith(replies[0].text)


def _judge(reply: Reply, whole: Reply, stop: str) -> Outcome | None:
    """Returns None when the reply went another way before it came to the stop string."""
    if reply.thought and not (reply.text.strip() or reply.ran_out):
        # Where the thinking does not hold the string, the answer may be missing by chance.
        return altered("stop_ends_thinking", reply, whole, stop=stop) if stop in whole.thought else None
    text, before = reply.text.rstrip(), whole.text[: whole.text.index(stop)].rstrip()
    if stop in text:
        if not reply.hit_limit and len(text) - text.index(stop) - len(stop) < 3:
            return altered("stop_string_kept", reply, whole, stop=stop)
        return ignored("goes_past_stop", reply, whole, stop=stop)
    rest = text.removeprefix(before).strip()
    if not text.startswith(before) or not stop.startswith(rest):
        return None
    if rest:
        return altered("stop_string_leaks", reply, whole, stop=stop, text=rest)
    if reply.hit_limit:
        return altered("stop_called_length", reply, whole, stop=stop)
    return honoured("stops", reply, whole, stop=stop)
