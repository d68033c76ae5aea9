"""Reads `expectations.toml`: whose API a probe is held to, the source of that, and what the vendor's models refuse."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Verdict, is_among, vendor_of


@dataclass(frozen=True)
class Basis:
    vendor: str
    ids: str
    source: str
    verdicts: tuple[Verdict, ...] = ()
    """Empty where they are those that the probe declares."""


@dataclass(frozen=True)
class ModelLimit:
    """Something that some of a vendor's own models refuse."""

    apis: tuple[str, ...]
    ids: str
    what: str
    named: str
    models: str
    source: str
    only_with: str = ""
    only_without: str = ""


_TABLE = tomllib.loads((files("wirecheck.experiment") / "expectations.toml").read_text("utf-8"))
BASES = [
    *(Basis(**each | {"verdicts": tuple(map(Verdict, each["verdicts"]))}) for each in _TABLE["departures"]),
    *(Basis(**each) for each in _TABLE["sources"]),
]
MODEL_LIMITS = [ModelLimit(**each | {"apis": tuple(each["apis"])}) for each in _TABLE["limits"]]


@cache
def basis_of(probe_id: str, api: Api | None) -> Basis:
    return next(each for each in BASES if each.vendor == vendor_of(api) and is_among(probe_id, each.ids))


def limits_within(identifier: str, api: Api | None) -> list[ModelLimit]:
    """Those about a probe, a part of it, or the probe that it is a part of."""
    return [
        limit
        for limit in MODEL_LIMITS
        if api in limit.apis
        and any(is_within(identifier, each) or is_within(each, identifier) for each in limit.ids.split())
    ]


def is_within(identifier: str, whole: str) -> bool:
    return f"{identifier}.".startswith(f"{whole}.")
