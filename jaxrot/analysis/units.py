"""Keep a rotation of covariances from depending on the data's units.

A criterion such as geomin compares loadings with a constant that suits standardised ones. So it
judges those, unless the user has chosen weights.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxrot.rotation.check import depends_on_scale

STANDARDIZE = "standardize"  # a value of `normalize` that only the analyses can resolve


def is_standardised(options: dict[str, Any]) -> bool:
    return isinstance(given := options.get("normalize"), str) and given == STANDARDIZE


class Units(NamedTuple):
    spread: np.ndarray  # of the variables as they were analysed
    weights: Any  # which they were multiplied by, and which keep their proportions
    like: np.ndarray  # the loadings

    def row_weights(self, options: dict[str, Any]) -> np.ndarray:
        """The coefficients of a basis have no deviations of their own, and share one."""
        with np.errstate(all="ignore"):
            if options.get("basis") is not None:
                return np.mean(self.spread**2, axis=-1, keepdims=True) ** -0.5
            relative = self.weights / np.sqrt(np.mean(np.square(self.weights)))
            return np.where(self.spread == 0, 0, relative / self.spread)

    def matter_to(self, criterion: Any, options: dict[str, Any]) -> bool:
        return options.get("normalize") is None and depends_on_scale(criterion, self.like, options)
