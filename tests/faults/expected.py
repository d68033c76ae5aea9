"""What each fault of the mock should cause. Each entry follows from what the fault does, not from a run."""

from dataclasses import replace

from tests.faults.anthropic import OF_ANTHROPIC
from tests.faults.hosted import HOSTED, THINKS
from tests.faults.truth import Effect


def all_of(probes, verdicts):
    return " ".join(f"{probe}={verdicts}" for probe in probes.split()) + " "


def in_responses(features, verdicts):
    return all_of(" ".join(f"{feature}@responses*" for feature in features.split()), verdicts)


LIMITS = "params.max_tokens params.max_completion_tokens "
STREAMED_CALLS = "tools.streamed tools.streamed_parallel tools.no_arguments tools.truncated "
STREAMED_TEXT = LIMITS + "stream.* params.stop params.n params.logprobs structured.streamed usage.stream_parity "
CALLS = "tools.* structured.with_tools "
FAILS_SOMETIMES = "failed"
"""The id of the run's rate of unusable replies."""
SECOND_TURNS = "tools.round_trip tools.several_rounds tools.empty_assistant tools.standard_fields_only "
SCHEMAS = "structured.json_schema structured.non_strict structured.streamed structured.keywords "
SYSTEM = "messages.system messages.several_system messages.late_system messages.system_last messages.system_only "
LATE = "messages.late_system messages.late_developer messages.system_last "
SAMPLING = "params.top_p params.presence_penalty params.frequency_penalty params.logit_bias "
LOGPROBS = "params.logprobs params.top_logprobs "
REFUSALS = "errors.malformed_json errors.bad_messages errors.unknown_model errors.wrong_type errors.context_length "

NO_USABLE_STREAM = all_of(STREAMED_TEXT + STREAMED_CALLS, "broken")
NO_USABLE_STREAMED_CALL = all_of(STREAMED_CALLS, "broken")
NO_USABLE_CALL = all_of(CALLS, "broken")
NO_USABLE_EVENTS = all_of("responses.stream responses.tools_streamed responses.max_output_tokens", "broken|altered")
NO_USABLE_VECTOR = "embeddings.*=broken"
OTHER_ERROR_SHAPE = all_of(REFUSALS + "responses.errors anthropic.error_envelope", "altered")
MISTAKES = (
    "params.unknown_field params.max_tokens_ceiling params.reasoning_effort params.temperature_range messages.empty "
    "structured.unsatisfiable tools.mismatched_id params.context_overflow "
)

PERSONALITIES = {
    "reasoning-model": Effect(
        THINKS + all_of(SAMPLING + LOGPROBS + "params.max_tokens params.stop params.temperature", "rejected"),
        may="params.temperature_high=rejected params.edges=rejected params.defaults=rejected",
    ),
    "no-usage": Effect(
        "usage.totals=ignored stream.include_usage=ignored responses.usage=ignored usage.missing",
        may="usage.*=ignored endpoint.chat=altered",
    ),
    "always-greedy": Effect("params.temperature=ignored", may="params.temperature_high=ignored"),
    "not-repeatable": Effect(may="params.temperature=altered params.seed=altered"),
    "weak-model": Effect(may="anthropic.prefill=accepted"),
    "anthropic-like": Effect(
        all_of("params.seed params.presence_penalty params.frequency_penalty params.reasoning_effort", "ignored")
        + all_of("params.logprobs messages.audio tools.strict structured.json_object structured.json_schema", "ignored")
        + all_of(LATE + "messages.several_system params.temperature_high", "altered")
        + "params.n=rejected params.temperature_range.above=accepted|altered usage.details=ignored|altered",
        may=all_of(SCHEMAS + "params.top_logprobs usage.cached_tokens structured.with_tools", "ignored")
        + "structured.unsatisfiable=ignored|accepted params.temperature_range=accepted",
        deep=True,
    ),
}

