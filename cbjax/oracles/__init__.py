"""Oracles: the regression and classification routines that learners reduce to."""

from cbjax.oracles.aggregating import Bayes, Hedge, Vovk
from cbjax.oracles.classification import ClassificationOracle, ContextSample
from cbjax.oracles.differentiable import MLP, OptaxOracle
from cbjax.oracles.exact_classifier import ExactClassifier
from cbjax.oracles.fourier import FourierFeatures
from cbjax.oracles.kernel import Kernel
from cbjax.oracles.logistic import LogisticNewton, LogisticOGD
from cbjax.oracles.offline import FiniteERM, LeastSquares, OfflineOracle
from cbjax.oracles.ogd import OGD
from cbjax.oracles.ons import ONS
from cbjax.oracles.regression_classifier import RegressionClassifier
from cbjax.oracles.ridge import VAW, Ridge

__all__ = [
    "MLP",
    "OGD",
    "ONS",
    "VAW",
    "Bayes",
    "ClassificationOracle",
    "ContextSample",
    "ExactClassifier",
    "FiniteERM",
    "FourierFeatures",
    "Hedge",
    "Kernel",
    "LeastSquares",
    "LogisticNewton",
    "LogisticOGD",
    "OfflineOracle",
    "OptaxOracle",
    "RegressionClassifier",
    "Ridge",
    "Vovk",
]
