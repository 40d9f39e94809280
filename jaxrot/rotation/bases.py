"""From the `basis` option to a function that gives the coefficients of the loadings."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
lazy from jax.scipy.fft import dct
lazy from scipy.interpolate import BSpline
lazy from scipy.sparse import csc_array, hstack

from jaxrot.labels import Axis
from jaxrot.names import look_up
from jaxrot.rotation.arrays import is_sparse, numeric, require_finite
from jaxrot.rotation.criterion import stage_transform
from jaxrot.runtime import memory
from jaxrot.staging.program import Constants, Program
from jaxrot.trees import is_traced

Transform = Callable[[Any], Any]
_NAMES = {name: name for name in ("cosine", "fourier", "b-spline")} | {"bspline": "b-spline"}
_MOST_SPLINES = 200  # by default


class Basis(NamedTuple):
    name: str | None
    rows: int  # of the coefficients
    program: Program | None = None
    constants: Constants | None = None


def choose_basis(
    given: Any, shape: tuple[int, int], variables: Axis | None, dtype: np.dtype
) -> Basis:
    if given is None:
        return Basis(None, shape[0])
    if isinstance(given, str):
        return _named(given, shape, dtype, jax.enable_x64.value)
    if callable(given) and not hasattr(given, "shape"):
        return _staged("given", _linear(given, shape, dtype), shape, dtype)
    return _staged("given", _least_squares(given, shape[0], variables, dtype), shape, dtype)


def _staged(name: str, transform: Transform, shape: tuple[int, int], dtype: np.dtype) -> Basis:
    return Basis(name, *stage_transform(transform, shape, dtype))


@lru_cache(maxsize=32)
def _named(word: str, shape: tuple[int, int], dtype: np.dtype, x64: bool) -> Basis:
    """After a colon may stand the number of functions."""
    name, _, number = word.partition(":")
    name, rows = look_up("basis", name, _NAMES), shape[0]
    least = 4 if name == "b-spline" else 1
    usual = (
        min(max(rows // 4, shape[1], least), max(_MOST_SPLINES, shape[1])) if least > 1 else rows
    )
    count = usual if not number else int(number) if number.isdecimal() else 0
    if not least <= count <= rows:
        raise ValueError(
            f"a {name} basis has from {least} to {rows} functions here, as in '{name}:{least}'"
        )
    if name == "b-spline":
        return _staged(
            f"B-spline ({count})",
            _least_squares(_splines(rows, count), rows, None, dtype),
            shape,
            dtype,
        )
    transform, name = (_cosine, name) if name == "cosine" else (_fourier, name.title())
    return _staged(
        f"{name} ({count})" if number else name, lambda x: transform(x)[:count], shape, dtype
    )


def _cosine(loadings: Any) -> Any:
    if jnp.iscomplexobj(loadings):
        return _cosine(loadings.real) + 1j * _cosine(loadings.imag)
    return dct(loadings, axis=0, norm="ortho")


def _fourier(loadings: Any) -> Any:
    """Orthonormal: the constant, and then a cosine and a sine for each frequency."""
    if jnp.iscomplexobj(loadings):
        return _fourier(loadings.real) + 1j * _fourier(loadings.imag)
    rows, waves = len(loadings), jnp.fft.rfft(loadings, axis=0, norm="ortho")
    pairs = jnp.stack([waves[1:].real, -waves[1:].imag], axis=1).reshape(-1, loadings.shape[1])
    lengths = np.where(np.arange(1, rows)[:, None] == rows - 1 + rows % 2, 1, 2**0.5)
    return jnp.concatenate([waves[:1].real, pairs[: rows - 1] * lengths.astype(loadings.dtype)])


def _splines(rows: int, count: int) -> np.ndarray:
    """Cubic, on evenly spaced knots."""
    knots = np.pad(np.linspace(0, 1, count - 2), 3, "edge")
    return BSpline.design_matrix(np.linspace(0, 1, rows), knots, 3).toarray()


def _least_squares(given: Any, rows: int, variables: Axis | None, dtype: np.dtype) -> Transform:
    matrix = given if is_sparse(given) else numeric(given, "the basis", variables)
    if matrix.ndim != 2 or matrix.shape[0] != rows or matrix.shape[1] == 0:
        raise ValueError(
            f"the basis must have a row for each of the {rows} variables and a column for each "
            f"basis vector, not shape {matrix.shape}; give a transform as a function"
        )
    if matrix.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError("a complex basis needs complex loadings")
    if is_traced(matrix):
        return partial(jnp.matmul, jnp.linalg.pinv(matrix.astype(dtype)))
    if is_sparse(matrix) and (inverse := _of_orthogonal(matrix)) is not None:
        return _sparse_product(inverse, dtype)
    memory.require(5 * rows * matrix.shape[1] * (16 if matrix.dtype.kind == "c" else 8))
    matrix = np.asarray(numeric(matrix, "the basis"), np.result_type(matrix.dtype, np.float64))
    require_finite(matrix, "the basis")
    if np.linalg.matrix_rank(matrix) < matrix.shape[1]:
        raise ValueError("the columns of the basis are dependent, so coefficients are not unique")
    return partial(jnp.matmul, np.linalg.pinv(matrix).astype(dtype))


def _of_orthogonal(matrix: Any) -> Any:
    """The inverse of a sparse matrix is sparse too if its columns are orthogonal; else None."""
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float64))
    products = (matrix.conj().T @ matrix).tocoo()
    squares = products.diagonal().real
    bounds = 1e-12 * np.sqrt(squares[products.row] * squares[products.col])
    apart = (np.abs(products.data) <= bounds) | (products.row == products.col)
    sound = apart.all() and (squares > 0).all() and np.isfinite(squares).all()
    return matrix.conj().T.multiply(1 / squares[:, None]) if sound else None


def _sparse_product(matrix: Any, dtype: np.dtype) -> Transform:
    cells = matrix.tocsr().tocoo()
    values = cells.data.astype(dtype)[:, None]
    return lambda loadings: jax.ops.segment_sum(
        values * loadings[cells.col], cells.row, cells.shape[0]
    )


def _linear(function: Transform, shape: tuple[int, int], dtype: np.dtype) -> Transform:
    """Only a linear function of each column commutes with the rotation."""
    generator, columns = np.random.default_rng(0), shape[1]
    probe, turn = generator.normal(size=shape), generator.normal(size=(columns, columns))
    with jax.ensure_compile_time_eval():
        before, after = (function(each.astype(dtype)) for each in (probe, probe @ turn))
    if np.ndim(before) != 2 or np.shape(before)[1] != columns:
        raise ValueError(
            f"a transform must keep the {columns} columns, not give shape {np.shape(before)}"
        )
    if not is_traced(before) and not np.allclose(
        before @ turn, after, 0, 1e-3 * np.abs(after).max()
    ):
        raise ValueError("a transform must be linear, and act on each column alike (along axis 0)")
    try:
        jax.eval_shape(lambda x: jnp.asarray(function(x)), jax.ShapeDtypeStruct(shape, dtype))
    except TypeError, ValueError, NotImplementedError:  # NumPy's or SciPy's, known by its matrix
        return _sparse_product(
            _matrix_of(function, shape), np.result_type(dtype, 1j if np.iscomplexobj(before) else 1)
        )
    return function


def _matrix_of(function: Transform, shape: tuple[int, int]) -> Any:
    rows, stride, parts = shape[0], max(2**21 // shape[0], 1), []
    for begin in range(0, rows, stride):
        parts.append(csc_array(function(np.eye(rows, min(stride, rows - begin), -begin))))
        memory.require(
            8 * shape[1] * parts[-1].nnz * len(parts), "; write the transform with jax.numpy"
        )
    return hstack(parts)
