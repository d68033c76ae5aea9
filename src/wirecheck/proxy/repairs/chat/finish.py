"""Finish reasons in OpenAI's words."""

from wirecheck.proxy.failure import unfinished
from wirecheck.proxy.repairs.chat.request import Plan
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.apis.chat.assembler import Choice
from wirecheck.wire.vocabulary import Verdict

_SYNONYMS = {
    "stop": "stop eos eos_token end_turn stop_sequence complete completed",
    "length": "length max_tokens max_length model_length max_output_tokens model_context_window_exceeded",
    "tool_calls": "tool_calls tool_call tool_use",
    "function_call": "function_call",
    "content_filter": "content_filter content_filtered safety recitation sensitive guardrail_intervened",
}
_REASONS = {word: reason for reason, words in _SYNONYMS.items() for word in words.split()}
_TEXT_WAS_WHOLE = (Verdict.HONOURED, Verdict.ALTERED)
_ABORTS = ("abort", "aborted", "cancelled", "canceled", "timeout", "network_error", "insufficient_system_resource")


def ends_as_usual(done: bool, log: RepairLog) -> bool:
    """Whether a stream with no finish reason, whose body came to a clean end, is what this server always sends."""
    verdict = log.policy.verdict
    # A server that cuts every stream sends neither too, so the run must also have seen a stream's text whole.
    was_whole = log.policy.saw_whole_stream or verdict("stream.parity") in _TEXT_WAS_WHOLE
    ends_bare = verdict("stream.done") is Verdict.IGNORED and was_whole
    return verdict("stream.finish_reason") is Verdict.IGNORED and (done or ends_bare)


def calls_are_whole(choice: Choice) -> bool:
    return all(call.parsed is not None or call.type != "function" for call in choice.tool_calls)


def proper_reason(given: str | None, choice: Choice, tokens: int, plan: Plan, log: RepairLog) -> str:
    """`tokens` is the least that the choice is known to have used. Raises `Failure` if the server gave up."""
    if given and given.lower() in _ABORTS and log.use("cut-stream"):
        raise unfinished(f'the finish reason is "{given}"')
    reason = _REASONS.get(given.lower()) if given else None
    if given and reason is None:
        log.report("the finish reason is not one that OpenAI sends")
        return given
    ran_out = plan.limit is not None and tokens >= plan.limit
    if reason in ("length", "content_filter"):
        return reason
    if choice.function_call:
        return reason or "function_call"
    if not choice.tool_calls:
        return "length" if reason is None and ran_out else "stop" if reason != "tool_calls" else reason
    if not calls_are_whole(choice):
        return "length" if ran_out or (reason is None and plan.limit) else reason or "stop"
    # OpenAI itself ends a forced call with "stop".
    if reason == "stop" and plan.forced_tools:
        return reason
    return "function_call" if plan.legacy else "tool_calls"
