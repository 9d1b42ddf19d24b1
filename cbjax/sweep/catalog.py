"""The sweep files that ship with cbjax."""

from pathlib import Path

from cbjax.core import InputError
from cbjax.core.errors import unknown


def bundled() -> dict[str, Path]:
    """The files of `sweeps/` by name. A wheel carries them inside the package."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[1] / "sweeps"
    paths = sorted(folder.rglob("*.toml"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def locate(name: str | Path) -> Path:
    """The file at this path, or else the bundled sweep of this name."""
    if Path(name).is_file():
        return Path(name)
    known = bundled()
    short = Path(name).as_posix().removeprefix("sweeps/").removesuffix(".toml")
    if short not in known:
        raise InputError(f"there is no file {name}; {unknown('bundled sweep', short, known)}")
    return known[short]


def parts(name: str) -> dict[str, str]:
    """The bundled sweeps that the command runs after the one so named, by their subfolders."""
    is_bundled = name in bundled() and not Path(name).is_file()
    within = (other for other in bundled() if is_bundled and other.startswith(f"{name}/"))
    return {other.removeprefix(f"{name}/"): other for other in within}
