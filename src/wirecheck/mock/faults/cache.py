"""Prompt caches that are lost on the way, and counts of cached tokens that are not true."""

from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import ANTHROPIC, CHAT, GENERATING, RESPONSES, Apis, at, drops, streamed, when
from wirecheck.mock.model.cache import Recent
from wirecheck.mock.model.job import Turn
from wirecheck.mock.model.template import digest, render_turn

fault = declaring("usage")

_OPENAI = (*CHAT, *RESPONSES)
_FIRST_BLOCKS = 1_152


@fault("cache-only-identical", "Reads from the cache only for a prompt that it has seen whole.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    seen, prompt = call.memory.setdefault("cache-only-identical", Recent(1_024)), digest(call.prompt)
    if not seen.get(prompt):
        call.outcome.cached_tokens = 0
    seen.put(prompt, True)


@fault("cache-only-system", "Caches the system prompt, and no turn after it.")
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    instructions = sum(len(render_turn(turn, call.limits.window)) for turn in call.job.turns if turn.instructs)
    call.outcome.cached_tokens = min(call.outcome.cached_tokens, instructions)


@fault("cache-stops-growing", f"Caches no more than the first {_FIRST_BLOCKS:,} tokens of a prompt.")
@at(Stage.OUTCOME, _OPENAI)
def _(call: MockCall) -> None:
    call.outcome.cached_tokens = min(call.outcome.cached_tokens, _FIRST_BLOCKS)


@fault("time-stamp-breaks-cache", "Puts the time after the system prompt of a long request.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    turns = call.job.turns
    if len(call.raw) > 4_000 and turns and turns[0].instructs:
        turns.insert(1, Turn("context", f"Time: {call.number // 60 % 60:02}:{call.number % 60:02}"))


@fault("tools-shuffled", "Passes five or more tools on in another order each time, which breaks the cache.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    if len(call.job.tools) >= 5:
        call.random.shuffle(call.job.tools)


@fault("turn-markers-dropped", "Drops cache_control from the messages, and keeps it on the system prompt.")
@at(Stage.REQUEST, ANTHROPIC)
def _(call: MockCall) -> None:
    for block in parts.nested(call.body.get("messages")):
        block.pop("cache_control", None)


@fault("turn-marker-pinned", "Moves the cache_control of the messages to the first of them.")
@at(Stage.REQUEST, ANTHROPIC)
def _(call: MockCall) -> None:
    markers = [block.pop("cache_control", None) for block in parts.nested(call.body.get("messages"))]
    first = next(iter(parts.dicts(call.body.get("messages"))), {})
    content = first.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else parts.dicts(content)
    if any(markers) and blocks:
        first["content"] = [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]


@declaring("responses")("resp-cached-tokens-zero", "A response reports no cached tokens.")
@at(Stage.OUTCOME, RESPONSES)
def _(call: MockCall) -> None:
    call.outcome.cached_tokens = 0


def _one_hit_in(turns: int, apis: Apis) -> Hook:
    """Of the requests of one conversation that the cache could serve."""

    @at(Stage.OUTCOME, apis)
    def hook(call: MockCall) -> None:
        served, start = call.memory.setdefault(f"one hit in {turns}", Recent(1_024)), digest(call.prompt[:512])
        if call.outcome.cached_tokens:
            earlier = served.get(start) or 0
            served.put(start, earlier + 1)
            if (earlier + 1) % turns:
                call.outcome.cached_tokens = 0

    return hook


fault(
    "cache-key-dropped",
    "Drops prompt_cache_key, without which only one request in three reaches the machine that has its prefix.",
    drops("prompt_cache_key", apis=_OPENAI),
    when(lambda call: not call.body.get("prompt_cache_key"), _one_hit_in(3, _OPENAI)),
)
fault("cache-lost-at-times", "Every second turn goes to a machine that lacks its prefix.", _one_hit_in(2, GENERATING))


@fault("cached-tokens-invented", "Reports 80% of any prompt as cached.")
@at(Stage.OUTCOME, _OPENAI)
def _(call: MockCall) -> None:
    call.outcome.cached_tokens = call.outcome.prompt_tokens * 4 // 5


@fault("cached-tokens-whole-prompt", "Reports the whole prompt as cached when only its start is cached.")
@at(Stage.OUTCOME, _OPENAI)
def _(call: MockCall) -> None:
    if call.outcome.cached_tokens:
        call.outcome.cached_tokens = call.outcome.prompt_tokens


@fault("cached-tokens-zero-in-stream", "A stream reports no cached tokens.")
@streamed
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    call.outcome.cached_tokens = 0
