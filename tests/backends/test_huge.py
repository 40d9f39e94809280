"""A matrix that is taken in blocks of rows has the optimum that it has when it is held whole."""

import tracemalloc
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import Status, criteria, rotate, simulate_loadings, tuning
from jaxrot.backends import huge
from tests.support import assert_close, distance, random_orthogonal

TALL = simulate_loadings(1, 6007, 3)[0]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(TALL))
TARGET = np.where(np.arange(len(TALL))[:, None] % 3 == np.arange(3), np.nan, 0)


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    """Whether each matrix was solved in blocks, which here small ones are."""
    outcomes, search = [], huge.driver._search
    monkeypatch.setattr(tuning, "FEWEST_HUGE_LOADINGS", 6000)
    monkeypatch.setattr(tuning, "FEWEST_SAMPLED_LOADINGS", 6000)
    monkeypatch.setattr(tuning, "BLOCK_LOADINGS", 3000)
    monkeypatch.setattr(tuning, "MOST_DIRECT_CALLS", 10**6)  # NumPy is quicker for all the rest
    monkeypatch.setattr(tuning, "COMPILE_MICROSECONDS", 1e8)
    monkeypatch.setattr(
        huge.driver, "_search", lambda *given: outcomes.append(search(*given)) or outcomes[-1]
    )
    return outcomes


def whole(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "FEWEST_SAMPLED_LOADINGS", np.inf)
        return rotate(*arguments, **options)


def kurtoses(loadings):
    """Three levels of sums, none of them quadratic."""
    centred = jnp.abs(loadings) ** 2.5 - jnp.mean(jnp.abs(loadings) ** 2.5, axis=0)
    return jnp.sum(jnp.log(jnp.mean(jnp.tanh(centred / jnp.std(centred, axis=0)) ** 2, axis=0)))


@pytest.mark.parametrize(
    ("matrix", "criterion", "options"),
    [
        (TALL, "varimax", {}),
        (TALL[:2500], "varimax", {"n_starts": 1}),  # too short for a sample
        (TALL.astype(np.float32), "oblimin", {"normalize": "kaiser"}),
        (TALL, "geomin", {"oblique": True, "normalize": WEIGHTS, "n_starts": 3}),
        (TALL, "promax", {"n_starts": 2}),
        (TALL, "infomax", {"n_starts": 2}),
        (TALL, "tandem1", {"n_starts": 2}),
        (TALL, "target", {"parameters": {"target": TARGET}, "oblique": True, "n_starts": 2}),
        (TALL * np.exp(1j * np.arange(3)), "varimax", {"n_starts": 2}),
        (TALL, lambda L: jnp.sum(jnp.var(L**2, axis=0)), {"solver": "newton", "n_starts": 1}),
        (TALL, kurtoses, {"n_starts": 2}),
    ],
)
def test_the_optimum_is_that_of_the_whole_matrix(matrix, criterion, options, taken):
    result, expected = rotate(matrix, criterion, **options), whole(matrix, criterion, **options)
    assert len(taken) == 1 and taken[0] is not None and result.converged
    single = matrix.dtype == np.float32
    assert result.loadings.dtype == matrix.dtype
    assert_close(result.loadings, expected.loadings, 1e-4 if single else 1e-6)
    np.testing.assert_allclose(result.value, expected.value, 1e-4 if single else 1e-10)
    assert_close(result.optima[0].loadings, result.loadings, 1e-4 if single else 1e-10)


@pytest.mark.parametrize("size", [0.02, 1, 30])
def test_factors_that_rest_on_a_few_rows_are_kept(size):
    pattern = np.zeros((20_000, 4))
    pattern[0::2, 0], pattern[1::2, 1] = 0.7, 0.6
    pattern[5000:5003], pattern[9000:9002] = [0, 0, size, 0], [0, 0, 0, size]
    matrix = pattern @ random_orthogonal(4)
    result = rotate(matrix, "quartimax")
    assert distance(result.loadings, pattern) < 1e-6 * max(size, 1)


@pytest.mark.parametrize("fewest", [6000, np.inf])
@pytest.mark.thorough
def test_a_sample_of_noise_is_not_believed(fewest, monkeypatch):
    monkeypatch.setattr(tuning, "FEWEST_HUGE_LOADINGS", fewest)
    noise = np.random.default_rng(4).normal(size=(8000, 4)) * 0.3
    result, expected = rotate(noise, "geomin"), whole(noise, "geomin")
    assert expected.n_optima > 1 and result.hits < result.n_starts
    np.testing.assert_allclose(result.value, expected.value, 1e-12)


def test_a_criterion_that_weighs_a_few_rows_sees_them_from_every_start():
    def few(loadings):
        return -jnp.sum((np.arange(len(TALL)) < 20)[:, None] * jnp.log(loadings**2 + 0.01))

    result, expected = rotate(TALL[::-1], few), whole(TALL[::-1], few)
    np.testing.assert_allclose(result.value, expected.value, 1e-12)


