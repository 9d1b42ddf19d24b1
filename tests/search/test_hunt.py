"""A knockout finds the hardest of near rivals, where the budget pays for no search."""

import numpy as np
import pytest

from cbjax import learners
from cbjax.search.arena import Arena
from cbjax.search.families import spaces
from cbjax.search.hunt import Hunt, Rung
from cbjax.search.playing import Court
from cbjax.search.sizes import Sizes
from cbjax.search.tasks import Line
from cbjax.search.template import NEEDLE

HORIZON = 2048


@pytest.mark.slow
def test_a_knockout_drops_a_poor_start_and_chooses_near_the_best_of_the_known():
    learner, court = learners.SquareCB(), Court()
    [space] = spaces("tables", Sizes(horizon=HORIZON, num_actions=8, num_functions=16))
    poor = space.filled(colours=NEEDLE, spun=1, g=2**-9)

    def regrets(envs):
        return court.play(learner, envs, HORIZON, np.arange(256)).regret[..., -1].mean(1)

    known = list(space.known(np.random.default_rng(0)))[:5]
    least, *others = regrets([space.instance(genes) for genes in (poor, *known)])
    assert least < max(others) / 4 and min(others) < 0.8 * max(others)
    for seed in range(3):
        lines = [Line([poor], [])] * 4
        hunt = Hunt(learner, [Rung(space, HORIZON)], court, 0.001, seed, lines=lines)
        [found] = Arena(court).finish(hunt.replace(knockout_seeds=16).run())
        assert regrets([found.env])[0] > 0.9 * max(others)
        assert np.array_equal(space.instance(found.pooled.best[0]).functions, found.env.functions)
