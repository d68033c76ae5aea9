"""What a soak measured, as a run file holds it."""

from dataclasses import dataclass, field

from wirecheck.wire.caching import CacheUse

MOST_ROUNDS = 20


@dataclass(frozen=True, slots=True)
class Percentiles:
    count: int
    mean: float
    p1: float
    p10: float
    p50: float
    p90: float
    p95: float
    p99: float


@dataclass(frozen=True, slots=True)
class Proportion:
    """So many of so many, with a 95% interval."""

    count: int = 0
    of: int = 0
    low: float = 0.0
    high: float = 1.0


@dataclass(frozen=True, slots=True)
class Measures:
    """The measures of all the requests of a soak, or of those at one concurrency, in one mode or from one backend."""

    name: str = ""
    unusable: Proportion = Proportion()
    causes: dict[str, int] = field(default_factory=dict)
    """How many were unusable for each cause."""
    rules: dict[str, int] = field(default_factory=dict)
    """How many replies broke each rule."""
    calls_made: Proportion = Proportion()
    """Of the usable replies in which a call was due."""
    arguments_fit: Proportion = Proportion()
    """Of the calls."""
    output_fits: Proportion = Proportion()
    """Of the usable replies to a request for JSON."""
    time_to_first_token: Percentiles | None = None
    """In seconds, as all times are. Only usable replies are timed."""
    time_between_tokens: Percentiles | None = None
    tokens_per_second: Percentiles | None = None
    whole_time: Percentiles | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    """The time from the first request to the last reply."""
    most_in_flight: int = 0
    cache: CacheUse = field(default_factory=CacheUse)


@dataclass(frozen=True, slots=True)
class Soak:
    whole: Measures
    by_concurrency: tuple[Measures, ...] = ()
    by_mode: tuple[Measures, ...] = ()
    by_backend: tuple[Measures, ...] = ()
    """Empty unless a reply names one. Those that name none have an empty name."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The kinds of built-in request that the server refuses, each with its refusal."""
    recorded: int = 0
    """How many recorded requests it drew on; 0 for the built-in ones."""
    same_replies: dict[str, int] = field(default_factory=dict)
    """The start of each text that often came whatever was asked, and how often it came."""
    cache_by_round: dict[str, CacheUse] = field(default_factory=dict)
    """Of the prompts that are long enough for a cache, by the round of their conversation. The last holds any later."""
