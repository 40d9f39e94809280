"""The principal axes of a sparse matrix, which is centred only by implication."""

from typing import Any

import numpy as np
lazy import scipy

from jaxrot.analysis.correlations.matrices import require_variation
from jaxrot.analysis.correlations.moments import Sample
from jaxrot.analysis.decomposition.spectrum import Spectrum, Wanted, by_lanczos, unit_columns


def checked(data: Any) -> Any:
    matrix = scipy.sparse.csr_array(data, dtype=np.result_type(data.dtype, np.float64))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        raise ValueError("a sparse matrix must be finite; what it leaves out is zero, not missing")
    return matrix


def of_sparse(data: Any, wanted: Wanted) -> Spectrum:
    matrix = checked(data)
    (rows, columns), places = matrix.shape, matrix.indices
    mean = matrix.sum(axis=0) / rows * wanted.center
    squares = np.bincount(places, np.abs(matrix.data - mean[places]) ** 2, columns)
    squares += (rows - np.bincount(places, minlength=columns)) * np.abs(mean) ** 2
    deviation = np.sqrt(squares / (rows - 1))
    deviation[deviation <= 1e-13 * np.abs(mean)] = 0
    require_variation(deviation, None, excused=not wanted.standardize)
    scale, transposed = wanted.scale(deviation), matrix.T

    def times(vector: np.ndarray) -> np.ndarray:
        return matrix @ (vector := vector.ravel() / scale) - mean @ vector

    def from_rows(vector: np.ndarray) -> np.ndarray:
        vector = vector.ravel().conj()
        return (transposed @ vector - mean * vector.sum()).conj() / scale

    table = scipy.sparse.linalg.LinearOperator(matrix.shape, times, from_rows, dtype=matrix.dtype)
    count = wanted.among(rows, columns)
    values, vectors = by_lanczos(table @ table.H if rows < columns else table.H @ table, count)
    directions = unit_columns(table.H @ vectors) if rows < columns else vectors
    sample = Sample(rows, np.int64(rows), 0, 0, "pairwise")
    return Spectrum(values / (rows - 1), directions.conj(), mean, deviation, scale, sample, None)
