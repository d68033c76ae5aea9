"""The turn after a call, when the results go back."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from wirecheck.experiment.declaration import ACCEPTED, REJECTED, Case, Confirmation, feature, outcome_of
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, lacking, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.experiment.uses import Edit, Use, after, each_message, form, messages
from wirecheck.probes.messages.structure import in_parts
from wirecheck.probes.tools.kit import INVITATIONS, OFFERED, WEATHER, a_call, accepts_tools
from wirecheck.probes.witness.counting import gain
from wirecheck.probes.witness.delivery import answered_delivery, counted_delivery, delivery
from wirecheck.probes.witness.forms import acceptance
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.prompt import Content, Message, Prompt
from wirecheck.wire.toolcalls import tool_call
from wirecheck.wire.vocabulary import Verdict

_ASK = f"{INVITATIONS[0][0]} {QUESTION}"
_PREAMBLE = "One moment."
_UNKNOWN_ID = "nosuchid0"
_CONTENT_FORMS = {name: f"call_content_{name}" for name in ("null", "empty", "absent")}


def with_round(*results: Content, city: str = "Paris") -> Edit:
    """Adds a made-up turn with a call for each result."""

    def add(prompt: Prompt) -> Prompt:
        made = sum(len(message.calls) for message in prompt.messages)
        # Nine letters and digits: the one form of id that every chat template accepts.
        ids = [f"call{number:05}" for number, _ in zip(count(made + 1), results, strict=False)]
        turn = Message(
            "assistant", calls=tuple(tool_call(each, WEATHER.name, to_json_text({"city": city})) for each in ids)
        )
        answers = (Message("tool", result, call_id=each) for each, result in zip(ids, results, strict=True))
        return OFFERED.add(prompt).but(messages=(*prompt.messages, turn, *answers))

    return add


def _in_round(conversation: tuple[Message, ...], at: int) -> bool:
    return bool(conversation[at].calls) or conversation[at].role == "tool"


def _in_earlier_round(conversation: tuple[Message, ...], at: int) -> bool:
    return _in_round(conversation, at) and any(message.calls for message in conversation[at + 1 :])


def _one_of_several(what: str, results: tuple[str, str]) -> Use:
    def remove(prompt: Prompt) -> Prompt:
        gone = {each.calls[results.index(NOTE)].id for each in prompt.messages if len(each.calls) > 1}
        kept = (replace(m, calls=tuple(c for c in m.calls if c.id not in gone)) for m in prompt.messages)
        return prompt.but(messages=tuple(message for message in kept if message.call_id not in gone))

    return Use(what, with_round(*results), remove)


def _calling_turns(change: Callable[[Message], Message]) -> Edit:
    return each_message(lambda message: change(message) if message.calls else message)


_ROUND = messages("a tool's result", with_round(NOTE), _in_round)


async def own_turn(trial: Trial) -> Message:
    """The model's own call as an SDK sends it back, without any words."""
    known = await trial.has(a_call)
    own = known.reply.to_send_back.turn if known else Message("assistant")
    return replace(own, content="" if own.content == "" else None)


@prerequisite("tools.round_trip")
async def working_form(trial: Trial) -> Edit:
    """Makes made-up turns like the model's own, in a form that this server accepts, so that one refused form does not
    spoil every probe."""
    await trial.needs(accepts_tools)
    own = await own_turn(trial)
    contents = dict.fromkeys((own.content, None, "", _PREAMBLE))
    forms = [Message("assistant", text, vendor=vendor) for text in contents for vendor in (own.vendor, {})]
    for like in forms:
        in_call_format = _in_the_format_of(like, own.calls[0].id if own.calls else "")
        if not (reply := await trial.ask(trial.unanswered(in_call_format(_ROUND.add(trial.prompt(_ASK)))))).failure:
            return in_call_format
    # Raises, with the control's evidence.
    await trial.treat(reply.prompt, control=_ROUND.remove(reply.prompt))
    return in_call_format


