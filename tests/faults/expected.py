"""What each fault of the mock should cause.

The entries are model-labelled, from the code of each fault. Many were corrected after a run, and most claims in `also`
were first seen in one; each was then checked against what the fault's hooks do. A fault's modes never come from a run:
they are those that its hooks reach, or fewer where a hook changes nothing in some.
"""

from dataclasses import replace

from tests.faults.anthropic import OF_ANTHROPIC
from tests.faults.billing import OF_BILLING
from tests.faults.cache import OF_CACHES
from tests.faults.hosted import HOSTED, thinking
from tests.faults.responses_state import OF_RESPONSES_STATE
from tests.faults.tool_kinds import OF_TOOL_KINDS
from tests.faults.translation import OF_TRANSLATION
from tests.faults.truth import CHAT, CHAT_STREAM, RESPONSES, Effect, all_of
from wirecheck.mock.faults import FAULTS

FAILS_SOMETIMES = "failed"
"""The id of the run's rate of unusable replies."""
LIMITS = "params.max_tokens params.max_completion_tokens "
SYSTEM = "messages.system messages.several_system messages.late_system messages.system_last messages.system_only "
LATE = "messages.late_system messages.late_developer messages.system_last "
PENALTIES = "params.presence_penalty params.frequency_penalty "
LOGPROBS = "params.logprobs params.top_logprobs "
OTHER_SCHEMAS = "structured.non_strict structured.keywords structured.unsatisfiable "
MISTAKES = "params.unknown_field params.max_tokens_ceiling params.temperature_range messages.empty tools.mismatched_id "

NO_SCHEMA = all_of(OTHER_SCHEMAS, "ignored")
NO_HISTORY = all_of("messages.text_parts tools.conversation", "ignored")
FORMS_LOSE_TEXT = all_of("messages.forms tools.forms", "ignored")
OTHER_STREAMS_BROKEN = "responses.stream=broken anthropic.stream=broken "
BAD_EVENTS = "responses.stream=broken responses.tools_streamed=broken "
NO_COMPACTION = "responses.compaction_trigger=broken"
OTHER_ERROR_SHAPE = "anthropic.error_envelope=altered"

PERSONALITIES = {
    "reasoning-model": thinking(
        all_of("params.temperature params.top_p params.top_logprobs", "rejected")
        + all_of(PENALTIES + "params.logit_bias", "rejected")
        # The other APIs have other names for these three, and the mock takes those.
        + all_of("params.max_tokens@chat* params.stop@chat* params.logprobs@chat*", "rejected"),
        also="params.temperature_high=rejected params.defaults@chat*=rejected params.schema_only@chat*=rejected",
        modes=None,
    ),
    "no-usage": Effect(
        "usage.totals=ignored stream.include_usage=ignored responses.usage=ignored usage.missing",
        also="usage.details=ignored",
    ),
    "always-greedy": Effect("params.temperature=ignored", also="params.temperature_high=ignored"),
    "not-repeatable": Effect(),
    "other-weights": Effect(),
    "weak-model": Effect(also="anthropic.prefill=accepted"),
    "anthropic-like": Effect(
        all_of("params.seed params.presence_penalty params.frequency_penalty params.reasoning_effort", "ignored")
        + all_of("params.logprobs messages.audio tools.strict structured.json_object structured.json_schema", "ignored")
        + all_of(LATE + "messages.several_system params.temperature_high", "altered")
        + "params.n=rejected params.temperature_range.above=accepted|altered usage.details=ignored|altered",
        also=all_of(OTHER_SCHEMAS + "params.top_logprobs usage.cached_tokens usage.cache_share", "ignored")
        + "params.temperature_range=accepted",
        deep=True,
    ),
}

