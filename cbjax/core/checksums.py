"""Names that are computed from content."""

import hashlib
import json
from typing import Any

import numpy as np


def checksum(*parts: Any) -> str:
    """The same, in any process, for equal plain values, bytes and arrays of numbers."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[
        :24
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, np.dtype):
        return str(value)
    array = np.asarray(value)
    return array.shape, array.dtype.name, hashlib.sha256(array.tobytes()).hexdigest()


def row_keys(*columns: np.ndarray) -> np.ndarray:
    """A 64-bit key for each row of these columns and tables, read as float32. Policies store it."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for table in columns:
        for column in np.atleast_2d(np.asarray(table, "<f4").T + np.float32(0)):  # −0 becomes 0.
            keys = mixed(keys + column.view("<u4"))
    return keys


def mixed(keys: np.ndarray) -> np.ndarray:
    """A step of SplitMix64 (Steele, Lea and Flood 2014), after which every bit depends on all."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)
