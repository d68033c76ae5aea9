"""tool_choice. Each prompt pulls the other way, so that the model's own choice earns no credit."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, feature
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import SMALL_TALK
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, setting, special_value
from wirecheck.probes.tools.kit import (
    CALL_TOKENS,
    INVITATIONS,
    INVITED,
    OFFERED,
    PRICE,
    THREE_TOOLS,
    a_call,
    accepts_tools,
    has_call_markup,
)

TOKENS_WITH_PREAMBLE = 160


def choosing(value: str) -> Use:
    return special_value(f"tool_choice: {value}", "tool_choice", value, None, lambda found: found == value)


async def _needs_calls_to_arrive(trial: Trial) -> None:
    """A model that calls no tool of its own accord is no obstacle, but a server that loses calls is."""
    await trial.needs(accepts_tools)
    try:
        await trial.needs(a_call)
    except Concluded as missing:
        if missing.outcome.cause:
            raise


@feature(
    "tools.choice_required",
    'Does tool_choice "required" force a call?',
    after(OFFERED.add, choosing("required")),
    Confirmation.ANSWER,
    impact="An agent step that must end in a call gets text, and reading tool_calls[0] fails.",
    remedy="Tell the model to call a tool, and check the reply.",
    fix="Constrain the output to a call, or refuse `tool_choice` with 400.",
    rules=("tools.forced_not_called",),
)
async def choice_required(trial: Trial) -> Outcome:
    """Ask for three kinds of prose and require a tool. A control, without tool_choice, must answer in prose."""
    await _needs_calls_to_arrive(trial)
    # Some servers allow any text before the call, and a model then calls for one request and never for another.
    forced: list[Reply] = []
    for ask in SMALL_TALK:
        if not (reply := await _forced(trial, ask)).calls:
            return not_forced(reply)
        forced.append(reply)
    for reply in forced:
        control = await _unforced(trial, reply)
        if control.text.strip() and not control.calls and not has_call_markup(control.text):
            return honoured("call_forced", reply, control)
    return inconclusive("calls_anyway", control)


@feature(
    "tools.choice_named",
    "Does tool_choice force the function that it names?",
    setting("a tool forced by name", tools=THREE_TOOLS, forced_tool=PRICE.name),
    Confirmation.ANSWER,
    impact="Extraction with a forced function, as in LangChain and Instructor, gets text or a call of another tool.",
    remedy="Offer only that tool, tell the model to call it, and check the reply.",
    fix="Constrain the output to a call of the named function, or refuse `tool_choice` with 400.",
    rules=("tools.forced_not_called",),
)
async def choice_named(trial: Trial) -> Outcome:
    """Ask about the weather and name the price tool. Where that fails, try an instruction with "auto" instead."""
    await _needs_calls_to_arrive(trial)
    ask = INVITATIONS[0][0]
    reply = await _forced(trial, ask)
    if {call.name for call in reply.calls} == {PRICE.name}:
        control = await _unforced(trial, reply)
        if {call.name for call in control.calls} == {PRICE.name}:
            return inconclusive("calls_anyway", control)
        return honoured("named_tool_called", reply, control)
    instructed = trial.prompt(f"{ask} Answer by calling {PRICE.name}.", CALL_TOKENS, tools=(PRICE,))
    works = any(call.name == PRICE.name for call in (await trial.plainest.ask(instructed, control=True)).calls)
    other = next((call.name for call in reply.calls if call.name != PRICE.name), None)
    outcome = not_forced(reply) if other is None else ignored("other_tool_called", reply, name=other)
    return replace(outcome, facts=outcome.facts | {"instruction_works": works})


async def _forced(trial: Trial, ask: str) -> Reply:
    """A model may write a few words before a forced call, and the call ends the reply by itself."""
    return await trial.treat(trial.use.add(trial.prompt(ask, TOKENS_WITH_PREAMBLE)))


async def _unforced(trial: Trial, forced: Reply) -> Reply:
    """The control needs room for a preamble only where the forced call had one."""
    return await trial.control(
        trial.use.remove(forced.prompt).but(limit=TOKENS_WITH_PREAMBLE if forced.text else CALL_TOKENS)
    )


def not_forced(reply: Reply) -> Outcome:
    if has_call_markup(reply.text):
        return altered("call_as_text", reply, text=reply.text)
    if reply.ran_out and not reply.text.strip():
        return inconclusive("ran_out_first", reply)
    return ignored("no_call_forced", reply, text=reply.text)


@feature(
    "tools.choice_none",
    'Does tool_choice "none" prevent a call?',
    after(INVITED.add, choosing("none")),
    Confirmation.ANSWER,
    impact="The step that should give the final answer calls a tool again, or shows the user call markup.",
    remedy="Leave the tools out of that request.",
    fix="Prevent the model from calling a tool.",
    needs=(a_call,),
    rules=("tools.called_unasked", "tools.call_as_text"),
)
async def choice_none(trial: Trial) -> Outcome:
    """Add it to a request that is known to give a call. The reply must have no call, and no call markup in its text."""
    known = await trial.needs(a_call)
    if known.forced:
        return skipped("needs_unforced_call")
    reply = await trial.treat(known.prompt.but(tool_choice="none"))
    if reply.calls:
        return ignored("called_all_the_same", reply)
    if has_call_markup(reply.text):
        return altered("call_as_text", reply, text=reply.text)
    if reply.text.strip():
        return honoured("call_prevented", reply, known.reply)
    # Claude may write nothing where it may not call. A call that was written and then removed shows in the count.
    written, usual = (each.billed_output - each.thinking_tokens for each in (reply, known.reply))
    if 0 < 2 * written < usual:
        return honoured("nothing_written", reply, known.reply, tokens=written, usual=usual)
    return altered("call_removed", reply, known.reply)
