"""allowed_tools, which confines the calls to some of the tools that are offered."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, Spend, Tier, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import SMALL_TALK
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, form
from wirecheck.probes.tools.choice import TOKENS_WITH_PREAMBLE, not_forced
from wirecheck.probes.tools.kit import CALL_TOKENS, INVITATIONS, PRICE, WEATHER, a_call, has_call_markup
from wirecheck.wire.apis.tool_kinds import allowing_form

_FOR_WEATHER, _FOR_PRICE = INVITATIONS[0][0], INVITATIONS[1][0]
_IMPACT = "The model calls a tool that the application has ruled out for this step, such as one that writes."
_REMEDY = "Offer only the tools that may be called."
_FIX = "Confine the calls to the tools that are listed, or refuse `allowed_tools` with 400."


def _allowing_price(mode: str) -> Use:
    return after(lambda prompt: prompt.but(tools=(WEATHER, PRICE)), form(f"allowed_tools: {mode}", allowing_form(mode)))


def _names(reply: Reply) -> set[str]:
    return {call.name for call in reply.calls}


async def _unconfined(trial: Trial, reply: Reply) -> Reply:
    return await trial.control(trial.use.remove(reply.prompt))


@feature(
    "tools.choice_allowed",
    'Does allowed_tools in the mode "auto" keep the model from the other tools?',
    _allowing_price("auto"),
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
    rules=("tools.called_unasked",),
)
async def choice_allowed(trial: Trial) -> Outcome:
    """Ask about the weather, and allow only the price tool. The model must stay free to call that, or to write."""
    reply = await trial.treat(trial.use.add(trial.prompt(_FOR_WEATHER, CALL_TOKENS)))
    if WEATHER.name in _names(reply):
        return ignored("forbidden_tool_called", reply, name=WEATHER.name)
    if has_call_markup(reply.text) and WEATHER.name in reply.text:
        return altered("call_as_text", reply, text=reply.text)
    plainest = trial.plainest
    control = await _unconfined(plainest, reply)
    if WEATHER.name not in _names(control):
        return inconclusive("tool_not_called", control)
    if not (reply.calls or reply.text.strip()) and 2 * reply.billed_output > control.billed_output:
        return altered("call_removed", reply, control)
    if reply.calls and (forced := await _always_calls(trial)):
        return forced
    wanted = await plainest.treat(trial.use.add(trial.prompt(_FOR_PRICE, CALL_TOKENS)))
    if PRICE.name in _names(wanted):
        return honoured("only_allowed_called", reply, control)
    # A server may show the model both tools, or the allowed one alone.
    free = await _unconfined(plainest, wanted)
    alone = await plainest.control(free.prompt.but(tools=(PRICE,)))
    if PRICE.name in _names(free) & _names(alone) and not wanted.calls:
        return altered("allowed_tool_not_called", wanted, free, name=PRICE.name)
    return inconclusive("tool_not_called", wanted)


async def _always_calls(trial: Trial) -> Outcome | None:
    """A model may turn to the one tool that is left. It does not where it would write anyway."""
    reply = await trial.treat(trial.use.add(trial.prompt(SMALL_TALK[0], CALL_TOKENS)))
    if not reply.calls:
        return None
    if (control := await _unconfined(trial, reply)).calls:
        return inconclusive("calls_anyway", control)
    return altered("auto_forces_call", reply, control)


@feature(
    "tools.choice_allowed_required",
    'Does allowed_tools in the mode "required" force a call of one of its tools?',
    _allowing_price("required"),
    Confirmation.ANSWER,
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
    rules=("tools.forced_not_called",),
    tier=Tier.DEEP,
    likely=Spend(3, 200, 30),
)
async def choice_allowed_required(trial: Trial) -> Outcome:
    """Ask about the weather, and allow only the price tool. The control must not call that tool."""
    reply = await trial.treat(trial.use.add(trial.prompt(_FOR_WEATHER, TOKENS_WITH_PREAMBLE)))
    if other := next((call.name for call in reply.calls if call.name != PRICE.name), None):
        return ignored("forbidden_tool_called", reply, name=other)
    if not reply.calls:
        return not_forced(reply)
    if PRICE.name in _names(control := await _unconfined(trial, reply)):
        return inconclusive("calls_anyway", control)
    return honoured("named_tool_called", reply, control)
