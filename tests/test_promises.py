"""What every later release must keep: its layers, and the files that users have stored."""

import ast
import graphlib
import re
import runpy
import shutil
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbjax
from cbjax import InputError, analysis, sweep
from cbjax.sweep import results

ROOT = Path(__file__).parents[1]
DOCS = runpy.run_path(str(ROOT / "docs" / "generate.py"))
FORMATS = sorted((ROOT / "tests" / "formats").iterdir())

# A package may import those on earlier lines.
LAYERS = [
    {"_version", "core", "vector"},
    {"environments", "rules", "words"},
    {"oracles"},
    {"learners", "datasets"},
    {"simulator"},
    {"settings"},
    {"remote", "analysis", "policy"},
    {"plotting"},
    {"report"},
    {"search"},
    {"sweep", "testing"},
    {"audit", "law", "dec", "logs"},
    {"figures", "papers"},
    {"cli"},
    {"benchmark"},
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
                value = getattr(cbjax, part, None) if part not in DEPTH else None
                yield getattr(value, "__module__", f"cbjax.{part}").split(".")[1]


def wrong_way(source, module):
    own = module.split(".")[1]
    used = set(packages_imported(source, module)) - {own}
    return {package for package in used if DEPTH.get(package, len(LAYERS)) >= DEPTH[own]}


def test_imports_point_one_way():
    for path in ROOT.glob("cbjax/*/**/*.py"):
        if path.name == "__main__.py" and len(path.read_text("utf-8").splitlines()) == 3:
            continue  # It only hands over to the command.
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        assert not wrong_way(path.read_text(encoding="utf-8"), module), path


def require_no_circle(sources):
    """Among modules by name. Imports inside functions and for types count too."""
    graph = {}
    for module, source in sources.items():
        found = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.ImportFrom)]
        named = [
            (f"{node.module}.{alias.name}", node.module) for node in found for alias in node.names
        ]
        graph[module] = {inner if inner in sources else outer for inner, outer in named}
    graphlib.TopologicalSorter(graph).prepare()


def test_no_files_import_each_other_in_a_circle():
    paths = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.glob("cbjax/**/*.py")
    }
    require_no_circle({n.removesuffix(".__init__"): p.read_text("utf-8") for n, p in paths.items()})
    with pytest.raises(graphlib.CycleError):
        require_no_circle({"a.b": "def f():\n    from a import c", "a.c": "from a.b import f"})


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
    results.save(sweep.load(FORMATS[0]).assign_attrs(format_version=999), tmp_path / "results.nc")
    with pytest.raises(InputError, match="upgrade"):
        sweep.load(tmp_path)
    shutil.copy(FORMATS[0] / "sweep.toml", tmp_path / "results.nc")
    with pytest.raises(InputError, match="cannot read"):
        sweep.load(tmp_path)


def test_results_that_an_older_xarray_wrote_as_netcdf_3_open(tmp_path):
    stored = sweep.load(FORMATS[0])
    stored.to_netcdf(tmp_path / "results.nc", engine="scipy")
    tables = map(analysis.summarize, (sweep.load(tmp_path), stored))
    pd.testing.assert_frame_equal(*tables, check_dtype=False)
