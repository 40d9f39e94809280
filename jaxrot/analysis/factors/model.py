"""Exploratory factor analysis."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.factors.extraction import LEAST_UNIQUENESS, extract, heywood_cases
from jaxrot.analysis.factors.goodness import Fit, degrees_of_freedom, goodness
from jaxrot.analysis.fitted import Fitted, checked, rotate_columns, rotation_options, with_signs
from jaxrot.analysis.repeating import Refit
from jaxrot.analysis.uncertainty.delta import delta_method
from jaxrot.analysis.uncertainty.intervals import Uncertainty
from jaxrot.annotations import HostTable, Numbers, TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.labels import factor_axis, labelled, labelled_like, labels_of, listed
from jaxrot.names import look_up
from jaxrot.rotation import report
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.options import Options
from jaxrot.runtime import threads
from jaxrot.status import FitWarning, Status

_TITLES = {"ml": "maximum likelihood", "minres": "minimum residual", "pa": "principal axes"}
_METHODS = {name: name for name in _TITLES} | {
    "uls": "minres",
    "paf": "pa",
    "principal": "pa",
    "principal_axes": "pa",
}


@dataclass(frozen=True, eq=False, repr=False)
class FactorAnalysis(Fitted):
    """Common factors of standardised variables.

    Attributes:
        uniquenesses: The variance of each variable that is its own, at least 0.005.
        correlations: The matrix that was analysed.
        fit: The likelihood-ratio test and the fit indices.
        n_obs: The sample size behind them.
        method: `"ml"`, `"minres"` or `"pa"`.
    """

    uniquenesses: HostTable
    correlations: HostTable
    fit: Fit
    n_obs: Numbers | None
    method: str

    @property
    def residuals(self) -> HostTable:
        """The correlations less those that the model implies."""
        return self.correlations - _implied(
            np.asarray(self.unrotated), np.asarray(self.uniquenesses)
        )

    @property
    def heywood(self) -> HostTable:
        """Which variables have a uniqueness at its lower limit."""
        return labelled_like(heywood_cases(np.asarray(self.uniquenesses)), self.uniquenesses)

    def scores(self, data: TableLike, method: str = "regression") -> HostTable:
        """Thurstone's `"regression"` or `"bartlett"` scores; NaN for a row with a missing value.

        After a fit to a correlation matrix, the data are standardised by their own moments.
        """
        return self._project(data, self.score_weights(method))

    def score_weights(self, method: str = "regression") -> np.ndarray:
        """What the standardised data are multiplied by."""
        loadings = np.asarray(self.loadings)
        if look_up("kind of scores", method, {"regression": True, "bartlett": False}):
            return _pseudo_inverse(np.asarray(self.correlations)) @ np.asarray(self.structure)
        weighted = loadings / np.asarray(self.uniquenesses)[..., None]
        return weighted @ _pseudo_inverse(loadings.mT @ weighted)

    def standard_errors(self, level: float = 0.95) -> Uncertainty:
        """By the delta method, for maximum likelihood, normal data and any smooth criterion."""
        if self.method != "ml" or self.n_obs is None:
            raise ValueError(
                "analytic standard errors need method='ml' and, with corr, n_obs; or use bootstrap"
            )
        with self._threads(None):
            return delta_method(self, level)

    def blocks(self) -> Iterator[Any]:
        yield from self._head(f"Factor analysis by {_TITLES[self.method]}")
        if np.any(self.heywood):
            yield _heywood_message(self)
        if not np.ndim(self.status):
            yield str(self.fit)
            yield from report.factor_tables(self, len(self.loadings), uniqueness=self.uniquenesses)


def factor_analysis(
    data: TableLike | None = None,
    n_factors: int | None = None,
    *,
    method: str = "ml",
    rotation: str | Criterion | None = "varimax",
    corr: TableLike | None = None,
    n_obs: float | TableLike | None = None,
    missing: str = "pairwise",
    **options: Unpack[Options],
) -> FactorAnalysis:
    """Fit the common factor model to standardised variables, and rotate the factors.

    Args:
        data: Rows by variables, or a stack of such tables.
        n_factors: How many; `parallel_analysis` suggests a number.
        method: `"ml"` (maximum likelihood), `"minres"` (minimum residual) or `"pa"` (principal
            axes iterated to the end, which is the same solution as `"minres"`).
        rotation: A criterion, as for `rotate`, or None.
        corr: A correlation or covariance matrix, or a stack of them, in place of data.
        n_obs: The sample size behind `corr`, for tests of fit and standard errors.
        missing: `"pairwise"`, or `"complete"` to use complete rows only.
        **options: Passed to `rotate`, such as `oblique` and `normalize`.

    Warns:
        FitWarning: For Heywood cases, and for least squares on an indefinite matrix.

    >>> corr = [[1, 0.48, 0.42], [0.48, 1, 0.56], [0.42, 0.56, 1]]
    >>> factor_analysis(corr=corr, n_factors=1).loadings.round(3).ravel().tolist()
    [0.6, 0.8, 0.7]
    """
    with threads.limited(options.get("n_jobs")):
        result = fit_factors(data, n_factors, method, rotation, corr, n_obs, missing, {**options})
    warn_of_heywood_cases(result)
    return checked(result)


def fit_factors(
    data: Any,
    n_factors: Any = None,
    method: str = "ml",
    rotation: Any = None,
    corr: Any = None,
    n_obs: Any = None,
    missing: str = "pairwise",
    options: dict[str, Any] | None = None,
    strict: bool = True,
) -> FactorAnalysis:
    """Unless `strict`, a model that cannot be trusted is fitted all the same, with a warning."""
    count, method = whole_number(n_factors, "n_factors", 1), look_up("method", method, _METHODS)
    matrix, variables, n_obs, centred = matrices.data_or_correlations(data, corr, n_obs, missing)
    if np.iscomplexobj(matrix):
        raise TypeError("factor analysis needs real data; pca takes complex data")
    (criterion, options), kept = rotation_options(
        factor_analysis, rotation, options or {}, variables
    )
    batch, size = matrix.shape[:-2], matrix.shape[-1]
    _require_identified(size, count, strict)

    finite = np.isfinite(matrix).all(axis=(-2, -1))
    safe = np.where(finite[..., None, None], matrix, np.eye(size))
    definite = finite & _is_definite(safe)
    if not batch and not definite:
        _complain_of_indefinite(matrix, variables, refuse=strict and method == "ml")
        method = "minres" if method == "ml" else method
    valid = definite if method == "ml" else finite
    safe = np.where(valid[..., None, None], safe, np.eye(size))
    flat = extract(safe.reshape(-1, size, size), count, likelihood=method == "ml")
    loadings, uniquenesses, _, converged = (each.reshape(batch + each.shape[1:]) for each in flat)
    fit = goodness(
        np.where(valid[..., None, None], safe, np.nan),
        loadings,
        uniquenesses,
        n_obs,
        definite,
    )

    unrotated = np.where(valid[..., None, None], with_signs(loadings), np.nan)
    status = np.where(
        valid, np.where(converged, Status.CONVERGED, Status.NOT_EXTRACTED), Status.INVALID_INPUT
    )
    turn = phi = np.zeros((*batch, count, count)) + np.eye(count)
    rotations: tuple[Any, ...] = ()
    if criterion is not None:
        rotations = (rotate_columns(unrotated, criterion, options),)
        turn, phi = np.asarray(rotations[0].rotation), np.asarray(rotations[0].phi)
        status = np.maximum(status, rotations[0].status)
    factors = factor_axis(variables, count)
    return FactorAnalysis(
        loadings=labelled(unrotated @ turn, variables),
        phi=labelled(phi, factors),
        unrotated=labelled(unrotated, variables),
        rotation=labelled(turn, factors),
        rotations=rotations,
        status=status[()],
        mean=None if centred is None else labelled(centred.mean, variables),
        scale=None if centred is None else labelled(centred.deviation, variables),
        sample=None if centred is None else centred.sample,
        refit=Refit(
            fit_factors,
            n_factors=count,
            method=method,
            rotation=kept.criterion,
            missing=missing,
            options=kept.options,
            strict=strict,
        ),
        uniquenesses=labelled(np.where(valid[..., None], uniquenesses, np.nan), variables),
        correlations=labelled(matrix, variables, variables),
        fit=fit,
        n_obs=n_obs,
        method=method,
    )


def _implied(loadings: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
    return loadings @ loadings.mT + uniquenesses[..., None] * np.eye(uniquenesses.shape[-1])


def _pseudo_inverse(matrices: np.ndarray) -> np.ndarray:
    """NaN stays in the product that follows, but would stop LAPACK."""
    return np.linalg.pinv(np.nan_to_num(matrices), rtol=1e-12, hermitian=True)


def _is_definite(matrices: np.ndarray) -> np.ndarray:
    shifted = matrices - 1e-10 * np.eye(matrices.shape[-1])
    try:
        np.linalg.cholesky(shifted)  # far quicker than eigenvalues, but it speaks for all at once
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(shifted)[..., 0] > 0
    return np.full(matrices.shape[:-2], True)


def _require_identified(size: int, count: int, strict: bool) -> None:
    most = sum(degrees_of_freedom(size, factors) >= 0 for factors in range(1, size))
    if count > most:
        message = f"{count} factors are not identified: {size} variables determine at most {most}"
        if strict or count > size:
            raise ValueError(message)
        warnings.warn(message, FitWarning, stacklevel=4)


def _complain_of_indefinite(matrix: np.ndarray, variables: Any, refuse: bool) -> None:
    values, vectors = np.linalg.eigh(matrix)
    weights = np.abs(vectors[:, 0])
    involved = np.argsort(-weights, kind="stable")[: np.sum(weights > 0.3 * weights.max())]
    message = (
        f"the correlation matrix is not positive definite (least eigenvalue {values[0]:.2g}), "
        f"chiefly through {listed(variables, involved)}"
    )
    if refuse:
        raise ValueError(
            f"{message}; drop a redundant variable, use complete rows, or use method='minres'"
        )
    warnings.warn(
        f"{message}; it was fitted by least squares, without tests of fit", FitWarning, stacklevel=4
    )


def warn_of_heywood_cases(result: FactorAnalysis) -> None:
    if np.any(result.heywood):
        warnings.warn(_heywood_message(result), FitWarning, stacklevel=3)


def _heywood_message(result: FactorAnalysis) -> str:
    cases = np.asarray(result.heywood)
    where = (
        f"for {listed(labels_of(result.loadings).rows, np.flatnonzero(cases))}"
        if cases.ndim == 1
        else f"in {cases.any(axis=-1).sum()} of {cases[..., 0].size} fits"
    )
    return (
        f"Heywood case {where}: a uniqueness is held at {LEAST_UNIQUENESS}; "
        "there may be too many factors or too few rows"
    )
