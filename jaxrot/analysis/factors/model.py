"""Exploratory factor analysis."""

import warnings
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from jaxrot.analysis.correlations import matrices
from jaxrot.analysis.correlations.answers import Codes, by_column
from jaxrot.analysis.correlations.evidence import Evidence, gather
from jaxrot.analysis.factors.count import FactorCount, count_from
from jaxrot.analysis.factors.extraction import Extraction, extract
from jaxrot.analysis.factors.full_information import fit_incomplete
from jaxrot.analysis.factors.goodness import most_factors
from jaxrot.analysis.factors.result import TITLES
from jaxrot.analysis.factors.result import FactorAnalysis as FactorAnalysis  # pickles look here
from jaxrot.analysis.factors.sampling import Sampling
from jaxrot.analysis.factors.tangent import implied
from jaxrot.analysis.fitted import (
    checked,
    extremes_of,
    rotate_columns,
    rotation_options,
    target_names,
    with_signs,
)
from jaxrot.analysis.repeating import Refit
from jaxrot.analysis.units import Units
from jaxrot.annotations import TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.labels import factor_axis, labelled, words_of
from jaxrot.names import look_up
from jaxrot.rotation import arrays
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.options import Options, require_known
from jaxrot.runtime import threads
from jaxrot.status import FitWarning, Status

_METHODS = {name: name for name in ("auto", *TITLES)} | {
    "uls": "minres",
    "paf": "pa",
    "principal": "pa",
    "principal_axes": "pa",
}


def factor_analysis(
    data: TableLike | None = None,
    n_factors: int | None = None,
    *,
    method: str = "auto",
    rotation: str | Criterion | None = "varimax",
    corr: TableLike | None = None,
    n_obs: float | TableLike | None = None,
    correlation: str = "auto",
    missing: str = "pairwise",
    na_values: Codes | None = None,
    standardize: bool = True,
    robust: bool = False,
    **options: Unpack[Options],
) -> FactorAnalysis:
    """Fit the common factor model, and rotate the factors.

    Args:
        data: Rows by variables, or a stack of such tables.
        n_factors: How many. By default as many as `count_factors` finds.
        method: `"ml"` (maximum likelihood), `"minres"` (minimum residual) or `"pa"` (principal
            axes iterated to the end, which is the same solution as `"minres"`). By default `"ml"`,
            but `"minres"` for polychoric correlations, and for pairwise ones that are indefinite.
        rotation: A criterion, as for `rotate`, or None.
        corr: A correlation or covariance matrix, or a stack of them, in place of data.
        n_obs: The sample size behind `corr`, for tests of fit and standard errors.
        correlation: `"pearson"`, or `"polychoric"` for the items with up to 11 different answers.
            By default polychoric if no item has more than four.
        missing: `"pairwise"`, `"complete"` to use complete rows only, or `"fiml"` for
            full-information maximum likelihood.
        na_values: Codes for missing values, or a mapping from columns to their codes. An empty
            list says that there are none, whatever a value looks like.
        standardize: False gives loadings in the variables' own units, and rotates those.
        robust: Scale the test of fit for non-normal data, as is always done with pairwise deletion
            and with ordinal items.
        **options: Passed to `rotate`, such as `oblique` and `normalize`.

    Warns:
        FitWarning: For Heywood cases, and for least squares on indefinite Pearson correlations.

    >>> corr = [[1, 0.48, 0.42], [0.48, 1, 0.56], [0.42, 0.56, 1]]
    >>> factor_analysis(corr=corr, n_factors=1).loadings.round(3).ravel().tolist()
    [0.6, 0.8, 0.7]
    """
    source = {"corr": corr, "n_obs": n_obs, "correlation": correlation, "missing": missing}
    model = {"na_values": na_values, "standardize": standardize, "robust": robust}
    with threads.limited(options.get("n_jobs")):
        result = fit_factors(data, n_factors, method, rotation, {**options}, **source, **model)  # type: ignore[arg-type]
    warn_of_heywood_cases(result)
    return checked(result)


