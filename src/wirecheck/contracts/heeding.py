"""What the rules make of one reply: the request fields that it shows to have been ignored, and its other faults."""

from typing import NamedTuple

from wirecheck.probes.calls import Reply
from wirecheck.rules.asked import tool_choice
from wirecheck.rules.catalogue import RULES, check
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.run import Finding
from wirecheck.wire.text import quoted
from wirecheck.wire.vocabulary import Severity

BY_THE_CLOCK = "stream.created_changes"
"""A server that stamps each chunk shows this only in the streams during which a new second begins."""
_FORMAT = ("response_format", "text")
_CHOICE = ("tool_choice", "function_call")
FIELDS_BY_RULE = {
    "params.choice_count": ("n",),
    "params.limit_overrun": LIMIT_FIELDS,
    "params.logprobs_absent": ("logprobs",),
    "params.stop_in_text": ("stop",),
    "params.top_logprobs_count": ("top_logprobs",),
    "structured.not_json": _FORMAT,
    "structured.strict_violated": _FORMAT,
    "tools.called_unasked": _CHOICE,
    "tools.forced_not_called": _CHOICE,
    "tools.parallel_unasked": ("parallel_tool_calls",),
    "tools.strict_violated": ("tools",),
    "stream.not_streamed": ("stream",),
    "usage.not_streamed": ("stream_options",),
    "responses.limit_overrun": LIMIT_FIELDS,
    "embeddings.dimensions_ignored": ("dimensions",),
    "embeddings.encoding_ignored": ("encoding_format",),
}


class Signs(NamedTuple):
    ignored: dict[str, str]
    """By field, what shows it."""
    faults: dict[str, Finding]
    """By rule, those that cannot be put down to what the model happened to say."""


def signs_in(reply: Reply) -> Signs:
    signs, asked = Signs({}, {}), reply.reading.request
    for finding in check(reply.reading):
        if finding.id == BY_THE_CLOCK:
            continue
        if field := next((name for name in FIELDS_BY_RULE.get(finding.id, ()) if name in asked), None):
            signs.ignored[field] = finding.summary
        elif finding.severity is Severity.ERROR or (
            finding.severity is Severity.WARNING and not RULES[finding.id].reads_content
        ):
            signs.faults[finding.id] = finding
    # The rules pass over a reply that the limit cut, but a forced call comes with no prose before it.
    if (
        asked.get("tools")
        and tool_choice(asked)[0] == "required"
        and reply.hit_limit
        and reply.text
        and not reply.calls
    ):
        signs.ignored["tool_choice"] = f"a call is forced, and text runs up to the limit: {quoted(reply.text)}"
    return signs
