"""`cbjax logs`, or `python -m cbjax.logs`."""

import argparse
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbjax.core import InputError, Learner
from cbjax.core.errors import unknown
from cbjax.core.terminal import say
from cbjax.datasets import flags
from cbjax.learners.baselines import Constant
from cbjax.logs.options import OPTIONS
from cbjax.sweep import printing
from cbjax.sweep.entrants import entrants
from cbjax.sweep.process import (
    add_saving_flags,
    command_parser,
    folder_name,
    prepare_process,
    run_command,
)

if TYPE_CHECKING:
    from cbjax.logs import Evaluation, Log

_PROGRAM = "python -m cbjax.logs"


def parser(program: str = _PROGRAM) -> argparse.ArgumentParser:
    """The command's arguments."""
    command = command_parser(
        program,
        "Estimate from a log of decisions what other policies and learners would earn.",
        "log.csv --action offer --reward bought --propensity chance --out results/log",
    )
    add = command.add_argument
    add("file", metavar="FILE", help="a file of any format that --data reads, or openml:ID")
    add("--action", metavar="COLUMN", required=True, help="the action that was taken")
    add("--reward", metavar="COLUMN", required=True, help="what it earned: more is better")
    one = command.add_mutually_exclusive_group(required=True).add_argument
    one("--propensity", metavar="COLUMN", help="the probability that the action had")
    one(
        "--fixed-propensities",
        metavar="NAME=P",
        nargs="+",
        action="extend",
        help="with no such column: each action's probability, as in none=3/4 mail=0.25, or uniform",
    )
    one("--estimate-propensities", action="store_true", help="or estimate them from the features")
    add("--out", metavar="DIR", type=folder_name, required=True, help="the folder to write to")
    add("--policy", metavar="FILE", action="append", help="a saved policy; may be repeated")
    add(
        "--learners",
        metavar="NAME",
        nargs="+",
        action="extend",
        help=f"replay only these, however slow, or none: {', '.join(entrants())}",
    )
    add("--seeds", metavar="N", type=int, help="replays of each (default: 16, or 6 if it is slow)")
    add("--clip", metavar="W", type=float, help="add estimates with the weights clipped to W")
    add_saving_flags(command)
    flags.add_flags(command, OPTIONS)
    return command


def main(line: Sequence[str] | None = None, program: str = _PROGRAM) -> int:
    """Run the command, and return its exit status."""
    began, command = time.perf_counter(), parser(program)
    given = command.parse_args(line)
    if given.save_row and not given.save:
        command.error("--save-row goes with --save FILE")
    prepare_process()
    from cbjax import logs, policy
    from cbjax.logs import outputs
    from cbjax.policy.storage import require_replaceable

    outputs.require_free(given.out)
    if given.save:
        require_replaceable(given.save, given.out)
    paths = list(dict.fromkeys(given.policy or ()))
    is_short = len({Path(path).name for path in paths}) == len(paths)
    policies = {Path(path).name if is_short else path: policy.load(path) for path in paths}
    log = logs.load(
        given.file,
        action=given.action,
        reward=given.reward,
        propensity=given.propensity,
        fixed_propensities=given.fixed_propensities and _declared(given.fixed_propensities),
        estimate_propensities=given.estimate_propensities,
        **flags.options_from(given, OPTIONS),
    )
    if given.save_row and given.save_row not in _saveable(log):
        raise unknown("row to save", given.save_row, _saveable(log))
    say(log.description)
    names = given.learners and [n for n in ",".join(given.learners).split(",") if n != "none"]
    found = logs.evaluate(log, policies, names, seeds=given.seeds, clip=given.clip, progress=True)
    outputs.write(found, log, Path(given.file).name, given.out)
    printing.opening(outputs.opening(found, log))
    is_saved = not given.save or _save(log, found, given.save_row, given.save)
    seconds = time.perf_counter() - began
    say(f"Done in {seconds:.0f} s. {given.out / 'report.html'} has every estimator.")
    return int(not is_saved)


def _declared(words: list[str]) -> Any:
    if [word.lower() for word in words] == ["uniform"]:
        return "uniform"
    chances = {}
    for word in words:
        for pair in re.sub(r"(=[\d./ ]+),(?=.*=)", "\\1\n", word).split("\n"):
            name, _, number = pair.rpartition("=")
            try:
                above, _, below = number.partition("/")
                chance = float(above) / float(below or 1)
            except (ValueError, ZeroDivisionError):
                name = ""
            if not name or name in chances:
                raise InputError(f"expected NAME=P once for each action, or uniform, got {pair!r}")
            chances[name] = chance
    return chances


def _saveable(log: "Log") -> dict[str, Learner]:
    constants = {f"always {name}": Constant(action=i) for i, name in enumerate(log.action_names)}
    return {name: entrant.learner for name, entrant in entrants().items()} | constants


def _save(log: "Log", found: "Evaluation", name: str | None, path: Path) -> bool:
    from cbjax import logs

    learners = _saveable(log)
    if name is None and found.best not in learners:
        reason = f"{found.best} is best" if found.best else "the log shows no winner"
        printing.paragraph(
            f"Nothing is saved, since {reason}. To save a learner or a constant all the same, "
            "add --save-row NAME.",
            error=True,
        )
        return False
    name = name or str(found.best)
    logs.train(log, learners[name]).save(path)
    trained = f", trained on all {len(log.rewards):,} rows," * (name in entrants())
    printing.paragraph(f"Saved {name}{trained} as {path}.")
    return True


if __name__ == "__main__":
    run_command(main)
