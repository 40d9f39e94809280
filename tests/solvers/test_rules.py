"""Every direction rule reaches the same optimum, in every geometry."""

import numpy as np
import optax
import pytest

from jaxrot import criteria, rotate
from tests.support import HARMAN8, HOLZINGER9, assert_close, distance, jittered, thorough

COMPLEX = HARMAN8 * np.exp(0.3j * np.arange(16).reshape(8, 2))
SOLVERS = {
    "bfgs": "bfgs",
    "newton": "newton",
    "gradient-projection": "gradient-projection",
    "barzilai-borwein": "barzilai-borwein",
    "optax-lbfgs": optax.lbfgs(),
    "adam": optax.adam(0.02),
}


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(
    ("matrix", "criterion"),
    [(HARMAN8, "varimax"), (HARMAN8, "quartimin"), thorough(COMPLEX, "varimax")],
    ids=["orthogonal", "oblique", "unitary"],
)
def test_the_same_optimum(name, matrix, criterion):
    result = rotate(matrix, criterion, solver=SOLVERS[name], n_starts=1)
    assert distance(result.loadings, rotate(matrix, criterion).loadings) < 1e-6


def test_momentum():
    result = rotate(HARMAN8, "quartimin", solver=optax.sgd(0.2, momentum=0.8), n_starts=1)
    assert distance(result.loadings, rotate(HARMAN8, "quartimin").loadings) < 1e-6


def test_histories_of_a_batch():
    stack = jittered(HOLZINGER9, 5)
    result = rotate(stack, history=True, n_starts=1, max_steps=100)
    assert_close(result.loadings, rotate(stack).loadings)
    for matrix, each in zip(stack, result, strict=True):
        value, norm, step, evaluations = (field[: each.steps + 1] for field in each.history)
        assert np.isnan(each.history.value[each.steps + 1 :]).all()
        assert_close(value[0], criteria.varimax(matrix))
        assert (value[-1], evaluations[-1], step[0]) == (each.value, each.evaluations, 0)
        assert (np.diff(value[1:]) > -1e-12).all()
        moment = matrix.T @ (4 * matrix * (matrix**2 - (matrix**2).mean(axis=0)) / len(matrix))
        assert_close(norm[0], np.linalg.norm(moment - moment.T) / 2, 1e-12)
        assert norm[-1] < 1e-7
