"""A tokenizer that the user names, to which a server's counts are held."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class ReferenceTokenizer:
    name: str
    count: Callable[[str], int]
