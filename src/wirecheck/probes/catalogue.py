"""Every probe, by id, in the order of the layers. A probe is found by being declared anywhere in this package."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from wirecheck import probes
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.wire.answer import Answer
from wirecheck.wire.modes import Mode
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import LAYERS

_modules = (import_module(found.name) for found in pkgutil.walk_packages(probes.__path__, f"{probes.__name__}."))
_declared = [value for module in _modules for value in list(vars(module).values()) if isinstance(value, Probe)]

PROBES: dict[str, Probe] = {probe.id: probe for probe in sorted(_declared, key=lambda probe: LAYERS.index(probe.layer))}
FEATURES = {identifier: probe for identifier, probe in PROBES.items() if probe.uses}
IN_REQUESTS = [probe for probe in FEATURES.values() if all(c.use is not ANY_REQUEST for c in probe.cases.values())]
"""The features that a request can hold, and so can lose."""


def result_ids() -> Iterator[str]:
    """Every id that a result can have."""
    for probe in PROBES.values():
        yield from probe.ids
        for mode, uses in probe.uses.items():
            yield from (str(ResultId(probe.id, part, mode.name)) for part in dict.fromkeys(["", *uses]))


def probe_of(identifier: str) -> Probe | None:
    """The declaration behind the id of any result."""
    return PROBES.get(ResultId.parse(identifier).feature)


def modes_of(probe: Probe, part: str = "") -> list[str]:
    """The modes in which a probe, or one part of it, is tested."""
    if isinstance(probe.runs_on, Mode):
        return [probe.runs_on.name]
    return [mode.name for mode, uses in probe.uses.items() if not part or part in uses]


def features_in(prompt: Prompt, answer: Answer, mode: Mode) -> Iterator[ResultId]:
    """The features, and the parts of them, that a request uses."""
    for feature in FEATURES.values():
        for part, use in feature.uses.get(mode, {}).items():
            if use.is_in(prompt, answer):
                yield ResultId(feature.id, part, mode.name)
