"""Users' own code in a sweep: importing it, and saying where it went wrong."""

import contextlib
import importlib
import sys
import sysconfig
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

from cbjax.core import InputError

_NOT_THE_USERS = (
    str(Path(__file__).parents[1]),
    *map(sysconfig.get_path, ("purelib", "stdlib")),
    "<",
)


def import_name(target: str, folder: Path) -> Any:
    """`module:name`, looked for in this folder first."""
    module_name, _, name = target.partition(":")
    folder = folder.absolute()  # Python remembers what "." was when it first looked there.
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(module_name)
        found = getattr(module, name)
    except Exception as error:
        raise InputError(f"cannot import {target!r}: {_describe(error)}") from None
    finally:
        sys.path.remove(str(folder))
    local, imported = folder / f"{module_name}.py", getattr(module, "__file__", None)
    if local.is_file() and not (imported and local.samefile(imported)):
        raise InputError(
            f"cannot import {local}: Python already has a module {module_name!r}, from "
            f"{imported or 'its own library'}. Rename the file"
        )
    return found


@contextlib.contextmanager
def blaming(where: str) -> Generator[None]:
    """Turn what goes wrong in building or tracing a component into an error at its place."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        raise InputError(f"{where}: {_describe(error)}") from error


def _describe(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, NotImplementedError) and not error.args:
        return f"the method {frames[-1].name} is not defined"
    users = [frame for frame in frames[1:] if not frame.filename.startswith(_NOT_THE_USERS)]
    place = f" ({users[-1].filename}, line {users[-1].lineno})" if users else ""
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}{place}"
