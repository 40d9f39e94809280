"""scikit-learn transformers for rotated principal components and factors."""

import pickle
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later: pip install scikit-learn"
    ) from error

from jaxrot.analysis.components import pca
from jaxrot.analysis.factors.model import fit_factors, warn_of_heywood_cases
from jaxrot.analysis.factors.parallel import above_average, parallel_analysis
from jaxrot.analysis.fitted import checked
from jaxrot.annotations import TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.rotation.options import Options
from jaxrot.runtime import threads

__all__ = ["RotatedFactorAnalysis", "RotatedPCA"]


class _Rotated(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `result_` is the whole analysis and `components_` its loadings, transposed."""

    n_jobs: int | None = None  # also for estimators that were saved without it

    def fit(self, X: Any, y: Any = None) -> Self:
        data = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):  # for messages, and to match labelled options
            data = pd.DataFrame(data, columns=self.feature_names_in_)
        count = self.n_components
        if count is None:
            rule = parallel_analysis if getattr(self, "standardize", True) else above_average
            count = max(rule(data).n_factors, 1)
        options = {
            name: getattr(self, name) for name in Options.__annotations__ if hasattr(self, name)
        }
        options |= self.rotation_options or {}
        with threads.limited(options["n_jobs"]):
            self.result_, self._weights = self._analyse(data, count, options)
        self.components_ = np.asarray(self.result_.loadings).T
        self.mean_, self.scale_, self.phi_, self.explained_variance_ = (
            np.asarray(getattr(self.result_, name)) for name in ("mean", "scale", "phi", "variance")
        )
        self.n_components_ = self._n_features_out = count
        return self

    def _analyse(
        self, data: np.ndarray, count: int, options: dict[str, Any]
    ) -> tuple[Any, np.ndarray]:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """Plain `pickle` takes no lambda, and finds a script's function only in that script."""
        state = dict(super().__getstate__())
        if callable(self.rotation) or self.rotation_options:
            names = ("rotation", "rotation_options")
            state["_by_value"] = cloudpickle.dumps({name: state.pop(name) for name in names})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_by_value" in state:
            state.update(pickle.loads(state.pop("_by_value")))
        super().__setstate__(state)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        data = validate_data(self, X, dtype=np.float64, reset=False)
        return (data - self.mean_) @ (self._weights / self.scale_[:, None])

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_array(X) @ self.components_ * self.scale_ + self.mean_


class RotatedPCA(_Rotated):
    """`jaxrot.pca` as a transformer.

    `n_components=None` takes the number from parallel analysis or, for covariances, keeps the
    eigenvalues above their average. `rotation_options` holds any further
    keywords of `jaxrot.rotate`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: str | Criterion | None = "varimax",
        on: str = "loadings",
        standardize: bool = False,
        subset: Any = None,
        oblique: bool | TableLike | None = None,
        normalize: bool | str | TableLike | None = None,
        rotation_options: Options | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.rotation, self.on = n_components, rotation, on
        self.standardize, self.subset = standardize, subset
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options
        self.n_jobs = n_jobs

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
        self.explained_variance_ratio_ = np.asarray(result.variance_ratio)
        return result, result.score_weights


class RotatedFactorAnalysis(_Rotated):
    """`jaxrot.factor_analysis` as a transformer to `"regression"` or `"bartlett"` scores.

    As scikit-learn's conventions require, an unidentified model or singular correlations give
    a `FitWarning` here where the function raises an error.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "ml",
        rotation: str | Criterion | None = "varimax",
        scores: str = "regression",
        oblique: bool | TableLike | None = None,
        normalize: bool | str | TableLike | None = None,
        rotation_options: Options | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.method, self.rotation, self.scores = (
            n_components,
            method,
            rotation,
            scores,
        )
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options
        self.n_jobs = n_jobs

    def _analyse(
        self, data: np.ndarray, count: int, options: dict[str, Any]
    ) -> tuple[Any, np.ndarray]:
        result = checked(
            fit_factors(data, count, self.method, self.rotation, options=options, strict=False)
        )
        warn_of_heywood_cases(result)
        self.uniquenesses_ = np.asarray(result.uniquenesses)
        return result, result.score_weights(self.scores)
