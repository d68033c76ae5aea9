"""The allow-list of `--redact-content`: names that belong to the APIs, and what of their values may be kept."""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LABELS = _names(
    """object role type finish_reason native_finish_reason stop_reason reason status code service_tier tool_choice
    function_call effort reasoning_effort verbosity format encoding_format include modalities truncation media_type ttl
    detail mode phase require_approval search_context_size prompt_cache_retention"""
)
"""Their values are words of the protocol."""
MODELS = _names("model system_fingerprint owned_by anthropic_version")
IDS = _names("id tool_call_id call_id item_id previous_response_id tool_use_id response_id request_id file_id")
NUMBERS = _names(
    """index output_index content_index summary_index annotation_index prompt_index sequence_number created created_at
    completed_at expires_at temperature top_p top_k min_p n best_of presence_penalty frequency_penalty
    repetition_penalty top_logprobs logprobs logprob max_tool_calls dimensions code status status_code
    prompt_tokens completion_tokens total_tokens input_tokens output_tokens cached_tokens reasoning_tokens
    thinking_tokens text_tokens audio_tokens image_tokens video_tokens budget_tokens max_tokens max_completion_tokens
    max_output_tokens cache_creation_input_tokens cache_read_input_tokens cache_write_tokens ephemeral_5m_input_tokens
    ephemeral_1h_input_tokens accepted_prediction_tokens rejected_prediction_tokens prompt_cache_hit_tokens
    prompt_cache_miss_tokens web_search_requests web_fetch_requests context_length max_model_len"""
)
FREE_FORM = _names("arguments metadata variables logit_bias headers")
"""Objects whose keys and values are all the user's."""
SCHEMAS = _names("parameters schema input_schema output_schema")
FIELDS = (LABELS | MODELS | IDS | NUMBERS | FREE_FORM | SCHEMAS) | _names(
    """messages message content text delta choices usage stream stream_options include_usage include_obfuscation
    obfuscation tools tool_calls function functions custom name description strict parallel_tool_calls allowed_tools
    disable_parallel_tool_use response_format json_schema output_config output_format stop stop_sequence stop_sequences
    stop_details seed user user_id safety_identifier prompt_cache_key store background input instructions system prompt
    output output_text response item part summary annotations annotation citations citation refusal reasoning
    reasoning_content reasoning_details encrypted_content thinking signature display content_block partial_json
    cache_control cache_creation server_tool_use is_error source data url image_url input_audio audio voice transcript
    file file_data file_url filename title error errors param incomplete_details prompt_tokens_details
    completion_tokens_details input_tokens_details output_tokens_details embedding token tokens bytes token_id token_ids
    prompt_token_ids prediction conversation container context_management web_search_options chat_template_kwargs
    enable_thinking enabled extra_content google thought_signature provider timings x_groq content_filter_results
    prompt_filter_results server_label server_url mcp_servers action query results has_more first_id last_id
    display_name loc msg"""
)

SCHEMA_PARTS = _names(
    "items prefixItems anyOf oneOf allOf not if then else additionalProperties contains propertyNames"
)
SCHEMA_MAPS = _names("properties patternProperties $defs definitions")
SCHEMA_VALUES = _names(
    """title description default const enum examples pattern minimum maximum exclusiveMinimum exclusiveMaximum
    multipleOf minLength maxLength minItems maxItems minProperties maxProperties uniqueItems nullable $id $comment"""
)

HEADERS = re.compile(
    r"accept(?:-encoding)?|content-(?:type|length|encoding)|transfer-encoding|connection|cache-control|user-agent|"
    r"server|date|vary|retry-after(?:-ms)?|x-should-retry|(?:x-|anthropic-)ratelimit-(?!key).*|x-accel-buffering|"
    r"x-stainless-.*|(?:anthropic|openai)-(?:version|beta|processing-ms)"
)
QUERY = _names("api-version beta stream starting_after")
ROUTE = _names(
    """api openai anthropic publishers deployments chat completions responses embeddings models model messages
    count_tokens invoke input_items cancel files batches"""
)
