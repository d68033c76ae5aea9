"""Gets the model to call a tool inside a client's request, and judges the calls that come."""

import json
import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, broken, honoured, inconclusive
from wirecheck.probes.tools.kit import CALL_TOKENS, WEATHER, a_call, described, has_call_markup, two_calls
from wirecheck.probes.workload.client import ClientTrial, is_answer
from wirecheck.probes.workload.conversation import LONG_NAME, Conversation
from wirecheck.probes.workload.sketch import Body, declaration, is_function, schema_key
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.toolcalls import tool_call
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import kind_of

TWO_CITIES = "What is the weather in Paris and in Rome?"
MADE_UP = [
    tool_call(f"call_00000{n}", WEATHER.name, json.dumps({"city": city})) for n, city in enumerate(("Paris", "Rome"))
]
_LIMIT = 2 * CALL_TOKENS


class Round(NamedTuple):
    items: list[Body]
    tools: list[Body]
    reply: Reply

    def body(self, talk: Conversation) -> Body:
        return talk.body(self.items, **talk.freely(keep_schema=True) | {"tools": self.tools})

    @property
    def called(self) -> bool:
        cut = self.reply.ran_out and any(call.parsed is None for call in self.reply.calls)
        return is_answer(self.reply) and bool(self.reply.calls) and not cut

    @property
    def usable(self) -> bool:
        return self.called and not _flaw(self.reply, self.tools)


def _flaw(reply: Reply, tools: list[Body]) -> Outcome | None:
    """What no client survives. Ids, indexes and empty arguments are left to the rules."""
    offered = [name for tool in tools if (name := as_str(declaration(tool).get("name")))]
    for call in reply.calls:
        if not call.name:
            return broken("call_lacks", reply, what="name")
        # A model may make a name up, but it does not decorate the right one.
        if call.name not in offered and any(_is_changed(call.name, name) for name in offered):
            return broken("call_name_changed", reply, name=call.name)
        if call.parsed is None and call.arguments and call.type == "function":
            return broken("arguments_not_object", reply, text=call.arguments)
    return None


def _is_changed(called: str, offered: str) -> bool:
    is_decorated = "_" in offered and offered in called
    is_cut = len(called) >= LONG_NAME and offered.startswith(called)
    return is_decorated or is_cut or called in (offered.lower(), re.sub(r"\W", "_", offered))


async def _invitations(client: ClientTrial) -> AsyncIterator[Round]:
    """As the client asks; then greedy; then, for a weak model, in words known to work, with fewer tools, and at last
    without the instructions."""
    talk, trial = client.talk, client.trial

    async def greedy(items: list[Body], tools: list[Body], **fields: object) -> Round:
        body = talk.body(items, **talk.freely(keep_schema=True) | {"tools": tools} | fields)
        return Round(items, tools, await client.measured(body, _LIMIT))

    yield await greedy(talk.start(TWO_CITIES), talk.offering())
    if known := await trial.has(a_call):
        ask, hosted = known.prompt.messages[-1].text, [tool for tool in talk.tools if "name" not in declaration(tool)]
        tools = [talk.declared(known.prompt.tools[0]), *hosted]
        forcing = {key: value for key, value in trial.call(known.prompt).fields.items() if key == "tool_choice"}
        yield await greedy(talk.start(ask), tools, **forcing)
        yield await greedy(talk.asking([], ask), tools, instructions=None, system=None, **forcing)


async def invited(client: ClientTrial) -> Round:
    """The first try that gives calls, or else the last. One sampled reply accuses nobody."""
    talk = client.talk
    items, tools = talk.start(TWO_CITIES), talk.offering()
    body = talk.body(items, **talk.freely(keep_schema=True) | {"tools": tools})
    found = Round(items, tools, await client.trial.ask(client.call(body), control=True))
    schema = as_dict(declaration(tools[-1]).get(schema_key(tools[-1])))
    if found.usable and not any(schema_errors(schema, call.parsed) for call in found.reply.calls):
        return found
    async for found in _invitations(client):
        if found.called:
            break
    return found


async def judged(client: ClientTrial) -> Outcome:
    talk, trial, found = client.talk, client.trial, await invited(client)
    reply = found.reply
    if not is_answer(reply):
        await client.as_client(found.body(talk))
    trial.cite({reply.position: False})
    if found.called and (flaw := _flaw(reply, found.tools)):
        return await _with_its_cause(client, found, flaw)
    wanted = 1 if reply.prompt.parallel_calls is False else 2
    if len(reply.calls) < wanted and (lost := await _lost(client, found)):
        return lost
    if not found.called:
        return inconclusive("tool_not_called", reply)
    if reply.prompt.forced_tool or reply.prompt.tool_choice == "required":
        return inconclusive("calls_only_when_forced", reply)
    return honoured("calls", reply, calls=described(reply))


async def _lost(client: ClientTrial, found: Round) -> Outcome | None:
    """Tells calls that the server lost from calls that the model did not make."""
    body = found.body(client.talk)
    ours, unstreamed = [await client.measured(body, _LIMIT, streamed=way) for way in (None, False)]
    as_many_tokens = ours.usage.output_tokens in (None, unstreamed.usage.output_tokens) or not ours.calls
    if is_answer(unstreamed) and len(unstreamed.calls) > len(ours.calls) and as_many_tokens and not ours.ran_out:
        return broken(
            "calls_lost_in_stream", ours, unstreamed, streamed=len(ours.calls), unstreamed=len(unstreamed.calls)
        )
    try:
        await client.trial.shared((two_calls if found.called else a_call).fixture, control=True)
    except Concluded as failed:
        if failed.outcome.verdict is Verdict.IGNORED or (not found.called and has_call_markup(ours.text)):
            return failed.outcome if failed.outcome.verdict.decided else None
    return None


async def _with_its_cause(client: ClientTrial, found: Round, flaw: Outcome) -> Outcome:
    """Names the kind of tool without which the calls are sound."""
    for kind in sorted({kind_of(tool) for tool in found.tools if not is_function(tool)}):
        fewer = found._replace(tools=[tool for tool in found.tools if kind_of(tool) != kind])
        forcing = {key: value for key, value in found.reply.reading.request.items() if key == "tool_choice"}
        control = await client.measured(fewer.body(client.talk) | forcing, _LIMIT)
        if fewer._replace(reply=control).usable:
            problem = "has no name" if flaw.reason == "call_lacks" else "cannot be run"
            return broken("call_spoiled_by_tool", found.reply, control, problem=problem, tool_types=[kind])
    return flaw


async def second_round(client: ClientTrial, found: Round) -> None:
    """Another round after the first, with a tool that takes no arguments if the client has one. Ends in a verdict
    only if that fails."""
    talk = client.talk
    name = talk.tool_without_arguments
    found = found._replace(items=talk.asking(found.items, f"Call {name} now." if name else "And the weather in Oslo?"))
    found = found._replace(reply=await client.as_client(found.body(talk)))
    if found.usable:
        await client.as_client(
            found._replace(items=talk.after_calls(found.items, found.reply, found.reply.calls)).body(talk)
        )