ENDPOINT = {
    "always-ok": Effect(
        "endpoint.bad_key=accepted endpoint.no_key=accepted endpoint.unknown_route=accepted|broken "
        "errors.unknown_model=accepted params.n=ignored structured.json_schema=ignored tools.choice_required=ignored",
        also=all_of("errors.malformed_json errors.bad_messages errors.wrong_type " + MISTAKES, "accepted")
        + all_of("params.reasoning_effort params.logit_bias", "ignored")
        + all_of(LOGPROBS + OTHER_SCHEMAS + "structured.json_object tools.choice_named usage.cached_tokens", "ignored")
        + all_of("messages.intact messages.consecutive_user messages.history messages.text_parts", "ignored"),
        modes=CHAT,
    ),
    "chat-only": Effect("responses.basic=skipped embeddings.basic=skipped"),
    "served-without-v1": Effect(),
    "responses-only": Effect("endpoint.chat=skipped"),
    "embeddings-only": Effect("endpoint.chat=skipped responses.basic=skipped"),
    "flaky-empty": Effect(FAILS_SOMETIMES),
    "overlapping-replies-mixed": Effect("endpoint.isolation=broken"),
    "auth-missing-key-5xx": Effect(
        "endpoint.no_key=broken", also="anthropic.key_header=broken anthropic.bad_key=broken"
    ),
    "auth-any-key": Effect("endpoint.bad_key=accepted", also="anthropic.bad_key=accepted"),
    "unknown-model-answered": Effect("errors.unknown_model=accepted", also="anthropic.errors=accepted"),
    "unknown-route-200": Effect("endpoint.unknown_route=accepted|broken"),
    "models-route-missing": Effect("endpoint.models=ignored"),
    "models-list-missing-fields": Effect("endpoint.models=altered endpoint.models_fields"),
    "models-bare-array": Effect("endpoint.models=altered|broken"),
    "models-under-other-key": Effect("endpoint.models=altered|broken endpoint.models_unreadable"),
    "model-not-listed": Effect("endpoint.models=altered"),
    "model-field-hardcoded": Effect("endpoint.model_identity=altered endpoint.model_differs"),
    "hidden-prompt-added": Effect(
        "endpoint.hidden_prompt=altered usage.hidden_prompt=altered endpoint.prompt_inflated"
    ),
    "request-id-renamed": Effect("endpoint.request_id=altered"),
    "request-id-missing": Effect("endpoint.request_id=ignored", also="anthropic.request_id=ignored"),
    "rate-limit-headers-missing": Effect("endpoint.rate_limit_headers=ignored"),
    "rate-limit-headers-wrong": Effect("endpoint.header_invalid"),
    "status-201": Effect("endpoint.status_not_200"),
    "reasoning-markup-in-content": Effect(
        "endpoint.markup_in_content", also="structured.pairs=ignored", may="messages.forms=ignored"
    ),
    "end-token-in-content": Effect(
        "endpoint.markup_in_content",
        also="structured.json_object=ignored structured.json_schema=broken structured.non_strict=broken",
    ),
    "content-empty": Effect("endpoint.chat=broken endpoint.text_lost"),
    "content-is-array": Effect("endpoint.content_not_text", also="endpoint.chat=altered"),
    "text-mojibake": Effect(
        "endpoint.text_garbled", also="messages.values_returned=altered structured.values_returned=altered"
    ),
    "finish-reason-unknown-value": Effect("endpoint.finish_reason_unknown", also="stream.finish_reason=altered"),
    "finish-reason-null": Effect("endpoint.finish_reason_missing", also="endpoint.chat=altered stream.parity=altered"),
    "created-in-milliseconds": Effect("endpoint.created_not_seconds"),
    "created-as-string": Effect("endpoint.field_type stream.field_type"),
    "completion-role-is-model": Effect("endpoint.role_wrong"),
    "completion-id-missing": Effect("endpoint.field_missing"),
    "completion-object-wrong": Effect("endpoint.field_value"),
    "choice-index-constant": Effect("endpoint.choice_indexes params.n=broken|altered|ignored"),
    "choices-empty-with-calls": Effect("endpoint.choices_missing tools.call=broken"),
    "json-wrong-content-type": Effect("endpoint.content_type"),
    "body-in-latin-1": Effect(
        "endpoint.bad_utf8",
        also="messages.intact=broken tools.escaping=broken messages.values_returned=altered "
        "structured.values_returned=altered",
    ),
    "body-cut": Effect("endpoint.body_cut", also=all_of(LOGPROBS + "params.edges", "broken"), modes=("chat",)),
    "gzip-bomb": Effect("endpoint.chat=broken endpoint.over_limit"),
    "deep-nesting": Effect("endpoint.chat=broken endpoint.over_limit"),
    "hostile-strings": Effect(
        "endpoint.model_identity=altered",
        # The text that it adds overruns each limit and spoils each format, and its ids and names match nothing.
        also=all_of(LIMITS + "params.logit_bias anthropic.stop_reason", "ignored")
        + "responses.compaction_trigger=rejected "
        + all_of("structured.json_object structured.json_schema structured.non_strict structured.keywords", "ignored")
        + all_of("endpoint.request_id params.logprobs anthropic.error_envelope anthropic.basic", "altered")
        + "tools.call=broken usage.totals=broken responses.previous_response_id=rejected anthropic.prefill=accepted",
    ),
}

