"""The error and the interval of any function of a resampled solution."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from pandas import DataFrame, Series
lazy from scipy.special import ndtri, stdtrit

from jaxrot.annotations import HostTable
from jaxrot.labels import is_xarray, labelled_like, unlabelled
from jaxrot.rotation.report import Printed


class Spread(NamedTuple):
    """How replicates give errors and limits: by percentiles, unless some were `left_out`."""

    level: float
    left_out: int = 0
    few: bool = False  # groups were left out, for which Student's t serves

    def errors(self, draws: Any) -> np.ndarray:
        return (
            draws.std(axis=0) * np.sqrt(self.left_out - 1)
            if self.left_out
            else draws.std(axis=0, ddof=1)
        )

    @property
    def multiples(self) -> np.ndarray:
        """Of the error."""
        return stdtrit(self.left_out - 1, self._tails) if self.few else ndtri(self._tails)

    def limits(self, estimate: Any, draws: Any) -> np.ndarray:
        if self.left_out:
            return estimate + np.multiply.outer(self.multiples, self.errors(draws))
        return np.quantile(draws, self._tails, axis=0)

    @property
    def _tails(self) -> list[float]:
        return [(1 - self.level) / 2, (1 + self.level) / 2]


@dataclass(frozen=True, eq=False, repr=False)
class Statistic(Printed):
    """The first four are shaped and labelled like the function's result.

    Attributes:
        replicates: Its value in each replicate, along the first axis of an array.
    """

    estimate: HostTable | float
    standard_error: HostTable | float
    lower: HostTable | float
    upper: HostTable | float
    replicates: np.ndarray

    def to_frame(self) -> Any:
        """One row for each number."""

        def column(value: Any) -> Any:
            value = value.to_series() if is_xarray(value) and value.ndim else value
            value = value.stack() if isinstance(value, DataFrame) else value
            return value if isinstance(value, Series) else np.ravel(value)

        names = ("estimate", "standard_error", "lower", "upper")
        return DataFrame({name.replace("_", " "): column(getattr(self, name)) for name in names})

    def blocks(self) -> Iterator[Any]:
        yield self.to_frame()


def statistic_of(
    function: Callable[..., Any], estimate: Any, replicates: Any, spread: Spread
) -> Statistic:
    takes_phi = False
    with suppress(ValueError):  # it may have no signature
        takes_phi = "phi" in inspect.signature(function).parameters

    def at(loadings: np.ndarray, phi: np.ndarray) -> Any:
        more = {"phi": labelled_like(phi, estimate.phi)} if takes_phi else {}
        return function(labelled_like(loadings, estimate.loadings), **more)

    def numbers(value: Any) -> np.ndarray:
        array = np.asarray(unlabelled(value, "the statistic"))
        if array.dtype.kind not in "biuf":
            raise TypeError(f"the statistic must be real numbers, not {array.dtype}")
        return array.astype(float)

    def like_own(values: np.ndarray) -> Any:
        return own.copy(data=values) if is_xarray(own) else labelled_like(values[()], own)

    own = at(np.array(estimate.loadings), np.array(estimate.phi))
    pairs = zip(replicates.loadings, replicates.phi, strict=True)
    draws = np.array([numbers(at(loadings.copy(), phi.copy())) for loadings, phi in pairs])
    parts = spread.errors(draws), *spread.limits(numbers(own), draws)
    errors, lower, upper = (like_own(np.asarray(each)) for each in parts)
    return Statistic(own, errors, lower, upper, draws)
