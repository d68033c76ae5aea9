"""One request sent two ways, for a terminal."""

from itertools import groupby

from wirecheck.pair.differences import Difference, DifferenceKind
from wirecheck.pair.doubts import Doubt
from wirecheck.pair.pairing import PairResult
from wirecheck.report.ownership import held_by
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.text import counted, one_line

_KINDS = {
    DifferenceKind.TRANSPORT: "Transport and authentication",
    DifferenceKind.REQUEST: "A request field ignored or refused",
    DifferenceKind.SPACE: "Embedding space",
    DifferenceKind.SHAPE: "Response shape",
    DifferenceKind.WORDING: "Wording",
}
_DOUBTS = {
    Doubt.NOT_SERVED: "the replies say nothing about the request",
    Doubt.NO_ANSWER: "a reply holds no answer to compare",
    Doubt.LOST_TEXT: "whether the whole request arrived, since the test requests got no input count",
    Doubt.COUNTS: "whether the whole request arrived, since one side counts too few tokens for its long texts",
    Doubt.SEED: "whether both sides obey the seed, since the test requests failed",
    Doubt.VECTORS: "whether the embedding space is the same, since one side's vectors are masked or cannot be read",
    Doubt.BUDGET: "the budget was spent",
}
_MOST_OF_A_KIND = 25
_LONGEST = 300


def print_pair(result: PairResult, ways: tuple[str, str], key_variables: tuple[str, str]) -> None:
    """`ways` says how each side's request differs, if it does."""
    screen, first = Screen(), result.first
    for name, reply, way in zip("AB", (first.a, first.b), ways, strict=True):
        words = (reply.exchange.request.url, as_str(reply.reading.request.get("model")), way)
        screen.hanging([(f"{name}  ", "strong")], "  ".join(filter(None, words)))
    for kind, found in groupby(first.differences, key=lambda difference: difference.kind):
        screen.heading(_KINDS[kind])
        _differences(screen, list(found))
    if result.shrunk:
        heading = f"after {counted(result.requests[0], 'request')} to A and {result.requests[1]} to B"
        screen.heading(f"Smallest request that still differs in {result.shrunk.differences[0].field}", heading)
        for name, line in zip("AB", result.curl_lines(key_variables), strict=True):
            screen.line((f"# {name}", "faint"))
            screen.line((line, "command"))
        screen.paragraph(held_by(result.shrunk.a.reading), "warn")
    screen.gap()
    for note in result.notes:
        screen.paragraph(note, "warn")
    if result.doubt:
        screen.hanging([("Could not tell  ", "unsure")], _DOUBTS[result.doubt])
    elif first.kind is None:
        screen.hanging([("No difference  ", "good")], "for this one request, apart from ids and times")
    elif first.kind is DifferenceKind.WORDING:
        screen.hanging([("Only the wording differs  ", "good")], "and that is not an incompatibility")
    else:
        screen.hanging([("They differ  ", "bad")], _KINDS[first.kind].lower())
    screen.show()


def _differences(screen: Screen, found: list[Difference]) -> None:
    for each in found[:_MOST_OF_A_KIND]:
        if len(each.field + each.a + each.b) < screen.width - 16:
            screen.line((f"  {each.field}  ", "strong"), ("A ", "faint"), (each.a, ""), ("  B ", "faint"), (each.b, ""))
            continue
        screen.line((f"  {each.field}", "strong"))
        for name, text in (("A", each.a), ("B", each.b)):
            screen.hanging([(f"    {name} ", "faint")], one_line(text, _LONGEST))
    if len(found) > _MOST_OF_A_KIND:
        screen.paragraph(f"and {len(found) - _MOST_OF_A_KIND} more, which --json lists", "faint", 2)
