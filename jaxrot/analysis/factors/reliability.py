"""How reliable the sums of the items are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from pandas import DataFrame

from jaxrot.analysis.correlations.bivariate import density
from jaxrot.analysis.correlations.categories import Categories
from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.annotations import HostTable, Labelled
from jaxrot.labels import as_frame, labelled, labels_of
from jaxrot.rotation.report import Printed

_TERMS = 200  # of a series in the powers of a correlation


@dataclass(frozen=True, eq=False, repr=False)
class Reliability(Printed):
    """Of the sum of all items, and of each factor's scale: the items that load most on it.

    Attributes:
        alpha: Cronbach's, for all items in their own units.
        standardized_alpha: The same for standardised items.
        omega: McDonald's total: the share of the factors in the sum of the items as they were
            fitted, which is standardised unless that was switched off.
        keys: 1 for each item, or -1 if it is reversed in that sum.
        scales: A DataFrame with these figures for each factor, and its reversed items.
    """

    alpha: float
    standardized_alpha: float
    omega: float
    keys: HostTable
    scales: Labelled

    def blocks(self) -> Iterator[Any]:
        yield "Reliability of sums of items, with reverse-keyed items reversed"
        yield self.scales


class Sums:
    """Variances of sums of the standardised answers as they were given, also of ordinal ones."""

    def __init__(self, evidence: Evidence, common: np.ndarray) -> None:
        self._series = _hermite_series(evidence.categories, len(common))
        self.covariance = self._observed(evidence.matrix)
        np.fill_diagonal(self.covariance, 1)
        # As psych has it: all of the variance but the items' own.
        own = 1 - np.diagonal(self._observed(common))
        self._true = self.covariance - np.diag(own)

    def omega(self, keys: np.ndarray, part: np.ndarray | None = None) -> float:
        """The share of all factors, or of those that give this part of the correlations."""
        true = self._true if part is None else self._observed(part)
        return float(keys @ true @ keys / (keys @ self.covariance @ keys))

    def alpha(self, weights: np.ndarray) -> float:
        count = np.count_nonzero(weights)
        share = weights @ weights / (weights @ self.covariance @ weights)
        return float(count / (count - 1) * (1 - share)) if count > 1 else np.nan

    def _observed(self, latent: np.ndarray) -> np.ndarray:
        """What correlations of the normal variables give the answers (Green and Yang 2009)."""
        total = np.zeros_like(latent)
        for terms in self._series[::-1]:
            total = (total + np.outer(terms, terms)) * latent
        return total


def _hermite_series(categories: Categories | None, size: int) -> np.ndarray:
    """Each standardised answer, in orthonormal polynomials of its normal variable."""
    series = np.zeros((1 if categories is None else _TERMS, size))
    series[0] = 1
    if categories is not None:
        cuts, jumps = categories.thresholds, np.nan_to_num(np.diff(categories.levels))
        before, function = 0 * cuts, density(cuts) / categories.deviations()[:, None]
        for degree, terms in enumerate(series):
            terms[categories.items] = np.vecdot(jumps, function) / np.sqrt(degree + 1)
            before, function = (
                function,
                (cuts * function - degree**0.5 * before) / (degree + 1) ** 0.5,
            )
    return series


def keys_of(loadings: np.ndarray) -> np.ndarray:
    """The signs on one factor, such that most are positive."""
    keys = np.where(loadings < 0, -1, 1)
    return keys if keys.sum() >= 0 else -keys


def reliability(
    loadings: Any, common: np.ndarray, evidence: Evidence, units: np.ndarray
) -> Reliability:
    """For standardised loadings, labelled as the fit's, and the correlations that they imply."""
    table, sums = as_frame(loadings), Sums(evidence, common)
    values, overall = table.to_numpy(), keys_of(np.linalg.eigh(common)[1][:, -1])
    belongs = np.abs(values).argmax(axis=1)[:, None] == np.arange(values.shape[1])
    scales = [*(np.where(values < 0, -1, 1) * belongs).T, overall]

    def figures(keys: np.ndarray) -> list[Any]:
        reversed_items = ", ".join(map(str, table.index[keys < 0]))
        if not keys.any():
            return [0, np.nan, np.nan, np.nan, ""]
        alphas = sums.alpha(keys * evidence.deviation), sums.alpha(keys)
        return [np.count_nonzero(keys), *alphas, sums.omega(keys * units), reversed_items]

    rows = list(map(figures, scales))
    columns = ["items", "alpha", "standardized alpha", "omega", "reversed"]
    frame = DataFrame(rows, [*table.columns, "All items"], columns)
    alpha, standardized, omega = rows[-1][1:4]
    return Reliability(
        alpha, standardized, omega, labelled(overall, labels_of(loadings).rows), frame
    )
