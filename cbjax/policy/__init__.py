"""Trained learners, to save, to apply to new rows and to go on training."""

from cbjax.policy.trained import Policy, load
from cbjax.policy.training import train

__all__ = ["Policy", "load", "train"]
