"""What generated requests are put together from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.prompts import FILLER, user
from wirecheck.experiment.uses import Edit, Use
from wirecheck.wire.prompt import Prompt


@dataclass(frozen=True, eq=False)
class Ingredient:
    """Wherever it puts the note, the note must reach the model."""

    use: Use
    layer: str
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    """Two that take the same thing cannot be in one request."""
    bare: bool | None = False
    """It shares a request only with others that are. None goes with both."""
    is_long: bool = False
    """A failure that takes two such is one of size."""
    proven: bool = True
    """The vendor's own service is known to take it. Otherwise it is a part of `params.schema_only`."""
    deep: bool = False
    stands_on: tuple[Probe, ...] = ()
    """Features of which it is a special case. Where one fails in the same way, the fault is that feature's."""
    owner: tuple[Probe, str] | None = None
    """The feature, and its part, that tests it alone. Without one, it is a part of `LAYER.forms` or `LAYER.values`."""
    is_lost: Callable[[Reply], object] | None = None
    """Whether a reply shows that it had no effect."""
    needs_text: bool = False
    """Its effect cannot be seen in a reply that is a call."""
    needs_copy: bool = False
    """Its effect can be seen only in a reply that copies the words which the question dictates."""
    counted: str = ""
    """A text that it adds, which is too short to hold the note, and must move the count itself."""
    stand_in: Edit = lambda prompt: prompt
    """Adds as many plain characters as that text has, in its place."""


def owned(probe: Probe, part: str = "", *, use: Use | None = None, layer: str = "", **terms: Any) -> Ingredient:
    found = use or probe.cases[part].use
    assert found
    return Ingredient(found, layer or probe.layer, owner=(probe, part), **terms)


def recognised(what: str, add: Edit, is_in: Callable[[Prompt], object]) -> Use:
    """Returns a use that only recognises itself: an ingredient's control is put together without it."""
    return Use(what, add, lambda prompt: Prompt((user(FILLER),)) if is_in(prompt) else prompt)
