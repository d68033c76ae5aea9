"""Finds and reads a contract, with everything that it extends."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wirecheck.contracts.contract import (
    Contract,
    ModesFrom,
    Row,
    has_own_mode,
    rate_row,
    rows_of,
    window_row,
    with_default_modes,
)
from wirecheck.contracts.format import FORMAT, ContractFile, WrittenRow
from wirecheck.contracts.mistakes import ContractError, Mistake, explained
from wirecheck.contracts.names import nearest
from wirecheck.contracts.yamltext import Document, Unreadable, read_yaml
from wirecheck.wire.jsontext import as_dict, as_int, as_list
from wirecheck.wire.limits import MIB
from wirecheck.wire.reading import Api
from wirecheck.wire.text import quoted

__all__ = ["BUILT_IN", "DEFAULT", "STARTER", "ContractError", "load_contract"]

_FOLDER = Path(__file__).with_name("builtin")
BUILT_IN = {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"), key=lambda path: path.stem)}
DEFAULT = "basic"
STARTER = Path(__file__).with_name("starter.yaml")
FILE_BYTES = MIB
LONGEST_CHAIN = 20

_WITHOUT_CHAT = {
    api: _FOLDER / "without_chat" / f"{api}.yaml" for api in (Api.RESPONSES, Api.ANTHROPIC, Api.EMBEDDINGS)
}
_WITHOUT_PROFILE = {BUILT_IN[path.stem]: path for path in (_FOLDER / "without_profile").glob("*.yaml")}
_ROW: TypeAdapter[Any] = TypeAdapter(WrittenRow)


def load_contract(name_or_path: str | os.PathLike[str] = DEFAULT) -> Contract:
    """A built-in name wins over a file of that name. Raises ContractError, which lists every mistake."""
    given, loader = os.fspath(name_or_path), _Loader()
    path = _find(given, Path())
    if path is None:
        raise ContractError([Mistake(given, 0, _not_found(given))])
    contract = loader.load(path, ())
    if not loader.mistakes and not contract.rows:
        loader.mistakes.append(Mistake(str(path), 1, "the contract asks for nothing: give it `rows` or `extends`"))
    if loader.mistakes:
        raise ContractError(loader.mistakes)
    instead = _WITHOUT_CHAT if path == BUILT_IN[DEFAULT] else {}
    without_chat = {api: load_contract(file).rows for api, file in instead.items()}
    rows, general = with_default_modes(contract.rows), with_default_modes(loader.without_profiles(path))
    return replace(contract, rows=rows, without_chat=without_chat, without_profile=general)


def _find(name: str, folder: Path) -> Path | None:
    built_in = BUILT_IN.get(name.strip().lower().replace("_", "-"))
    return built_in or (folder / name if name and os.path.exists(folder / name) else None)  # noqa: PTH110 (never raises)


def _not_found(name: str) -> str:
    hint = "" if Path(name).suffix else nearest(name, BUILT_IN)
    return f"no such file or built-in contract{hint or '.'} Built in: {', '.join(BUILT_IN)}"


class _Loader:
    def __init__(self, instead: Mapping[Path, Path] | None = None) -> None:
        self.mistakes: list[Mistake] = []
        self._instead = instead or {}
        self._loaded: dict[Path, Contract] = {}

    def without_profiles(self, path: Path) -> tuple[Row, ...]:
        """The rows that the contract has with each built-in profile in it replaced by general probes."""
        has_any = any(each.resolve() in self._loaded for each in _WITHOUT_PROFILE)
        return _Loader(_WITHOUT_PROFILE).load(path, ()).rows if has_any else ()

    def load(self, path: Path, chain: tuple[Path, ...]) -> Contract:
        path = self._instead.get(path, path)
        if path.resolve() not in self._loaded:
            try:
                contract = self._contract(path, _document(path), (*chain, path.resolve()))
            except Unreadable as error:
                self.mistakes.append(Mistake(str(path), error.line, str(error)))
                contract = Contract(path.stem)
            self._loaded[path.resolve()] = contract
        return self._loaded[path.resolve()]

    def _contract(self, path: Path, document: Document, chain: tuple[Path, ...]) -> Contract:
        try:
            written = ContractFile.model_validate(document.value)
        except ValidationError as error:
            written = ContractFile()
            document.mistakes += [(document.line_of(place), text) for place, text in map(explained, error.errors())]
        parents = self._parents(path, document, chain)
        limits = [window_row(written.context_window)] if written.context_window else []
        limits += [rate_row(written.max_failure_rate)] if written.max_failure_rate is not None else []
        modes = tuple(written.modes or ())
        source = ModesFrom.BUILT_IN if path.parent == _FOLDER else ModesFrom.CONTRACT
        taken = [*(row for parent in parents for row in parent.rows), *limits]
        if modes:
            taken = [row for row in (row.in_modes(modes, source) for row in taken) if not row.is_empty]
        own_from = len(taken) - len(limits)
        rows = [*taken[:own_from], *_own_rows(document, modes, source), *taken[own_from:]]
        waivers = [*(written.waivers or ()), *(waiver for parent in parents for waiver in parent.waivers)]
        self.mistakes += [Mistake(str(path), line, message) for line, message in document.mistakes]
        return Contract(
            written.name.strip() or path.stem,
            written.description.strip(),
            tuple({row.id: row for row in rows}.values()),
            tuple({id(waiver): waiver for waiver in waivers}.values()),
        )

    def _parents(self, path: Path, document: Document, chain: tuple[Path, ...]) -> list[Contract]:
        """Read from the raw document, so that their mistakes are listed along with this file's."""
        extends, parents = as_dict(document.value).get("extends"), []
        for number, name in enumerate(extends if isinstance(extends, list) else [extends]):
            if isinstance(name, bool | list | dict | None) or not (name := str(name).strip()):
                continue
            line, parent = document.line_of(("extends", number)), _find(name, path.parent)
            if parent is None:
                document.mistakes.append((line, f"extends {quoted(name)}: {_not_found(name)}"))
            elif parent.resolve() in chain:
                document.mistakes.append((line, f"extends {quoted(name)}, which leads back to this file"))
            elif len(chain) >= LONGEST_CHAIN:
                document.mistakes.append((line, f"more than {LONGEST_CHAIN} contracts extend one another"))
            else:
                parents.append(self.load(parent, chain))
        return parents


