"""Each built-in against GPArotation, R's stats and psych, or a closed form."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from jaxrot import RotationWarning, criteria, rotate
from tests.support import (
    BFI25,
    BOX26,
    CLUSTERS,
    HARMAN8,
    HOLZINGER9,
    REFERENCE,
    assert_close,
    assert_consistent,
    distance,
    jittered,
    turn,
)

PATTERN = np.where(np.repeat(np.eye(3), 3, axis=0), np.nan, 0)
ORTHOGONAL = (
    "varimax quartimax varimin equamax parsimax entropy mccammon tandem1 tandem2 bifactor bigeomin"
)
CASES = {
    **{name: {"criterion": name} for name in ORTHOGONAL.split()},
    **{name: {"criterion": name} for name in ("quartimin", "binormamin", "promax")},
    **{name: {"criterion": name, "oblique": True} for name in ("geomin", "bentler", "infomax")},
    "oblimin": {"criterion": partial(criteria.oblimin, gamma=-0.5)},
    "crawford_ferguson": {
        "criterion": partial(criteria.crawford_ferguson, kappa=0.1),
        "oblique": True,
    },
    "simplimax": {"criterion": "simplimax", "parameters": {"k": 18}},
    "target": {"criterion": partial(criteria.target, target=PATTERN), "oblique": True},
    "kaiser": {"criterion": "quartimin", "normalize": "kaiser"},
    "cureton_mulaik": {"criterion": "quartimin", "normalize": "cureton-mulaik"},
    "kaiser_promax": {"criterion": "promax", "normalize": True},
}


@pytest.mark.parametrize("name", CASES)
def test_optimum_agrees_with_r(name):
    result = rotate(HOLZINGER9, **CASES[name])
    assert_consistent(HOLZINGER9, result)
    # R's varimax, the first stage of its promax, stops early.
    assert distance(result.loadings, REFERENCE["optima"][name]) < (
        3e-3 if "promax" in name else 1e-5
    )


@pytest.mark.parametrize(
    ("options", "first_row"),
    [
        ({}, (0.8861, 0.2462)),
        ({"normalize": "kaiser"}, (0.8786, 0.2718)),
        ({"criterion": "quartimax"}, (0.89876, 0.19482)),
        ({"criterion": "quartimin"}, (0.8918, 0.0560)),
    ],
)
def test_harman_published_rows(options, first_row):
    assert_close(rotate(HARMAN8, **options).loadings[0], first_row, 6e-5)


def test_harman_oblique_details():
    assert_close(rotate(HARMAN8, "quartimin").phi[0, 1], 0.4727, 6e-5)


def test_promax_is_that_of_r():
    rows = rotate(HARMAN8, "promax").loadings[[0, 4]]
    # stats::promax as it stands, and after varimax(eps = 1e-15) has converged its first stage.
    assert_close(rows, [(0.8916, 0.0561), (0.0099, 0.9268)], 1e-3)
    assert_close(rows, [(0.89117902, 0.05693042), (0.00928403, 0.92710299)])


@pytest.mark.parametrize("normalize", [None, "kaiser"])
def test_promax_as_spss_describes_it(normalize):
    """IBM SPSS Statistics Algorithms, FACTOR, "Promax Rotation"."""
    varimax = rotate(BFI25, normalize="kaiser").loadings
    unit_rows = varimax / np.linalg.norm(varimax, axis=1, keepdims=True)
    fit = np.linalg.lstsq(varimax, np.sign(unit_rows) * unit_rows**4)[0]
    fit *= np.sqrt(np.diag(np.linalg.inv(fit.T @ fit)))
    result = rotate(BFI25, "promax", normalize=normalize, parameters={"variant": "spss"})
    assert distance(result.loadings, varimax @ fit) < 1e-6
    assert_consistent(BFI25, result)


def test_a_jitted_promax_keeps_its_second_stage():
    result = rotate(HARMAN8, jax.jit(partial(criteria.promax, power=3)))
    assert_close(result.loadings, rotate(HARMAN8, "promax", parameters={"power": 3}).loadings)
    assert result.phi[0, 1] > 0.3


def test_oblimax_recovers_correlated_clusters_or_reports_collapse():
    unrotated = CLUSTERS @ np.linalg.cholesky([[1, 0.4], [0.4, 1]])
    result = rotate(unrotated, "oblimax")
    assert distance(result.loadings, CLUSTERS) < 1e-6
    # GPArotation returns loadings above 1e7 here.
    with pytest.warns(RotationWarning, match="collapsed"):
        rotate(HOLZINGER9, "oblimax")


def test_box_problem_reports_its_local_optima():
    result = rotate(BOX26, "geomin", oblique=True)
    optima = result.optima
    assert_close(result.value, -3.27963, 1e-5)
    assert any(abs(each.value + 3.81989) < 1e-5 for each in optima)
    assert [each.value for each in optima] == sorted((each.value for each in optima), reverse=True)
    assert len(optima) == result.n_optima
    assert sum(each.hits for each in optima) == result.n_starts
    assert optima[0].hits == result.hits
    assert optima[0].hyperplane_count == 27  # Thurstone's 27 zeros
    assert_close(optima[0].loadings, result.loadings)
    for each in optima:
        assert_close(each.loadings @ each.phi @ each.loadings.T, BOX26 @ BOX26.T, 1e-10)
        assert_close(criteria.geomin(each.loadings), each.value, 1e-5)


def test_a_users_oblique_criterion():
    result = rotate(BFI25, lambda L: -jnp.sum(jnp.log(1 + L**2 / 0.05)), oblique=True)
    assert_close(result.value, -70.76601, 2e-4)


@pytest.mark.parametrize("geometry", ["orthogonal", "oblique"])
@pytest.mark.thorough
def test_lp_converges_below_the_smoothed_optimum(geometry):
    for power, bound in zip((1.0, 0.5), REFERENCE["lp"][geometry], strict=True):
        result = rotate(BFI25, partial(criteria.lp, p=power), oblique=geometry == "oblique")
        assert result.converged
        assert (np.abs(result.loadings) ** power).sum() < bound


@pytest.mark.parametrize(
    "criterion",
    [
        "lp",
        "linear_right_constant",
        "quadratic_right_constant",
        lambda L: -jnp.sum(jnp.abs(L)),
        partial(criteria.component_loss, loss=jnp.sqrt),
    ],
)
def test_component_losses_recover_zeros(criterion):
    for angle in (0.3, 0.0):
        result = rotate(CLUSTERS @ turn(angle), criterion)
        assert result.converged
        assert distance(result.loadings, CLUSTERS) < 1e-6


def test_l1_reaches_the_best_vertex():
    # In a plane the maximum puts one of the variables on an axis, so all can be tried.
    for seed in range(10):
        matrix = jittered(HARMAN8, seed=seed, size=0.2)
        vertices = [matrix @ turn(np.arctan2(y, x)) for x, y in matrix]
        best = min(vertices, key=lambda loadings: np.abs(loadings).sum())
        assert distance(rotate(matrix, "lp").loadings, best) < 1e-6


def test_a_full_target_is_procrustes_in_closed_form():
    target = jittered(HOLZINGER9[:, ::-1] * [1, -1, 1])
    result = rotate(HOLZINGER9, "target", parameters={"target": target})
    assert_close(result.rotation, orthogonal_procrustes(HOLZINGER9, target)[0], 1e-12)
    assert result.steps == 0


def test_free_cells_and_weights_keep_the_targets_order():
    target = PATTERN[:, [2, 0, 1]]
    free = rotate(HOLZINGER9, partial(criteria.target, target=target), oblique=True)
    assert list(np.abs(free.loadings).argmax(axis=1)) == [1] * 3 + [2] * 3 + [0] * 3
    weighted = partial(criteria.target, target=np.zeros((9, 3)), weights=1.0 * (target == 0))
    assert_close(rotate(HOLZINGER9, weighted, oblique=True).loadings, free.loadings)


def test_the_general_factor_stays_first():
    truth = np.column_stack([np.full(9, 0.3), np.repeat(np.diag([0.6, 0.8, 0.7]), 3, axis=0)])
    mixed = truth @ np.linalg.qr(jittered(np.eye(4), size=1))[0]
    assert_close(rotate(mixed, "bifactor").loadings, truth[:, [0, 2, 3, 1]], 1e-5)
