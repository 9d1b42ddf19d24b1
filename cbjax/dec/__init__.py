"""The decision-estimation coefficient of a finite class. See `cbjax dec --help`."""

from cbjax.dec.coefficient import Coefficient, coefficient
from cbjax.dec.runner import Curve, run

__all__ = ["Coefficient", "Curve", "coefficient", "run"]
