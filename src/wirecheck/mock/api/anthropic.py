"""Anthropic's Messages API and its token count: the stages from a request to its reply."""

from dataclasses import replace

from wirecheck.mock.api import anthropic_reply
from wirecheck.mock.api.anthropic_request import read_anthropic
from wirecheck.mock.api.anthropic_turns import Marker
from wirecheck.mock.api.errors import Refusal, unsupported
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.call import MockCall, MockReply, Stage
from wirecheck.mock.model.cache import MarkedCache
from wirecheck.mock.model.generation import generate
from wirecheck.mock.model.job import Job, JobOutcome, Turn
from wirecheck.mock.model.template import render

_THINKING_WHEN_ASKED = 12


class AnthropicService:
    def __init__(self) -> None:
        self._prefixes = MarkedCache()

    def answer(self, call: MockCall, body: Fields) -> MockReply:
        counting = call.path.endswith("/count_tokens")
        asked = read_anthropic(body, call.headers, call.limits, counting=counting)
        call.job = asked.job
        call.reach(Stage.JOB)
        _set_thinking(call.job, asked.thinking)
        call.prompt = render(call.job)
        call.reach(Stage.PROMPT)
        if counting:
            return MockReply(body={"input_tokens": len(call.prompt)})
        if len(call.prompt) >= call.limits.window:
            raise Refusal(f"prompt is too long: {len(call.prompt)} tokens > {call.limits.window - 1} maximum")
        call.outcome = generate(call.job, call.prompt, call.random)
        _continue_prefill(call.job, call.outcome)
        for made in call.outcome.choices[0].calls:
            made.id = made.id.replace("call_", "toolu_")
        marked = [_tokens_before(marker, call.job) for marker in asked.markers]
        call.outcome.cached_tokens, written = self._prefixes.visit(call.prompt, marked)
        call.reach(Stage.OUTCOME)
        final = anthropic_reply.message(call, written)
        if body.flag("stream"):
            return MockReply(events=anthropic_reply.events(final, call.outcome.choices[0]))
        return MockReply(body=final)


def _tokens_before(marker: Marker, job: Job) -> int:
    turns = job.turns[: marker.turns]
    if marker.texts_after and turns and (parts := turns[-1].parts):
        turns[-1] = Turn(turns[-1].role, "\n".join(parts[: -marker.texts_after]))
    # Rendered alone, the prefix gets an end of turn and the opening of an answer.
    return len(render(replace(job, tools=job.tools[: marker.tools], turns=turns))) - 4


def _set_thinking(job: Job, thinking: str) -> None:
    """In this API any model thinks when it is asked to."""
    if job.effort and not job.reasons:
        raise unsupported("output_config.effort")
    if thinking == "disabled":
        job.reasoning_tokens = 0
    elif thinking:
        job.reasoning_tokens = job.reasoning_tokens or _THINKING_WHEN_ASKED


def _continue_prefill(job: Job, outcome: JobOutcome) -> None:
    """Where the last turn is the start of what the model would say, only the rest is written."""
    choice = outcome.choices[0]
    opening = job.turns[-1].text if job.turns and job.turns[-1].role == "assistant" else ""
    while choice.pieces and opening and opening.startswith(choice.pieces[0].text) and choice.text.startswith(opening):
        piece = choice.pieces.pop(0)
        opening = opening.removeprefix(piece.text)
        outcome.completion_tokens -= len(piece.tokens)
