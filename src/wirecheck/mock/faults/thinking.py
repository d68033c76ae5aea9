"""The ways in which hosted models think, and what their servers make of it. They can be combined."""

from collections.abc import Callable
from dataclasses import replace

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.call import Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import GENERATING, RESPONSES, at, drops, each, fails, on_job, thinks, when
from wirecheck.mock.model.job import Job, Sampled, Sampling, TextPiece
from wirecheck.mock.model.skills import last_request
from wirecheck.mock.model.tokenizer import encode
from wirecheck.wire.jsontext import as_dict

personality = declaring("endpoint", "personality")

_BY_EFFORT = {"none": 0, "minimal": 0.05, "low": 0.3, "medium": 1, "high": 2.5, "xhigh": 4, "max": 6}
_SWITCHES: dict[str, Callable[[object], object]] = {
    "enable_thinking": lambda value: value,
    "chat_template_kwargs": lambda value: as_dict(value).get("enable_thinking"),
    "thinking": lambda value: {"enabled": True, "disabled": False}.get(str(as_dict(value).get("type"))),
    "reasoning": lambda value: as_dict(value).get("enabled"),
}


def _is_thinking(call: MockCall) -> bool:
    return call.job.reasoning_tokens > 0


@at(Stage.REQUEST)
def _takes_switches(call: MockCall) -> None:
    for name in _SWITCHES:
        call.body.pop(name, None)


@personality(
    "thinking-switches", "Obeys each vendor's switch for thinking, in chat, if the model can think.", _takes_switches
)
@at(Stage.JOB)
def _(call: MockCall) -> None:
    for name, state_of in _SWITCHES.items():
        if (state := state_of(call.sent.get(name))) is not None:
            call.job.effort, call.job.reasons = (call.job.effort or "medium") if state else "none", True


@personality("thinks-on-request", "Thinks only when it is given an effort, and then accepts no temperature but 1.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    call.job.effort = call.job.effort or "none"
    if call.job.effort != "none" and call.job.sampling.temperature != 1:
        raise Refusal("With an effort, only the default 'temperature' works.", "temperature", "unsupported_value")
    thinks().run(call)


@personality("thinks-at-length", "Thinks for 100 to 600 tokens at the default effort, and differently each time.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    call.job.reasons = True
    call.job.reasoning_tokens = round(call.random.randint(100, 600) * _BY_EFFORT[call.job.effort or "medium"])


@personality("thinks-on-and-on", "One time in twenty, thinks for 1,100 tokens more.", thinks())
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    if _is_thinking(call) and call.random.randrange(20) == 0:
        call.job.reasoning_tokens += 1_100


personality("thinks-aloud", "Sends its thinking as reasoning_content.", thinks(aloud=True))


@personality("thinks-in-tags", "Puts its thinking at the start of the content, between tags, in chat.", thinks())
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in (choice for choice in call.outcome.choices if choice.reasoning):
        thought = ["<think>", *choice.reasoning]
        if choice.pieces or choice.calls or not choice.cut:
            thought.append("</think>\n\n")
        choice.pieces, choice.reasoning = [*map(TextPiece, thought), *choice.pieces], []


@personality("thinking-unbounded", "The limit applies to the answer, and not to the thinking.", thinks())
@on_job
def _(job: Job) -> None:
    job.limit = job.limit and job.limit + job.reasoning_tokens


@personality("thinking-only-in-total", "In chat, its thinking is counted in total_tokens and nowhere else.", thinks())
@each(parts.usages)
def _(counts: Json) -> None:
    counts["completion_tokens"] -= as_dict(counts.pop("completion_tokens_details", None)).get("reasoning_tokens", 0)


@personality("thinking-count-estimated", "Its count of the thinking is up to 6 tokens short.", thinks())
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.reasoning_tokens -= call.random.randint(0, min(6, call.outcome.reasoning_tokens // 10))


@personality("thinking-hidden", "In chat, its thinking is neither shown nor counted separately.", thinks())
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    call.outcome.reasoning_tokens = 0


personality(
    "thinks-only-in-streams",
    "Refuses an unstreamed chat request unless thinking is off.",
    thinks(),
    fails(lambda call: _is_thinking(call) and not call.body.get("stream"), "Thinking works only in streams."),
)
personality(
    "tools-need-thinking-off",
    "In chat, refuses tools unless thinking is off.",
    thinks(),
    fails(lambda call: _is_thinking(call) and call.job.tools, "Function tools do not work with an effort here."),
)
personality(
    "forcing-needs-thinking-off",
    "In chat, refuses a forced tool unless thinking is off.",
    thinks(),
    fails(
        lambda call: _is_thinking(call) and call.job.tool_choice in ("required", "named"),
        "This tool_choice does not work in thinking mode.",
    ),
)


@on_job
def _samples_freely(job: Job) -> None:
    kept = job.sampling
    job.sampling = replace(Sampling(), seed=kept.seed, logit_bias=kept.logit_bias, top_logprobs=kept.top_logprobs)


personality(
    "thinking-ignores-sampling",
    "While it thinks, chat ignores the temperature, top_p and the penalties.",
    thinks(),
    when(_is_thinking, _samples_freely),
)
fault = declaring("params")


@fault(
    "stop-matches-thinking", "Its thinking quotes the question, and a stop string ends it there.", thinks(aloud=True)
)
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        thought = f"{''.join(choice.reasoning)} {last_request(call.job.turns)} {choice.text}{choice.stopped_by or ''}"
        if choice.reasoning and not choice.cut and (ends := [thought.index(s) for s in call.job.stop if s in thought]):
            choice.reasoning, choice.pieces, choice.calls = [thought[: min(ends)]], [], []


@fault("logprobs-cover-thinking", "The logprobs begin with those of the thinking.", thinks(aloud=True))
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in (choice for choice in call.outcome.choices if choice.pieces):
        top = choice.pieces[0].tokens[0].top if choice.pieces[0].tokens else ()
        thought = (Sampled(token, -call.random.random(), top) for token in encode("".join(choice.reasoning)))
        choice.pieces[0] = choice.pieces[0]._replace(tokens=(*thought, *choice.pieces[0].tokens))


fault(
    "thinking-switches-ignored", "Accepts each vendor's switch, and still thinks.", thinks(aloud=True), _takes_switches
)


@fault("thinking-never-switched-on", "Thinks when it is given an effort, and ignores each switch.", _takes_switches)
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    call.job.effort = call.job.effort or "none"
    thinks().run(call)


fault(
    "highest-effort-500",
    "In chat, answers the effort xhigh with a 500.",
    thinks(),
    fails(lambda call: call.job.effort == "xhigh", "KeyError: 'xhigh'", 500),
)
fault = declaring("responses")
fault(
    "resp-summary-ignored",
    "Accepts reasoning.summary, and sends none.",
    thinks(),
    at(Stage.REQUEST, RESPONSES)(lambda call: as_dict(call.body.get("reasoning")).pop("summary", None)),
)
fault(
    "resp-include-ignored",
    "Accepts `include`, and sends no encrypted reasoning.",
    thinks(),
    drops("include", apis=RESPONSES),
)
