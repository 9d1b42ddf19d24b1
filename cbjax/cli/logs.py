"""`cbjax logs`."""

import argparse
import re
import time
from pathlib import Path
from typing import Any

from cbjax import logs, policy
from cbjax.cli import data_flags
from cbjax.cli.flags import folder_name
from cbjax.cli.saving import add_saving_flags, save_policy
from cbjax.core import InputError, Learner
from cbjax.core.errors import unknown
from cbjax.core.terminal import say
from cbjax.learners.baselines import Constant
from cbjax.learners.entrants import entrants
from cbjax.logs import Evaluation, Log, reporting
from cbjax.logs.evaluation import check_options
from cbjax.logs.log import OPTIONS
from cbjax.policy.storage import require_replaceable
from cbjax.report import OutputFolder, show
from cbjax.report.printing import paragraph


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="a file of any format that --data reads, or openml:ID")
    add("--action", metavar="COLUMN", required=True, help="the action that was taken")
    one = command.add_mutually_exclusive_group(required=True).add_argument
    one("--reward", metavar="COLUMN", help="what it earned: more is better")
    one("--loss", metavar="COLUMN", help="or what it cost: less is better")
    add("--more-is-better", action="store_true", help="confirm a reward that is named like a cost")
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
        help=f"try only these, however slow, or none: {', '.join(entrants())}",
    )
    add("--seeds", metavar="N", type=int, help="replays of each (default: 16, or 4 if it is slow)")
    add("--clip", metavar="W", type=float, help="add estimates with the weights clipped to W")
    add_saving_flags(command)
    data_flags.add_flags(command, OPTIONS)


def run(given: argparse.Namespace) -> int:
    began = time.perf_counter()
    if given.save_row and not given.save:
        given.refuse("--save-row goes with --save FILE")

    names = given.learners and [n for n in ",".join(given.learners).split(",") if n != "none"]
    check_options(names, given.seeds, given.clip)
    folder = OutputFolder(given.out, "logs", reporting.FILES)
    if given.save:
        require_replaceable(given.save, given.out)
    paths = list(dict.fromkeys(given.policy or ()))
    is_short = len({Path(path).name for path in paths}) == len(paths)
    policies = {Path(path).name if is_short else path: policy.load(path) for path in paths}
    log = logs.load(
        given.file,
        action=given.action,
        reward=given.reward,
        loss=given.loss,
        more_is_better=given.more_is_better,
        propensity=given.propensity,
        fixed_propensities=given.fixed_propensities and _declared(given.fixed_propensities),
        estimate_propensities=given.estimate_propensities,
        **data_flags.options_from(given, OPTIONS),
    )
    if given.save_row and given.save_row not in _saveable(log):
        raise unknown("row to save", given.save_row, _saveable(log))
    say(log.description)
    with folder:
        found = logs.evaluate(
            log, policies, names, seeds=given.seeds, clip=given.clip, progress=True
        )
        folder.write(report := reporting.report_of(found, log, Path(given.file).name))
    show(report)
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


def _saveable(log: Log) -> dict[str, Learner]:
    constants = {f"always {name}": Constant(action=i) for i, name in enumerate(log.action_names)}
    return {name: entrant.learner for name, entrant in entrants().items()} | constants


def _save(log: Log, found: Evaluation, name: str | None, path: Path) -> bool:

    learners = _saveable(log)
    if name is None and found.best not in learners:
        reason = f"{found.best} is best" if found.best else "the log shows no winner"
        paragraph(
            f"Nothing is saved, since {reason}. To save a learner or a constant all the same, "
            "add --save-row NAME.",
            error=True,
        )
        return False
    name = name or str(found.best)
    trained = f", trained on all {len(log.rewards):,} rows," if name in entrants() else ""
    save_policy(logs.train(log, learners[name]), f"{name}{trained}", path)
    return True
