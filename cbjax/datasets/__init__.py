"""Labelled files, arrays and frames as environments."""

from cbjax.datasets.file import DatasetFile, load
from cbjax.datasets.frames import from_arrays, from_frame
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.targets import Units

__all__ = ["DatasetFile", "Loaded", "Preparation", "Units", "from_arrays", "from_frame", "load"]
