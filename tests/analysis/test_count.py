"""The number of factors, in published matrices and in simulations."""

import numpy as np
import pytest

from benchmarks.designs import Design
from jaxrot import count_factors, factor_analysis, parallel_analysis
from tests.analysis.questionnaires import ITEMS, REPORTS
from tests.support import ANALYSES, SCORES9, assert_close


def test_published_matrices():
    assert count_factors(corr=REPORTS["thurstone"], n_obs=213).n_factors == 3
    for name, numbers in (("holzinger9", [3]), ("harman24", [4]), ("bfi25", [5, 6])):
        case = ANALYSES["sets"][name]
        assert count_factors(corr=case["correlations"], n_obs=case["n"]).n_factors in numbers


@pytest.mark.parametrize(
    "design",
    [
        Design(0, 8),
        Design(0, 8, gaps="sparse"),
        Design(0, 12, categories=2),
        Design(4, 4, correlation=0.5, rows=400),
        Design(gaps=0.2),
        Design(tails=5),
        Design(5, 5, rows=1000, minor=0.15),
        Design(2, 6, categories=2, spread=1, rows=400),
    ],
    ids=str,
)
def test_simulated_questionnaires(design):
    generator = np.random.default_rng(0)
    found = [count_factors(design.sample(generator)).n_factors for _ in range(10)]
    assert found.count(design.factors) >= 8


def test_parallel_analysis_allows_for_a_sparse_item():
    generator, design = np.random.default_rng(0), Design(0, 8, gaps="sparse")
    found = [
        parallel_analysis(design.sample(generator), replicates=50).n_factors for _ in range(30)
    ]
    assert found.count(0) >= 25


def test_a_fit_chooses_by_it():
    fit = factor_analysis(SCORES9)
    assert fit.loadings.equals(factor_analysis(SCORES9, 3).loadings)
    assert "suggest 3 factors" in str(fit)
    with pytest.raises(ValueError, match="no factor stands out"):
        factor_analysis(np.random.default_rng(0).normal(size=(200, 8)))
    with pytest.raises(ValueError, match="give n_factors"):
        factor_analysis(corr=SCORES9.corr())


def test_other_rules_and_the_table_of_fits():
    counted = count_factors(SCORES9)
    rules = counted.rules()
    assert rules.pop("Minimum average partial") == 2  # as psych's VSS has it
    assert set(rules) == {3}
    expected = ANALYSES["sets"]["holzinger9"]["ml"]
    for index in ("chi_square", "rmsea", "tli", "bic"):
        assert_close(counted.fits().loc[3, index], expected[index], 1e-3)
    gapped = count_factors(ITEMS)
    assert_close(gapped.fits(3).chi_square[3], factor_analysis(ITEMS, 3).fit.chi_square)
    assert "Empirical Kaiser" in str(gapped)
