"""What a check says on standard error while it runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wirecheck.engine.reasons import in_words
from wirecheck.report.terminal.screen import is_live
from wirecheck.report.terminal.ticker import ERASE_LINE, progress_line
from wirecheck.wire.text import counted, inert

if TYPE_CHECKING:
    from wirecheck.engine.check import Progress


@contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """The progress line, and above it each notice as it comes."""
    erase, shown = ERASE_LINE * is_live(sys.stderr), 0
    with progress_line(_described) as update_line:

        def update(progress: "Progress") -> None:
            nonlocal shown
            for notice in progress.notices[shown:]:
                print(f"{erase}{inert(in_words(*notice))}.", file=sys.stderr, flush=True)
            shown = len(progress.notices)
            update_line(progress)

        yield update


def _described(progress: "Progress") -> tuple[float, str]:
    now = f" (now {progress.mode})" if progress.mode else ""
    words = f"{progress.done} of {counted(progress.total, 'check')}{now}, {counted(progress.requests, 'request')}"
    return progress.done / (progress.total or 1), words
