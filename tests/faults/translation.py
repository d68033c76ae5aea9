"""What each fault of a translating gateway should cause."""

from tests.faults.truth import Effect

OF_TRANSLATED_MESSAGES = {
    "tool-result-image-as-text": Effect("anthropic.tool_result_image=altered"),
    "search-blocks-invented": Effect("tools.hosted_unasked"),
    "block-index-reused": Effect("tools.parallel=broken anthropic.block_index", also="anthropic.thinking_round=broken"),
}
OF_TRANSLATION = {
    "image-as-text": Effect("messages.image=altered"),
    "dropped-but-counted": Effect("messages.name=ignored messages.several_system=ignored"),
    "any-of-narrowed": Effect("tools.forms=ignored tools.forms.tool_later_branch=ignored"),
    "const-dropped": Effect("tools.forms=ignored tools.forms.tool_const_value=ignored"),
    "root-description-dropped": Effect("tools.forms=ignored tools.forms.tool_root_description=ignored"),
    "recursive-ref-rejected": Effect("tools.forms=rejected tools.forms.tool_recursion=rejected"),
    "result-parts-split": Effect("tools.several_rounds=rejected tools.several_rounds.text_parts=rejected"),
    "call-reaches-other-reply": Effect("endpoint.replies_cross"),
    "rate-limit-headers-renamed": Effect("endpoint.rate_limit_headers=altered"),
    "marked-cache-outside-prompt": Effect("usage.cached_tokens=altered usage.inclusion=altered usage.cached_outside"),
    "resp-only-in-streams": Effect("responses.basic=broken responses.stream=honoured"),
    "resp-call-events-missing": Effect(
        "tools.call=broken tools.parallel=broken responses.tools_streamed=broken responses.call_not_streamed"
    ),
    "resp-incomplete-in-completed": Effect(
        "params.max_tokens=altered tools.truncated=altered responses.status_mismatch"
    ),
    "resp-incomplete-reason-length": Effect("params.max_tokens=altered tools.truncated=altered responses.field_value"),
}
