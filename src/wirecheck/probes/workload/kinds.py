"""Has each kind of tool that a workload offers called, inside the client's request, and sends its result back."""

from collections.abc import Awaitable
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, honoured, ignored, inconclusive
from wirecheck.probes.tools.kinds import call_of, judged_call, task_for, text_for
from wirecheck.probes.tools.kit import CALL_TOKENS
from wirecheck.probes.witness.arrival import JOINTS, gain
from wirecheck.probes.workload import texts
from wirecheck.probes.workload.client import ClientTrial, is_answer, without_tools
from wirecheck.probes.workload.conversation import SOME_TEXT, Conversation
from wirecheck.probes.workload.sketch import Body, declaration, slots_in
from wirecheck.probes.workload.tools import is_run_by_client, tools_in
from wirecheck.wire.apis.tool_kinds import FUNCTION, KINDS, ToolKind
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import Node, kind_of


def kind_for(node: Node, api: Api) -> ToolKind | None:
    """Returns a tool of ours that is like this one, and stands where it does. A plain function has its own step."""
    tool, name = as_dict(node.value), kind_of(node.value)
    if api is Api.ANTHROPIC:
        kind = KINDS.get(name.rpartition("_")[0]) if name.startswith(("bash_", "text_editor_")) else None
        # Each model takes only some versions of a tool, and the older editors have another name.
        own = "str_replace_editor" if "text_editor" in name and name < "text_editor_20250429" else kind and kind.name
        return kind and replace(kind, tool={"type": name, "name": own})
    if name == "custom" and kind_of(declaration(tool).get("format")) == "grammar":
        name = "grammar"
    if name not in ("function", "custom", "grammar") and not is_run_by_client(tool):
        return None
    kind = KINDS.get(name, FUNCTION)
    if kind is not FUNCTION and api not in kind.apis:
        return None
    if node.path.count("tools") > 1:
        kind = replace(kind, what=f"{kind.what} in a namespace", namespace="notes")
    if node.path[0] == "input":
        kind = replace(kind, what=f"{kind.what} in an item", in_item=True)
    return None if kind is FUNCTION else kind


def kinds_in(talk: Conversation) -> list[ToolKind]:
    found = (kind_for(node, talk.api) for node in tools_in(talk.request))
    return list({kind.what: kind for kind in found if kind}.values())


async def each_works(client: ClientTrial) -> Outcome:
    kinds = kinds_in(client.talk)
    outcomes = [await _works(client, kind) for kind in kinds]
    others = [
        replace(outcome, facts=outcome.facts | {"case": kind.what})
        for kind, outcome in zip(kinds, outcomes, strict=True)
        if outcome.verdict is not Verdict.HONOURED
    ]
    if others:
        return next((outcome for outcome in others if outcome.verdict.decided), others[0])
    shown = (outcome.deciding[0] for outcome in outcomes)
    untested = dict.fromkeys(thing for outcome in outcomes for thing in outcome.facts.get("not_tested", ()))
    return texts.not_testing(honoured("kinds_work", *shown, kinds=[kind.what for kind in kinds]), [*untested])


def _task(talk: Conversation, kind: ToolKind, text: str = "") -> Body:
    """Returns the request with the function for the task as its only tool, since a hosted one might be billed."""
    plain = MODES[talk.api].dialect.encode(Prompt((), limit=1, tools=(kind.function,)), "")["tools"]
    items = [item for item in talk.start(task_for(kind, text or text_for(kind))) if kind_of(item) != "additional_tools"]
    return talk.body(items, **talk.freely() | {"tools": plain}) | {talk.key: items}


async def _works(client: ClientTrial, kind: ToolKind) -> Outcome:
    talk, forcing = client.talk, dict[str, object]()

    def ask(text: str, *, unstreamed: bool = False, as_function: bool = False) -> Awaitable[Reply]:
        task = _task(talk, kind, text) | forcing
        sketch = task if as_function else kind.written(talk.api, task)
        return client.measured(sketch, CALL_TOKENS, streamed=False if unstreamed else None)

    first = reply = await ask(text_for(kind))
    if reply.reading.error:
        reply = await client.as_client(kind.written(talk.api, _task(talk, kind)))
    if not call_of(kind, reply):
        forcing["tool_choice"] = {"type": "any"} if talk.api is Api.ANTHROPIC else "required"
        reply = await ask(text_for(kind))
    if not (is_answer(reply) and (call := call_of(kind, reply))):
        return await _not_called(client, kind, first)
    client.trial.cite({reply.position: False})
    called = await judged_call(client.trial, kind, reply, call, ask)
    if called.verdict is not Verdict.HONOURED and called.reason != "lines_not_copied":
        return called
    outcome = await _round_arrives(client, kind, _task(talk, kind), reply)
    if called.verdict is Verdict.HONOURED:
        return outcome
    return texts.not_testing(outcome, ["whether line breaks and indents in a custom tool's input come back whole"])


async def _not_called(client: ClientTrial, kind: ToolKind, reply: Reply) -> Outcome:
    """Tells a tool that never arrived from a model that does not call it."""
    if await client.weights():
        task = _task(client.talk, kind)
        offered = await client.counted(kind.written(client.talk.api, task))
        without = await client.counted(without_tools(task))
        if (added := gain(offered, without, 0)) <= JOINTS:
            client.trial.cite({offered.position: False})
            return ignored("tool_dropped", offered, without, tokens=added)
    return inconclusive("tool_not_called", reply)


async def _round_arrives(client: ClientTrial, kind: ToolKind, asked: Body, reply: Reply) -> Outcome:
    talk, answer = client.talk, reply.to_send_back
    results = (Message("tool", SOME_TEXT, call_id=call.id) for call in answer.turn.calls)
    sent_back = Prompt((answer.verbatim or answer.turn, *results), limit=1)
    if not kind.input_field and (call := call_of(kind, reply)):
        sent_back = sent_back.reworded(call.arguments, SOME_TEXT)
    turns = MODES[talk.api].dialect.encode(sent_back, "")[talk.key]
    sketch = kind.written(talk.api, asked | {talk.key: [*asked[talk.key], *turns]})
    await client.as_client(sketch)
    last = (talk.key, len(sketch[talk.key]) - 1)
    slots = [slot for slot in slots_in(sketch, "text") if slot.path[:2] == last or "input" in slot.path[2:]]
    return await texts.arrive(client, sketch, slots, any_will_do=True)
