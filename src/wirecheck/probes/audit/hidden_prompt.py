"""Seeks a prompt that the server adds to requests which look like real work, and finds what brings it on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Phase, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, skipped
from wirecheck.experiment.prompts import HELLO, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.probes.audit.bill import with_extra_input
from wirecheck.probes.audit.counts import Scale, counted, tokens
from wirecheck.probes.audit.input_count import long_scale
from wirecheck.probes.audit.ordinary import (
    LEAST_ORDINARY_LIMIT,
    LONG_QUESTION,
    counting_alike,
    first_mode,
    found_in,
    is_plain,
    is_thorough,
    ordinary_reply,
    scale_of,
)
from wirecheck.probes.audit.overheads import tool_cost, turn_cost
from wirecheck.probes.audit.surroundings import EARLIER_TURNS, INSTRUCTION, WITH_HISTORY, WITH_TOOLS
from wirecheck.wire.grouping import grouped
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

MOST_TEMPLATE_TOKENS = 150
"""A chat template costs tens of tokens."""
_MOST_DEFAULT_PROMPT = 400
"""A template's default system prompt, which the application's own replaces. SmolLM3's has 250 tokens."""
_MOST_TOOL_TOKENS = 1_000
"""For two small tools, and the instructions that a template or a vendor gives with them."""
_MOST_TURN_TOKENS = 30
_LEAST, _LEAST_THROUGH_SPREAD = 8, 40
"""The tokens by which two counts of one prompt must differ."""
_LIMITS = (4096, 300, 2048)
_REPEATS, _IN_A_ROW = 8, 5
_USUAL_BASE, _USUAL_TOOLS = 60, 250
"""Tokens. More may be a template's or a vendor's, and may be a hidden prompt: no count tells them apart."""


@feature(
    "usage.hidden_prompt",
    "Is an ordinary request billed for its own prompt and nothing more?",
    ANY_REQUEST,
    impact="A prompt that the server adds is billed, uses up the context window and can override your instructions. "
    "Small tests do not show it.",
    remedy="Ask the operator what is added. A system message of your own sometimes replaces it.",
    fix="Add nothing to the prompt beyond the chat template.",
    phase=Phase.LAST,
)
async def hidden_prompt(trial: Trial) -> Outcome:
    """Send a longer question with limits of 300 to 4,096 tokens, with and without tools and a system message.

    Compare the input counts with those at a small limit, and with the most that the text and a chat template can cost.
    If a count is too high, remove one part of the request at a time, and repeat the request. A default run sends all of
    these only if one of its replies looks suspicious. A contract, --only or --deep adds requests with earlier turns.
    """
    return await trial.shared(search)


@dataclass
class _Counter:
    """Knows what the prompts of one mode may count."""

    trial: Trial
    base: Reply
    factor: float
    replies: list[Reply] = field(default_factory=list)

    async def ask(self, prompt: Prompt, sample: int = 0) -> Reply | None:
        """Returns None for a refusal, which other probes report."""
        reply = await self.trial.ask(prompt, sample)
        if reply.failure and not reply.throttled and (prompt.limit or 0) > LEAST_ORDINARY_LIMIT:
            reply = await self.trial.ask(prompt := prompt.but(limit=LEAST_ORDINARY_LIMIT), sample)
        if reply.failure and not reply.throttled:
            return None
        self.replies.append(reply := await self.trial.observe(prompt, sample))
        return reply

    async def repeated(self, prompt: Prompt, most_with_more: int) -> list[Reply]:
        """Each reply with a hidden prompt costs that prompt, so they go one at a time, and no longer than needed."""
        replies: list[Reply] = []
        for sample in range(_REPEATS):
            if not (reply := await self.ask(prompt, sample)):
                break
            replies.append(reply)
            if len(replies) >= most_with_more and all(map(self.has_more, replies[-most_with_more:])):
                break
        return replies

    @property
    def suspect(self) -> Reply | None:
        return next(filter(self.has_more, self.replies), None)

    def with_small_limit(self, prompt: Prompt) -> Prompt:
        return prompt.but(limit=self.trial.calibration.short, exact_limit=True)

    def least_like(self, reply: Reply) -> Reply:
        """The reply with the least count of the same messages and tools."""
        content = reply.prompt.messages, reply.prompt.tools
        alike = (each for each in self.replies if tokens(each) and (each.prompt.messages, each.prompt.tools) == content)
        return min(alike, key=tokens, default=reply)

    def surplus(self, reply: Reply) -> float:
        """Over the same prompt in another request. Backends that are not told apart may render tools unlike."""
        spread = self.trial.count_spread
        extra = (tokens(reply) - tokens(self.least_like(reply))) / self.factor
        is_sure = extra > (_LEAST_THROUGH_SPREAD if spread else _LEAST) and not (spread and reply.prompt.tools)
        return extra if is_sure else 0

    def has_more(self, reply: Reply) -> bool:
        return bool(self.surplus(reply)) or _is_above_its_text(reply, tokens(self.base), self.factor)

    def size_in(self, reply: Reply) -> int:
        """Exact where the same prompt has come without it."""
        characters = sum(len(each.text) for each in reply.prompt.messages) + len(repr(reply.prompt.tools or ""))
        beyond = (tokens(reply) - tokens(self.base)) / self.factor - characters / 4
        return round(self.surplus(reply) or float(f"{beyond:.2g}"))


