"""How many trials run side by side: cache-sized on a CPU, wide on an accelerator."""

import itertools
import math

from cbjax.simulator.engines import FEWEST_LANES, MOST_LANES, lanes_for
from cbjax.simulator.program import MAX_TRIAL_BYTES, Program

ACCELERATOR_BYTES = 4 * 2**30
"""The most memory that a batch may take on an accelerator, unless it is a single trial."""

_CPU_LANES, _CPU_BYTES = 32, 2**19
_ACCELERATOR_LANES = 2**16
_LANE_STATE_BYTES = 2**15  # Larger trials are quicker one at a time, since each stays in cache.
_LANE_INSTANCE_BYTES = 2**24
_SHARING_DRAWS = 0.7  # The cost of a batch of one seed, against one of many.

Widths = tuple[int, int, int]
"""Lanes along the axes of seeds, environments and learners."""


def vector_widths(program: Program, counts: Widths, cores: int) -> Widths:
    """The widths at which the vector engine soonest plays so many seeds, settings and learners."""
    most = min(MOST_LANES, math.prod(counts) // cores)
    if most < FEWEST_LANES or program.state_bytes > _LANE_STATE_BYTES:
        return 1, 1, 1

    def cost(widths: Widths) -> tuple[float, int]:
        batches = math.prod(math.ceil(n / width) for n, width in zip(counts, widths, strict=True))
        lanes = max(lanes_for(math.prod(widths)), lanes_for(most))
        return batches * lanes * (_SHARING_DRAWS if widths[0] == 1 else 1), math.prod(widths)

    if program.instance_bytes > _LANE_INSTANCE_BYTES:  # Only learners can share one instance.
        return 1, 1, _even_width(counts[2], most) if counts[2] >= FEWEST_LANES else 1
    every = itertools.product(*(range(1, min(count, most) + 1) for count in counts))
    return min(((s, e, n) for s, e, n in every if s * e * n <= most), key=cost)


def most_lanes(program: Program, counts: Widths, devices: int) -> int:
    """The lanes that XLA tries first. On accelerators, few enough that each gets a batch."""
    if program.platform == "cpu":
        return min(_CPU_LANES, _CPU_BYTES // program.state_bytes)
    held = 2 * program.state_bytes + program.instance_bytes // counts[2]
    return min(_ACCELERATOR_LANES, math.prod(counts) // devices, ACCELERATOR_BYTES // held)


def choose_widths(program: Program, counts: Widths, lanes: int) -> Widths:
    """XLA's widths, of at most `lanes` in all, for so many seeds, environments and learners."""
    instances = MAX_TRIAL_BYTES // program.instance_bytes
    learners = _even_width(counts[2], lanes)
    envs = _even_width(counts[1], min(lanes // learners, instances))
    seeds = lanes // (learners * envs)
    if program.platform != "cpu":
        return _even_width(counts[0], seeds), envs, learners
    # On a CPU, mapping seeds pays only with a whole vector of them.
    is_mapped = min(seeds, instances // envs, counts[0]) >= MOST_LANES
    return MOST_LANES if is_mapped else 1, envs, learners


def _even_width(count: int, most: int) -> int:
    """The width, at most `most`, that splits `count` into the fewest parts with least padding."""
    return math.ceil(count / math.ceil(count / max(most, 1)))
