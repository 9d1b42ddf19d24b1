"""The learners to try first on real data. `cbjax papers quality` measures them."""

from cbjax.core import Learner
from cbjax.learners.squarecb import SquareCB
from cbjax.oracles.fourier import FourierFeatures
from cbjax.oracles.kernel import Kernel
from cbjax.oracles.ridge import Ridge


def recommended(*, linear: bool = False, kernel: bool = True) -> Learner:
    """SquareCB over kernel regression, with one fixed setting for all standardised data.

    Args:
        linear: Whether to use plain ridge regression instead, which is faster and fits less.
        kernel: If false, it is `fourier_squarecb()`.
    """
    if linear:
        return SquareCB(oracle=Ridge(regularizer=1.0), gamma=300.0, gamma_exponent=0.5)
    if not kernel:
        return fourier_squarecb()
    return SquareCB(oracle=Kernel(), gamma=1000.0, gamma_exponent=0.5)


def fourier_squarecb() -> Learner:
    """SquareCB over ridge regression with random Fourier features, for standardised data."""
    oracle = FourierFeatures(
        oracle=Ridge(regularizer=0.25), num_features=256, bandwidth=0.8, scale=2.0
    )
    return SquareCB(oracle=oracle, gamma=1000.0, gamma_exponent=0.5)
