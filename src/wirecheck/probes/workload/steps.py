"""The steps by which a workload is tested. Each is a probe, with a part for each mode."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Phase, Probe, Spend, wire_probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, lacking
from wirecheck.experiment.prompts import QUESTION, to_copy
from wirecheck.experiment.trial import Trial
from wirecheck.probes.embeddings import a_vector
from wirecheck.probes.own_requests import OPEN_REPLY, listed
from wirecheck.probes.workload import answers, cache, calling, kinds, media, replies, texts, tools, vectors, window
from wirecheck.probes.workload.client import ClientTrial, CountMissing, is_answer
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.obstacles import SENTENCE, Clearing, opening
from wirecheck.probes.workload.refusals import joined
from wirecheck.probes.workload.sketch import MEDIA, TEXTS, Workload, slots_in, traits
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.size import BYTES_PER_TOKEN
from wirecheck.wire.vocabulary import Verdict

PASSING = (Verdict.HONOURED, Verdict.ACCEPTED)
_PICTURE_TOKENS = 800
_SMALL_REQUEST_TOKENS = 150
_TEXT_REPLY = 32


async def _messages(client: ClientTrial) -> Outcome:
    """A follow-up holds the server's own turn, as the client sends it back."""
    talk, sketch = client.talk, client.whole
    if talk.follows_up:
        _, reply = await client.in_text(answers.copying(talk))
        answered = talk.answered(talk.start(to_copy(SENTENCE)), reply)
        await client.in_text(talk.body(talk.asking(answered, QUESTION), **talk.freely()))
    return await texts.arrive(client, sketch, texts.turn_texts(sketch))


async def _results(client: ClientTrial) -> Outcome:
    """Sends back the model's own calls where it makes any."""
    talk, found = client.talk, await calling.invited(client)
    if found.usable:
        asked, items = found.items, talk.after_calls(found.items, found.reply, found.reply.calls)
    else:
        asked = talk.start(calling.TWO_CITIES)
        items = talk.after_calls(asked, None, calling.MADE_UP)
    sketch = found._replace(items=items).body(talk)
    try:
        reply = await client.as_client(sketch)
    except Concluded as refusal:
        # A server that wants its own reasoning back may rightly refuse calls that it never made.
        if found.usable or not (found.reply.thought or client.trial.calibration.headroom):
            raise
        return replace(refusal.outcome, verdict=Verdict.INCONCLUSIVE)
    new = [slot for slot in texts.turn_texts(sketch) if slot.path[0] == talk.key and int(slot.path[1]) >= len(asked)]
    results = [slot for slot in new if "[assistant]" not in slot.place]
    outcome = await texts.arrive(client, sketch, results, any_will_do=True)
    if outcome.verdict is Verdict.HONOURED and found.usable and not reply.calls:
        await calling.second_round(client, found._replace(items=talk.answered(items, reply)))
    return outcome


async def _window(client: ClientTrial) -> Outcome:
    return await (vectors.fits if client.workload.api is Api.EMBEDDINGS else window.fits)(client)


async def _like_the_recorded(client: ClientTrial, *, extras: bool = False) -> Outcome:
    talk, reference, ours = client.talk, client.workload.replies, list[Reply]()
    if "calls" in reference.had and talk.functions and (found := await calling.invited(client)).called:
        ours.append(found.reply)
    if talk.api is Api.EMBEDDINGS:
        ours.append(await client.as_client(opening(talk)))
    elif "text" in reference.had or not ours:
        ours.append((await client.in_text(opening(talk) if talk.output_format else answers.copying(talk)))[1])
    for reply in filter(is_answer, ours):
        complaints = replies.differences(reply, reference.extras if extras else reference.fields)
        if complaints := complaints + ([] if extras else replies.broken_sums(reply, reference)):
            client.trial.cite({reply.position: False})
            return altered("replies_differ", reply, complaints=listed(complaints), every=complaints)
    outcome = honoured("replies_alike", *ours)
    if not extras and (unseen := replies.unseen(ours, reference)):
        return texts.not_testing(outcome, [f"the form of the reply's {', '.join(unseen)}"])
    return outcome


async def _extras(client: ClientTrial) -> Outcome:
    return await _like_the_recorded(client, extras=True)


class Step(NamedTuple):
    run: Callable[[ClientTrial], Awaitable[Outcome]] | None
    """None for the step that all others stand on."""
    why: str
    applies: Callable[[Conversation, Workload], object]
    brief_requests: int = 2
    only_warns: bool = False


def _talks(talk: Conversation, _: Workload) -> bool:
    return talk.api is not Api.EMBEDDINGS


