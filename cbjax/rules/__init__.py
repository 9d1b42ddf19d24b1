"""Exploration rules: each is a component for learners and a plain function of arrays."""

from cbjax.rules.barrier import LogBarrier, log_barrier
from cbjax.rules.baselines import EpsilonGreedy, Greedy, Softmax, epsilon_greedy, greedy, softmax
from cbjax.rules.certificate import dec
from cbjax.rules.game import Minimax, minimax
from cbjax.rules.inverse_gap import IGW, ReweightedIGW, igw, reweighted_igw

__all__ = [
    "IGW",
    "EpsilonGreedy",
    "Greedy",
    "LogBarrier",
    "Minimax",
    "ReweightedIGW",
    "Softmax",
    "dec",
    "epsilon_greedy",
    "greedy",
    "igw",
    "log_barrier",
    "minimax",
    "reweighted_igw",
    "softmax",
]
