"""`rotate_groups`, against lavaan, known patterns and SciPy's constrained optimiser."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from jaxrot import congruence, rotate, rotate_groups
from tests.support import DATA, assert_close, distance, jittered, random_orthogonal

LAVAAN = json.loads((DATA / "groups.json").read_text())
SCHOOLS = np.array(list(LAVAAN["unrotated"].values()))
# lavaan's criteria as multiples of ours, for nine variables.
SCALES = {"quartimin": 1 / 4, "geomin": 1, "varimax": 9 / 4}
PATTERN = np.kron(np.diag([0.8, 0.7, 0.6]), np.ones((3, 1)))


@pytest.mark.parametrize("place", [0, 1, 2, 4])
def test_matched_variances_give_lavaans_solution(place):
    case = LAVAAN["solutions"][place]
    total = case["weight"] + (1 - case["weight"]) * SCALES[case["criterion"]]
    options = {"oblique": not case["orthogonal"], "variances": "matched"}
    result = rotate_groups(SCHOOLS, case["criterion"], agreement=case["weight"] / total, **options)
    assert_close(result.value * total, -case["value"], 1e-8)
    standard = np.vstack([result.group(each).loadings for each in range(2)])
    assert distance(standard, np.vstack(case["joint"])) < 1e-4
    assert_close(*(result.loadings**2).sum(axis=1))


def test_free_variances_give_the_maximum_that_the_paper_defines():
    result = rotate_groups(SCHOOLS, agreement=0.3)

    def loadings(axes):
        return SCHOOLS @ np.linalg.inv(axes.reshape(2, 3, 3)).mT

    def loss(axes):
        first, second = both = loadings(axes)
        complexity = ((both**2).sum(axis=2) ** 2).sum() - (both**4).sum()
        return 0.7 * complexity + 0.3 * ((first - second) ** 2).sum()

    mean_variance = {"type": "eq", "fun": lambda axes: (axes.reshape(6, 3) ** 2).sum(axis=0) - 2}
    start = jittered(np.linalg.inv(result.rotation).mT, size=0.1).ravel()
    best = minimize(loss, start, jac="3-point", constraints=mean_variance, tol=1e-15)
    assert_close(result.loadings, loadings(best.x))
    assert_close(result.value, -best.fun, 1e-10)
    assert_close(result.loadings @ result.phi @ result.loadings.mT, SCHOOLS @ SCHOOLS.mT, 1e-12)


@pytest.mark.thorough
def test_unlike_factors_are_never_paired_to_offset_their_variances():
    stack = np.stack([jittered(PATTERN, 2, seed=seed, size=0.08) for seed in range(8)], axis=1)
    result = rotate_groups(stack, agreement=0)
    assert np.diagonal(congruence(*result.loadings), axis1=1, axis2=2).min() > 0.8
    assert_close(result[3].loadings, result.loadings[:, 3])


def test_equal_loadings_are_found_under_unequal_variances_and_correlations():
    deviations = np.sqrt([[1.5, 0.6, 1], [0.5, 1.4, 1]])
    correlations = [each + (1 - each) * np.eye(3) for each in (0.5, -0.2)]
    phi = correlations * deviations[:, None] * deviations[..., None]
    stack = PATTERN @ np.linalg.cholesky(phi) @ [random_orthogonal(3, seed) for seed in range(2)]
    men, women = (pd.DataFrame(each, list("abcdefghi")) for each in stack)
    result = pickle.loads(pickle.dumps(rotate_groups({"men": men, "women": women[::-1]})))
    for place, name in enumerate(["men", "women"]):
        assert list(result.loadings[name].index) == list("abcdefghi")
        assert_close(result.loadings[name], PATTERN)
        assert_close(result.variances[name], deviations[place] ** 2)
        assert_close(result.correlations[name], correlations[place])
        assert_close(stack[place] @ result.rotation[name].to_numpy(), PATTERN)
    assert "men and women  1.000  1.000  1.000" in repr(result)


def test_without_agreement_each_group_has_its_own_rotation_and_the_columns_match():
    stack = np.stack([SCHOOLS[0], SCHOOLS[1][:, ::-1], -SCHOOLS[0]])[:, None].repeat(2, axis=1)
    stack[1, 1, 0, 0] = np.nan
    with pytest.warns(UserWarning, match="1 of 2"):
        result = rotate_groups(
            stack,
            agreement=0,
            agreement_criterion=lambda one, other: (one * other).sum(),
            variances="equal",
            normalize="kaiser",
        )
    for matrix, loadings in zip(stack[:, 0], result.loadings[:, 0], strict=True):
        assert distance(loadings, rotate(matrix, "quartimin", normalize="kaiser").loadings) < 1e-6
        assert_close(loadings, result.loadings[0, 0], 0.35)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (SCHOOLS[0], {}, "at least two groups"),
        ([SCHOOLS[0], SCHOOLS[1][:, :2]], {}, r"group 1 have shape \(9, 2\)"),
        ({"a": SCHOOLS[0], "b": SCHOOLS[1] * np.nan}, {}, "group 'b' must be finite"),
        (SCHOOLS * [[[1, 1, 1]], [[1, 0, 1]]], {}, "group 1 are dependent"),
        (SCHOOLS, {"variances": False}, "choose from"),
        (SCHOOLS.mT, {}, "transposed"),
        (SCHOOLS, {"agreement": 1}, "from 0 to below 1"),
        (SCHOOLS, {"criterion": "promax"}, "procedure"),
        (SCHOOLS, {"criterion": "varimax", "variances": "free"}, "without end"),
        (SCHOOLS, {"agrement": 0.5}, "did you mean 'agreement'"),
    ],
)
def test_bad_calls_are_named(groups, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rotate_groups(groups, **options)
