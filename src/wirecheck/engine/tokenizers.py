"""Loads the tokenizer that `--tokenizer` names. The package that does so is an optional extra."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from wirecheck.wire.text import one_line, quoted
from wirecheck.wire.tokenizer import ReferenceTokenizer

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_WHAT_TO_GIVE = "Give a tokenizer.json, or the name of a model on huggingface.co that has one"


@cache
def load_tokenizer(name: str) -> ReferenceTokenizer:
    """Raises ValueError. Only a name that is no path is asked of the hub."""
    try:
        loader = import_module("tokenizers").Tokenizer
    except ImportError:
        raise ValueError("a tokenizer needs an optional package. Install it with: pip install tokenizers") from None
    try:
        path = Path(name).expanduser()
        path = path / "tokenizer.json" if path.is_dir() else path
        if name.strip() and path.is_file():
            encoder, name = _encoder(loader.from_file(str(path))), Path(name).name
        elif _HUB_NAME.fullmatch(name) and not name.endswith(".json"):
            encoder = _encoder(loader.from_pretrained(name))
        else:
            raise FileNotFoundError("there is no such file")
        encoder.encode("A test: 12 é 你 🦜")
    except Exception as error:  # The package raises plain Exception too.
        why = one_line(str(error), 160).rstrip(".")
        raise ValueError(f"the tokenizer {quoted(name, 100)} cannot be loaded: {why}. {_WHAT_TO_GIVE}") from None

    def count(text: str) -> int:
        return len(encoder.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids)

    return ReferenceTokenizer(name, count)


def _encoder(tokenizer: Any) -> Any:
    """A file may ask for padding or truncation, which would change counts. From release 1, one compiles it first."""
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
