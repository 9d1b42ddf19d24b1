"""Learners: contextual bandit algorithms, each with its theorem's tuning and bound."""

from cbjax.learners.adacb import AdaCB
from cbjax.learners.baselines import Constant, Supervised, Uniform
from cbjax.learners.corral import Corral
from cbjax.learners.cover import Cover
from cbjax.learners.epsilon_greedy import EpsilonGreedy
from cbjax.learners.exp3 import Exp3, Exp3PerContext
from cbjax.learners.exp3_policies import Exp3Policies
from cbjax.learners.exp4 import Exp4
from cbjax.learners.exp4_ix import Exp4IX
from cbjax.learners.exp4_tsallis import Exp4Tsallis
from cbjax.learners.explore_first import ExploreFirst
from cbjax.learners.falcon import Falcon, FalconPlus
from cbjax.learners.fastcb import FastCB
from cbjax.learners.feel_good import FeelGood
from cbjax.learners.iltcb import ILTCB
from cbjax.learners.linear import LinUCB, RegCB, Thompson
from cbjax.learners.many_actions import SmoothIGW, SpannerIGW
from cbjax.learners.recommendation import fourier_squarecb, recommended
from cbjax.learners.squarecb import SquareCB
from cbjax.learners.tsallis_inf import TsallisINF
from cbjax.learners.ucb1 import UCB1

__all__ = [
    "ILTCB",
    "UCB1",
    "AdaCB",
    "Constant",
    "Corral",
    "Cover",
    "EpsilonGreedy",
    "Exp3",
    "Exp3PerContext",
    "Exp3Policies",
    "Exp4",
    "Exp4IX",
    "Exp4Tsallis",
    "ExploreFirst",
    "Falcon",
    "FalconPlus",
    "FastCB",
    "FeelGood",
    "LinUCB",
    "RegCB",
    "SmoothIGW",
    "SpannerIGW",
    "SquareCB",
    "Supervised",
    "Thompson",
    "TsallisINF",
    "Uniform",
    "fourier_squarecb",
    "recommended",
]
