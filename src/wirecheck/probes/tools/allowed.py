"""allowed_tools, which confines the calls to some of the tools that are offered."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, Spend, Tier, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import SMALL_TALK
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, form
from wirecheck.probes.tools.choice import TOKENS_WITH_PREAMBLE, not_forced
from wirecheck.probes.tools.kit import (
    CALL_TOKENS,
    INVITATIONS,
    PRICE,
    ROOM,
    THREE_TOOLS,
    WEATHER,
    a_call,
    has_call_markup,
)
from wirecheck.wire.apis.tool_kinds import allowing_form
from wirecheck.wire.prompt import Tool

_FOR_WEATHER, _FOR_PRICE = INVITATIONS[0][0], INVITATIONS[1][0]
_FOR_ROOM = "Book a room at the Ritz."
_ALLOWED = THREE_TOOLS[1:]
_IMPACT = (
    "The model does not follow the list of allowed tools. It may call an excluded tool, skip an allowed tool, or "
    "ignore the mode."
)
_REMEDY = "Offer only the tools that may be called."
_FIX = "Restrict the calls to the tools that are listed, or refuse `allowed_tools` with 400."


def _ruling_out_weather(mode: str) -> Use:
    return after(lambda prompt: prompt.but(tools=THREE_TOOLS), form(f"allowed_tools: {mode}", allowing_form(mode)))


def _names(reply: Reply) -> set[str]:
    return {call.name for call in reply.calls}


async def _unconfined(trial: Trial, reply: Reply) -> Reply:
    return await trial.control(trial.use.remove(reply.prompt))


@feature(
    "tools.choice_allowed",
    'Does allowed_tools in the mode "auto" restrict the model to the tools that it lists?',
    _ruling_out_weather("auto"),
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
    rules=("tools.called_unasked",),
)
async def choice_allowed(trial: Trial) -> Outcome:
    """Offer three tools, ask about the weather, and allow only the other two.

    The model must still be able to call the last allowed tool, or to answer in text.
    """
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
    return await _kept_from(plainest, PRICE, _FOR_PRICE) or honoured("only_allowed_called", reply, control)


async def _kept_from(trial: Trial, tool: Tool, ask: str, choice: str | None = None) -> Outcome | None:
    """Returns None if this allowed tool is called. `choice` is the tool_choice that is like the mode."""
    wanted = await trial.treat(trial.use.add(trial.prompt(ask, TOKENS_WITH_PREAMBLE if choice else CALL_TOKENS)))
    if tool.name in _names(wanted):
        return None
    # A server may show the model all tools, or only those that are allowed.
    free = await trial.control(trial.use.remove(wanted.prompt).but(tool_choice=choice))
    listed = await trial.control(free.prompt.but(tools=_ALLOWED))
    if tool.name in _names(free) & _names(listed) and _names(wanted) <= {each.name for each in _ALLOWED}:
        return altered("allowed_tool_not_called", wanted, free, name=tool.name)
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
    'Does allowed_tools in the mode "required" force a call, and allow each of its tools?',
    _ruling_out_weather("required"),
    Confirmation.ANSWER,
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
    rules=("tools.forced_not_called",),
    tier=Tier.DEEP,
    likely=Spend(5, 600, 60),
)
async def choice_allowed_required(trial: Trial) -> Outcome:
    """Offer three tools, ask about the weather, and allow only the other two. The control must call neither. Then ask
    for each of the two."""
    allowed = {tool.name for tool in _ALLOWED}
    reply = await trial.treat(trial.use.add(trial.prompt(_FOR_WEATHER, TOKENS_WITH_PREAMBLE)))
    if others := _names(reply) - allowed:
        return ignored("forbidden_tool_called", reply, name=min(others))
    if not reply.calls:
        return not_forced(reply)
    if allowed & _names(control := await _unconfined(trial, reply)):
        return inconclusive("calls_anyway", control)
    for tool, ask in ((ROOM, _FOR_ROOM), (PRICE, _FOR_PRICE)):
        if kept := await _kept_from(trial, tool, ask, "required"):
            return kept
    return honoured("allowed_call_forced", reply, control)