ENDPOINT = {
    "always-ok": Effect(
        "endpoint.bad_key=accepted endpoint.no_key=accepted endpoint.unknown_route=accepted|broken "
        "errors.unknown_model=accepted params.n=ignored structured.json_schema=ignored tools.choice_required=ignored",
        may="*=accepted|ignored|broken usage.*=altered",
    ),
    "chat-only": Effect("responses.basic=skipped embeddings.basic=skipped"),
    "served-without-v1": Effect(),
    "responses-only": Effect("endpoint.chat=skipped"),
    "embeddings-only": Effect("endpoint.chat=skipped responses.basic=skipped"),
    "flaky-empty": Effect(FAILS_SOMETIMES),
    "overlapping-replies-mixed": Effect("endpoint.isolation=broken"),
    "auth-missing-key-5xx": Effect("endpoint.no_key=broken", may="anthropic.key_header=broken"),
    "auth-any-key": Effect("endpoint.bad_key=accepted"),
    "unknown-model-answered": Effect("errors.unknown_model=accepted"),
    "unknown-route-200": Effect("endpoint.unknown_route=accepted|broken"),
    "models-route-missing": Effect("endpoint.models=ignored"),
    "models-list-missing-fields": Effect("endpoint.models=altered endpoint.models_fields"),
    "models-bare-array": Effect("endpoint.models=altered|broken"),
    "models-under-other-key": Effect("endpoint.models=altered|broken endpoint.models_unreadable"),
    "model-not-listed": Effect("endpoint.models=altered"),
    "model-field-hardcoded": Effect("endpoint.model_identity=altered endpoint.model_differs"),
    "hidden-prompt-added": Effect("endpoint.hidden_prompt=altered endpoint.prompt_inflated"),
    "request-id-renamed": Effect("endpoint.request_id=altered"),
    "request-id-missing": Effect("endpoint.request_id=ignored", may="anthropic.request_id=ignored"),
    "rate-limit-headers-missing": Effect("endpoint.rate_limit_headers=ignored"),
    "rate-limit-headers-wrong": Effect("endpoint.header_invalid", may="endpoint.rate_limit_headers=altered"),
    "status-201": Effect("endpoint.status_not_200"),
    "reasoning-markup-in-content": Effect("endpoint.markup_in_content"),
    "end-token-in-content": Effect("endpoint.markup_in_content", may="structured.*=broken|altered|ignored"),
    "content-empty": Effect("endpoint.chat=broken endpoint.text_lost", may="*=broken"),
    "content-is-array": Effect("endpoint.content_not_text", may="endpoint.chat=broken|altered stream.basic=broken"),
    "text-mojibake": Effect("endpoint.text_garbled", may="stream.unicode=broken"),
    "finish-reason-unknown-value": Effect(
        "endpoint.finish_reason_unknown", may=all_of("endpoint.chat stream.finish_reason params.stop", "altered")
    ),
    "finish-reason-null": Effect(
        "endpoint.finish_reason_missing",
        may=all_of(LIMITS + "endpoint.chat params.stop stream.parity tools.truncated tools.streamed", "altered|broken"),
    ),
    "created-in-milliseconds": Effect("endpoint.created_not_seconds"),
    "created-as-string": Effect("endpoint.field_type stream.field_type"),
    "completion-role-is-model": Effect("endpoint.role_wrong", may="stream.parity=altered"),
    "completion-id-missing": Effect("endpoint.field_missing"),
    "completion-object-wrong": Effect("endpoint.field_value"),
    "choice-index-constant": Effect("endpoint.choice_indexes params.n=broken|altered|ignored"),
    "choices-empty-with-calls": Effect("endpoint.choices_missing tools.call=broken", may=NO_USABLE_CALL),
    "json-wrong-content-type": Effect("endpoint.content_type"),
    "body-in-latin-1": Effect(
        "endpoint.bad_utf8", may=all_of("stream.unicode messages.intact", "broken") + "tools.escaping=broken|altered"
    ),
    "body-cut": Effect("endpoint.body_cut", may=all_of(LOGPROBS + "params.n params.edges", "broken")),
    "gzip-bomb": Effect("endpoint.chat=broken endpoint.over_limit"),
    "deep-nesting": Effect("endpoint.chat=broken endpoint.over_limit"),
    "hostile-strings": Effect(
        "endpoint.model_identity=altered",
        may="*=broken|altered|ignored tools.round_trip=rejected responses.previous_response_id=rejected "
        "anthropic.prefill=accepted",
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
    "seed-rejected": Effect("params.seed=rejected", may="params.edges=rejected"),
    "max-tokens-ignored": Effect(
        "params.max_tokens=ignored params.limit_overrun", may="params.max_tokens_ceiling=accepted|ignored"
    ),
    "max-completion-tokens-ignored": Effect("params.max_completion_tokens=ignored"),
    "limit-ignored-in-stream": Effect(
        all_of(LIMITS, "ignored"),
        may="tools.truncated=ignored stream.parity=altered params.max_tokens_ceiling=accepted",
    ),
    "max-tokens-capped": Effect("params.max_tokens_ceiling=accepted|altered"),
    "truncation-reported-as-stop": Effect(
        all_of(LIMITS, "altered") + "params.truncation_hidden", may="tools.truncated=altered|broken"
    ),
    "finish-always-length": Effect("params.length_unfounded", may=all_of("params.stop endpoint.chat", "altered")),
    "temperature-ignored": Effect(
        "params.temperature=ignored params.temperature_high=ignored|altered params.temperature_range=accepted|ignored",
        may="errors.wrong_type=accepted",
    ),
    "temperature-zero-dropped": Effect("params.temperature=altered|ignored"),
    "temperature-clamped": Effect("params.temperature_high=altered", may="params.temperature_range=accepted|altered"),
    "temperature-range-unchecked": Effect("params.temperature_range=accepted|altered"),
    "n-ignored": Effect("params.n=ignored params.choice_count"),
    "n-ignored-in-stream": Effect("params.n=ignored"),
    "stop-ignored": Effect("params.stop=ignored params.stop_in_text"),
    "stop-ignored-in-stream": Effect("params.stop=ignored"),
    "stop-bare-string-ignored": Effect("params.stop=ignored"),
    "stop-first-only": Effect("params.stop=ignored|altered"),
    "stop-text-kept": Effect("params.stop=altered params.stop_in_text"),
    "stop-prefix-leaks-in-stream": Effect("params.stop=altered params.stop_prefix_leaked"),
    "logprobs-ignored": Effect("params.logprobs=ignored params.logprobs_absent", may="params.top_logprobs=ignored"),
    "logprobs-ignored-in-stream": Effect("params.logprobs=ignored", may="params.top_logprobs=ignored"),
    "top-logprobs-ignored": Effect("params.top_logprobs=ignored params.top_logprobs_count"),
    "logprobs-unasked": Effect("params.logprobs_unasked"),
    "logprobs-not-logarithms": Effect("params.logprobs_wrong", may=all_of(LOGPROBS, "altered|broken")),
    "logprobs-infinite": Effect(
        "params.logprobs=broken endpoint.body_not_json", may=all_of(LOGPROBS + "params.edges", "broken")
    ),
    "logprobs-without-bytes": Effect(
        "params.logprobs_shape params.top_logprobs=ignored", may="params.logprobs=altered"
    ),
    "unknown-field-accepted": Effect("params.unknown_field=accepted"),
    "standard-params-rejected": Effect("params.store=rejected params.max_completion_tokens=rejected"),
    "null-fields-rejected": Effect("params.defaults=rejected"),
    "negative-penalty-rejected": Effect(
        "params.edges=rejected", may=all_of("params.presence_penalty params.frequency_penalty", "rejected")
    ),
    **{
        name: Effect("params.context_overflow=altered" + rule, may="errors.context_length=accepted|altered", deep=True)
        for name, rule in (("context-overflow-silently-cut", " params.prompt_cut"), ("context-overflow-end-cut", ""))
    },
}

MESSAGES = {
    "system-dropped": Effect(all_of(SYSTEM, "ignored"), may="messages.text_parts=ignored messages.intact=ignored"),
    "developer-dropped": Effect("messages.developer=ignored messages.late_developer=ignored"),
    "late-system-dropped": Effect("messages.late_system=ignored messages.system_last=ignored"),
    "late-developer-dropped": Effect("messages.late_developer=ignored"),
    "only-last-system-kept": Effect("messages.several_system=ignored|altered", may=all_of(LATE, "altered")),
    "only-first-system-kept": Effect(
        "messages.several_system=ignored|altered", may="messages.late_system=ignored messages.system_last=ignored"
    ),
    "system-hoisted": Effect(all_of(LATE, "altered")),
    "system-merged": Effect(all_of(LATE + "messages.several_system", "altered")),
    "developer-role-rejected": Effect("messages.developer=rejected", may="messages.late_developer=rejected"),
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
        may="messages.text_parts=ignored messages.late_*=altered messages.system_last=altered",
    ),
    "assistant-becomes-user": Effect("messages.history=altered", may="messages.assistant_last=altered"),
    "history-trimmed": Effect("messages.history=ignored|altered"),
    "history-grouped-by-role": Effect(
        "messages.history=altered " + all_of(LATE, "altered"), may="messages.assistant_last=altered"
    ),
    "assistant-null-content-rejected": Effect(
        "tools.empty_assistant=rejected tools.round_trip=rejected", may=all_of(SECOND_TURNS, "rejected")
    ),
    "content-parts-rejected": Effect(
        "messages.text_parts=rejected",
        may=all_of("messages.image messages.audio messages.file tools.several_rounds", "rejected"),
    ),
    **{f"{role}-parts-dropped": Effect("messages.text_parts=ignored") for role in ("system", "user", "assistant")},
    "tool-parts-dropped": Effect("tools.several_rounds=ignored"),
    "first-part-only": Effect("messages.text_parts=ignored", may="tools.several_rounds=ignored"),
    "image-becomes-placeholder": Effect("messages.image=ignored|altered"),
    "non-ascii-stripped": Effect("messages.intact=ignored", may="tools.escaping=altered"),
    "name-dropped": Effect("messages.name=ignored"),
    **{f"{kind}-stripped": Effect(f"messages.{kind}=ignored") for kind in ("image", "audio", "file")},
    **{f"{kind}-rejected": Effect(f"messages.{kind}=rejected") for kind in ("image", "audio", "file")},
}

