"""Reading a TOML file of settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cbjax.core import InputError

_DEEPEST = 32
_TOO_DEEP = f"tables and lists may be nested at most {_DEEPEST} deep"


def read_table(path: Path) -> dict[str, Any]:
    """The contents of a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again with that encoding") from None
    except ValueError as error:  # Also an integer of thousands of digits.
        hint = "" if path.suffix == ".toml" else ". For a file of data, use --data"
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None


def require_plain(value: Any, where: str = "the sweep", depth: int = 0) -> None:
    """Refuse what TOML allows, but no later step could hold."""
    if depth > _DEEPEST:
        raise InputError(f"{where[:60]}…: {_TOO_DEEP}")
    if isinstance(value, Mapping):
        for name, item in value.items():
            require_plain(name, f"a key of {where}")
            require_plain(item, f"{where}.{name}" if depth else str(name), depth + 1)
    elif isinstance(value, list):
        for item in value:
            require_plain(item, where, depth + 1)
    elif isinstance(value, str) and "\0" in value:
        raise InputError(f"{where} holds a NUL character, which cannot be stored: {value!r}")
    elif isinstance(value, int) and value.bit_length() > 63:
        raise InputError(f"{where} holds an integer of over 63 bits. Write a float, such as 1e30")


def imports_folder(table: Mapping[str, Any], folder: Path) -> Path:
    """Where the plug-ins of a file in this folder are looked for first."""
    if not isinstance(place := table.get("imports", ""), str | Path):
        raise InputError(f"imports must name a folder, got {place!r}")
    return folder / Path(place).expanduser()
