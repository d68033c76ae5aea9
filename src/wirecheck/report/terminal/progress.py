"""Shows that a run is moving, on standard error."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING

from wirecheck.engine.reasons import in_words
from wirecheck.report.terminal.screen import is_live
from wirecheck.wire.text import counted, inert

if TYPE_CHECKING:
    from wirecheck.engine.check import Progress

_BAR = 24
_ERASE_LINE = "\r\x1b[K"
_LIVE_SECONDS = 0.1
# Often enough that CI does not take a slow run for a hung one.
_SPARSE_SECONDS = 15.0


@contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """One line that is redrawn and then erased on a terminal; elsewhere a plain line now and then."""
    live, started, finished = is_live(sys.stderr), time.monotonic(), Event()
    latest: Progress | None = None

    def update(progress: "Progress") -> None:
        nonlocal latest
        for notice in progress.notices[len(latest.notices) if latest else 0 :]:
            print(f"{_ERASE_LINE * live}{inert(in_words(*notice))}.", file=sys.stderr, flush=True)
        latest = progress

    # A thread, so that the clock moves while a slow server says nothing.
    def draw() -> None:
        while not finished.wait(_LIVE_SECONDS if live else _SPARSE_SECONDS):
            words = f"{_words(latest)}, {time.monotonic() - started:.0f} s"
            if live:
                words = f"{_bar(latest)} {words}"[: shutil.get_terminal_size().columns - 1]
            print(_ERASE_LINE + words if live else words, end="" if live else "\n", file=sys.stderr, flush=True)

    drawing = Thread(target=draw, name="wirecheck-progress", daemon=True)
    drawing.start()
    try:
        yield update
    finally:
        finished.set()
        drawing.join()
        if live:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def _words(progress: "Progress | None") -> str:
    if progress is None:
        return "waiting for the first reply"
    now = f" (now {progress.mode})" if progress.mode else ""
    return f"{progress.done} of {counted(progress.total, 'check')}{now}, {counted(progress.requests, 'request')}"


def _bar(progress: "Progress | None") -> str:
    filled = _BAR * progress.done // progress.total if progress and progress.total else 0
    return f"[{'#' * filled:-<{_BAR}}]"