NO_SCHEMA = all_of(SCHEMAS + "structured.with_tools", "ignored") + "structured.unsatisfiable=ignored|accepted"
STRUCTURED = {
    "response-format-ignored": Effect(
        "structured.json_object=ignored structured.json_schema=ignored structured.not_json", may=NO_SCHEMA
    ),
    "json-object-ignored": Effect("structured.json_object=ignored"),
    "json-schema-ignored": Effect("structured.json_schema=ignored", may=NO_SCHEMA),
    "schema-ignored-without-strict": Effect("structured.non_strict=ignored"),
    "response-format-ignored-in-stream": Effect(
        "structured.streamed=ignored structured.json_object=ignored", may=NO_SCHEMA
    ),
    "json-schema-rejected": Effect(
        "structured.json_schema=rejected", may=all_of(SCHEMAS + "structured.with_tools", "rejected")
    ),
    "schema-enum-ignored": Effect(
        "structured.keywords=ignored structured.strict_violated", may=all_of(SCHEMAS, "ignored|altered")
    ),
    **{
        f"schema-{keyword}-ignored": Effect("structured.keywords=ignored")
        for keyword in ("any-of", "ref", "pattern", "bounds", "nested", "type-arrays")
    },
    "schema-pattern-rejected": Effect("structured.keywords=rejected"),
    "schema-in-prompt": Effect("structured.json_schema=altered", may=NO_SCHEMA + " " + all_of(SCHEMAS, "altered")),
    "unsatisfiable-schema-answered": Effect("structured.unsatisfiable=ignored|accepted structured.schema_impossible"),
    "json-lands-in-reasoning": Effect(
        "structured.json_schema=broken structured.in_reasoning", may=all_of(SCHEMAS, "broken")
    ),
    "json-object-is-array": Effect("structured.json_object=altered|ignored|broken structured.schema_missed"),
    "response-format-blocks-tools": Effect("structured.with_tools=ignored|altered"),
}

