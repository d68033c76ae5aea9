"""Tool calls as they come back: single and parallel, whole and cut."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Confirmation, Tier, feature
from wirecheck.experiment.outcome import Outcome, altered, broken, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import SMALL_TALK, padding
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, form, special_value
from wirecheck.probes.tools.kit import (
    CALL_TOKENS,
    INVITED,
    OFFERED,
    WITH_TOOLS,
    KnownCall,
    a_call,
    described,
    has_call_markup,
    same_calls,
    simple_tool,
    two_calls,
    why_not_called,
    without_tools,
)
from wirecheck.probes.witness.cutting import cut_reported_wrongly
from wirecheck.wire.answer import Answer, Finish
from wirecheck.wire.apis.tool_kinds import allowing_form
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api

_CUT_SHORT_BY = 0.25
_SAVE = simple_tool("save_note", "Save a note", "text")
_STREAM_RULES = (
    *("tools.index_missing", "tools.index_reused", "tools.index_gap"),
    *("anthropic.block_index", "responses.call_not_streamed"),
)
"""wirecheck's reader finds the calls in such a stream, and clients do not."""


def _calls_in(answer: Answer) -> int:
    return len(answer.turn.calls)


@feature(
    "tools.call",
    "Does the model's tool call come back as a call?",
    INVITED,
    impact="Agents cannot run tools. They need each call to have a name, an id, and arguments as a JSON string.",
    remedy="If only one mode fails, use another. Otherwise describe the tools in the prompt, and parse the reply "
    "yourself.",
    fix="Put the tools into the prompt, and parse the model's calls. Give each an id, a name and its arguments as "
    "JSON text.",
    rules=(
        *("tools.call_as_text", "tools.id_missing", "tools.name_missing", "tools.unknown_name", *_STREAM_RULES),
        *("tools.arguments_not_json", "tools.arguments_not_string", "tools.arguments_repeated"),
    ),
    tier=Tier.QUICK,
)
async def call(trial: Trial) -> Outcome:
    """Offer one tool, with a prompt that asks for it.

    If the model does not call it, force the call. A streamed call must equal the unstreamed one.
    """
    reply = (await trial.shared(a_call.fixture)).reply
    if "parsed_arguments" in reply.answer.forms:
        return altered("arguments_parsed", reply)
    return await _as_unstreamed(trial, reply)


@feature(
    "tools.parallel",
    "Can one turn have several calls?",
    replace(INVITED, what="several calls in one turn", shows=lambda answer: _calls_in(answer) > 1),
    impact="Calls after the first are lost, or cannot be told apart when their results go back.",
    remedy="Expect one call per turn, or send `parallel_tool_calls: false`.",
    fix="Return every call of a turn, each with a unique id and index.",
    rules=("tools.id_repeated", "tools.index_reused"),
)
async def parallel(trial: Trial) -> Outcome:
    """Ask for two things at once, in up to four wordings, and check that each call has a unique id."""
    reply, earlier = (await trial.shared(two_calls.fixture)).reply, (await trial.needs(a_call)).reply
    if any(each.id == earlier.calls[0].id for each in reply.calls):
        return altered("call_id_recurs", reply, earlier, call_id=earlier.calls[0].id)
    return await _as_unstreamed(trial, reply)


async def _as_unstreamed(trial: Trial, reply: Reply) -> Outcome:
    """A difference counts only if each side repeats itself."""
    if found := next((finding for finding in reply.findings if finding.id in _STREAM_RULES), None):
        in_one_call_too = any(each.id == found.id for each in (await trial.needs(a_call)).reply.findings)
        cause = call.id if in_one_call_too else ""
        return broken("breaks_rule", reply, rule=found.id, finding=found.summary, cause=cause)
    unstreamed = trial.plainest
    pairs: list[tuple[Reply, Reply]] = []
    for sample in range(3 if trial.mode.streamed else 0):
        ours = await trial.observe(reply.prompt, sample, exclusive=sample > 0)
        pairs.append((ours, await unstreamed.ask(reply.prompt, sample, exclusive=sample > 0, control=True)))
        if not pairs[-1][1].calls or same_calls(*pairs[-1]) or not all(map(same_calls, pairs[0], pairs[-1])):
            break
        if (
            sample == 2
            and all(each.parsed is not None for each in pairs[0][1].calls)
            and len(ours.calls) <= len(pairs[0][1].calls)
        ):
            return altered(
                "calls_differ_in_stream", *pairs[0], streamed=described(ours), unstreamed=described(pairs[0][1])
            )
    return honoured("calls", reply, calls=described(reply))


