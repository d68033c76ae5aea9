"""Whether one setting makes replies agree that otherwise vary."""

from dataclasses import dataclass, replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import STORY, VARIED
from wirecheck.experiment.trial import SHORT, Trial, together
from wirecheck.probes.witness.chance import SIGNIFICANT, agreement, chance_of_tighter
from wirecheck.probes.witness.steadiness import is_noiseless
from wirecheck.probes.witness.thinking import cut_short, shows_long_thoughts, thinks_at_length
from wirecheck.wire.prompt import Prompt

_STEPS = (4, 8, 14)
# Four alike against four unlike happens at most 1 time in 256, whatever the distribution.
_FIRST_LOOK = 0.004
SCATTERED = 0.3
_NO_GAP = 0.15
# On a noisy server a setting that works may narrow only a little, so a hint of an effect forbids "ignored".
_NO_HINT = 0.02
_SCATTER_SAMPLES = 6


def texts(replies: list[Reply]) -> list[str]:
    """Texts that different limits have cut are compared as far as they all go."""
    if len({reply.prompt.limit for reply in replies}) < 2:
        return [_sample_in(reply) for reply in replies]
    shortest = min((len(_sample_in(reply).rstrip("\ufffd")) for reply in replies if reply.ran_out), default=None)
    return [_sample_in(reply)[:shortest] for reply in replies]


def _sample_in(reply: Reply) -> str:
    """Returns the answer, or the thinking where no room was left for an answer."""
    return reply.thought if reply.prompt.exact_limit else reply.text


def anew(trial: Trial, prompt: Prompt, number: int) -> Prompt:
    """Gives a sample a limit of its own, so that no cache of replies, however well hidden, can pass for a repeat."""
    sent = trial.mode.dialect.decode(trial.call(prompt).fields, with_forms=False).limit or 0
    headroom = 0 if prompt.exact_limit else trial.calibration.headroom
    return prompt.but(limit=sent - headroom + number) if sent and number else prompt


@dataclass(frozen=True)
class Narrowing:
    seen: bool
    chance: float
    treated: list[Reply]
    free: list[Reply]

    @property
    def absent(self) -> bool:
        """The treated replies scatter, and as widely as the free ones."""
        treated = agreement(texts(self.treated))
        return self.chance > _NO_HINT and treated < 2 * SCATTERED and treated - agreement(texts(self.free)) < _NO_GAP

    @property
    def repeats(self) -> bool:
        return len(set(texts(self.treated))) == 1

    @property
    def never_varies(self) -> bool:
        return len(set(texts(self.treated + self.free))) == 1

    def outcome(self, what: str) -> Outcome:
        first, free = self.treated[0], self.free[0]
        samples, distinct, others = len(self.free), len(set(texts(self.treated))), len(set(texts(self.free)))
        facts = {"what": what, "samples": samples, "distinct": distinct, "distinct_without": others}
        if self.seen:
            found = honoured("narrows", first, free, **facts, chance=self.chance, repeatable=self.repeats)
            # One equal reply proves nothing of another mode where chance alone might give it.
            return replace(found, repeatable=self.repeats and agreement(texts(self.free)) < SCATTERED)
        if self.absent:
            other = next(reply for reply in self.treated if len(set(texts([first, reply]))) > 1)
            return ignored("narrows_nothing", first, other, **facts)
        return inconclusive("narrows_too_little", first, **facts)


def sampled(trial: Trial, temperature: float = 1, ask: str = VARIED, limit: int = SHORT) -> Prompt:
    prompt = trial.prompt(ask, limit)
    return prompt.but(temperature=temperature) if trial.calibration.takes_temperature else prompt


async def takes_seed(trial: Trial) -> bool:
    prompt = sampled(trial).but(seed=1)
    return trial.mode.expresses(prompt) and not (await trial.ask(trial.unanswered(prompt), 1)).failure


async def _free_prompt(trial: Trial, number: int, temperature: float = 1) -> Prompt:
    """Each sample has its own seed, so that neither a fixed default seed nor a cache of replies looks like greed. The
    first has none, so that any API can repeat it."""
    # Calibration has paid for a greedy answer to the story in each mode.
    prompt = sampled(trial, temperature, STORY if thinks_at_length(trial) else VARIED)
    return prompt.but(seed=number if number and await trial.fixture(takes_seed) else None)


async def free_replies(trial: Trial, count: int, temperature: float = 1) -> list[Reply]:
    prompts = [await _free_prompt(trial, number, temperature) for number in range(count)]
    return await together(trial.control(prompt, number) for number, prompt in enumerate(prompts))


async def narrowing(trial: Trial, *, by_seed: bool = False) -> Narrowing:
    """Sample in steps, with and without the feature, and stop once the difference is beyond chance."""
    await trial.treat(trial.use.add(first := trial.unanswered(await _free_prompt(trial, 0))), control=first)
    trial.needs_steady_prompt()
    exclusive = by_seed and not await is_noiseless(trial)

    async def treat(number: int, free: Prompt) -> Reply:
        free = anew(trial, free, number if by_seed else 0)
        return await trial.treat(trial.use.add(free), number, control=free, exclusive=exclusive)

    async def look(prompts: list[Prompt]) -> Narrowing:
        free = await together(trial.control(prompt, number) for number, prompt in enumerate(prompts))
        treated = await together(treat(number, prompt) for number, prompt in enumerate(prompts))
        chance = chance_of_tighter(texts(treated), texts(free))
        beyond_chance = chance < (_FIRST_LOOK if len(prompts) == _STEPS[0] else SIGNIFICANT)
        gap = agreement(texts(treated)) - agreement(texts(free))
        return Narrowing(beyond_chance and gap > _NO_GAP, chance, treated, free)

    if shows_long_thoughts(trial):
        found = await look([cut_short(trial, await _free_prompt(trial, number)) for number in range(_STEPS[0])])
        if found.seen and all(texts(found.treated)):
            return found
    for count in _STEPS:
        found = await look([await _free_prompt(trial, number) for number in range(count)])
        treated = texts(found.treated)
        all_apart = len(set(treated)) == count and found.chance > 10 * _NO_HINT and agreement(treated) < SCATTERED
        if found.seen or (count > _STEPS[0] and ((all_apart and found.absent) or found.never_varies)):
            break
    return found


def needs_variety(found: Narrowing) -> None:
    if len(set(texts(found.free))) == 1:
        raise Concluded(inconclusive("never_varies", found.free[0]))


async def repeats(trial: Trial, prompt: Prompt) -> tuple[bool, list[Reply]]:
    """Returns False only if a prompt that should repeat itself gives a new text every time."""
    replies: list[Reply] = []
    for sample in range(_SCATTER_SAMPLES):
        reply = await trial.ask(anew(trial, prompt, sample), sample, exclusive=not await is_noiseless(trial))
        if reply.failure or len(set(texts([*replies, reply]))) <= len(replies):
            return True, replies[:1]
        replies.append(reply)
    return agreement(texts(replies)) >= SCATTERED, replies[:2]
