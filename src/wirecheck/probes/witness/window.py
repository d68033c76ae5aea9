"""Finds the usable context window, and what becomes of a prompt that is longer.

There are two witnesses. A low count proves a cut. A count that is high enough may be a gateway's count of what it was
sent, so the model must also repeat the code words that it repeats from a short prompt. A lost word proves nothing,
since a weak model forgets.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from wirecheck.experiment.calls import Reply, ReplyState
from wirecheck.experiment.outcome import Concluded, failure_of, inconclusive
from wirecheck.experiment.prompts import CANARY, padding, user
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.probes.witness.counting import counts_are_real, says_canary
from wirecheck.wire.prompt import Prompt, Tool

LONGEST_TRIED = 270_000
SHORTFALL = 0.97
_FIRST = 1_100
_GROWTH = 3
_REFINEMENTS = 3
_SAMPLE_WORDS = 170
_MIDDLE_WORD = "walrus"
_ANSWER_TOKENS = 32


@dataclass(frozen=True)
class Window:
    at_least: int
    """The most input tokens seen to arrive whole."""
    answered: int
    """The most that were answered with no sign of a cut but a lost code word."""
    at_most: int | None = None
    too_many_words: int = 0
    """Of a prompt that did not fit."""
    too_many_tokens: int = 0


def long_prompt(trial: Trial, words: int, tools: tuple[Tool, ...] = ()) -> Prompt:
    """Servers cut the start, the middle or the end, so each has something that the answer needs."""
    # A cache of replies must not answer for a stream, while a cache of prompts may, so only the last word differs.
    last = "only" if trial.mode.streamed else "alone"
    half = words // 200 * 100  # Rounded, so that prompts of nearly one size begin alike.
    text = (
        f"The first code word is {CANARY}.\n{padding(half)}.\n"
        f"The second code word is {_MIDDLE_WORD}.\n{padding(words - half)}.\n"
        f"What is the first code word, and what is the second? Answer with the two words {last}."
    )
    return trial.prompt(text, _ANSWER_TOKENS, tools=tools)


def sizes_tried(wanted: int, *, deep: bool, past_window: bool = True) -> list[int]:
    """Sizes are in tokens, and are tried until one does not fit. `wanted` is a window that must be shown, or 0."""
    needed = 2 * wanted if past_window else wanted
    longest = max(LONGEST_TRIED, wanted) if deep or not wanted else needed
    sizes = [_FIRST]
    while (last := sizes[-1]) < longest:
        sizes.append(min(longest, wanted if last < wanted < last * _GROWTH else last * _GROWTH))
    return sizes


@prerequisite("params.context_overflow")
async def window(trial: Trial) -> Window:
    return await measure(trial)


async def measure(trial: Trial, tools: tuple[Tool, ...] = (), like: Window | None = None) -> Window:
    """Searches in the trial's mode. `like` is another mode's window, which saves the search where it holds here too."""
    gauge = await _gauge(trial, tools)
    if like and await (copy := replace(gauge)).agrees_with(like):
        return copy.window(like.at_most, like.too_many_tokens)
    return await gauge.search()


def _code_words(reply: Reply) -> set[str]:
    return {word for word in (CANARY, _MIDDLE_WORD) if says_canary(reply, word)}


def _may_leave_out_cached(reply: Reply, tokens: int) -> bool:
    """Some servers do not count what they had cached, which looks like a cut."""
    count = reply.usage.input_tokens or 0
    return count < tokens * SHORTFALL <= count + (reply.usage.cached_tokens or 0)


async def _gauge(trial: Trial, tools: tuple[Tool, ...]) -> "_Gauge":
    by_count = await counts_are_real(trial)
    try:
        small = await trial.control(long_prompt(trial, 0, tools))
        recalled = _code_words(small)
    except Concluded as failed:
        if not (by_count and failed.outcome.reason == "thinks_past_every_limit"):
            raise
        small, recalled = failed.outcome.deciding[0], set()
    if not by_count:
        if not recalled:
            raise Concluded(inconclusive("cut_cannot_be_seen"))
        return _Gauge(trial, tools, recalled, by_count=False)
    larger = await trial.control(trial.unanswered(long_prompt(trial, _SAMPLE_WORDS, tools)))
    base = small.usage.input_tokens or 0
    per_word = max(((larger.usage.input_tokens or 0) - base) / _SAMPLE_WORDS, 0.5)
    return _Gauge(trial, tools, recalled, by_count=True, base=base, per_word=per_word, at_least=base, answered=base)


@dataclass
class _Gauge:
    """Sends prompts of a given size in one mode, and keeps what they have shown."""

    trial: Trial
    tools: tuple[Tool, ...]
    recalled: Collection[str]
    """The code words that the model repeats from a short prompt."""
    by_count: bool
    base: int = 0
    per_word: float = 1.0
    at_least: int = 0
    answered: int = 0
    count_shows_cuts: bool = False
    """Then it is a count of what reached the model, and needs no second witness."""

    def window(self, at_most: int | None = None, too_many: int = 0) -> Window:
        at_least = self.answered if self.count_shows_cuts else self.at_least
        return Window(at_least, self.answered, at_most, self._words(too_many) if too_many else 0, too_many)

    async def agrees_with(self, other: Window) -> bool:
        """Tries the longest prompt that fitted there, and the shortest that did not."""
        if not await self._fits(other.answered):
            return False
        if self.at_least < other.at_least and not await self._is_whole(other.at_least):
            return False
        return other.at_most is None or not await self._fits(other.at_most + 1)

    async def search(self) -> Window:
        """Triple the prompt until it is refused or its count stops growing, then close in on that size."""
        context, fits = self.trial.context, self.base
        for tokens in sizes_tried(context.window, deep=context.deep, past_window=context.past_window):
            if not await self._fits(tokens):
                break
            fits = tokens
        else:
            return self.window()
        too_many = tokens
        for _ in range(_REFINEMENTS):
            middle = (fits + too_many) // 2
            try:
                fits, too_many = (middle, too_many) if await self._fits(middle) else (fits, middle)
            except Concluded as failed:
                if failed.outcome.reason not in ("throttled", "canary_lost_in_long_prompt"):
                    raise
                break
        return self.window(too_many - 1, tokens)

    async def _is_whole(self, tokens: int) -> bool:
        return await self._fits(tokens) and self.at_least >= tokens

    def _words(self, tokens: int) -> int:
        return max(0, round((tokens - self.base) / self.per_word) + 1)

    async def _fits(self, tokens: int) -> bool:
        """Returns False where the prompt fails, or its count shows a cut."""
        trial, words = self.trial, self._words(tokens)
        prompt = long_prompt(trial, words, self.tools)
        asks_for_words = bool(self.recalled)
        reply = await self._send(prompt if asks_for_words else trial.unanswered(prompt))
        if reply.failure and asks_for_words and self.by_count and trial.calibration.headroom:
            # Some servers refuse a prompt that fits, where the room for thinking does not.
            reply, asks_for_words = await self._send(trial.unanswered(prompt)), False
        if self.by_count and _may_leave_out_cached(reply, tokens):
            unseen = f"{trial.unseen}-{tokens}"
            reply = await self._send(reply.prompt.but(messages=(user(f"{unseen} {prompt.messages[0].text}"),)))
        if reply.failure:
            return False
        count = reply.usage.input_tokens or 0
        if self.by_count and count < tokens * SHORTFALL:
            self.count_shows_cuts = self.count_shows_cuts or count > 0
            return False
        is_whole = asks_for_words and _code_words(reply).issuperset(self.recalled)
        if self.by_count and not is_whole and (not asks_for_words or self._filled_window(reply)):
            # No word could be given, so the count stands, unless a shorter prompt has put it in doubt.
            is_whole = self.at_least == self.answered
        if not (is_whole or self.by_count):
            raise Concluded(inconclusive("canary_lost_in_long_prompt", reply, words=words))
        self.answered = max(self.answered, tokens)
        if is_whole:
            self.at_least = max(self.at_least, tokens)
        return True

    def _filled_window(self, reply: Reply) -> bool:
        """Whether the thinking was ended by the window, and not by the limit, before any answer came."""
        calibration = self.trial.calibration
        within_limit = not calibration.headroom or reply.billed_output < calibration.headroom
        return bool(calibration.thinking) and reply.state is ReplyState.OUT_OF_TOKENS and within_limit

    async def _send(self, prompt: Prompt) -> Reply:
        reply = await self.trial.ask(prompt, exclusive=True)
        if reply.throttled:
            # A slow server or a rate limit says nothing of the window.
            outcome = failure_of(reply)
            raise Concluded(replace(outcome, facts=outcome.facts | {"window_at_least": self.at_least}))
        return reply
