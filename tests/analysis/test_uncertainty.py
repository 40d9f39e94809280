"""Standard errors against lavaan, closed forms, and one another."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import wishart

from benchmarks.designs import Design
from jaxrot import RotationWarning, align, factor_analysis, pca
from tests.support import ANALYSES, SCORES9, assert_close, distance, thorough

NORMAL = {"method": "delta", "robust": False}


def geomin(loadings):
    return -jnp.sum(jnp.prod(loadings**2 + 0.01, axis=1) ** (1 / 3))


@pytest.mark.parametrize(
    ("name", "options"), [("varimax", {}), ("geomin", {"rotation": geomin, "oblique": True})]
)
def test_standard_errors_agree_with_lavaan(name, options):
    expected, fit = ANALYSES["standard_errors"][name], factor_analysis(SCORES9, 3, **options)
    errors, matched = fit.standard_errors(**NORMAL), align(expected["loadings"], fit)
    order = np.abs(matched.transform)
    assert_close(matched.loadings, fit.loadings, 1e-3)
    np.testing.assert_allclose(errors.loadings, expected["errors"] @ order, rtol=0.03)
    # lavaan's delta method is itself 3% from simulation for one loading of geomin.
    off = np.abs(errors.loadings / (expected["errors"] @ order) - 1) > 0.02
    assert off.to_numpy().sum() <= (name == "geomin")
    phi_errors = np.zeros((3, 3))
    phi_errors[np.triu_indices(3, 1)] = expected["phi_errors"]
    np.testing.assert_allclose(
        errors.phi, order.T @ (phi_errors + phi_errors.T) @ order, rtol=0.02, atol=1e-7
    )
    assert_close(errors.upper.loadings - fit.loadings, 1.959964 * errors.loadings)
    assert errors.loadings.index.equals(SCORES9.columns)


@pytest.mark.parametrize("options", [{}, thorough({"rotation": geomin, "oblique": True})])
def test_standard_errors_agree_with_simulation(options):
    fit, times = factor_analysis(SCORES9, 3, **options), 10_000
    draws = wishart(301 * times, fit.correlations - fit.residuals).rvs(30_000, random_state=0)
    aligned = align(factor_analysis(corr=draws, n_factors=3, n_starts=1, **options), fit)
    errors, spread = fit.standard_errors(**NORMAL), np.sqrt(times)
    np.testing.assert_allclose(errors.loadings, spread * aligned.loadings.std(0), rtol=0.015)
    np.testing.assert_allclose(errors.phi, spread * aligned.phi.std(0), rtol=0.015, atol=1e-7)


@pytest.mark.parametrize("options", [{"rotation": None}, {"rotation": "promax", "normalize": True}])
def test_three_methods_agree_on_normal_data(options):
    pattern = np.repeat(np.diag([0.8, 0.6]), 3, axis=0)
    truth = pattern @ [[1, 0.3], [0.3, 1]] @ pattern.T
    np.fill_diagonal(truth, 1)
    data = np.random.default_rng(0).multivariate_normal(np.zeros(6), truth, 2000)
    fit = factor_analysis(data, 2, **options)
    analytic = fit.standard_errors()
    for other in (fit.bootstrap(data, 1000), fit.jackknife(data)):
        np.testing.assert_allclose(other.loadings, analytic.loadings, rtol=0.15)
        assert_close(other.phi, analytic.phi, 0.003)
        assert_close(other.lower.loadings, analytic.lower.loadings, 0.015)


def test_the_jackknife_of_a_standard_deviation():
    column = SCORES9[["x1"]].to_numpy()
    left_out = [np.delete(column, row).std(ddof=1) for row in range(301)]
    assert_close(pca(column, 1).jackknife(column).loadings, np.std(left_out) * np.sqrt(300), 1e-10)


def test_the_bootstrap_is_seeded_and_counts_its_troubles():
    data = SCORES9[:80].assign(rare=np.r_[1.0, 1.0, np.zeros(78)])
    fit = factor_analysis(data, 2, rotation=None)
    with pytest.warns(RotationWarning, match="replicates failed"):
        first, again, other = (fit.bootstrap(data, 100, seed=seed) for seed in (1, 1, 2))
    assert first.lower.loadings.equals(again.lower.loadings)
    assert not first.lower.loadings.equals(other.lower.loadings)
    assert 3 < first.n_failed < 30  # the rare variable is constant in about 13% of them
    assert first.n_heywood > 0
    assert len(first.replicates.loadings) == 100 - first.n_failed
    assert f"{first.n_failed} more failed" in str(first)
    with pytest.raises(ValueError, match="data that were fitted"):
        fit.bootstrap(data + 1)


@pytest.mark.parametrize("method", ["ml", "minres"])
def test_errors_allow_for_heavy_tails_and_for_a_wrong_model(method):
    data = Design(2, rows=4000, tails=9, minor=0.15).sample(np.random.default_rng(0))
    fit = factor_analysis(data, 2, method=method)
    errors, resampled = fit.standard_errors(), fit.bootstrap(data, 1000).loadings
    assert errors.method == "delta method"
    np.testing.assert_allclose(errors.loadings, resampled, rtol=0.1)
    assert np.mean(resampled / fit.standard_errors(robust=False).loadings) > 1.1


def test_draws_agree_with_the_derivative_where_that_holds():
    fit = factor_analysis(corr=Design(2).population, n_obs=5000, n_factors=2, rotation="oblimin")
    delta, draws = (fit.standard_errors(method=name) for name in ("auto", "draws"))
    assert (delta.method, draws.method) == ("delta method", "rotation of draws")
    np.testing.assert_allclose(draws.loadings, delta.loadings, rtol=0.06)
    assert_close(draws.lower.phi, delta.lower.phi, 0.003)


@pytest.mark.thorough
def test_draws_take_over_where_the_derivative_misleads_or_does_not_exist():
    sharp = {"rotation": "geomin", "oblique": True, "parameters": {"epsilon": 0.001}}
    fit = factor_analysis(SCORES9, 3, **sharp)
    errors, resampled = fit.standard_errors(draws=500), fit.bootstrap(SCORES9, 500).loadings
    assert errors.method == "rotation of draws"
    assert (resampled / errors.loadings).max(axis=None) < 1.5
    assert (resampled / fit.standard_errors(method="delta").loadings).max(axis=None) > 3
    kinked = factor_analysis(SCORES9, 3, rotation="lp", n_starts=2)
    assert (kinked.standard_errors(draws=30).loadings > 0.005).all(axis=None)
    with pytest.raises(ValueError, match="kink"):
        kinked.standard_errors(method="delta")


@pytest.mark.parametrize(
    ("shape", "missing"),
    [
        ((30, 5), None),
        ((30, 5), "pairwise"),
        ((30, 5), "complete"),
        ((8, 20), None),
        ((8, 20), "complete"),
    ],
)
def test_replicates_are_fits_to_the_resampled_rows(shape, missing):
    data = 5 + np.random.default_rng(0).normal(size=shape)
    if missing:
        data[1, 2] = data[4, 0] = np.nan
    options = {"standardize": missing == "pairwise", "missing": missing or "pairwise"}
    replicate = pca(data, 2, **options).bootstrap(data, 4, seed=7).replicates.loadings[3]
    rows = np.random.default_rng([7, 3]).integers(len(data), size=len(data))
    assert distance(replicate, pca(data[rows], 2, **options).loadings) < 1e-10


def test_rows_that_repeat_each_other_are_resampled_together():
    once = SCORES9[:60]
    thrice = pd.concat([once] * 3).rename_axis("pupil").sort_index()
    fit, plain = pca(thrice, 2, standardize=True), pca(once, 2, standardize=True)
    for groups in ("pupil", thrice.index.astype(str), 3):
        assert_close(fit.jackknife(thrice, groups=groups).loadings, plain.jackknife(once).loadings)
        assert_close(
            fit.bootstrap(thrice, 20, groups=groups).loadings, plain.bootstrap(once, 20).loadings
        )
    with pytest.raises(ValueError, match="each of the 180 rows"):
        fit.jackknife(thrice, groups=once.index)


@pytest.mark.parametrize("center", [True, False])
def test_a_statistic_of_the_solution(center):
    column = SCORES9[["x1"]]
    found = pca(column, 1, center=center).jackknife(column, groups=43).statistic(lambda L: L.F1**2)
    parts = (column.drop(range(start, start + 43)) for start in range(0, 301, 43))
    squares = [np.sum((x - center * x.mean()).to_numpy() ** 2) / 257 for x in parts]
    assert_close(found.standard_error.x1, np.std(squares) * 6**0.5)
    assert_close(found.upper - found.estimate, 2.446912 * found.standard_error)  # Student's t
    resampled = factor_analysis(SCORES9, 2, rotation="oblimin").bootstrap(SCORES9, 20)
    assert_close(resampled.statistic(lambda _, phi: phi).lower, resampled.lower.phi)
