"""A model that thinks aloud, behind a server that mislays part of what it writes."""

from wirecheck.mock.call import MockCall, Stage
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import at, on_job, thinks
from wirecheck.mock.model.job import Job


@at(Stage.OUTCOME)
def _leaves_calls_in_reasoning(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if choice.calls and not choice.cut and not call.body.get("stream") and call.random.randrange(5) == 0:
            markup = (f'<tool_call>{{"name":"{c.name}","arguments":{c.arguments}}}</tool_call>' for c in choice.calls)
            choice.reasoning, choice.calls = [*choice.reasoning, *markup], []


@at(Stage.OUTCOME)
def _leaves_text_in_reasoning(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if not (call.job.tools or choice.cut) and call.random.randrange(11) == 0:
            choice.reasoning, choice.pieces = [*choice.reasoning, choice.text], []


@on_job
def _drops_reasoning(job: Job) -> None:
    for turn in job.turns:
        turn.reasoning = ""


declaring("tools")(
    "tool-call-left-in-reasoning",
    "One unstreamed call in five stays in the reasoning, as markup.",
    thinks(aloud=True),
    _leaves_calls_in_reasoning,
)
declaring("tools")(
    "reasoning-sent-back-is-dropped",
    "Sends reasoning_content, and does not pass it to the model when it comes back with a call.",
    thinks(aloud=True),
    _drops_reasoning,
)
declaring("endpoint")(
    "answer-stuck-in-reasoning",
    "One finished answer in eleven, without tools, is all in the reasoning.",
    thinks(aloud=True),
    _leaves_text_in_reasoning,
)