PARAMS = {
    "max-tokens-one-500": Effect("params.limit_of_one=broken"),
    **{
        f"{name.replace('_', '-')}-ignored": Effect(f"params.{name}=ignored")
        for name in ("top_p", "seed", "presence_penalty", "frequency_penalty", "logit_bias", "reasoning_effort")
    },
    **{
        f"{name.replace('_', '-')}-rejected": Effect(f"params.{name}=rejected")
        for name in ("stop", "logit_bias", "user", "store", "n")
    },
    "seed-rejected": Effect("params.seed=rejected"),
    "max-tokens-ignored": Effect("params.max_tokens=ignored params.limit_overrun"),
    "max-completion-tokens-ignored": Effect("params.max_completion_tokens=ignored"),
    "limit-ignored-in-stream": Effect(
        all_of(LIMITS, "ignored"), also="params.max_tokens_ceiling=accepted", may="params.output_ceiling=altered"
    ),
    "max-tokens-capped": Effect("params.max_tokens_ceiling=accepted|altered", may="params.output_ceiling=altered"),
    "truncation-reported-as-stop": Effect(
        all_of(LIMITS, "altered") + "params.truncation_hidden", also="tools.truncated=broken"
    ),
    "finish-always-length": Effect("params.length_unfounded", also="params.stop=altered"),
    "temperature-ignored": Effect(
        "params.temperature=ignored params.temperature_high=ignored|altered params.temperature_range=accepted|ignored",
        also="errors.wrong_type=accepted",
    ),
    "temperature-zero-dropped": Effect("params.temperature=altered|ignored"),
    "temperature-clamped": Effect("params.temperature_high=altered", also="params.temperature_range=accepted"),
    "temperature-range-unchecked": Effect("params.temperature_range=accepted|altered"),
    "n-ignored": Effect("params.n=ignored params.choice_count"),
    "n-ignored-in-stream": Effect("params.n=ignored"),
    "stop-ignored": Effect("params.stop=ignored params.stop_in_text"),
    "stop-ignored-in-stream": Effect("params.stop=ignored"),
    "stop-bare-string-ignored": Effect("params.stop=ignored"),
    "stop-first-only": Effect("params.stop=ignored|altered"),
    "stop-text-kept": Effect("params.stop=altered params.stop_in_text"),
    "stop-prefix-leaks-in-stream": Effect("params.stop=altered params.stop_prefix_leaked"),
    "logprobs-ignored": Effect("params.logprobs=ignored params.logprobs_absent", also="params.top_logprobs=ignored"),
    "logprobs-ignored-in-stream": Effect("params.logprobs=ignored", also="params.top_logprobs=ignored"),
    "top-logprobs-ignored": Effect("params.top_logprobs=ignored params.top_logprobs_count"),
    "logprobs-unasked": Effect("params.logprobs_unasked"),
    "logprobs-not-logarithms": Effect("params.logprobs_wrong", also="params.logprobs=altered"),
    "logprobs-infinite": Effect("params.logprobs=broken endpoint.body_not_json", also="params.top_logprobs=broken"),
    "logprobs-without-bytes": Effect("params.logprobs_shape params.top_logprobs=ignored"),
    "unknown-field-accepted": Effect("params.unknown_field=accepted"),
    "standard-params-rejected": Effect(
        "params.store=rejected params.max_completion_tokens=rejected", also="params.forms=rejected"
    ),
    "null-fields-rejected": Effect("params.defaults=rejected"),
    "negative-penalty-rejected": Effect("params.edges=rejected"),
    **{
        name: Effect("params.context_overflow=altered" + rule, also="errors.context_length=accepted", deep=True)
        for name, rule in (("context-overflow-silently-cut", " params.prompt_cut"), ("context-overflow-end-cut", ""))
    },
}

MESSAGES = {
    "system-dropped": Effect(all_of(SYSTEM, "ignored"), also="messages.text_parts=ignored"),
    "developer-dropped": Effect("messages.developer=ignored messages.late_developer=ignored"),
    "late-system-dropped": Effect("messages.late_system=ignored messages.system_last=ignored"),
    "late-developer-dropped": Effect("messages.late_developer=ignored"),
    "only-last-system-kept": Effect("messages.several_system=ignored|altered"),
    "only-first-system-kept": Effect("messages.several_system=ignored|altered"),
    "system-hoisted": Effect(all_of(LATE, "altered")),
    "system-merged": Effect(all_of(LATE + "messages.several_system", "altered")),
    "developer-role-rejected": Effect("messages.developer=rejected", also="messages.late_developer=rejected"),
    "later-system-rejected": Effect(
        all_of("messages.several_system messages.late_system messages.system_last", "broken")
    ),
    "system-only-rejected": Effect("messages.system_only=rejected"),
    "system-last-rejected": Effect("messages.system_last=rejected"),
    "consecutive-user-rejected": Effect("messages.consecutive_user=broken"),
    "consecutive-user-dropped": Effect("messages.consecutive_user=ignored"),
    "assistant-last-rejected": Effect("messages.assistant_last=rejected"),
    "assistant-last-dropped": Effect("messages.assistant_last=ignored"),
    "turns-filled-in": Effect(
        all_of("messages.consecutive_user messages.system_only messages.system_last messages.assistant_last", "altered")
    ),
    "empty-messages-accepted": Effect("messages.empty=accepted"),
    "empty-user-rejected": Effect("messages.empty_content=rejected"),
    "history-dropped": Effect(
        "messages.history=ignored messages.consecutive_user=ignored tools.several_rounds=ignored",
        also=f"{NO_HISTORY} tools.long_conversation=ignored",
        may=FORMS_LOSE_TEXT,
    ),
    "assistant-becomes-user": Effect("messages.history=altered"),
    "history-trimmed": Effect(
        "messages.history=ignored|altered",
        also="messages.forms=ignored tools.forms=ignored tools.pairs=ignored tools.long_conversation=ignored",
    ),
    "history-abridged": Effect("messages.history=altered"),
    "history-grouped-by-role": Effect("messages.history=altered " + all_of(LATE, "altered")),
    "assistant-null-content-rejected": Effect("tools.empty_assistant=rejected tools.round_trip=rejected"),
    "content-parts-rejected": Effect("messages.text_parts=rejected", also="tools.several_rounds=rejected"),
    **{f"{role}-parts-dropped": Effect("messages.text_parts=ignored") for role in ("system", "assistant")},
    "user-parts-dropped": Effect("messages.text_parts=ignored", also="messages.forms=ignored"),
    "tool-parts-dropped": Effect("tools.several_rounds=ignored"),
    "first-part-only": Effect("messages.text_parts=ignored", also="tools.several_rounds=ignored"),
    "image-becomes-placeholder": Effect("messages.image=ignored|altered"),
    "non-ascii-stripped": Effect("messages.intact=ignored"),
    "name-dropped": Effect("messages.name=ignored"),
    **{f"{kind}-stripped": Effect(f"messages.{kind}=ignored") for kind in ("image", "audio", "file")},
    **{f"{kind}-rejected": Effect(f"messages.{kind}=rejected") for kind in ("image", "audio", "file")},
}

