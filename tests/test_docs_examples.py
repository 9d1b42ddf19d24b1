"""The examples of the manual, run as a reader would: in a folder of their own."""

import csv
import math
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from sweep_commands import ROOT, environment

pytestmark = pytest.mark.slow


def blocks(page):
    """The language and text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_modules(shell):
    """With the command `cbjax` in a form that needs no installation."""
    return re.sub(r"(?m)^cbjax ", "python -m cbjax ", shell)


def script(*pages):
    return "\n".join(text for page in pages for kind, text in blocks(page) if kind == "python")


def test_the_tutorial_and_the_readme(tmp_path):
    pages = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
    (tmp_path / "rate.toml").write_text(dict(blocks(pages[1]))["toml"])
    shutil.copytree(ROOT / "sweeps", tmp_path / "sweeps")
    for name, label in ("FILE.csv", "COLUMN"), ("customers.csv", "plan"):
        rows = (f"{row % 7},{row % 3},{'ab'[row % 7 > 2]}" for row in range(60))
        (tmp_path / name).write_text("\n".join([f"x,y,{label}", *rows]))
    shell = "".join(text for page in pages for kind, text in blocks(page) if kind == "sh")
    commands = re.findall(r"python (-m cbjax.*)", as_modules(shell))
    # The law's full effort takes minutes, and `cbjax figures law` spends it.
    commands = [f"{line} --budget 0.2 --seeds 4" if " law " in line else line for line in commands]
    output = "".join(python(tmp_path, *shlex.split(line, comments=True)) for line in commands)
    assert len(commands) >= 4 and "matches" in output and "is c·√((K − 1)T ln N), with c" in output
    regrets = re.findall(r"(\S+) ≤ (\S+)", python(tmp_path, "-c", script(*pages)))
    assert all(0 < float(regret) < float(bound) for regret, bound in regrets[:2]) and regrets


def test_the_examples_of_rollout(tmp_path):
    output = python(tmp_path, "-c", script(ROOT / "docs" / "rollout.md"))
    assert "(32, 3, 4)" in output
    before, after = map(float, re.search(r"regret (\S+) → (\S+)", output).groups())
    assert after < 0.9 * before


def test_the_examples_for_a_paper(tmp_path):
    page = ROOT / "docs" / "papers.md"
    python(tmp_path, "-c", script(page))
    assert b"/MediaBox [ 0 0 234 172.8 ]" in (tmp_path / "rate.pdf").read_bytes()  # 3.25 × 2.4 in.
    slopes = re.findall(r"& (\S+) \\ensuremath{\\pm}", (tmp_path / "rates.tex").read_text())
    assert [float(slope) for slope in slopes] == pytest.approx([0.5, 0.5], abs=0.1)
    if shutil.which("pdflatex"):
        (tmp_path / "paper.tex").write_text(dict(blocks(page))["latex"])
        command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_the_examples_of_the_conditions(tmp_path):
    page = ROOT / "docs" / "conditions.md"
    (tmp_path / "late.toml").write_text(dict(blocks(page))["toml"])
    lines = (line.split(":") for line in python(tmp_path, "-c", script(page)).splitlines())
    found = {name: [float(x) for x in re.findall(r"-?[\d.]+", rest)] for name, rest in lines}
    assert found["on absent actions"] == [0]
    for name in "fare a trip", "loss by factor", "dynamic regret by share":
        assert found[name][1] < 0.9 * found[name][0]
    for name in "regret by delay", "at σ = 1":
        assert 0 < found[name][0] < found[name][1]
    assert found["smooth_igw"][0] < found["squarecb"][0]
    assert found["spanner_igw"][1] < 0.5 * found["squarecb"][1]


def test_from_a_file_and_a_log_to_a_saved_policy(tmp_path):
    page = ROOT / "docs" / "deciding.md"
    python(tmp_path, "-c", blocks(page)[0][1])
    shell = as_modules("".join(text for kind, text in blocks(page) if kind == "sh"))
    file, log = (python(tmp_path, *shlex.split(line)[1:]) for line in shell.splitlines())
    assert "The best learner is" in file and "The best fixed policy is offers.zip" in log
    output = python(tmp_path, "-c", script(page))
    young_member, old_stranger = re.findall(r"(?m)^\d +(\S+) +(\S+) +\S+$", output)
    assert float(young_member[1]) > 0.5 and float(old_stranger[0]) > 0.5  # Mail, and call.
    low, truth, high = map(float, output.splitlines()[-1].split(" ≤ "))
    assert low < truth < high < low + 0.2


def test_the_examples_of_extending(tmp_path):
    commands = []
    for language, block in blocks(ROOT / "docs" / "extending.md"):
        if language == "sh":
            commands += as_modules(block).splitlines()
        else:
            with (tmp_path / block.splitlines()[0].removeprefix("# ")).open("ab") as file:
                file.write(block.encode())
    output = "".join(python(tmp_path, *shlex.split(command)[1:]) for command in commands)

    assert int(re.search(r"(\d+) mistakes in 200", output)[1]) < 20
    # The loss is 0.2 + 0.3/(2 + (0.3γ)^power).
    gradients = re.search(r"d/dpower = (\S+), d/dgamma = (\S+)", output).groups()
    expected = -0.3 * 3 * math.log(3) / 25, -0.09 / 25
    assert tuple(map(float, gradients)) == pytest.approx(expected, abs=1e-4)
    rows = list(csv.DictReader((tmp_path / "results" / "summary.csv").read_text().splitlines()))
    assert [row["learner"] for row in rows] == ["squarecb", "mine", "mine", "mine"]
    assert all(float(row["loss"]) < 0.4 for row in rows)  # Uniform play has ½.


def test_the_examples_of_data_claims_sweeps_and_experiments(tmp_path):
    docs = ROOT / "docs"
    assert "[[2. 0. 0. 1.]]" in python(
        tmp_path, "-c", script(docs / "data.md", docs / "experiments.md")
    )
    for name in "claims", "sweeps":
        files = [text for kind, text in blocks(docs / f"{name}.md") if kind == "toml"]
        (tmp_path / f"{name}.toml").write_text(files[0])
    python(tmp_path, "-m", "cbjax", "sweep", "claims.toml", "--out", "DIR")
    assert "matches" in python(tmp_path, "-c", script(docs / "claims.md"))
    start = "import cbjax; results = cbjax.sweep.run('sweeps.toml')\n"
    python(tmp_path, "-c", start + script(docs / "sweeps.md"))
