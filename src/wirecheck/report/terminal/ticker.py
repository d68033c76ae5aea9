"""One line on standard error that shows that a command is moving."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TypeVar

from wirecheck.report.terminal.screen import is_live

T = TypeVar("T")

_BAR = 24
ERASE_LINE = "\r\x1b[K"
_LIVE_SECONDS = 0.1
# Often enough that CI does not take a slow run for a hung one.
_SPARSE_SECONDS = 15.0


@contextmanager
def progress_line(describe: Callable[[T], tuple[float, str]]) -> Iterator[Callable[[T], None]]:
    """It is redrawn and then erased on a terminal; elsewhere it is a plain line now and then.

    `describe` gives the share that is done, and words for it.
    """
    live, started, finished = is_live(sys.stderr), time.monotonic(), Event()
    latest: T | None = None

    def update(progress: T) -> None:
        nonlocal latest
        latest = progress

    # A thread, so that the clock moves while a slow server says nothing.
    def draw() -> None:
        while not finished.wait(_LIVE_SECONDS if live else _SPARSE_SECONDS):
            share, words = (0.0, "waiting for the first reply") if latest is None else describe(latest)
            words = f"{words}, {time.monotonic() - started:.0f} s"
            if live:
                words = f"[{'#' * int(_BAR * share):-<{_BAR}}] {words}"[: shutil.get_terminal_size().columns - 1]
            print(ERASE_LINE + words if live else words, end="" if live else "\n", file=sys.stderr, flush=True)

    drawing = Thread(target=draw, name="wirecheck-progress", daemon=True)
    drawing.start()
    try:
        yield update
    finally:
        finished.set()
        drawing.join()
        if live:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
