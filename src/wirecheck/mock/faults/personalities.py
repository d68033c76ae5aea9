"""Servers and models that are awkward to test, and do nothing that they should not."""

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.call import Event, MockCall, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    GENERATING,
    RESPONSES,
    at,
    drops,
    on_events,
    on_job,
    refuses,
    removes,
    sets,
    thinks,
)
from wirecheck.mock.model.job import Job
from wirecheck.wire.jsontext import as_dict

personality = declaring("endpoint", "personality")


@personality(
    "reasoning-model",
    "Thinks before it answers, within the same token limit, and refuses max_tokens, stop and the sampling parameters.",
    refuses("max_tokens", advice="Use 'max_completion_tokens' instead."),
    refuses("top_p", "stop", "presence_penalty", "frequency_penalty", apis=GENERATING),
    refuses("logprobs", "top_logprobs", "logit_bias", apis=GENERATING),
    thinks(),
)
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    if call.job.sampling.temperature != 1:
        raise Refusal(
            "Unsupported value: this model accepts only the default 'temperature', 1.",
            "temperature",
            "unsupported_value",
        )


@personality(
    "no-usage",
    "Never reports token counts.",
    removes(parts.objects, "usage", apis=("chat", "embeddings")),
    sets(parts.responses, RESPONSES, usage=None),
)
@on_events
def _(events: list[Event]) -> list[Event]:
    return [event for event in events if as_dict(event).get("choices") != []]


def _greedy(job: Job) -> None:
    job.sampling.temperature = 0.0


def _noisy(job: Job) -> None:
    job.sampling.noise = 0.5


def _weak(job: Job) -> None:
    job.weak = True


def _other_weights(job: Job) -> None:
    job.weights = 1


personality(
    "other-weights",
    "Another model answers under the same name. Only a comparison with another run can show that.",
    on_job(_other_weights, GENERATING),
)
personality("always-greedy", "Picks the likeliest token at any temperature.", on_job(_greedy, GENERATING))
personality(
    "not-repeatable",
    "Its logits vary between requests, as with batching, so temperature 0 does not reproduce a reply.",
    on_job(_noisy, GENERATING),
)
personality(
    "weak-model",
    "Never copies, recalls or calls a tool unless it is forced. Schemas and forced calls are still enforced.",
    on_job(_weak, GENERATING),
)
personality(
    "anthropic-like",
    "Follows Anthropic's description of its compatibility layer: much is ignored, clamped or merged, and n must be 1.",
    drops("seed", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty"),
    drops("reasoning_effort", "response_format"),
    changes.clamps_temperature,
    changes.refuses_several_choices,
    changes.merges_instructions,
    changes.strips("audio"),
    changes.loosens_tools,
    sets(parts.usages, **{details: {} for details in changes.USAGE_DETAILS}),
)
