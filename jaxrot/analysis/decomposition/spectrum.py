"""The principal axes of a table in memory, or of a given matrix."""

from typing import Any, NamedTuple

import numpy as np
lazy import scipy

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.moments import Centred, Sample
from jaxrot.labels import Axis
from jaxrot.runtime import threads
from jaxrot.tuning import MOST_WHOLE_SPECTRUM, ONE_THREAD_SPECTRA, lanczos_pays


class Wanted(NamedTuple):
    components: int
    spare: bool  # one more, if there is one
    standardize: bool
    center: bool
    weights: Any  # 1.0, or one for each variable

    def among(self, rows: int, columns: int) -> int:
        """How many to find in such a table."""
        if self.components > (most := min(rows - self.center, columns)):
            raise ValueError(
                f"{rows} rows of {columns} variables have no {self.components} components"
            )
        return min(self.components + self.spare, most)

    def scale(self, deviation: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (deviation if self.standardize else np.ones_like(deviation)) / self.weights


class Spectrum(NamedTuple):
    """Eigenvalues run downwards. They are NaN for a bad member of a batch."""

    eigenvalues: np.ndarray
    directions: np.ndarray
    mean: np.ndarray | None
    deviation: np.ndarray  # of the variables, in their own units
    scale: np.ndarray  # what they were divided by
    sample: Sample | None
    variables: Axis | None


def of_table(centred: Centred, wanted: Wanted) -> Spectrum:
    """From the smaller of the two matrices of cross-products."""
    count = wanted.among(*centred.table.shape[-2:])
    matrix, root = matrices.cross_products(centred, wanted.standardize, wanted.weights)
    eigenvalues, vectors = leading(matrix, count, centred.valid)
    if root is not None:
        vectors = unit_columns((vectors.mT @ root).mT)
    moments = centred.mean, centred.deviation, wanted.scale(centred.deviation)
    return Spectrum(eigenvalues, vectors, *moments, centred.sample, centred.variables)


def of_matrix(corr: Any, wanted: Wanted) -> Spectrum:
    matrix, variables, deviation = matrices.given_correlations(corr)
    if wanted.components > (size := matrix.shape[-1]):
        raise ValueError(f"{size} variables have no {wanted.components} components")
    scale = wanted.scale(deviation)
    matrix = matrix * (spread := deviation / scale)[..., None] * spread[..., None, :]
    found = leading(matrix, min(wanted.components + wanted.spare, size), np.True_)
    return Spectrum(*found, None, deviation, scale, None, variables)


def leading(matrix: np.ndarray, count: int, valid: Any) -> tuple[np.ndarray, np.ndarray]:
    valid, size = valid & np.isfinite(matrix).all(axis=(-2, -1)), matrix.shape[-1]
    matrix = matrix if valid.all() else np.where(valid[..., None, None], matrix, 0)
    # More threads gain nothing here, and would go on spinning through the work that follows.
    with threads.limited(1 if size in ONE_THREAD_SPECTRA else None):
        if matrix.ndim == 2 and lanczos_pays(size, count) and matrix.any():
            return by_lanczos(matrix, count)
        if matrix.ndim == 2 and size > MOST_WHOLE_SPECTRUM:
            values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
        else:
            values, vectors = np.linalg.eigh(matrix)
    blank = np.where(valid, 1, np.nan)[..., None]
    return values[..., : -count - 1 : -1] * blank, vectors[..., : -count - 1 : -1] * blank[
        ..., None
    ]


def by_lanczos(operator: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """ARPACK's, to the precision of the numbers. Its tests are absolute for tiny eigenvalues."""
    start = np.random.default_rng(0).normal(size=operator.shape[0])
    size = np.linalg.norm(operator @ start) / np.linalg.norm(start) or 1.0
    scaled = scipy.sparse.linalg.aslinearoperator(operator) * (1 / size)
    values, vectors = scipy.sparse.linalg.eigsh(scaled, count, which="LA", v0=start)
    order = np.argsort(-values)
    return size * values[order], vectors[:, order]


def unit_columns(vectors: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return vectors / np.linalg.norm(vectors, axis=-2, keepdims=True)


def usable(eigenvalues: np.ndarray) -> np.ndarray:
    """Which members of a batch vary in so many directions. For one table, an error if not."""
    rank, count = (eigenvalues > 1e-13 * eigenvalues[..., :1]).sum(axis=-1), eigenvalues.shape[-1]
    if eigenvalues.ndim == 1 and rank < count:
        raise ValueError(
            f"the data vary in only {rank} directions, so there are no {count} components; "
            "if the variables' units differ widely, standardize them"
        )
    return rank == count
