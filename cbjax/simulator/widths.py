"""How many trials run side by side: cache-sized on a CPU, wide on an accelerator."""

import itertools
import math
import os

from cbjax import vector
from cbjax.simulator.engines import vector_width
from cbjax.simulator.program import MAX_TRIAL_BYTES, Program

ACCELERATOR_BYTES = 4 * 2**30
"""The most memory that a batch may take on an accelerator, unless it is a single trial."""

_CPU_LANES, _CPU_BYTES = 32, 2**19
_ACCELERATOR_LANES = 2**16

Widths = tuple[int, int, int]
"""Lanes along the axes of seeds, environments and learners."""


def most_lanes(program: Program, counts: Widths, devices: int) -> int:
    """The lanes to try first. On accelerators, few enough that each gets a batch."""
    if program.graph is not None:
        return int(os.environ.get("W", 8))
    if program.platform == "cpu":
        return min(_CPU_LANES, _CPU_BYTES // program.state_bytes)
    held = 2 * program.state_bytes + program.instance_bytes // counts[2]
    return min(_ACCELERATOR_LANES, math.prod(counts) // devices, ACCELERATOR_BYTES // held)


def choose_widths(program: Program, counts: Widths, lanes: int) -> Widths:
    """The widths, of at most `lanes` in all, for so many seeds, environments and learners."""
    learners = _even_width(counts[2], lanes)
    envs = _even_width(counts[1], min(lanes // learners, MAX_TRIAL_BYTES // program.instance_bytes))
    return _even_width(counts[0], lanes // (learners * envs)), envs, learners


def _even_width(count: int, most: int) -> int:
    """The width, at most `most`, that splits `count` into the fewest parts with least padding."""
    return math.ceil(count / math.ceil(count / max(most, 1)))
