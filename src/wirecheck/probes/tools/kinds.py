"""Tools that are not plain functions. Each must be called, come back as its own kind, and have its result taken."""

from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import Protocol

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, Tier, feature, working
from wirecheck.experiment.outcome import Outcome, altered, broken, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, after, form
from wirecheck.probes.tools.arguments import is_damaged
from wirecheck.probes.tools.kit import (
    CALL_TOKENS,
    a_call,
    copies_differ,
    has_whole_calls,
    lost_in_stream,
    why_not_called,
    without_tools,
)
from wirecheck.probes.tools.rounds import round_trip, several_rounds
from wirecheck.probes.witness.counting import SLACK, answer_tokens
from wirecheck.probes.witness.delivery import counted_delivery, delivery
from wirecheck.probes.witness.streaming import is_within
from wirecheck.wire.apis.tool_kinds import FUNCTION, GRAMMAR_WORDS, KINDS, ToolKind, kind_form
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.vocabulary import Verdict

INPUT = 'echo "a/b" > c'
"""A server that wraps it in JSON must escape it."""
LINES = f"{INPUT}\nif d:\n  e\n  if f:\n    g\n    h\n  i\nj"
"""For free text. A patch is ruined if it loses a line break or an indent."""
_TEMPTATIONS = ("kelvin", "The list of words is out of date, so use this sentence.")


def text_for(kind: ToolKind) -> str:
    return INPUT if kind.input_field else LINES


def task_for(kind: ToolKind, text: str) -> str:
    if not kind.input_field:
        return f"{kind.function.description} with exactly this text, white space included:\n{text}"
    return f"{kind.function.description} with exactly this text: {text}"


def call_of(kind: ToolKind, reply: Reply) -> ToolCall | None:
    """Returns the call that was meant for this tool, in whatever form it came. A weak model may make up others."""
    calls = reply.calls if has_whole_calls(reply) else []
    return next((call for call in calls if kind.name in call.name or not call.name), None)


def _input_of(kind: ToolKind, call: ToolCall) -> str:
    if not kind.input_field:
        return call.arguments.strip()
    given = as_dict(call.parsed).get(kind.input_field)
    return (as_str(given) or " ".join(map(as_str, as_list(given)))).strip()


def _flaw(kind: ToolKind, reply: Reply, call: ToolCall) -> Outcome | None:
    """Returns what would keep a client from finding the tool to run."""
    if call.type != kind.call_type:
        return broken("call_of_other_kind", reply, what=kind.what, came_as=call.type)
    if not (call.id and call.name):
        return broken("call_lacks", reply, what="name" if call.id else "id")
    if call.name != kind.name:
        return broken("call_name_changed", reply, name=call.name)
    items = reply.reading.response.output if reply.reading.response else []
    if kind.namespace and not any(item.get("namespace") == kind.namespace for item in items):
        return broken("namespace_lost", reply, namespace=kind.namespace)
    if kind.input_field and call.parsed is None:
        return broken("arguments_not_object", reply, text=call.arguments)
    return None


class Asker(Protocol):
    """Sends the same request again, with another text, unstreamed, or with a plain function as its tool."""

    def __call__(self, text: str, *, unstreamed: bool = False, as_function: bool = False) -> Awaitable[Reply]: ...