def _in_the_format_of(like: Message, own_id: str) -> Edit:
    in_call_format = _calling_turns(
        lambda turn: replace(turn, content=turn.content or like.content, vendor=like.vendor)
    )
    return lambda prompt: in_call_format(prompt).reworded("call00001", own_id or "call00001")


async def _second_turn(trial: Trial, base: Prompt | None = None) -> Prompt:
    return (await trial.needs(working_form))(trial.use.add(base or trial.prompt(_ASK)))


@feature(
    "tools.round_trip",
    "Does a tool's result reach the model?",
    _ROUND,
    Confirmation.ARRIVAL.among("tools"),
    impact="The agent loop fails on its second request, or the model answers without the result.",
    remedy="Pass the result on in a user message.",
    fix="Accept the call and its result, and put both into the prompt.",
)
async def round_trip(trial: Trial) -> Outcome:
    """Send the model's own call back with a result, and check that the result reaches the model."""
    prompt = (await trial.shared(working_form.fixture))(_ROUND.add(trial.prompt(_ASK)))
    content = (await own_turn(trial)).content
    if (as_it_came := _calling_turns(lambda turn: replace(turn, content=content))(prompt)) != prompt:
        try:
            await trial.treat(trial.unanswered(as_it_came), control=trial.unanswered(prompt))
        except Concluded as refusal:
            return replace(refusal.outcome, cause=empty_assistant.id)
    # An agent needs the answer to a result too, so the rules must get one to read.
    return await answered_delivery(trial, prompt)


async def _needs_one_round(trial: Trial) -> None:
    if (one := await outcome_of(round_trip, trial)).verdict is not Verdict.HONOURED and not one.cause:
        raise lacking(round_trip.id, *one.deciding)


async def _result(trial: Trial) -> Outcome:
    await _needs_one_round(trial)
    return await delivery(trial, await _second_turn(trial))


async def _arguments(trial: Trial) -> Outcome:
    # Otherwise this part alone would make the whole `honoured` on a server that drops every result.
    await _needs_one_round(trial)
    padded = await _second_turn(trial, await trial.cheap(_ASK))
    outcome = await counted_delivery(trial, padded)
    if outcome.verdict is Verdict.IGNORED:
        renamed = _calling_turns(
            lambda turn: replace(turn, calls=(replace(turn.calls[0], name="get_weather_in_a_city"),))
        )
        if not (await gain(trial, outcome.deciding[0], renamed(padded)))[0]:
            return skipped("needs_counts")
    return outcome


def _without_arguments(turn: Message) -> Message:
    return replace(turn, calls=tuple(tool_call(call.id, call.name, "{}") for call in turn.calls))


@feature(
    "tools.several_rounds",
    "Do the results of earlier rounds, and of parallel calls, reach the model?",
    {
        "earlier": messages(
            "the result of an earlier round", lambda p: with_round(FILLER)(with_round(NOTE)(p)), _in_earlier_round
        ),
        "parallel": _one_of_several("the first of two results", (NOTE, FILLER)),
        "second": _one_of_several("the second of two results", (FILLER, NOTE)),
        "text_parts": Case(
            in_parts("a result in text parts", ("tool",), with_round((f"{FILLER} ", NOTE))),
            _result,
            Confirmation.ARRIVAL.among("joined parts"),
        ),
        "arguments": Case(
            Use("the input of an earlier call", with_round(FILLER, city=NOTE), _calling_turns(_without_arguments)),
            _arguments,
            Confirmation.ARRIVAL.among("tools"),
        ),
    },
    Confirmation.ARRIVAL.among("tools"),
    impact="An agent forgets what its earlier tools returned, or fails once the history has several results.",
    remedy="Repeat earlier results in the latest message.",
    fix="Put the result of every call into the prompt.",
)
async def several_rounds(trial: Trial) -> Outcome:
    """Check that these reach the model: the first of two rounds, each of two results, a result in text parts, and the
    arguments of an earlier call.
    """
    return await _result(trial)