TOOLS = {
    "tools-ignored": Effect("tools.call=ignored", may=all_of(CALLS, "ignored")),
    "tools-rejected": Effect("tools.call=rejected", may=all_of(CALLS, "rejected")),
    "tools-ignored-in-stream": Effect("tools.streamed=ignored|broken", may=all_of(STREAMED_CALLS, "ignored|broken")),
    "tool-choice-forced-ignored": Effect(
        "tools.choice_named=ignored tools.forced_not_called", may="tools.many=ignored"
    ),
    "tool-choice-name-ignored": Effect("tools.choice_named=ignored|altered", may="tools.many=ignored|altered"),
    "tool-choice-required-ignored": Effect("tools.choice_required=ignored"),
    "tool-choice-none-ignored": Effect("tools.choice_none=ignored tools.called_unasked"),
    "tool-choice-none-leaks-markup": Effect("tools.choice_none=ignored|broken|altered tools.call_as_text"),
    "tool-description-dropped": Effect("tools.descriptions=ignored"),
    "tool-strict-ignored": Effect("tools.strict=ignored tools.strict_violated"),
    "parallel-false-ignored": Effect("tools.parallel_false=ignored tools.parallel_unasked"),
    "legacy-functions-ignored": Effect("tools.legacy_functions=ignored"),
    "many-tools-rejected": Effect("tools.many=rejected"),
    "tool-schema-keywords-rejected": Effect("tools.schema_keywords=rejected"),
    "tool-without-parameters-rejected": Effect("tools.no_arguments=rejected tools.schema_keywords=rejected"),
    "empty-assistant-rejected": Effect("tools.empty_assistant=rejected messages.empty_content=rejected"),
    "second-round-rejected": Effect("tools.several_rounds=broken"),
    "needs-reasoning-content-back": Effect(
        THINKS + "tools.standard_fields_only=rejected", may=all_of(SECOND_TURNS, "rejected")
    ),
    "needs-thought-signature-back": Effect("tools.standard_fields_only=rejected", may=all_of(SECOND_TURNS, "rejected")),
    "tool-results-dropped": Effect("tools.round_trip=ignored", may="tools.several_rounds=ignored"),
    "tool-id-unchecked": Effect("tools.mismatched_id=accepted"),
    "tool-call-as-text": Effect("tools.streamed=broken tools.call_as_text", may=NO_USABLE_STREAMED_CALL),
    # From outside, this is a model that makes one call at a time.
    "tool-first-call-only": Effect(may=all_of("tools.parallel tools.streamed_parallel", "ignored")),
    "tool-id-duplicated": Effect("tools.parallel=broken tools.id_repeated", may="tools.streamed_parallel=broken"),
    "tool-id-empty": Effect("tools.call=broken tools.id_missing", may=NO_USABLE_CALL),
    "tool-name-prefixed": Effect("tools.call=broken|altered tools.unknown_name", may=all_of(CALLS, "broken|altered")),
    "tool-name-missing": Effect("tools.call=broken tools.name_missing", may=NO_USABLE_CALL),
    "tool-args-empty": Effect("tools.no_arguments=broken|altered tools.arguments_empty"),
    "tool-args-unclosed": Effect("tools.call=broken tools.arguments_not_json", may=NO_USABLE_CALL),
    "tool-args-double-escaped": Effect("tools.escaping=altered|broken"),
    "tool-args-off-schema": Effect("tools.strict=ignored tools.schema_missed", may="tools.no_arguments=altered"),
    "tool-args-object": Effect(
        "tools.call=broken|altered tools.arguments_not_string", may=all_of(CALLS, "broken|altered")
    ),
    "tool-args-cumulative": Effect("tools.streamed=broken tools.arguments_repeated", may=NO_USABLE_STREAMED_CALL),
    **{
        name: Effect(rule, may=all_of(STREAMED_CALLS, "broken|altered"))
        for name, rule in {
            "tool-id-name-repeated": "tools.header_repeated",
            "tool-continuation-empty-id": "tools.header_blanked",
            "tool-index-starts-at-one": "tools.index_gap",
            "tool-index-missing": "tools.index_missing",
            "tool-type-missing": "tools.type_missing",
            "tool-finish-stop": "tools.finish_not_tool_calls",
        }.items()
    },
    "tool-index-all-zero": Effect("tools.streamed_parallel=broken tools.index_reused"),
    "tool-type-wrong": Effect("tools.field_type", may=all_of(CALLS, "broken|altered")),
    "tool-truncated-as-complete": Effect("tools.truncated=broken|altered tools.truncation_hidden"),
    "tool-finish-without-calls": Effect(
        "tools.finish_without_calls", may=all_of("tools.not_called tools.choice_none", "altered|broken")
    ),
    "tool-calls-empty-list": Effect("tools.not_called=altered tools.dialect"),
}

