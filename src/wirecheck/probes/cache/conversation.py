"""A conversation that no server has seen, sent round by round, streamed and not."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.prompts import HELLO, assistant, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.wire.apis.anthropic.forms import EPHEMERAL
from wirecheck.wire.caching import CacheUse
from wirecheck.wire.prompt import Message, Tool
from wirecheck.wire.reading import Api

_TOOLS = tuple(
    Tool(name, f"Ask the {name}", {"type": "object", "properties": {"text": {"type": "string"}}})
    for name in ("man", "dog", "house", "water", "night")
)
"""Enough of them that a gateway which shuffles them seldom repeats an order."""
_THINGS = ("old man", "little dog", "old house", "little man", "old dog", "little house")
_WORDS_A_SENTENCE = 10
_LEAST_HIT = 700
"""Tokens. Less may be the tools and the template alone."""
_SURELY_COUNTED = 0.9
"""Tokens a word. Any tokenizer gives at least one."""
_PAUSE = 2.0
"""Seconds. Some caches are written after the reply has left."""


@dataclass(frozen=True)
class Layout:
    """The long text is in the first user message, so that a cache of the system prompt alone holds none of it."""

    words: int = 920
    """With the tools, a little over 1,024 tokens."""
    growth: int = 30
    """The new words of each round."""
    has_tools: bool = True
    has_key: bool = True
    """Whether it has a prompt_cache_key, in the APIs that know one."""
    marked: bool = False
    """Whether a chat request has Anthropic's cache_control. Requests of Anthropic's own API always do."""
    in_system: bool = False


class CacheRound(NamedTuple):
    reply: Reply
    use: CacheUse
    is_hit: bool

    @property
    def streamed(self) -> bool:
        return self.reply.reading.streamed


@dataclass
class GrowingConversation:
    trial: Trial
    layout: Layout
    name: str = ""
    """Tells apart the conversations of one experiment that have the same layout."""
    rounds: list[CacheRound] = field(default_factory=list)
    """Those after the first request."""
    overclaims: list[tuple[Reply, int]] = field(default_factory=list)
    """The replies that report new text as cached, each with the most that could have been."""
    behind_billing_block: Reply | None = None
    """A hit in spite of Claude Code's billing block."""
    ended_by: Reply | None = None
    """The reply to a round that was refused or cut."""
    cold: Reply = field(init=False)

    def __post_init__(self) -> None:
        self._random = Random(f"{self.trial.unseen} {self.layout} {self.name}")
        self._code = f"{self._random.getrandbits(32):08x}"
        self._messages: list[Message] = []
        self._words = self._before_every_prompt = 0
        self._can_stream = self.trial.mode.streaming not in self.trial.context.unusable

    @property
    def hits(self) -> list[CacheRound]:
        return [each for each in self.rounds if each.is_hit]

    async def open(self) -> bool:
        """Sends the first request, and returns whether it was answered."""
        opening, text = f"Visit {self._code}.", self._prose(self.layout.words)
        if self.layout.in_system:
            self._messages = [system(f"{opening} {text}"), user(HELLO)]
        else:
            self._messages = [system(opening), user(f"{text} {HELLO}")]
        self._words = self.layout.words
        self._first = await self._call(self._messages, streamed=False)
        self.cold = await self._send(self._first, self._words)
        self._before_every_prompt = (await self.trial.control(self.trial.baseline)).usage.input_tokens or 0
        return not self.cold.failure

    def arrived(self, reply: Reply) -> bool:
        return not reply.failure and (reply.usage.input_tokens or 0) >= _SURELY_COUNTED * self._words

    def is_hit(self, reply: Reply, shared_words: int = 0) -> bool:
        """What the server puts before every prompt is cached from earlier requests, and does not count."""
        own = (reply.usage.cached_tokens or 0) - self._before_every_prompt
        return own >= max(_LEAST_HIT, (shared_words or self.layout.words) // 2)

    async def go_on(self, *, billing_block: bool = False) -> None:
        """Adds a round. The assistant's turns are ours, so that neither the model nor its thinking has a part."""
        shared, growth = self._words, self.layout.growth
        self._messages += [assistant("Hello."), user(f"{self._prose(growth)} {HELLO}")]
        self._words += growth
        # Two of each in turn, so that a router which takes turns is not taken for a fault of one mode.
        streamed = self._can_stream and len(self.rounds) % 4 in (0, 3) and not billing_block
        call = await self._call(self._messages, streamed=streamed)
        if len(self.rounds) == 1 and not self.hits:
            call = replace(call, pause=_PAUSE)
        reply = await self._send(with_billing_block(call, self._code) if billing_block else call, growth)
        if streamed and not self.arrived(reply):
            # Other probes report a stream that fails, or has no counts. This one may have warmed the cache.
            self._can_stream = False
            reply = await self._send(await self._call(self._messages, streamed=False))
        if billing_block:
            if not (self.arrived(reply) and self.is_hit(reply, shared)):
                return
            self.behind_billing_block = reply
        if not self.arrived(reply):
            self.ended_by = reply
            return
        self.rounds.append(CacheRound(reply, self._use(reply, shared), self.is_hit(reply, shared)))

    async def first_again(self, sample: int = 1) -> Reply:
        return await self._send(replace(self._first, sample=sample))

    async def stream_new_text(self, words: int) -> None:
        """The first request was not streamed, and a count may be invented in streams alone."""
        if self._can_stream:
            call = await self._call([user(f"{self._code} {self._prose(words)}")], streamed=True, with_tools=False)
            # Some servers leave what is cached out of the input count, and their template may be cached.
            template = (await self.trial.control(self.trial.baseline)).usage.cached_tokens or 0
            await self._send(call, max(0, words - template))

    def _use(self, reply: Reply, shared_words: int) -> CacheUse:
        earlier = (self.rounds[-1].reply if self.rounds else self.cold).usage.input_tokens or 0
        # Some servers count what is cached twice, which the first request is free of.
        at_most = (self.cold.usage.input_tokens or 0) + 2 * (shared_words - self.layout.words)
        return CacheUse.of(reply.usage.input_tokens or 0, reply.usage.cached_tokens or 0, min(earlier, at_most))

    def _prose(self, words: int) -> str:
        """It does not repeat itself, since some servers reuse a passage from anywhere in an earlier prompt."""
        sentences = (self._random.sample(_THINGS, 2) for _ in range(words // _WORDS_A_SENTENCE))
        times = ("at night", "by water")
        return " ".join(f"The {one} went to the {other} {self._random.choice(times)}." for one, other in sentences)

    async def _call(self, messages: list[Message], *, streamed: bool, with_tools: bool = True) -> Call:
        api, layout = self.trial.mode.api, self.layout
        forms = ("cached_system", "cached_turn") if api is Api.ANTHROPIC else ()
        prompt = await self.trial.cheap(messages, tools=_TOOLS if layout.has_tools and with_tools else (), forms=forms)
        call = (self.trial.in_mode(self.trial.mode.streaming) if streamed else self.trial).call(prompt)
        if api is not Api.ANTHROPIC and layout.has_key:
            call = call.plus(prompt_cache_key=f"wirecheck-{self._code}")
        if api is Api.CHAT and streamed:
            call = call.plus(stream_options={"include_usage": True})
        if api is Api.CHAT and layout.marked:
            call = call.plus(messages=_marked(messages))
        return call

    async def _send(self, call: Call, new_words: int = 0) -> Reply:
        # Asked past the trial, since a text is new only once, however many checks make this experiment again.
        reply = await self.trial.context.transport.ask(replace(call, exclusive=True, backend=self.trial.backend))
        self.trial.cite({reply.position: False})
        # A retry, or the search for a backend, has sent the text before.
        is_new = new_words and not (reply.failure or reply.first_attempt or self.trial.backend)
        counted, cached = reply.usage.input_tokens or 0, reply.usage.cached_tokens or 0
        # A reply that counts no output has zeros in the place of its counts.
        if (
            is_new
            and reply.usage.output_tokens
            and cached > (most := counted - round(_SURELY_COUNTED * new_words)) >= 0
        ):
            self.overclaims.append((reply, most))
        return reply


def with_billing_block(call: Call, digits: str) -> Call:
    """Claude Code puts such a block before its system prompt, with other digits each time."""
    block = {"type": "text", "text": f"x-anthropic-billing-header: cc_version=2.1.37; cch={digits[-5:]};"}
    return call.plus(system=[block, *call.fields["system"]])


def _marked(messages: list[Message]) -> list[dict[str, object]]:
    """Marks the system prompt and the last turn, as agents do."""
    written: list[dict[str, object]] = []
    for position, message in enumerate(messages):
        marker = {"cache_control": EPHEMERAL} if position in (0, len(messages) - 1) else {}
        written.append({"role": message.role, "content": [{"type": "text", "text": message.text} | marker]})
    return written