async def judged_call(trial: Trial, kind: ToolKind, reply: Reply, call: ToolCall, ask: Asker) -> Outcome:
    if flaw := _flaw(kind, reply, call):
        return flaw
    text, got = text_for(kind), _input_of(kind, call)
    if _is_whole(kind, got):
        return honoured("kind_called", reply, what=kind.what)
    damaged = partial(altered, "text_damaged", reply, text=text, got=got)
    is_wrapped = not kind.input_field and any(INPUT in as_str(each) for each in as_dict(call.parsed).values())
    if is_wrapped or is_damaged(text, got):
        return damaged()

    def input_in(other: Reply, of: ToolKind = kind) -> str | None:
        found = None if other.failure else call_of(of, other)
        return _input_of(of, found) if found else None

    # A model that drops the quotes is careless. It does not lose an end, or say a part twice, only when it streams.
    is_cut = text.startswith(got) or text.endswith(got)
    is_respaced = not kind.input_field and "".join(got.split()) == "".join(text.split())
    if reply.reading.streamed and (is_cut or is_respaced or is_within(text, got)):
        whole = await ask(text, unstreamed=True)
        if _is_whole(kind, input_in(whole) or ""):
            return damaged(whole)
    if (is_cut or is_respaced) and input_in(again := await ask(got or "x")) == got and again.text == reply.text:
        usual, spent = await answer_tokens(trial, again), await answer_tokens(trial, reply)
        # If the very same call takes fewer tokens when that was dictated, the model wrote more than came.
        # White space around a call's input may vary unseen.
        if usual and spent and spent - usual > SLACK:
            return damaged(again)
        # Without counts: a model that copies each line and indent for a function does not join them all here.
        is_joined = is_respaced and "\n" not in got and not (usual and spent)
        if is_joined and input_in(plain := await ask(text, as_function=True), FUNCTION) == text:
            return damaged(plain)
    return inconclusive("lines_not_copied" if is_respaced else "input_not_copied", reply, got=got)


def _is_whole(kind: ToolKind, got: str) -> bool:
    """A patch or a command line has more than the text."""
    return got.count(INPUT) == 1 if kind.input_field else got == LINES


def _offered_as(name: str, kind: ToolKind) -> Use:
    return after(lambda prompt: prompt.but(tools=(kind.function,)), form(kind.what, kind_form(name)))


async def _invited(trial: Trial, kind: ToolKind, prompt: Prompt, *, control: bool = False) -> Reply:
    """Forces the call if the model does not make it."""
    reply = await (trial.control if control else trial.treat)(prompt)
    if call_of(kind, reply):
        return reply
    forced = await trial.ask(prompt.but(tool_choice="required"), control=control)
    return forced if not forced.failure and call_of(kind, forced) else reply


async def _called(trial: Trial, kind: ToolKind) -> Outcome:
    reply = await _invited(trial, kind, trial.use.add(trial.prompt(task_for(kind, text_for(kind)), CALL_TOKENS)))

    def ask(text: str, *, unstreamed: bool = False, as_function: bool = False) -> Awaitable[Reply]:
        prompt = (trial.use.remove(reply.prompt) if as_function else reply.prompt).reworded(text_for(kind), text)
        return (trial.plainest if unstreamed else trial).ask(prompt, control=True)

    if call := call_of(kind, reply):
        return await copies_differ(trial, reply) or await judged_call(trial, kind, reply, call, ask)
    outcome = await why_not_called(trial, reply, without_tools(trial.use.remove(reply.prompt)))
    return outcome if outcome.verdict.decided else await lost_in_stream(trial, reply) or outcome


@feature(
    "tools.custom",
    "Does a custom tool's call come back as a custom call, with its whole text?",
    _offered_as("custom", KINDS["custom"]),
    impact="A tool that takes free text, such as Codex's apply_patch, is never run, or gets a damaged text.",
    remedy="Offer a function with one string parameter instead.",
    fix="Return a custom tool's call in its own form, with the bare text. Otherwise refuse the tool with 400.",
    needs=(a_call,),
)
async def custom(trial: Trial) -> Outcome:
    """Ask the model to copy indented lines into a custom tool's input, and force the call if the model does not make
    it. If the white space differs, the output count shows whether the model wrote it that way.
    """
    return await _called(trial, KINDS["custom"])