FINISH = all_of(LIMITS + "stream.finish_reason stream.parity params.stop" + " " + STREAMED_CALLS, "altered|broken")
STREAM = {
    "stream-ignored": Effect(
        "stream.basic=ignored stream.not_streamed", may=all_of(STREAMED_TEXT + STREAMED_CALLS, "ignored|broken")
    ),
    "stream-ignored-with-tools": Effect(
        "tools.streamed=ignored|broken stream.not_streamed", may=all_of(STREAMED_CALLS, "ignored|broken")
    ),
    "stream-options-rejected": Effect("stream.include_usage=rejected", may="params.edges=rejected"),
    "streams-when-not-asked": Effect("endpoint.chat=broken|altered stream.not_asked"),
    "stream-loses-spaces": Effect("stream.parity=altered|broken", may="stream.unicode=altered|broken"),
    "stream-loses-last-token": Effect(
        "stream.parity=altered|broken", may=all_of("stream.unicode structured.streamed params.stop", "altered|broken")
    ),
    "stream-text-cumulative": Effect(
        "stream.parity=altered|broken stream.text_repeated", may=all_of(STREAMED_TEXT, "altered|broken")
    ),
    "stream-in-one-chunk": Effect("stream.buffering=altered|ignored"),
    "multibyte-becomes-fffd": Effect("stream.unicode=broken stream.text_garbled"),
    "stream-ends-early": Effect(
        "stream.basic=broken stream.cut_short responses.terminal_missing",
        may=NO_USABLE_STREAM + NO_USABLE_EVENTS + "stream.done=ignored stream.finish_reason=ignored anthropic.*=broken",
    ),
    "stream-error-event": Effect("stream.basic=broken errors.stream_failed", may=NO_USABLE_STREAM + NO_USABLE_EVENTS),
    "stream-cut": Effect("stream.basic=broken stream.cut_short", may=NO_USABLE_STREAM + NO_USABLE_EVENTS),
    "stall": Effect("endpoint.timed_out", may=NO_USABLE_STREAM + NO_USABLE_EVENTS, timeout=0.5),
    "stream-stays-open": Effect("stream.closes=ignored|broken|altered stream.not_closed", timeout=0.5),
    "midstream-error-field": Effect(
        "errors.context_length=broken|altered errors.outside_data params.context_overflow=broken", deep=True
    ),
    "finish-reason-twice": Effect(
        "stream.finish_changes", may=all_of(STREAMED_CALLS + "stream.finish_reason", "altered|broken")
    ),
    "finish-reason-repeated": Effect("stream.finish_reason=altered stream.finish_repeated"),
    "finish-reason-never-sent": Effect(
        "stream.finish_reason=ignored|broken stream.finish_missing", may=NO_USABLE_STREAM + FINISH
    ),
    "finish-reason-empty-string": Effect("stream.finish_empty", may="stream.finish_reason=altered"),
    "finish-key-absent": Effect("stream.finish_key_absent"),
    "content-after-finish": Effect("stream.after_finish", may="stream.finish_reason=altered|broken"),
    "choice-without-delta": Effect("stream.delta_missing"),
    "chunk-id-changes": Effect("stream.id_changes"),
    "chunk-created-changes": Effect("stream.created_changes"),
    "chunk-model-changes": Effect("stream.model_changes"),
    "chunk-model-missing": Effect("stream.field_missing"),
    "chunk-without-choices": Effect("stream.choices_missing", may="stream.include_usage=altered"),
    "chunk-object-wrong": Effect("stream.object_wrong"),
    "role-never-sent": Effect("stream.role_missing", may="stream.parity=altered"),
    "role-repeated": Effect("stream.role_repeated"),
    "role-comes-last": Effect("stream.role_late"),
    "role-is-model": Effect("stream.role_wrong", may="stream.parity=altered"),
    "chunk-tier-unknown": Effect("stream.field_value"),
    "stream-choices-from-one": Effect("stream.choice_indexes", may="params.n=altered|broken"),
    "comment-sent-as-data": Effect("stream.data_not_json", may=NO_USABLE_STREAM),
    "done-missing": Effect("stream.done=ignored stream.done_missing"),
    "done-too-early": Effect(
        "stream.after_done",
        may=NO_USABLE_STREAM + "stream.done=altered stream.include_usage=ignored|altered params.edges=broken",
    ),
    "done-twice": Effect("stream.done_repeated", may="stream.done=altered"),
    "done-unterminated": Effect("stream.unterminated", may="stream.done=altered"),
    "stray-line": Effect("stream.stray_line"),
    "stream-wrong-content-type": Effect("stream.content_type", may="stream.basic=altered"),
    "stream-held-back": Effect("stream.buffering=altered|ignored"),
    "stream-buffered": Effect("stream.buffering=altered|ignored stream.held_back"),
    **{
        name: Effect(f"stream.basic=broken {rule}", may=NO_USABLE_STREAM + NO_USABLE_EVENTS)
        for name, rule in (("endless-stream", "endpoint.over_limit"), ("endless-line", "endpoint.over_limit"))
    },
    "keepalive-drip": Effect("endpoint.timed_out", may=NO_USABLE_STREAM + NO_USABLE_EVENTS, timeout=0.5),
}

