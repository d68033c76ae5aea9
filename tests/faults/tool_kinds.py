"""What the faults in kinds of tool, in text beside calls and in long histories should cause."""

from tests.faults.truth import Effect, all_of

_CUSTOM = "tools.custom tools.kinds tools.kinds.grammar"
_BUILT_IN = "tools.kinds tools.kinds.shell tools.kinds.local_shell tools.kinds.apply_patch tools.kinds.tool_search"

OF_TOOL_KINDS = {
    "custom-call-as-function": Effect(all_of(_CUSTOM, "broken")),
    "custom-input-wrapped": Effect(all_of(_CUSTOM, "altered")),
    "custom-input-cut-in-stream": Effect(all_of(_CUSTOM, "altered")),
    "custom-input-lines-joined": Effect(all_of(_CUSTOM, "altered")),
    "custom-input-unindented": Effect(all_of(_CUSTOM, "altered")),
    "earlier-custom-input-dropped": Effect(
        all_of("tools.kinds tools.kinds.custom tools.kinds.grammar tools.kinds.namespace_custom", "ignored")
    ),
    "namespace-left-out": Effect(all_of("tools.kinds tools.kinds.namespace tools.kinds.namespace_custom", "broken")),
    "built-in-call-as-function": Effect(all_of(_BUILT_IN, "broken")),
    "anthropic-client-tools-dropped": Effect(all_of("tools.kinds tools.kinds.bash tools.kinds.text_editor", "ignored")),
    "shell-output-dropped": Effect("tools.kinds=ignored tools.kinds.shell=ignored"),
    "grammar-only-described": Effect("tools.grammar=ignored"),
    "allowed-tools-ignored": Effect(
        "tools.choice_allowed=ignored tools.choice_allowed_required=ignored tools.called_unasked"
    ),
    "allowed-tools-list-ignored": Effect(
        "tools.choice_allowed=ignored tools.choice_allowed_required=ignored tools.called_unasked"
    ),
    "allowed-tools-first-only": Effect("tools.choice_allowed=altered tools.choice_allowed_required=altered"),
    "allowed-tools-always-required": Effect("tools.choice_allowed=altered"),
    "allowed-tools-never-required": Effect("tools.choice_allowed_required=ignored"),
    "text-before-call-cut-in-stream": Effect("tools.text=altered tools.text.before_call=altered"),
    "text-after-call-lost-in-stream": Effect("tools.text_elsewhere=altered tools.text_elsewhere.after_call=altered"),
    "marker-start-lost-in-stream": Effect("tools.text=altered tools.text.offered=altered"),
    "text-beside-call-dropped-unstreamed": Effect("tools.text=altered tools.text.before_call=altered"),
    "text-beside-call-dropped": Effect("tools.text=altered tools.text.before_call=altered"),
    "json-result-rewritten": Effect("tools.result_json=altered"),
    "is-error-dropped": Effect("tools.result_error=ignored"),
    "additional-properties-dropped": Effect(
        "tools.keywords_arrive=ignored tools.keywords_arrive.additional_properties=ignored"
    ),
    "old-results-cleared": Effect("tools.long_conversation=ignored"),
    "system-dropped-in-long-history": Effect("tools.long_conversation=ignored"),
    "late-task-replaced": Effect("tools.long_conversation=ignored"),
    "old-arguments-cleared": Effect("tools.long_conversation=ignored"),
    "late-results-swapped": Effect("tools.long_conversation=altered"),
    "late-calls-stop": Effect("tools.long_conversation=ignored tools.forced_not_called"),
    "long-history-rejected": Effect("tools.long_conversation=rejected"),
}
