"""What each fault of a prompt cache should cause."""

from tests.faults.truth import Effect, all_of

LONG_OF_OPENAI = "usage.cache_share usage.cache_share_responses "
LONG = LONG_OF_OPENAI + "usage.cache_share_anthropic "

_EVERYWHERE = Effect(
    "usage.conversation_cache=altered", also=all_of(LONG + "usage.conversation_cache_anthropic", "altered")
)
_AT_OPENAI = Effect("usage.conversation_cache=altered", also=all_of(LONG_OF_OPENAI, "altered"))

OF_CACHES = {
    "cache-only-identical": _EVERYWHERE,
    "cache-only-system": _EVERYWHERE,
    "time-stamp-breaks-cache": _EVERYWHERE,
    "tools-shuffled": _EVERYWHERE,
    "cache-lost-at-times": _EVERYWHERE,
    "cached-tokens-zero-in-stream": _EVERYWHERE,
    "cache-key-dropped": _AT_OPENAI,
    "cached-tokens-whole-prompt": _AT_OPENAI,
    "cached-tokens-invented": Effect("usage.cached_tokens=altered", also=all_of(LONG_OF_OPENAI, "altered")),
    "resp-cached-tokens-zero": Effect("usage.cache_share_responses=ignored", deep=True),
    "cache-stops-growing": Effect("usage.cache_share=altered", also="usage.cache_share_responses=altered", deep=True),
}