ERRORS = {
    "errors-422": Effect("errors.envelope", may=OTHER_ERROR_SHAPE),
    "malformed-json-500": Effect("errors.malformed_json=broken"),
    "bad-messages-500": Effect(
        "errors.bad_messages=broken messages.empty=broken", may="tools.mismatched_id=broken stream.early_error=broken"
    ),
    "wrong-type-500": Effect("errors.wrong_type=broken", may="errors.bad_messages=broken stream.early_error=broken"),
    "unknown-model-500": Effect("errors.unknown_model=broken"),
    "context-length-500": Effect("errors.context_length=broken params.context_overflow=broken", deep=True),
    "stream-validation-error-200": Effect(
        "stream.early_error=broken|altered params.edges=rejected|broken errors.refused_in_stream",
        may=all_of(MISTAKES, "broken"),
    ),
    "error-with-status-200": Effect("errors.in_success", may="errors.rate_limit=altered|broken"),
    **{
        name: Effect(rule, may=OTHER_ERROR_SHAPE)
        for name, rule in {
            "error-not-nested": "errors.envelope",
            "error-in-array": "errors.envelope",
            "error-is-string": "errors.envelope",
            "error-not-json": "errors.not_json",
            "error-message-only": "errors.field_missing",
            "error-code-integer": "errors.field_type",
            "error-without-message": "errors.message_missing",
            "error-wrong-content-type": "errors.content_type",
        }.items()
    },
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
        "usage.totals=altered|broken|ignored", may="usage.cached_tokens=ignored responses.usage=altered|broken|ignored"
    ),
    "usage-counts-chunks": Effect("usage.stream_parity=altered"),
    "usage-stream-prompt-zero": Effect(
        "usage.stream_parity=altered|broken usage.zero", may="stream.include_usage=altered|broken"
    ),
    "usage-prompt-per-choice": Effect("usage.choices=altered"),
    "usage-output-one": Effect("usage.output_too_low usage.totals=altered|broken"),
    "usage-total-wrong": Effect("usage.totals=altered|broken usage.total_mismatch", may="usage.inclusion=altered"),
    "usage-total-as-string": Effect(
        "usage.field_type", may="usage.totals=altered|broken stream.include_usage=altered|broken"
    ),
    "usage-zero-with-tools": Effect("usage.zero", may="usage.stream_parity=altered|broken"),
    "usage-details-missing": Effect("usage.details=ignored", may="usage.cached_tokens=ignored"),
    "cached-tokens-zero": Effect("usage.cached_tokens=ignored"),
    "cached-outside-prompt": Effect("usage.inclusion=altered usage.cached_outside"),
    "reasoning-tokens-unreported": Effect(
        "usage.reasoning_uncounted " + "usage.reasoning_tokens=ignored params.reasoning_effort=honoured"
    ),
    "reasoning-outside-completion": Effect(
        THINKS + "usage.inclusion=altered usage.reasoning_outside", may="usage.totals=altered"
    ),
    "include-usage-ignored": Effect("stream.include_usage=ignored usage.not_streamed"),
    "usage-sent-unasked": Effect("usage.unasked_chunk", may="stream.include_usage=altered"),
    "usage-on-finish-chunk": Effect("stream.include_usage=altered usage.beside_choices"),
    "usage-on-every-chunk": Effect("stream.include_usage=altered usage.repeated"),
    "usage-comes-first": Effect("stream.include_usage=altered usage.early"),
    "usage-empty-object": Effect("usage.count_missing", may="stream.include_usage=altered"),
}

