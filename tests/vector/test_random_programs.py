"""Seeded random programs on whole numbers, in which both engines must agree exactly.

They nest loops and branches, and change arrays in place while older values are still wanted.
XLA's compiler gets one or two programs in a hundred wrong. So where the engines differ, the vector
engine must agree with JAX run one operation at a time, which is too slow to use for all.
"""

import ctypes
import mmap
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from engines import assert_agree
from jax import lax
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import vector
from cbjax.vector.code import Code
from cbjax.vector.indices import Index
from cbjax.vector.memory import Scratch

SHAPES = [(), (3,), (13,), (37,), (3, 4), (5, 17), (20, 6), (13, 13), (3, 70)]


class Writer:
    """Grows a pool of arrays, each made from some that came before."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def shaped(self, pool, shape):
        alike = [x for x in pool if x.shape == shape]
        return self.pick(alike) if alike else jnp.resize(self.pick(pool), shape)

    def index(self, pool, size):
        """Often out of range."""
        return self.shaped(pool, ()) % (size + 4) - 2

    def grown(self, pool, steps, depth=0):
        pool = list(pool)
        for _ in range(steps):
            kinds = [self.elementwise, self.moved, self.reduced, self.read, self.written] * 2
            kinds += [self.recast]
            kind = self.pick(kinds + [self.looped, self.branched] * (depth < 2))
            pool += jax.tree.leaves(kind(pool, self.pick(pool[-6:] + pool), depth))
        return pool

    def elementwise(self, pool, x, depth):
        y = self.shaped(pool, x.shape[self.rng.integers(x.ndim + 1) :])
        choose = lambda x, y: jnp.where(x > y, x + 1, y)  # noqa: E731
        return self.pick([jnp.add, jnp.subtract, jnp.multiply, jnp.bitwise_xor, choose])(x, y)

    def recast(self, pool, x, depth):
        types = ["int8", "uint8", "int16", "uint16", "int32", "uint32"]
        first = x.astype(self.pick(["bool", *types]))
        return sum((~first.astype(self.pick(types)) // 3).astype("int32") for _ in range(3))

    def moved(self, pool, x, depth):
        moves = [jnp.transpose, jnp.flip, jnp.ravel, lambda x: jnp.roll(x, 2)]
        return self.pick([*moves, lambda x: jnp.resize(x, self.pick(SHAPES))])(x)

    def reduced(self, pool, x, depth):
        reduce = self.pick([jnp.sum, jnp.max, jnp.argmin, jnp.cumsum, jnp.count_nonzero])
        return reduce(x, self.pick([None, *range(x.ndim)]))

    def read(self, pool, x, depth):
        if not x.ndim:
            return x
        many = self.shaped(pool, self.pick(SHAPES[1:3])) % (len(x) + 1)
        return self.pick([x, x.T])[self.pick([self.index(pool, len(x)), many])]

    def written(self, pool, x, depth):
        if not x.ndim:
            return x
        index = self.pick([0, self.index(pool, len(x)), self.index(pool, len(x))])
        place, own = x.at[index], lax.dynamic_index_in_dim(x, index, keepdims=False)
        row = self.pick([self.shaped(pool, x.shape[1:]), x[-1] + 1, 2 * own, jnp.flip(own)])
        overwrite = lambda row: lax.dynamic_update_index_in_dim(x, row, index, 0)  # noqa: E731
        return self.pick([place.set, place.add, overwrite])(row)

    def body(self, pool, depth):
        """A function that keeps the shapes of a state, and is the same whenever it is traced."""
        seed = self.rng.integers(2**32)

        def step(state):
            inner = Writer(seed)
            made = inner.grown([*pool[:4], *state, *state], 6, depth + 1)
            changed = [inner.written(made, x, depth) for x in state]
            return [inner.pick([inner.shaped(made[4:], x.shape), x]) for x in changed]

        return step

    def looped(self, pool, x, depth):
        count, step = self.pick([2, 20, self.index(pool, 3)]), self.body(pool, depth)
        return lax.fori_loop(0, count, lambda _, state: step(state), [x, x, self.pick(pool)])

    def branched(self, pool, x, depth):
        branches = [self.pick([self.body(pool, depth), lambda same: same]) for _ in range(3)]
        return lax.switch(self.index(pool, 1), branches, [x, self.pick(pool)])


def check(seed):
    rng = np.random.default_rng(seed)
    shapes = [(), (), *(SHAPES[n] for n in rng.integers(1, len(SHAPES), 2))]
    arguments = [rng.integers(-50, 50, (16, *shape), np.int32) for shape in shapes]
    patterns = [tuple(map(bool, rng.random(4) < 0.6))]
    program = lambda *pool: Writer(seed).grown(pool, 14)[-8:]  # noqa: E731
    options = {"patterns": patterns, "widths": (1, [4, 8, 16][seed % 3])}
    try:
        assert_agree(program, *arguments, **options)
    except AssertionError:
        assert_agree(program, *arguments, **options, compiler=one_operation_at_a_time)


def one_operation_at_a_time(program):
    def run(*arguments):
        with jax.disable_jit():
            return program(*map(jnp.asarray, arguments))

    return run


@pytest.mark.parametrize("seed", range(20))
def test_random_programs(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 120))
def test_more_random_programs(seed):
    check(seed)


def test_code_that_could_reach_outside_an_array_is_never_written():
    code = Code()
    buffer = Scratch(code).buffer((10,), np.dtype(np.float32), 1)
    buffer.read(Index(2) + Index.run(8))
    for index in Index(3) + Index.run(8), Index(-1), Index(3) + Index.run(5) * -1:
        with pytest.raises(IndexError):
            buffer.read(index)


@pytest.mark.skipif(sys.platform != "linux", reason="protects pages by Linux's call")
@pytest.mark.parametrize("width", [1, 8])
def test_nothing_is_read_past_either_end_of_a_table(width):
    """The table lies against a page that kills the process if it is touched."""
    memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    pages = np.frombuffer(memory, np.float32).reshape(3, -1)
    for page in pages[0], pages[2]:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), mmap.PAGESIZE, 0)
    pages[1] = np.arange(len(pages[1]))
    rows = np.array([2**31 - 1, -(2**31), 29, 30, 0, -31, 1, 7], np.int32)[:width]

    def function(table, row):
        return table[row], table[:, row], table.sum(1), table[::-1] + 1

    for table in pages[1, :570].reshape(30, 19), pages[1, -570:].reshape(30, 19):
        graph = vector.read(jax.make_jaxpr(function)(table, rows[0]))
        found = vector.Kernel(graph, [False, True], width)(table, rows)
        wanted = jax.vmap(function, (None, 0))(jnp.asarray(table.copy()), rows)
        jax.tree.map(np.testing.assert_array_equal, found, list(wanted))
