"""Tells a refusal that is a fact about the model from one that is a fault of the server.

It is a fact where some of the vendor's own models refuse the same thing, and the refusal is clear: a 4xx that names
the thing as not supported, each time, streamed and not. Such a check still differs, so a contract that needs the
feature fails.
"""

import re
from collections.abc import Mapping

from wirecheck.engine.selection import Check
from wirecheck.experiment.expectations import MODEL_LIMITS, ModelLimit, is_within
from wirecheck.experiment.outcome import Outcome
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

_ABOUT_THE_REQUEST = (400, 404, 422)
_DECLINES = re.compile(
    r"support|支持|invalid.value|deprecated|not (?:allowed|permitted|available|accepted|enabled|compatible)"
    r"|cannot|can't|\bonly\b|unknown|unrecogni[sz]ed|not an? [\w-]+ model",
    re.IGNORECASE,
)
_FAILED_AT_IT = re.compile(
    r"decod|corrupt|malformed|traceback|internal|failed to|\b(?:key|type|index|attribute|import|modulenotfound)error",
    re.IGNORECASE,
)
"""A server that says so took the feature, and then went wrong."""
_ECHO = re.compile(r"""["'](?:messages|model)\\?["']\s*:\s*\\?["'\[].*""", re.DOTALL)
"""An error that quotes the request names each of its fields."""
_NOT_ALWAYS = ("under_load", "on_backends")


def model_limits(outcomes: Mapping[Check, Outcome]) -> dict[Check, str]:
    """Gives what the model refuses, for each check whose difference is no fault."""
    decided = {check: outcome for check, outcome in outcomes.items() if outcome.verdict.decided}
    refused = {check.probe.id for check, outcome in decided.items() if outcome.verdict is Verdict.REJECTED}
    found: dict[Check, str] = {}
    for limit in MODEL_LIMITS:
        for identifier in (each for each in limit.ids.split() if ResultId.parse(each).feature in refused):
            for api in limit.apis:
                own = _within(decided, identifier, api)
                if own and all(_is_clear(each, limit) for each in own.values()) and _is_alike(limit, api, decided):
                    found |= {check: limit.what for check, outcome in own.items() if check.differs(outcome)}
    return found


def _within(outcomes: Mapping[Check, Outcome], identifier: str, api: str) -> dict[Check, Outcome]:
    return {
        check: outcome
        for check, outcome in outcomes.items()
        if check.api == api and is_within(str(check.id._replace(mode="")), identifier)
    }


def _is_clear(outcome: Outcome, limit: ModelLimit) -> bool:
    if outcome.verdict is not Verdict.REJECTED or any(map(outcome.facts.get, _NOT_ALWAYS)):
        return False
    if outcome.rate and outcome.rate.failed not in (0, outcome.rate.of):
        return False
    error = outcome.deciding[0].reading.error if outcome.deciding else None
    if error is None or error.status not in _ABOUT_THE_REQUEST or _FAILED_AT_IT.search(error.message):
        return False
    said = f"{error.param or ''} {error.code or ''} {_ECHO.sub('', error.message)}"
    return bool(_DECLINES.search(said) and re.search(limit.named, said, re.IGNORECASE))


def _is_alike(limit: ModelLimit, api: str, decided: Mapping[Check, Outcome]) -> bool:
    """Whether the server also does what the models with this limit do. A narrow run may not show `only_without`."""
    if limit.only_with:
        name, _, other_api = limit.only_with.partition("@")
        if {each.verdict for each in _within(decided, name, other_api).values()} != {Verdict.HONOURED}:
            return False
    others = _within(decided, limit.only_without, api) if limit.only_without else {}
    return all(each.verdict is Verdict.REJECTED for each in others.values())