@feature(
    "tools.parallel_false",
    "Does parallel_tool_calls: false limit the reply to one call?",
    after(
        INVITED.add, special_value("parallel_tool_calls: false", "parallel_calls", False, None, lambda many: not many)
    ),
    Confirmation.ANSWER,
    impact="Code that runs only the first call leaves the others unanswered, and the next request fails.",
    remedy="Handle every call in the list, or drop the others from the history.",
    fix="Stop after one call.",
    needs=(two_calls,),
    rules=("tools.parallel_unasked",),
)
async def parallel_false(trial: Trial) -> Outcome:
    """Add the field to a request that is known to give two calls."""
    known = await trial.needs(two_calls)
    for sample in range(4):
        reply = await trial.treat(known.prompt.but(parallel_calls=False), sample)
        if len(reply.calls) > 1:
            return ignored("still_several_calls", reply, calls=len(reply.calls))
        if not reply.calls:
            return inconclusive("tool_not_called", reply)
        if sample and len((await trial.control(known.prompt, sample)).calls) < 2:
            return inconclusive("calls_vary", reply)
        # Greedy, and seen to repeat, so that one comparison is enough.
        if trial.calibration.takes_temperature and same_calls(known.reply, await trial.control(known.prompt, 1)):
            return honoured("one_call", reply, known.reply)
    return replace(honoured("one_call", reply, known.reply), repeatable=False)


def _without_idle_tools(prompt: Prompt) -> Prompt:
    has_choice = prompt.tool_choice or prompt.forced_tool or allowing_form("auto") in prompt.forms
    return prompt if has_choice or prompt.messages[1:] else without_tools(prompt)


@feature(
    "tools.not_called",
    "Is tool_calls left out when no tool is called?",
    Use(
        "tools that go unused",
        OFFERED.add,
        _without_idle_tools,
        lambda answer: not _calls_in(answer),
    ),
    impact="Code that tests for the key, or for None, treats a text reply as a tool call. OpenAI refuses an empty "
    "list that is sent back to it.",
    remedy="Test `if message.tool_calls:`, and strip an empty list before the message goes into the history.",
    fix="Leave `tool_calls` out of a reply without calls.",
    runs_on=Api.CHAT,
    rules=("tools.dialect",),
    needs=(a_call,),
)
async def not_called(trial: Trial) -> Outcome:
    """Offer a tool with a prompt that does not need it, and look at the message."""
    # The request of `tools.text` comes first, unless it fails for its own reasons.
    shared = await replace(trial, evidence={}).ask(WITH_TOOLS.prompt(trial))
    prompts = [trial.use.add(trial.prompt(ask)) for ask in SMALL_TALK]
    for prompt in prompts if shared.failure else [shared.prompt, *prompts]:
        reply = await trial.treat(prompt)
        if reply.text and not reply.calls:
            return altered("empty_calls", reply) if "empty_calls" in reply.answer.forms else honoured("no_calls", reply)
    return inconclusive("calls_anyway", reply)


_UNREADABLE = {"anthropic.field_needed"}
"""A server that withholds the cut call may leave null in the place of the content."""


