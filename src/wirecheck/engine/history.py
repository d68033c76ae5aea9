"""A run's outcomes, with those that they replaced, so that what came after some moment can be taken back."""

from collections import UserDict
from collections.abc import Callable

from wirecheck.engine.selection import Check
from wirecheck.experiment.outcome import Outcome


class History(UserDict[Check, Outcome]):
    def __init__(self, replies_so_far: Callable[[], int]) -> None:
        super().__init__()
        self._replies_so_far = replies_so_far
        self._changes: list[tuple[int, Check, Outcome]] = []

    def __setitem__(self, check: Check, outcome: Outcome) -> None:
        super().__setitem__(check, outcome)
        self._changes.append((self._replies_so_far(), check, outcome))

    def up_to(self, replies: int) -> dict[Check, Outcome]:
        """As they stood before any further reply had come."""
        return {check: outcome for moment, check, outcome in self._changes if moment <= replies}
