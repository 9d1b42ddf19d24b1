"""`--save`, which leaves a comparison's winner as a trained policy."""

import argparse
from pathlib import Path

from cbjax.cli.flags import folder_name
from cbjax.policy import Policy
from cbjax.report.printing import paragraph


def add_saving_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--save", metavar="FILE", type=folder_name, help="save the winner as a trained policy")
    add("--save-row", metavar="NAME", help="the learner or constant to save in the winner's place")


def save_policy(policy: Policy, name: str, path: Path) -> None:
    """Save it, and say so."""
    replaced = " It replaces the policy that was there." if path.exists() else ""
    policy.save(path)
    paragraph(f"Saved {name} as {path}.{replaced}")
