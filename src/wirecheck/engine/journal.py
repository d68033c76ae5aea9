"""The journal of a run: each exchange as it ends, with why it was sent. It answers before the network does.

The file is JSON Lines. A `sitting` line begins each command that worked on the run, and an `exchange` line follows for
each reply. A `void` line names the replies that turned out to be about the account. `decided` ends a sitting that
its budget stopped, and `whole` a run that has nothing left to send.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import TypeAdapter

from wirecheck.experiment.calls import Reply
from wirecheck.wire.exchange import Exchange, Purpose
from wirecheck.wire.reading import Reading
from wirecheck.wire.runfile import exchange_from_json, exchange_to_json

FORMAT = 1


@dataclass(frozen=True)
class Sitting:
    """One command's work on a run."""

    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    nonce: str = field(default_factory=lambda: secrets.token_hex(4))
    format: int = FORMAT


@dataclass(frozen=True)
class JournalEntry:
    exchange: Exchange
    """With its keys masked, and with its purpose."""
    number: int
    """Its place in the order of sending."""
    seconds: float = 0.0
    """From the start of its sitting to its end."""
    has_masked_reply: bool = False
    ends_outage: bool = False

    @property
    def purpose(self) -> Purpose:
        return self.exchange.purpose or Purpose()


_SITTING, _ENTRY = TypeAdapter(Sitting), TypeAdapter(JournalEntry)


class Journal:
    def __init__(self, write: Callable[[bytes], None] | None = None) -> None:
        """Without `write`, nothing is kept."""
        self.sittings: list[Sitting] = []
        self.is_offline = False
        """Whether the last sitting is replayed, and nothing is sent."""
        self.is_whole = False
        self.is_stuck = False
        """Whether this sitting's budget was too small to decide more checks than an earlier sitting had."""
        self._most_decided = -1
        self.last_number = 0
        self.earlier_seconds = 0.0
        """The time that the sittings in the file took."""
        self._write = write
        self._length = 0
        self._unused: dict[str, list[tuple[int, JournalEntry]]] = {}

    @classmethod
    def read(cls, lines: Iterable[bytes], write: Callable[[bytes], None] | None = None) -> Self:
        """Goes on from these lines in a new sitting. Without `write`, or where the run is whole, it replays them.

        A line that a kill or a full disk has cut is passed over, and so its request is sent again.
        """
        journal, void = cls(write), set[int]()
        entries: defaultdict[int, list[JournalEntry]] = defaultdict(list)
        for line in lines:
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                match json.loads(line):
                    case {"sitting": {"format": 1} as fields}:
                        journal.sittings.append(_SITTING.validate_python(fields))
                    case {"exchange": exchange} as fields if journal.sittings:
                        entry = _ENTRY.validate_python({**fields, "exchange": exchange_from_json(exchange)})
                        entries[entry.purpose.sitting].append(entry)
                    case {"void": numbers}:
                        void.update(numbers)
                    case {"decided": int(checks)}:
                        journal._most_decided = max(journal._most_decided, checks)
                    case {"whole": True}:
                        journal.is_whole = True
        journal.is_offline = write is None or journal.is_whole
        replayed = len(journal.sittings) - 1 if journal.is_offline else None
        for sitting, own in entries.items():
            journal.last_number = max(journal.last_number, *(entry.number for entry in own))
            journal.earlier_seconds += own[-1].seconds
            for entry in own if sitting == replayed else _still_true(own, void):
                journal._unused.setdefault(entry.purpose.key, []).append((journal._length, entry))
                journal._length += 1
        return journal

    @property
    def sitting(self) -> int:
        """The number of the present one, from 0."""
        return len(self.sittings) - 1

    def begin(self) -> None:
        if not (self.is_offline and self.sittings):
            self.sittings.append(Sitting())
            # The line break ends a line that was cut.
            self._add({"sitting": _SITTING.dump_python(self.sittings[-1])}, before=b"\n" if self.sitting else b"")

    def take(self, key: str, *, since: int, alone: bool) -> tuple[int, JournalEntry] | None:
        """The oldest unused entry for a call that is from the sitting `since` or later, with its place in the file."""
        unused = self._unused.get(key, [])
        for at, (_, entry) in enumerate(unused):
            if entry.purpose.sitting >= since and (entry.purpose.alone or not alone):
                return unused.pop(at)
        return None

    def append(self, entry: JournalEntry) -> int:
        """Gives its place in the file."""
        if self._write:
            self._add(vars(entry) | {"exchange": exchange_to_json(entry.exchange)})
        self._length += 1
        return self._length - 1

    def mark_void(self, numbers: list[int]) -> None:
        self._add({"void": numbers})

    def mark_budget_met(self, decided: int) -> None:
        self.is_stuck = decided <= self._most_decided
        self._add({"decided": decided})

    def mark_whole(self) -> None:
        self.is_whole = True
        self._add({"whole": True})

    def _add(self, line: dict[str, Any], before: bytes = b"") -> None:
        if self._write and not self.is_offline:
            self._write(before + json.dumps(line).encode() + b"\n")


def _still_true(entries: list[JournalEntry], void: set[int]) -> list[JournalEntry]:
    """Leaves out what a later sitting must send again.

    Failures after the last answer may be what ended the sitting. So may the last answer and those just like it, since
    some gateways give their complaint as the model's text. A reply with a masked key cannot be sent back.
    """
    kept = [entry for entry in entries if entry.number not in void and not entry.has_masked_reply]
    latest_first = sorted(kept, key=lambda entry: -entry.number)
    replies = (Reply(0, Reading(entry.exchange), number=entry.number) for entry in latest_first)
    answers = ((each.number, each.text) for each in replies if each.exchange.request.body and not each.failure)
    _, last_text = next(answers, (0, ""))
    trusted = next((number for number, text in answers if text != last_text or not text), 0)
    return [entry for entry in kept if entry.number <= trusted]
