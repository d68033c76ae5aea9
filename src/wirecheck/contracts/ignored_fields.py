"""What the rules make of one reply: the request fields that it shows to have been ignored, and its other faults."""

from collections.abc import Iterator
from typing import NamedTuple

from wirecheck.contracts.features_used import FIELD_OF
from wirecheck.experiment.calls import Reply
from wirecheck.probes.catalogue import PROBES
from wirecheck.rules.asked import tool_choice
from wirecheck.rules.catalogue import RULES, check
from wirecheck.wire.modes import mode_of
from wirecheck.wire.run import Finding
from wirecheck.wire.text import quoted
from wirecheck.wire.vocabulary import Severity

BY_THE_CLOCK = "stream.created_changes"
"""A server that stamps each chunk shows this only in the streams during which a new second begins."""
SIGNS_OF_IGNORING = (
    *("params.choice_count", "params.limit_overrun", "params.logprobs_absent", "params.stop_in_text"),
    *("params.top_logprobs_count", "structured.not_json", "structured.strict_violated", "tools.called_unasked"),
    *("tools.forced_not_called", "tools.parallel_unasked", "tools.strict_violated", "stream.not_streamed"),
    *("usage.not_streamed", "responses.limit_overrun", "embeddings.dimensions_ignored", "embeddings.encoding_ignored"),
)
"""Of the rules that probes name, those that see a feature have no effect. The others see it done badly."""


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
        if finding.id in SIGNS_OF_IGNORING and (field := next(_fields_behind(finding.id, reply), None)):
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


def _fields_behind(rule_id: str, reply: Reply) -> Iterator[str]:
    """The fields without which the request would not ask for a feature that names this rule."""
    asked, mode = reply.reading.request, mode_of(reply.reading)
    for probe in (probe for probe in PROBES.values() if rule_id in probe.rules):
        if FIELD_OF.get(probe.id) in asked:
            yield FIELD_OF[probe.id]
        for use in probe.uses.get(mode, {}).values() if mode else ():
            if mode and use.is_in(reply.prompt):
                without = ((name, {key: asked[key] for key in asked if key != name}) for name in asked)
                yield from (name for name, rest in without if not use.is_in(mode.dialect.decode(rest)))
