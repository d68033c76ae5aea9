"""The format of a client's table: what the client sends, which probes test that, and which switch avoids it."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from wirecheck.probes.catalogue import FEATURES, modes_of, probe_of
from wirecheck.report.client_settings import TABLES
from wirecheck.wire.modes import MODES, Mode
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

Lines = dict[str, str]
"""Text in the client's format, by the slot of the template that takes it."""


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ClientRoute(_Entry):
    """One API that the client can be set to."""

    name: str
    modes: tuple[str, ...]
    lines: Lines = {}
    model_prefix: str = ""
    adds_v1: bool = False
    """The client puts /v1 behind the URL that it is given."""
    contract: str = ""
    """The built-in contract with its requests on this API."""
    record: str = ""
    """Its name in the table of what real clients survive."""
    survives: tuple[str, ...] = ()
    """For a client that is not in that table, the rules that it was seen to survive."""

    @property
    def api(self) -> str:
        return MODES[self.modes[0]].api


class ClientNeed(_Entry):
    probes: tuple[str, ...]
    why: str
    level: Literal["required", "if_decided", "optional"] = "required"
    """`if_decided` lets a weak model leave it open. `optional` is what only some applications use."""
    accept: tuple[Verdict, ...] = (Verdict.HONOURED, Verdict.ACCEPTED, Verdict.ALTERED)
    apis: tuple[str, ...] = ()
    """The routes on which it is needed. Empty for all."""
    modes: tuple[str, ...] = ()
    """Where to look, if not in the route's modes."""
    models: str = "*"
    """Globs, with spaces between, over the model's name without its provider."""
    switch: Lines = {}
    instead: tuple[str, ...] = ()
    """The probes of what the client sends under the switch."""
    replaces: tuple[str, ...] = ()
    """The probes of other needs that no longer matter under the switch."""
    cost: str = ""
    """What the user loses by the switch."""
    field: str = ""
    """Its name where the client's own request is refused for it."""
    sends_back: tuple[str, ...] = ()
    """The probe may fail, if its control has no more than these fields."""

    def applies(self, route: ClientRoute, model: str) -> bool:
        is_named = any(fnmatchcase(model.lower().rpartition("/")[2], glob) for glob in self.models.split())
        return route.api in (self.apis or [route.api]) and is_named


class ClientLimits(_Entry):
    first_request: int = 0
    """Tokens, roughly. 0 where the application writes the prompt."""
    output: int = 0
    """The limit that it asks for by default."""
    output_apis: tuple[str, ...] = ("chat", "responses", "anthropic")
    window_lines: Lines = {}
    output_lines: Lines = {}
    in_small_window: str = ""
    """What else the user must set there."""
    together: bool = False
    """The client takes both numbers or neither."""


class ClientTable(_Entry):
    title: str
    version: str
    paste: str
    """Where the text goes."""
    comment: Literal["#", "//"]
    expands: tuple[str, ...] = ()
    """Marks that the client replaces wherever they stand in the file."""
    template: str
    """A line `@name` is a slot. `$url`, `$model` and `$prefixed_model` become quoted strings."""
    blocks: dict[str, str] = {}
    """Smaller templates, each for the slot of its name. One whose own slots are all empty is left out."""
    limits: ClientLimits
    routes: tuple[ClientRoute, ...]
    """The preferred first."""
    needs: tuple[ClientNeed, ...]


def load_table(client: str) -> ClientTable:
    own = tomllib.loads(TABLES[client].read_text("utf-8"))
    common = tomllib.loads(Path(__file__).with_name("needs.toml").read_text("utf-8"))
    return ClientTable.model_validate(own | {"needs": [*own["needs"], *common["needs"]]})


def ids_in(name: str, modes: tuple[str, ...]) -> list[str]:
    """Returns the ids under which a run has the results of this probe or part in these modes."""
    probe = probe_of(name)
    assert probe, name
    if probe.id in FEATURES:
        return [f"{name}@{mode}" for mode in modes_of(probe, ResultId.parse(name).part) if mode in modes]
    if isinstance(probe.runs_on, Mode):
        return [name] if probe.runs_on.name in modes else []
    return [name] if probe.api in (None, *(MODES[mode].api for mode in modes)) else []
