"""The front door."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np

from jaxrot.engine import dispatch
from jaxrot.engine.placement import named_devices
from jaxrot.engine.settings import own_settings
from jaxrot.engine.traced import run_traced
from jaxrot.names import suggests_options
from jaxrot.rotation import arrays, options
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.result import Rotation, package
from jaxrot.rotation.retry import retry
from jaxrot.status import RotationWarning, Status
from jaxrot.trees import on_host

_quiet = ContextVar("quiet", default=False)


@suggests_options
def rotate(
    loadings: Any,
    criterion: str | Callable[..., Any] = "varimax",
    *,
    oblique: bool | None = None,
    normalize: Any = None,
    basis: Any = None,
    n_starts: int | None = None,
    init: Any = None,
    seed: Any = 0,
    solver: Any = None,
    tol: float | None = None,
    max_steps: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    per_matrix: Mapping[str, Any] | None = None,
    optima: int | None = None,
    sort: bool = True,
    history: bool = False,
    device: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Rotation:
    """Rotate loading matrices to the maximum of a criterion.

    Args:
        loadings: Variables by factors, or a stack of shape (..., p, m). NumPy arrays and lists
            give NumPy results, JAX arrays give JAX results, a DataFrame gives DataFrames.
        criterion: The name of a built-in, or a JAX function from one matrix to a scalar. If it
            has a parameter called `phi`, it receives the factor correlations.
        oblique: Let the factors correlate. The default is orthogonal, except for built-ins
            that are oblique by nature, such as oblimin and promax.
        normalize: `"kaiser"` (or `True`), `"cureton-mulaik"`, or numbers to multiply the rows by
            while the criterion judges them.
        basis: `"cosine"`, or a matrix with a basis vector in each column. The criterion judges
            the coefficients in that basis; the loadings come back in the original coordinates.
        n_starts: How many starts to try: `init`, then random ones. By default, from 16 to 128,
            until no further optimum is to be expected.
        init: The first start, projected on the admissible rotations. Default: the identity.
        seed: A whole number or a JAX key. It chooses the random starts, which are the same for
            every matrix.
        solver: `"lbfgs"`, `"bfgs"`, `"newton"`, `"gradient-projection"`, `"barzilai-borwein"` or
            an optax transformation. The default is L-BFGS, and BFGS for a criterion with kinks
            or wherever L-BFGS stalls.
        tol: The estimated distance from the optimum at which to stop, relative to the largest
            loading. Default: 3e-8, or 1e-5 in single precision.
        max_steps: The most steps for each start.
        parameters: Keyword arguments for the criterion, as `functools.partial` would bind them.
        per_matrix: Keyword arguments that differ between matrices, with the batch's leading axes.
            Each is an array, or a pytree of arrays.
        optima: How many distinct optima to keep. Default: all for one matrix, none for a batch.
        sort: Order the columns by variance, and make them mostly positive. If false, they keep
            the order and signs of the first start.
        history: Keep the value, gradient norm and step length of each step from the best start.
            `max_steps` is then 2,000 by default, and extreme loadings are not rescaled.
        device: `"cpu"`, `"gpu"` (all local ones), a JAX device, or a list of devices to share
            the batch, which may span processes. By default, a job that is large enough goes to
            the loadings' own device or to JAX's default one, and any other to the CPU.
        out: A new or empty folder for the results, as memory-mapped .npy files.
        progress: Show a progress bar once a run has lasted a second.

    Raises:
        ValueError: For a single matrix that is not finite, or whose criterion is not. In a batch
            such a matrix is flagged in `status` and filled with NaN.

    Warns:
        RotationWarning: Once a call, if any matrix did not converge.

    >>> result = rotate([[0.6, 0.5], [0.6, 0.5], [0.6, -0.5], [0.6, -0.5]])
    >>> result.loadings[[0, 3]].round(4).tolist()
    [[0.7778, 0.0707], [0.0707, 0.7778]]
    """
    request = Request(
        criterion, parameters or {}, per_matrix or {}, oblique, normalize, basis,
        n_starts, init, seed, solver, tol, max_steps, optima, sort, history,
    )  # fmt: skip
    with own_settings():
        matrix, labels = arrays.loadings_array(loadings), arrays.labels_of(loadings)
        dtype, devices = arrays.working_dtype(matrix), named_devices(device)

        if not arrays.is_traced(matrix):
            if matrix.ndim == 2:
                arrays.require_finite(on_host(matrix), "the loadings", labels)
            with jax.enable_x64(jax.enable_x64.value or np.finfo(dtype).bits == 64):
                job = build_job(matrix, dtype, labels, request)
                if not arrays.is_traced((job.shared, job.batch.items)):
                    with own_settings(eager=True):
                        outcome = dispatch.run(*job[:3], devices, options.folder(out), progress)
                        if solver is None:
                            outcome = retry(outcome, job, labels, request, devices, progress)
                        if out is None:
                            outcome = arrays.narrowed(outcome, matrix.dtype)
                        return _checked(package(outcome, job.method, labels))

        if out is not None:
            raise ValueError("out cannot be used inside jit, vmap or grad")
        # Inside a transformation, the precision is the caller's to choose.
        job = build_job(matrix, np.dtype(jax.dtypes.canonicalize_dtype(dtype)), labels, request)
        outcome = run_traced(*job[:3], devices, max_steps is not None)
        return package(arrays.narrowed(outcome, matrix.dtype), job.method, None)


ROTATE_OPTIONS = frozenset(inspect.signature(rotate).parameters) - {"loadings", "criterion", "out"}


def _checked(result: Rotation) -> Rotation:
    status = on_host(result.status)
    if not status.any():
        return result
    if not status.ndim and status >= Status.NOT_FINITE:
        raise ValueError(f"cannot rotate by {result.method.criterion}: {result.message}")
    warn_of_failures(result, stacklevel=5)
    return result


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
