"""Finds and reads the project's settings file."""

import os
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from wirecheck.cli.exits import BadInput
from wirecheck.wire.limits import MIB

FILE_VARIABLE = "WIRECHECK_SETTINGS"
_OWN_NAME, _SHARED_NAME = "wirecheck.toml", "pyproject.toml"


class SettingsFile(NamedTuple):
    path: Path
    values: dict[str, Any]


def find_settings() -> SettingsFile | None:
    """The nearest one, from the current folder up to the top of the repository."""
    if (named := os.environ.get(FILE_VARIABLE)) is not None:
        return SettingsFile(Path(named), _values_in(Path(named)) or {}) if named.strip() else None
    for steps, folder in enumerate(_folders()):
        names = [name for name in (_OWN_NAME, _SHARED_NAME) if _is_trusted(folder / name, is_above=steps > 0)]
        paths = [Path(*[os.pardir] * steps, name) for name in names]
        found = [SettingsFile(path, values) for path in paths if (values := _values_in(path)) is not None]
        if len(found) > 1:
            raise BadInput(f"both {found[0].path} and {found[1].path} have settings. Keep them in one of the two")
        if found:
            return found[0]
        if os.path.lexists(folder / ".git"):
            break
    return None


def _folders() -> list[Path]:
    try:
        here = Path.cwd()
    except OSError:
        return []
    return [here, *here.parents]


def _is_trusted(path: Path, *, is_above: bool) -> bool:
    """Anyone can leave a file in a folder such as /tmp."""
    is_broken_link = os.path.lexists(path) and not os.path.exists(path)  # noqa: PTH110
    if not (os.path.isfile(path) or is_broken_link):  # noqa: PTH113
        return False
    owner = path.lstat().st_uid if is_broken_link else path.stat().st_uid
    return not is_above or os.name != "posix" or owner in (0, os.getuid(), Path.cwd().stat().st_uid)


def _values_in(path: Path) -> dict[str, Any] | None:
    """None for a pyproject.toml that has nothing for us."""
    try:
        with path.open("rb") as file:
            data = file.read(MIB + 1)
        if path.name == _SHARED_NAME and b"wirecheck" not in data.lower():
            return None
        if len(data) > MIB:
            raise BadInput(f"{path}: larger than 1 MiB, which is the limit for settings")
        document = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: it is not UTF-8. Save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: it is not valid TOML: {error}") from None
    table = _entry(_entry(document, "tool"), "wirecheck")
    if table is not None and not isinstance(table, dict):
        raise BadInput(f"{path}: `tool.wirecheck` must be a table")
    if path.name == _SHARED_NAME and _entry(document, "wirecheck") is not None:
        raise BadInput(f"{path}: the table must be named [tool.wirecheck], not [wirecheck]")
    if path.name == _SHARED_NAME or (table is not None and len(document) == 1):
        return table
    return document


def _entry(table: object, name: str) -> Any:
    pairs = table.items() if isinstance(table, dict) else ()
    return next((value for key, value in pairs if key.lower() == name), None)