def test_a_criterion_may_divide_by_a_very_weak_factor():
    matrix = TALL * [1, 0.3, 1e-7] @ random_orthogonal(3)
    options = {"init": np.linalg.svd(matrix, full_matrices=False)[2].T, "n_starts": 1}

    def emptying(loadings):
        return criteria.varimax(loadings) - 1e-3 * jnp.log(jnp.sum(loadings[:, 2] ** 2))

    with warnings.catch_warnings(action="ignore"):
        result = rotate(matrix, emptying, **options, max_steps=200)
    with jax.enable_x64(True):
        np.testing.assert_allclose(result.value, emptying(result.loadings), 1e-7)


def test_single_precision_sums_keep_their_digits(monkeypatch):
    monkeypatch.undo()
    result = rotate(simulate_loadings(1, 600_000, 3)[0].astype(np.float32), "quartimin", n_starts=1)
    loadings, phi = result.loadings.astype(float), result.phi.astype(float)
    squares = loadings**2
    np.testing.assert_allclose(result.value, (squares**2).sum() - (squares.sum(1) ** 2).sum(), 2e-5)
    np.testing.assert_allclose(result.variance, np.diag(phi @ loadings.T @ loadings), 1e-6)


def test_a_bad_matrix_spoils_no_other_and_threads_change_nothing(taken):
    stack = np.stack([TALL, TALL * 1e-60, np.where(TALL.max() == TALL, np.nan, TALL)])
    with pytest.warns(UserWarning, match="2 of 3"):
        result = rotate(stack, n_starts=1)
    assert result.status.tolist() == [0, 0, Status.INVALID_INPUT]
    assert [each is not None for each in taken] == [True, False, False]
    assert_close(result.loadings[1] * 1e60, result.loadings[0])
    assert np.array_equal(rotate(TALL, n_starts=1, n_jobs=1).loadings, result.loadings[0])


def test_what_numpy_would_refuse_is_only_flagged():
    stack = np.stack([TALL, TALL * np.nan, TALL])
    init = np.stack([np.eye(3), np.eye(3), np.ones((3, 3))])
    with pytest.warns(UserWarning, match="1 of 3"):
        result = rotate(stack, "oblimin", normalize="cureton-mulaik", init=init, n_starts=1)
    assert result.converged.tolist() == [True, False, False]


def test_an_empty_column_and_a_loose_tolerance():
    matrix = np.hstack([TALL, np.zeros((len(TALL), 1))])
    result = rotate(matrix, tol=1e-2, n_starts=1)
    assert result.converged and result.evaluations < 100
    assert_close(result.value, criteria.varimax(result.loadings), 1e-6)
    assert (np.diff(result.variance) <= 0).all()


@pytest.mark.parametrize(
    "criterion",
    [
        lambda L: criteria.varimax(L) + 1e-3 * L[0, 0],
        lambda L: criteria.varimax(L) - jnp.mean(jnp.diff(L, axis=0) ** 4),
        lambda L: criteria.varimax(L) + jnp.mean(L**3 * L[::-1]),
        lambda L: criteria.varimax(L) + jnp.mean(L.reshape(3, -1)[0] ** 4),
        lambda L: criteria.varimax(L) + jnp.mean(L**4 * jnp.arange(len(L))[:, None]) / len(L),
    ],
)
def test_rows_that_meet_otherwise_are_held_whole(criterion, taken):
    assert rotate(TALL, criterion, n_starts=1).converged
    assert not taken


def test_it_takes_one_copy_beside_the_input_and_the_output(monkeypatch):
    monkeypatch.undo()
    matrix = simulate_loadings(1, 200_000, 20)[0]
    rotate(matrix, n_starts=1)
    tracemalloc.start()
    rotate(matrix, n_starts=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.3 * matrix.nbytes


@pytest.mark.parametrize(
    ("criterion", "options", "quartic"),
    [
        ("varimax", {}, True),
        ("oblimin", {"parameters": {"gamma": 0.3}, "normalize": "kaiser"}, True),
        (lambda L: jnp.sum(jnp.std(L**2, axis=0) / jnp.mean(L**2, axis=0)), {}, True),
        (lambda L: jnp.sum((L**2 - 0.1 * jnp.sum(L**2, axis=1, keepdims=True) - 1) ** 2), {}, True),
        (lambda L: jnp.sum(L**4) + 0.1 * jnp.sum(L**3 * L[:, :1]), {}, False),
        (lambda L: jnp.sum(L**4) + jnp.sum(L**6), {}, False),
        (lambda L: jnp.sum(np.linspace(1, 2, 3001)[:, None] * L**4), {}, False),
    ],
)
def test_fourth_moments_stand_in_for_the_rows(criterion, options, quartic, monkeypatch):
    made, moments = [], huge.driver.Moments
    monkeypatch.setattr(huge.driver, "Moments", lambda *given: made.append(1) or moments(*given))
    matrix = simulate_loadings(1, 3001, 6, variance_ratio=4)[0]
    matrix[:3] *= 3
    options = {"n_starts": 1, "init": np.eye(6), **options}
    result, expected = rotate(matrix, criterion, **options), whole(matrix, criterion, **options)
    assert (bool(made), result.converged) == (quartic, True)
    assert_close(result.loadings, expected.loadings)
    np.testing.assert_allclose(result.value, expected.value, 1e-11)
