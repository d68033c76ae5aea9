"""What one finding in one reply does to a client.

The table of real clients knows a finding by its rule and field. That is too coarse for a client that validates each
unstreamed reply against the official SDK's types: it takes an empty `id`, for example, and raises on an absent one.
"""

from collections.abc import Mapping
from typing import Any

from wirecheck.rules.catalogue import check
from wirecheck.rules.clients import Impact, Record, effect_of, sign_of
from wirecheck.rules.rule import Rule
from wirecheck.rules.shapes import FIELD_PROBLEMS
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.modes import CHAT
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.vocabulary import Severity
from wirecheck.wire.walking import walk

# The malformed fields that each such client takes. `python -m benchmarks.clients fields` tries them on the real one.
_TOLERATED = {
    "pydantic-ai-chat": {
        "endpoint.field_missing:created": ("absent", "null"),
        "endpoint.field_missing:model": ("empty",),
        "endpoint.field_missing:content": ("absent",),
        "endpoint.finish_reason_missing:finish_reason": ("absent", "null"),
        "tools.id_missing:id": ("empty",),
        "tools.type_missing:type": ("absent", "null"),
    },
}
_NO_ARGUMENTS = "tools.arguments_empty"


def impact_of(finding: Finding, reading: Reading, client: str, record: Record, severity: Severity) -> Impact:
    effect = effect_of(sign_of(finding), severity, record)
    if effect is Impact.SURVIVED and client in _TOLERATED and not reading.streamed and reading.ok:
        # A reply has one finding for each rule, and a field that the client takes may hide another.
        in_each_field = (each for each in check(reading, each_field=True) if each.id == finding.id)
        return Impact.UNKNOWN if any(_may_be_refused(each, reading, client) for each in in_each_field) else effect
    return effect


def may_fail_validation(rule: Rule, client: str) -> bool:
    is_of_a_field = rule.reason("wrong_type") in rule.templates or rule.id == _NO_ARGUMENTS
    return client in _TOLERATED and is_of_a_field and CHAT.name in rule.modes and rule.layer != "errors"


def _may_be_refused(finding: Finding, reading: Reading, client: str) -> bool:
    if finding.id == _NO_ARGUMENTS:
        functions = (as_dict(node.value) for node in walk(reading.json) if node.key == "function")
        return any(function.get("arguments") is None for function in functions)
    named = [{"reason": finding.reason, "facts": finding.facts}, *map(as_dict, as_list(finding.facts.get("also")))]
    return any(_is_untolerated(each["reason"], each["facts"], client) for each in named)


def _is_untolerated(reason: str, facts: Mapping[str, Any], client: str) -> bool:
    rule, _, problem = reason.rpartition(".")
    is_in_parts = facts.get("field") == "content" and isinstance(facts.get("value"), list)
    tolerated = _TOLERATED[client].get(f"{rule}:{facts.get('field')}", ())
    return problem in FIELD_PROBLEMS and problem not in tolerated and not is_in_parts
