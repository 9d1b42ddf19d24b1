"""A policy's file: a zip archive of `policy.json` and the raw, little-endian arrays of its state.

Nothing in it is code or names a module. An array is stored under its path in the state, such as
`state.fit.theta.total`. Since format 2, `rows` has the keys of `memory.py`. When a state's layout
changes, raise `VERSION`, and convert the older arrays in `_state`: the fixtures in
tests/policy/formats fail until that is done.
"""

import dataclasses
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax._version import __version__
from cbjax.core import InputError, Problem
from cbjax.core.files import atomic
from cbjax.datasets.limits import MAX_ACTIONS, MAX_COLUMNS
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.targets import Units, checked_range
from cbjax.policy.memory import MOST_ROWS, Memory
from cbjax.policy.stepping import Learned, Stepper, shared, too_large
from cbjax.settings import stored as settings
from cbjax.simulator.checks import MAX_HORIZON, whole_number
from cbjax.simulator.program import MAX_TRIAL_BYTES

VERSION = 2
_NAME, _HEADER, _ROWS = "cbjax policy", "policy.json", "rows"
_OUTPUT_SUFFIXES = ".csv", ".html", ".nc", ".png"
_HEADER_BYTES = 16 * 2**20
_FILE_BYTES = MAX_TRIAL_BYTES + 3 * _HEADER_BYTES
# What a damaged archive or header can raise, on its way through zipfile, json and JAX.
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class Parts(NamedTuple):
    """What a file holds."""

    action_names: tuple[str, ...]
    preparation: Preparation
    units: Units
    stepper: Stepper
    learned: Learned
    memory: Memory


def write(policy: Parts, path: Path) -> None:
    """Write the file whole or not at all. Equal policies give equal bytes."""
    require_replaceable(path)
    problem, arrays = policy.stepper.problem, _named(policy.learned.state)
    header = {
        "format": _NAME,
        "version": VERSION,
        "cbjax_version": __version__,
        "learner": settings.to_json(policy.stepper.learner),
        "actions": policy.action_names,
        "units": dataclasses.asdict(policy.units),
        "horizon": int(problem.horizon),
        "iid": problem.iid,
        "rounds": int(policy.learned.rounds),
        "seed": int(policy.learned.seed),
        "trained_on": policy.memory.digests,
        "arrays": {name: _layout(array) for name, array in arrays.items()},
        "preparation": policy.preparation.to_json(),
    }
    text = json.dumps(header, indent=1).encode()
    if len(text) > _HEADER_BYTES:
        raise InputError(f"the settings and names pass the limit of {_HEADER_BYTES // 2**20} MiB")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(_ROWS), policy.memory.keys.astype("<u4").tobytes())
        for name, array in arrays.items():
            data = np.asarray(array).astype(array.dtype.newbyteorder("<")).tobytes()
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)


def require_replaceable(path: Path, out: Path | None = None) -> None:
    """Refuse a path that holds anything but a policy, or that a command's outputs need."""
    if out and (out.resolve().is_relative_to(path.resolve()) or path.suffix in _OUTPUT_SUFFIXES):
        raise InputError(f"{path} cannot name a policy. Name a file such as {out / 'policy.zip'}")
    if not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
        raise InputError(f"{path} cannot be made: a part of its folder is a file")
    if path.exists() and not (path.is_file() and _is_policy(path)):
        raise InputError(f"{path} is there already, and is no saved policy. Choose another name")


