"""Every form of a basis gives what its matrix of columns gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from scipy.fft import dct
from scipy.interpolate import BSpline

from jaxrot import rotate, simulate_loadings
from tests.support import assert_close, distance

LOADINGS = simulate_loadings(1, 16, 3)[0]
HAAR = np.hstack([np.kron(np.eye(8), pair) for pair in ([[1], [1]], [[1], [-1]])]) * np.arange(
    1, 17
)


def waves(rows):
    angles = 2 * np.pi * np.outer(np.arange(rows), np.arange(1, rows // 2 + 1)) / rows
    pairs = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(rows, -1)
    columns = np.c_[np.ones(rows), pairs][:, :rows]
    return columns / np.linalg.norm(columns, axis=0)


def splines(count):
    knots = [0] * 3 + list(np.linspace(0, 15, count - 2)) + [15] * 3
    return BSpline(knots, np.eye(count), 3)(np.arange(16))


@pytest.mark.parametrize(
    ("basis", "columns"),
    [
        ("fourier", waves(16)),
        ("fourier", waves(15)),
        ("fourier:7", waves(16)[:, :7]),
        ("b-spline:7", splines(7)),
        (scipy.sparse.csr_array(HAAR), HAAR),
        (scipy.sparse.csc_matrix(splines(6)), splines(6)),
        (lambda L: dct(np.asarray(L), axis=0, norm="ortho"), dct(np.eye(16), norm="ortho")),
        (lambda L: scipy.sparse.csr_array(HAAR) @ L, np.linalg.inv(HAAR)),
        (lambda L: jnp.diff(L, axis=0), np.linalg.pinv(np.diff(np.eye(16), axis=0))),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_the_criterion_judges_the_coefficients(basis, columns):
    loadings = LOADINGS[: len(columns)]
    transform = (
        np.diff(np.eye(16), axis=0) if columns.shape == (16, 15) else np.linalg.pinv(columns)
    )
    expected = loadings @ rotate(transform @ loadings, n_starts=4).rotation
    assert distance(rotate(loadings, basis=basis, n_starts=4).loadings, expected) < 1e-6


def test_a_large_sparse_basis_inside_jit():
    loadings, pairs = (
        np.tile(LOADINGS, (3000, 1)),
        scipy.sparse.block_diag([scipy.sparse.coo_array(HAAR)] * 3000),
    )
    with jax.enable_x64(True):
        found = jax.jit(lambda each: rotate(each, basis=pairs, n_starts=1).rotation)(loadings)
    assert_close(np.abs(found), np.abs(rotate(LOADINGS, basis=HAAR, n_starts=1).rotation))


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (jnp.abs, "must be linear"),
        (lambda L: L.T, "keep the 3 columns"),
        ("b-spline:99", "from 4 to 16"),
    ],
)
def test_errors(basis, message):
    with pytest.raises(ValueError, match=message):
        rotate(LOADINGS, basis=basis)
