"""Finds and reads a contract, with everything that it extends."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wirecheck.contracts.contract import (
    Contract,
    ModesFrom,
    Row,
    counterparts_of,
    has_own_mode,
    rate_row,
    rows_of,
    window_row,
    with_default_modes,
)
from wirecheck.contracts.format import FORMAT, ContractFile, WrittenRow
from wirecheck.contracts.idle_rows import accepts_everything, without_idle_rows
from wirecheck.contracts.mistakes import ContractError, Mistake, explained
from wirecheck.contracts.names import BARE_IDS, nearest
from wirecheck.contracts.yamltext import Document, Unreadable, read_yaml
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.limits import MIB
from wirecheck.wire.migration import converted_contract, with_untested_comments
from wirecheck.wire.reading import Api
from wirecheck.wire.text import quoted

__all__ = ["BUILT_IN", "DEFAULT", "STARTER", "ContractError", "default_contract", "load_contract"]

_FOLDER = Path(__file__).with_name("builtin")
BUILT_IN = {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"), key=lambda path: path.stem)}
DEFAULT = "basic"
STARTER = Path(__file__).with_name("starter.yaml")
FILE_BYTES = MIB
LONGEST_CHAIN = 20

_WITHOUT_CHAT = {
    api: _FOLDER / "without_chat" / f"{api}.yaml" for api in (Api.RESPONSES, Api.ANTHROPIC, Api.EMBEDDINGS)
}
_OWN_FILES = {*_FOLDER.rglob("*.yaml")}
_NEEDS_MODES = "this row has nothing to test. A glob takes in Anthropic's API only where `modes` names it"
_ROW: TypeAdapter[Any] = TypeAdapter(WrittenRow)


def load_contract(name_or_path: str | os.PathLike[str] = DEFAULT, held: Mapping[str, Any] | None = None) -> Contract:
    """A built-in name wins over a file of that name. Raises ContractError, which lists every mistake.

    With `held`, the `files` of a contract that was loaded before, it reads those and no file of the user's.
    """
    given, loader = os.fspath(name_or_path), _Loader(held)
    path = loader.find(given, Path())
    if path is None:
        raise ContractError([Mistake(given, 0, _not_found(given))])
    contract = loader.load(path, ())
    rows, idle = without_idle_rows(with_default_modes(contract.rows), loader.asked)
    # Other mistakes may have left out what these rows need.
    mistakes = loader.mistakes or idle
    if not mistakes and not rows:
        mistakes = [Mistake(str(path), 1, "the contract asks for nothing that can fail: give it `rows` or `extends`")]
    if mistakes:
        raise ContractError(mistakes)
    instead = _WITHOUT_CHAT if path == BUILT_IN[DEFAULT] else {}
    without_chat = {api: load_contract(file).rows for api, file in instead.items()}
    return replace(contract, rows=rows, without_chat=without_chat, source=given, files=loader.files)


@cache
def default_contract() -> Contract:
    return load_contract(DEFAULT)


def _folded(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _key(path: Path) -> str:
    """The name by which `find` gives this file again, from any folder."""
    if BUILT_IN.get(path.stem) == path:
        return path.stem
    return f"./{path}" if _folded(str(path)) in BUILT_IN else path.as_posix()


def _not_found(name: str) -> str:
    hint = "" if Path(name).suffix else nearest(name, BUILT_IN)
    return f"no such file or built-in contract{hint or '.'} Built in: {', '.join(BUILT_IN)}"


class _Loader:
    def __init__(self, held: Mapping[str, Any] | None) -> None:
        self.mistakes: list[Mistake] = []
        self.files: dict[str, Any] = {}
        """By key, with each name under `extends` replaced by the key of that file."""
        self.asked: set[str] = set()
        self._held = held
        self._loaded: dict[Path, Contract] = {}
        self._first_paths: dict[Path, Path] = {}

    def find(self, name: str, folder: Path) -> Path | None:
        """A file keeps the path by which it was first found."""
        if built_in := BUILT_IN.get(_folded(name)):
            return built_in
        if self._held is not None:
            return Path(name) if _key(Path(name)) in self._held or Path(name) in _OWN_FILES else None
        if not name or not os.path.exists(folder / name):  # noqa: PTH110 (never raises)
            return None
        return self._first_paths.setdefault((folder / name).resolve(), folder / name)

    def load(self, path: Path, chain: tuple[Path, ...]) -> Contract:
        if path not in self._loaded:
            try:
                contract = self._contract(path, self._read(path), (*chain, path))
            except Unreadable as error:
                self.mistakes.append(Mistake(str(path), error.line, str(error)))
                contract = Contract(path.stem)
            self._loaded[path] = contract
        return self._loaded[path]

    def _read(self, path: Path) -> Document:
        if self._held is None or path in _OWN_FILES:
            return _document(_bytes_of(path))
        # JSON is YAML too, so what a run holds meets the limits of a file on depth and on the number of values.
        return _document(json.dumps(self._held[_key(path)]).encode())

    def _contract(self, path: Path, document: Document, chain: tuple[Path, ...]) -> Contract:
        try:
            written = ContractFile.model_validate(document.value)
        except ValidationError as error:
            written = ContractFile()
            document.mistakes += [(document.line_of(place), text) for place, text in map(explained, error.errors())]
        parents = self._parents(path, document, chain)
        limits = [window_row(written.context_window)] if written.context_window else []
        if written.max_failure_rate is not None:
            line = document.line_of(("max_failure_rate",))
            limits.append(replace(rate_row(written.max_failure_rate), written_at=(str(path), line)))
        modes = tuple(written.modes or ())
        inherited = [row for parent in parents for row in parent.rows]
        if modes:
            inherited = [*(each for row in inherited for each in counterparts_of(row, modes)), *inherited]
            inherited = [replace(row.in_modes(modes, ModesFrom.CONTRACT), is_inherited=True) for row in inherited]
            limits = [row.in_modes(modes, ModesFrom.CONTRACT) for row in limits]
        own = [replace(row, recording=written.recording) for row in self._own_rows(path, document, modes)]
        rows = [row for row in (*inherited, *own, *limits) if not row.is_empty]
        self.asked |= {row.id for row in limits if not accepts_everything(row)}
        waivers = [*(written.waivers or ()), *(waiver for parent in parents for waiver in parent.waivers)]
        not_tested = [*(each for parent in parents for each in parent.not_tested), *written.not_tested]
        self.mistakes += [Mistake(str(path), line, message) for line, message in document.mistakes]
        return Contract(
            written.name.strip() or path.stem,
            written.description.strip(),
            tuple({row.id: row for row in rows}.values()),
            tuple({id(waiver): waiver for waiver in waivers}.values()),
            tuple(dict.fromkeys(not_tested)),
        )

    def _parents(self, path: Path, document: Document, chain: tuple[Path, ...]) -> list[Contract]:
        """Read from the raw document, so that their mistakes are listed along with this file's."""
        extends, paths = as_dict(document.value).get("extends"), []
        for number, name in enumerate(extends if isinstance(extends, list) else [extends]):
            if isinstance(name, bool | list | dict | None) or not (name := str(name).strip()):
                continue
            line, parent = document.line_of(("extends", number)), self.find(name, path.parent)
            if parent is None:
                document.mistakes.append((line, f"extends {quoted(name)}: {_not_found(name)}"))
            elif parent in chain:
                document.mistakes.append((line, f"extends {quoted(name)}, which leads back to this file"))
            elif len(chain) >= LONGEST_CHAIN:
                document.mistakes.append((line, f"more than {LONGEST_CHAIN} contracts extend one another"))
            else:
                paths.append(parent)
        if path not in _OWN_FILES:
            self.files[_key(path)] = as_dict(document.value) | {"extends": [*map(_key, paths)] or None}
        return [self.load(parent, chain) for parent in paths]

    def _own_rows(self, path: Path, document: Document, modes: tuple[str, ...]) -> list[Row]:
        """Within one file, a row that names an id wins over a glob that covers it."""
        rows: dict[str, Row] = {}
        named_on: dict[str, int] = {}
        for number, raw in enumerate(as_list(as_dict(document.value).get("rows"))):
            line = document.line_of(("rows", number))
            with suppress(ValidationError):  # Already listed, with the mistakes of the whole file.
                written = _ROW.validate_python(raw)
                found = [replace(row, written_at=(str(path), line)) for row in rows_of(written, bool(modes))]
                # Which rules break a client is measured anew for each release, and must not spoil a stored contract.
                if not found and not as_dict(raw).get("hurts"):
                    why = "`severity` leaves this row no rule" if "severity" in raw else _NEEDS_MODES
                    document.mistakes.append((line, why))
                placed = [_placed(row, modes) for row in found]
                self.asked |= {row.id for row in placed if not accepts_everything(row)}
                empty = [row for row in placed if row.is_empty and (not row.by_glob or all(r.is_empty for r in placed))]
                if empty:
                    document.mistakes.append((line, f"{empty[0].name} is not tested in the modes that are given"))
                for row in (row for row in placed if not row.is_empty):
                    if row.id not in named_on:
                        rows[row.id] = row
                        if not row.by_glob:
                            named_on[row.id] = line
                    elif not row.by_glob:
                        document.mistakes.append((line, f"{row.id} already has a row, on line {named_on[row.id]}"))
        return list(rows.values())


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise Unreadable(0, f"cannot be read: {error.strerror}") from None
    if len(data) > FILE_BYTES:
        raise Unreadable(0, f"larger than {FILE_BYTES // MIB} MiB, which is the limit for a contract")
    return data


def _document(data: bytes) -> Document:
    document = read_yaml(data)
    top = as_dict(document.value)
    if document.value is None:
        raise Unreadable(1, "the file is empty. `wirecheck contract init` writes a starter")
    if {"results", "exchanges"} <= top.keys():
        raise Unreadable(1, "this is a run file, not a contract")
    if (found := as_int(top.get("format")) or FORMAT) > FORMAT:
        message = f"this contract has format {found}, and this release reads up to {FORMAT}: upgrade wirecheck"
        raise Unreadable(document.line_of(("format",)), message)
    if top and top.get("format") in (None, 1):
        document.value = converted_contract(top, BARE_IDS)
    if top:
        document.value = with_untested_comments(document.value, data)
    return document


def _placed(row: Row, modes: tuple[str, ...]) -> Row:
    """A row that names `stream.done`, or a rule on chat streams, means that, whatever the contract's modes."""
    placed = row.in_modes(modes, ModesFrom.CONTRACT) if modes else row
    return row if placed.is_empty and not row.by_glob and has_own_mode(row.name) else placed
