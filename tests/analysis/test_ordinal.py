"""Ordinal items against lavaan, SciPy's bivariate normal distribution and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from benchmarks.designs import Design
from jaxrot import RotationWarning, align, correlations, factor_analysis
from jaxrot.analysis.correlations.bivariate import cells, grid
from tests.analysis.questionnaires import COMPLETE, CORRELATIONS, FITS, ITEMS, MIXED
from tests.support import SCORES9, assert_close, distance


@pytest.mark.parametrize("rho", [-0.98, -0.7, 0, 0.3, 0.71, 0.995])
def test_the_probabilities_of_cells(rho):
    first, second = np.array([-1.3, 0, 2.5]), np.array([-0.4, 0, 1])
    found = cells(grid(first[None], second[None]), np.array([rho], float)).probabilities.reshape(
        4, 4
    )
    corners = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1)
    expected = multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(corners)
    assert_close(found.cumsum(0).cumsum(1)[:3, :3], expected, 1e-9)


@pytest.mark.parametrize(
    ("name", "data"),
    [("polychoric", ITEMS), ("tetrachoric", ITEMS.iloc[:80, :6].dropna() > 2), ("mixed", MIXED)],
)
def test_correlations_agree_with_lavaan(name, data):
    assert_close(correlations(data, "polychoric"), CORRELATIONS[name], 2e-5)


def test_a_fit_agrees_with_lavaan():
    expected, fit = FITS["ordinal"], factor_analysis(COMPLETE, 3, correlation="polychoric")
    assert distance(fit.loadings, expected["loadings"]) < 1e-4
    assert distance(fit.scores(COMPLETE)[:20], expected["scores"]) < 1e-3
    cuts = factor_analysis(ITEMS, 3, correlation="polychoric").thresholds
    assert_close(np.concatenate(list(cuts.values())), CORRELATIONS["thresholds"], 1e-5)


def test_errors_agree_with_the_bootstrap():
    data = Design(2, 4, rows=2000, categories=3, gaps=0.1).sample(np.random.default_rng(0))
    fit = factor_analysis(data, 2)
    errors = fit.standard_errors().loadings
    np.testing.assert_allclose(fit.bootstrap(data, 1000).loadings, errors, rtol=0.1)


def test_a_replicate_is_the_fit_to_its_rows():
    fit = factor_analysis(MIXED, 2, correlation="polychoric")
    replicate = fit.bootstrap(MIXED, 3, seed=7).replicates.loadings[2]
    rows = MIXED.to_numpy()[np.random.default_rng([7, 2]).integers(301, size=301)]
    assert distance(replicate, factor_analysis(rows, 2, correlation="polychoric").loadings) < 1e-6


def test_binary_items_of_one_factor_give_one():
    design = Design(1, 20, (0.8, 0.8), rows=3000, categories=2, spread=1.5)
    fit = factor_analysis(design.sample(np.random.default_rng(0)))
    assert_close(fit.loadings, np.full((20, 1), 0.8), 0.06)
    assert "tetrachoric" in str(fit)
    assert fit.fit.p_value > 0.01


def test_the_default_takes_polychorics_up_to_four_categories():
    assert factor_analysis(ITEMS.clip(2, 5), 3).correlation == "polychoric"
    assert factor_analysis(ITEMS.clip(1, 5), 3).correlation == "pearson"
    assert "Pearson" in str(factor_analysis(MIXED, 2))


def test_only_the_order_of_the_answers_matters():
    numbers = ITEMS.clip(2, 5)
    words = pd.CategoricalDtype(["never", "seldom", "often", "always"], ordered=True)
    worded = numbers.apply(lambda x: x.map(dict(enumerate(words.categories, 2))).astype(words))
    fit = factor_analysis(numbers, 3)
    for data in (worded, numbers**2):
        again = factor_analysis(data, 3)
        assert_close(again.loadings, fit.loadings, 1e-9)
        assert_close(again.scores(data), fit.scores(numbers), 1e-9)


def test_a_batch_with_a_bad_member():
    data = (SCORES9.median() < SCORES9).to_numpy(float)
    with pytest.warns(RotationWarning, match="2 of 3 matrices converged"):
        batch = factor_analysis(np.stack([data, data * (np.arange(9) > 0), data[::-1]]), 2)
    alone = factor_analysis(data, 2)
    assert list(batch.converged) == [True, False, True]
    assert_close(batch.loadings[2], alone.loadings)
    assert_close(batch.fit.chi_square[2], alone.fit.chi_square)
    assert_close(batch.scores(data)[2], alone.scores(data), 1e-5)
    assert_close(
        batch.standard_errors(method="delta").loadings[2],
        alone.standard_errors(method="delta").loadings,
    )


@pytest.mark.parametrize("method", ["regression", "bartlett", "ten-berge", "anderson-rubin"])
def test_scores_are_as_determinate_as_is_claimed(method):
    generator, pattern = np.random.default_rng(0), np.repeat(0.7 * np.eye(2), 5, axis=0)
    factors = generator.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 8000)
    data = factors @ pattern.T + generator.normal(size=(8000, 10)) * 0.51**0.5
    data = data > np.linspace(-1, 1, 10)
    fit = factor_analysis(data, 2, rotation="oblimin")
    order = align(pattern, fit).transform
    scores = fit.scores(data, method)
    found = np.diagonal(np.corrcoef(scores.T, (factors @ order).T), 2)
    assert_close(found, fit.determinacy(method), 0.025)
    if method in ("ten-berge", "anderson-rubin"):
        assert_close(np.cov(scores.T), fit.phi if method == "ten-berge" else np.eye(2), 0.04)