RESPONSES = {
    "resp-input-string-422": Effect("responses.basic=rejected"),
    "resp-instructions-ignored": Effect("responses.instructions=ignored"),
    "resp-instructions-ignored-in-stream": Effect(
        "responses.instructions=ignored responses.instructions@responses-stream=ignored"
    ),
    "resp-max-output-tokens-ignored": Effect(
        "responses.max_output_tokens=ignored responses.limit_overrun",
        may="params.max_tokens_ceiling@responses*=accepted",
    ),
    "resp-previous-id-ignored": Effect("responses.previous_response_id=ignored"),
    "resp-tools-ignored": Effect("responses.tools=ignored", may="responses.tools_streamed=ignored"),
    "resp-tool-choice-ignored": Effect("responses.tool_choice=ignored", may=in_responses("tools.choice_*", "ignored")),
    "resp-include-rejected": Effect("responses.defaults=rejected", may=in_responses("params.*logprobs", "rejected")),
    "resp-format-ignored": Effect("responses.json_schema=ignored", may=in_responses("structured.*", "ignored")),
    "resp-stream-ignored": Effect(
        "responses.stream=ignored|broken", may=NO_USABLE_EVENTS + "responses.tools_streamed=ignored"
    ),
    "resp-tool-results-dropped": Effect("responses.round_trip=ignored"),
    "resp-history-dropped": Effect(
        "responses.history=ignored responses.previous_response_id=ignored",
        may=in_responses("messages.consecutive_user messages.text_parts tools.several_rounds", "ignored")
        + in_responses("tools.forms tools.conversation", "ignored")
        + in_responses("messages.late_* messages.system_last", "altered"),
    ),
    "resp-history-rejected": Effect("responses.history=rejected"),
    "resp-truncation-completed": Effect(
        "responses.max_output_tokens=altered responses.truncation_hidden", may=in_responses("tools.truncated", "broken")
    ),
    "resp-usage-chat-names": Effect("responses.usage=altered|broken", may=NO_USABLE_EVENTS),
    "resp-usage-missing": Effect("responses.usage=ignored"),
    "resp-status-missing": Effect("responses.field_missing", may=NO_USABLE_EVENTS + "responses.basic=altered"),
    "resp-call-id-missing": Effect(
        "responses.tools=broken responses.field_needed", may="responses.tools_streamed=broken"
    ),
    "resp-annotations-missing": Effect("responses.field_needed", may=NO_USABLE_EVENTS),
    "resp-output-empty": Effect("responses.basic=broken", may="responses.*=broken"),
    "resp-errors-500": Effect("responses.errors=broken errors.status_mismatch", may=in_responses(MISTAKES, "broken")),
    "resp-id-changes": Effect(
        "responses.id_changes", may=NO_USABLE_EVENTS + "responses.previous_response_id*=rejected"
    ),
    "resp-status-stuck": Effect(
        "responses.status_mismatch", may=NO_USABLE_EVENTS + in_responses("tools.truncated", "broken")
    ),
    "resp-object-wrong": Effect("responses.field_value", may="responses.basic=altered"),
    "resp-created-as-string": Effect("responses.field_type", may=NO_USABLE_EVENTS),
    "resp-created-without-output": Effect("responses.field_needed", may=NO_USABLE_EVENTS),
    "resp-echo-wrong": Effect("responses.echo_differs"),
    "resp-item-ids-equal": Effect(THINKS + "responses.item_id_repeated", may=NO_USABLE_EVENTS),
    "resp-no-terminal-event": Effect("responses.stream=broken responses.terminal_missing", may=NO_USABLE_EVENTS),
    "resp-deltas-lose-spaces": Effect("responses.stream=broken|altered responses.deltas_differ"),
    "resp-delta-before-item": Effect(
        "responses.stream=broken responses.tools_streamed=broken responses.item_not_added", may=NO_USABLE_EVENTS
    ),
    **{
        name: Effect(f"responses.{rule}", may=NO_USABLE_EVENTS)
        for name, rule in {
            "resp-item-id-changes": "item_id_changes",
            "resp-completed-output-empty": "output_empty",
            "resp-final-text-differs": "output_differs",
            "resp-content-part-missing": "part_not_added",
            "resp-created-missing": "created_missing",
            "resp-item-done-missing": "item_not_done",
            "resp-items-overlap": "items_overlap",
            "resp-item-done-twice": "out_of_order",
            "resp-part-done-missing": "part_not_done",
            "resp-sequence-constant": "sequence_numbers",
            "resp-content-index-wrong": "index_gap",
            "resp-unknown-event": "unknown_event",
            "resp-event-lines-missing": "event_name",
        }.items()
    },
}

EMBEDDINGS = {
    "emb-base64-ignored": Effect("embeddings.base64=ignored embeddings.encoding_ignored"),
    "emb-dimensions-ignored": Effect("embeddings.dimensions=ignored embeddings.dimensions_ignored"),
    "emb-token-input-rejected": Effect("embeddings.token_input=rejected"),
    "emb-vectors-swapped": Effect("embeddings.batch=broken|altered"),
    "emb-index-duplicated": Effect("embeddings.batch=broken embeddings.indexes"),
    "emb-index-zero-omitted": Effect(
        "embeddings.indexes", may="embeddings.batch=broken|altered embeddings.basic=altered"
    ),
    "emb-batch-first-only": Effect("embeddings.batch=broken embeddings.count", may="embeddings.token_input=broken"),
    "emb-vector-nested": Effect("embeddings.basic=broken embeddings.unreadable", may=NO_USABLE_VECTOR),
    "emb-model-missing": Effect("embeddings.fields"),
    "emb-constant": Effect(
        "embeddings.basic=broken|ignored embeddings.identical",
        may="embeddings.batch=broken embeddings.token_input=ignored|broken",
    ),
    "emb-not-normalised": Effect("embeddings.not_normalised", may="embeddings.base64=altered"),
}

