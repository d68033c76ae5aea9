"""Says where and how a request differs from the one that it continues, and what a cache lost by that."""

import re
from bisect import bisect_left
from enum import StrEnum, auto
from typing import NamedTuple

from wirecheck.wire.caching import BLOCK, cacheable
from wirecheck.wire.jsontext import parse_json
from wirecheck.wire.prefix import DEFINITION, REASONING, PromptPiece
from wirecheck.wire.run import PrefixBreak
from wirecheck.wire.walking import Path, spelled, value_at, walk

_COMPACTED = 400
"""Characters. A history that has lost as many was shortened on purpose."""
_BEFORE, _AFTER = 24, 24
_TIME = re.compile(r"\d\d:\d\d|\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|\b1\d{9}")


class PrefixChange(StrEnum):
    TIME_STAMP = auto()
    SYSTEM_CHANGED = auto()
    TOOLS_REORDERED = auto()
    TOOLS_CHANGED = auto()
    TURN_EDITED = auto()
    REASONING_DROPPED = auto()


class SentPrompt(NamedTuple):
    source: str
    pieces: list[PromptPiece]
    offered: int
    """How many of the pieces a vendor would keep."""
    input_tokens: int
    cached_tokens: int


def head_of(pieces: list[PromptPiece]) -> int:
    """Returns the number of tools and instructions that come before the first turn."""
    return next((at for at, each in enumerate(pieces) if each.role not in (DEFINITION, "system")), len(pieces))


def kept_at_the_ends(old: str, new: str) -> int:
    return min(len(old), _same_start(old, new) + _same_start(old[::-1], new[::-1]))


def _same_start(old: str, new: str) -> int:
    return bisect_left(range(len(old)), True, key=lambda at: not new.startswith(old[: at + 1]))


def are_alike(old: str, new: str) -> bool:
    """Whether over half of the old text is kept: at its ends, or as runs of three words."""
    ours, theirs = ({*zip(words, words[1:], words[2:], strict=False)} for words in (old.split(), new.split()))
    kept = kept_at_the_ends(old, new)
    return 2 * kept > len(old) or 2 * len(ours & theirs) > len(ours)


def break_between(earlier: SentPrompt, later: SentPrompt, reply_at: int) -> PrefixBreak | None:
    """`reply_at` is where the later request has the earlier one's reply. Returns None where the change is deliberate,
    or costs nothing."""
    old, new = earlier.pieces[: earlier.offered], later.pieces[:reply_at]
    if later.pieces[-1].role == "user" and not any(each.role == "tool" for each in later.pieces[reply_at:]):
        # After a user's turn, templates drop the earlier reasoning themselves.
        old, new = ([each for each in side if each.role != REASONING] for side in (old, new))
    pairs = enumerate(zip(old, new, strict=False))
    at = next((at for at, (one, other) in pairs if (one.role, one.text) != (other.role, other.text)), None)
    if at is None or _is_deliberate(earlier.pieces, later.pieces[:reply_at], old[at], new[at]):
        return None
    rate = earlier.input_tokens / max(1, _size(earlier.pieces))
    possible = cacheable(round(rate * min(_size(old), _size(new))))
    lost = possible - max(cacheable(round(rate * _size_kept(old, new, at))), later.cached_tokens)
    if lost < BLOCK:
        return None
    path, before, after = _difference(old[at], new[at])
    change = _kind(old, new, at, before, after)
    if change is PrefixChange.REASONING_DROPPED:
        path, before, after = old[at].path, "", ""
    elif change is PrefixChange.TOOLS_REORDERED:
        path, before, after = new[at].path, "", ""
    return PrefixBreak(change, later.source, earlier.source, f"$.{spelled(path)}", before, after, lost_tokens=lost)


def _size(pieces: list[PromptPiece]) -> int:
    return sum(each.size for each in pieces)


def _size_kept(old: list[PromptPiece], new: list[PromptPiece], at: int) -> int:
    """A cache that goes by markers is read only up to one. Earlier requests had theirs at the ends of turns."""
    if not any(each.marked for each in old):
        return _size(old[:at]) + min(old[at].size, _same_start(old[at].text, new[at].text))
    if at > head_of(old):
        return _size(old[:at])
    return _size(old[: max((number for number, each in enumerate(old[:at], 1) if each.marked), default=0)])


def _is_deliberate(old: list[PromptPiece], new: list[PromptPiece], was: PromptPiece, now: PromptPiece) -> bool:
    """Compaction, a window that slides, a result that was cleared, or a handover to another agent."""
    old_turns, new_turns = ([p for p in side[head_of(side) :] if p.role != REASONING] for side in (old, new))
    old_answers, new_answers = (sum(each.role == "assistant" for each in side) for side in (old_turns, new_turns))
    if new_answers < old_answers or _size(old_turns) - _size(new_turns) >= _COMPACTED:
        return True
    if was.role == now.role == "tool" and 2 * now.size < was.size:
        return True
    old_head, new_head = (" ".join(sorted(each.text for each in side[: head_of(side)])) for side in (old, new))
    return old_head != new_head and len(old_head) >= _COMPACTED and not are_alike(old_head, new_head)


def _kind(old: list[PromptPiece], new: list[PromptPiece], at: int, before: str, after: str) -> PrefixChange:
    roles = old[at].role, new[at].role
    if roles[0] == REASONING != roles[1]:
        return PrefixChange.REASONING_DROPPED
    if DEFINITION in roles:
        ours, theirs = (sorted(each.text for each in side if each.role == DEFINITION) for side in (old, new))
        if ours == theirs:
            return PrefixChange.TOOLS_REORDERED
    if re.sub(r"\d", "", old[at].text) == re.sub(r"\d", "", new[at].text) and all(map(_TIME.search, (before, after))):
        return PrefixChange.TIME_STAMP
    if DEFINITION in roles:
        return PrefixChange.TOOLS_CHANGED
    return PrefixChange.SYSTEM_CHANGED if "system" in roles else PrefixChange.TURN_EDITED


def _difference(was: PromptPiece, now: PromptPiece) -> tuple[Path, str, str]:
    """Returns the path of the first value that differs, and both texts around that place."""
    path, old, new = now.path, was.text, now.text
    if was.role == DEFINITION != now.role:
        path = was.path
    elif was.role == now.role and was.path[-1] == now.path[-1] not in ("text", "content"):
        path, old, new = _inner_difference(path, old, new)
    at = _same_start(old, new)
    start = max(0, at - _BEFORE)
    return path, old[start : at + _AFTER], new[start : at + _AFTER]


def _inner_difference(path: Path, old: str, new: str) -> tuple[Path, str, str]:
    try:
        was, now = parse_json(old), parse_json(new)
    except ValueError:
        return path, old, new
    for node in walk(now):
        if isinstance(node.value, str) and isinstance(other := value_at(was, node.path), str) and other != node.value:
            return (*path, *node.path), other, node.value
    return path, old, new
