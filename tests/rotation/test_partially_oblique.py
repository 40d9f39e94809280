"""`oblique=mask`, against known patterns and SciPy's constrained optimiser."""

from functools import partial
from itertools import permutations

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize

from jaxrot import factor_analysis, rotate
from jaxrot.geometry import PartlyOblique
from jaxrot.rotation.arrays import with_mask_matched
from tests.support import (
    HOLZINGER9,
    SCORES9,
    assert_close,
    assert_consistent,
    distance,
    jittered,
    random_orthogonal,
)

LAST_APART = block_diag(np.ones((2, 2)), 1).astype(bool)
CHAIN = abs(np.subtract.outer(range(7), range(7))) <= 1


def constrained_maxima(matrix, mask, starts):
    """Of quartimin, by SLSQP over the factors' axes T, where phi = T'T."""
    size = len(mask)
    fixed = np.triu(~mask | np.eye(size, dtype=bool))

    def loadings(axes):
        return matrix @ np.linalg.inv(axes.reshape(size, size)).T

    def loss(axes):
        squares = loadings(axes) ** 2
        return (squares.sum(axis=1) ** 2).sum() - (squares**2).sum()

    def violation(axes):
        return (axes.reshape(size, size).T @ axes.reshape(size, size) - np.eye(size))[fixed]

    settings = {"constraints": {"type": "eq", "fun": violation}, "tol": 1e-14, "jac": "3-point"}
    found = [minimize(loss, start.ravel(), method="SLSQP", **settings) for start in starts]
    return sorted(((-each.fun, loadings(each.x)) for each in found), key=lambda each: -each[0])


def test_a_batch_reaches_the_best_constrained_maxima():
    stack = jittered(HOLZINGER9, 4)
    stack[1, 0, 0] = np.nan
    with pytest.warns(UserWarning, match="3 of 4"):
        result = rotate(stack, "quartimin", oblique=LAST_APART)
    for matrix, each in zip(stack[::2], result[::2], strict=True):
        starts = [np.eye(3)[:, order] for order in permutations(range(3))]
        value, loadings = constrained_maxima(matrix, LAST_APART, starts)[0]
        assert_close(each.value, value, 1e-10)
        assert distance(each.loadings, loadings) < 1e-6
        assert (each.phi[~LAST_APART] == 0).all()
        assert each.variance[0] > each.variance[1]
        assert_consistent(matrix, each)


def test_the_one_right_seating_among_thousands_is_found():
    pattern = np.kron(np.diag(np.linspace(0.6, 0.8, 7)), np.ones((3, 1)))
    phi = np.where(CHAIN, 0.4, 0) + 0.6 * np.eye(7)
    matrix = pattern @ np.linalg.cholesky(phi) @ random_orthogonal(7)
    result = rotate(matrix, "quartimin", oblique=CHAIN)
    # The chain can only be reversed, which puts the strongest factor first.
    assert_close(result.loadings, pattern[:, ::-1])
    assert_close(result.phi, phi)


@pytest.mark.parametrize(
    ("mask", "keys", "order"),
    [
        (block_diag(1, np.ones((3, 3))), [1, 2, 4, 3], [0, 2, 3, 1]),
        (block_diag(np.ones((2, 2)), np.ones((2, 2))), [1, 2, 3, 4], [3, 2, 1, 0]),
        (block_diag(1, np.ones((2, 2)), 1), [1, 2, 3, 4], [3, 2, 1, 0]),
        (CHAIN[:4, :4], [2, 1, 4, 3], [3, 2, 1, 0]),
        (CHAIN[:4, :4], [4, 1, 2, 3], [0, 1, 2, 3]),
    ],
)
def test_ordering_keeps_the_mask(mask, keys, order):
    assert jax.jit(PartlyOblique.of(mask).order)(np.float32(keys)).tolist() == order


def test_a_mask_serves_both_precisions():
    for double in (False, True):
        with jax.enable_x64(double):
            assert PartlyOblique.of(CHAIN).order(np.arange(7, dtype=np.float32))[0] == 6


def test_a_labelled_mask_follows_a_labelled_target():
    target = pd.DataFrame(np.zeros((9, 3)), columns=list("abc"))
    mask = pd.DataFrame(LAST_APART, list("abc"), list("abc")).loc[list("cab"), list("bca")]
    options = with_mask_matched("target", {"oblique": mask, "parameters": {"target": target}})
    assert (options["oblique"].to_numpy() == LAST_APART).all()


@pytest.mark.thorough
def test_derivatives_and_standard_errors(method="delta"):
    fit = factor_analysis(SCORES9, 3, rotation="quartimin", oblique=LAST_APART)
    analytic, jackknife = fit.standard_errors(method="delta"), fit.jackknife(SCORES9)
    for errors in (analytic, jackknife):
        assert (np.asarray(errors.phi)[~LAST_APART] == 0).all()
    assert 0.8 < np.median(analytic.loadings / jackknife.loadings) < 1.1

    # Inside a transformation the pilot and the seating are traced too.
    search = partial(rotate, criterion="quartimin", oblique=LAST_APART)
    push = jittered(np.zeros((9, 3)), size=1)
    above, below = search(HOLZINGER9 + np.multiply.outer([1e-4, -1e-4], push), tol=1e-12).loadings
    with jax.enable_x64(True):
        slope = jax.jvp(lambda matrix: search(matrix).loadings, (HOLZINGER9,), (push,))[1]
    assert_close(slope, (above - below) / 2e-4, 1e-5)


def test_full_and_empty_masks_are_the_usual_geometries():
    for mask, oblique in ((np.ones((3, 3)), True), (np.zeros((3, 3), bool), False)):
        result = rotate(HOLZINGER9, "quartimin", oblique=pd.DataFrame(mask))
        assert (result.loadings == rotate(HOLZINGER9, "quartimin", oblique=oblique).loadings).all()


@pytest.mark.parametrize(
    ("criterion", "mask", "message"),
    [
        ("geomin", np.tri(3), r"symmetric, but \[1, 0\] is true"),
        ("geomin", np.eye(4), "3 x 3 mask"),
        ("geomin", np.full((3, 3), 0.3), "not 0.3"),
        ("geomin", np.where(LAST_APART, np.nan, 0), "not nan"),
        ("geomin", "yes", "True, False, None, an"),
        ("varimax", LAST_APART, "no oblique optimum"),
        ("promax", LAST_APART, "lets all factors correlate"),
    ],
)
def test_bad_masks_are_named(criterion, mask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rotate(HOLZINGER9, criterion, oblique=mask)