def _document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise Unreadable(0, f"cannot be read: {error.strerror}") from None
    if len(data) > FILE_BYTES:
        raise Unreadable(0, f"larger than {FILE_BYTES // MIB} MiB, which is the limit for a contract")
    document = read_yaml(data)
    top = as_dict(document.value)
    if document.value is None:
        raise Unreadable(1, "the file is empty. `wirecheck contract init` writes a starter")
    if {"results", "exchanges"} <= top.keys():
        raise Unreadable(1, "this is a run file, not a contract")
    if (found := as_int(top.get("format")) or FORMAT) > FORMAT:
        message = f"this contract has format {found}, and this release reads up to {FORMAT}: upgrade wirecheck"
        raise Unreadable(document.line_of(("format",)), message)
    return document


def _own_rows(document: Document, modes: tuple[str, ...], source: ModesFrom) -> list[Row]:
    """Within one file, a row that names an id wins over a glob that covers it."""
    rows: dict[str, Row] = {}
    named_on: dict[str, int] = {}
    for number, raw in enumerate(as_list(as_dict(document.value).get("rows"))):
        line = document.line_of(("rows", number))
        with suppress(ValidationError):  # Already listed, with the mistakes of the whole file.
            found = list(rows_of(_ROW.validate_python(raw)))
            # Which rules break a client is measured anew for each release, and must not spoil a stored contract.
            if not found and not as_dict(raw).get("hurts"):
                document.mistakes.append((line, "`severity` leaves this row no rule"))
            placed = [_placed(row, modes, source) for row in found]
            empty = [row for row in placed if row.is_empty and (not row.by_glob or all(r.is_empty for r in placed))]
            if empty:
                document.mistakes.append((line, f"{empty[0].name} is not tested in the modes that are given"))
            for row in (row for row in placed if not row.is_empty):
                if row.id not in named_on:
                    rows[row.id] = row
                    named_on |= {} if row.by_glob else {row.id: line}
                elif not row.by_glob:
                    document.mistakes.append((line, f"{row.id} already has a row, on line {named_on[row.id]}"))
    return list(rows.values())


def _placed(row: Row, modes: tuple[str, ...], source: ModesFrom) -> Row:
    """A row that names `stream.done` means that, whatever the contract's modes."""
    placed = row.in_modes(modes, source) if modes else row
    return row if placed.is_empty and not row.by_glob and has_own_mode(row.name) else placed
