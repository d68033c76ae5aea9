"""What the comparison of two fingerprints can come to. It never shows that two models are the same."""

from dataclasses import dataclass
from enum import StrEnum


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


@dataclass(frozen=True, slots=True)
class ModelComparison:
    state: Likeness
    method: Method | None = None
    seen: float | None = None
    """The share of the probability that moved, or of the replies that are far off. Samples do not measure it."""
    detectable: float | None = None
    """The least share that would have been seen."""
    why_not: str = ""


class CountChange(StrEnum):
    FACTOR = "factor"
    """The same tokenizer, with every count multiplied."""
    TOKENIZER = "tokenizer"
    BASE = "base"
    """The same tokenizer, and a prompt of another size."""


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
