"""What `wirecheck lint` prints."""

from wirecheck.engine.harm import by_harm
from wirecheck.report.terminal.screen import Screen, Span
from wirecheck.rules.clients import broken_at
from wirecheck.traffic.gaps import Gap
from wirecheck.traffic.linting import Group, Lint, Passed, Tally
from wirecheck.traffic.passing import PassedOver
from wirecheck.traffic.prefix_changes import PrefixChange
from wirecheck.wire.price import Price, money
from wirecheck.wire.run import PrefixBreak
from wirecheck.wire.text import counted, quoted
from wirecheck.wire.vocabulary import Severity

_TONES = {Severity.ERROR: "bad", Severity.WARNING: "warn", Severity.NOTE: "faint"}
_PASSED_OVER = {
    PassedOver.OTHER_ROUTE: ("exchange", "of other traffic"),
    PassedOver.OTHER_API: ("exchange", "of another vendor's own API"),
    PassedOver.REDIRECT: ("exchange", "whose reply is a redirect"),
    PassedOver.NO_BODY: ("exchange", "whose reply was recorded without its body"),
    PassedOver.NO_REPLY: ("exchange", "with no reply"),
    PassedOver.NOT_FINISHED: ("exchange", "that the client or the recorder did not finish"),
    PassedOver.TOO_LARGE: ("exchange", "too large for the proxy to record"),
    PassedOver.NOT_HTTP_FILE: ("file", "of a protocol other than HTTP"),
    PassedOver.UNKNOWN_FILE: ("file", "in no known format"),
}
_GAPS = {
    Gap.NO_REQUEST: "without a request body",
    Gap.UNREADABLE_REQUEST: "whose request body is cut or is not a JSON object",
    Gap.UNUSABLE_SCHEMA: "with a schema that cannot be checked",
    Gap.TIMED_OUT: "whose reply timed out",
    Gap.ONLY_ERRORS: "whose reply is an error, and no call has an answer",
}
_CHANGES: dict[str, tuple[str, str]] = {
    PrefixChange.TIME_STAMP: ("A time stamp changed", "Put it in the newest message, and leave earlier ones alone."),
    PrefixChange.SYSTEM_CHANGED: ("The system prompt changed", "Put what changes in the newest message."),
    PrefixChange.TOOLS_REORDERED: ("The tools came in another order", "Sort them."),
    PrefixChange.TOOLS_CHANGED: ("The tools changed", "Offer the same tools in each turn, written in the same way."),
    PrefixChange.TURN_EDITED: ("An earlier turn changed", "Send each turn again as it was first sent."),
    PrefixChange.REASONING_DROPPED: ("Reasoning that was sent before is gone", "Keep it until the user's next turn."),
}
_BELOW: list[Span] = [(" " * 11, "")]


def print_lint(lint: Lint, price: Price | None = None) -> None:
    screen = Screen()
    for (host, model), group in sorted(lint.groups.items()):
        if group.tallies or group.breaks:
            name = "  ".join(filter(None, (host, model))) or "saved reply"
            screen.heading(name, counted(group.exchanges, "exchange"))
            for tally in _worst_first(group):
                _tally(screen, tally)
            for found in group.breaks.values():
                _prefix_break(screen, found, group, price)
    _summary(screen, lint)
    screen.show()


def _worst_first(group: Group) -> list[Tally]:
    return sorted(group.tallies.values(), key=_rank)


def _rank(tally: Tally) -> tuple[object, ...]:
    return tally.example.severity is Severity.NOTE, by_harm(tally.example), -tally.count, tally.example.id


def _tally(screen: Screen, tally: Tally) -> None:
    finding, hurts = tally.example, broken_at(tally.example)
    screen.line(
        (f"  {finding.severity:7}  ", _TONES[finding.severity]),
        (finding.id, "strong"),
        (f"  in {counted(tally.count, 'exchange')}", ""),
        (f"; breaks {', '.join(hurts)}" if hurts else "", ""),
    )
    screen.hanging(_BELOW, finding.summary)
    screen.line(*_BELOW, (", ".join(filter(None, (tally.source, finding.place))), "faint"))


def _prefix_break(screen: Screen, found: PrefixBreak, group: Group, price: Price | None) -> None:
    what, advice = _CHANGES[found.change]
    screen.line(
        ("  cache    ", "warn"),
        ("the client changed its prefix", "strong"),
        (f"  in {counted(found.count, 'exchange')}", ""),
    )
    texts = f", from {quoted(found.before)} to {quoted(found.after)}" if found.before or found.after else ""
    screen.hanging(_BELOW, f"{what}{texts}. {advice}")
    cost = f"About {found.lost_tokens:,} tokens could not be read from a cache."
    if price:
        bill = group.overcharge(found)
        cost += (
            f" That cost {money(price.excess(bill))}, or {price.share_of(bill):.0%} of the bill for these exchanges."
        )
    screen.hanging(_BELOW, cost)
    screen.line(*_BELOW, (f"{found.source}, {found.place}", "faint"))
    screen.line(*_BELOW, (f"it continues {found.earlier_source}", "faint"))


def _summary(screen: Screen, lint: Lint) -> None:
    counts = lint.counts()
    worst = next((severity for severity in Severity if counts[severity]), None)
    found = ", ".join(counted(counts[severity], severity) for severity in Severity) if worst else "no findings"
    screen.gap()
    if lint.linted:
        tone = _TONES[worst] if worst else "good" if lint.is_whole else "unsure"
        screen.line((f"Linted {counted(lint.linted, 'exchange')}: ", "strong"), (found, tone))
    else:
        screen.paragraph("Linted nothing: the input has no reply of an API that wirecheck knows.", "warn")
    if breaks := sum(found.count for group in lint.groups.values() for found in group.breaks.values()):
        screen.paragraph(f"The client changed its own prompt prefix in {counted(breaks, 'exchange')}.", "warn")
    for reason, (noun, words) in _PASSED_OVER.items():
        if passed := lint.passed_over.get(reason):
            _with_first(screen, f"Skipped {counted(passed.count, noun)} {words}.", passed)
    for gap, passed in lint.partly_judged.items():
        sentence = f"Could not compare the reply with the request in {counted(passed.count, 'exchange')} {_GAPS[gap]}."
        _with_first(screen, sentence, passed)
    if lint.damaged:
        screen.paragraph(f"Could not read {counted(lint.damaged, 'part')} of the input.", "bad")
    for bug in lint.bugs:
        screen.paragraph(f"A bug in wirecheck, not in the traffic: {bug}.", "warn")
    if lint.linted and not (lint.is_whole or lint.damaged or counts[Severity.ERROR]):
        screen.hanging([("Could not tell  ", "unsure")], "the parts that were not judged may contain an error")
    if worst:
        tallies = (tally for group in lint.groups.values() for tally in group.tallies.values())
        command = f"wirecheck explain {min(tallies, key=_rank).example.id}"
        screen.hanging([("Next  ", "strong"), (command, "command"), ("  ", "")], "says what to do about it", "faint")


def _with_first(screen: Screen, sentence: str, passed: Passed) -> None:
    screen.paragraph(sentence)
    screen.line(("  first: " if passed.count > 1 else "  ", "faint"), (passed.source, "faint"))
