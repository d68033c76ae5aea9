"""Writes files that may hold the user's prompts, and so are readable by their owner alone."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp


def write_whole(path: Path, text: str) -> None:
    """A failure never destroys the file that was there. A name that ends in `.gz` gets a compressed file."""
    data = gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode()
    if is_device(path):
        path.write_bytes(data)
        return
    with draft_of(path) as draft:
        draft.write_bytes(data)
        draft.replace(path.resolve())


def is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A new file beside it."""
    descriptor, name = mkstemp(prefix=f".{path.name}.", suffix=".part", dir=path.resolve().parent)
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
