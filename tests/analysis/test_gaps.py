"""Missing answers, their codes, and tests of fit that allow for them."""

import pickle

import numpy as np
import pandas as pd
import pytest

from benchmarks.designs import Design
from jaxrot import FitWarning, align, factor_analysis, pca
from tests.analysis.questionnaires import FITS, GAPPED, ITEMS
from tests.support import SCORES9, assert_close, distance


def test_full_information_agrees_with_lavaan():
    expected, fit = FITS["fiml"], factor_analysis(GAPPED, 3, missing="fiml")
    assert distance(fit.loadings, expected["loadings"]) < 1e-4
    assert distance(fit.scores(GAPPED)[:20], expected["scores"]) < 1e-3
    names = {"chisq": "chi_square", "df": "degrees_of_freedom", "cfi": "cfi", "tli": "tli"}
    for theirs, ours in names.items():
        assert_close(getattr(fit.fit, ours), expected["fit"][theirs], 1e-4)
    order = np.abs(align(expected["loadings"], fit).transform)
    for name, robust in (("fiml", False), ("fiml_robust", True)):
        errors = fit.standard_errors(method="delta", robust=robust).loadings
        np.testing.assert_allclose(errors, FITS[name]["errors"] @ order, rtol=0.01)


def test_full_information_is_unbiased_where_other_answers_predict_the_gaps():
    design = Design(1, 5, (0.7, 0.7), rows=20_000)
    data = design.sample(np.random.default_rng(0))
    data[data[:, 0] > 0, 3:] = np.nan
    assert_close(factor_analysis(data, 1, missing="fiml").loadings, 0.7, 0.02)
    assert factor_analysis(data, 1).loadings.min() < 0.65


@pytest.mark.filterwarnings("ignore::jaxrot.FitWarning")
@pytest.mark.parametrize(
    ("design", "options"),
    [
        (Design(2, gaps=0.2), {}),
        (Design(2, gaps="forms"), {}),
        (Design(2, categories=3), {}),
        (Design(2, tails=7), {"robust": True}),
    ],
    ids=str,
)
def test_true_models_are_rejected_as_often_as_they_should_be(design, options):
    generator = np.random.default_rng(0)
    stack = np.array([design.sample(generator) for _ in range(300)])
    fit = factor_analysis(stack, 2, rotation=None, **options).fit
    assert 0.02 < np.mean(fit.p_value < 0.05) < 0.09
    assert abs(fit.chi_square.mean() - fit.degrees_of_freedom) < 1
    assert np.mean(factor_analysis(stack[:20], 1, **options).fit.p_value < 0.05) > 0.9


def test_gaps_leave_the_indices_of_a_wrong_model_as_they_are():
    generator = np.random.default_rng(0)
    data = Design(3, rows=20_000, correlation=0.6).sample(generator)
    whole = factor_analysis(data, 2).fit
    gapped = factor_analysis(np.where(generator.random(data.shape) < 0.3, np.nan, data), 2).fit
    assert_close([gapped.rmsea, gapped.cfi], [whole.rmsea, whole.cfi], 0.01)


@pytest.mark.parametrize("method", ["regression", "bartlett"])
def test_a_row_is_scored_from_the_answers_that_it_has(method):
    fit = factor_analysis(GAPPED, 3, rotation="oblimin")
    rows = GAPPED[:6].copy()
    rows.iloc[5] = np.nan
    scores = fit.scores(rows, method).to_numpy()
    for row, found in zip(((rows[:5] - fit.mean) / fit.scale).to_numpy(), scores, strict=False):
        has = ~np.isnan(row)
        loadings, own = fit.loadings.to_numpy()[has], fit.uniquenesses.to_numpy()[has]
        prior = np.linalg.inv(fit.phi) * (method == "regression")
        weighted = loadings.T / own
        assert_close(found, np.linalg.solve(weighted @ loadings + prior, weighted @ row[has]))
    assert np.isnan(scores[5]).all()


def test_components_score_rows_with_gaps():
    fit = pca(SCORES9, 3, standardize=True, rotation="varimax")
    assert (fit.scores(GAPPED).corrwith(fit.scores(SCORES9)) > 0.88).all()


@pytest.mark.filterwarnings("ignore::jaxrot.FitWarning")
def test_indefinite_correlations_give_tame_scores():
    data = Design(2, 6, (0.8, 0.9), rows=60, gaps=0.45).sample(np.random.default_rng(0))
    assert np.linalg.eigvalsh(pd.DataFrame(data).corr())[0] < 0
    with pytest.warns(FitWarning, match="least squares"):
        fit = factor_analysis(data, 2)
    assert np.nanstd(fit.scores(data), axis=0).max() < 1.1


@pytest.mark.parametrize("code", [-99, 9999, 98, -9, 999.9, -1, 8])
@pytest.mark.parametrize("analysis", [factor_analysis, pca])
def test_codes_are_declared_or_refused(analysis, code):
    coded, clean = ITEMS.fillna(code), analysis(ITEMS, 3)
    with pytest.raises(ValueError, match=rf"{code} in .*na_values=\[{code}\]"):
        analysis(coded, 3)
    fit = pickle.loads(pickle.dumps(analysis(coded, 3, na_values=[code])))
    assert_close(fit.loadings, clean.loadings, 1e-9)
    assert_close(fit.scores(coded), clean.scores(ITEMS), 1e-9)
    assert_close(fit.bootstrap(coded, 3).loadings, clean.bootstrap(ITEMS, 3).loadings)
    with pytest.raises(ValueError, match="looks like a code"):
        clean.scores(coded)


