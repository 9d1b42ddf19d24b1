"""The sweep file of an instance that a search found."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.analysis.intervals import mean_interval
from cbjax.core import Learner
from cbjax.search.hardest import Hardest
from cbjax.search.playing import Court
from cbjax.settings.writing import sweep_file


def instance_file(
    name: str, learner: Learner, found: Hardest, title: str, court: Court, out: Path
) -> bytes:
    """To be kept in `out/hard`. Running it gives the same regret."""
    mean, low, high = mean_interval(found.regret[:, -1])
    notes = [f"Mean regret on these seeds is {mean:.5g} ({low:.5g} to {high:.5g})."]
    if np.isfinite(found.bound[-1]):
        notes.append(f"The bound is {found.bound[-1]:.5g}.")
    keys: dict[str, Any] = {"title": title, "seeds": len(found.regret), "horizon": found.horizon}
    keys["regrets"] = ["pseudo", "realized"] if np.isfinite(found.tail_rates).any() else []
    if court.dtype != "float32":
        keys["dtype"] = court.dtype
    if court.engine != "auto":
        keys["engine"] = court.engine
    name = re.sub(r"[./]|^kind$|^\s*$", "_", name)
    return sweep_file(found.env, name, learner, out / "hard", notes, **keys).encode()
