"""The ids that a contract may name, and the nearest right one to a wrong one."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from wirecheck.engine.selection import Check, checks_of
from wirecheck.experiment.declaration import Probe
from wirecheck.probes.catalogue import PROBES, probe_of, result_ids
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.migration import new_ids
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId
from wirecheck.wire.text import quoted

CUSTOM = "custom"
PROFILE = "profile"
REPLAY = "replay"
RULE_GLOB = "rule:"
"""The id of a row of rules is this, followed by its glob."""
FAILURE_RATE = "endpoint.failure_rate"
WINDOW = "context_window"
WINDOW_PROBE = "params.context_overflow"

PROBE_OF: dict[str, Probe] = {name: probe for name in result_ids() if (probe := probe_of(name))}
"""By the id of any result."""
REPORTED: dict[str, list[str]] = tomllib.loads(Path(__file__).with_name("reported.toml").read_text("utf-8"))
"""By client, the rules that were reported to break it. `hurts` takes these too, beside those that were seen to."""

BARE_IDS = [name for name in PROBE_OF if "@" not in name]
_WHOLES = [name for name in BARE_IDS if name.count(".") == 1]

_LONGEST_COMPARED = 80


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


@lru_cache(maxsize=512)
def probes_named(name: str) -> list[str]:
    """A glob gives whole probes, and parts only where it matches no whole probe. What follows an @ is kept."""
    bare, at, mode = name.partition("@")
    found = _matching(bare, _WHOLES) or _matching(bare, BARE_IDS)
    if not at:
        return found
    return [f"{each}@{mode}" for each in found if any(f"{each}@{m}" in PROBE_OF for m in modes_named(mode))]


def modes_named(name: str) -> tuple[str, ...]:
    return tuple(mode for mode in _matching(name, MODES) if not is_anthropic_by_wildcard(name, mode))


def is_anthropic_by_wildcard(glob: str, found: str) -> bool:
    """OpenAI itself lacks Anthropic's API, so a glob asks for that only if it begins like its name."""
    return found.startswith(Api.ANTHROPIC) and is_glob(glob[:1])


@cache
def checks_named(name: str) -> list[Check]:
    """Gives what an id without a mode stands for, in every mode that it has."""
    feature, part, _ = ResultId.parse(name)
    return [check for check in checks_of(PROBES[feature]) if part in ("", check.part)] if feature in PROBES else []


def rules_named(name: str) -> list[str]:
    return _matching(name, RULES)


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
    bare, at, mode = name.partition("@")
    if at and not modes_named(mode):
        raise ValueError(f"no mode is named {quoted(mode)}. The modes are {', '.join(MODES)}")
    if at and probes_named(bare):
        raise ValueError(f"{quoted(bare)} names no feature that is tested in {mode}")
    if renamed := new_ids(bare):
        raise ValueError(f"{bare} is now {', '.join(renamed)}")
    if bare == FAILURE_RATE:
        raise ValueError(f"{bare} has no row of its own: give the contract a `max_failure_rate`")
    if bare in RULES:
        raise ValueError(f"{bare} is a rule, not a probe: write `rule: {bare}`")
    raise ValueError(f"no probe is named {quoted(name)}{nearest(name, BARE_IDS)}")


def known_scope(name: str) -> str:
    return name if name == PROFILE else known_probe(name)


def known_rule(name: str) -> str:
    if rules_named(name):
        return name
    if name in PROBE_OF:
        raise ValueError(f"{name} is a probe, not a rule: write `probe: {name}`")
    raise ValueError(f"no rule is named {quoted(name)}{nearest(name, RULES)}")


def is_row_of_a_contract(name: str) -> bool:
    """Whether it is no built-in probe or rule, but may be the id of a row."""
    bare = name.strip().lower().partition("@")[0]
    return bare in (WINDOW, FAILURE_RATE) or bare.startswith((f"{CUSTOM}.", f"{PROFILE}.", f"{REPLAY}.", RULE_GLOB))


def result_behind(row_id: str) -> str:
    """The id of the result that holds a row's evidence."""
    name, at, mode = row_id.partition("@")
    return WINDOW_PROBE + at + mode if name == WINDOW else row_id


def known_to_waive(name: str) -> str:
    if name.startswith(RULE_GLOB):
        raise ValueError("a row of several rules is waived by the id of the rule that found something")
    known = [*PROBE_OF, *RULES, WINDOW, FAILURE_RATE]
    if name in known or is_glob(name) or name.startswith((f"{CUSTOM}.", f"{PROFILE}.", f"{REPLAY}.")):
        return name
    if "@" in name or new_ids(name):
        bare, _, mode = name.partition("@")
        return name if bare in (WINDOW, FAILURE_RATE, *RULES) and modes_named(mode) else known_probe(name)
    hint = nearest(name, [*BARE_IDS, *RULES, WINDOW, FAILURE_RATE]) or f". A custom row is waived as {CUSTOM}.NAME"
    raise ValueError(f"no probe or rule is named {quoted(name)}{hint}")


def _matching(name: str, known: Iterable[str]) -> list[str]:
    return [identifier for identifier in known if fnmatchcase(identifier, name)]