STRUCTURED = {
    "response-format-ignored": Effect(
        "structured.json_object=ignored structured.json_schema=ignored structured.not_json", also=NO_SCHEMA
    ),
    "json-object-ignored": Effect("structured.json_object=ignored"),
    "json-schema-ignored": Effect("structured.json_schema=ignored", also=NO_SCHEMA),
    "schema-ignored-without-strict": Effect("structured.non_strict=ignored"),
    "response-format-ignored-in-stream": Effect(
        "structured.json_schema=ignored structured.json_object=ignored", also=NO_SCHEMA
    ),
    "json-schema-rejected": Effect("structured.json_schema=rejected", also="structured.non_strict=rejected"),
    "schema-enum-ignored": Effect(
        "structured.keywords=ignored structured.strict_violated", also="structured.json_schema=ignored"
    ),
    **{
        f"schema-{keyword}-ignored": Effect("structured.keywords=ignored")
        for keyword in ("any-of", "ref", "pattern", "bounds", "nested", "type-arrays")
    },
    "schema-pattern-rejected": Effect("structured.keywords=rejected"),
    "schema-in-prompt": Effect(
        "structured.json_schema=altered", also="structured.non_strict=altered structured.keywords=altered"
    ),
    "unsatisfiable-schema-answered": Effect(
        "structured.unsatisfiable=ignored|accepted structured.schema_impossible", deep=True
    ),
    "json-lands-in-reasoning": Effect(
        "structured.json_schema=broken structured.in_reasoning", also="structured.non_strict=broken"
    ),
    "json-object-is-array": Effect("structured.json_object=altered|ignored|broken structured.schema_missed"),
    "response-format-blocks-tools": Effect("structured.with_tools=ignored|altered"),
}

TOOLS = {
    "tools-ignored": Effect("tools.call=ignored"),
    "tools-rejected": Effect("tools.call=rejected"),
    "tools-ignored-in-stream": Effect("tools.call=ignored"),
    "tool-choice-forced-ignored": Effect("tools.choice_named=ignored tools.forced_not_called"),
    "tool-choice-name-ignored": Effect(
        "tools.choice_named=ignored|altered", also="tools.choice_allowed=ignored tools.choice_allowed_required=ignored"
    ),
    "tool-choice-required-ignored": Effect(
        "tools.choice_required=ignored", also="tools.choice_allowed_required=ignored"
    ),
    "tool-choice-none-ignored": Effect("tools.choice_none=ignored tools.called_unasked"),
    "tool-choice-none-leaks-markup": Effect("tools.choice_none=ignored|broken|altered tools.call_as_text"),
    "tool-description-dropped": Effect("tools.descriptions=ignored"),
    "tool-strict-ignored": Effect("tools.strict=ignored tools.strict_violated"),
    "parallel-false-ignored": Effect("tools.parallel_false=ignored tools.parallel_unasked"),
    "legacy-functions-ignored": Effect("tools.legacy_functions=ignored"),
    "many-tools-rejected": Effect("tools.many=rejected"),
    "tool-schema-keywords-rejected": Effect("tools.schema_keywords=rejected"),
    "tool-without-parameters-rejected": Effect(
        "tools.no_arguments=rejected tools.schema_keywords=rejected", also="tools.forms=rejected tools.custom=rejected"
    ),
    "empty-assistant-rejected": Effect("tools.empty_assistant=rejected messages.empty_content=rejected"),
    "second-round-rejected": Effect(
        "tools.several_rounds=broken", also="tools.conversation=broken tools.long_conversation=broken"
    ),
    "needs-reasoning-content-back": thinking("tools.standard_fields_only=rejected"),
    "needs-thought-signature-back": Effect(
        "tools.standard_fields_only=rejected", also="tools.reasoning_sent_back=accepted"
    ),
    "tool-results-dropped": Effect("tools.round_trip=ignored", also="tools.several_rounds=ignored|skipped"),
    "tool-id-unchecked": Effect("tools.mismatched_id=accepted"),
    "tool-call-as-text": Effect("tools.call=broken tools.call_as_text"),
    # From outside, this is a model that makes one call at a time.
    "tool-first-call-only": Effect(also="tools.parallel=ignored"),
    "tool-id-duplicated": Effect("tools.parallel=broken tools.id_repeated", also="tools.conversation=altered"),
    "tool-id-empty": Effect("tools.call=broken tools.id_missing"),
    "tool-name-prefixed": Effect("tools.call=broken|altered tools.unknown_name"),
    "tool-name-missing": Effect("tools.call=broken tools.name_missing"),
    "tool-args-empty": Effect("tools.no_arguments=broken|altered tools.arguments_empty"),
    "tool-args-unclosed": Effect("tools.call=broken tools.arguments_not_json"),
    "tool-args-double-escaped": Effect("tools.escaping=altered|broken"),
    "tool-args-off-schema": Effect("tools.strict=ignored tools.schema_missed"),
    "tool-args-object": Effect("tools.call=broken|altered tools.arguments_not_string"),
    "tool-args-cumulative": Effect("tools.call=broken tools.arguments_repeated"),
    "tool-id-name-repeated": Effect("tools.header_repeated"),
    "tool-continuation-empty-id": Effect("tools.header_blanked"),
    "tool-index-starts-at-one": Effect("tools.index_gap", also="tools.call=broken tools.parallel=broken"),
    "tool-index-missing": Effect(
        "tools.index_missing", also="tools.call=broken tools.parallel=broken", modes=CHAT_STREAM
    ),
    "tool-type-missing": Effect("tools.type_missing"),
    "tool-finish-stop": Effect("tools.finish_not_tool_calls"),
    "tool-index-all-zero": Effect("tools.parallel=broken tools.index_reused", modes=CHAT_STREAM),
    "tool-type-wrong": Effect("tools.field_type"),
    "tool-truncated-as-complete": Effect("tools.truncated=broken|altered tools.truncation_hidden"),
    "tool-finish-without-calls": Effect("tools.finish_without_calls"),
    "tool-calls-empty-list": Effect("tools.not_called=altered tools.dialect"),
}

