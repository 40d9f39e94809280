"""The thresholds that depend on the floating-point type."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Precision(NamedTuple):
    """All are relative, so none depends on the scale of the data or of the criterion."""

    epsilon: float
    tiny: float
    tolerance: float  # the default `tol`, at which a climb stops
    promised: float  # the distance from a maximum that "converged" then vouches for
    polished: float  # a Newton step this short is rounding
    blur: float  # values this close cannot be ranked, so slopes decide
    distinct: float  # values further apart belong to different optima
    tie: float  # variances this close are ordered by where the column's weight lies

    @property
    def single(self) -> bool:
        return self is _SINGLE

    @property
    def better(self) -> float:
        """A later start must be this much higher to replace an earlier one."""
        return 256 * self.epsilon


_DOUBLE = Precision(
    2.0**-52, 2.0**-1022, 3e-8, promised=1e-6, polished=1e-12, blur=1e-12, distinct=1e-8, tie=3e-7
)
_SINGLE = Precision(
    2.0**-23, 2.0**-126, 1e-5, promised=1e-4, polished=1e-6, blur=1e-4, distinct=1e-4, tie=1e-4
)


@cache
def precision(dtype: Any) -> Precision:
    """The thresholds for a real or complex type."""
    return _DOUBLE if np.finfo(np.dtype(dtype)).bits == 64 else _SINGLE
