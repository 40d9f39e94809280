"""How many factors or components to keep."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jaxrot.analysis.correlations import matrices, moments
from jaxrot.analysis.correlations.answers import Codes
from jaxrot.analysis.correlations.evidence import POLICIES, Evidence, gather
from jaxrot.analysis.correlations.influence import influence, wishart_roots
from jaxrot.annotations import TableLike
from jaxrot.names import look_up, suggests_options
from jaxrot.rotation.arguments import fraction, whole_number
from jaxrot.runtime import memory


@dataclass(frozen=True, eq=False, repr=False)
class Scree:
    """The observed eigenvalues, and the thresholds that a factor's must exceed."""

    eigenvalues: np.ndarray
    thresholds: np.ndarray
    rule: str
    threshold_name: str

    @property
    def n_factors(self) -> int:
        """How many leading eigenvalues exceed their thresholds."""
        return int(np.argmin(np.append(self.eigenvalues > self.thresholds, False)))

    def __repr__(self) -> str:
        shown = slice(self.n_factors + 2)
        observed, chance = (
            " ".join(f"{value:#8.3g}" for value in each[shown])
            for each in (self.eigenvalues, self.thresholds)
        )
        width = max(len(self.threshold_name), 14)
        return (
            f"{self.rule} suggests {self.n_factors}\n"
            f"{'eigenvalues':{width}}{observed}\n{self.threshold_name:{width}}{chance}"
        )


@suggests_options
def parallel_analysis(
    data: TableLike | None = None,
    *,
    corr: TableLike | None = None,
    n_obs: int | None = None,
    kind: str = "components",
    replicates: int = 200,
    quantile: float = 0.95,
    correlation: str = "auto",
    missing: str = "pairwise",
    na_values: Codes | None = None,
    seed: int = 0,
) -> Scree:
    """Compare the eigenvalues of the correlations with those of normal noise (Horn 1965).

    It suits components. For common factors that correlate, `count_factors` is more often right.

    Args:
        data: Rows by variables.
        corr: A correlation or covariance matrix in place of data.
        n_obs: The sample size behind `corr`.
        kind: `"components"`, or `"factors"` to put squared multiple correlations on the
            diagonal, which finds weaker factors and errs towards too many.
        replicates: How many noise samples to draw.
        quantile: Of the noise's eigenvalues, which an observed one must exceed.
        correlation: As for `factor_analysis`; the noise is as uncertain as each correlation.
        missing: Likewise.
        na_values: Likewise.
        seed: For the noise.
    """
    reduced = look_up("kind", kind, {"components": False, "factors": True})
    replicates, quantile = whole_number(replicates, "replicates", 1), fraction(quantile, "quantile")
    if data is not None and corr is None and n_obs is None:
        missing = look_up("missing-value policy", missing, POLICIES).replace("fiml", "pairwise")
        centred = moments.screened(data, missing, na_values)
        data, (*batch, rows, size) = cast(Any, centred), centred.raw.shape
        if size > rows and not (batch or reduced or centred.pairwise):
            matrix, rows = matrices.cross_products(centred, True)[0], centred.sample.size
            return _against_noise(matrix, size, rows, False, replicates, quantile, seed)
    evidence = gather(data, corr, n_obs, correlation, missing, na_values)
    if evidence.matrix.ndim != 2 or evidence.n_obs is None:
        raise ValueError("parallel analysis takes one table, or one matrix with its n_obs")
    proper = evidence.is_pieced or matrices.is_definite(evidence.matrix)
    if reduced and (evidence.n_obs <= len(evidence.matrix) or not proper):
        raise ValueError("kind='factors' needs positive definite correlations")
    return against_noise(evidence, reduced, replicates, quantile, seed)


def against_noise(
    evidence: Evidence, reduced: bool, replicates: int, quantile: float, seed: int
) -> Scree:
    size, rows, spread = len(evidence.matrix), round(evidence.n_obs), None
    if evidence.is_pieced and not np.iscomplexobj(evidence.matrix):
        precisions = influence(evidence).precisions(np.eye(size), np.ones(size))
        spread = np.sqrt(rows / (precisions + rows * np.eye(size)))
    return _against_noise(evidence.matrix, size, rows, reduced, replicates, quantile, seed, spread)


def _against_noise(
    matrix: np.ndarray,
    size: int,
    rows: int,
    reduced: bool,
    replicates: int,
    quantile: float,
    seed: int,
    spread: np.ndarray | None = None,
) -> Scree:
    """`spread` is each correlation's error, over that of complete continuous data."""
    generator, rank = np.random.default_rng(seed), min(size, rows - 1)
    memory.require(16 * rank * (replicates + 2 * size))

    def eigenvalues(matrix: np.ndarray) -> np.ndarray:
        if reduced:
            matrix = matrix - np.diag(1 / np.diag(np.linalg.inv(matrices.smoothed(matrix))))
        return np.linalg.eigvalsh(matrix)[::-1][:rank]

    def noise() -> np.ndarray:
        root = wishart_roots(generator, size, rows - 1)
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        if spread is not None:
            return root @ root.T * spread
        return root @ root.T if rank == size else root.T @ root

    chance = np.empty((replicates, rank))
    for row in chance:
        row[:] = eigenvalues(noise())
    thresholds = np.quantile(chance, quantile, axis=0)
    return Scree(eigenvalues(matrix), thresholds, "Parallel analysis", f"{quantile:.0%} of noise")


def count_components(centred: moments.Centred, standardize: bool, seed: int = 0) -> Scree:
    """Of covariances, those above the average: a lone variable of large variance counts too."""
    if standardize:
        given: Any = centred
        return parallel_analysis(given, correlation="pearson", seed=seed)
    eigenvalues = np.linalg.eigvalsh(matrices.cross_products(centred, False)[0])[::-1]
    eigenvalues = eigenvalues[: centred.sample.size - 1]
    return Scree(
        eigenvalues,
        np.full_like(eigenvalues, eigenvalues.mean()),
        "The average eigenvalue",
        "average",
    )