STREAM = {
    "stream-ignored": Effect("stream.basic=ignored stream.not_streamed"),
    "stream-ignored-with-tools": Effect("tools.call=ignored stream.not_streamed", modes=CHAT_STREAM),
    "stream-options-rejected": Effect(
        "stream.include_usage=rejected",
        also="params.edges=rejected params.forms=rejected params.schema_only=rejected",
        modes=CHAT_STREAM,
    ),
    "streams-when-not-asked": Effect("endpoint.chat=broken|altered stream.not_asked"),
    "stream-loses-spaces": Effect("stream.parity=altered|broken"),
    "stream-loses-last-token": Effect("stream.parity=altered|broken"),
    "stream-text-cumulative": Effect("stream.parity=altered|broken stream.text_repeated"),
    "stream-in-one-chunk": Effect("stream.buffering=altered|ignored"),
    "multibyte-becomes-fffd": Effect(
        "stream.unicode=broken stream.text_garbled",
        also="messages.values_returned=altered structured.values_returned=altered",
    ),
    "stream-ends-early": Effect(
        "stream.basic=broken stream.cut_short responses.terminal_missing",
        also=OTHER_STREAMS_BROKEN + "stream.done=ignored stream.finish_reason=ignored",
    ),
    "stream-error-event": Effect("stream.basic=broken errors.stream_failed", also=OTHER_STREAMS_BROKEN),
    "stream-cut": Effect("stream.basic=broken stream.cut_short", also=OTHER_STREAMS_BROKEN),
    "stall": Effect("endpoint.timed_out", timeout=0.5),
    "stream-stays-open": Effect("stream.closes=ignored|broken|altered stream.not_closed", timeout=0.5),
    "midstream-error-field": Effect(
        "errors.context_length=broken|altered errors.outside_data params.context_overflow=broken", deep=True
    ),
    "finish-reason-twice": Effect("stream.finish_changes"),
    "finish-reason-repeated": Effect("stream.finish_reason=altered stream.finish_repeated"),
    "finish-reason-never-sent": Effect(
        "stream.finish_reason=ignored|broken stream.finish_missing", also="stream.basic=broken"
    ),
    "finish-reason-empty-string": Effect("stream.finish_empty"),
    "finish-key-absent": Effect("stream.finish_key_absent"),
    "content-after-finish": Effect("stream.after_finish"),
    "choice-without-delta": Effect("stream.delta_missing"),
    "chunk-id-changes": Effect("stream.id_changes"),
    "chunk-created-changes": Effect("stream.created_changes"),
    "chunk-model-changes": Effect("stream.model_changes"),
    "chunk-model-missing": Effect("stream.field_missing"),
    "chunk-without-choices": Effect("stream.choices_missing"),
    "chunk-object-wrong": Effect("stream.object_wrong"),
    "role-never-sent": Effect("stream.role_missing"),
    "role-repeated": Effect("stream.role_repeated"),
    "role-comes-last": Effect("stream.role_late"),
    "role-is-model": Effect("stream.role_wrong"),
    "chunk-tier-unknown": Effect("stream.field_value"),
    "stream-choices-from-one": Effect("stream.choice_indexes", also="params.n=altered"),
    "comment-sent-as-data": Effect("stream.data_not_json", also="stream.basic=broken"),
    "done-missing": Effect("stream.done=ignored stream.done_missing"),
    "done-too-early": Effect("stream.after_done", also="stream.basic=broken stream.done=altered params.edges=broken"),
    "done-twice": Effect("stream.done_repeated", also="stream.done=altered"),
    "done-unterminated": Effect("stream.unterminated"),
    "stray-line": Effect("stream.stray_line"),
    "stream-wrong-content-type": Effect("stream.content_type"),
    "stream-held-back": Effect("stream.buffering=altered|ignored"),
    "stream-buffered": Effect("stream.buffering=altered|ignored stream.held_back"),
    **dict.fromkeys(
        ("endless-stream", "endless-line"), Effect("stream.basic=broken endpoint.over_limit", also=OTHER_STREAMS_BROKEN)
    ),
    "keepalive-drip": Effect("endpoint.timed_out", timeout=0.5),
}

