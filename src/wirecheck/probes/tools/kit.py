"""The tools that probes offer, and the prompts that are known to make this model call them."""

import re
from dataclasses import dataclass

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, broken, ignored, inconclusive
from wirecheck.experiment.prompts import HELLO, to_copy, user
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.experiment.uses import Use, after, in_question
from wirecheck.probes.witness.counting import SLACK, gain, recalls
from wirecheck.wire.answer import Finish
from wirecheck.wire.apis.responses.dialect import needs_storing
from wirecheck.wire.prompt import Prompt, Tool

CALL_TOKENS = 128
"""Claude's calls take 55 to 66 tokens, and 80 or more after a few words."""

# Markers that chat templates wrap calls in, or a bare call as JSON.
_CALL_MARKUP = re.compile(
    r"<[|｜]?/?(?:tool|function|python_tag)[^<>]{0,40}>|\[TOOL_CALLS\]|\"name\"\s*:.{0,80}\"(?:arguments|parameters)\"\s*:",
    re.IGNORECASE | re.DOTALL,
)


def simple_tool(name: str, description: str, argument: str) -> Tool:
    """The schema has no keyword beyond those that every server accepts."""
    return Tool(
        name, description, {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    )


WEATHER = simple_tool("get_weather", "Get the weather in a city", "city")
PRICE = simple_tool("find_price", "Find the price of an item", "item")
ROOM = simple_tool("book_room", "Book a room", "hotel")
THREE_TOOLS = (WEATHER, ROOM, PRICE)
INVITATIONS = (
    ("What is the weather in Paris?", WEATHER),
    ("Find the price of Butter.", PRICE),
    ("Call get_weather for the city Oslo.", WEATHER),
)
_DOUBLE_INVITATIONS = (
    ("Find the price of Milk and of Bread.", PRICE),
    ("Find the weather of Paris and of Rome.", WEATHER),
    ("Find the price of milk and of bread.", PRICE),
    ("Call get_weather twice, in one turn: for Oslo and for Cairo.", WEATHER),
)
LIST_FILES = Tool("list_files", "List the files", {"type": "object", "properties": {}})
LIKE_MARKERS = "So a < b, <tool, [TOOL and {c} end in <"
COPIES_DIFFER = ("responses.deltas_differ", "responses.output_differs")
"""A Responses stream holds its text three times. Which copy a client reads is known from these findings."""


@dataclass(frozen=True)
class Dictation:
    """A request for certain words, where a tool is offered."""

    template: str
    tool: Tool
    calls: bool = False
    """It asks for a call of the tool too."""

    def asking(self, text: str) -> str:
        if not text and "{}" in self.template:
            return f"{self.tool.description}." if self.calls else HELLO
        return self.template.format(text)

    def prompt(self, trial: Trial) -> Prompt:
        return trial.prompt(self.asking(LIKE_MARKERS), CALL_TOKENS, tools=(self.tool,))


WITH_TOOLS = Dictation(to_copy("{}"), WEATHER)
BEFORE_CALL = Dictation('First say "{}" and, in the same turn, list the files.', LIST_FILES, calls=True)


def without_tools(prompt: Prompt) -> Prompt:
    return prompt.but(tools=(), tool_choice=None, forced_tool=None, parallel_calls=None) if prompt.tools else prompt


OFFERED = Use("tools", lambda prompt: prompt.but(tools=prompt.tools or (WEATHER,)), without_tools)
INVITED = after(in_question(lambda _: user(INVITATIONS[0][0])), OFFERED)


@dataclass(frozen=True)
class KnownCall:
    reply: Reply

    @property
    def prompt(self) -> Prompt:
        return self.reply.prompt

    @property
    def forced(self) -> bool:
        return bool(self.prompt.tool_choice or self.prompt.forced_tool)


def has_call_markup(text: str) -> bool:
    return _CALL_MARKUP.search(text) is not None


def has_whole_calls(reply: Reply, fewest: int = 1) -> bool:
    return len(reply.calls) >= fewest and not reply.ran_out


def described(reply: Reply) -> list[str]:
    return [f"{call.name}({call.arguments[:100]})" for call in reply.calls[:4]]


def same_calls(first: Reply, second: Reply) -> bool:
    return [(call.name, call.parsed) for call in first.calls] == [(call.name, call.parsed) for call in second.calls]


def unusable(reply: Reply) -> Outcome | None:
    """What would stop an application from running the reply's calls and answering them."""
    offered = [tool.name for tool in reply.prompt.tools]
    for call in reply.calls:
        # A model may make a name up, but it does not decorate the right one.
        if call.name not in offered and any(name in call.name for name in offered):
            return broken("call_name_changed", reply, name=call.name)
        if not (call.id and call.name):
            return broken("call_lacks", reply, what="name" if call.id else "id")
        if call.parsed is None:
            return broken("arguments_not_object", reply, text=call.arguments)
    return broken("call_ids_equal", reply) if len({call.id for call in reply.calls}) < len(reply.calls) else None


@prerequisite("tools.call")
async def accepts_tools(trial: Trial) -> Reply:
    return await _offer(trial, *INVITATIONS[0])


async def _offer(trial: Trial, ask: str, tool: Tool, limit: int = CALL_TOKENS) -> Reply:
    offer, control = trial.prompt(ask, limit, tools=(tool,)), trial.prompt(ask, limit)
    reply = await trial.treat(offer, control=control)
    if reply.calls and needs_storing(reply.reading):
        return await trial.treat(trial.stored(offer), control=control)
    return reply


@prerequisite("tools.call")
async def a_call(trial: Trial) -> KnownCall:
    """Invite a call in several ways, and then force one."""
    replies = []
    for ask, tool in INVITATIONS:
        replies.append(await _offer(trial, ask, tool))
        if has_whole_calls(replies[-1]):
            return _usable(replies[-1])
    first = replies[0].prompt
    for forcing in (first.but(tool_choice="required"), first.but(forced_tool=WEATHER.name)):
        if has_whole_calls(forced := await trial.ask(forcing)) and not forced.failure:
            return _usable(forced)
    if as_text := next((reply for reply in replies if has_call_markup(reply.text)), None):
        raise Concluded(broken("call_as_text", as_text, text=as_text.text))
    if all(reply.first.finish is Finish.CALLS and not reply.calls for reply in replies):
        raise Concluded(broken("finish_without_call", replies[0]))
    outcome = await why_not_called(trial, replies[0], without_tools(first))
    raise Concluded(outcome if outcome.verdict.decided else await lost_in_stream(trial, replies[0]) or outcome)


def _usable(reply: Reply) -> KnownCall:
    if problem := unusable(reply):
        raise Concluded(problem)
    return KnownCall(reply)


async def why_not_called(trial: Trial, reply: Reply, without: Prompt) -> Outcome:
    """Tells a tool that never arrived from a model that does not call it."""
    extra, plain = await gain(trial, reply, without)
    if extra is not None and extra <= SLACK:
        return ignored("tool_dropped", reply, plain, tokens=extra)
    if extra is None and await recalls(trial) and (plain := await trial.control(without)).text == reply.text:
        return ignored("tool_changes_nothing", reply, plain)
    return inconclusive("tool_not_called", reply)


async def copies_differ(trial: Trial, reply: Reply) -> Outcome | None:
    """Returns a verdict where the copies in a Responses stream differ here, and not for a plain text or call."""
    for found in (each for each in reply.findings if each.id in COPIES_DIFFER):
        usual = [await trial.control(trial.baseline), (await trial.needs(a_call)).reply]
        if all(each.id != found.id for control in usual for each in control.findings):
            return broken("breaks_rule", reply, rule=found.id, finding=found.summary)
    return None


async def lost_in_stream(trial: Trial, reply: Reply) -> Outcome | None:
    """Returns a verdict where a stream has fewer calls than the same prompt gives unstreamed, each time."""
    for sample in range(3 if trial.mode.streamed else 0):
        whole = await trial.plainest.ask(reply.prompt, sample, control=True)
        reply = await trial.observe(reply.prompt, sample, exclusive=sample > 0)
        if whole.failure or not has_whole_calls(whole, len(reply.calls) + 1) or reply.ran_out:
            break
        if sample == 2:
            return broken("calls_lost_in_stream", reply, whole, streamed=len(reply.calls), unstreamed=len(whole.calls))
    return None


@prerequisite("tools.parallel")
async def two_calls(trial: Trial) -> KnownCall:
    """A prompt that makes the model call twice in one turn."""
    single = (await trial.needs(a_call)).reply
    for ask, tool in _DOUBLE_INVITATIONS:
        reply = await _offer(trial, ask, tool, 2 * CALL_TOKENS)
        if has_whole_calls(reply, 2):
            return _usable(reply)
        if lost := await lost_in_stream(trial, reply):
            raise Concluded(lost)
        spent, usual = reply.usage.output_tokens or 0, single.usage.output_tokens
        is_whole_output = len(reply.calls) == 1 and not reply.first.text and not trial.calibration.thinking
        if is_whole_output and usual and spent >= 1.8 * usual and len(reply.calls[0].arguments) < 30:
            raise Concluded(ignored("second_call_dropped", reply, single, tokens=spent, usual=usual))
    raise Concluded(inconclusive("never_two_calls", reply))