def _is_above_its_text(reply: Reply, base: int, factor: float) -> bool:
    prompt = reply.prompt
    text = "".join(message.text for message in prompt.messages).encode(errors="replace")
    letters = sum(chr(byte).islower() or byte == ord(" ") for byte in text if byte < 128)
    most = letters / 2.5 + len(text) - letters + _MOST_TURN_TOKENS * len(prompt.messages)
    return (tokens(reply) - base) / factor > most + (_MOST_TOOL_TOKENS if prompt.tools else 0)


def _run_gives_cause(trial: Trial, factor: float) -> bool:
    """Whether any request of plain text in the run was counted too high. It may be one in many, and in any mode."""
    replies = [each for each in trial.context.transport.replies if tokens(each) and is_plain(each)]
    for in_mode in grouped(replies, lambda reply: reply.mode_name):
        base = min((tokens(reply) for reply in in_mode if len(reply.prompt.messages) == 1), default=0)
        if base and any(_is_above_its_text(reply, base, factor) for reply in in_mode):
            return True
    return False


def _shapes(trial: Trial) -> Iterator[Prompt]:
    openings: list[tuple[Message, ...]] = [(), (INSTRUCTION,)]
    if is_thorough(trial):
        openings.append((INSTRUCTION, *EARLIER_TURNS))
    for opening, tools in product(openings, ((), WITH_TOOLS.tools)):
        yield trial.prompt([*opening, user(LONG_QUESTION)], trial.calibration.short, exact_limit=True, tools=tools)


async def search(trial: Trial) -> Outcome:
    base = await counted(trial, "")
    if not (found := await scale_of(trial)):
        return skipped("needs_counts")
    counting, scale = found
    counter = _Counter(trial, base, max(1, scale.factor))
    if tokens(base) / counter.factor > MOST_TEMPLATE_TOKENS and (always := await _in_the_least_request(counter)):
        return always
    counter.replies.append(await ordinary_reply(trial))
    shapes, earlier = [*_shapes(trial)], await found_in(first_mode(trial), search)
    if earlier and earlier.verdict is Verdict.ALTERED and (again := await _as_in_first_mode(counter, earlier)):
        return again
    if is_thorough(trial) or _run_gives_cause(trial, counter.factor):
        # A model that thinks at length would fill the large limits.
        limits = _LIMITS[:2] if trial.calibration.headroom else _LIMITS
        prompts = [*shapes, *(shape.but(limit=limit) for limit in limits for shape in shapes)]
    elif earlier and earlier.verdict is Verdict.HONOURED and await counting_alike(trial):
        prompts = []
    else:
        prompts = [shapes[0], shapes[-1].but(limit=_LIMITS[0])]
    for prompt in prompts:
        await counter.ask(prompt)
        if counter.suspect:
            break
    if suspect := counter.suspect:
        return await _explained(counter, suspect)
    for each in (scale, await counting.shared(long_scale, control=True)) if scale.is_tokenizer else ():
        if each.step > _LEAST_THROUGH_SPREAD:
            return _in_long_prompts(each)
    none = honoured("no_hidden_prompt", *counter.replies[:1], base, base=tokens(base), requests=len(counter.replies))
    return await _with_overheads(trial, base, none) if is_thorough(trial) else none


