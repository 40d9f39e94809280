"""How many factors there are: the default rule, with others and a table of fits beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from pandas import DataFrame, RangeIndex, Series

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.answers import Codes
from jaxrot.analysis.correlations.evidence import Evidence, gather
from jaxrot.analysis.factors.extraction import Extraction, extract, heywood_cases
from jaxrot.analysis.factors.goodness import degrees_of_freedom, most_factors
from jaxrot.analysis.factors.parallel import Scree, against_noise
from jaxrot.analysis.factors.residual_rule import residual_scree
from jaxrot.analysis.factors.sampling import Sampling
from jaxrot.annotations import TableLike
from jaxrot.names import suggests_options
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.report import Printed

_BEFORE, _BEYOND = 5, 3  # numbers of factors in the table, about the count
_COLUMNS = ["chi_square", "degrees_of_freedom", "p_value", "rmsea", "cfi", "tli", "srmr", "bic"]


@dataclass(frozen=True, eq=False, repr=False)
class FactorCount(Printed):
    """The default rule's number. `rules` and `fits` are worked out when they are asked for.

    Attributes:
        scree: The largest eigenvalue of the residual correlations before each factor, and what
            it had to exceed.
    """

    scree: Scree
    evidence: Evidence | None
    seed: int

    @property
    def n_factors(self) -> int:
        return self.scree.n_factors

    @property
    def summary(self) -> str:
        plural = "s" * (self.n_factors != 1)
        return f"The residual correlations suggest {self.n_factors} factor{plural}"

    def fits(self, most: int | None = None) -> Any:
        """A DataFrame of fit indices for 1 to `most` factors; by default about the count."""
        evidence, least = self._evidence, max(self.n_factors - _BEFORE, 1) if most is None else 1
        most = self.n_factors + _BEYOND if most is None else whole_number(most, "most", 1)
        most = min(most, most_factors(len(evidence.matrix)))
        numbers = RangeIndex(least, most + 1, name="factors")
        likelihood = not evidence.categories and bool(matrices.is_definite(evidence.matrix))
        rows = []
        for count in numbers:
            found = Extraction(*(x[0] for x in extract(evidence.matrix[None], count, likelihood)))
            fit = Sampling(evidence, found, likelihood).fit
            cases = int(heywood_cases(found.uniquenesses).sum())
            rows.append([*(getattr(fit, name) for name in _COLUMNS), cases])
        return DataFrame(rows, numbers, [*_COLUMNS, "heywood"])

    def rules(self) -> Any:
        """A Series of the numbers that this and other rules give."""
        return self._rules(self.fits())

    def blocks(self) -> Iterator[Any]:
        yield self.summary
        if self.evidence is not None:
            fits = self.fits()
            yield self._rules(fits).to_frame()
            yield fits.rename(columns={"degrees_of_freedom": "df"})

    @property
    def _evidence(self) -> Evidence:
        if self.evidence is None:
            raise ValueError("a fit keeps only its count; call count_factors on the data")
        return self.evidence

    def _rules(self, fits: Any) -> Any:
        evidence = self._evidence
        matrix, size = matrices.smoothed(evidence.matrix), len(evidence.matrix)
        values, vectors = (each[..., ::-1] for each in np.linalg.eigh(matrix))
        numbers: dict[str, int] = {"Residual correlations (the default)": self.n_factors}
        for kind in ("components", "factors")[: 1 + (evidence.n_obs > size)]:
            scree = against_noise(evidence, kind == "factors", 200, 0.95, self.seed)
            numbers[f"Parallel analysis of {kind}"] = scree.n_factors
        numbers["Empirical Kaiser criterion"] = _empirical_kaiser(values, float(evidence.n_obs))
        numbers["Minimum average partial"] = _least_partial(matrix, vectors * np.sqrt(values))
        tested = fits.bic[[degrees_of_freedom(size, count) >= 0 for count in fits.index]].dropna()
        if len(tested):
            numbers[f"Least BIC of {fits.index[0]} to {fits.index[-1]}"] = int(tested.idxmin())
        return Series(numbers, name="factors")


def _empirical_kaiser(values: np.ndarray, rows: float) -> int:
    """Braeken and van Assen (2017)."""
    left = (len(values) - np.cumsum(values) + values) / np.arange(len(values), 0, -1)
    thresholds = np.maximum(left * (1 + np.sqrt(len(values) / rows)) ** 2, 1)
    return int(np.argmin(np.append(values > thresholds, False)))


def _least_partial(matrix: np.ndarray, components: np.ndarray) -> int:
    """Velicer (1976)."""
    averages = []
    for column in components.T[: max(len(matrix) // 2, 1) + 1]:
        variances = np.maximum(np.diagonal(matrix), 1e-12)
        averages.append(np.sum(matrix**2 / np.outer(variances, variances)))
        matrix = matrix - np.outer(column, column)
    return int(np.argmin(averages))


@suggests_options
def count_factors(
    data: TableLike | None = None,
    *,
    corr: TableLike | None = None,
    n_obs: float | None = None,
    correlation: str = "auto",
    missing: str = "pairwise",
    na_values: Codes | None = None,
    seed: int = 0,
) -> FactorCount:
    """Add factors while the residual correlations hold one that is neither chance nor trivial.

    The options are those of `factor_analysis`, for one table.

    >>> corr = np.kron(np.eye(2), np.full((3, 3), 0.5)) + np.eye(6) / 2
    >>> count_factors(corr=corr, n_obs=200).n_factors
    2
    """
    evidence = gather(data, corr, n_obs, correlation, missing, na_values)
    if evidence.matrix.ndim > 2 or evidence.n_obs is None or np.iscomplexobj(evidence.matrix):
        raise ValueError("factors are counted in one real table, or in corr with its n_obs")
    return count_from(evidence.detached(), whole_number(seed, "seed", 0))


def count_from(evidence: Evidence, seed: int = 0) -> FactorCount:
    evidence = evidence.pairwise()
    return FactorCount(residual_scree(evidence, seed), evidence, seed)
