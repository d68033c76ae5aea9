"""Named departures from the reference behaviour: faults, personalities and legal oddities."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from itertools import combinations

from wirecheck.mock.call import Hook
from wirecheck.mock.faults.declare import FAULTS, Fault

__all__ = ["FAULTS", "BadFaults", "Fault", "can_combine", "hooks_of"]

# Within a stage, hooks run in this order: those that need a reply in good shape come before those that damage it.
_MODULES = (
    *("hosted", "thinking"),
    *("personalities", "oddities", "params", "messages", "structured", "tools", "forms", "reasoning", "tool_calls"),
    *(
        "tool_kinds",
        "translation",
        "cache",
        "usage",
        "billing",
        "chunks",
        "stream",
        "responses_state",
        "responses",
        "anthropic",
        "anthropic_stream",
        "embeddings",
        "endpoint",
        "intermittent",
        "shape",
        "framing",
    ),
    *("errors", "availability", "hostile"),
)
for _module in _MODULES:
    import_module(f"{__name__}.{_module}")


class BadFaults(ValueError):
    """A name is unknown, or two cannot be combined; the message says which."""


def can_combine(first: str, second: str) -> bool:
    return first == second or not FAULTS[first].decides or FAULTS[first].decides != FAULTS[second].decides


def hooks_of(names: Iterable[str]) -> list[Hook]:
    """In the order of declaration, so that the order in which they are named makes no difference."""
    chosen = dict.fromkeys(map(_known, names))
    for first, second in combinations(chosen, 2):
        if not can_combine(first, second):
            raise BadFaults(f"{first} and {second} cannot be combined: both decide {FAULTS[first].decides}")
    return [hook for name, fault in FAULTS.items() if name in chosen for hook in fault.hooks]


def _known(typed: str) -> str:
    name = typed.strip().lower().replace("_", "-")
    if name in FAULTS:
        return name
    nearest = get_close_matches(name, FAULTS, n=1, cutoff=0.4)
    raise BadFaults(f"no fault is named {typed!r}" + (f" (the nearest is {nearest[0]})" if nearest else ""))
