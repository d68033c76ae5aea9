"""What is true of the mock as a hosted endpoint, and the combinations that imitate providers as they are reported."""

from tests.faults.cache import LONG
from tests.faults.truth import CHAT, CHAT_STREAM, RESPONSES, Effect, all_of

_TAKES_EFFORTS = "params.reasoning_effort@*=honoured params.efforts@*=accepted "
_THINKS_ON_REQUEST = _TAKES_EFFORTS + "params.thinking_off@[ra]*=accepted "
_THINKS_IN_EVERY_MODE = _TAKES_EFFORTS + "params.thinking_off@[ra]*=honoured tools.reasoning_sent_back@[ra]*=accepted "
"""The mock's chat refuses the vendors' switches for thinking. Its other APIs have one switch each."""


def thinking(shows="", also="", modes=CHAT):
    """The model thinks in every mode. What else is claimed holds in `modes`."""
    thinks = "params.reasoning_effort@chat*=honoured usage.reasoning_tokens=honoured "
    return Effect(thinks + shows, _THINKS_IN_EVERY_MODE + also, modes=modes)


HOSTED = {
    # Which of these holds depends on whether another personality makes the model think.
    "thinking-switches": Effect(may="params.thinking_off=honoured params.thinking_on=accepted|ignored"),
    "thinks-on-request": Effect("params.reasoning_effort=honoured", also=_THINKS_ON_REQUEST),
    "thinks-at-length": thinking(),
    "thinks-on-and-on": Effect(also=_THINKS_IN_EVERY_MODE),
    "thinks-aloud": thinking(),
    "thinks-in-tags": thinking(
        all_of("structured.json_object structured.json_schema structured.non_strict", "broken")
        + "endpoint.markup_in_content"
    ),
    "thinking-unbounded": thinking("params.max_tokens=altered params.max_completion_tokens=altered"),
    "thinking-only-in-total": thinking("usage.reasoning_tokens=ignored usage.totals=altered usage.details=altered"),
    "thinking-count-estimated": thinking(),
    "thinking-hidden": thinking("usage.reasoning_tokens=ignored"),
    "thinks-only-in-streams": Effect(
        "endpoint.chat=rejected stream.basic=honoured tools.call=honoured",
        also=_THINKS_IN_EVERY_MODE,
        modes=CHAT_STREAM,
    ),
    "tools-need-thinking-off": thinking("tools.call=rejected"),
    "forcing-needs-thinking-off": thinking("tools.choice_required=rejected tools.choice_named=rejected"),
    "thinking-ignores-sampling": thinking(
        all_of("params.temperature params.top_p params.temperature_high", "ignored"),
        also="params.presence_penalty=ignored params.frequency_penalty=ignored",
    ),
    "stop-matches-thinking": thinking("params.stop=altered params.stop_in_reasoning"),
    "logprobs-cover-thinking": thinking("params.logprobs=altered params.logprobs_of_reasoning"),
    "thinking-switches-ignored": thinking(
        "params.thinking_off=ignored params.thinking_not_off", also="params.thinking_on=accepted"
    ),
    "thinking-never-switched-on": Effect(
        "params.reasoning_effort=honoured params.thinking_on=ignored",
        also=_THINKS_ON_REQUEST + "params.thinking_off=accepted",
        modes=CHAT,
    ),
    "highest-effort-500": thinking("params.efforts=broken params.efforts.xhigh=broken"),
    "resp-summary-ignored": thinking("responses.reasoning_summary=ignored", modes=RESPONSES),
    "resp-include-ignored": thinking(
        "responses.encrypted_reasoning=ignored",
        also="params.logprobs=ignored params.top_logprobs=ignored",
        modes=RESPONSES,
    ),
    "least-limit-16": Effect("params.limit_of_one=rejected"),
    "least-limit-64": Effect("params.limit_of_one=rejected params.max_tokens=honoured"),
    "temperature-excludes-top-p": Effect("params.temperature_with_top_p=rejected params.top_p=honoured"),
    "sampling-within-0-and-1": Effect(all_of("params.temperature params.temperature_high params.edges", "rejected")),
    "response-cache": Effect("endpoint.response_cache=altered params.seed=honoured usage.cached_tokens=honoured"),
    "hidden-prompt-varies": Effect(
        "endpoint.prompt_varies=altered messages.system=honoured usage.totals=honoured",
        also="usage.cached_tokens=ignored anthropic.thinking_round=accepted",
        may=all_of(LONG, "ignored"),
    ),
    "several-backends": Effect(
        "endpoint.backends=altered params.top_p=ignored params.stop=ignored",
        also="params.top_p@*=ignored anthropic.thinking_round=accepted",
        modes=CHAT,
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
