"""A class's coefficient as a curve in γ, the regret that it predicts, and what the rule gets.

With Vovk's oracle, whose regret is ½ ln N, the minimax rule has E Reg ≤ T·dec_γ + (γ/8)·ln N.
"""

import contextlib
import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from cbjax.analysis.intervals import mean_interval
from cbjax.core import Discrete, Environment, InputError
from cbjax.core.fields import is_real
from cbjax.core.terminal import progress_bar
from cbjax.dec.coefficient import STARTS, coefficient
from cbjax.environments import GivenTables
from cbjax.learners import SquareCB
from cbjax.report import OutputFolder, Picture, Report
from cbjax.rules import Minimax
from cbjax.search.families import problem_of
from cbjax.settings.files import imports_folder, read_table
from cbjax.settings.kinds import Builder
from cbjax.simulator.checks import whole_number
from cbjax.simulator.program import numerics
from cbjax.simulator.simulate import simulate
from cbjax.words.amounts import amount, number

HORIZON, SEEDS = 1024, 16

_GAMMAS = tuple(2.0**power for power in range(-1, 14))
_MOST_CONTEXTS, _MOST_NUMBERS, _MOST_GAMMAS = 64, 2**14, 64
_TRUTHS, _SHARED_STARTS = 8, 512  # The most that are played; those that the contexts share.
_FILES = "dec.csv", "regret.csv", "dec.png", "dec.pdf", "report.html"
_NOTE = (
    "The supremum over references is searched, so the coefficient may be larger. The prediction is "
    "T·dec + (γ/8)·ln N. The rule's regret is its mean on the worst of the truths that were played."
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Curve:
    """What `run` returns."""

    table: pd.DataFrame
    """The rows of `dec.csv`: one for each γ."""
    regret: pd.DataFrame
    """The rows of `regret.csv`: the minimax rule at the best γ and its neighbours."""
    answer: str


def run(
    functions: Any,
    out: str | Path | None = None,
    *,
    horizon: int = HORIZON,
    gammas: Iterable[float] | None = None,
    seeds: int = SEEDS,
    progress: bool = False,
) -> Curve:
    """The coefficient of a class at its hardest context, and the regret that it predicts.

    Args:
        functions: Losses of shape (N, K) or (N, S, K), an environment with a finite class, or a
            TOML file with `functions` or an `[env]`.
        out: The folder to write to, if any.
        horizon: T.
        gammas: By default the powers of 2 from ½ to 8,192.
        seeds: For each truth that the minimax rule plays.
        progress: Whether to show progress on standard error.
    """
    return curve(functions, out, horizon, gammas, seeds, progress)[0]


def curve(
    source: Any, out: str | Path | None, horizon: int, gammas: Any, seeds: int, progress: bool
) -> tuple[Curve, Report]:
    """`run`, with its report."""
    env, gammas = _class_of(source), list(_GAMMAS if gammas is None else gammas)
    horizon, seeds = (
        whole_number("horizon", horizon, 1, 2**20),
        whole_number("seeds", seeds, 2, 2**12),
    )
    if not (0 < len(gammas) <= _MOST_GAMMAS and all(is_real(x) and 0 < x <= 1e9 for x in gammas)):
        raise InputError(f"gammas must be 1 to {_MOST_GAMMAS} numbers, from above 0 to 1e9")
    env = env.replace(functions=_without_copies(np.asarray(env.functions, float)))
    contexts = _distinct_contexts(np.asarray(env.functions, float))
    with contextlib.nullcontext() if out is None else OutputFolder(out, "dec", _FILES) as folder:
        table = _coefficients(contexts, sorted(set(map(float, gammas))), progress)
        table.insert(
            2, "predicted", horizon * table["dec"] + table["gamma"] * np.log(len(env.functions)) / 8
        )
        best = int(table["predicted"].argmin())
        regret = _played(env, table[max(best - 2, 0) : best + 3], horizon, seeds, progress)
        found = Curve(table=table, regret=regret, answer=_answer(table.iloc[best], regret))
        report = _report(found)
        if folder is not None:
            folder.write(report)
    return found, report


def _class_of(source: Any) -> GivenTables:
    if isinstance(source, str | Path):
        if not (path := Path(source)).is_file():
            raise InputError(f"{source} is no file. Name a TOML file with functions, or an [env]")
        table = read_table(path)
        if not table.keys() & {"functions", "env"}:
            raise InputError(f"{source} has no class. Add functions = [[0.2, 0.5], [0.5, 0.2]]")
        builder = Builder(path.parent, imports_folder(table, path.parent))
        source = (
            table["functions"]
            if "functions" in table
            else builder.build(Environment, table["env"], "env")
        )
    if isinstance(source, Environment) and np.any(getattr(source, "epsilon", 0)):
        raise InputError("the prediction holds only if the truth is in the class. Set epsilon to 0")
    if isinstance(source, GivenTables):
        return GivenTables(
            functions=source.functions,
            frequencies=None if source.frequencies is None else source.frequencies[:1],
        )
    if isinstance(source, Environment):
        with numerics("float32"):
            problem = problem_of(source)
            if problem.functions is None or not isinstance(problem.context, Discrete):
                raise InputError(
                    f"{type(source).__name__} has no finite class on discrete contexts"
                )
            ids = np.arange(problem.context.num_contexts, dtype=np.int32)
            tables = jax.vmap(lambda id, f=problem.functions: f(problem.context.replace(id=id)))(
                ids
            )
        source = np.swapaxes(tables, 0, 1)
    is_flat = np.asarray(source, object).ndim == 2
    return GivenTables(functions=np.expand_dims(np.asarray(source), 1) if is_flat else source)


def _without_copies(functions: np.ndarray) -> np.ndarray:
    return functions[np.sort(np.unique(functions, axis=0, return_index=True)[1])]


def _distinct_contexts(functions: np.ndarray) -> dict[int, np.ndarray]:
    """Each different set of rows, under the first context that has it."""
    found: dict[bytes, tuple[int, np.ndarray]] = {}
    for context, table in enumerate(functions.swapaxes(0, 1)):
        rows = np.unique(table, axis=0)
        found.setdefault(rows.tobytes(), (context, rows))
    if len(found) > _MOST_CONTEXTS or functions[:, 0].size > _MOST_NUMBERS:
        raise InputError(
            f"a class may have {_MOST_CONTEXTS} different contexts, with {_MOST_NUMBERS:,} numbers "
            f"in each. This one has {len(found):,}, with {functions[:, 0].size:,}"
        )
    return dict(found.values())


def _coefficients(
    contexts: dict[int, np.ndarray], gammas: list[float], progress: bool
) -> pd.DataFrame:
    rows, starts = [], min(STARTS, _SHARED_STARTS // len(contexts))
    with progress_bar("Solving", len(gammas), progress) as advance:
        for gamma in gammas:
            found = {x: coefficient(own, gamma, starts=starts) for x, own in contexts.items()}
            context = max(found, key=lambda x, found=found: found[x].value)
            value, reference = found[context]
            rows.append(
                {"gamma": gamma, "dec": value, "any_class": (len(reference) - 1) / gamma}
                | {"context": context, "reference": " ".join(f"{x:.4g}" for x in reference)}
            )
            advance(1)
    return pd.DataFrame(rows)


def _played(
    env: GivenTables, rows: pd.DataFrame, horizon: int, seeds: int, progress: bool
) -> pd.DataFrame:
    size = len(env.functions)
    truths = np.unique(np.linspace(0, size - 1, _TRUTHS).round())
    over = {"env.truth": truths, "learner.gamma": rows["gamma"].to_numpy()}
    options: dict[str, Any] = {"checkpoints": 1, "regrets": (), "dtype": "float64"}
    learner = SquareCB(rule=Minimax(), gamma=1.0)
    played = simulate(
        env, learner, horizon=horizon, seeds=seeds, over=over, progress=progress, **options
    )
    regret, low, high = mean_interval(played.regret[..., -1], axis=0)
    worst = np.nan_to_num(regret, nan=np.inf).argmax(0), np.arange(len(rows))
    return rows[["gamma", "predicted"]].assign(
        regret=regret[worst],
        regret_low=low[worst],
        regret_high=high[worst],
        truth=truths[worst[0]].astype(int),
        horizon=horizon,
    )


def _answer(best: pd.Series, regret: pd.DataFrame) -> str:
    own = regret[regret["gamma"] == best["gamma"]].iloc[0]
    return (
        f"The coefficient predicts a regret of {best['predicted']:.3g} in "
        f"{own['horizon']:,.0f} rounds, at γ = {number(best['gamma'])}, where it is "
        f"{best['dec']:.3g}. There the minimax rule gets "
        f"{amount(own['regret'], own['regret_low'], own['regret_high'])}."
    )


def _report(found: Curve) -> Report:
    picture = Picture(lambda plots: plots.laws.dec_figure(found.table, found.regret), _NOTE)
    rows = found.table.merge(found.regret.drop(columns="predicted"), how="left", on="gamma")
    cells = pd.DataFrame(
        {
            "γ": number(row["gamma"]),
            "dec": f"{row['dec']:.3g}",
            "predicted": f"{row['predicted']:.4g}",
        }
        | {"minimax rule": amount(row["regret"], row["regret_low"], row["regret_high"])}
        for row in rows.to_dict("records")
    )
    files = {
        "dec.csv": found.table,
        "regret.csv": found.regret,
        "dec.png": picture,
        "dec.pdf": picture,
    }
    return Report(
        title="The decision-estimation coefficient",
        sentences=[found.answer],
        picture=picture,
        table=cells,
        note=_NOTE,
        warnings=[
            f"at γ = {number(gamma)} the rule's regret is above the prediction, so the search may "
            "have missed the hardest reference"
            for gamma in found.regret.query("regret_low > predicted")["gamma"]
        ],
        files=files,
    )
