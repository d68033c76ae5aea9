"""Mistakes in a contract file, in the words of someone who writes YAML."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from wirecheck.contracts.format import (
    ROW_KINDS,
    ContractFile,
    CustomRow,
    Expectations,
    ProbeRow,
    ProfileRow,
    RuleRow,
    Waiver,
)
from wirecheck.contracts.names import nearest
from wirecheck.contracts.yamltext import Place
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.text import counted, one_line, quoted

_ROW_MODELS: dict[object, type[BaseModel]] = {
    "probe": ProbeRow,
    "rule": RuleRow,
    "custom": CustomRow,
    "profile": ProfileRow,
}
_MUST_BE = {
    "model_type": "keys with values",
    "dict_type": "keys with values",
    "list_type": "a list, each item starting with -",
    "string_type": "text",
    "int_type": "a whole number",
    "bool_type": "true or false",
}
_OF_A_UNION = {"streamed": "true, false or both", "tool": "a name, true or false", "headers": "true, false or text"}


class Mistake(NamedTuple):
    file: str
    line: int
    """0 where it concerns the file as a whole."""
    message: str

    def __str__(self) -> str:
        return one_line(f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}")


class ContractError(ValueError):
    """The contract cannot be used. The message lists every mistake, one a line."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = tuple(sorted(set(mistakes)))
        heading = [f"the contract has {counted(len(self.mistakes), 'mistake')}:"] if len(self.mistakes) > 1 else []
        super().__init__("\n".join([*heading, *map(str, self.mistakes)]))


def explained(error: ErrorDetails) -> tuple[Place, str]:
    place, model = _located(error["loc"])
    kind, given = error["type"], error["input"]
    keys = [step for step in place if isinstance(step, str)]
    key = keys[-1] if keys else "a contract"
    if kind == "value_error":
        return place, str(error.get("ctx", {})["error"])
    if kind == "extra_forbidden":
        hint = nearest(key, model.model_fields) or f". The keys here are {', '.join(model.model_fields)}"
        return place, f"unknown key {quoted(key)}{hint}"
    if kind == "missing":
        return place, f"`{key}` is missing"
    if kind == "union_tag_not_found":
        typo = next((word for word in as_dict(given) if nearest(word, ROW_KINDS) and word not in ROW_KINDS), None)
        hint = f"; it has {quoted(typo)}{nearest(typo, ROW_KINDS)}" if typo else ", as in `- probe: params.seed`"
        return place, f"a row needs exactly one of the keys probe, rule, custom and profile{hint}"
    if given is None or kind in ("too_short", "string_too_short"):
        return place, f"`{key}` is empty"
    shown = one_line(to_json_text(given), 40)
    if union := next((name for name in keys[:3] if name in _OF_A_UNION and kind != "dict_type"), None):
        return place[: place.index(union) + 1 + (union == "headers")], (
            f"`{union}` takes {_OF_A_UNION[union]}, not {shown}"
        )
    if kind == "literal_error":
        choices = re.findall(r"[\w-]+", str(error.get("ctx", {})["expected"]).replace(" or ", " "))
        return place, f"`{key}` takes {', '.join(choices)}, not {shown}{nearest(str(given), choices)}"
    if kind in _MUST_BE:
        subject = "each item of " if place and isinstance(place[-1], int) else ""
        return place, f"{subject}{f'`{key}`' if keys else key} must be {_MUST_BE[kind]}, not {shown}"
    return place, f"`{key}` {error['msg'].removeprefix('Input ')}"


def _located(steps: Place) -> tuple[Place, type[BaseModel]]:
    """The place in the file, without the step that names the kind of row, and the model whose key stands there."""
    if len(steps) > 2 and steps[0] == "rows":
        place = (*steps[:2], *steps[3:])
        return place, Expectations if len(place) > 3 and place[2] == "expect" else _ROW_MODELS[steps[2]]
    return steps, Waiver if len(steps) > 2 and steps[0] == "waivers" else ContractFile
