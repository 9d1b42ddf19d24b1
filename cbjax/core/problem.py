"""What an environment tells a learner before the first round."""

from typing import Literal

from jax import Array

from cbjax.core.classes import FunctionClass, GreedyPolicies, PolicyClass
from cbjax.core.component import Component
from cbjax.core.contexts import Context
from cbjax.core.errors import InputError
from cbjax.core.fields import Scalar, setting, static
from cbjax.core.masks import unmasked


class Problem(Component):
    """The public facts of an instance. Learners tune themselves and state bounds from these.

    With `realizable` set, each class declared here has a member within `epsilon` of the mean
    losses: `functions`; ½ + ⟨θ, φ⟩ with ‖θ‖ ≤ `radius`; σ(⟨θ, φ⟩) with ‖θ‖ ≤ `logit_radius`.
    Declaring either radius also promises ‖φ‖ ≤ 1.
    """

    horizon: Scalar = setting(low=1, doc="T, as a float")
    context: Context = setting(doc="an example context: only its layout and sizes mean anything")
    functions: FunctionClass | None = setting(default=None, doc="a finite class of regressors")
    policies: PolicyClass | None = setting(
        default=None, doc="a finite class of policies; by default those that `functions` induces"
    )
    radius: Scalar | None = setting(default=None, low=0, doc="bound on ‖θ‖ of a linear model")
    logit_radius: Scalar | None = setting(
        default=None, low=0, doc="bound on ‖θ‖ of a logistic model"
    )
    epsilon: Scalar = setting(default=0.0, low=0, doc="the misspecification level ε")
    optimal_loss: Scalar = setting(default=1.0, low=0, doc="bound on L*/T, the best mean loss")
    optimal_reward: Scalar = setting(default=1.0, low=0, doc="bound on R*/T = 1 − L*/T")
    realizable: bool = static(default=False, doc="whether the declared classes model the means")
    iid: bool = static(default=False, doc="whether rounds are independent and alike")
    masked: bool = static(
        default=False, doc="whether contexts have `available`; true if the example has"
    )
    sigma: Scalar | None = setting(
        default=None, low=0, doc="σ, if a loss is its mean plus unbounded, σ-sub-Gaussian noise"
    )
    drifting: bool = static(default=False, doc="whether the truth changes, and regret is dynamic")
    switches: Scalar | None = setting(
        default=None, low=0, doc="under drift: it is realizable between at most so many changes"
    )
    smoothing: Scalar | None = setting(
        default=None, above=0, high=1, doc="h, if regret is against the best share h of the actions"
    )
    loss_span: Array | None = setting(
        default=None, doc="the least and the greatest loss, if learners are to see them as 0 and 1"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.context.available is not None:
            object.__setattr__(self, "masked", True)
            object.__setattr__(self, "context", unmasked(self.context))
        if self.policies is None and self.functions is not None:
            object.__setattr__(self, "policies", GreedyPolicies(functions=self.functions))

    @property
    def num_actions(self) -> int:
        """K."""
        return self.context.num_actions

    @property
    def dimension(self) -> int:
        """The number of weights in a linear model of these contexts."""
        blocks, width = self.context.shape
        return blocks * width

    @property
    def regret_kind(self) -> Literal["expected", "policy", "dynamic", "smoothed"]:
        """The notion of regret that is reported first, and that a learner's bound is about."""
        if self.smoothing is not None:
            return "smoothed"
        if self.drifting:
            return "dynamic"
        is_agnostic = self.policies is not None and not self.realizable
        return "policy" if is_agnostic and not self.masked else "expected"

    def require_functions(self, user: Component) -> FunctionClass:
        """The finite function class, or a refusal that names who needs it."""
        if self.functions is None:
            raise InputError(
                f"{type(user).__name__} needs a finite function class, and this environment has "
                "none. Use an environment such as needle or finite_class, or a linear oracle"
            )
        return self.functions

    def require_policies(self, user: Component) -> PolicyClass:
        """The finite policy class, or a refusal that names who needs it."""
        if self.policies is None:
            raise InputError(
                f"{type(user).__name__} needs a finite policy class, and this environment has "
                "none. Use an environment such as needle, finite_class or agnostic"
            )
        return self.policies
