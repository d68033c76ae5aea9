"""The probe of Open Responses. Nothing is expected of it, since OpenAI itself does not meet that specification."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import OBSERVES, Spend, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored, lacking, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, assistant, system, to_copy, user
from wirecheck.experiment.trial import Experiment, Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes.compaction import compacted_by_route, route_call
from wirecheck.probes.errors import refusal
from wirecheck.probes.open_responses.schema import COMPACTED, EVENT, RESPONSE, VERSION, mismatches
from wirecheck.probes.responses import TYPED_MESSAGES
from wirecheck.probes.tools.kit import CALL_TOKENS, INVITATIONS, has_whole_calls, why_not_called, without_tools
from wirecheck.probes.witness.delivery import answered_delivery
from wirecheck.rules.responses import final_response
from wirecheck.wire.jsontext import as_list, to_json_text
from wirecheck.wire.modes import RESPONSES_STREAM
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import Verdict

_SHORT_ANSWER = to_copy("good morning")
_MOST_NAMED = 40


def _prompt(trial: Trial, text: str = _SHORT_ANSWER) -> Prompt:
    return trial.prompt(text, forms=(TYPED_MESSAGES,))


async def _plain(trial: Trial) -> Reply:
    return await trial.treat(_prompt(trial), control=trial.baseline)


def _against_schema(reply: Reply, body: object = RESPONSE) -> Outcome:
    wanted = EVENT if reply.reading.streamed else body
    found = [each for _, document in reply.reading.documents for each in mismatches(document, wanted)]
    absent = dict.fromkeys(each.path.removeprefix("response.") for each in found if each.is_absent)
    wrong = dict.fromkeys(
        f"{each.path.removeprefix('response.')} is {one_line(to_json_text(each.value), 40)}"
        for each in found
        if not each.is_absent
    )
    if not found:
        return honoured("fits_open_schema", reply, version=VERSION)
    if not absent:
        return altered("open_values_wrong", reply, wrong=[*wrong][:_MOST_NAMED])
    reason = "open_fields_absent_and_wrong" if wrong else "open_fields_absent"
    return altered(reason, reply, count=len(absent), absent=[*absent][:_MOST_NAMED], wrong=[*wrong][:_MOST_NAMED])


def _judged(reply: Reply) -> Outcome:
    outcome, (response, _) = _against_schema(reply), final_response(reply.reading)
    is_finished = response.get("status") == "completed" or reply.hit_limit
    if outcome.verdict is Verdict.HONOURED and not (is_finished and as_list(response.get("output"))):
        items = len(as_list(response.get("output")))
        return altered("open_response_unfinished", reply, status=response.get("status"), items=items)
    return outcome


async def _response(trial: Trial) -> Outcome:
    return _judged(await _plain(trial))


async def _string(trial: Trial) -> Outcome:
    typed = trial.call(_prompt(trial))
    return _judged(await trial.treat(typed.plus(input=_SHORT_ANSWER), control=typed))


async def _call(trial: Trial) -> Outcome:
    offers = [_prompt(trial, ask).but(tools=(tool,), limit=CALL_TOKENS) for ask, tool in INVITATIONS]
    replies = []
    for offer in offers:
        replies.append(await trial.treat(offer, control=without_tools(offer)))
        if has_whole_calls(replies[-1]):
            return _judged(replies[-1])
    forced = await trial.ask(offers[0].but(tool_choice="required"))
    if has_whole_calls(forced) and not forced.failure:
        return _judged(forced)
    return await why_not_called(trial, replies[0], without_tools(offers[0]))


def _delivered(what: str, earlier: tuple[Message, ...]) -> Experiment:
    use = Use(
        what,
        lambda prompt: prompt.but(messages=(*earlier, *prompt.messages)),
        lambda prompt: prompt.but(messages=prompt.messages[-1:]),
    )

    async def experiment(trial: Trial) -> Outcome:
        return await answered_delivery(replace(trial, uses={trial.part: use}), use.add(_prompt(trial, QUESTION)))

    return experiment


async def _phase(trial: Trial) -> Outcome:
    turns = (user(FILLER), assistant("One moment."), assistant(FILLER), user(_SHORT_ANSWER))
    without = trial.call(_prompt(trial).but(messages=turns))
    first, comment, answer, last = without.fields["input"]
    items = [first, comment | {"phase": "commentary"}, answer | {"phase": "final_answer"}, last]
    reply = await trial.treat(without.plus(input=items), control=_prompt(trial))
    return honoured("phases_accepted", reply)


async def _reasoning(trial: Trial) -> Outcome:
    asked = trial.call(_prompt(trial)).plus(reasoning={"effort": "low", "summary": "auto"})
    reply = await trial.ask(asked)
    if reply.failure:
        reply = await trial.observe(_prompt(trial))
    output = reply.reading.response.output if reply.reading.response else []
    if not any(item.get("type") == "reasoning" for item in output):
        return skipped("no_reasoning_item", reply)
    return _against_schema(reply)


async def _done(trial: Trial) -> Outcome:
    reply = await _plain(trial)
    if reply.reading.events[-1].is_done:
        return honoured("open_done_sent", reply)
    return ignored("open_done_missing", reply)


async def _compact(trial: Trial) -> Outcome:
    reply, _ = await compacted_by_route(trial)
    return _against_schema(reply, COMPACTED)


async def _compact_without_model(trial: Trial) -> Outcome:
    whole = route_call(trial)
    try:
        await compacted_by_route(trial)
    except Concluded as failed:
        raise lacking("responses.compact", *failed.outcome.deciding) from None
    outcome = await refusal(trial, whole.minus("model"), whole, "a compaction without a model", "model")
    if outcome.verdict is Verdict.REJECTED and outcome.deciding[0].status in (400, 422):
        return honoured("open_model_demanded", *outcome.deciding, status=outcome.deciding[0].status)
    return altered("open_model_not_demanded", *outcome.deciding, status=outcome.deciding[0].status)


def _streamed(experiment: Experiment) -> Experiment:
    return lambda trial: experiment(trial.in_mode(RESPONSES_STREAM))


_PARTS: dict[str, Experiment] = {
    "response": _response,
    "string": _string,
    "stream": _streamed(_response),
    "call": _call,
    "streamed_call": _streamed(_call),
    "reasoning": _streamed(_reasoning),
    "done": _streamed(_done),
    "system": _delivered("a system message", (system(NOTE),)),
    "history": _delivered("an earlier assistant message", (user(FILLER), assistant(NOTE))),
    "phase": _phase,
    "compact": _compact,
    "compact_without_model": _compact_without_model,
}


@probe(
    "responses.open_spec",
    f"Does it follow the Open Responses specification of {VERSION}?",
    tuple(_PARTS),
    impact="A client that is generated from that specification rejects the reply, or the server refuses its request.",
    remedy="Read replies without validation, or with OpenAI's SDK.",
    fix="Follow the specification at openresponses.org. It requires some things that OpenAI does not send.",
    expected=OBSERVES,
    tier=Tier.DEEP,
    likely=Spend(13, 500, 150),
)
async def open_spec(trial: Trial) -> Outcome:
    """Validate a response, a call, a compaction and each event of their streams against the specification's schemas.

    Check that a system message and an assistant message reach the model, each with `type: message`. Send both phases.
    """
    return await _PARTS[trial.part](trial)
