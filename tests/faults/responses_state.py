"""What the faults of stored responses, of compaction and against Open Responses should cause."""

from tests.faults.truth import Effect

OF_RESPONSES_STATE = {
    "resp-fetch-missing": Effect("responses.fetch=rejected", may="responses.input_items=rejected"),
    "resp-fetch-output-empty": Effect("responses.fetch=altered"),
    "resp-input-items-empty": Effect("responses.input_items=ignored", deep=True),
    "resp-delete-ignored": Effect("responses.delete=ignored", deep=True),
    "resp-delete-only-hides": Effect("responses.delete=ignored", deep=True),
    "compaction-trigger-ignored": Effect("responses.compaction_trigger=ignored"),
    "compaction-item-dropped": Effect("responses.compaction_trigger=ignored responses.compact=ignored", deep=True),
    "compaction-item-rejected": Effect("responses.compaction_trigger=rejected responses.compact=rejected", deep=True),
    "compaction-summary-empty": Effect("responses.compaction_trigger=ignored responses.compact=ignored", deep=True),
    "compaction-skips-tools": Effect("responses.compaction_trigger=ignored responses.compact=ignored", deep=True),
    "compaction-item-twice": Effect("responses.compaction_trigger=broken"),
    "compaction-route-missing": Effect("responses.compact=rejected responses.open_spec.compact=rejected", deep=True),
    "compaction-model-optional": Effect("responses.open_spec.compact_without_model=altered", deep=True),
    "resp-penalties-missing": Effect(
        "responses.open_spec.response=altered responses.open_spec.stream=altered", deep=True
    ),
    "resp-phase-500": Effect("responses.open_spec=broken", may="messages.forms=broken", deep=True),
    "resp-untyped-message-rejected": Effect("responses.basic=rejected", may="messages.forms=rejected"),
}
