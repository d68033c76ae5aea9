"""The ids that a contract may name, and the nearest right one to a wrong one."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from wirecheck.probes.catalogue import PROBES, probe_of, result_ids
from wirecheck.probes.declaration import Probe
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.text import quoted

CUSTOM = "custom"
REPLAY = "replay"
WINDOW = "context_window"
WINDOW_PROBE = "params.context_overflow"

PROBE_OF: dict[str, Probe] = {name: probe for name in result_ids() if (probe := probe_of(name))}
"""By the ids of probes and of their parts."""

_LONGEST_COMPARED = 80


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def probes_named(name: str) -> list[str]:
    """A glob gives whole probes, and parts only where it matches no whole probe."""
    return _matching(name, PROBES) or _matching(name, PROBE_OF)


def rules_named(name: str) -> list[str]:
    return _matching(name, RULES)


def covers(name: str, identifier: str) -> bool:
    """Whether a name or glob stands for this id, or for the probe of which it is a part."""
    return fnmatchcase(identifier, name) or fnmatchcase(".".join(identifier.split(".")[:2]), name)


def nearest(typed: str, known: Iterable[str]) -> str:
    """A clause to follow the complaint, or nothing where no name is near."""
    typed, names = typed[:_LONGEST_COMPARED].lower(), list(known)
    same_ending = [name for name in names if name.rpartition(".")[2] == typed.rpartition(".")[2]]
    close = get_close_matches(typed, names, 1, 0.85) or get_close_matches(typed, same_ending, 1, 0)
    close = close or get_close_matches(typed, names, 1, 0.5)
    return f". Did you mean {close[0]}?" if close else ""


def known_probe(name: str) -> str:
    if probes_named(name):
        return name
    if name in RULES:
        raise ValueError(f"{name} is a rule, not a probe: write `rule: {name}`")
    raise ValueError(f"no probe is named {quoted(name)}{nearest(name, PROBE_OF)}")


def known_rule(name: str) -> str:
    if rules_named(name):
        return name
    if name in PROBE_OF:
        raise ValueError(f"{name} is a probe, not a rule: write `probe: {name}`")
    raise ValueError(f"no rule is named {quoted(name)}{nearest(name, RULES)}")


def known_to_waive(name: str) -> str:
    known = [*PROBE_OF, *RULES, WINDOW]
    if name in known or is_glob(name) or name.startswith((f"{CUSTOM}.", f"{REPLAY}.")):
        return name
    hint = nearest(name, known) or f". A custom row is waived as {CUSTOM}.NAME"
    raise ValueError(f"no probe or rule is named {quoted(name)}{hint}")


def _matching(name: str, known: Iterable[str]) -> list[str]:
    return [identifier for identifier in known if fnmatchcase(identifier, name)]