def _is_policy(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _HEADER in archive.namelist()
    except _DAMAGED:
        return not path.stat().st_size  # As a temporary file begins.


def read(path: Path, plug_ins: Iterable[type]) -> Parts:
    """A file of any format so far."""
    classes = settings.by_name(plug_ins)
    try:
        if not path.is_file():
            raise InputError("this is a folder" if path.is_dir() else "no such file")
        if path.stat().st_size > _FILE_BYTES:
            raise InputError(f"a policy takes at most {_FILE_BYTES / 2**30:.2f} GiB")
        if not _is_policy(path):
            raise InputError("this is no saved policy, or it is cut short")
        with zipfile.ZipFile(path) as archive:
            return _policy(archive, json.loads(_entry(archive, _HEADER, _HEADER_BYTES)), classes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGED as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise InputError(f"{path}: the policy is damaged ({cause})") from error


def _policy(archive: zipfile.ZipFile, header: Any, classes: dict[str, type]) -> Parts:
    if header["format"] != _NAME:
        raise InputError("this is no saved policy")
    if (version := whole_number("version", header["version"], 1, 2**31)) > VERSION:
        raise InputError(
            f"it has format {version}, and this cbjax reads up to {VERSION}: upgrade it"
        )
    actions, preparation = header["actions"], Preparation.from_json(header["preparation"])
    if (
        type(actions) is not list
        or {*map(type, actions)} != {str}
        or len({*actions}) < len(actions)
    ):
        raise InputError("the actions must be different names")
    units = header["units"]
    if units["kind"] not in ("labels", "losses", "rewards"):
        raise InputError("the outcomes must be labels, losses or rewards")
    width = whole_number("the features", len(preparation.feature_names), 1, MAX_COLUMNS + 1)
    count = whole_number("the actions", len(actions), 1, MAX_ACTIONS)
    problem = Problem(
        horizon=whole_number("horizon", header["horizon"], 1, MAX_HORIZON),
        context=shared(np.zeros(width, np.float32), count),
        iid=header["iid"],
    )
    stepper = Stepper(settings.from_json(header["learner"], classes), problem)
    rows = _entry(archive, _ROWS, 12 * MOST_ROWS) if version > 1 else b""
    keys = np.frombuffer(rows, "<u4").reshape(-1, 3).astype(np.uint32)
    return Parts(
        action_names=tuple(actions),
        preparation=preparation,
        units=Units(units["kind"], *checked_range((units["low"], units["high"]))),
        stepper=stepper,
        learned=Learned(
            _state(archive, header["arrays"], stepper),
            np.int32(whole_number("rounds", header["rounds"], 0, MAX_HORIZON)),
            np.uint32(whole_number("seed", header["seed"], 0, 2**32 - 1)),
        ),
        memory=Memory(keys, tuple(map(str, header["trained_on"]))),
    )


def _state(archive: zipfile.ZipFile, stored: dict[str, Any], stepper: Stepper) -> Any:
    """The arrays, which must be those that the learner's own `init` would make."""
    if (size := stepper.state_bytes()) > MAX_TRIAL_BYTES:
        raise InputError(too_large(size))
    wanted, arrays = _named(shapes := stepper.shapes()), []
    for name in sorted(wanted.keys() | stored.keys()):
        if (needed := name in wanted and _layout(wanted[name])) != stored.get(name):
            raise InputError(
                f"the learner needs {needed or 'nothing'} as {name}, and the file has "
                f"{str(stored.get(name, 'nothing'))[:200]}"
            )
    for name, leaf in wanted.items():
        data = _entry(archive, name, math.prod(leaf.shape) * leaf.dtype.itemsize)
        array = np.frombuffer(data, leaf.dtype.newbyteorder("<")).reshape(leaf.shape)
        if np.isnan(array).any():
            raise InputError(f"{name} holds NaN")
        arrays.append(array.astype(leaf.dtype, copy=False))
    return jax.tree.unflatten(jax.tree.structure(shapes), arrays)


def _entry(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    """An entry's bytes, with their checksum verified. No more than `most` are ever unpacked."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is compressed in a way that policies are not")
    if entry.file_size > most:
        raise InputError(f"{name} has {entry.file_size:,} bytes, and the limit is {most:,}")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def _named(state: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    paths = (jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves)
    named = {
        f"state.{path}".rstrip("."): leaf for path, (_, leaf) in zip(paths, leaves, strict=True)
    }
    if len(named) < len(leaves):
        raise InputError("two arrays of the learner's state have one name")
    return named


def _layout(array: Any) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": list(array.shape)}
