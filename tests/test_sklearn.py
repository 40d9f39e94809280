"""The estimators in scikit-learn's own checks, and in pipelines."""

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from jaxrot import factor_analysis, pca
from jaxrot.sklearn import RotatedFactorAnalysis, RotatedPCA
from tests.analysis.questionnaires import ITEMS
from tests.support import SCORES9, assert_close


@pytest.mark.filterwarnings(
    "ignore::jaxrot.FitWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize("estimator", [RotatedPCA(), RotatedFactorAnalysis()], ids=repr)
def test_check_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (RotatedPCA(), lambda: pca(SCORES9, 3, standardize=True, rotation="varimax")),
        (
            RotatedFactorAnalysis(rotation="oblimin"),
            lambda: factor_analysis(SCORES9, 3, rotation="oblimin"),
        ),
    ],
)
def test_pipelines_give_the_functions_scores(estimator, expected):
    pipeline = make_pipeline(StandardScaler(), estimator).set_output(transform="pandas")
    data = SCORES9.set_axis(range(5, 306))
    scores = pipeline.fit_transform(data)
    assert scores.index.equals(data.index)
    assert scores.columns[0] == f"{type(estimator).__name__.lower()}0"
    assert_close(scores, expected().scores(SCORES9))


@pytest.mark.parametrize("correlation", ["pearson", "polychoric"])
def test_questionnaires_with_codes(correlation):
    estimator = RotatedFactorAnalysis(3, correlation=correlation, na_values=[-99])
    expected = factor_analysis(ITEMS, 3, correlation=correlation).scores(ITEMS)
    assert_close(estimator.fit_transform(ITEMS.fillna(-99)), expected)