def _with_right_ids(prompt: Prompt) -> Prompt:
    made = [call.id for message in prompt.messages for call in message.calls]
    return each_message(lambda m: replace(m, call_id=made[-1]) if made and m.call_id not in ("", *made) else m)(prompt)


@feature(
    "tools.mismatched_id",
    "Is a result for a call that was never made refused?",
    after(
        with_round(NOTE),
        Use(
            "a result with an unknown id",
            each_message(lambda message: replace(message, call_id=message.call_id and _UNKNOWN_ID)),
            _with_right_ids,
        ),
    ),
    Confirmation.ACCEPTANCE,
    impact="A bug in trimming or replaying the history goes unnoticed here, and fails at OpenAI.",
    remedy="Check in your own code that each result answers a call.",
    fix="Refuse a result for a call that was never made with 400.",
    expected=REJECTED,
)
async def mismatched_id(trial: Trial) -> Outcome:
    """Change the id of the result in a second turn that works."""
    return accepted("answered", await trial.treat(trial.unanswered(await _second_turn(trial))), what=trial.use.what)


def _once(use: Use) -> Use:
    """Puts a form in a round that it shares with the other forms."""
    return after(lambda prompt: prompt if _ROUND.is_in(prompt) else with_round(FILLER)(prompt), use)


def _results_changed(old: str, new: str) -> Edit:
    return each_message(lambda m: replace(m, content=new) if (m.role, m.content) == ("tool", old) else m)


@feature(
    "tools.empty_assistant",
    "May the turns of a tool round be empty, or have the values that SDKs put there?",
    {
        **{
            name: _once(form(f"calls sent back with {name} content", each, instead_of=_CONTENT_FORMS.values()))
            for name, each in _CONTENT_FORMS.items()
        },
        "text": _once(
            Use(
                "calls sent back with text",
                lambda p: _calling_turns(lambda turn: replace(turn, content=_PREAMBLE))(p).but(
                    forms=tuple(name for name in p.forms if name not in _CONTENT_FORMS.values())
                ),
                _calling_turns(lambda turn: replace(turn, content=None) if turn.content else turn),
            )
        ),
        "null_fields": _once(form("calls sent back with an SDK's null fields", "null_fields")),
        "empty_result": _once(Use("an empty result", _results_changed(FILLER, ""), _results_changed("", FILLER))),
    },
    Confirmation.ACCEPTANCE,
    impact="If this form is refused, the request after each tool call fails. SDKs send null, an empty string or no "
    "content there.",
    remedy="Send the form that this server accepts.",
    fix="Accept null, empty and absent content in a message with tool calls.",
    expected=ACCEPTED,
    needs=(working_form,),
)
async def empty_assistant(trial: Trial) -> Outcome:
    """Send the second turn with null, empty and absent content.

    Also send it with text, with an SDK's null fields, and with an empty result.
    """
    in_call_format = await trial.needs(working_form)
    return await acceptance(trial, in_call_format(with_round(FILLER)(await trial.cheap(_ASK))))


@feature(
    "tools.standard_fields_only",
    "Does the second turn work with OpenAI's fields alone?",
    Use(
        "calls sent back without the vendor's fields",
        with_round(NOTE),
        lambda prompt: prompt if any(each.vendor for each in prompt.messages) else _ROUND.remove(prompt),
    ),
    impact="Frameworks keep only the standard fields of a message, so every tool loop fails on its second request.",
    remedy="Send the assistant message back whole, with the vendor's own fields.",
    fix="Accept a tool round that has OpenAI's fields alone.",
    expected=ACCEPTED,
)
async def standard_fields_only(trial: Trial) -> Outcome:
    """Send the model's own call back without any vendor field. The control sends it back whole."""
    whole = trial.unanswered(await _second_turn(trial))
    standard = _calling_turns(lambda turn: replace(turn, vendor={}))(whole)
    reply = await trial.observe(whole) if standard == whole else await trial.treat(standard, control=whole)
    return accepted("answered", reply, what=trial.use.what)
