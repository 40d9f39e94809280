"""scikit-learn transformers for rotated principal components and factors."""

from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later: pip install scikit-learn"
    ) from error

from jaxrot.analysis.common_factors import fit_factors, warn_of_heywood_cases
from jaxrot.analysis.components import pca
from jaxrot.analysis.fitted import checked
from jaxrot.analysis.parallel import parallel_analysis

__all__ = ["RotatedFactorAnalysis", "RotatedPCA"]


class _Rotated(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `result_` is the whole analysis and `components_` its loadings, transposed."""

    def fit(self, X: Any, y: Any = None) -> Self:
        data = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        count = self.n_components
        if count is None:
            count = max(parallel_analysis(data[:, np.ptp(data, axis=0) > 0]).n_factors, 1)
        options = {
            "oblique": self.oblique,
            "normalize": self.normalize,
            **(self.rotation_options or {}),
        }
        self.result_, self._weights = self._analyse(data, count, options)
        self.components_, self.mean_ = self.result_.loadings.T, self.result_.mean
        self.phi_, self.explained_variance_ = self.result_.phi, self.result_.variance
        self.n_components_ = self._n_features_out = count
        return self

    def _analyse(
        self, data: np.ndarray, count: int, options: dict[str, Any]
    ) -> tuple[Any, np.ndarray]:
        raise NotImplementedError

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        data = validate_data(self, X, dtype=np.float64, reset=False)
        return (data - self.mean_) / self.result_.scale @ self._weights

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_array(X) @ self.components_ * self.result_.scale + self.mean_


class RotatedPCA(_Rotated):
    """`jaxrot.pca` as a transformer.

    `n_components=None` takes the number from parallel analysis. `rotation_options` holds any
    further keywords of `jaxrot.rotate`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: Any = "varimax",
        on: str = "loadings",
        standardize: bool = False,
        subset: Any = None,
        oblique: bool | None = None,
        normalize: Any = None,
        rotation_options: dict[str, Any] | None = None,
    ) -> None:
        self.n_components, self.rotation, self.on = n_components, rotation, on
        self.standardize, self.subset = standardize, subset
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options

    def _analyse(
        self, data: np.ndarray, count: int, options: dict[str, Any]
    ) -> tuple[Any, np.ndarray]:
        result = pca(
            data,
            count,
            standardize=self.standardize,
            rotation=self.rotation,
            on=self.on,
            subset=self.subset,
            **options,
        )
        self.explained_variance_ratio_ = result.variance_ratio
        return result, result.score_weights


class RotatedFactorAnalysis(_Rotated):
    """`jaxrot.factor_analysis` as a transformer to `"regression"` or `"bartlett"` scores.

    A pipeline must run on any features, so an unidentified model or singular correlations give
    a `FitWarning` here where the function raises an error.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "ml",
        rotation: Any = "varimax",
        scores: str = "regression",
        oblique: bool | None = None,
        normalize: Any = None,
        rotation_options: dict[str, Any] | None = None,
    ) -> None:
        self.n_components, self.method, self.rotation, self.scores = (
            n_components,
            method,
            rotation,
            scores,
        )
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options

    def _analyse(
        self, data: np.ndarray, count: int, options: dict[str, Any]
    ) -> tuple[Any, np.ndarray]:
        result = checked(
            fit_factors(data, count, self.method, self.rotation, options=options, strict=False)
        )
        warn_of_heywood_cases(result)
        self.uniquenesses_ = result.uniquenesses
        return result, result.score_weights(self.scores)