ERRORS = {
    "errors-422": Effect("errors.envelope", also=OTHER_ERROR_SHAPE),
    "malformed-json-500": Effect("errors.malformed_json=broken"),
    "bad-messages-500": Effect("errors.bad_messages=broken messages.empty=broken", also="tools.mismatched_id=broken"),
    "wrong-type-500": Effect("errors.wrong_type=broken", also="errors.bad_messages=broken"),
    "unknown-model-500": Effect("errors.unknown_model=broken"),
    "context-length-500": Effect("errors.context_length=broken params.context_overflow=broken", deep=True),
    "stream-validation-error-200": Effect(
        "stream.early_error=broken|altered params.edges@chat=rejected params.edges=broken errors.refused_in_stream",
        also=all_of(MISTAKES + "params.reasoning_effort structured.unsatisfiable", "broken"),
        modes=CHAT_STREAM,
    ),
    "error-with-status-200": Effect("errors.in_success", also="errors.rate_limit=altered"),
    **{
        name: Effect(rule, also=OTHER_ERROR_SHAPE)
        for name, rule in {
            "error-not-nested": "errors.envelope",
            "error-in-array": "errors.envelope",
            "error-is-string": "errors.envelope",
            "error-not-json": "errors.not_json",
            "error-message-only": "errors.field_missing",
            "error-code-integer": "errors.field_type",
            "error-without-message": "errors.message_missing",
        }.items()
    },
    "error-wrong-content-type": Effect("errors.content_type"),
    "flaky-429": Effect("errors.rate_limit=honoured"),
    "flaky-429-bare": Effect("errors.rate_limit=altered|ignored"),
    "rate-limited": Effect("errors.rate_limit=honoured"),
    "retry-after-unreadable": Effect("errors.retry_after_invalid"),
    "flaky-503": Effect(),
    "flaky-reset": Effect(),
    "flaky-stall": Effect("endpoint.timed_out", timeout=0.5),
    "dies-halfway": Effect(),
}

USAGE = {
    "usage-invented": Effect(
        "usage.totals=broken responses.usage=broken",
        also="anthropic.usage=broken usage.cached_tokens=ignored anthropic.thinking_round=accepted "
        "usage.output_count=altered",
    ),
    "usage-counts-chunks": Effect("usage.stream_parity=altered"),
    "usage-stream-prompt-zero": Effect("usage.stream_parity=altered|broken usage.zero"),
    "usage-prompt-per-choice": Effect("usage.choices=altered"),
    "usage-output-one": Effect("usage.output_too_low usage.totals=altered|broken", also="usage.output_count=altered"),
    "usage-total-wrong": Effect("usage.totals=altered|broken usage.total_mismatch"),
    "usage-total-as-string": Effect("usage.field_type", also="usage.totals=altered"),
    "usage-zero-with-tools": Effect("usage.zero"),
    "usage-details-missing": Effect(
        "usage.details=ignored", also="usage.cached_tokens=ignored usage.cache_share=ignored"
    ),
    "cached-tokens-zero": Effect("usage.cached_tokens=ignored", also="usage.cache_share=ignored"),
    "cached-outside-prompt": Effect("usage.inclusion=altered usage.cached_outside"),
    "reasoning-tokens-unreported": thinking("usage.reasoning_uncounted usage.reasoning_tokens=ignored"),
    "reasoning-outside-completion": thinking(
        "usage.inclusion=altered usage.reasoning_outside", also="usage.totals=altered"
    ),
    "include-usage-ignored": Effect("stream.include_usage=ignored usage.not_streamed"),
    "usage-sent-unasked": Effect("usage.unasked_chunk"),
    "usage-on-finish-chunk": Effect("stream.include_usage=altered usage.beside_choices"),
    "usage-on-every-chunk": Effect("stream.include_usage=altered usage.repeated"),
    "usage-comes-first": Effect("stream.include_usage=altered usage.early"),
    "usage-empty-object": Effect("usage.count_missing"),
}

