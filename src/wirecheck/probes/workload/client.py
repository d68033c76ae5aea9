"""A trial that sends a client's requests in one mode: as the client would, or with what it takes to measure them."""

from dataclasses import dataclass, replace

from wirecheck.experiment.calls import Call, Reply, ReplyState, Sample
from wirecheck.experiment.outcome import Concluded, failure_of, inconclusive, lacking
from wirecheck.experiment.prompts import HELLO
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.probes.own_requests import call_for, in_mode
from wirecheck.probes.witness.arrival import Weights, weights
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.refusals import refusal
from wirecheck.probes.workload.sketch import Body, Workload, filled
from wirecheck.wire.apis.anthropic.dialect import NEW_VERSION
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Api
from wirecheck.wire.usage import reported_usage
from wirecheck.wire.walking import kind_of

_ANSWER_TOKENS = 48
ABOUT_THINKING = ("thinking", "context_management")


def is_answer(reply: Reply) -> bool:
    """Whether a client could get anything out of it. Which faults of form it survives is for the rules to say."""
    said = reply.first.text or reply.calls or reply.first.refusal or reply.usable
    return bool(said) and not (reply.reading.error or reply.reading.over_limit or reply.throttled)


class CountMissing(Concluded):
    """A request of the client's was answered without an input count, though a plain one has it."""


def is_unparsed_call(reply: Reply) -> bool:
    """Whether the model wrote something beside tools, and the reply is empty.

    Our questions do not suit the client's tools, so a weak model may call one that is not there. Servers may drop that.
    """
    return reply.state is ReplyState.EMPTY and bool(reply.prompt.tools) and (reply.usage.output_tokens or 0) > 1


def without_tools(sketch: Body) -> Body:
    return {key: value for key, value in sketch.items() if key not in ("tools", "tool_choice", "parallel_tool_calls")}


@dataclass
class ClientTrial:
    trial: Trial
    workload: Workload
    talk: Conversation
    streamed: bool
    stands_on: str
    """The id of the step that answers for refusals."""
    history: list[Body] | None = None
    """The recorded turns, once the server is known to take them."""
    retries: bool = True
    has_counts: bool = True

    def call(self, sketch: Body, *, streamed: bool | None = None, size: int = 0) -> Call:
        body = filled(sketch)
        if self.workload.api is not Api.EMBEDDINGS:
            body = in_mode(body | {"stream": True}, self.streamed if streamed is None else streamed)
        call = call_for(self.trial, self.workload.api, body)
        call = replace(call, retried=self.retries, size=size, headers=tuple(self.workload.headers.items()))
        return self._with_default_storing(call) if self.talk.relies_on_storing else call

    def _with_default_storing(self, call: Call) -> Call:
        return self.trial.stored(call) if self.workload.api is Api.RESPONSES and "store" not in call.fields else call

    @property
    def whole(self) -> Body:
        """The sketch of the recorded request. It forces no call, since a server may then show only that tool."""
        if self.history is None:
            raise lacking(self.stands_on)
        return self.talk.body(self.history, **self.talk.freely(keep_schema=True))

    async def in_words(self, sketch: Body, *, size: int = 0) -> Reply:
        """Returns a short answer to a question in the sketch. An output schema would leave no place for it."""
        changes = {key: value for key, value in self.talk.freely().items() if key in sketch}
        free = {key: value for key, value in (sketch | changes).items() if value is not None or key not in changes}
        reply = await self.measured(free, _ANSWER_TOKENS, size=size)
        return await self.measured(without_tools(free), _ANSWER_TOKENS, size=size) if is_unparsed_call(reply) else reply

    async def as_client(self, sketch: Body) -> Reply:
        """Returns an answer. Otherwise it ends the step, with the least request that is refused in the same way."""
        reply = await self.trial.ask(self._with_default_storing(self.call(sketch)))
        if is_answer(reply):
            return reply
        raise Concluded(await refusal(self.trial, reply))

    async def in_text(self, sketch: Body) -> tuple[Body, Reply]:
        """Returns the request and its answer. It leaves the tools out if the model turns to them."""
        reply = await self.trial.ask(self._with_default_storing(self.call(sketch)), control=True)
        if is_unparsed_call(reply) or (reply.calls and not reply.text):
            sketch = without_tools(sketch)
        return sketch, await self.as_client(sketch)

    async def measured(
        self, sketch: Body, limit: int | None = SHORT, *, streamed: bool | None = None, size: int = 0
    ) -> Reply:
        """Greedy and counted, as far as the server takes that. A limit of None is the client's own."""
        settings = self.trial.call(self.trial.prompt(HELLO, limit or SHORT)).fields
        if limit is None:
            settings = {key: value for key, value in settings.items() if key not in LIMIT_FIELDS}
        if kind_of(sketch.get("thinking")) in ("enabled", "adaptive"):
            settings = {}  # Anthropic takes neither a temperature nor a low limit beside it.
        return await self._with(settings, sketch, streamed, size, 0)

    async def counted(self, sketch: Body, sample: Sample = 0, *, size: int = 0) -> Reply:
        """Returns a reply of which only the input count is of use."""
        reply = await self.briefly(sketch, sample, size=size)
        if reply.throttled:
            raise Concluded(failure_of(reply))
        # Cached tokens beside a count of 0 are no count, but for Anthropic, which counts them apart.
        own = reply.usage if self.workload.api is Api.ANTHROPIC else reported_usage(reply.usage.raw)
        if not (reply.usage.input_tokens and own.input_tokens):
            outcome = inconclusive("control_failed", reply, failure=reply.failure or "the reply has no count")
            raise Concluded(outcome) if reply.reading.error or reply.retryable else CountMissing(outcome)
        return reply

    async def briefly(self, sketch: Body, sample: Sample = 0, *, size: int = 0) -> Reply:
        """Asks for as little as the server allows. The reply may be unusable."""
        if self.workload.api is Api.EMBEDDINGS:
            return await self.trial.ask(self.call(sketch, size=size), sample, control=True)
        settings = self.trial.call(await self.trial.cheap()).fields
        without_thinking = {key: value for key, value in sketch.items() if key not in ABOUT_THINKING}
        return await self._with(settings, without_thinking, None, size, sample)

    async def _with(self, settings: Body, sketch: Body, streamed: bool | None, size: int, sample: Sample) -> Reply:
        settings = {key: value for key, value in settings.items() if key not in ("model", "stream", self.talk.key)}
        if self.workload.headers.get("anthropic-version") == NEW_VERSION:
            settings.pop("temperature", None)
        own = sketch
        if settings.keys() & set(LIMIT_FIELDS):
            own = {key: value for key, value in sketch.items() if key not in LIMIT_FIELDS}
        usage = {"stream_options": {"include_usage": True}} if self.workload.api is Api.CHAT else {}
        for each in (own | settings | usage, own | settings, sketch):
            reply = await self.trial.ask(self.call(each, streamed=streamed, size=size), sample, control=True)
            if not reply.reading.error or reply.retryable:
                break
        return reply

    def plainly(self, content: object) -> Body:
        """Returns the plainest request that has this text, or these parts."""
        if self.workload.api is Api.EMBEDDINGS:
            return {"input": [content]}
        return {self.talk.key: [{"role": "user", "content": content}]}

    async def weights(self) -> Weights | None:
        """Returns None where the input count does not show what arrives."""
        if self.trial.count_spread or not self.has_counts:
            return None
        return await weights(lambda text, sample: self.briefly(self.plainly(text), sample))
