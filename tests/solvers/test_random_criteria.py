"""Whatever the criterion, a Newton step of the tests' own confirms each "converged"."""

import pytest

from tests.solvers.grammar import trial


@pytest.mark.parametrize("seed", range(4))
def test_converged_is_true(seed):
    statuses, false = trial(seed, 12)
    assert not false
    assert statuses["CONVERGED"] >= 10


@pytest.mark.thorough
def test_a_narrow_valley_does_not_pass_for_a_kink():
    assert trial(55, 50) == ({"CONVERGED": 50}, [])