OF_RESPONSES = {
    "resp-input-string-422": Effect("responses.basic=rejected", also="messages.forms=rejected"),
    "resp-instructions-ignored": Effect("responses.instructions=ignored"),
    "resp-instructions-ignored-in-stream": Effect("responses.instructions=ignored"),
    "resp-max-output-tokens-ignored": Effect(
        "params.max_tokens=ignored responses.limit_overrun",
        also="params.max_tokens_ceiling=accepted",
        may="params.output_ceiling=altered",
    ),
    "resp-previous-id-ignored": Effect("responses.previous_response_id=ignored"),
    "resp-tools-ignored": Effect("tools.call=ignored"),
    "resp-tool-choice-ignored": Effect(
        "tools.choice_named=ignored",
        also="tools.choice_required=ignored tools.choice_none=ignored tools.choice_allowed=ignored",
    ),
    "resp-include-rejected": Effect(
        "params.defaults=rejected",
        also=all_of(LOGPROBS + "params.forms tools.forms", "rejected"),
    ),
    "resp-format-ignored": Effect(
        "structured.json_schema=ignored",
        also=NO_SCHEMA + "structured.json_object=ignored",
    ),
    "resp-stream-ignored": Effect("responses.stream=ignored|broken"),
    "resp-tool-results-dropped": Effect("tools.round_trip=ignored"),
    "resp-history-dropped": Effect(
        "messages.history=ignored responses.previous_response_id=ignored",
        also=NO_HISTORY + "messages.consecutive_user=ignored tools.several_rounds=ignored",
        may=FORMS_LOSE_TEXT,
    ),
    "resp-history-rejected": Effect("messages.text_parts=rejected"),
    "resp-truncation-completed": Effect(
        "params.max_tokens=altered responses.truncation_hidden",
        also="tools.truncated=broken",
    ),
    "resp-usage-chat-names": Effect("responses.usage=altered|broken", also=BAD_EVENTS),
    "resp-usage-missing": Effect("responses.usage=ignored"),
    "resp-status-missing": Effect("responses.field_missing", also="responses.basic=altered"),
    "resp-call-id-missing": Effect("tools.call=broken responses.field_needed"),
    "resp-annotations-missing": Effect("responses.field_needed", also="responses.stream=broken"),
    "resp-output-empty": Effect("responses.basic=broken"),
    "resp-errors-500": Effect(
        "responses.errors=broken errors.status_mismatch",
        also=all_of(MISTAKES + "params.reasoning_effort structured.unsatisfiable", "broken"),
    ),
    "resp-id-changes": Effect("responses.id_changes", also=BAD_EVENTS + "responses.previous_response_id=rejected"),
    "resp-status-stuck": Effect(
        "responses.status_mismatch", also=BAD_EVENTS + "params.max_tokens=altered tools.truncated=broken"
    ),
    "resp-object-wrong": Effect("responses.field_value"),
    "resp-created-as-string": Effect("responses.field_type", also=BAD_EVENTS),
    "resp-created-without-output": Effect("responses.field_needed", also=BAD_EVENTS),
    "resp-echo-wrong": Effect("responses.echo_differs"),
    "resp-item-ids-equal": thinking("responses.item_id_repeated", also=BAD_EVENTS, modes=RESPONSES),
    "resp-no-terminal-event": Effect("responses.stream=broken responses.terminal_missing"),
    "resp-deltas-lose-spaces": Effect("responses.stream=broken|altered responses.deltas_differ"),
    "resp-delta-before-item": Effect(
        "responses.stream=broken responses.tools_streamed=broken responses.item_not_added",
        also=NO_COMPACTION,
    ),
    "resp-item-id-changes": Effect("responses.item_id_changes", also=BAD_EVENTS),
    "resp-completed-output-empty": Effect("responses.output_empty", also="responses.stream=altered"),
    "resp-final-text-differs": Effect("responses.output_differs", also="responses.stream=broken"),
    "resp-content-part-missing": Effect("responses.part_not_added", also="responses.stream=broken"),
    "resp-created-missing": Effect("responses.created_missing", also=BAD_EVENTS),
    "resp-item-done-missing": Effect("responses.item_not_done", also=BAD_EVENTS + NO_COMPACTION),
    "resp-items-overlap": Effect("responses.items_overlap"),
    "resp-item-done-twice": Effect("responses.out_of_order", also=BAD_EVENTS + NO_COMPACTION),
    "resp-part-done-missing": Effect("responses.part_not_done"),
    "resp-sequence-constant": Effect("responses.sequence_numbers", also="responses.stream=altered"),
    "resp-content-index-wrong": Effect("responses.index_gap", also="responses.stream=broken"),
    "resp-unknown-event": Effect("responses.unknown_event"),
    "resp-event-lines-missing": Effect("responses.event_name"),
}

EMBEDDINGS = {
    "emb-base64-ignored": Effect("embeddings.base64=ignored embeddings.encoding_ignored"),
    "emb-dimensions-ignored": Effect("embeddings.dimensions=ignored embeddings.dimensions_ignored"),
    "emb-token-input-rejected": Effect("embeddings.token_input=rejected"),
    "emb-vectors-swapped": Effect("embeddings.batch=broken|altered"),
    "emb-index-duplicated": Effect("embeddings.batch=broken embeddings.indexes"),
    "emb-index-zero-omitted": Effect("embeddings.indexes", also="embeddings.batch=broken"),
    "emb-batch-first-only": Effect("embeddings.batch=broken embeddings.count", also="embeddings.token_input=broken"),
    "emb-vector-nested": Effect("embeddings.basic=broken embeddings.unreadable"),
    "emb-model-missing": Effect("embeddings.fields"),
    "emb-constant": Effect(
        "embeddings.basic=broken|ignored embeddings.identical",
        also="embeddings.batch=broken embeddings.token_input=broken",
    ),
    "emb-not-normalised": Effect("embeddings.not_normalised"),
    "emb-other-space": Effect(),
    "emb-other-size": Effect(),
}

