"""`python -m cbjax.benchmark [PART ...]`. Run it on a quiet machine; it prints Markdown tables."""

import argparse
import platform
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax

from cbjax.benchmark import cases, commands, peers, timing, workloads
from cbjax.cli.process import run_command
from cbjax.core import InputError
from cbjax.core.errors import require_known
from cbjax.core.terminal import say, say_table
from cbjax.simulator.workers import tune_cpu

PARTS = ("seeds", "peers", "widths", "learners", "latency", "scale")
_PEER_OF = {
    "digits": "Vowpal Wabbit",
    "single": "Vowpal Wabbit",
    "needle over γ": "numba needle",
    "needle over gaps": "numba needle",
    "linucb": "MABWiser",
    "exp4": "numba Exp4",
    "digits, two cores": "digits",
}
_RUNS = 3

Rows = Iterator[tuple[str, ...]]


def _over_seeds(scale: int) -> Rows:
    yield "million rounds/s", "by default", "under XLA", "NumPy"
    scripts = {"digits": peers.numpy_digits(), "exp4": peers.numpy_exp4()}
    forced = workloads.over_seeds(scale, "xla")
    for name, job in workloads.over_seeds(scale, "auto").items():
        jobs = {"auto": job, "xla": forced[name]}
        jobs |= {"numpy": scripts[name]} if name in scripts else {}
        rates = timing.rates(jobs, repeats=3)
        cells = (
            f"{rates[key] / 1e6:.3g}" if key in rates else "" for key in ("auto", "xla", "numpy")
        )
        yield name, *cells


def _beside_peers(scratch: Path, scale: int) -> Rows:
    try:
        others = {
            "Vowpal Wabbit": peers.vowpal_wabbit(scratch),
            "MABWiser": peers.mabwiser_linucb(),
            "numba Exp4": peers.numba_exp4(),
            "numba needle": peers.numba_needle(),
        }
    except ImportError as error:
        raise InputError(f'{error}: install the peers with pip install ".[benchmark]"') from None
    ours = workloads.headline(scale)
    ours["digits, two cores"] = ours["digits"]._replace(cores=2)
    runs = [timing.rates(others | ours, repeats=3) for _ in range(_RUNS)]

    def millions(name: str) -> str:
        return f"{statistics.median(run[name] for run in runs) / 1e6:.3g}"

    yield "workload", "million rounds/s", "against", "its million rounds/s", "ratio"
    for name in ours:
        beside = ("",) * 3
        if peer := _PEER_OF.get(name):
            beside = (
                peer,
                millions(peer),
                timing.median_and_range([run[name] / run[peer] for run in runs]),
            )
        yield name, millions(name), *beside


def _widths(scale: int) -> Rows:
    """Each width from 8 to 200, timed in turn with the next multiple of 16."""
    yield "columns", "million rounds/s at the last", "time against the last: median", "slowest"
    for top in range(16, 209, 16):
        widths = [*range(max(top - 15, 8), min(top, 201)), top]
        rates = timing.rates({str(w): workloads.at_width(w, scale) for w in widths}, repeats=5)
        times = {w: rates[str(top)] / rates[str(w)] for w in widths[:-1]}
        slowest = max(times, key=lambda width: times[width])
        yield (
            f"{widths[0]} to {top}",
            f"{rates[str(top)] / 1e6:.3g}",
            f"{statistics.median(times.values()):.2f}",
            f"{times[slowest]:.2f} at {slowest}",
        )


def _every_learner(scale: int) -> Rows:
    yield "million rounds/s", *cases.PROBLEMS
    for name, playable in cases.of_learners().items():
        jobs = {problem: workloads.one_trial(case, scale) for problem, case in playable.items()}
        rates = timing.rates(jobs, repeats=3)
        yield name, *(f"{rates[p] / 1e6:.3g}" if p in rates else "" for p in cases.PROBLEMS)


def main() -> int:
    """Run the parts asked for."""
    parser = argparse.ArgumentParser(prog="python -m cbjax.benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default all")
    parts = parser.parse_args().parts or PARTS
    require_known("part", parts, PARTS)
    if platform.system() != "Linux":
        raise InputError("the benchmark pins itself to cores, which needs Linux")
    tune_cpu()
    device = jax.devices()[0]
    scale = workloads.scale_for(device)
    say(f"Python {platform.python_version()}, jax {jax.__version__}, {device.device_kind}")
    with tempfile.TemporaryDirectory() as folder:
        command = commands.Command(Path(folder))
        tables = {
            "seeds": _over_seeds(scale),
            "peers": _beside_peers(Path(folder), scale),
            "widths": _widths(scale),
            "learners": _every_learner(scale),
            "latency": commands.latency(command),
            "scale": commands.scale(command),
        }
        for part in parts:
            say()
            say_table(tables[part])
    return 0


if __name__ == "__main__":
    run_command(main)
