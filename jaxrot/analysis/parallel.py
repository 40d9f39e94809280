"""How many factors: Horn's parallel analysis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrot.analysis import moments
from jaxrot.names import look_up, suggests_options
from jaxrot.rotation.options import share, whole_number


@dataclass(frozen=True, eq=False, repr=False)
class ParallelAnalysis:
    """The observed eigenvalues, and what uncorrelated variables would give."""

    eigenvalues: np.ndarray
    thresholds: np.ndarray
    quantile: float

    @property
    def n_factors(self) -> int:
        """How many leading eigenvalues exceed their thresholds."""
        return int(np.argmin(np.append(self.eigenvalues > self.thresholds, False)))

    def __repr__(self) -> str:
        shown = slice(self.n_factors + 2)
        observed, chance = (
            " ".join(f"{value:6.2f}" for value in each[shown])
            for each in (self.eigenvalues, self.thresholds)
        )
        return (
            f"Parallel analysis suggests {self.n_factors}\n"
            f"{'eigenvalues':14}{observed}\n{f'{self.quantile:.0%} by chance':14}{chance}"
        )


@suggests_options
def parallel_analysis(
    data: Any = None,
    *,
    corr: Any = None,
    n_obs: int | None = None,
    kind: str = "components",
    replicates: int = 200,
    quantile: float = 0.95,
    missing: str = "pairwise",
    seed: int = 0,
) -> ParallelAnalysis:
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
    replicates, quantile = whole_number(replicates, "replicates", 1), share(quantile, "quantile")
    if data is not None and corr is None and np.ndim(data) == 2 and not reduced:
        centred = moments.centre(data, missing)
        rows, size = centred.values.shape
        if size > rows and not centred.pairwise:
            moments.require_variation(centred)
            unit = centred.values / np.linalg.norm(centred.values, axis=0)
            matrix, n_obs = unit @ unit.conj().T, centred.sample.n_obs
            return _against_noise(matrix, size, round(n_obs), reduced, replicates, quantile, seed)
    matrix, _, n_obs, _ = moments.data_or_correlations(data, corr, n_obs, missing)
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
) -> ParallelAnalysis:
    generator, rank = np.random.default_rng(seed), min(size, rows - 1)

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

    chance = [eigenvalues(noise()) for _ in range(replicates)]
    return ParallelAnalysis(eigenvalues(matrix), np.quantile(chance, quantile, axis=0), quantile)
