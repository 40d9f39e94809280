"""Tucker's congruence against SciPy's cosine distances."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from jaxrot import align, congruence
from tests.support import HOLZINGER9, assert_close, jittered

OTHER = jittered(HOLZINGER9, size=0.3)
EXPECTED = 1 - cdist(HOLZINGER9.T, OTHER.T, "cosine")


def test_arrays_results_and_batches():
    assert_close(congruence(1e-200 * HOLZINGER9, 1e200 * OTHER), EXPECTED, 1e-14)
    assert_close(congruence(align(HOLZINGER9, HOLZINGER9), OTHER[:, :2]), EXPECTED[:, :2], 1e-14)
    batch = congruence(HOLZINGER9, [OTHER, -OTHER, 0 * OTHER, np.inf * OTHER])
    assert_close(batch, [EXPECTED, -EXPECTED, 0 * EXPECTED, np.nan * EXPECTED], 1e-14)
    assert_close(congruence(HOLZINGER9 * 1j, OTHER), -1j * EXPECTED, 1e-14)
    with pytest.raises(ValueError, match="same variables"):
        congruence(HOLZINGER9, OTHER.T)


def test_rows_are_matched_by_name():
    first = pd.DataFrame(HOLZINGER9, list("abcdefghi"), ["loadings", "y", "z"])
    second = pd.DataFrame(OTHER, first.index, list("uvw"))[::-1]
    expected = pd.DataFrame(EXPECTED, first.columns, second.columns)
    pd.testing.assert_frame_equal(congruence(first, second), expected)
    assert list(congruence(first, OTHER).columns) == ["F1", "F2", "F3"]
    with pytest.raises(ValueError, match="only one of them"):
        congruence(first, second.rename({"a": "j"}))


def test_inside_transformations():
    assert_close(jax.jit(congruence)(HOLZINGER9, OTHER), EXPECTED)
    first, second = HOLZINGER9[:, 0], OTHER[:, 1]
    slope = second / np.linalg.norm(second) - EXPECTED[0, 1] * first / np.linalg.norm(first)
    gradient = jax.jit(jax.grad(lambda each: congruence(each, OTHER)[0, 1]))(HOLZINGER9)
    assert_close(gradient[:, 0], slope / np.linalg.norm(first))