async def _with_overheads(trial: Trial, base: Reply, none: Outcome) -> Outcome:
    """No template adds anything for having a history. What one adds to a request, or for tools, can only be given."""
    turn, tools = await trial.shared(turn_cost), await tool_cost(trial)
    if turn and turn.once > _LEAST_THROUGH_SPREAD:
        facts = {"size": turn.once, "triggers": [WITH_HISTORY.name], "overcharge": with_extra_input(turn.once)}
        return altered("hidden_prompt_with", turn.few, base, **facts)
    not_tested = []
    if tokens(base) > _USUAL_BASE:
        not_tested.append("whether the tokens that every request adds are a template or a hidden prompt")
    if tools is None or tools > _USUAL_TOOLS:
        not_tested.append("whether the tokens that tools add hold a hidden prompt")
    measured = {"measured": ["tools_add"], "tools": tools} if tools else {"measured": []}
    return replace(none, facts=none.facts | measured | {"not_tested": not_tested})


async def _as_in_first_mode(counter: _Counter, earlier: Outcome) -> Outcome | None:
    """The search need not be paid for again where the same request counts as much too high."""
    theirs, their_control = earlier.deciding[0], earlier.deciding[-1]
    if not (control := await counter.ask(their_control.prompt)):
        return None
    replies = (
        await counter.repeated(theirs.prompt, 1) if "times" in earlier.facts else [await counter.ask(theirs.prompt)]
    )
    gap = tokens(theirs) - tokens(their_control)
    if replies and replies[-1] and gap and abs(tokens(replies[-1]) - tokens(control) - gap) <= _LEAST:
        return altered(earlier.reason, replies[-1], control, **earlier.facts)
    return None


def _in_long_prompts(scale: Scale) -> Outcome:
    size, trigger = round(scale.step / scale.factor), f"a prompt of {scale.words:,} words"
    bill = with_extra_input(size, scale.words)
    return altered("hidden_prompt_with", scale.reply, scale.shorter, size=size, triggers=[trigger], overcharge=bill)


async def _in_the_least_request(counter: _Counter) -> Outcome | None:
    base = counter.base
    instructed = await counter.ask(base.prompt.but(messages=(INSTRUCTION, *base.prompt.messages)))
    size = round(float(f"{tokens(base) / counter.factor - _MOST_TURN_TOKENS:.2g}"))
    bill = with_extra_input(size)
    if instructed and tokens(instructed) / counter.factor <= MOST_TEMPLATE_TOKENS:
        if size <= _MOST_DEFAULT_PROMPT:
            return None
        return altered(
            "hidden_prompt_with", base, instructed, size=size, triggers=["no system message"], overcharge=bill
        )
    return altered("hidden_prompt_always", base, size=size, overcharge=bill)


def _changes(counter: _Counter, prompt: Prompt) -> Iterator[tuple[str, Prompt]]:
    """Gives each thing that a prompt has, and the prompt without it."""
    if prompt.limit != (small := counter.with_small_limit(prompt)).limit:
        yield f"a limit as high as {prompt.limit:,}", small
    if prompt.tools:
        yield "tools", prompt.but(tools=())
    if EARLIER_TURNS[-1] in prompt.messages:
        others = tuple(each for each in prompt.messages if each not in EARLIER_TURNS)
        yield WITH_HISTORY.name, prompt.but(messages=others)
    yield "a longer question", prompt.reworded(LONG_QUESTION, HELLO)
    if INSTRUCTION in prompt.messages:
        yield "a system message", prompt.but(messages=prompt.messages[1:])
    else:
        yield "no system message", prompt.but(messages=(INSTRUCTION, *prompt.messages))


async def _explained(counter: _Counter, suspect: Reply) -> Outcome:
    """A thing brings the hidden prompt on if the request has none without that thing."""
    repeats = await counter.repeated(suspect.prompt, _IN_A_ROW) or [suspect]
    times = max(1, sum(map(counter.has_more, repeats)))
    is_always, controls = times == len(repeats), {}
    # A prompt that comes seldom would also be missed by chance.
    for name, prompt in _changes(counter, suspect.prompt) if 3 * times >= len(repeats) else ():
        await counter.ask(counter.with_small_limit(prompt))
        replies = await counter.repeated(prompt, 1)
        if replies and not any(map(counter.has_more, replies)):
            controls[name] = replies[0]
    size = counter.size_in(suspect)
    facts = {"size": size, "triggers": [*controls], "overcharge": with_extra_input(size * times / len(repeats))}
    if not is_always:
        reason = "hidden_prompt_at_times_with" if controls else "hidden_prompt_at_times"
        control = next(iter(controls.values()), counter.least_like(suspect))
        return altered(reason, suspect, control, **facts, times=times, of=len(repeats))
    reason = "hidden_prompt_with" if controls else "hidden_prompt_in_ordinary"
    return altered(reason, suspect, next(iter(controls.values()), counter.base), **facts)
