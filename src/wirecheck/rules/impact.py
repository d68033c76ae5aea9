"""What one finding in one reply does to a client.

The table of real clients knows a finding by its rule and field. That is too coarse for a client that validates each
unstreamed reply against the official SDK's types: it takes an empty `id`, for example, and raises on an absent one.
"""

from wirecheck.rules.clients import Impact, Record, effect_of, sign_of
from wirecheck.rules.rule import Rule
from wirecheck.rules.shapes import FIELD_PROBLEMS
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import CHAT
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.vocabulary import Severity
from wirecheck.wire.walking import walk

# The malformed fields that each such client takes. `python -m benchmarks.clients fields` tries them on the real one.
_TOLERATED = {
    "pydantic-ai-chat": {
        "created": ("absent", "null"),
        "model": ("empty",),
        "finish_reason": ("absent", "null"),
        "content": ("absent",),
        "id": ("empty",),
        "type": ("absent", "null"),
    },
}
_NO_ARGUMENTS = "tools.arguments_empty"


def impact_of(finding: Finding, reading: Reading, client: str, record: Record, severity: Severity) -> Impact:
    effect = effect_of(sign_of(finding), severity, record)
    if effect is Impact.SURVIVED and client in _TOLERATED and not reading.streamed and reading.ok:
        return Impact.UNKNOWN if _may_be_refused(finding, reading, client) else effect
    return effect


def may_fail_validation(rule: Rule, client: str) -> bool:
    is_of_a_field = rule.reason("wrong_type") in rule.templates or rule.id == _NO_ARGUMENTS
    return client in _TOLERATED and is_of_a_field and CHAT.name in rule.modes and rule.layer != "errors"


def _may_be_refused(finding: Finding, reading: Reading, client: str) -> bool:
    if finding.id == _NO_ARGUMENTS:
        functions = (as_dict(node.value) for node in walk(reading.json) if node.key == "function")
        return any(function.get("arguments") is None for function in functions)
    problem, field = finding.reason.rpartition(".")[2], str(finding.facts.get("field"))
    is_in_parts = field == "content" and isinstance(finding.facts.get("value"), list)
    return problem in FIELD_PROBLEMS and problem not in _TOLERATED[client].get(field, ()) and not is_in_parts