def test_codes_by_column_and_true_values_that_look_like_one():
    data = ITEMS.assign(age=np.arange(600) * 7 % 80 + 20.0)
    assert data.age.max() == 99
    coded = data.fillna({"A2": 99})
    fit = factor_analysis(coded, 3, na_values={"A2": 99})
    assert_close(fit.loadings, factor_analysis(data, 3).loadings, 1e-9)
    assert_close(pca(coded, 1, na_values=[]).mean.A2, coded.A2.mean())
    with pytest.raises(ValueError, match="unknown column in na_values 'a2'"):
        factor_analysis(coded, 3, na_values={"a2": 99})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SCORES9.assign(id=np.arange(301) * 17 % 301), "'id' looks like an identifier"),
        (SCORES9.reset_index(names="Unnamed: 0"), "'Unnamed: 0' looks like an identifier"),
        (SCORES9[:8], "8 rows are too few for 9 variables"),
    ],
)
def test_errors_name_the_cause(data, message):
    with pytest.raises(ValueError, match=message):
        factor_analysis(data, 2)


@pytest.mark.parametrize("options", [{}, {"missing": "fiml"}, {"correlation": "polychoric"}])
def test_a_pickle_holds_the_errors_but_not_the_rows(options):
    data = pd.concat([ITEMS.iloc[:, :10]] * 30, ignore_index=True)
    fit = factor_analysis(data, 2, **options)
    again = pickle.loads(saved := pickle.dumps(fit))
    assert len(saved) < data.size / 2
    assert str(again) == str(fit)
    assert_close(again.standard_errors().loadings, fit.standard_errors().loadings, 1e-12)
    assert_close(again.scores(data[:50]), fit.scores(data[:50]), 1e-12)


def forms(rows, first, second):
    data = Design(2, 5, (0.8, 0.8), rows=rows).sample(np.random.default_rng(0))
    data[: rows // 2, first] = data[rows // 2 :, second] = np.nan
    return data


def test_pairs_that_share_no_rows_get_the_models_correlations():
    data = forms(10_000, [0, 5], [1, 6])
    fit = factor_analysis(data, 2, missing="fiml", rotation="oblimin")
    assert_close(fit.correlations, Design(2, 5, (0.8, 0.8)).population, 0.04)
    assert (fit.fit.degrees_of_freedom, fit.fit.srmr < 0.01) == (26 - 4, True)
    assert_close(fit.reliability().scales.alpha[:2], 5 * 0.64 / (1 + 4 * 0.64), 0.01)
    with pytest.raises(ValueError, match="missing='fiml'"):
        factor_analysis(data, 2)
    with pytest.raises(ValueError, match="no row links"):
        factor_analysis(forms(600, slice(4), slice(4, None)), 2, missing="fiml")


def test_a_model_is_fitted_where_only_the_saturated_one_has_no_maximum():
    data = np.vstack([forms(600, [0, 5], [1, 6]), forms(600, [], [])[:2] * [[1], [-1]]])
    fit = factor_analysis(data, 2, missing="fiml", rotation="oblimin")
    assert_close(fit.loadings.max(axis=1), 0.8, 0.08)
    assert np.isnan(fit.fit.chi_square)


def test_empty_rows_change_nothing():
    padded = SCORES9.reindex(range(305))
    assert_close(factor_analysis(padded, 3).fit[:-1], factor_analysis(SCORES9, 3).fit[:-1])


def test_new_answers_are_read_as_the_fitted_ones_were():
    worded = ITEMS.fillna(3).apply(
        lambda x: pd.Categorical.from_codes(x.astype(int) - 1, list("uvwxyz"), True)
    )
    fit, few = factor_analysis(worded, 3), worded[:4]
    for again in (few.apply(lambda x: x.cat.remove_unused_categories()), few.astype(str)):
        assert_close(fit.scores(again), fit.scores(worded)[:4], 1e-12)
    with pytest.raises(ValueError, match="not 'U'"):
        fit.scores(few.assign(A1="U"))
    with pytest.raises(ValueError, match="-99 in 'A2' looks like a code"):
        factor_analysis(ITEMS, 3).scores(ITEMS[:1].assign(A2=-99))
    with pytest.raises(ValueError, match=r"from 0 to 1, but .* has 2"):
        factor_analysis(ITEMS > 3, 3).scores(1 + (ITEMS > 3))


def test_bartlett_gives_no_score_for_a_factor_that_a_row_does_not_measure():
    fit, dropouts = factor_analysis(ITEMS, 3, rotation="oblimin"), ITEMS.dropna().copy()
    dropouts.iloc[:, 10:] = np.nan
    scores = fit.scores(dropouts, "bartlett")
    assert list(scores.columns[scores.isna().all()]) == [fit.loadings.loc["E2"].abs().idxmax()]
    assert scores.std().max() < 2
