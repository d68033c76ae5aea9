"""The words that results and findings are made of."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

LAYERS = (
    "endpoint",
    "params",
    "messages",
    "structured",
    "tools",
    "stream",
    "errors",
    "usage",
    "responses",
    "anthropic",
    "embeddings",
)
MODE_NAMES = ("chat", "chat-stream", "responses", "responses-stream", "anthropic", "anthropic-stream")
"""The names of `wire.modes`, for the command line, which must start without loading any dialect."""


class Verdict(StrEnum):
    """Declared worst first."""

    BROKEN = "broken"
    IGNORED = "ignored"
    REJECTED = "rejected"
    ALTERED = "altered"
    INCONCLUSIVE = "inconclusive"
    ACCEPTED = "accepted"
    HONOURED = "honoured"
    SKIPPED = "skipped"

    @property
    def decided(self) -> bool:
        return self not in (Verdict.INCONCLUSIVE, Verdict.SKIPPED)


class Severity(StrEnum):
    """Declared worst first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index, default=Verdict.SKIPPED)


def differs(verdict: Verdict, expected: Collection[Verdict]) -> bool:
    """Decided, and not what is expected. Where nothing is, only `broken` differs."""
    return verdict.decided and verdict not in expected if expected else verdict is Verdict.BROKEN


def vendor_of(api_or_mode: str | None) -> str:
    """Whose API it is."""
    return "Anthropic" if (api_or_mode or "").startswith("anthropic") else "OpenAI"


def layer_of(identifier: str) -> str:
    return identifier.partition(".")[0]


def layer_rank(layer: str) -> int:
    """A contract's own requests and replayed ones come after the layers."""
    return LAYERS.index(layer) if layer in LAYERS else len(LAYERS)


def is_among(identifier: str, globs: str) -> bool:
    """`globs` has spaces between them."""
    return any(fnmatchcase(identifier, glob) for glob in globs.split())