def fit_factors(
    data: Any,
    n_factors: Any = None,
    method: str = "auto",
    rotation: Any = None,
    options: dict[str, Any] | None = None,
    *,
    corr: Any = None,
    n_obs: Any = None,
    correlation: str = "pearson",
    missing: str = "pairwise",
    na_values: Any = None,
    standardize: bool = True,
    robust: bool = False,
    strict: bool = True,
) -> FactorAnalysis:
    """Unless `strict`, a model that cannot be trusted is fitted all the same, with a warning."""
    method = look_up("method", method, _METHODS)
    correlation = "pearson" if correlation == "auto" and not standardize else correlation
    evidence = gather(data, corr, n_obs, correlation, missing, na_values)
    matrix, variables, centred = evidence.matrix, evidence.variables, evidence.centred
    _require_compatible(evidence, method, standardize, robust)
    given = options or {}
    require_known(factor_analysis, given)
    if n_factors is None and (target := arrays.target_of(rotation, given)) is not None:
        n_factors = np.shape(target)[-1]
    counted = _counted(evidence, strict) if n_factors is None else None
    count = max(counted.n_factors, 1) if counted else whole_number(n_factors, "n_factors", 1)
    _require_identified(matrix.shape[-1], count, strict)

    method, found, valid = _extracted(evidence, count, method, strict)
    incomplete = fit_incomplete(evidence, found, valid) if evidence.full_information else None
    found = found._replace(
        loadings=np.where(valid[..., None, None], with_signs(found.loadings), np.nan),
        uniquenesses=np.where(valid[..., None], found.uniquenesses, np.nan),
    )
    if evidence.full_information:
        model = implied(found.loadings, found.uniquenesses)
        evidence = replace(evidence, matrix=(matrix := np.where(evidence.unseen, model, matrix)))
    deviation = (incomplete or evidence).deviation
    units, scale = (1 + 0 * deviation, deviation)[:: 1 if standardize else -1]
    unrotated = found.loadings * units[..., None]
    scales = None if standardize else Units(deviation, 1.0, unrotated)
    (criterion, options), kept = rotation_options(
        factor_analysis, rotation, given, variables, scales
    )
    status = np.where(found.converged, Status.CONVERGED, Status.NOT_EXTRACTED)
    status = np.where(valid, status, Status.INVALID_INPUT)
    turn = phi = np.zeros((*valid.shape, count, count)) + np.eye(count)
    rotations: tuple[Any, ...] = ()
    if criterion is not None:
        rotations = (rotate_columns(unrotated, criterion, options, scales),)
        turn, phi = np.asarray(rotations[0].rotation), np.asarray(rotations[0].phi)
        status = np.maximum(status, rotations[0].status)

    factors, sample = factor_axis(variables, count), centred.sample if centred else None
    if sample and incomplete:
        sample = sample._replace(n_obs=evidence.n_obs, policy="fiml")
    na_values = by_column(na_values, variables, matrix.shape[-1])
    result = FactorAnalysis(
        loadings=labelled(unrotated @ turn, variables),
        phi=labelled(phi, factors),
        unrotated=labelled(unrotated, variables),
        rotation=labelled(turn, factors),
        rotations=rotations,
        status=status[()],
        mean=labelled((incomplete or centred).mean, variables) if centred else None,
        scale=labelled(scale, variables) if centred else None,
        sample=sample,
        refit=Refit(
            fit_factors,
            n_factors=count,
            method=method,
            rotation=kept.criterion,
            options=kept.options,
            correlation=evidence.kind,
            missing=missing,
            na_values=na_values,
            standardize=standardize,
            robust=robust,
            strict=strict,
        ),
        na_values=na_values,
        words=words_of(data),
        extremes=extremes_of(centred and centred.raw),
        uniquenesses=labelled(found.uniquenesses * units**2, variables),
        correlations=labelled(matrix, variables, variables),
        n_obs=evidence.n_obs,
        method=method,
        sampling=Sampling(evidence, found, method == "ml", standardize, robust, incomplete),
        count=counted,
    )
    return target_names(result, rotation, given)


