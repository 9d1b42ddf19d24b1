"""What reading a dataset gives."""

import dataclasses

from cbjax.datasets.preparation import Preparation
from cbjax.datasets.sample import Sample
from cbjax.datasets.targets import Units
from cbjax.environments.candidates import Candidates
from cbjax.environments.dataset import Dataset, LossTable


@dataclasses.dataclass(frozen=True, kw_only=True)
class Loaded:
    """A dataset that is ready to play."""

    env: Dataset | LossTable | Candidates = dataclasses.field(repr=False)
    description: str
    """How it was read: rows, features, classes, and what was skipped, filled or dropped."""
    action_names: tuple[str, ...] = dataclasses.field(repr=False)
    feature_names: tuple[str, ...] = dataclasses.field(repr=False)
    preparation: Preparation = dataclasses.field(repr=False)
    """Turns new rows into the features that these rows have."""
    units: Units = dataclasses.field(repr=False)
    """Whether the outcomes were labels, losses or rewards, and their range."""
    sample: Sample = dataclasses.field(repr=False)
    """Which rows belong together, and their time."""
    _rescaled: "Loaded | None" = dataclasses.field(default=None, repr=False)

    def rescaled(self) -> "Loaded":
        """The same data, with the range that its outcomes span in place of the declared one.

        Learners play alike on both. Only the losses and regrets that are recorded differ.
        """
        return self._rescaled or self
