"""Compile every built-in for a GPU or TPU without one, or check and time a real one."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax

from cbjax import environments, learners, oracles
from cbjax.accelerators import offline, on_device
from cbjax.benchmark import cases, timing, workloads
from cbjax.benchmark.cases import Case
from cbjax.cli.process import prepare_process, run_command
from cbjax.core.errors import InputError, unknown
from cbjax.core.terminal import say, say_table


def _every_case() -> dict[str, Case]:
    found = {
        f"{name} on {problem}": case
        for name, by_problem in cases.of_learners().items()
        for problem, case in by_problem.items()
    }
    found |= {f"squarecb on {kind}": case for kind, case in cases.of_environments().items()}
    ball = learners.SquareCB(oracle=oracles.ONS(projection="ball"))
    return found | {
        "ons in a ball": Case(cases.PROBLEMS["linear"], ball),
        "wide linear": Case(environments.Linear(num_actions=10, dimension=20), learners.SquareCB()),
        "fourier on digits": Case(workloads.digits(), learners.fourier_squarecb()),
        "kernel on digits": Case(workloads.digits(), learners.recommended()),
    }


def _one_case_each() -> dict[str, Case]:
    return {name: next(iter(each.values())) for name, each in cases.of_learners().items() if each}


def _table(
    header: Sequence[str], row: Callable[[Case], Sequence[str]], known: dict[str, Case], only: str
) -> int:
    """Print a row for each case, compiling side by side. Returns how many have a fault."""
    chosen = {name: case for name, case in known.items() if only in name}
    if not chosen:
        raise unknown("case", only, known)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = [
            (name, *cells)
            for name, cells in zip(chosen, pool.map(row, chosen.values()), strict=True)
        ]
    say_table([("case", *header, "faults"), *rows])
    faulty = sum(bool(cells[-1]) for cells in rows)
    say(f"\n{faulty} of {len(rows)} cases have a fault.")
    return faulty


def _compile(platform: str, only: str) -> int:
    if "CBJAX_OFFLINE" not in os.environ:
        # The TPU's library would otherwise look for a cloud's metadata server.
        line = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "cbjax.accelerators"]
        os.execvpe(line[0], line + sys.argv[1:], os.environ | {"CBJAX_OFFLINE": "1"})
    os.environ.update(offline.ENVIRONMENT)
    jax.config.update("jax_platforms", "cpu")
    device = offline.described_device(platform)
    say(f"jax {jax.__version__}, compiling for {device.device_kind}\n")
    return _table(("lanes", "GiB"), lambda case: offline.row(case, device), _every_case(), only)


def _run(only: str) -> int:
    prepare_process()
    began, device = time.perf_counter(), jax.devices()[0]
    say(f"jax {jax.__version__}, running on {device.device_kind}\n")
    faulty = _table(("regret", "on the CPU"), on_device.row, _one_case_each(), only)
    if not only:
        rates = timing.rates(workloads.headline(workloads.scale_for(device)), repeats=2)
        say()
        say_table(
            [("workload", "million rounds/s"), *((n, f"{r / 1e6:.3g}") for n, r in rates.items())]
        )
    say(f"\nThat took {time.perf_counter() - began:.0f} s.")
    return faulty


def main() -> int:
    """Exit with 1 if any case has a fault."""
    parser = argparse.ArgumentParser(prog="python -m cbjax.accelerators", description=__doc__)
    parser.add_argument("job", choices=("compile-gpu", "compile-tpu", "run"))
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names hold it")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        raise InputError("these checks need Linux")
    if arguments.job == "run":
        return int(_run(arguments.only) > 0)
    return int(_compile(arguments.job.removeprefix("compile-"), arguments.only) > 0)


if __name__ == "__main__":
    run_command(main)