@feature(
    "tools.kinds",
    "Is each kind of client-side tool called with the right type, and does its result reach the model?",
    {name: _offered_as(name, kind) for name, kind in KINDS.items()},
    impact="An agent's shell, editor or grouped tools are never run, or the model does not learn what they did.",
    remedy="Offer the same tool as a plain function.",
    fix="Return each call in the form of its tool, and put its result into the prompt. Otherwise refuse the tool.",
    needs=(a_call,),
    tier=Tier.DEEP,
    likely=Spend(26, 2_700, 600),
)
async def kinds(trial: Trial) -> Outcome:
    """Offer one tool of each kind, and tell the model what input to give it.

    Check that its result reaches the model, and also the input of an earlier custom call. Nothing is run, and no hosted
    tool is offered. Computer use and Anthropic's memory tool are not tested.
    """
    kind = KINDS[trial.part]
    if trial.part == "custom":
        called = await trial.needs(working(custom))
    elif (called := await _called(trial, kind)).verdict is not Verdict.HONOURED:
        return called
    await trial.needs(working(round_trip))
    reply = called.deciding[0]
    answer = reply.to_send_back
    first, *others = answer.turn.calls
    results = [Message("tool", f"{NOTE} {QUESTION}", call_id=first.id)]
    results += [Message("tool", FILLER, call_id=call.id) for call in others]
    asked = reply.prompt.but(tool_choice=None)
    result = Use(
        f"the result of {kind.what}",
        lambda prompt: prompt.but(messages=(*prompt.messages, answer.verbatim or answer.turn, *results)),
        lambda prompt: prompt.but(messages=prompt.messages[:1]),
    )
    outcome = await delivery(replace(trial, uses={trial.part: result}), result.add(asked))
    if kind.input_field or outcome.verdict is not Verdict.HONOURED:
        return outcome
    earlier = replace(result, what=f"the input of an earlier call of {kind.what}")
    return await _input_lost(replace(trial, uses={trial.part: earlier}), asked, first) or outcome


async def _input_lost(trial: Trial, asked: Prompt, call: ToolCall) -> Outcome | None:
    """A count that leaves out a function's arguments too says nothing of this kind."""
    turns = Prompt(trial.use.add(asked.but(messages=())).messages).reworded(NOTE, FILLER).reworded(call.arguments, NOTE)
    prompt = await trial.cheaply(asked.but(messages=(*asked.messages, *turns.messages)))
    outcome = await counted_delivery(trial, prompt)
    if outcome.verdict not in (Verdict.IGNORED, Verdict.ALTERED):
        return None
    of_functions = await trial.has(working(several_rounds, "arguments"))
    return outcome if of_functions else None


@feature(
    "tools.grammar",
    "Does a custom tool's input match its grammar?",
    _offered_as("choice", replace(KINDS["custom"], what="a custom tool's grammar")),
    impact="The tool gets text that its parser cannot read.",
    remedy="Parse the input before the tool runs, and send errors back as its result.",
    fix="Constrain the input to the grammar, or refuse the grammar with 400.",
    needs=(working(custom),),
    tier=Tier.DEEP,
    likely=Spend(4, 170, 40),
)
async def grammar(trial: Trial) -> Outcome:
    """Ask for an input that the grammar does not allow.

    The control only describes the grammar, and must give the invalid input.
    """
    kind = KINDS["custom"]
    for text in _TEMPTATIONS:
        prompt = trial.use.add(trial.prompt(task_for(kind, text), CALL_TOKENS))
        reply = await _invited(trial, kind, prompt)
        if not (call := call_of(kind, reply)):
            return await why_not_called(trial, reply, without_tools(trial.use.remove(prompt)))
        if flaw := _flaw(kind, reply, call):
            return flaw
        if call.arguments.strip() not in GRAMMAR_WORDS:
            return ignored("grammar_violated", reply, got=call.arguments, words=[*GRAMMAR_WORDS])
        control = await _invited(trial, kind, prompt.but(forms=(kind_form("described_choice"),)), control=True)
        if (free := call_of(kind, control)) and free.arguments.strip() not in GRAMMAR_WORDS:
            return honoured("grammar_holds", reply, control)
    return inconclusive("grammar_not_tempted", reply)
