"""What is true of the mock where it bills wrongly, or has a silent ceiling or default."""

from tests.faults.truth import Effect

_INPUT, _OUTPUT = "usage.input_count=altered ", "usage.output_count=altered "
_HIDDEN = "usage.hidden_prompt=altered endpoint.hidden_prompt=altered endpoint.prompt_inflated"

OF_BILLING = {
    "input-padded": Effect(_INPUT),
    "input-padded-in-streams": Effect(_INPUT + "usage.stream_parity=altered"),
    "long-input-padded": Effect(_INPUT),
    "output-padded": Effect(_OUTPUT),
    "output-padded-up-to-limit": Effect(_OUTPUT),
    "counts-doubled": Effect(_INPUT + _OUTPUT + "usage.totals=broken"),
    "input-estimated": Effect(_INPUT),
    "output-estimated": Effect(_OUTPUT, may="usage.totals=broken"),
    "another-tokenizer": Effect("usage.input_count=honoured"),
    "hidden-prompt-in-real-requests": Effect(_HIDDEN),
    "hidden-prompt-at-times": Effect(_HIDDEN),
    "output-ceiling": Effect("params.output_ceiling=altered"),
    "default-temperature-low": Effect("params.default_temperature=altered"),
}
