"""What every later release must keep: the public names, and the files that users have stored."""

import ast
import re
import runpy
import shutil
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbjax
from cbjax import InputError, analysis, sweep
from cbjax.environments import Bandit
from cbjax.learners import Uniform
from cbjax.sweep import catalog, results, spec

ROOT = Path(__file__).parents[1]
DOCS = runpy.run_path(str(ROOT / "docs" / "generate.py"))
FORMATS = sorted((ROOT / "tests" / "formats").iterdir())
RELEASES = sorted((ROOT / "tests" / "releases").iterdir())

# A package may import those on earlier lines.
LAYERS = [
    {"_version", "core", "vector"},
    {"environments", "rules"},
    {"oracles"},
    {"learners", "datasets"},
    {"simulator"},
    {"search", "analysis", "policy"},
    {"testing", "plotting"},
    {"report"},
    {"sweep"},
    {"audit", "logs"},
    {"figures", "papers", "benchmark"},
    {"accelerators"},
]
DEPTH = {package: index for index, layer in enumerate(LAYERS) for package in layer}


def test_the_generated_files_are_current():
    for name, text in DOCS["pages"]().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, "run docs/generate.py"


def test_the_docs_link_to_files_that_exist():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def packages_imported(source, module):
    """The top-level parts of cbjax that a module imports, in any spelling."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            root, part, *_ = [*name.split("."), "cbjax"]
            if root == "cbjax":
                # A name that `cbjax` exports counts as the package that defines it.
                value = vars(cbjax).get(part) if part not in DEPTH else None
                yield getattr(value, "__module__", f"cbjax.{part}").split(".")[1]


def wrong_way(source, module):
    own = module.split(".")[1]
    used = set(packages_imported(source, module)) - {own}
    return {package for package in used if DEPTH.get(package, len(LAYERS)) >= DEPTH[own]}


def test_imports_point_one_way():
    for path in ROOT.glob("cbjax/*/**/*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        assert not wrong_way(path.read_text(encoding="utf-8"), module), path


@pytest.mark.parametrize(
    "source",
    [
        "from cbjax import sweep",
        "from cbjax import simulate",
        "import cbjax.sweep.plan",
        "import cbjax",
        "from ..sweep import plan",
        "from .. import sweep",
        "def f():\n    from cbjax.sweep import plan",
    ],
)
def test_every_spelling_of_a_wrong_import_is_seen(source):
    assert wrong_way(source, "cbjax.core.fields")


def parameters(line):
    """A line's name, its parameters by position, and each parameter's default or None."""
    name, bracket, rest = line.partition("(")
    if not bracket:
        return name, [], {}
    arguments = ast.parse(f"def f({rest}: pass").body[0].args
    positional = [argument.arg for argument in arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    names = positional + [argument.arg for argument in arguments.kwonlyargs]
    values = [default and ast.unparse(default) for default in defaults + arguments.kw_defaults]
    return name, positional, dict(zip(names, values, strict=True))


def broken(released, current):
    """The released lines that a call written against them could no longer use."""
    now = defaultdict(list)
    for name, *signature in map(parameters, current):
        now[name].append(signature)

    def still_works(line):
        name, positional, defaults = parameters(line)
        return any(
            new_positional[: len(positional)] == positional
            and defaults.keys() <= new_defaults.keys()
            and all(new_defaults[key] == value for key, value in defaults.items() if value)
            and all(new_defaults[key] for key in new_defaults.keys() - defaults.keys())
            for new_positional, new_defaults in now[name]
        )

    return [line for line in released if not still_works(line)]


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_every_released_name_and_argument_is_still_there(release):
    released = (release / "public_api.txt").read_text(encoding="utf-8").splitlines()
    assert broken(released, DOCS["surface"]()) == []


@pytest.mark.parametrize(
    "now", ["g(a, b=1)", "f(b=1)", "f(a, b=2)", "f(a, b=1, *, c)", "f(a, *, b=1)"]
)
def test_a_break_is_seen(now):
    assert broken(["f(a, b=1)"], [now]) and not broken(["f(a, b=1)"], ["f(a=0, b=1, c=2)"])


def test_released_named_tuples_still_unpack():
    run = cbjax.simulate(Bandit(), Uniform(), horizon=2, trace=True)
    tuples = cbjax.Round, cbjax.Decision, cbjax.Feedback, cbjax.KahanSum, run.state, run.trace
    others = cbjax.oracles.ContextSample, cbjax.testing.Replay
    assert [" ".join(named._fields) for named in tuples + others] == [
        "context means losses",
        "probs predictions memo diagnostics",
        "action loss probs memo losses",
        "total error",
        "round settings player world",
        "action probs loss",
        "contexts weights",
        "instance problem rounds uniforms",
    ]


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_released_sweep_files_still_open(release):
    paths = sorted(release.glob("sweeps/**/*.toml"))
    for path in paths:
        read = spec.read(path)
        claims = [analysis.Claim(**claim) for claim in read.claims]
        assert {claim.learner for claim in claims} <= {point.name for point in read.points}
        name = path.relative_to(release / "sweeps").with_suffix("").as_posix()
        assert catalog.locate(name).is_file()  # A bundled sweep's name is an argument too.
    assert len(paths) > 30


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_stored_results_and_sweep_files_still_open(folder):
    stored, summary = sweep.load(folder), pd.read_csv(folder / "summary.csv")
    recomputed = analysis.summarize(stored)
    for column in ("regret", "regret_low", "regret_high", "loss", "bound"):
        np.testing.assert_allclose(recomputed[column], summary[column], rtol=1e-5)

    again = sweep.run(folder / "sweep.toml")
    assert set(stored.variables) <= set(again.variables)
    np.testing.assert_array_equal(again.learner, stored.learner)
    # Uniform play has no arithmetic that could round differently on another machine.
    uniform = (stored.learner == "uniform").values
    np.testing.assert_allclose(again.loss[uniform], stored.loss[uniform], rtol=1e-6)
    np.testing.assert_allclose(again.bound, stored.bound, rtol=1e-5)


def test_every_format_has_a_fixture_and_a_later_one_is_refused(tmp_path):
    versions = [sweep.load(folder).attrs["format_version"] for folder in FORMATS]
    assert versions == list(range(1, results.FORMAT_VERSION + 1))
    results.save(sweep.load(FORMATS[0]).assign_attrs(format_version=999), tmp_path)
    with pytest.raises(InputError, match="upgrade"):
        sweep.load(tmp_path)
    shutil.copy(FORMATS[0] / "sweep.toml", tmp_path / "results.nc")
    with pytest.raises(InputError, match="cannot read"):
        sweep.load(tmp_path)
