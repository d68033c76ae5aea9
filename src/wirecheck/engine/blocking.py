"""Runs a coroutine to its end from ordinary code, also where an event loop is running, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any


def run_until_interrupted(work: Coroutine[Any, Any, None]) -> None:
    """An interrupt cancels the work, and returns once that has cleaned up."""
    with suppress(KeyboardInterrupt):
        if _is_in_a_loop():
            _run_in_a_thread(work)
        else:
            asyncio.run(work)


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_in_a_thread(work: Coroutine[Any, Any, None]) -> None:
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(serve).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
