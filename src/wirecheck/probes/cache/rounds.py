"""Whether a cache holds a conversation as it grows."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from wirecheck.experiment.declaration import Probe, Spend, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, failure_of, honoured, ignored, lacking, skipped
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.probes.cache.conversation import CacheRound, GrowingConversation
from wirecheck.probes.cache.search import CacheFound, find_cache
from wirecheck.wire.caching import CacheUse, are_too_many
from wirecheck.wire.modes import ANTHROPIC, CHAT, RESPONSES, Mode
from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Verdict

_LONG_ROUNDS = 16
_LONG_GROWTH = 130
_LONG_COST = Spend(22, 46_000, 22)
_LARGEST_BLOCK = 2_048
"""Tokens. A cache that has not grown while the conversation grew by this much is not just coarse."""
_FINE_STEPS, _MOST_LOST = 6, 0.2
"""A cache that grows in so many steps has small blocks, which cannot explain a loss of this share of a prefix."""
_MOST_TOKENS_A_WORD = 1.6
_SLOW_START = 2
"""The rounds that a cache may take to begin."""
_PROBE_OF_HITS = {Api.CHAT: "usage.cached_tokens", Api.ANTHROPIC: "anthropic.cache.read"}
_TERMS: dict[str, Any] = {
    "impact": "An agent or a chat pays and waits for its whole history again in each turn, or the usage reports a "
    "cache discount that is not real.",
    "remedy": "Budget by the share that was measured. Behind a router, pin one provider.",
    "fix": "Pass each request on unchanged, with its markers and its `prompt_cache_key`. Send one conversation to one "
    "backend, and report only what was read from the cache.",
    "perishable": True,
}


async def _short(trial: Trial) -> Outcome:
    """Send a new conversation of just over 1,024 tokens, and two more rounds of it, one of them streamed. After a miss,
    continue for up to 12 rounds. One miss in ten is allowed. If no round has a hit, try the same request again, a
    longer one, one without tools, and a long system prompt. New text must not be reported as cached."""
    found = await trial.shared(find_cache)
    if not found.is_hit or found.is_cached_when_cold:
        raise lacking(_PROBE_OF_HITS[trial.mode.api])
    return _judged(found, [found.conversation])


@prerequisite("usage.conversation_cache_anthropic")
async def working_cache(trial: Trial) -> None:
    if (outcome := await _short(trial)).verdict is not Verdict.HONOURED:
        raise Concluded(outcome)


async def _long(trial: Trial) -> Outcome:
    """If a short conversation is cached, send one of 16 rounds that grows by about 2,500 tokens, streamed and not.
    Compare the share of the input that was cached with the most that was possible. If more than two rounds miss, send
    a second conversation, and judge both together. One miss in ten is allowed."""
    found = await trial.shared(find_cache)
    cause = _PROBE_OF_HITS.get(trial.mode.api, "")
    if found.is_cached_when_cold:
        return altered("cached_when_cold", found.cold, cached_at_first=found.cold.usage.cached_tokens, cause=cause)
    if not found.is_hit:
        if not found.conversation.rounds:
            return _undecided(found.conversation)
        return ignored("nothing_cached", found.warm, found.cold, cause=cause, **_figures([found.conversation]))
    if found.obstacle or found.conversation.overclaims:
        return _judged(found, [found.conversation])
    conversations: list[GrowingConversation] = []
    for name in ("first", "second"):
        conversation = GrowingConversation(trial, replace(found.conversation.layout, growth=_LONG_GROWTH), name)
        if not await conversation.open():
            return _undecided(conversation)
        while len(conversation.rounds) < _LONG_ROUNDS and not conversation.ended_by:
            await conversation.go_on()
        if conversation.ended_by and conversation.ended_by.retryable:
            return _undecided(conversation)
        conversations.append(conversation)
        if len(conversation.rounds) - len(conversation.hits) <= 2 and not _has_stopped_growing(conversation):
            break
    await conversation.stream_new_text(conversation.layout.words)
    outcome = _judged(found, conversations)
    if outcome.verdict is not Verdict.HONOURED:
        return outcome
    if _holds_only_a_part(conversation):
        return altered("cache_holds_a_part", conversation.hits[-1].reply, conversation.cold, **outcome.facts)
    longest = conversation.rounds[-1].use.input_tokens
    limits = {"longest": longest, "measured": ["conversation_length"], "not_tested": ["the cache of longer prompts"]}
    return replace(outcome, facts=outcome.facts | limits)


def _judged(found: CacheFound, conversations: Sequence[GrowingConversation]) -> Outcome:
    last = conversations[-1]
    for reply, most in (overclaim for each in conversations for overclaim in each.overclaims):
        counts = {"cached_tokens": reply.usage.cached_tokens, "input": reply.usage.input_tokens, "most": most}
        return altered("cached_beyond_prefix", reply, last.cold, mode=reply.mode_name, **counts)
    if len(last.rounds) < 2:
        return _undecided(last)
    figures = _figures(conversations)
    if found.obstacle:
        return altered(found.obstacle, last.rounds[0].reply, last.cold, found.warm, **figures)
    if all(map(_has_stopped_growing, conversations)):
        most = max(each.use.cached_tokens for each in last.rounds)
        return altered("cache_stops_growing", last.rounds[-1].reply, last.rounds[-2].reply, most=most, **figures)
    rounds = [each for conversation in conversations for each in _after_a_slow_start(conversation.rounds)]
    hits, misses = [each for each in rounds if each.is_hit], [each for each in rounds if not each.is_hit]
    if not are_too_many(len(misses), len(rounds)):
        reason = "conversation_mostly_cached" if figures["overcharge"]["lost_cache"] else "conversation_cached"
        return honoured(reason, *(each.reply for each in hits[-1:]), last.cold, **figures)
    # The first request warms the cache for whoever sends the evidence again.
    cold = next(each.cold for each in conversations if misses[0] in each.rounds)
    shown = misses[0].reply, cold, hits[-1].reply if hits else found.warm
    modes_hit, modes_missed = ({each.reply.mode_name for each in side} for side in (hits, misses))
    if modes_hit and modes_hit.isdisjoint(modes_missed):
        return altered("cached_in_one_mode", *shown, mode=min(modes_missed), **figures)
    return altered("cache_lost_at_times", *shown, misses=len(misses), chances=len(rounds), **figures)


def _undecided(conversation: GrowingConversation) -> Outcome:
    reply = conversation.ended_by or conversation.cold
    if reply.throttled:
        return failure_of(reply)
    return skipped("needs_rounds", failure=reply.failure or "the input count is too low for its text")


def _after_a_slow_start(rounds: list[CacheRound]) -> list[CacheRound]:
    rest = rounds[_SLOW_START:]
    if rest and all(each.is_hit for each in rest):
        return [each for each in rounds if each.is_hit]
    return rounds


def _has_stopped_growing(conversation: GrowingConversation) -> bool:
    uses = [each.use for each in conversation.rounds]
    if not conversation.hits or uses[-1].cached_tokens < max(use.cached_tokens for use in uses):
        return False
    return uses[-1].lost_tokens > _LARGEST_BLOCK


def _holds_only_a_part(conversation: GrowingConversation) -> bool:
    uses = [each.use for each in conversation.hits]
    if len({use.cached_tokens for use in uses}) < _FINE_STEPS:
        return False
    # An input count that is too high makes the prefix seem longer than it is. Other probes report that.
    grown = uses[-1].input_tokens - (conversation.cold.usage.input_tokens or 0)
    if grown > _MOST_TOKENS_A_WORD * _LONG_GROWTH * len(conversation.rounds):
        return False
    return all(use.lost_tokens > _MOST_LOST * use.possible_tokens for use in uses[-_FINE_STEPS:])


def _figures(conversations: Sequence[GrowingConversation]) -> dict[str, Any]:
    """The shares are of all the requests, and the rounds are those of the first conversation."""
    uses = [[_first_use(each), *(later.use for later in each.rounds)] for each in conversations]
    whole = sum((use for of_one in uses for use in of_one), CacheUse())
    replies = [reply for each in conversations for reply in (each.cold, *(later.reply for later in each.rounds))]
    return {
        "share": round(whole.share, 3),
        "possible_share": round(whole.possible_share, 3),
        "shares": [f"{use.share:.0%}" for use in uses[0]],
        "rounds": [[use.input_tokens, use.cached_tokens, use.possible_tokens] for use in uses[0]],
        "overcharge": asdict(whole.overcharge(sum(reply.billed_output for reply in replies))),
    }


def _first_use(conversation: GrowingConversation) -> CacheUse:
    usage = conversation.cold.usage
    return CacheUse.of(usage.input_tokens or 0, usage.cached_tokens or 0, 0)


def _of_a_short_conversation(identifier: str, mode: Mode) -> Probe:
    title = f"Is a conversation read from the cache as it grows, in {mode.name}?"
    return probe(identifier, title, runs_on=mode, **_TERMS)(_short)


def _of_a_long_conversation(identifier: str, mode: Mode) -> Probe:
    title = f"What share of a long conversation is read from the cache, in {mode.name}?"
    # It confirms a loss by itself. The engine's repeats of it could spend a whole budget.
    return probe(identifier, title, runs_on=mode, tier=Tier.DEEP, under_load=True, likely=_LONG_COST, **_TERMS)(_long)


conversation_cache = _of_a_short_conversation("usage.conversation_cache", CHAT)
conversation_cache_anthropic = _of_a_short_conversation("usage.conversation_cache_anthropic", ANTHROPIC)
cache_share = _of_a_long_conversation("usage.cache_share", CHAT)
cache_share_responses = _of_a_long_conversation("usage.cache_share_responses", RESPONSES)
cache_share_anthropic = _of_a_long_conversation("usage.cache_share_anthropic", ANTHROPIC)
