"""Actions that fall asleep at random."""

from typing import Any

from jax import Array

from cbjax.core import Feedback, InputError, Problem, Round, Scalar, setting
from cbjax.core.masks import unmasked, with_mask
from cbjax.environments import draws
from cbjax.environments.wrapper import Wrapper


class Sleeping(Wrapper):
    """Another environment, in which each action is absent from each round by an independent coin.

    If all would be absent, one of them at random is available.
    """

    kind = "sleeping"
    sleep_prob: Scalar = setting(default=0.5, low=0, high=1, doc="the chance of being absent")

    def problem(self, instance: Any, horizon: Scalar) -> Problem:
        problem = self.base.problem(instance, horizon)
        if problem.masked:
            raise InputError(f"{type(self.base).__name__} already says which actions are available")
        optimal_loss = problem.optimal_loss + self.sleep_prob * (1 - problem.optimal_loss)
        return problem.replace(masked=True, optimal_loss=optimal_loss)

    def draw(self, instance: Any, t: Array, key: Array) -> Round:
        round = self.base.draw(instance, t, key)
        (coins,) = draws.words(self._own(key), round.context.num_actions)
        available = (draws.to_uniform(coins) >= self.sleep_prob) | (coins == coins.max())
        return round._replace(context=with_mask(round.context, available))

    def react(self, instance: Any, memory: Any, t: Array, round: Round) -> Round:
        reacted = self.base.react(instance, memory, t, _awake(round))
        return reacted._replace(context=with_mask(reacted.context, round.context.available))

    def observe(self, instance: Any, memory: Any, round: Round, feedback: Feedback) -> Any:
        return self.base.observe(instance, memory, _awake(round), feedback)


def _awake(round: Round) -> Round:
    return round._replace(context=unmasked(round.context))
