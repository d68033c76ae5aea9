"""What a tool's result holds beside its words: the exact text of its JSON, and the mark of a failure."""

from dataclasses import replace

from wirecheck.experiment.declaration import Spend, Tier, feature, working
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, each_message, form
from wirecheck.probes.tools.kit import INVITATIONS
from wirecheck.probes.tools.rounds import round_trip, with_round, working_form
from wirecheck.probes.witness.arrival import Arrival, arrival_of
from wirecheck.probes.witness.counting import SLACK, gain
from wirecheck.probes.witness.steadiness import contrast
from wirecheck.wire.apis.tool_kinds import ERROR_FORM
from wirecheck.wire.prompt import Prompt

_BARE = '{"price":1.5,"unit":"aaaa"}'
_SPELLED_OUT = '{\n  "price": 1.500000000000000000000000,\n  "unit": "\\u0061\\u0061\\u0061\\u0061"\n}'
"""Any parser makes the same value of the two."""
_NO_JSON = "Result: "
_STATUS = "Status 7."
_DID_IT_FAIL = f"{INVITATIONS[0][0]} Then say only whether the tool failed or worked."


@feature(
    "tools.result_json",
    "Does a result that is JSON reach the model as it was written?",
    Use(
        "a result that is JSON",
        with_round(_SPELLED_OUT),
        each_message(lambda each: replace(each, content=FILLER) if each.content == _SPELLED_OUT else each),
    ),
    impact="The model gets a different text than the tool returned. It may edit a file using lines that do not exist, "
    "or see a long number rounded.",
    remedy="Put a word before the JSON, so that it cannot be parsed.",
    fix="Treat a result as text.",
    needs=(working(round_trip),),
    tier=Tier.DEEP,
    likely=Spend(10, 590, 70),
)
async def result_json(trial: Trial) -> Outcome:
    """Send one JSON value in a short and a long form.

    The long form must add as many input tokens as it does after a leading word, where no server parses it as JSON.
    """
    in_call_format, base = await trial.needs(working_form), await trial.cheap(INVITATIONS[0][0])

    def giving(result: str) -> Prompt:
        return in_call_format(with_round(result)(base))

    reply = await trial.treat(giving(_SPELLED_OUT))
    added, bare = await gain(trial, reply, giving(_BARE))
    expected, _ = await gain(trial, await trial.control(giving(_NO_JSON + _SPELLED_OUT)), giving(_NO_JSON + _BARE))
    if added is None or expected is None or expected <= 2 * SLACK:
        return skipped("needs_counts")
    if arrival_of(added, expected) is Arrival.WHOLE:
        return honoured("json_kept", reply, bare, tokens=added)
    return altered("json_rewritten", reply, bare, tokens=added, expected=expected)


@feature(
    "tools.result_error",
    "Does is_error reach the model?",
    after(with_round(_STATUS), form("a result marked is_error", ERROR_FORM)),
    impact="The model treats the output of a failed tool as a success, and continues from it.",
    remedy="Say in the result's text that the tool failed.",
    fix="Show the model that the tool failed, for example with a word before the result.",
    acceptable=(),
    needs=(working(round_trip),),
    tier=Tier.DEEP,
    likely=Spend(8, 390, 80),
)
async def result_error(trial: Trial) -> Outcome:
    """Ask whether the tool failed. is_error must change the input count or the answer.

    It counts as lost only with a model whose answer changes when the result's text says so.
    """
    marked = (await trial.needs(working_form))(trial.use.add(trial.prompt(_DID_IT_FAIL)))
    plain = trial.use.remove(marked)
    reply = await trial.treat(marked)
    added, other = await gain(trial, reply, plain)
    if added:
        return honoured("counted", reply, other, what="is_error", tokens=added)
    found = await contrast(trial, marked, plain)
    if found.apart:
        return honoured("text_changes_reply", *found.pair, what="is_error")
    if len({each.text for each in (*found.treated, *found.controls)}) == 1 and reply.text:
        in_words = await trial.control(plain.reworded(_STATUS, f"Error: {_STATUS}"))
        if in_words.text != reply.text:
            return ignored("error_mark_lost", *found.pair, in_words)
    return inconclusive("delivery_unseen", reply, what="is_error")