# An oddity may change only the probe that asks about that very behaviour.
ODDITIES = {
    "legal-any-key": Effect("endpoint.bad_key=accepted endpoint.no_key=accepted", also="anthropic.bad_key=accepted"),
    "legal-any-model": Effect("errors.unknown_model=accepted", also="anthropic.errors=accepted"),
    "legal-max-tokens-refused": Effect("params.max_tokens=rejected"),
    "legal-thinks-first": thinking(),
    "legal-dimensions-refused": Effect("embeddings.dimensions=rejected"),
    "legal-empty-final-output": Effect(also="responses.stream=altered"),
    "legal-content-with-finish": Effect("stream.payload_on_finish"),
    "legal-empty-first-chunk": Effect("stream.empty_chunk"),
    "legal-comments": Effect("stream.comment_after_id"),
    "legal-interleaved-calls": Effect("tools.interleaved"),
    "legal-crlf": Effect("stream.dialect"),
    "legal-bare-cr": Effect("stream.bare_cr"),
    "legal-call-without-item-id": Effect("responses.call_without_id"),
    **{
        f"legal-{name}": Effect()
        for name in (
            *("null-fingerprint", "extra-fields", "dated-model", "long-template", "extra-fields-refused"),
            *("required-call-stop", "named-call-tool-calls", "role-chunk-alone", "whole-calls"),
            *("large-chunks", "empty-deltas", "raw-line-separators", "null-usage-details", "usage-key-absent"),
            *("keepalive-events", "responses-done", "embeddings-reordered"),
            *("no-space", "batched-events", "split-characters"),
        )
    },
}

GENERATED = {
    "empty-stop-list-500": Effect("params.schema_only=broken params.schema_only.chat_stop_empty_list=broken"),
    "verbosity-rejected": Effect("params.forms=rejected params.forms.verbosity_low=rejected"),
    "logprobs-with-tools-rejected": Effect("params.pairs=rejected params.pairs.logprobs_with_tools=rejected"),
    "assistant-first-rejected": Effect(
        "messages.forms=rejected messages.forms.assistant_first=rejected", also="tools.forms=rejected"
    ),
    "think-tags-stripped-from-answer": Effect(
        "messages.values_returned=altered messages.values_returned.think_tags=altered"
    ),
    "think-tags-stripped-from-system": Effect("messages.values=ignored messages.values.think_tags_in_system=ignored"),
    "system-dropped-beside-image": Effect("messages.pairs=ignored messages.pairs.image_with_system=ignored"),
    "format-description-rejected": Effect("structured.forms=rejected structured.forms.description=rejected"),
    "output-digits-become-numbers": Effect(
        "structured.values_returned=altered structured.values_returned.digits=altered"
    ),
    "format-ignored-after-results": Effect(
        "structured.pairs=ignored structured.pairs.json_schema_with_results=ignored"
    ),
    "tool-description-null-500": Effect("tools.forms=broken tools.forms.null_description=broken"),
    "nested-tool-properties-stripped": Effect("tools.forms=ignored tools.forms.tool_nested_object=ignored"),
    "string-argument-trimmed": Effect(
        all_of("tools.values_returned tools.values_returned.spaces tools.values_returned.line_breaks", "altered")
    ),
    "tool-ids-repeat-across-turns": Effect("tools.conversation=altered tools.id_recurs"),
    "tool-id-too-long": Effect("tools.id_too_long"),
    "completion-id-constant": Effect("endpoint.id_constant", also="endpoint.request_id=altered"),
    "resp-json-answer-twice": Effect(
        "structured.json_schema=broken structured.several_messages",
        also="structured.non_strict=broken",
        modes=("responses",),
    ),
    "long-tool-result-cut": Effect("tools.values=ignored tools.values.long_in_result=ignored"),
    "tool-choice-ignored-after-results": Effect(
        "tools.pairs=ignored tools.pairs.required_with_results=ignored", also="tools.long_conversation=ignored"
    ),
    "only-two-rounds-kept": Effect(
        "tools.conversation=ignored tools.history_lost", also="tools.long_conversation=ignored"
    ),
    "resp-non-function-tool-refused": Effect(
        all_of("tools.forms tools.forms.web_search tools.forms.namespace", "rejected"), also="tools.custom=rejected"
    ),
    "resp-parallel-history-refused": Effect("tools.several_rounds=rejected tools.several_rounds.parallel=rejected"),
    "tool-call-left-in-reasoning": replace(thinking("tools.call_in_reasoning"), may="tools.call@chat=broken"),
    "reasoning-sent-back-is-dropped": thinking("tools.reasoning_sent_back=ignored"),
    "answer-stuck-in-reasoning": thinking("endpoint.answer_in_reasoning"),
    "role-null-in-deltas": Effect("stream.role_null"),
    "empty-tool-calls-on-text": Effect("tools.empty_calls tools.not_called=altered"),
    "emb-string-input-rejected": Effect(
        "embeddings.forms=rejected embeddings.forms.string=rejected embeddings.basic=rejected"
    ),
    "emb-batch-vectors-corrupt": Effect("embeddings.batch_equal=altered"),
}

_ENTRIES = {
    **PERSONALITIES, **ENDPOINT, **PARAMS, **MESSAGES, **STRUCTURED, **TOOLS, **STREAM, **ERRORS, **USAGE, **OF_BILLING,
    **OF_CACHES,
    **OF_RESPONSES, **EMBEDDINGS, **GENERATED, **ODDITIES, **OF_ANTHROPIC, **HOSTED, **OF_TRANSLATION,
    **OF_TOOL_KINDS,
    **OF_RESPONSES_STATE,
}  # fmt: skip
EXPECTED = {name: replace(effect, modes=effect.modes or FAULTS[name].modes) for name, effect in _ENTRIES.items()}

NO_RUN = {"served-without-v1", "fifteen-a-minute", "emb-other-space", "emb-other-size"}
"""The first ends a check before its first probe, with a diagnosis. The second takes half an hour, in benchmarks.hosted.
The others show only beside another run, in tests/diff/test_spaces.py."""
