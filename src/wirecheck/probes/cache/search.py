"""Finds what a server caches. Three requests do where all is well. After a miss the conversation goes on, and where
it has no hit at all, other requests show what stands in the way."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, failure_of, lacking, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.probes.cache.conversation import GrowingConversation, Layout
from wirecheck.probes.witness.counting import counts_are_real
from wirecheck.wire.reading import Api
from wirecheck.wire.usage import reported_usage

LARGE_CHANGE = 700
"""Tokens. The rounds of a short conversation add less."""
_WORDS_WITHOUT_TOOLS = 1_050
_MOST_WORDS = 4_000
"""Over 4,096 tokens, from where all of the vendors' models cache."""
_SHORT_TEXT = 50
_MOST_ROUNDS = 12
_ROUNDS_TO_BE_SURE = 6
_HITS_FOR_A_MISS = 4
_PROBE_OF_COUNTS = {Api.CHAT: "usage.totals", Api.RESPONSES: "responses.usage", Api.ANTHROPIC: "anthropic.usage"}


class CacheFound(NamedTuple):
    conversation: GrowingConversation
    """As an application would send it."""
    source: GrowingConversation
    """The one that had a hit, if any did."""
    warm: Reply
    """That hit, or else the last try."""
    obstacle: str = ""
    """The reason why the conversation has no hit, where another request has."""

    @property
    def cold(self) -> Reply:
        return self.source.cold

    @property
    def is_hit(self) -> bool:
        return self.source.is_hit(self.warm)

    @property
    def is_cached_when_cold(self) -> bool:
        return any(reply is self.cold for reply, _ in self.source.overclaims)

    @property
    def growth(self) -> int:
        """Of the input count, as the server gave it."""
        before, after = (reported_usage(reply.usage.raw).input_tokens or 0 for reply in (self.cold, self.warm))
        return after - before


async def find_cache(trial: Trial) -> CacheFound:
    plain = await trial.control(trial.baseline)
    if not plain.usage.raw:
        raise lacking(_PROBE_OF_COUNTS[trial.mode.api], plain)
    conversation = await _opened(trial)
    await conversation.go_on()
    if trial.mode.api is Api.ANTHROPIC and conversation.hits:
        # A hit here saves `anthropic.cache` a long request of its own.
        await conversation.go_on(billing_block=True)
    await _until_a_hit(conversation, 3)
    found = await _measured(conversation) if conversation.hits else await _without_a_hit(conversation)
    if found.is_hit:
        await found.conversation.stream_new_text(_SHORT_TEXT)
    return found


async def _opened(trial: Trial) -> GrowingConversation:
    """Leaves out what the server refuses, which other probes report."""
    bare = Layout(_WORDS_WITHOUT_TOOLS, has_tools=False, has_key=False)
    for layout in (Layout(), bare) if trial.mode.api is Api.ANTHROPIC else (Layout(), Layout(has_key=False), bare):
        conversation = GrowingConversation(trial, layout)
        if await conversation.open() or conversation.cold.throttled:
            break
    if (cold := conversation.cold).throttled:
        raise Concluded(failure_of(cold))
    if cold.failure:
        raise Concluded(skipped("needs_room", words=layout.words, failure=cold.failure))
    if not conversation.arrived(cold) and await counts_are_real(trial):
        raise lacking("messages.intact", cold)
    return conversation


async def _until_a_hit(conversation: GrowingConversation, most_rounds: int) -> bool:
    while not (conversation.hits or conversation.ended_by) and len(conversation.rounds) < most_rounds:
        await conversation.go_on()
    return bool(conversation.hits)


async def _measured(conversation: GrowingConversation) -> CacheFound:
    """Goes on until the hits outweigh the misses, or there are enough rounds to judge them."""
    rounds = conversation.rounds
    while not conversation.ended_by and len(rounds) < _MOST_ROUNDS:
        hits = len(conversation.hits)
        if len(rounds) >= 2 and hits >= _HITS_FOR_A_MISS * (len(rounds) - hits):
            break
        await conversation.go_on()
    warm = min(conversation.hits, key=lambda each: each.streamed).reply
    found = CacheFound(conversation, conversation, warm)
    counted_more = (warm.usage.input_tokens or 0) - (found.cold.usage.input_tokens or 0)
    if max(abs(counted_more), -found.growth if conversation.trial.mode.api is Api.CHAT else 0) >= LARGE_CHANGE:
        # Only the same request shows that a hit changes the count.
        again = await conversation.first_again()
        return found._replace(warm=again) if conversation.is_hit(again) else found
    return found


async def _without_a_hit(conversation: GrowingConversation) -> CacheFound:
    again = await conversation.first_again()
    found = CacheFound(conversation, conversation, conversation.cold if again.failure else again)
    if found.is_hit:
        found = found._replace(obstacle="cached_only_if_identical")
    elif again.usage.cached_tokens is not None and conversation.arrived(again):
        found = await _in_other_layouts(conversation) or found
    # The hit may have been luck, so the conversation gets as good a chance.
    if found.obstacle and await _until_a_hit(conversation, _ROUNDS_TO_BE_SURE):
        return await _measured(conversation)
    return found


async def _easiest_hit(trial: Trial) -> GrowingConversation | None:
    """Tries what any cache holds: a very long system prompt with a marker and no tools. After a hit, a shorter one."""
    # A gateway to Anthropic's API caches only what is marked.
    markings = (True, False) if trial.mode.api is Api.CHAT else (False,)
    for words, marked in product((_MOST_WORDS, _WORDS_WITHOUT_TOOLS), markings):
        layout = Layout(words, has_tools=False, has_key=False, marked=marked, in_system=True)
        easiest = GrowingConversation(trial, layout)
        if await easiest.open() and easiest.arrived(easiest.cold):
            if not await _until_a_hit(easiest, 2):
                return None
            return await _with_a_hit(trial, replace(layout, words=_WORDS_WITHOUT_TOOLS)) or easiest
    return None


async def _in_other_layouts(conversation: GrowingConversation) -> CacheFound | None:
    trial, usual = conversation.trial, conversation.layout
    # It is long, so it is sent once in a run.
    if not (easiest := await trial.fixture(_easiest_hit)):
        return None
    trial.cite(easiest.trial.evidence)
    marked, words = easiest.layout.marked, _MOST_WORDS if easiest.layout.words == _MOST_WORDS else usual.words
    longer = replace(usual, words=words)
    # A vendor may ask for a longer prefix, or for a marker. Neither is the fault of a conversation.
    layouts = [replace(usual, marked=marked), longer, replace(longer, marked=marked)]
    for layout in dict.fromkeys(each for each in layouts if each != usual):
        if other := await _with_a_hit(trial, layout):
            return await _measured(other)
    if usual.has_tools and (other := await _with_a_hit(trial, replace(layouts[-1], has_tools=False))):
        return CacheFound(conversation, other, other.hits[0].reply, "cache_lost_with_tools")
    return CacheFound(conversation, easiest, easiest.hits[0].reply, "cached_only_in_system")


async def _with_a_hit(trial: Trial, layout: Layout) -> GrowingConversation | None:
    conversation = GrowingConversation(trial, layout)
    return conversation if await conversation.open() and await _until_a_hit(conversation, 2) else None
