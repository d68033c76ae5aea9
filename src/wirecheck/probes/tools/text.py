"""Whether text passes a server's parser of tool calls whole, wherever it stands.

Such a parser holds back what may be the start of a marker, and may never let it go. So the text is full of such
starts, and ends in one.
"""

from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, Tier, feature, outcome_of, working
from wirecheck.experiment.outcome import Outcome, broken, honoured, lacking, skipped
from wirecheck.experiment.prompts import FILLER, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes.tools.kit import (
    BEFORE_CALL,
    CALL_TOKENS,
    LIKE_MARKERS,
    LIST_FILES,
    WEATHER,
    WITH_TOOLS,
    Dictation,
    a_call,
    copies_differ,
    has_call_markup,
    lost_in_stream,
)
from wirecheck.probes.tools.rounds import round_trip, with_round, working_form
from wirecheck.probes.witness.returning import differs_by_mode, shorter_than_written
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict

_AFTER_CALL = Dictation('List the files. Then say "{}"', LIST_FILES, calls=True)
_AFTER_RESULT = Dictation("Get the weather in Paris, and repeat the result exactly.", WEATHER)


class _Context(NamedTuple):
    what: str
    dictation: Dictation
    text: str = LIKE_MARKERS

    def add(self, prompt: Prompt, text: str | None = None) -> Prompt:
        text = self.text if text is None else text
        prompt = prompt.but(messages=(user(self.dictation.asking(text)),), tools=(self.dictation.tool,))
        return with_round(text or FILLER)(prompt) if self.dictation is _AFTER_RESULT else prompt

    def remove(self, prompt: Prompt) -> Prompt:
        is_ours = [each.text for each in prompt.messages] == [each.text for each in self.add(prompt).messages]
        return self.add(prompt, "").but(tools=prompt.tools) if is_ours and prompt.tools else prompt

    @property
    def use(self) -> Use:
        return Use(self.what, self.add, self.remove, lambda answer: self.text in answer.turn.text)


_USUAL = {
    "offered": _Context("text where tools are offered", WITH_TOOLS),
    "before_call": _Context("text before a call", BEFORE_CALL),
}
_RARE = {
    "after_call": _Context("text after a call", _AFTER_CALL),
    "after_result": _Context("text after a tool's result", _AFTER_RESULT),
    "bracket": _Context("text that starts and ends with [", WITH_TOOLS, "[1] is a note, and so is ["),
    "brace": _Context("text that starts and ends with {", WITH_TOOLS, "{a} is a set, and so is {"),
    "backtick": _Context("text that ends in backticks", WITH_TOOLS, "So ``` is a fence, and this is not: ``"),
}
_IMPACT = "The user sees an agent's text with a part missing, and the same incomplete text goes into the history."
_REMEDY = "Use the mode in which the text is whole."
_FIX = (
    "Send the text that the parser has buffered as soon as it cannot be a call marker, a call starts, or the reply "
    "ends."
)


@feature(
    "tools.text",
    "Does text arrive whole when tools are offered, and before a call?",
    {name: context.use for name, context in _USUAL.items()},
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
)
async def text(trial: Trial) -> Outcome:
    """Ask the model to copy a text with many strings that look like the start of a call marker.

    If the text is incomplete, the server is at fault only if streamed and unstreamed replies differ each time, or if
    the token count shows that the model wrote more.
    """
    return await _whole(trial, _USUAL[trial.part])


@feature(
    "tools.text_elsewhere",
    "Does text arrive whole after a call, after a result, and where it starts like a call?",
    {name: context.use for name, context in _RARE.items()},
    impact=_IMPACT,
    remedy=_REMEDY,
    fix=_FIX,
    needs=(a_call,),
    tier=Tier.DEEP,
    likely=Spend(7, 440, 110),
)
async def text_elsewhere(trial: Trial) -> Outcome:
    """As for tools.text, in less common positions.

    Many models write nothing after a call, so that part is often undecided.
    """
    context = _RARE[trial.part]
    if context.dictation is _AFTER_RESULT:
        await trial.needs(working(round_trip))
    outcome = await _whole(trial, context)
    if outcome.verdict.decided and outcome.verdict is not Verdict.HONOURED:
        usual = await outcome_of(text, trial, "before_call" if context.dictation.calls else "offered")
        if usual.verdict is outcome.verdict:
            raise lacking(text.id, *usual.deciding)
    return outcome


async def _whole(trial: Trial, context: _Context) -> Outcome:
    async def dictating(words: str) -> Prompt:
        prompt = context.add(trial.prompt("", CALL_TOKENS), words)
        return (await trial.needs(working_form))(prompt) if context.dictation is _AFTER_RESULT else prompt

    def is_whole(reply: Reply) -> bool:
        return reply.text.strip() == context.text and bool(reply.calls) == context.dictation.calls

    reply = await trial.treat(await dictating(context.text), control=await dictating(""))
    if damaged := await copies_differ(trial, reply):
        return damaged
    if is_whole(reply):
        return honoured("text_survives", reply, text=context.text)
    if context.dictation.calls and not reply.calls:
        if has_call_markup(reply.text.partition(context.text)[2]) and not reply.ran_out:
            return broken("call_as_text", reply, text=reply.text)
        if lost := await lost_in_stream(trial, reply):
            return lost
    if differs := await differs_by_mode(trial, reply, context.text):
        return differs
    if context.text in reply.text and bool(reply.calls) == context.dictation.calls:
        return honoured("text_survives", reply, text=context.text)
    if shorter := await shorter_than_written(trial, reply, context.text, dictating):
        return shorter
    # A model that takes no dictation may still say something of its own before a call.
    known = await trial.needs(a_call)
    if context.dictation is BEFORE_CALL and (differs := await differs_by_mode(trial, known.reply)):
        return differs
    return skipped("needs_dictation", reply, what=context.what)
