"""Factor analysis against R's factanal and psych's fa."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.designs import Design
from jaxrot import FitWarning, RotationWarning, factor_analysis, parallel_analysis
from tests.support import ANALYSES, SCORES9, assert_close, distance

DATA = SCORES9.to_numpy()


@pytest.mark.parametrize("name", ANALYSES["sets"])
@pytest.mark.parametrize("method", ["ml", "minres", "pa"])
def test_agreement_with_r(name, method):
    case = ANALYSES["sets"][name]
    result = factor_analysis(
        corr=case["correlations"],
        n_obs=case["n"],
        n_factors=case["factors"],
        method=method,
        rotation=None,
    )
    assert_close(result.uniquenesses, case[method]["uniquenesses"], 1e-3)
    assert_close(result.communalities + result.uniquenesses, 1, 1e-8)
    for index in ("rmsea", "tli"):
        assert_close(getattr(result.fit, index), case[method][index], 1e-4)
    for index in ("chi_square", "bic"):
        assert_close(
            getattr(result.fit, index),
            case[method][index],
            1e-3 if method == "ml" else 1e-4 * case[method]["chi_square"],
        )
    if method == "ml":
        assert_close(result.uniquenesses, case["factanal"]["uniquenesses"], 1e-4)
        assert distance(result.loadings, case["factanal"]["loadings"]) < 1e-4
        assert_close(result.fit.p_value, case["factanal"]["p_value"], 1e-5)


@pytest.mark.parametrize("rotation", ["varimax", "oblimin"])
def test_scores_agree_with_r(rotation):
    # factanal's varimax has Kaiser weights, and stops early.
    result = factor_analysis(DATA, 3, rotation=rotation, normalize=rotation == "varimax")
    tolerance = 5e-3 if rotation == "varimax" else 1e-3
    assert distance(result.scores(DATA[:10]), ANALYSES["scores"][rotation]) < tolerance
    assert (
        distance(result.scores(DATA[:10], "bartlett"), ANALYSES["scores"][f"{rotation}_bartlett"])
        < tolerance
    )


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "promax"])
def test_rotation_and_units_change_nothing_else(rotation):
    plain, result = (
        factor_analysis(DATA, 3, rotation=None),
        factor_analysis(DATA, 3, rotation=rotation),
    )
    assert result.fit == plain.fit
    assert_close(result.variance.sum(), plain.variance.sum(), 1e-10)
    assert_close(
        result.residuals,
        np.corrcoef(DATA.T) - result.structure @ result.loadings.T - np.diag(result.uniquenesses),
        1e-10,
    )
    for method in ("regression", "bartlett"):
        assert_close(
            result.scores(DATA, method) @ result.loadings.T,
            plain.scores(DATA, method) @ plain.loadings.T,
            1e-9,
        )
    rescaled = DATA * [100, *[1] * 8]
    assert_close(factor_analysis(rescaled, 3, rotation=rotation).loadings, result.loadings)
    from_matrix = factor_analysis(corr=np.cov(rescaled.T), n_factors=3, rotation=rotation)
    assert_close(from_matrix.scores(rescaled, mean=rescaled.mean(0)), result.scores(DATA))


def test_heywood_cases_are_named():
    corr = SCORES9.iloc[:, :3].corr()
    corr.iloc[:] = [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]  # the exact loading exceeds one
    with pytest.warns(FitWarning, match="Heywood case for 'x1'"):
        result = factor_analysis(corr=corr, n_factors=1, rotation=None)
    assert list(result.heywood) == [True, False, False]
    assert "Heywood" in str(result)


def test_missing_values_are_counted_and_scores_keep_the_index():
    data = SCORES9.set_axis([f"pupil {number}" for number in range(301)]).copy()
    data.iloc[:7, 2] = np.nan
    pairwise, complete = (
        factor_analysis(data, 3, missing=policy) for policy in ("pairwise", "complete")
    )
    assert_close(pairwise.correlations, data.corr(), 1e-12)
    assert_close(complete.correlations, data.dropna().corr(), 1e-12)
    assert "7 missing values in 7 rows; complete rows only, n = 294" in str(complete)
    scores = pairwise.scores(data)
    assert scores.index.equals(data.index)
    assert scores.notna().all(axis=None)
    assert str(pickle.loads(pickle.dumps(pairwise))) == str(pairwise)


def test_a_batch_with_bad_members():
    stack = np.stack([DATA, DATA * (np.arange(9) > 0), DATA[:, [0, 0, *range(2, 9)]], DATA[::-1]])
    with pytest.warns(RotationWarning, match="2 of 4") as caught:
        result = factor_analysis(stack, 3)
    alone = factor_analysis(DATA, 3)
    assert (len(caught), list(result.converged)) == (1, [True, False, False, True])
    assert_close(result.loadings[3], alone.loadings)
    assert_close(result.scores(DATA)[3], alone.scores(DATA))
    assert np.isnan(result.fit.chi_square[1:3]).all()


@pytest.mark.filterwarnings("ignore::jaxrot.FitWarning")
@pytest.mark.parametrize("method", ["ml", "minres"])
def test_extraction_converges_on_small_overfactored_samples(method):
    stack = DATA[np.random.default_rng(0).integers(301, size=(200, 40))]
    result = factor_analysis(stack, 4, method=method, rotation=None)
    assert result.converged.all()
    assert result.heywood.any(axis=1).mean() > 0.5
    assert_close(result.communalities + result.uniquenesses, 1, 1e-7)


@pytest.mark.filterwarnings("ignore::jaxrot.FitWarning")
def test_extraction_finds_what_many_starts_of_another_optimiser_find():
    generator, design = np.random.default_rng(0), Design(loading=(0.4, 0.7), rows=150)
    stack = np.array([np.corrcoef(design.sample(generator).T) for _ in range(8)])

    def discrepancy(logs, matrix):
        values, vectors = np.linalg.eigh(matrix / np.exp((logs[:, None] + logs) / 2))
        rest = values[:-4]
        return np.sum(rest - np.log(rest) - 1), vectors[:, :-4] ** 2 @ (1 - rest)

    bounds, starts = [(np.log(0.005), 0)] * 12, np.log(0.6 - 0.59 * np.eye(12))
    ends = np.array(
        [
            [minimize(discrepancy, x, each, jac=True, bounds=bounds).fun for x in starts]
            for each in stack
        ]
    )
    assert np.median(np.ptp(ends, axis=1)) > 1e-2  # most have local minima
    found = factor_analysis(corr=stack, n_factors=4, rotation=None).fit.discrepancy
    assert (found < ends.min(axis=1) + 1e-6).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": DATA, "n_factors": 6}, "not identified.*at most 5"),
        ({"data": SCORES9.assign(flat=1)}, "drop 'flat'"),
        ({"data": SCORES9.assign(total=SCORES9.x1 + SCORES9.x2)}, "not positive definite.*'total'"),
        ({"data": SCORES9.assign(empty=np.nan)}, "'empty' must have at least two"),
        ({"data": SCORES9.corr()}, "as corr"),
        ({"corr": np.tril(np.corrcoef(DATA.T))}, "not symmetric"),
        ({"corr": DATA}, "square"),
        ({}, "either data or corr"),
        ({"data": DATA, "method": "minress"}, "did you mean 'minres'"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        factor_analysis(**{"n_factors": 3, **options})


def test_parallel_analysis():
    assert (
        parallel_analysis(DATA).n_factors == parallel_analysis(DATA, kind="factors").n_factors == 3
    )
    generator = np.random.default_rng(0)
    for shape in ((60, 8), (8, 60)):
        noise = generator.normal(size=(2000, *shape))
        expected = np.quantile(
            [np.linalg.eigvalsh(np.corrcoef(each.T))[:-4:-1] for each in noise], 0.95, axis=0
        )
        np.testing.assert_allclose(
            parallel_analysis(noise[0], replicates=2000).thresholds[:3], expected, rtol=0.02
        )


def test_the_table_for_a_paper():
    table = factor_analysis(SCORES9, 3, rotation="oblimin").table()
    assert list(table.index[:9]) == ["x5", "x4", "x6", "x3", "x1", "x2", "x7", "x8", "x9"]
    assert list(table.loc["x5"]) == ["0.89", "", "", "0.76"]
    assert table.loc["Correlation with F2", "F1"] == "0.33"
    assert "<table" in table.to_html()