@feature(
    "tools.truncated",
    "Does the reply report that the token limit cut a call?",
    replace(
        INVITED,
        what="a call that the limit cuts",
        shows=lambda answer: _calls_in(answer) and answer.candidates[0].finish is Finish.LIMIT,
    ),
    impact="An incomplete call is reported as complete. Its arguments fail to parse, or the tool runs with only part "
    "of them.",
    remedy="Validate arguments before the tool runs, and give tool turns a generous limit.",
    fix="Say in the finish reason that the limit ended the call.",
    rules=("tools.truncation_hidden",),
)
async def truncated(trial: Trial) -> Outcome:
    """Repeat a request that is known to give calls, with a limit that falls inside their arguments."""
    if trial.calibration.headroom:
        return await _cut_after_thinking(trial)
    least = (await trial.cheap()).limit or 0
    for needed in (a_call, two_calls) if trial.calibration.limit_field else ():
        if (known := await trial.needs(needed) if needed is a_call else await trial.has(needed)) is None:
            break
        for limit in (limit for limit in _cutting_limits(known) if limit >= least):
            reply = await trial.treat(known.prompt.but(limit=limit, exact_limit=True), control=known.prompt)
            usual = {each.id for each in known.reply.findings}
            if found := next((each for each in reply.findings if each.id in _UNREADABLE - usual), None):
                return broken("breaks_rule", reply, known.reply, rule=found.id, finding=found.summary)
            if reply.hit_limit:
                return honoured("cut_call_admitted", reply)
            if described(reply) == described(known.reply) or not reply.first.finish:
                continue
            if unclear := cut_reported_wrongly(reply):
                return unclear
            if any(call.parsed is None for call in reply.calls):
                return broken(
                    "cut_arguments_hidden", reply, finish=reply.first.finish_label, text=reply.calls[-1].arguments
                )
            if not reply.calls or (reply.ran_out and not same_calls(reply, known.reply)):
                return altered("cut_is_hidden", reply, known.reply, finish=reply.first.finish_label)
    return skipped("needs_cut_call")


async def _cut_after_thinking(trial: Trial) -> Outcome:
    """Thinking varies by more than a call is long. So the call is made long, and only one that has begun counts."""
    known = await trial.needs(a_call)
    for sample in range(3):
        limit = (trial.calibration.thinking_tokens // 2 + 200) * (sample + 1)
        ask = f"Save a note with exactly this text: {padding(limit)}"
        prompt = trial.prompt(
            ask, limit, exact_limit=True, tools=(_SAVE,), tool_choice="required" if known.forced else None
        )
        reply = await trial.treat(prompt)
        has_begun = reply.calls or 0 < reply.thinking_tokens < limit - CALL_TOKENS // 2
        if reply.hit_limit and has_begun:
            return honoured("cut_call_admitted", reply)
        if has_begun and (unclear := cut_reported_wrongly(reply)):
            return unclear
        if reply.first.finish and any(call.parsed is None for call in reply.calls):
            return broken(
                "cut_arguments_hidden", reply, finish=reply.first.finish_label, text=reply.calls[-1].arguments
            )
        if reply.first.finish and reply.ran_out and has_begun:
            return altered("cut_is_hidden", reply, finish=reply.first.finish_label)
        if not reply.ran_out:
            break
    return skipped("needs_cut_call")


def _cutting_limits(known: KnownCall) -> tuple[int, int]:
    written = known.reply.billed_output - known.reply.thinking_tokens or len("".join(described(known.reply))) // 3
    return written - max(2, round(written * _CUT_SHORT_BY / len(known.reply.calls))), written // 3


_AS_FUNCTIONS = form("the older functions field", "legacy_functions")


@feature(
    "tools.legacy_functions",
    "Do the older functions and function_call fields work?",
    after(INVITED.add, _AS_FUNCTIONS),
    impact="Older code and libraries offer functions that the model never sees, or read a field that stays empty.",
    remedy="Move to tools.",
    fix="Answer `functions` with `function_call`, or refuse them with 400.",
)
async def legacy_functions(trial: Trial) -> Outcome:
    """Repeat a request that is known to give a call, with its tool offered under functions."""
    known = await trial.needs(a_call)
    prompt = known.prompt.but(tool_choice=None, forced_tool=known.prompt.tools[0].name if known.forced else None)
    reply = await trial.treat(_AS_FUNCTIONS.add(prompt))
    if reply.calls:
        in_kind = "legacy_functions" in reply.answer.forms
        return honoured("calls", reply, calls=described(reply)) if in_kind else altered("answered_as_tools", reply)
    if has_call_markup(reply.text):
        return broken("call_as_text", reply, text=reply.text)
    return await why_not_called(trial, reply, without_tools(prompt))
