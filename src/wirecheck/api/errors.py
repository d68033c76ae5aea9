"""The errors for what the caller gave."""

from wirecheck.wire.budget import above_default


class UsageError(ValueError):
    """An argument or a file cannot be used as given. The message holds no key."""


class NothingToJudge(UsageError):
    """The selection leaves no row of the contract."""


class AboveDefaultBudget(UsageError):
    def __init__(self, planned_tokens: int) -> None:
        super().__init__(above_default(planned_tokens, "`budget`"))
        self.planned_tokens = planned_tokens
