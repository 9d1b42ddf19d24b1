"""The learners that `--data` and the logs command compare: ways to explore, on equal models."""

from typing import Literal, NamedTuple

from cbjax.core import Context, Learner
from cbjax.learners.fastcb import FastCB
from cbjax.learners.linear import LinUCB
from cbjax.learners.recommendation import fourier_squarecb, recommended
from cbjax.oracles.fourier import FourierFeatures
from cbjax.oracles.kernel import Kernel
from cbjax.rules import EpsilonGreedy, Greedy

_OVERHEAD, _TRANSCENDENTAL = 500, 15  # Of a round, and of an exponential or a cosine.


class Entrant(NamedTuple):
    """A learner, as a way to explore on a model of the features."""

    learner: Learner
    exploration: str
    model: Literal["linear", "fourier", "kernel"]

    def work(self, context: Context, decisions: float, updates: float) -> float:
        """About how many operations it takes. Two cores do some 10¹⁰ a second."""
        actions, width = context.num_actions, context.shape[1]
        if self.model == "kernel":
            size = Kernel().budget
            decide = actions * size * (width + _TRANSCENDENTAL)
        elif self.model == "fourier":
            size = width + (waves := FourierFeatures().num_features)
            decide = waves * (width + _TRANSCENDENTAL) + actions * size
        else:
            size = width
            decide = actions * width * (width if self.exploration == "linucb" else 1)
        return decisions * (_OVERHEAD + decide) + updates * 4 * size**2


def entrants() -> dict[str, Entrant]:
    """By name. LinUCB has a linear model of its own, so it cannot be given another."""
    linear, kernel = recommended(linear=True), recommended()
    explore = EpsilonGreedy(explore_prob=0.05)
    return {
        "fourier": Entrant(fourier_squarecb(), "squarecb", "fourier"),
        "squarecb": Entrant(linear, "squarecb", "linear"),
        "fastcb": Entrant(FastCB(), "fastcb", "linear"),
        "linucb": Entrant(LinUCB(), "linucb", "linear"),
        "epsilon_greedy": Entrant(linear.replace(rule=explore), "epsilon_greedy", "linear"),
        "greedy": Entrant(linear.replace(rule=Greedy()), "greedy", "linear"),
        "kernel": Entrant(kernel, "squarecb", "kernel"),
        "kernel_fastcb": Entrant(FastCB(oracle=Kernel()), "fastcb", "kernel"),
        "kernel_epsilon_greedy": Entrant(kernel.replace(rule=explore), "epsilon_greedy", "kernel"),
        # With ε = 0 it shares the program above.
        "kernel_greedy": Entrant(
            kernel.replace(rule=explore.replace(explore_prob=0.0)), "greedy", "kernel"
        ),
    }
