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
