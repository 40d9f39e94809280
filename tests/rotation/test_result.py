"""What comes out."""

import dataclasses
import pickle

import jax
import numpy as np
import pandas as pd
import pytest

from jaxrot import rotate
from tests.support import (
    HARMAN8,
    HOLZINGER9,
    assert_close,
    assert_consistent,
    jittered,
    random_orthogonal,
)


def test_the_table_names_the_method():
    text = str(rotate(HOLZINGER9, "oblimin", parameters={"gamma": -0.5}, normalize=True))
    for part in (
        "Oblique",
        "oblimin(gamma=-0.5)",
        "Kaiser",
        "16 of 16 starts",
        "Factor correlations",
    ):
        assert part in text
    assert "0.886  0.246" in str(rotate(HARMAN8))
    assert "8.861e-07" in str(rotate(HARMAN8 * 1e-6))


def test_a_single_start_is_its_own_optimum():
    result = rotate(HARMAN8, n_starts=1)
    (optimum,) = result.optima
    assert_close(optimum.loadings, result.loadings, 1e-12)


def test_notebook_tables_escape_labels():
    html = rotate(pd.DataFrame(HARMAN8, index=["<b>", *"abcdefg"]))._repr_html_()
    assert "<table" in html
    assert "&lt;b&gt;" in html


def test_it_is_a_frozen_pytree_that_pickles():
    result = rotate(HARMAN8, lambda L: (L**4).sum())
    for copy in (pickle.loads(pickle.dumps(result)), jax.tree.map(lambda leaf: leaf, result)):
        assert copy.loadings.dtype == np.float64
        assert str(copy) == str(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.value = 0


@pytest.mark.parametrize("criterion", ["varimax", "quartimin"])
def test_invariants_on_random_matrices(criterion):
    stack = jittered(HOLZINGER9, 200, size=0.15)
    result = rotate(stack, criterion)
    assert_consistent(stack, result)
    assert (np.diff(result.variance) < 1e-6).all()
    assert ((result.loadings**3).sum(axis=1) > -1e-3).all()
    assert_close(rotate(stack @ random_orthogonal(3), criterion).loadings, result.loadings)
    assert_close(
        rotate(result.structure @ np.linalg.inv(np.linalg.cholesky(result.phi)).mT, criterion).phi,
        result.phi,
    )
