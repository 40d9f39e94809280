"""How many factors or components to keep."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from jaxrot.analysis.correlations import matrices, moments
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
        return (
            f"{self.rule} suggests {self.n_factors}\n"
            f"{'eigenvalues':14}{observed}\n{self.threshold_name:14}{chance}"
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
    missing: str = "pairwise",
    seed: int = 0,
) -> Scree:
    """Compare the eigenvalues of the correlations with those of normal noise (Horn 1965).

    Args:
        data: Rows by variables.
        corr: A correlation or covariance matrix in place of data.
        n_obs: The sample size behind `corr`.
        kind: `"components"`, or `"factors"` to put squared multiple correlations on the
            diagonal, which finds weaker factors and errs towards too many.
        replicates: How many noise samples to draw.
        quantile: Of the noise's eigenvalues, which an observed one must exceed.
        missing: `"pairwise"`, or `"complete"` to use complete rows only.
        seed: For the noise.
    """
    reduced = look_up("kind", kind, {"components": False, "factors": True})
    replicates, quantile = whole_number(replicates, "replicates", 1), fraction(quantile, "quantile")
    if corr is None and n_obs is None and not reduced and np.ndim(cast(Any, data)) == 2:
        centred = moments.centre(data, missing)
        matrix, size = matrices.cross_products(centred, True)[0], len(centred.mean)
        return _against_noise(
            matrix, size, centred.sample.size, reduced, replicates, quantile, seed
        )
    matrix, _, n_obs, _ = matrices.data_or_correlations(data, corr, n_obs, missing)
    if matrix.ndim != 2 or n_obs is None:
        raise ValueError("parallel analysis takes one table, or one matrix with its n_obs")
    if reduced and (n_obs <= len(matrix) or np.linalg.eigvalsh(matrix)[0] < 1e-10):
        raise ValueError("kind='factors' needs positive definite correlations")
    return _against_noise(matrix, len(matrix), round(n_obs), reduced, replicates, quantile, seed)


def _against_noise(
    matrix: np.ndarray,
    size: int,
    rows: int,
    reduced: bool,
    replicates: int,
    quantile: float,
    seed: int,
) -> Scree:
    generator, rank = np.random.default_rng(seed), min(size, rows - 1)
    memory.require(16 * rank * (replicates + 2 * size))

    def eigenvalues(matrix: np.ndarray) -> np.ndarray:
        if reduced:
            matrix = matrix - np.diag(1 / np.diag(np.linalg.inv(matrix)))
        return np.linalg.eigvalsh(matrix)[::-1][:rank]

    def noise() -> np.ndarray:
        """Bartlett's triangular factor of a Wishart matrix costs the same for any sample size."""
        root = np.tril(generator.normal(size=(size, rank)), -1)
        root[np.diag_indices(rank)] = np.sqrt(generator.chisquare(rows - 1 - np.arange(rank)))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        return root @ root.T if rank == size else root.T @ root

    chance = np.empty((replicates, rank))
    for row in chance:
        row[:] = eigenvalues(noise())
    thresholds = np.quantile(chance, quantile, axis=0)
    return Scree(eigenvalues(matrix), thresholds, "Parallel analysis", f"{quantile:.0%} of noise")


def above_average(data: Any, missing: str = "pairwise") -> Scree:
    """The rule for covariances, where uncorrelated variables of large variance count too."""
    centred = moments.centre(data, missing)
    eigenvalues = np.linalg.eigvalsh(matrices.cross_products(centred, False)[0])[::-1]
    eigenvalues = eigenvalues[: centred.sample.size - 1]
    return Scree(
        eigenvalues,
        np.full_like(eigenvalues, eigenvalues.mean()),
        "The average eigenvalue",
        "average",
    )
