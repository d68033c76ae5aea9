"""Rules on a model's thinking: what is left inside it, what leaks out of it, and what acts on it by mistake."""

from collections.abc import Iterator
from math import inf
from typing import Any

from wirecheck.rules.asked import finished_answers, output_tokens, stop_strings, token_limit, word_count
from wirecheck.rules.rule import WARNING, Hit, Scope, declare, examines
from wirecheck.rules.structured import demanded_format
from wirecheck.rules.tools import CALL_AS_JSON, CALL_MARKUP
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import answer_of
from wirecheck.wire.reading import Reading

CALL_IN_REASONING = declare(
    "tools.call_in_reasoning",
    WARNING,
    "A tool call is left in the reasoning",
    "The reply has no call and no text, and its reasoning contains the model's notation for a call. No tool runs, and "
    "an agent loop ends as if the task were done.",
    "Treat a reply without text or calls as failed, and retry.",
    "End the reasoning where a call begins.",
    summary="the reasoning contains {text:q}",
    needs="tools.call",
    reads_content=True,
)
ANSWER_IN_REASONING = declare(
    "endpoint.answer_in_reasoning",
    WARNING,
    "A finished reply has reasoning and no answer",
    "No limit cut it, but the content is empty. The server's parser treated the whole output as reasoning, or the "
    "model stopped before it answered.",
    "Treat an empty answer as failed, and retry.",
    "If the output has no closing tag for the reasoning, return it as content.",
    summary="the reasoning ends with {ending:q}",
    needs="endpoint.chat",
    reads_content=True,
)
STOP_IN_REASONING = declare(
    "params.stop_in_reasoning",
    WARNING,
    "A stop string ended the reasoning",
    "The request has `stop`, and the reply has reasoning but no answer. Stop strings are meant for the answer, and a "
    "model often mentions one while it thinks.",
    "Leave `stop` out, and cut the answer yourself.",
    "Match stop strings only after the reasoning.",
    summary="the reasoning ends with {ending:q}",
    needs="params.stop",
    reads_content=True,
)
LOGPROBS_OF_REASONING = declare(
    "params.logprobs_of_reasoning",
    WARNING,
    "The log probabilities begin with those of the reasoning",
    "A classifier that reads the first entry of `logprobs.content` scores the first word of the thinking.",
    "Count the entries from the end.",
    "Send only those of the answer.",
    summary="the first tokens spell the reasoning",
    needs="params.logprobs",
    reads_content=True,
)
NOT_OFF = declare(
    "params.thinking_not_off",
    WARNING,
    "The model thinks though the request switches that off",
    "Each vendor has its own switch, and silently ignores the others. You pay for the thinking, and it can use up a "
    "small token limit.",
    "Use the switch that `params.thinking_off` finds honoured.",
    "Obey the field or refuse it with 400.",
    summary={
        "effort": "the request has the effort none",
        "switch": "the request has {switch}",
    },
    needs="params.thinking_off",
    reads_content=True,
)
UNCOUNTED = declare(
    "usage.reasoning_uncounted",
    WARNING,
    "The reply has reasoning, but counts no reasoning tokens",
    "`reasoning_tokens` is 0, which says that the model did not think. The cost of thinking is reported as part of "
    "the answer.",
    "Estimate it from the text of the reasoning.",
    "Count the reasoning tokens, or leave the field out.",
    summary="`reasoning_tokens` is 0, and the reasoning has {words:,} words",
    needs="usage.reasoning_tokens",
    reads_content=True,
)

_FEW_WORDS = 8


@examines(Scope.ANSWER)
def left_in_reasoning(reading: Reading) -> Iterator[Hit]:
    request = reading.request
    for path, choice in finished_answers(reading):
        answered = choice.text.strip() or choice.tool_calls or choice.function_call
        if answered or (reading.response and choice.finish_reason != "stop"):
            continue
        reasoning = choice.reasoning or "".join(each.reasoning for each in answer_of(reading).candidates[:1])
        if request.get("tools") and (found := CALL_MARKUP.search(reasoning) or CALL_AS_JSON.match(reasoning)):
            yield CALL_IN_REASONING.hit(path, text=found[0])
        elif reasoning.lstrip().startswith(("{", "[")) and demanded_format(reading):
            continue  # structured.in_reasoning has it.
        # A limit may go unadmitted.
        elif reasoning.strip() and (output_tokens(reading) or 0) < (token_limit(reading) or inf):
            rule = STOP_IN_REASONING if stop_strings(request) else ANSWER_IN_REASONING
            yield rule.hit(path, ending=reasoning[-60:])


@examines(Scope.ANSWER)
def beside_reasoning(reading: Reading) -> Iterator[Hit]:
    counted = reading.usage.reasoning_tokens if reading.usage else None
    if reading.chat and not (counted or any(choice.reasoning for choice in reading.chat.choices)):
        return
    candidates = answer_of(reading).candidates
    words = max((word_count(each.reasoning) for each in candidates), default=0)
    if any(each.scores_thinking for each in candidates):
        yield LOGPROBS_OF_REASONING.hit("$.choices[0].logprobs")
    # OpenAI's Responses gives a summary of brief thinking that it counts as none.
    items = reading.response.output if reading.response else []
    in_full = reading.chat or any(item.get("type") == "reasoning" and item.get("content") for item in items)
    if counted == 0 and words > _FEW_WORDS and in_full and not reading.error:
        yield UNCOUNTED.hit("$.usage", words=words)
    # An empty pair of tags is counted as a few tokens.
    if words > 1 or (counted or 0) > _FEW_WORDS:
        yield from _switched_off(reading.request)


def _switched_off(request: dict[str, Any]) -> Iterator[Hit]:
    reasoning, template = as_dict(request.get("reasoning")), as_dict(request.get("chat_template_kwargs"))
    if "none" in (request.get("reasoning_effort"), reasoning.get("effort")):
        yield NOT_OFF.hit_as("effort")
    switches = {
        "reasoning.enabled: false": reasoning.get("enabled") is False,
        "thinking.type: disabled": as_dict(request.get("thinking")).get("type") == "disabled",
        "enable_thinking: false": request.get("enable_thinking") is False or template.get("enable_thinking") is False,
        "thinking: false": request.get("thinking") is False or template.get("thinking") is False,
        "think: false": request.get("think") is False,
        "disable_reasoning: true": request.get("disable_reasoning") is True,
    }
    yield from (NOT_OFF.hit_as("switch", switch=name) for name, is_off in switches.items() if is_off)
