"""Each operation of the vector engine against XLA, on ordinary inputs and at the edges."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from engines import assert_agree, on_the_engine
from jax import lax

from cbjax import vector

LANES = 8
FLOATS = [0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -3.75, 1e-20, 7e9, -3e38, 100, np.inf, -np.inf]


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True] * 8)
    if np.dtype(dtype).kind == "f":
        return np.array([*FLOATS, np.nan], dtype)
    limits = np.iinfo(dtype)
    numbers = [0, 1, -1, 2, -2, 7, -7, 8, 31, 32, 33, 63, 64, 100]
    return np.append(np.array(numbers).astype(dtype), np.array([limits.min, limits.max], dtype))


def pairs(dtype):
    """Every pair of edges, spread over the lanes."""
    return [x.reshape(LANES, -1) for x in np.meshgrid(edges(dtype), edges(dtype))]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(LANES, *shape)).astype(np.float32)


def whole(high, *shape, low=0, seed=1):
    return np.random.default_rng(seed).integers(low, high, (LANES, *shape), np.int32)


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


COMPARISONS = lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge, lax.min, lax.max
BITWISE = lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lambda x, _: ~x
ARITHMETIC = lax.add, lax.sub, lax.mul, lax.div, lax.rem, lambda x, _: lax.sign(x), lambda x, _: -x
SHIFTS = lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic
BOTH = {"patterns": [(True, True)]}


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int8", "uint16", "int64", "uint64"])
def test_integers_with_zero_divisors_overflow_and_long_shifts(dtype):
    counts = lambda x, _: (lax.clz(x), lax.population_count(x), jnp.abs(x), x**3)  # noqa: E731
    with jax.enable_x64():
        function = each(*COMPARISONS, *BITWISE, *ARITHMETIC, *SHIFTS, counts)
        assert_agree(function, *pairs(dtype), **BOTH)


def test_integers_that_are_constants():
    def function(x):
        constants = [np.int32(n) for n in (0, -1, 7, 32, -(2**31))]
        both_ways = [(c, x) for c in constants] + [(x, c) for c in constants]
        both_ways += list(itertools.product(constants, constants[2:]))  # XLA dies of the others.
        return [each(lax.div, lax.rem, lax.mul, lax.max, *SHIFTS)(*pair) for pair in both_ways]

    assert_agree(function, edges("int32"))


def test_booleans():
    assert_agree(each(*COMPARISONS, *BITWISE), *pairs("bool"), **BOTH)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_with_nan_and_infinities(dtype):
    unary = each(lax.abs, lax.floor, lax.ceil, lax.round, jnp.round, lax.sqrt, lax.is_finite)

    def others(x, y):
        limits = [(lax.min(x, c), lax.max(c, x)) for c in np.array([1, np.nan], dtype)]
        return unary(x), limits, jnp.clip(x, -1, y), lax.clamp(y, x, y + 1), x**2, x**0

    with jax.enable_x64():
        assert_agree(each(*COMPARISONS, *ARITHMETIC, others), *pairs(dtype), **BOTH)


TYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float32", "float64"]


@pytest.mark.parametrize("dtype", TYPES)
def test_conversions_saturate_as_xla_does(dtype):
    with jax.enable_x64():
        assert_agree(lambda x: [x.astype(target) for target in TYPES], edges(dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_signed_and_unsigned_conversions_of_one_number_stay_apart(dtype):
    """LLVM's integers have no sign, so the two are the same instruction."""
    uses = each(lambda y: y > 1, lambda y: (-y).astype("float64"), lambda y: ~y // 7)
    with jax.enable_x64():
        assert_agree(lambda x: [uses(x.astype(whole)) for whole in TYPES[1:7]], edges(dtype))


def test_signed_and_unsigned_arithmetic_on_the_same_bits_stays_apart():
    def function(x):
        twins = x, lax.bitcast_convert_type(x, "uint32")
        return [[y > 1 for y in (z * z, z + z, z ^ 5, jnp.where(x < 3, z, 9))] for z in twins]

    assert_agree(function, edges("int32"))


def test_a_mask_hides_what_is_not_finite_as_under_xla():
    """Importance weights are often written so, with actions of probability 0 elsewhere."""

    def function(action, x):
        mask, hot = jnp.arange(4) == action, jax.nn.one_hot(action, 4)
        return mask * x, x * hot, hot * x[3], (hot * x).sum(), hot @ x, (action > 0) * x

    numbers = np.tile(np.float32([2, -3, np.nan, np.inf]), (LANES, 1))
    assert_agree(function, whole(4), numbers, **BOTH)


def test_denormal_numbers_are_zero_and_the_caller_keeps_its_own_mode():
    (product,) = on_the_engine(lambda x: x * x, [np.full(LANES, 1e-20, np.float32)], [True], 8)
    assert not product.any()
    with np.errstate(under="ignore"):
        assert np.float32(1e-20) * np.float32(1e-20) > 0


FUNCTIONS = [
    *(lax.exp, lax.expm1, lax.log, lax.log1p, lax.tanh, lax.logistic, lax.erf, lax.erfc, lax.sin),
    *(lax.cos, lax.tan, lax.asin, lax.acos, lax.atan, lax.sinh, lax.cosh, lax.asinh, lax.acosh),
    *(lax.atanh, lax.cbrt, lax.exp2, lax.rsqrt, lax.square, lambda x: x**-3),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementary_functions_at_the_edges(dtype):
    with jax.enable_x64():
        assert_agree(each(*FUNCTIONS), edges(dtype), rtol=1e-5, atol=1e-30)
        assert_agree(each(lax.pow, lax.atan2), *pairs(dtype), rtol=1e-5, atol=1e-30, **BOTH)
    assert_agree(lax.erf_inv, edges("float32"), rtol=1e-6)


SIZES = np.geomspace(1e-30, 1e30, 20_000)
NEAR_ZERO = np.concatenate([SIZES[SIZES < 1], -SIZES[SIZES < 1], np.linspace(-0.999, 0.999, 9999)])


@pytest.mark.parametrize(
    ("function", "exact", "inputs", "units"),
    [
        (lax.exp, np.exp, [NEAR_ZERO, np.linspace(-86.9, 88.7, 20_000)], 2),
        (lax.expm1, np.expm1, [NEAR_ZERO, np.linspace(-100, 88.7, 20_000)], 3),
        (lax.log, np.log, [SIZES, 1 + NEAR_ZERO], 2),
        (lax.log1p, np.log1p, [SIZES, NEAR_ZERO], 3),
        (lax.tanh, np.tanh, [SIZES, NEAR_ZERO, np.linspace(-12, 12, 20_000)], 4),
        (lax.erf_inv, scipy.special.erfinv, [NEAR_ZERO * 0.99], 8),
    ],
)
def test_written_functions_are_right_to_a_few_units_in_the_last_place(
    function, exact, inputs, units
):
    x = np.concatenate(inputs).astype(np.float32)
    (got,) = on_the_engine(function, [x[None]], [True], 1)
    np.testing.assert_allclose(got[0], exact(x.astype(float)), rtol=units * 2**-23)


def test_random_numbers_are_jaxs_own():
    def draws(seed):
        key = jax.random.fold_in(jax.random.key(seed), 3)
        keys = jax.random.split(key, (2, 9))
        return (
            keys,
            jax.random.key_data(keys),
            jax.random.wrap_key_data(jax.random.key_data(key) + 1),
            [jax.random.bits(key, (3, 5), dtype) for dtype in ("uint8", "uint32")],
            jax.vmap(lambda key: jax.random.uniform(key, (3,)))(keys[0]),
            jax.random.randint(key, (20,), -3, 1000),
            jax.random.permutation(key, 50),
            jax.random.uniform(jax.random.PRNGKey(seed)),
        )

    assert_agree(draws, edges("int32"))
    continuous = each(jax.random.normal, jax.random.gumbel, jax.random.exponential)
    assert_agree(lambda seed: continuous(jax.random.key(seed)), edges("uint32"), rtol=1e-4)


@pytest.mark.parametrize("shape", [(2, 3), (4, 6), (10, 27)])
def test_shapes(shape):
    def function(x, y):
        return (
            *(
                x.T,
                x[::-1],
                x[1:, ::2],
                x.reshape(-1)[3:],
                x.T.reshape(shape) + y,
                x[None, :, None],
            ),
            *(jnp.concatenate([x, y + 1]), jnp.concatenate([x, y[:, :1], y[:, :0]], 1)),
            *(jnp.stack([x, y], -1), jnp.unstack(x), jnp.split(y, [1], 1), jnp.tile(x, (2, 3))),
            *(lax.pad(x, y[0, 0], [(1, 2, 0), (-1, 3, 0)]), jnp.roll(x, 1, 1), jnp.tril(y)),
            *(x[:0], jnp.outer(x[0], y[:, 0]), lax.select_n((x > 0) + 1, x, y, -x)),
        )

    assert_agree(function, normal(*shape), normal(*shape, seed=1))


@pytest.mark.parametrize("shape", [(3, 2), (5, 7), (40, 4), (33, 21)])
def test_reading_at_indices_out_of_range(shape):
    def function(x, i, many):
        modes = [x.at[index].get(mode=mode) for mode in ("clip", "fill") for index in (i, many)]
        return (
            *(modes, x[i], x[:, i], x[many, many], x[many[:, None], many[:3]], x[i, many]),
            *(lax.dynamic_slice(x, (i, many[0]), (2, 2)), (x > 0)[i], (x + 1).T[i], x.ravel()[i]),
            jnp.take_along_axis(x, jnp.resize(many, (shape[0], 1)), 1),
            lax.map(lambda n: x[n], many),
            x[many.astype(jnp.uint8)],
        )

    indices = np.array([0, 1, -1, shape[0] - 1, shape[0], -(2**31), 2**31 - 1, 2], np.int32)
    assert_agree(function, normal(*shape), indices, whole(45, 18, low=-45))


@pytest.mark.parametrize("shape", [(3, 2), (5, 7), (40, 4), (33, 21)])
def test_writing_at_indices_out_of_range(shape):
    def function(x, i, many):
        row = x[0] * 2
        return (
            *(x.at[i].set(row), x.at[i].add(row, mode="clip"), x.at[:, i].multiply(3)),
            *(x.at[many].add(1), x.at[many, many].max(0.5), x.at[many].min(row), x.at[0].set(x[1])),
            lax.dynamic_update_slice(x, x[:2, :2] + 1, (i, many[0])),
            *((x + 1).at[i, 1].subtract(2), (x > 0).at[i].set(True), jnp.bincount(many, length=5)),
            jax.vmap(lambda row, n: row.at[n].set(9))(x, jnp.resize(many, shape[0])),
        )

    indices = np.array([0, 1, -1, shape[0] - 1, shape[0], -(2**31), 2**31 - 1, 2], np.int32)
    assert_agree(function, normal(*shape), indices, whole(45, 18, low=-45))


def with_edges(*shape):
    """Whole numbers with ties. Some lanes have a NaN or an infinity."""
    x = whole(4, *shape, low=-3).astype(np.float32)
    for lane, edge in enumerate([np.nan, np.inf, -np.inf, -0.0]):
        x[lane].flat[[x[0].size // 2, -1]] = edge
    return x


@pytest.mark.parametrize("shape", [(1, 3), (5, 16), (19, 4), (3, 43), (35, 20)])
def test_reductions(shape):
    def function(x):
        along = [jnp.sum, jnp.min, jnp.max, jnp.argmin, jnp.argmax, jnp.any, jnp.all]
        found = [reduce(x, axis) for reduce in along for axis in (0, 1, None)]
        return found, x[:0].sum(0), (x > 0).sum(), jnp.sign(x).prod(1), x.astype(int).min(1)

    assert_agree(function, with_edges(*shape))


@pytest.mark.parametrize("size", [1, 5, 30, 67])
def test_sorting_and_running_totals(size):
    def function(x):
        return (
            *(jnp.sort(x), jnp.argsort(x), jnp.argsort(x.T, 0), jnp.lexsort(x), lax.top_k(x[0], 1)),
            *(jnp.cumsum(x, 1), lax.cummax(x, 1, reverse=True), lax.cummin(x), jnp.cumprod(x, 0)),
            *(
                lax.top_k(x, size),
                lax.top_k(x, min(size, 40)),
                jnp.searchsorted(jnp.sort(x[0]), x[1]),
            ),
        )

    assert_agree(function, with_edges(2, size))


@pytest.mark.parametrize(("m", "n"), [(2, 3), (9, 20), (17, 5)])
def test_products(m, n):
    def function(x, y):
        batched = jnp.einsum("ai,ia->a", x, y.T)
        return x @ y.T, x.T @ y, x @ y[0], y[:, 0] @ x, x[0] @ y[0], jnp.tensordot(x, y), batched

    assert_agree(function, normal(m, n), normal(m, n, seed=1), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("size", [3, 21])
def test_loops_and_branches_whose_counts_differ_by_lane(size):
    def function(x, count):
        def inner(n, state):
            x, y = state
            x = lax.fori_loop(0, n % 3, lambda m, x: x.at[m + n].add(1), x)
            x = lax.fori_loop(0, 40, lambda m, x: x.at[m].add(y[0] > 0), x)
            return lax.cond(x[0] > y[1], lambda: (y, x[::-1]), lambda: (x, y - 1))

        branches = [lambda x: x, lambda x: x.at[1].set(5), lambda x: -x]
        return (
            lax.fori_loop(0, count, inner, (x, -x)),
            lax.switch(count - 2, branches, x),
            lax.scan(lambda total, y: (total + y, total * x), x[0], x, reverse=True),
            jax.vmap(lambda y: lax.while_loop(lambda y: y < count, lambda y: y + 2, y))(x),
        )

    assert_agree(function, whole(9, size).astype(np.float32), whole(8), widths=(1, 4, 8))


def test_long_rows_that_are_read_while_their_table_changes():
    def step(n, table):
        row = lax.dynamic_slice_in_dim(table, n, 2)
        table = lax.dynamic_update_slice_in_dim(table, 2 * row + 1, n, 0)
        table = lax.dynamic_update_slice_in_dim(
            table, lax.dynamic_slice_in_dim(table, n, 2), n + 1, 0
        )
        return lax.dynamic_update_slice_in_dim(table, table[:2, ::-1] + row, n, 0)

    assert_agree(lambda x, n: lax.fori_loop(n, n + 3, step, x), whole(9, 5, 40), whole(3))


def test_a_lane_that_has_left_a_branch_cannot_keep_a_loop_in_it_going():
    def halvings(n):
        return lax.while_loop(lambda s: s[0] != 1, lambda s: (s[0] // 2, s[1] + 1), (n, 0))[1]

    assert_agree(lambda n: lax.cond(n > 0, halvings, lambda _: -1, n), edges("int32"))


@pytest.mark.parametrize("size", [1, 3, 18])
def test_factoring_and_solving(size):
    def function(x, y):
        positive = x @ x.T + size * jnp.eye(size)
        solves = [
            lax.linalg.triangular_solve(
                positive + x, y, left_side=left, lower=low, transpose_a=turn, unit_diagonal=unit
            )
            for left, low, turn in itertools.product([False, True], repeat=3)
            for unit in [False, True][: 1 + (size < 10)]
        ]
        factors = jnp.linalg.cholesky(jnp.stack([positive, -positive])), lax.linalg.lu(x)
        singular = lax.linalg.lu(jnp.zeros_like(x)), jnp.isfinite(jnp.linalg.inv(0 * x))
        return solves, factors, singular, jnp.linalg.solve(positive, y), jnp.linalg.slogdet(x)

    matrices = normal(size, size), normal(size, size, seed=1)
    assert_agree(function, *matrices, rtol=1e-3, atol=1e-4, **BOTH)


def test_gradients_and_solvers_are_programs_too():
    def function(x):
        matrix = x @ x.T + jnp.eye(4)
        loss = jax.checkpoint(lambda x: jax.nn.logsumexp(jax.nn.relu(x)[1:] @ x[0]))
        return jax.grad(loss)(x), jax.scipy.sparse.linalg.cg(matrix, x[:, 0])[0]

    assert_agree(function, normal(4, 6), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (jnp.linalg.eigh, "eigh"),
        (lambda x: x.astype(jnp.bfloat16), "bfloat16"),
        (lambda x: x * 1j, "complex"),
        (lambda x: jax.pure_callback(np.sin, x, x), "callback"),
        (lambda x: jax.debug.print("{}", x), "side effect"),
        (lambda x: jax.random.key(0, impl="rbg"), "rbg"),
        (lambda x: x.at[jnp.array([0])].apply(jnp.sin), "applies a function"),
        (lambda x: jnp.zeros((2**14, 2**14)), "more than"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(function, cause):
    with pytest.raises(vector.Uncovered, match=cause):
        vector.read(jax.make_jaxpr(function)(jnp.eye(2)))


def test_functions_of_arrays_that_hold_two_values():
    def function(x, a):
        one, other = jnp.where(x > 0, a, np.nan), jnp.where(x > 0, 0, jnp.full(20, -a))
        mixed = jnp.where(x < 1, a, 2), jnp.where(x[0] > 0, a, 2)
        return (
            one * other,
            1 / other,
            one > a,
            [one + y for y in mixed],
            jnp.where(one > 0, other, a),
        )

    assert_agree(function, normal(3, 20), normal())


def test_sizes_may_be_numpys_integers():
    assert_agree(lambda x: jnp.ones((np.int64(3), 20)) @ x, whole(9, 20).astype(np.float32))


def test_a_parameter_that_a_newer_jax_adds_is_refused():
    jaxpr = jax.make_jaxpr(lax.neg)(1.0)
    jaxpr.eqns[0].params["twice"] = True
    with pytest.raises(vector.Uncovered, match="neg with twice"):
        vector.read(jaxpr)


def test_inputs_of_another_shape_or_type_never_reach_the_code():
    kernel = vector.Kernel(vector.read(jax.make_jaxpr(jnp.sum)(jnp.ones(50))), [True], 4)
    for wrong in np.ones((4, 49), np.float32), np.ones(50, np.float32), np.ones((4, 50), np.int8):
        with pytest.raises(ValueError, match="must be float32"):
            kernel(wrong)