# An oddity may change only the probe that asks about that very behaviour.
ODDITIES = {
    "legal-any-key": Effect("endpoint.bad_key=accepted endpoint.no_key=accepted"),
    "legal-any-model": Effect("errors.unknown_model=accepted"),
    "legal-max-tokens-refused": Effect("params.max_tokens=rejected"),
    "legal-thinks-first": Effect(THINKS),
    "legal-dimensions-refused": Effect("embeddings.dimensions=rejected"),
    "legal-empty-final-output": Effect(may="responses.stream=altered"),
    "legal-content-with-finish": Effect("stream.payload_on_finish", may="stream.finish_reason=altered"),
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
    "verbosity-rejected": Effect("params.forms=rejected params.forms.verbosity_low=rejected"),
    "logprobs-with-tools-rejected": Effect("params.pairs=rejected params.pairs.logprobs_with_tools=rejected"),
    "assistant-first-rejected": Effect("messages.forms=rejected messages.forms.assistant_first=rejected"),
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
        "structured.pairs=ignored structured.pairs.json_schema_with_results=ignored", may="tools.forms=ignored"
    ),
    "tool-description-null-500": Effect("tools.forms=broken tools.forms.null_description=broken"),
    "nested-tool-properties-stripped": Effect("tools.forms=ignored tools.forms.tool_nested_object=ignored"),
    "string-argument-trimmed": Effect(
        all_of("tools.values_returned tools.values_returned.spaces tools.values_returned.line_breaks", "altered")
    ),
    "tool-ids-repeat-across-turns": Effect("tools.conversation=altered tools.id_recurs", may="tools.*parallel=altered"),
    "tool-id-too-long": Effect("tools.id_too_long"),
    "completion-id-constant": Effect("endpoint.id_constant", may="endpoint.request_id=altered"),
    "resp-json-answer-twice": Effect(
        "structured.json_schema@responses=ignored|altered|broken structured.several_messages",
        may="structured.*@responses=ignored|altered|broken",
    ),
    "long-tool-result-cut": Effect("tools.values=ignored tools.values.long_in_result=ignored"),
    "tool-choice-ignored-after-results": Effect("tools.pairs=ignored tools.pairs.required_with_results=ignored"),
    "only-two-rounds-kept": Effect("tools.conversation=ignored tools.history_lost", may="tools.forms*=ignored"),
    "resp-non-function-tool-refused": Effect(
        all_of("tools.forms@responses tools.forms.web_search@responses tools.forms.namespace@responses", "rejected"),
        may=in_responses("tools.forms", "rejected"),
    ),
    "resp-parallel-history-refused": Effect(
        "tools.several_rounds.parallel@responses=rejected", may=in_responses("tools.several_rounds", "rejected")
    ),
    "tool-call-left-in-reasoning": Effect(THINKS + "tools.call_in_reasoning"),
    "reasoning-sent-back-is-dropped": Effect(THINKS + "tools.reasoning_sent_back=ignored"),
    "answer-stuck-in-reasoning": Effect(THINKS + "endpoint.answer_in_reasoning"),
    "role-null-in-deltas": Effect("stream.role_null"),
    "empty-tool-calls-on-text": Effect("tools.empty_calls tools.not_called=altered"),
    "emb-string-input-rejected": Effect(
        "embeddings.forms=rejected embeddings.forms.string=rejected embeddings.basic=rejected"
    ),
    "emb-batch-vectors-corrupt": Effect("embeddings.batch_equal=altered"),
}

EXPECTED = {
    **PERSONALITIES, **ENDPOINT, **PARAMS, **MESSAGES, **STRUCTURED, **TOOLS, **STREAM, **ERRORS, **USAGE,
    **RESPONSES, **EMBEDDINGS, **GENERATED, **ODDITIES, **OF_ANTHROPIC, **HOSTED,
}  # fmt: skip

# The generated requests that a fault strikes in a way that no other probe shows, or shows as well.
for _name, _may in {
    "body-in-latin-1": "*.values_returned=altered|broken",
    "multibyte-becomes-fffd": "*.values_returned=altered",
    "text-mojibake": "*.values_returned=altered",
    "reasoning-markup-in-content": "structured.pairs=ignored",
    "history-dropped": "messages.forms=ignored tools.forms=ignored tools.conversation=ignored",
    "history-trimmed": "messages.forms=ignored tools.forms=ignored tools.pairs=ignored",
    "stream-options-rejected": "params.forms=rejected",
    "resp-include-rejected": in_responses("params.forms tools.forms", "rejected"),
    "resp-input-string-422": "messages.forms@responses*=rejected",
    "second-round-rejected": "tools.conversation=broken",
    "standard-params-rejected": "params.forms=rejected",
    "tool-id-duplicated": "tools.conversation=altered",
    "tool-without-parameters-rejected": "tools.forms=rejected",
    "user-parts-dropped": "messages.forms=ignored",
}.items():
    EXPECTED[_name] = replace(EXPECTED[_name], may=f"{EXPECTED[_name].may} {_may}")

NO_RUN = {"served-without-v1", "fifteen-a-minute"}
"""One ends a check before its first probe, with a diagnosis. The other takes half an hour, in benchmarks.hosted."""
