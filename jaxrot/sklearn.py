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
    raise ImportError("the estimators need scikit-learn: pip install scikit-learn") from error

from jaxrot.analysis.components import pca
from jaxrot.analysis.correlations.answers import Codes
from jaxrot.analysis.correlations.moments import screened
from jaxrot.analysis.factors import scoring
from jaxrot.analysis.factors.model import fit_factors, warn_of_heywood_cases
from jaxrot.analysis.factors.parallel import count_components
from jaxrot.analysis.fitted import checked
from jaxrot.annotations import TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.labels import labelled_like, unlabelled, worded, words_of
from jaxrot.names import look_up
from jaxrot.rotation.options import Options
from jaxrot.runtime import threads

__all__ = ["RotatedFactorAnalysis", "RotatedPCA"]


class _Rotated(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `result_` is the whole analysis and `components_` its loadings, transposed."""

    # Also for estimators that were saved without them.
    n_jobs: int | None = None
    na_values: Codes | None = None
    _words: dict[Any, list[Any]] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self._words = words_of(X)
        data = self._numbers(X, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):  # for messages, and to match labelled options
            data = pd.DataFrame(data, columns=self.feature_names_in_)
        options = {
            name: getattr(self, name) for name in Options.__annotations__ if hasattr(self, name)
        }
        options |= self.rotation_options or {}
        with threads.limited(options["n_jobs"]):
            self.result_ = self._analyse(data, options)
        self.components_ = np.asarray(self.result_.loadings).T
        self.mean_, self.scale_, self.phi_, self.explained_variance_ = (
            np.asarray(getattr(self.result_, name)) for name in ("mean", "scale", "phi", "variance")
        )
        self.n_components_ = self._n_features_out = len(self.components_)
        return self

    def _analyse(self, data: Any, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _scores(self, data: np.ndarray) -> np.ndarray:
        return self.result_.scores(data)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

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
        return self._scores(self._numbers(X, reset=False))

    def _numbers(self, X: Any, **checks: Any) -> np.ndarray:
        if self._words:
            X = worded(X, self._words)
            X = labelled_like(unlabelled(X, "the data"), X)
        return validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", **checks)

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
        na_values: Codes | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.rotation, self.on = n_components, rotation, on
        self.standardize, self.subset = standardize, subset
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options
        self.na_values, self.n_jobs = na_values, n_jobs

    def _analyse(self, data: Any, options: dict[str, Any]) -> Any:
        count = self.n_components
        if count is None:
            centred = screened(data, "pairwise", self.na_values)
            count = max(count_components(centred, self.standardize).n_factors, 1)
        result = pca(
            data,
            count,
            standardize=self.standardize,
            rotation=self.rotation,
            on=self.on,
            subset=self.subset,
            na_values=self.na_values,
            **options,
        )
        self.explained_variance_ratio_ = np.asarray(result.variance_ratio)
        return result


class RotatedFactorAnalysis(_Rotated):
    """`jaxrot.factor_analysis` as a transformer to factor `scores` of any kind.

    As scikit-learn's conventions require, an unidentified model or singular correlations give
    a `FitWarning` here where the function raises an error.
    """

    correlation, missing = "pearson", "pairwise"  # for estimators that were saved without them

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "auto",
        rotation: str | Criterion | None = "varimax",
        scores: str = "regression",
        correlation: str = "auto",
        missing: str = "pairwise",
        oblique: bool | TableLike | None = None,
        normalize: bool | str | TableLike | None = None,
        rotation_options: Options | None = None,
        na_values: Codes | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.method, self.rotation = n_components, method, rotation
        self.scores, self.correlation, self.missing = scores, correlation, missing
        self.oblique, self.normalize, self.rotation_options = oblique, normalize, rotation_options
        self.na_values, self.n_jobs = na_values, n_jobs

    def _analyse(self, data: Any, options: dict[str, Any]) -> Any:
        model = data, self.n_components, self.method, self.rotation, options
        source = {name: getattr(self, name) for name in ("correlation", "missing", "na_values")}
        result = checked(fit_factors(*model, **source, strict=False))
        warn_of_heywood_cases(result)
        self.uniquenesses_ = np.asarray(result.uniquenesses)
        look_up("kind of scores", self.scores, scoring.METHODS)
        return result

    def _scores(self, data: np.ndarray) -> np.ndarray:
        return self.result_.scores(data, self.scores)