def _require_compatible(evidence: Evidence, method: str, standardize: bool, robust: bool) -> None:
    if np.iscomplexobj(evidence.matrix):
        raise TypeError("factor analysis needs real data; pca takes complex data")
    if evidence.full_information and (method not in ("auto", "ml") or robust):
        raise ValueError("missing='fiml' needs method='ml', and has no robust test")
    if evidence.categories and not standardize:
        raise ValueError("polychoric correlations have no units; leave standardize as it is")
    if robust and evidence.centred is None:
        raise ValueError("a robust test needs raw data, not corr")


def _counted(evidence: Evidence, strict: bool) -> FactorCount:
    if evidence.matrix.ndim > 2 or evidence.n_obs is None:
        raise ValueError("give n_factors; it is chosen only for one table, or for corr with n_obs")
    counted = count_from(evidence)
    if not counted.n_factors:
        message = "no factor stands out from chance; "
        if strict:
            raise ValueError(message + "give n_factors (-n) to extract some all the same")
        warnings.warn(message + "one was fitted all the same", FitWarning, stacklevel=5)
    return replace(counted, evidence=None)


def _extracted(
    evidence: Evidence, count: int, method: str, strict: bool
) -> tuple[str, Extraction, np.ndarray]:
    """The method that was used, its result, and which members of a batch have one."""
    matrix, size = evidence.matrix, evidence.matrix.shape[-1]
    finite = np.isfinite(matrix).all(axis=(-2, -1))
    safe = np.where(finite[..., None, None], matrix, np.eye(size))
    if evidence.categories and method == "ml":
        safe = matrices.smoothed(safe)
    definite = finite & matrices.is_definite(safe)
    if evidence.categories:
        method = "minres" if method == "auto" else method
        _warn_of_redundancy(evidence, strict)
    elif matrix.ndim == 2 and not definite:
        excused = method in ("minres", "pa") or method == "auto" and evidence.is_pieced
        _complain_of_indefinite(evidence, refuse=strict and not excused)
        method = "pa" if method == "pa" else "minres"
    method = "ml" if method == "auto" else method
    valid = definite if method == "ml" else finite
    safe = np.where(valid[..., None, None], safe, np.eye(size))
    flat = extract(safe.reshape(-1, size, size), count, likelihood=method == "ml")
    return method, Extraction(*(each.reshape(valid.shape + each.shape[1:]) for each in flat)), valid


def _require_identified(size: int, count: int, strict: bool) -> None:
    if count > (most := most_factors(size)):
        message = f"{count} factors are not identified: {size} variables determine at most {most}"
        if strict or count > size:
            raise ValueError(message)
        warnings.warn(message, FitWarning, stacklevel=4)


def _warn_of_redundancy(evidence: Evidence, strict: bool) -> None:
    """Polychorics are often indefinite, which therefore tells nothing. Pearson's do."""
    assert evidence.centred is not None
    if evidence.matrix.ndim == 2 and not evidence.centred.pairwise:
        plain = replace(evidence, matrix=evidence.centred.correlations(), categories=None)
        if strict and not matrices.is_definite(plain.matrix):
            message = matrices.why_indefinite(plain.matrix, plain.variables, plain.n_obs)
            warnings.warn(message, FitWarning, stacklevel=5)


def _complain_of_indefinite(evidence: Evidence, refuse: bool) -> None:
    message = matrices.why_indefinite(evidence.matrix, evidence.variables, evidence.n_obs)
    if refuse:
        raise ValueError(f"{message}; use fewer variables, or method='minres'")
    untested = "" if evidence.is_pieced else ", without tests of fit"
    warnings.warn(f"{message}; it was fitted by least squares{untested}", FitWarning, stacklevel=5)


def warn_of_heywood_cases(result: FactorAnalysis) -> None:
    if np.any(result.heywood):
        warnings.warn(result.heywood_message, FitWarning, stacklevel=3)