STEPS = {
    "request": Step(None, "its request must be answered, with every field, tool and item", lambda *_: True),
    "window": Step(_window, "its requests must arrive whole at their real size", lambda *_: True),
    "text": Step(answers.text, "text must arrive whole", _talks, 0),
    "messages": Step(_messages, "its instructions, and each turn and part, must reach the model", _talks, 3),
    "tools": Step(
        tools.arrive,
        "each tool must reach the model with its whole schema",
        lambda talk, _: tools.tools_in(talk.request),
    ),
    "media": Step(
        media.arrives,
        "each picture and document must reach the model, at its real size",
        lambda talk, _: slots_in(talk.request, *MEDIA),
        5,
    ),
    "calls": Step(calling.judged, "each call must come with its name and arguments", lambda talk, _: talk.functions, 1),
    "results": Step(
        _results,
        "the server must accept tool calls and results in this client's format",
        lambda talk, _: talk.functions and talk.returns_results,
        5,
    ),
    "kinds": Step(
        kinds.each_works,
        "each kind of tool must be called with the right type, and its result must reach the model",
        lambda talk, _: kinds.kinds_in(talk),
        4,
    ),
    "schema": Step(answers.schema, "an answer must fit its output schema", lambda talk, _: talk.output_schema, 0),
    "length": Step(
        answers.length,
        "an answer must be able to grow as long as the longest recorded one",
        lambda _, workload: workload.replies.longest_answer,
        1,
    ),
    "arguments": Step(
        answers.arguments,
        "a call's arguments must be able to grow as long as the longest recorded",
        lambda talk, workload: talk.functions and workload.replies.longest_arguments,
        1,
    ),
    "cache": Step(
        cache.hits,
        "a repeated prefix must be a cache hit, as it was in the recording",
        lambda _, workload: workload.replies.cached_tokens,
    ),
    "vectors": Step(
        vectors.in_order,
        "each input must get its own vector, of the recorded size and in order",
        lambda talk, _: talk.api is Api.EMBEDDINGS,
    ),
    "replies": Step(
        _like_the_recorded,
        "a reply must have the fields that the recorded ones always had",
        lambda _, workload: workload.replies.fields,
        0,
    ),
    "extras": Step(
        _extras,
        "the recorded replies also had these fields, which are a vendor's own, repeat the request, or were empty",
        lambda _, workload: workload.replies.extras,
        0,
        only_warns=True,
    ),
}


def steps_for(workload: Workload) -> list[str]:
    talk = Conversation(workload.api, workload.whole, workload.sends_back)
    return [name for name, step in STEPS.items() if step.applies(talk, workload)]


def step_probe(identifier: str, workload: Workload, parts: tuple[str, ...], streamed: bool, phase: Phase) -> Probe:
    """Without parts it has one mode, and `streamed` says which."""
    name = identifier.rpartition("-")[2]
    step, stands_on = STEPS[name], f"{identifier.removesuffix(name)}request"

    async def experiment(trial: Trial) -> Outcome:
        unusable = trial.context.unusable.get(MODES[workload.api]) if workload.api in MODES else None
        if unusable and unusable.reason == "api_absent":
            return unusable
        clearing = Clearing(workload.digest, trial.part == "streamed" if trial.part else streamed, workload)
        if step.run is None:
            cleared = await trial.shared(clearing)
            return joined(cleared.obstacles) if cleared.obstacles else honoured("request_answered", *cleared.answers)
        cleared = await trial.fixture(clearing)
        if not cleared.answers or not step.applies(cleared.talk, workload):
            raise lacking(stands_on)
        retries = not cleared.answers[0].should_retry
        client = ClientTrial(
            trial, cleared.workload, cleared.talk, clearing.streamed, stands_on, cleared.history, retries
        )
        try:
            return await step.run(client)
        except CountMissing:
            return await step.run(replace(client, has_counts=False))

    async def run(trial: Trial) -> Outcome:
        try:
            outcome = await experiment(trial)
        except Concluded as early:
            outcome = early.outcome
        return replace(outcome, facts=outcome.facts | {"request": workload.digest})

    return wire_probe(
        identifier,
        run,
        step.why,
        parts,
        likely=_likely(name, workload).times(len(parts) or 1),
        runs_on=workload.api,
        needs=(a_vector,) if workload.api is Api.EMBEDDINGS else (),
        expected=PASSING,
        phase=phase,
        perishable=name == "cache",
    )


def _likely(name: str, workload: Workload) -> Spend:
    """Returns what a step spends in one mode, on a server without faults."""
    sketch, reference = workload.whole, workload.replies
    pictures = len(slots_in(sketch, *MEDIA))
    brief = len(to_json_text(sketch)) // BYTES_PER_TOKEN
    full = brief + sum(slot.size for slot in slots_in(sketch, *TEXTS)) // BYTES_PER_TOKEN
    keywords = sum(trait.startswith("tools[") for trait in traits(sketch))
    arguments = reference.longest_arguments // BYTES_PER_TOKEN
    more = {
        "window": Spend(3, 2 * full, OPEN_REPLY),
        "tools": Spend(keywords, keywords * _SMALL_REQUEST_TOKENS, keywords),
        "media": Spend(0, 2 * pictures * _PICTURE_TOKENS, 0),
        "length": Spend(0, 0, reference.longest_answer * 5 // 4),
        "arguments": Spend(0, arguments, arguments),
        "cache": Spend(0, 2 * min(reference.cached_tokens, cache.LONGEST_PREFIX), 0),
    }
    requests = STEPS[name].brief_requests
    return Spend(requests, requests * brief, requests * _TEXT_REPLY).plus(more.get(name, Spend()))
