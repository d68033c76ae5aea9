"""What each fault of the mock's Messages API should cause."""

from tests.faults.translation import OF_TRANSLATED_MESSAGES
from tests.faults.truth import ANTHROPIC, Effect, all_of

_BAD_EVENTS = "anthropic.stream=broken anthropic.tools_streamed=broken "
_ROUND_BROKEN = "anthropic.thinking_round=broken"

REPORTED_OF_ANTHROPIC = {
    "x-api-key-refused": Effect("anthropic.key_header=rejected anthropic.key_header.x_api_key=rejected"),
    "bearer-refused": Effect("anthropic.key_header=rejected anthropic.key_header.bearer=rejected"),
    "count-tokens-missing": Effect("anthropic.count_tokens=ignored"),
    "stop-sequences-ignored": Effect("params.stop=ignored params.stop_in_text"),
    "stop-sequence-as-end-turn": Effect("anthropic.stop_reason=ignored"),
    "thinking-disabled-ignored": Effect(
        "params.thinking_off=ignored params.thinking_not_off",
        also="params.reasoning_effort=honoured params.efforts=accepted tools.reasoning_sent_back=accepted",
        modes=ANTHROPIC,
    ),
    "adaptive-thinking-rejected": Effect("anthropic.thinking=rejected anthropic.thinking.adaptive=rejected"),
    "context-management-rejected": Effect("params.forms=rejected params.forms.context_edits=rejected"),
    "metadata-user-id-rejected": Effect("params.forms=rejected params.forms.json_user_id=rejected"),
    "anthropic-late-system-rejected": Effect("messages.late_system=rejected messages.system_last=rejected"),
    "anthropic-late-system-hoisted": Effect("messages.late_system=altered messages.system_last=altered"),
    "thinking-history-dropped": Effect("anthropic.thinking_round=ignored anthropic.thinking_round.sent_back=ignored"),
    "content-null": Effect(
        "anthropic.basic=broken anthropic.field_needed",
        also="params.stop=altered structured.json_schema=broken tools.truncated=broken anthropic.prefill=accepted",
    ),
    "thinking-not-returned": Effect("anthropic.thinking=ignored anthropic.thinking_round=rejected"),
    "anthropic-tool-choice-ignored": Effect(
        all_of("tools.choice_required tools.choice_named tools.choice_none tools.parallel_false", "ignored")
    ),
    "tool-result-image-dropped": Effect("anthropic.tool_result_image=ignored"),
    "tool-use-ends-with-end-turn": Effect(
        "anthropic.tools_streamed=broken anthropic.stop_reason_wrong", also=_ROUND_BROKEN
    ),
    "parallel-calls-merged": Effect("tools.parallel=broken anthropic.calls_merged"),
    "tool-ids-repeat": Effect("tools.conversation=altered tools.id_recurs", also="tools.parallel=altered"),
    "anthropic-tools-rejected": Effect("tools.call=rejected"),
    "block-index-gap": Effect(f"{_ROUND_BROKEN} anthropic.block_index"),
    "delta-kind-mismatch": Effect(f"{_ROUND_BROKEN} anthropic.delta_kind"),
    "message-start-twice": Effect(
        "anthropic.stream=altered anthropic.out_of_order", also="anthropic.tools_streamed=altered"
    ),
    "event-line-missing": Effect(f"{_BAD_EVENTS} anthropic.event_name", also=_ROUND_BROKEN),
    "message-stop-missing": Effect("anthropic.stream=broken anthropic.end_missing"),
    "signature-lost": Effect(
        "anthropic.thinking_round=rejected anthropic.thinking_round.streamed=altered anthropic.signature_missing"
    ),
    "empty-leading-text-block": Effect("anthropic.tools_streamed=altered anthropic.empty_block"),
    "stream-error-as-end-turn": Effect(
        "anthropic.context_length=accepted anthropic.context_length.streamed=accepted",
        also="params.context_overflow=altered",
        deep=True,
    ),
    "error-openai-envelope": Effect("anthropic.error_envelope=altered anthropic.error_shape"),
    "overflow-masked": Effect("anthropic.context_length=altered", deep=True),
    "turn-markers-dropped": Effect(
        "usage.conversation_cache_anthropic=altered", also="usage.cache_share_anthropic=altered"
    ),
    "turn-marker-pinned": Effect("usage.cache_share_anthropic=altered", deep=True),
    "cache-counted-twice": Effect("anthropic.cache=altered anthropic.cache.sum=altered"),
    "cache-fields-missing": Effect(
        "anthropic.cache=ignored anthropic.cache.read=ignored", also="usage.cache_share_anthropic=ignored"
    ),
    "start-input-zero": Effect("anthropic.usage=altered anthropic.usage.stream=altered anthropic.start_count_wrong"),
    "stream-usage-null": Effect(
        f"{_BAD_EVENTS} anthropic.field_needed",
        also=f"{_ROUND_BROKEN} anthropic.usage=altered usage.output_count@anthropic-stream=altered",
    ),
    "billing-block-breaks-cache": Effect("anthropic.cache=ignored anthropic.cache.billing_block=ignored"),
    "count-tokens-too-low": Effect("anthropic.count_tokens=altered"),
}

OF_ANTHROPIC = REPORTED_OF_ANTHROPIC | {
    **OF_TRANSLATED_MESSAGES,
    "anthropic-only": Effect("endpoint.chat=skipped responses.basic=skipped anthropic.basic=honoured"),
    "openai-only": Effect("anthropic.basic=skipped"),
    "new-version-rejected": Effect("anthropic.versions=rejected anthropic.versions.new=rejected"),
    "beta-header-rejected": Effect("anthropic.versions=rejected anthropic.versions.beta=rejected"),
    "error-type-constant": Effect("anthropic.error_envelope=altered anthropic.error_type"),
    "prefill-repeated": Effect("anthropic.prefill=altered anthropic.prefill_repeated"),
    "max-tokens-optional": Effect("anthropic.errors=accepted anthropic.errors.no_max_tokens=accepted"),
    "anthropic-request-id-missing": Effect("anthropic.request_id=ignored"),
    "anthropic-any-key": Effect("anthropic.bad_key=accepted"),
    "stop-sequence-key-missing": Effect("anthropic.stop_reason=altered anthropic.field_missing"),
    "stop-reason-openai": Effect("anthropic.basic=altered anthropic.field_value"),
    "anthropic-counts-as-strings": Effect(
        "anthropic.basic=broken anthropic.usage=ignored anthropic.field_type", also=_BAD_EVENTS + _ROUND_BROKEN
    ),
    "message-start-missing": Effect(f"{_BAD_EVENTS} anthropic.start_missing", also=_ROUND_BROKEN),
    "block-stop-missing": Effect(
        "anthropic.stream=altered anthropic.stop_missing", also="anthropic.tools_streamed=altered"
    ),
    "call-opens-without-input": Effect("anthropic.tools_streamed=altered anthropic.field_missing"),
    "done-after-message-stop": Effect(f"{_BAD_EVENTS} anthropic.done_event", also=_ROUND_BROKEN),
}
