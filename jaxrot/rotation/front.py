"""The front door."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Unpack, cast

from jaxrot.annotations import TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.labels import labels_of
from jaxrot.labels.view import View, unpacked
from jaxrot.rotation import arrays
from jaxrot.rotation.job import Request
from jaxrot.rotation.options import RotateOptions, completed, require_known, spelled_out
from jaxrot.rotation.result import Rotation, package
from jaxrot.rotation.solving import solve
from jaxrot.status import RotationWarning, has_no_result
from jaxrot.trees import is_traced, on_host

_quiet = ContextVar("quiet", default=False)


@spelled_out
def rotate(
    loadings: TableLike, criterion: str | Criterion = "varimax", **options: Unpack[RotateOptions]
) -> Rotation:
    """Rotate loading matrices to the maximum of a criterion.

    Args:
        loadings: Variables by factors, or a stack of shape (..., p, m). NumPy arrays and lists
            give NumPy results, JAX arrays give JAX results, and labelled ones keep their labels.
        criterion: The name of a built-in, or a JAX function from one matrix to a scalar. If it
            has a parameter called `phi`, it receives the factor correlations.
        **options

    Raises:
        ValueError: For a single matrix that is not finite, or whose criterion is not. In a batch
            such a matrix is flagged in `status` and filled with NaN.

    Warns:
        RotationWarning: Once a call, if any matrix did not converge.

    >>> result = rotate([[0.6, 0.5], [0.6, 0.5], [0.6, -0.5], [0.6, -0.5]])
    >>> result.loadings[[0, 3]].round(4).tolist()
    [[0.7778, 0.0707], [0.0707, 0.7778]]
    """
    require_known(rotate, options, RotateOptions)
    loadings, grid = unpacked(loadings, options.pop("dim", None), options.pop("batch", None))
    if grid is not None:
        with quietly():
            flat = rotate(loadings, grid.plain(criterion), **grid.plain(options))
        report_failures(flat)
        return cast(Rotation, View(flat, grid))
    matrix, labels = arrays.loadings_array(loadings), labels_of(loadings)
    if matrix.ndim == 2 and not is_traced(matrix):
        arrays.require_finite(on_host(matrix), "the loadings", labels)
    settings = completed(arrays.with_mask_matched(criterion, options))
    outcome, method = solve(Request(matrix, labels, criterion, settings))
    result = package(outcome, method, labels, arrays.target_columns(criterion, options))
    report_failures(result)
    return result


def report_failures(result: Any) -> None:
    """An error for a single matrix without a result, and otherwise a warning."""
    if is_traced(result.status) or not (status := on_host(result.status)).any():
        return
    if not status.ndim and has_no_result(status):
        raise ValueError(f"cannot rotate by {result.method.criterion}: {result.message}")
    warn_of_failures(result, stacklevel=4)


def warn_of_failures(result: Any, stacklevel: int) -> None:
    if not _quiet.get() and on_host(result.status).any():
        warnings.warn(result.message, RotationWarning, stacklevel=stacklevel)


@contextmanager
def quietly() -> Iterator[None]:
    """For callers that report failures themselves. Unlike a warnings filter, it is thread-safe."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)
