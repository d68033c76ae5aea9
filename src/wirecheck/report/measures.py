"""A soak's figures as tables of words, which every format lays out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wirecheck.wire.caching import are_too_many
from wirecheck.wire.measures import MOST_ROUNDS, Measures, Percentiles, Proportion, Soak
from wirecheck.wire.price import Price
from wirecheck.wire.run import Run
from wirecheck.wire.text import counted

NOTHING = "-"


class Table(NamedTuple):
    title: str
    note: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]


def groups_of(soak: Soak) -> list[tuple[str, Measures]]:
    """The whole, then each way of splitting it that says something more."""
    return [
        ("all", soak.whole),
        *((f"concurrency {each.name}", each) for each in soak.by_concurrency if len(soak.by_concurrency) > 1),
        *((each.name, each) for each in soak.by_mode if len(soak.by_mode) > 1),
        *((f"backend {each.name}" if each.name else "no backend named", each) for each in soak.by_backend),
    ]


def tables_of(soak: Soak) -> list[Table]:
    groups = groups_of(soak)
    replies = _table(
        "Replies",
        "In brackets, the 95% interval.",
        groups,
        {
            "Unusable": lambda each: in_parts(each.unusable),
            "Expected call made": lambda each: in_parts(each.calls_made),
            "Valid arguments": lambda each: in_parts(each.arguments_fit),
            "Valid output format": lambda each: in_parts(each.output_fits),
        },
    )
    speed = _table(
        "Speed",
        "Only usable replies count. Times are the 50th, 95th and 99th percentiles. Tokens a second are the 50th, "
        "10th and 1st. Only streams have a first token. Throughput is the tokens a second of all requests together.",
        groups,
        {
            "First token": lambda each: _times(each.time_to_first_token),
            "Between tokens": lambda each: _times(each.time_between_tokens),
            "Tokens a second": lambda each: _speeds(each.tokens_per_second),
            "Total time": lambda each: _total_time(each, soak),
            "Throughput": lambda each: number(each.output_tokens / each.seconds) if each.seconds else NOTHING,
        },
    )
    faults = _table("Causes and rules", "", groups[1:], {"Replies": _faults})
    return [table for table in (replies, speed, _cache_table(soak), faults) if len(table.heads) > 1]


def _cache_table(soak: Soak) -> Table:
    """Empty unless a request could have met a cache. A soak of an earlier release has no such figures."""
    uses = [(name, each.cache) for name, each in groups_of(soak)]
    for name, use in soak.cache_by_round.items():
        uses.append((f"round {name}{' and later' if name == str(MOST_ROUNDS) else ''}", use))
    rows = [
        (
            name,
            f"{use.share:.0%}",
            f"{use.possible_share:.0%}",
            f"{use.misses:,}/{use.chances:,}" if use.chances else NOTHING,
        )
        for name, use in uses
    ]
    note = (
        "The percentages are of the input tokens. The rows for rounds count only prompts of 1,024 tokens or more. A "
        "request is a miss if it repeats an earlier prefix and less than half of that prefix was cached."
    )
    return Table("Cache", note, ["", "Cached", "Cacheable", "Misses"] if soak.whole.cache.chances else [], rows)


def summary_of(soak: Soak) -> str:
    source = f"sampled from {soak.recorded:,} recorded" if soak.recorded else "built in"
    modes, levels = (", ".join(each.name for each in group) for group in (soak.by_mode, soak.by_concurrency))
    where = f", in {modes}, at concurrency {levels}" if modes else ""
    return f"{counted(soak.whole.unusable.of, 'request')}, {source}{where}"


def cautions_of(run: Run) -> list[str]:
    """What a soak did not do as it was asked."""
    if not run.soak:
        return []
    limited = run.soak.whole.causes.get("http_429")
    advice = "that may be your account's limit and no fault of the endpoint. Use --rpm to stay under that limit."
    return [
        *_lost_cache(run.soak.whole, run.price),
        *([f"{counted(limited, 'request')} got a 429: {advice}"] if limited else []),
        *(f"Not counted, since the server refuses them: {name} ({why})." for name, why in run.soak.left_out.items()),
        *(
            f"At concurrency {each.name}, the real concurrency was at most {each.most_in_flight}. The replies came "
            "too quickly, or --requests, --budget or --rpm was too low."
            for each in run.soak.by_concurrency
            if each.name.isdecimal() and each.most_in_flight < 0.75 * int(each.name)
        ),
    ]


def _lost_cache(whole: Measures, price: Price | None) -> list[str]:
    use = whole.cache
    if not are_too_many(use.misses, use.chances):
        return []
    seen = f"{use.misses:,} of {use.chances:,} requests with a known prefix missed the cache"
    if not use.cached_tokens:
        seen = "No input was reported as cached"
    cost = (
        f" That is {price.share_of(use.overcharge(whole.output_tokens)):.0%} of the bill for this soak."
        if price
        else ""
    )
    return [f"{seen}: {use.lost_tokens:,} more tokens could have been cached.{cost}"]


def in_parts(seen: Proportion) -> str:
    if not seen.of:
        return NOTHING
    share, low, high = (
        f"{each * 100:.3g}" if each >= 0.001 else f"{each * 100:.2f}" if each else "0"
        for each in (seen.count / seen.of, seen.low, seen.high)
    )
    return f"{seen.count:,}/{seen.of:,} {share}% ({low}-{high})"


def number(value: float) -> str:
    """Three digits that count, and no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def time_taken(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def _times(seen: Percentiles | None) -> str:
    if not seen:
        return NOTHING
    scale, unit = (1, "s") if seen.p50 >= 1 else (1000, "ms")
    return f"{' / '.join(number(each * scale) for each in (seen.p50, seen.p95, seen.p99))} {unit}"


def _total_time(group: Measures, soak: Soak) -> str:
    """A first token is of streams alone, so it cannot be compared with a total time of all replies."""
    is_mixed = len({each.time_to_first_token is None for each in soak.by_mode if each.whole_time}) > 1
    if is_mixed and group.time_to_first_token and not any(group is each for each in soak.by_mode):
        return "see each mode"
    return _times(group.whole_time)


def _speeds(seen: Percentiles | None) -> str:
    return " / ".join(map(number, (seen.p50, seen.p10, seen.p1))) if seen else NOTHING


def _faults(each: Measures) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in (*each.causes.items(), *each.rules.items())) or NOTHING


def _table(
    title: str, note: str, groups: Sequence[tuple[str, Measures]], columns: dict[str, Callable[[Measures], str]]
) -> Table:
    """Without the columns that have nothing to show."""
    cells = {head: [cell(each) for _, each in groups] for head, cell in columns.items()}
    cells = {head: column for head, column in cells.items() if set(column) - {NOTHING}}
    return Table(title, note, ["", *cells], [*zip((name for name, _ in groups), *cells.values(), strict=True)])
