"""What the comparison of two fingerprints can come to. It never shows that two models are the same."""

from dataclasses import dataclass
from enum import StrEnum

from wirecheck.probes.witness.answers import Way


class Likeness(StrEnum):
    """Declared worst first."""

    DIFFERS = "differs"
    NOT_COMPARED = "not_compared"
    NO_DIFFERENCE_SEEN = "no_difference_seen"


class Method(StrEnum):
    LOGPROBS = "logprobs"
    SOME_LOGPROBS = "some_logprobs"
    """Some replies are like the reference's, and some are far from them."""
    SAMPLES = "samples"
    SAMPLES_AND_LOGPROBS = "samples_and_logprobs"
    """One run has only samples, and the other only logprobs."""
    LIKELIEST = "likeliest"
    """Answers at temperature 0 are not the ones that the logprobs make likeliest."""


@dataclass(frozen=True, slots=True)
class ModelComparison:
    state: Likeness
    method: Method | None = None
    seen: float | None = None
    """The share of the probability that moved, or of the replies that are far off. Samples do not measure it."""
    detectable: float | None = None
    """The least share that would have been seen."""
    why_not: str = ""
    ways: tuple[Way, ...] = ()
    """The kinds of request that were compared. If only one kind differs, it is that one."""
    is_partial: bool = False
    """Whether it differs only in that kind."""


class RequestKind(StrEnum):
    TOOLS = "tools"
    HISTORY = "history"
    STREAM = "stream"


@dataclass(frozen=True, slots=True)
class SharedCounts:
    """The input or the output counts of the requests that both runs sent."""

    state: Likeness
    requests: int = 0
    """How many were compared."""
    kinds: tuple[RequestKind, ...] = ()
    """Those that some of them have. Where counts rose, those that all such requests have."""
    risen: int = 0
    before: int = 0
    after: int = 0
    """The tokens of the requests whose counts rose, in each run."""
    why_not: str = ""


class CountChange(StrEnum):
    FACTOR = "factor"
    """The same tokenizer, with every count multiplied."""
    TOKENIZER = "tokenizer"
    BASE = "base"
    """The same tokenizer, and a prompt of another size."""
    REQUESTS = "requests"
    """Other requests than the fixed texts count more."""


@dataclass(frozen=True, slots=True)
class CountComparison:
    state: Likeness
    change: CountChange | None = None
    factor: float | None = None
    """What the fixed texts add to a count, as a multiple of the reference's."""
    added: int | None = None
    """The tokens by which each prompt is longer, beside the factor. None with another tokenizer."""
    detectable: float | None = None
    """The least padding that would have been seen, as a share."""
    why_not: str = ""
    inputs: SharedCounts | None = None
    """None where the fixed texts already show that every count has changed."""
    outputs: SharedCounts | None = None
    """It has no part in `state`."""
