"""What is true of the mock as a hosted endpoint, and the combinations that imitate providers as they are reported."""

from tests.faults.truth import Effect


def _all(probes, verdicts):
    return " ".join(f"{probe}={verdicts}" for probe in probes.split()) + " "


THINKS = "params.reasoning_effort=honoured usage.reasoning_tokens=honoured "
_SAMPLING = "params.temperature params.top_p params.presence_penalty params.frequency_penalty "
_UNCOUNTED = "params.reasoning_effort=honoured usage.reasoning_tokens=ignored "

HOSTED = {
    "thinking-switches": Effect(
        may="params.thinking_o*=honoured|accepted params.thinking_on*=ignored params.reasoning_effort=honoured|rejected"
    ),
    "thinks-on-request": Effect("params.reasoning_effort=honoured"),
    "thinks-at-length": Effect(THINKS),
    "thinks-on-and-on": Effect(may=THINKS + "params.reasoning_effort@*=honoured"),
    "thinks-aloud": Effect(THINKS),
    "thinks-in-tags": Effect(
        THINKS
        + _all("structured.json_object structured.json_schema structured.non_strict", "broken")
        + "endpoint.markup_in_content",
        may="structured.streamed=broken",
    ),
    "thinking-unbounded": Effect(THINKS + _all("params.max_tokens params.max_completion_tokens", "altered")),
    "thinking-only-in-total": Effect(_UNCOUNTED + "usage.totals=altered usage.details=altered"),
    "thinking-count-estimated": Effect(THINKS),
    "thinking-hidden": Effect(_UNCOUNTED),
    "thinks-only-in-streams": Effect("endpoint.chat=rejected stream.basic=honoured tools.call=honoured", may=THINKS),
    "tools-need-thinking-off": Effect(THINKS + "tools.call=rejected", may="tools.streamed=rejected"),
    "forcing-needs-thinking-off": Effect(THINKS + _all("tools.choice_required tools.choice_named", "rejected")),
    "thinking-ignores-sampling": Effect(
        THINKS + _all("params.temperature params.top_p params.temperature_high", "ignored"),
        may=_all(_SAMPLING, "ignored"),
    ),
    "stop-matches-thinking": Effect(THINKS + "params.stop=altered params.stop_in_reasoning"),
    "logprobs-cover-thinking": Effect(THINKS + "params.logprobs=altered params.logprobs_of_reasoning"),
    "thinking-switches-ignored": Effect(
        THINKS + "params.thinking_off=ignored params.thinking_not_off", may="params.thinking_on*=accepted"
    ),
    "thinking-never-switched-on": Effect(
        "params.reasoning_effort=honoured params.thinking_on=ignored", may="params.thinking_off*=accepted"
    ),
    "highest-effort-500": Effect(THINKS + "params.efforts=broken params.efforts.xhigh=broken"),
    "resp-summary-ignored": Effect(THINKS + "responses.reasoning_summary=ignored"),
    "resp-include-ignored": Effect(
        THINKS + "responses.encrypted_reasoning=ignored", may="params.*logprobs@responses*=ignored"
    ),
    "least-limit-16": Effect("params.limit_of_one=rejected"),
    "least-limit-64": Effect("params.limit_of_one=rejected params.max_tokens=honoured"),
    "temperature-excludes-top-p": Effect(
        "params.temperature_with_top_p=rejected params.top_p=honoured", may="params.temperature_with_top_p@*=rejected"
    ),
    "sampling-within-0-and-1": Effect(_all("params.temperature params.temperature_high params.edges", "rejected")),
    "response-cache": Effect("endpoint.response_cache=altered params.seed=honoured usage.cached_tokens=honoured"),
    "hidden-prompt-varies": Effect(
        "endpoint.prompt_varies=altered messages.system=honoured usage.totals=honoured",
        may="usage.cached_tokens=ignored",
    ),
    "several-backends": Effect(
        "endpoint.backends=altered params.top_p=ignored params.stop=ignored", may="params.edges=accepted"
    ),
    "cache-hides-itself": Effect("endpoint.request_id=honoured"),
    "model-loading": Effect("endpoint.chat=honoured"),
    "fifteen-a-minute": Effect("errors.rate_limit=ignored"),
    **dict.fromkeys(("credit-runs-out", "credit-runs-out-as-400", "credit-runs-out-as-text", "key-revoked"), Effect()),
}

PROVIDERS = {
    "thinks by default, and refuses sampling": "reasoning-model thinks-at-length least-limit-16",
    "thinks when given an effort": "thinks-on-request thinks-at-length legal-max-tokens-refused least-limit-16",
    "tools only without thinking": "reasoning-model thinks-at-length tools-need-thinking-off",
    "a router before several backends": "several-backends least-limit-16",
    "thinking beyond the limit": "thinks-at-length thinks-aloud thinking-unbounded thinking-switches "
    "forcing-needs-thinking-off",
    "thinks only in streams": "thinks-at-length thinks-aloud thinks-only-in-streams thinking-switches",
    "thinking in the total, and signatures": "thinks-at-length thinking-only-in-total needs-thought-signature-back",
    "thinking between tags": "thinks-at-length thinks-in-tags sampling-within-0-and-1",
    "no sampling while it thinks": "thinks-at-length needs-reasoning-content-back thinking-ignores-sampling "
    "forcing-needs-thinking-off",
    "temperature or top_p": "temperature-excludes-top-p",
    "a gateway with a cache": "response-cache seed-ignored",
    "a gateway with a hidden prompt": "hidden-prompt-varies",
    "a cold start, and long thoughts": "model-loading thinks-at-length thinks-on-and-on thinks-aloud",
}

CONTRACTS_FAIL = {
    "tools only without thinking": ("agent",),
    "thinks only in streams": ("basic", "agent"),
    "thinking in the total, and signatures": ("agent",),
    "no sampling while it thinks": ("agent",),
}
"""`agent` sends its calls back with the standard fields alone. Each other contract holds."""
