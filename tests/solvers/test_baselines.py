"""The baselines against the textbooks' own steps, and the problems that they refuse."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from jaxrot import criteria, rotate
from tests.support import HARMAN8, HOLZINGER9, assert_close, distance, turn

COMPLEX = HARMAN8 * np.exp(0.3j * np.arange(16).reshape(8, 2))
START = rotate(HOLZINGER9).loadings @ np.linalg.qr(np.eye(3) + 0.3 * np.tri(3, k=-1))[0]


def after(steps, solver, criterion="varimax"):
    return rotate(START, criterion, solver=solver, n_starts=1, max_steps=steps, sort=False).loadings


@pytest.mark.filterwarnings("ignore::jaxrot.RotationWarning")
def test_a_step_of_the_svd_iteration():
    loadings = after(1, "svd")
    left, _, right = np.linalg.svd(loadings.T @ (loadings**3 - loadings * (loadings**2).mean(0)))
    assert_close(after(2, "svd"), loadings @ left @ right, 1e-9)


@pytest.mark.filterwarnings("ignore::jaxrot.RotationWarning")
def test_a_sweep_of_pairwise_rotations():
    loadings = after(1, "pairwise", "equamax")
    for pair in map(list, combinations(range(3), 2)):

        def loss(angle, columns=loadings[:, pair]):
            squares = (columns @ turn(angle)) ** 2
            return 1.5 / 9 * np.sum(squares.sum(0) ** 2) - np.sum(squares**2)

        best = minimize_scalar(loss, bounds=(-0.7, 0.7), options={"xatol": 1e-10})
        loadings[:, pair] = loadings[:, pair] @ turn(best.x)
    assert_close(after(2, "pairwise", "equamax"), loadings)


@pytest.mark.parametrize(
    ("solver", "matrix", "criterion"),
    [
        ("svd", COMPLEX, "varimax"),
        ("svd", np.c_[HARMAN8, np.zeros(8)], "quartimax"),
        ("pairwise", HOLZINGER9, "parsimax"),
        ("conjugate-gradient", COMPLEX, "varimax"),
        ("conjugate-gradient", HOLZINGER9, "quartimin"),
        ("preconditioned-conjugate-gradient", HOLZINGER9, "quartimin"),
        ("preconditioned-barzilai-borwein", HOLZINGER9, "quartimin"),
        ("preconditioned-gradient-projection", HOLZINGER9, "quartimin"),
        ("plain-newton", HOLZINGER9, "varimax"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_same_optimum(solver, matrix, criterion):
    result = rotate(matrix, criterion, solver=solver, n_starts=1)
    assert distance(result.loadings, rotate(matrix, criterion).loadings) < 1e-6


@pytest.mark.parametrize(
    ("solver", "criterion", "options"),
    [
        ("svd", "geomin", {}),
        ("svd", "orthomax", {"parameters": {"gamma": 3}}),
        ("pairwise", "equamax", {"oblique": True}),
        ("pairwise", lambda loadings: criteria.varimax(loadings), {}),
    ],
)
def test_the_classics_say_what_they_take(solver, criterion, options):
    with pytest.raises(ValueError, match=r"takes? only .*orthomax"):
        rotate(HOLZINGER9, criterion, solver=solver, **options)
