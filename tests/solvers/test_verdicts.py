"""Criteria that fool an estimate of the distance left: stiff, vast in range, or kinked."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import RotationWarning, Status, criteria, rotate, simulate_loadings
from tests.oracle import l1_distance, newton_judge
from tests.support import HARMAN8, HOLZINGER9, assert_close, distance, thorough

STACK = simulate_loadings(20, 25, 5)


def penalised(loadings, weight):
    return criteria.varimax(loadings) - weight * (loadings[0, 0] - 0.4) ** 2


@pytest.mark.thorough
def test_a_product_has_the_maxima_of_its_logarithm():
    result = rotate(STACK, lambda L: -jnp.prod(1 + L**2 / 0.01))
    judge = newton_judge(lambda L: -jnp.sum(jnp.log1p(L**2 / 0.01)), False)
    assert max(judge(*pair)[0] for pair in zip(STACK, result, strict=True)) < 1e-6


@pytest.mark.parametrize(
    ("dtype", "weight", "tolerance"), [(np.float64, 1e8, 1e-6), (np.float32, 1e4, 1e-4)]
)
@pytest.mark.thorough
def test_a_stiff_penalty_does_not_hide_the_rest(dtype, weight, tolerance):
    stack, judge = STACK[:4].astype(dtype), newton_judge(penalised, False)
    result = rotate(stack, penalised, parameters={"weight": weight})
    assert result.loadings.dtype == dtype
    assert_close(result.value[0], 0.1168, 1e-4)
    for matrix, each in zip(stack, result, strict=True):
        assert judge(matrix, each, weight)[0] < tolerance


@pytest.mark.thorough
def test_a_penalty_whose_rounding_drowns_the_rest_is_not_taken_for_flat():
    with pytest.warns(RotationWarning):
        result = rotate(STACK[:4], penalised, parameters={"weight": 1e30})
    assert not result.converged.any()


@pytest.mark.parametrize(
    ("name", "stack"),
    [
        ("quartimin", simulate_loadings(40, 20, 4)[:16] * [1, 0.3, 0.01, 0.001]),
        ("quartimin", STACK[:8] * np.where(np.arange(25) == 0, 1000, 1)[:, None]),
        ("geomin", STACK[:8] / 100),
    ],
    ids=["weak columns", "dominant row", "nearly constant"],
)
@pytest.mark.thorough
def test_built_ins_on_ill_conditioned_input_in_single_precision(name, stack):
    stack, judge = stack.astype(np.float32), newton_judge(getattr(criteria, name), True)
    result = rotate(stack, name, oblique=True, n_starts=1)
    assert result.loadings.dtype == np.float32
    for matrix, each in zip(stack, result, strict=True):
        assert judge(matrix, each)[0] < 1e-4


@pytest.mark.thorough
def test_a_screened_built_in_is_examined_where_a_dominant_row_would_fool_it():
    def by_pairs(loadings):
        return -sum(
            loadings[:, i] ** 2 @ loadings[:, j] ** 2 for i in range(5) for j in range(1, i)
        )

    stack, judge = simulate_loadings(80, 25, 5), newton_judge(by_pairs, False)
    stack[:, 0] *= 100
    result = rotate(stack, "bifactor", n_starts=1)
    assert max(judge(*pair)[0] for pair in zip(stack, result, strict=True)) < 1e-6


def test_kinks_with_empty_columns():
    matrix = np.hstack([HARMAN8, 0 * HARMAN8])
    assert rotate(matrix, "lp").value >= rotate(HARMAN8, "lp").value - 1e-9


def test_a_maximum_without_curvature_is_reached():
    target = rotate(HARMAN8).loadings
    result = rotate(HARMAN8, lambda L: -jnp.sum((L - target) ** 4))
    assert_close(result.loadings, target)


def test_a_criterion_that_underflows_is_not_taken_for_constant():
    def faint(loadings, offset):
        return jnp.exp(criteria.varimax(loadings) - offset)

    single = rotate(HARMAN8.astype(np.float32), faint, parameters={"offset": 120.0})
    assert_close(single.loadings, rotate(HARMAN8).loadings, 1e-4)
    with pytest.warns(RotationWarning, match="underflow"):
        assert not rotate(HARMAN8, faint, parameters={"offset": 900.0}).converged


def test_sorting_does_not_trust_values_that_agree_by_chance():
    matrix = rotate(HARMAN8).loadings[:, ::-1]

    def tilted(loadings):  # the last term and its slope vanish at `matrix`; swapped, only it does
        corner = loadings[0, 0]
        return criteria.varimax(loadings) - 0.1 * (corner - matrix[0, 0]) ** 2 * (
            matrix[0, 1] - corner
        )

    assert_close(rotate(matrix, tilted, n_starts=1, tol=1e-13).loadings, matrix)


@pytest.mark.parametrize("oblique", [False, thorough(True)])
def test_kinks_are_converged_onto(oblique):
    stack = simulate_loadings(4, 40, 10)
    result = rotate(stack, "lp", oblique=oblique, n_starts=2)
    for matrix, each in zip(stack, result, strict=True):
        assert l1_distance(matrix, each, oblique) < 1e-6


@pytest.mark.parametrize(
    "magnitude",
    [
        lambda L: jnp.where(L > 0, L, -L),
        lambda L: jnp.sign(L) * L,
        lambda L: jnp.sqrt(L**2),
        lambda L: jax.nn.leaky_relu(L, -1.0),
    ],
    ids=["where", "sign", "root", "leaky_relu"],
)
@pytest.mark.thorough
def test_a_kink_is_found_however_it_is_written(magnitude):
    result = rotate(HOLZINGER9, lambda L: -jnp.sum(magnitude(L)))
    assert l1_distance(HOLZINGER9, result, False) < 1e-6
    assert distance(result.loadings, rotate(HOLZINGER9, "lp").loadings) < 1e-6


@pytest.mark.thorough
def test_a_steep_curved_kink_is_followed():
    """An exact penalty has the maximum of the constrained problem, as a heavy square nearly has."""

    def exact(loadings):
        return criteria.varimax(loadings) - 100 * jnp.abs(loadings[0, 0] - 0.4)

    result = rotate(STACK[0], exact, n_starts=2)
    assert_close(result.loadings[0, 0], 0.4, 1e-8)
    assert newton_judge(penalised, False)(STACK[0], result, 1e8)[0] < 1e-6
    assert_close(result.value, exact(result.loadings), 1e-5)
    assert_close(result.optima[0].loadings, result.loadings)


@pytest.mark.thorough
def test_a_barrier_is_never_crossed():
    def barrier(loadings, phi):
        return criteria.quartimin(loadings) + 1e-5 * jnp.sum(jnp.log(0.01 - (phi - np.eye(3)) ** 2))

    stack = simulate_loadings(200, 12, 3, seed=7)[[12, 27, 120, 193, 199]]
    result = rotate(stack, barrier, oblique=True)
    assert (np.abs(result.phi - np.eye(3)) < 0.1).all()
    with warnings.catch_warnings(action="ignore", category=RotationWarning):
        single = rotate(stack, barrier, oblique=True, n_starts=1)
    # The barrier's slope is 1e-5 over the gap, so no maximum lies against the wall.
    assert (np.abs(single.phi - np.eye(3))[single.converged] < 0.1 - 1e-8).all()
    assert rotate(stack, barrier).converged.all()  # orthogonally, phi is a constant


@pytest.mark.thorough
def test_single_precision_inside_jit_owns_up_to_a_penalty_too_heavy_for_it():
    def climb(stack, weight, **options):
        return rotate(stack, penalised, parameters={"weight": weight}, n_starts=1, **options)

    stack, compiled = simulate_loadings(30, 12, 3), jax.jit(climb)
    for weight in (1e9, 1e12):
        single = compiled(stack.astype(np.float32), weight)
        double = climb(stack, 1e8, init=np.asarray(single.rotation), sort=False)
        gaps = np.abs(double.loadings - np.asarray(single.loadings)).max(axis=(1, 2))
        assert (gaps > 1e-4).any()
        assert not np.asarray(single.converged)[gaps > 1e-4].any()


@pytest.mark.thorough
def test_a_squared_maximum_is_still_a_kink():
    result = rotate(HOLZINGER9, lambda L: -(jnp.max(L**2) ** 2))
    expected = rotate(HOLZINGER9, lambda L: -jnp.max(jnp.abs(L)))
    assert distance(result.loadings, expected.loadings) < 1e-6


@pytest.mark.parametrize(
    "criterion", [lambda L: jnp.mean(jnp.abs(L) < 0.1), lambda L: jnp.sum(jnp.round(L) ** 2)]
)
def test_a_criterion_without_a_slope_is_refused(criterion):
    with pytest.raises(ValueError, match=r"zero everywhere.*depends on the rotation"):
        rotate(HOLZINGER9, criterion)


@pytest.mark.thorough
def test_a_named_solver_that_fails_at_a_kink_is_blamed():
    with pytest.warns(RotationWarning, match="without solver="):
        result = rotate(HOLZINGER9, "lp", solver="gradient-projection", n_starts=1)
    assert result.status in (Status.STALLED, Status.MAX_STEPS)


def test_newton_converges_quadratically():
    result = rotate(HOLZINGER9, "quartimin", solver="newton", n_starts=1, history=True, tol=1e-12)
    norms = result.history.gradient_norm[: result.steps + 1]
    assert np.count_nonzero((norms < 1e-3) & (norms > 1e-11)) <= 3
