"""What a paper reports, against psych, lavaan and closed forms."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.designs import Design
from jaxrot import FitWarning, factor_analysis, pca, rotate, suitability
from tests.analysis.questionnaires import COMPLETE, FITS, REPORTS
from tests.support import SCORES9, assert_close, distance

NAMES = ["verbal", "visual", "speed"]


@pytest.fixture(scope="module")
def fit():
    return factor_analysis(SCORES9, 3, rotation="oblimin")


def test_suitability():
    found = suitability(COMPLETE)
    assert_close([found.kmo, *found.item_kmo], [REPORTS["kmo"], *REPORTS["item_kmo"]])
    assert_close(found.chi_square, REPORTS["bartlett"], 1e-3)
    assert found.degrees_of_freedom == 105


def test_indices(fit):
    assert_close([fit.fit.rmsea, fit.fit.rmsea_lower, fit.fit.rmsea_upper], REPORTS["rmsea"], 1e-3)
    assert_close(fit.fit.srmr, FITS["plain"]["fit"]["srmr"], 1e-5)
    assert_close(fit.fit.cfi, FITS["plain"]["fit"]["cfi"], 1e-3)  # lavaan has no Bartlett's factor
    assert_close(fit.complexity, REPORTS["complexity"], 1e-3)
    assert_close(fit.cumulative_variance.iloc[-1], fit.communalities.mean())


def test_alpha_and_omega_reverse_their_items():
    found = factor_analysis(COMPLETE.iloc[:, :5], 1).reliability()
    assert_close(
        [found.alpha, found.standardized_alpha],
        [REPORTS[x] for x in ("alpha", "standardized_alpha")],
    )
    assert list(found.keys) == [-1, 1, 1, 1, 1]
    whole = factor_analysis(COMPLETE, 3, rotation="oblimin").reliability()
    assert_close(whole.omega, REPORTS["omega"]["total"], 1e-4)
    assert_close(whole.standardized_alpha, REPORTS["omega"]["alpha"])
    assert "A1" in list(whole.scales.reversed)


def test_the_omega_of_ordinal_items_is_that_of_their_sum():
    generator = np.random.default_rng(0)
    factor = 0.7 * generator.normal(size=(30_000, 1))
    noise = 0.51**0.5 * generator.normal(size=(2, 30_000, 6))
    first, second = factor + noise > np.linspace(-0.5, 0.5, 6)
    retest = np.corrcoef(*((each / each.std(0)).sum(1) for each in (first, second)))[0, 1]
    assert_close(factor_analysis(first, 1).reliability().omega, retest, 0.01)


@pytest.mark.parametrize("rotation", ["oblimin", "varimax"])
def test_schmid_leiman(rotation):
    found, expected = (
        factor_analysis(COMPLETE, 3, rotation=rotation).schmid_leiman(),
        REPORTS["omega"],
    )
    assert distance(found.loadings.abs(), expected["loadings"]) < 1e-3
    assert_close(found.loadings.General.abs(), np.array(expected["loadings"])[:, 0], 1e-3)
    ours = found.omega_hierarchical, found.omega_total, found.explained_common_variance
    assert_close(ours, [expected[name] for name in ("hierarchical", "total", "ecv")], 1e-3)


def test_two_factors_do_not_determine_a_general_one():
    fit = factor_analysis(
        corr=Design(2, correlation=0.49).population, n_factors=2, rotation="oblimin"
    )
    with pytest.warns(FitWarning, match="equal loadings"):
        assert_close(fit.schmid_leiman().second_order, 0.7)


def test_scores_and_their_determinacy(fit):
    assert distance(fit.scores(SCORES9, "ten-berge")[:10], REPORTS["ten_berge"]) < 1e-3
    assert_close(fit.scores(SCORES9, "ten-berge").cov(), fit.phi)
    varimax = factor_analysis(SCORES9, 3, normalize="kaiser")
    assert (
        distance(varimax.scores(SCORES9, "anderson-rubin")[:10], REPORTS["anderson_rubin"]) < 5e-3
    )
    assert_close(fit.scores(SCORES9, "anderson-rubin").cov(), np.eye(3))
    structure = fit.structure.to_numpy()
    multiple = np.sqrt(np.diagonal(structure.T @ np.linalg.solve(SCORES9.corr(), structure)))
    assert_close(fit.determinacy(), multiple)
    assert (fit.determinacy("bartlett") < multiple).all()


def test_scores_after_a_fit_to_a_matrix_do_not_depend_on_other_rows(fit):
    other = factor_analysis(corr=SCORES9.corr(), n_factors=3, rotation="oblimin")
    with pytest.raises(ValueError, match="mean= and deviation="):
        other.scores(SCORES9)
    scores = other.scores(SCORES9[:2], mean=SCORES9.mean()[::-1], deviation=SCORES9.std())
    assert_close(scores, fit.scores(SCORES9)[:2])


def test_covariances_agree_with_lavaan():
    expected, fit = FITS["covariances"], factor_analysis(SCORES9, 3, standardize=False)
    assert distance(fit.loadings, expected["loadings"]) < 1e-4
    assert_close(fit.communalities + fit.uniquenesses, SCORES9.var())
    errors = fit.standard_errors(method="delta", robust=False).loadings
    assert distance(errors, expected["errors"]) < 1e-3
    again = factor_analysis(corr=SCORES9.cov(), n_factors=3, standardize=False)
    assert_close(again.scores(SCORES9, mean=SCORES9.mean()), fit.scores(SCORES9))


@pytest.mark.parametrize("analysis", [factor_analysis, pca])
def test_names_and_signs_reach_everything(analysis):
    fit = analysis(SCORES9, 3, rotation="oblimin")
    turned, signs = fit.named(NAMES).reflected("visual"), np.array([1, -1, 1])
    assert_close(turned.phi, fit.phi * np.outer(signs, signs), 0)
    assert_close(turned.unrotated.to_numpy() @ turned.rotation, fit.loadings * signs)
    assert_close(turned.scores(SCORES9), fit.scores(SCORES9) * signs)
    pairs = [[each.bootstrap(SCORES9, 20) for each in (turned, fit)]]
    if analysis is factor_analysis:
        pairs.append([each.standard_errors(method="delta") for each in (turned, fit)])
    for new, old in pairs:
        assert_close(new.lower.loadings.visual, -old.upper.loadings.F2)
        assert_close(new.lower.phi.visual.verbal, -old.upper.phi.F2.F1)
    assert list(turned.scores(SCORES9)) == list(turned.table())[:3] == NAMES
    with pytest.raises(ValueError, match="3 different names"):
        fit.named(["one", "two"])


def test_factors_take_the_names_of_a_target(fit):
    target = pd.DataFrame(np.where(fit.loadings.abs() > 0.4, np.nan, 0), SCORES9.columns, NAMES)
    options = {"oblique": True, "parameters": {"target": target[NAMES[::-1]]}}
    for found in (
        factor_analysis(SCORES9, 3, rotation="target", **options),
        rotate(fit.unrotated, "target", **options),
    ):
        assert list(found.loadings) == list(found.phi) == NAMES[::-1]
        assert found.loadings.verbal.abs().idxmax() == "x5"


def test_the_two_shares_have_two_names(fit):
    assert "share of total" in str(fit)
    assert "share of explained" in str(rotate(fit.unrotated))


def test_noise_is_not_suitable():
    noise = np.random.default_rng(0).random((100, 60)) < 0.3
    assert suitability(noise).kmo < 0.5
    with pytest.raises(ValueError, match="not positive definite"):
        suitability(noise, correlation="polychoric")
