"""Says what a command could not remove from the server."""

from wirecheck.wire.run import LeftBehind
from wirecheck.wire.text import counted, one_line

_NAMED = 3
_LONGEST_ID = 70


def joined(one: LeftBehind | None, other: LeftBehind | None) -> LeftBehind | None:
    if one is None or other is None:
        return one or other
    return LeftBehind(one.ids + other.ids, one.without_id + other.without_id, other.failure or one.failure)


def left_behind_words(left: LeftBehind | None, *, most: int | None = _NAMED) -> list[str]:
    """`most` is how many ids are given. A run file has them all."""
    if left is None:
        return []
    said = []
    if left.ids:
        named = [one_line(each, _LONGEST_ID) if most else one_line(each) for each in left.ids[:most]]
        rest = len(left.ids) - len(named)
        more = f" and {rest:,} more (`left_behind` in the JSON)" if rest else ""
        why = f" ({left.failure})" if left.failure else ""
        said.append(f"Not deleted{why}, so the server may still hold: {', '.join(named)}{more}.")
    if left.without_id:
        said.append(f"The server may have stored the reply to {counted(left.without_id, 'request')} that did not end.")
    return said
