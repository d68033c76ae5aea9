"""Finds everything in a workload that the server refuses, so that the other steps can go on without it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome
from wirecheck.experiment.prompts import to_copy
from wirecheck.experiment.trial import Trial
from wirecheck.probes.workload import calling
from wirecheck.probes.workload.client import ClientTrial, is_answer, is_unparsed_call, without_tools
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.refusals import refusal, sent_with, without_cause
from wirecheck.probes.workload.sketch import Body, Workload, filled, slots_in
from wirecheck.wire.reading import Api

SENTENCE = "Zoë has a parrot 🦜 that says 你好 every morning"
_IN_JSON = "Greet me in JSON."
_MOST_OBSTACLES = 8


class Cleared(NamedTuple):
    talk: Conversation
    """Without what is refused."""
    workload: Workload
    """Without the headers that are refused."""
    obstacles: list[Outcome]
    answers: list[Reply]
    """To its opening request, and to the one with every turn, as far as those were answered."""
    history: list[Body] | None = None


def opening(talk: Conversation) -> Body:
    if talk.api is Api.EMBEDDINGS:
        return talk.request
    return talk.body(talk.start(_IN_JSON if talk.output_format else to_copy(SENTENCE)))


def _with_every_turn(talk: Conversation, history: list[Body]) -> Body:
    sketch = talk.body(history)
    question = [slot for slot in slots_in(sketch, "text") if slot.path[0] == talk.key][-1]
    return filled(sketch, {question.path: _IN_JSON if talk.output_format else to_copy("Hello")})


@dataclass(frozen=True)
class Clearing:
    """A fixture, which the steps of one workload share."""

    digest: str
    streamed: bool
    workload: Workload = field(compare=False)

    async def __call__(self, trial: Trial) -> Cleared:
        workload = self.workload
        talk = Conversation(workload.api, workload.whole, workload.sends_back)
        client, obstacles = ClientTrial(trial, workload, talk, self.streamed, ""), list[Outcome]()
        if not (first := await _answer(client, opening, obstacles)):
            return Cleared(client.talk, client.workload, obstacles, [])
        if workload.api is Api.EMBEDDINGS:
            return Cleared(client.talk, client.workload, obstacles, [first])
        # A flaw that outlasted the retries is in every reply, and would only treble the cost.
        client.retries = not first.should_retry
        signed_like = await _signatures(client)
        whole = await _answer(client, lambda talk: _with_every_turn(talk, talk.history(signed_like)), obstacles)
        if not whole:
            return Cleared(client.talk, client.workload, obstacles, [first])
        return Cleared(client.talk, client.workload, obstacles, [first, whole], client.talk.history(signed_like))


async def _answer(client: ClientTrial, write: Callable[[Conversation], Body], obstacles: list[Outcome]) -> Reply | None:
    """Takes each cause of a refusal out of the client's conversation, until the request is answered."""
    while not is_answer(reply := await _sent(client, write(client.talk))):
        obstacles.append(found := await refusal(client.trial, reply))
        if refused := found.facts.get("header"):
            headers = {name: value for name, value in client.workload.headers.items() if name != refused}
            client.workload = replace(client.workload, headers=headers)
            continue
        talk = client.talk
        rest = found.reason == "refused_for" and without_cause(talk.request, sent_with(found.deciding[0]))
        if not rest or len(obstacles) >= _MOST_OBSTACLES:
            return None
        client.talk = Conversation(talk.api, rest, talk.sends_back)
    return reply


async def _sent(client: ClientTrial, sketch: Body) -> Reply:
    """Whether text and calls come back beside the tools is for other steps to say."""
    reply = await client.trial.ask(client.call(sketch), control=True)
    return await client.trial.ask(client.call(without_tools(sketch) if is_unparsed_call(reply) else sketch))


async def _signatures(client: ClientTrial) -> Reply | None:
    """Returns a reply with calls, where made-up calls are refused without what the client sends back of one."""
    talk = client.talk
    if not (talk.api is Api.CHAT and talk.sends_back and talk.functions and talk.returns_results):
        return None
    if is_answer(await client.trial.ask(client.call(_with_every_turn(talk, talk.history())), control=True)):
        return None
    found = await calling.invited(replace(client))
    return found.reply if found.usable else None
