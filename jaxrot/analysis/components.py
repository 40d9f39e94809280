"""Principal components, rotated in either of Park's two ways."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from jaxrot.analysis.component_result import Components as Components  # pickles look here
from jaxrot.analysis.correlations.answers import Codes, by_column
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.decomposition import sources, subsets
from jaxrot.analysis.decomposition.hilbert import decay_of
from jaxrot.analysis.decomposition.spectrum import Spectrum, Wanted, of_matrix, of_table, usable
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
from jaxrot.labels.grids import Dimensions, Grid
from jaxrot.labels.view import View
from jaxrot.names import look_up
from jaxrot.rotation.arguments import flag, whole_number
from jaxrot.rotation.check import ignores_order
from jaxrot.rotation.options import Options
from jaxrot.runtime import threads
from jaxrot.status import Status


def pca(
    data: TableLike | None = None,
    n_components: int | None = None,
    *,
    standardize: bool = False,
    center: bool = True,
    weights: str | TableLike | None = None,
    hilbert: bool | float | str = False,
    rotation: str | Criterion | None = None,
    on: str = "loadings",
    subset: str | slice | Iterable[int] | Iterable[Iterable[int]] | None = None,
    dim: Dimensions | None = None,
    batch: Dimensions | None = None,
    corr: TableLike | None = None,
    n_obs: float | None = None,
    missing: str = "pairwise",
    na_values: Codes | None = None,
    **options: Unpack[Options],
) -> Components:
    """Find principal components, and rotate them if asked.

    Args:
        data: Rows by variables, real or complex, or a stack of such tables; a sparse matrix, a
            dask array, or a DataArray. A variable without values is masked, and NaN in the results.
        n_components: How many to keep.
        standardize: Analyse correlations rather than covariances.
        center: Subtract the means.
        weights: What each variable is multiplied by, after any standardising. `"coslat"` is the
            root of the cosine of a DataArray's latitude.
        hilbert: Analyse the analytic signal along the rows. A number is the time, as a share of
            the series, in which its padding decays (0.2 for True); `"periodic"` pads nothing.
        rotation: A criterion, as for `rotate`.
        on: `"loadings"` rotates the directions times their standard deviations, so that scores
            stay uncorrelated. `"directions"` rotates the unit vectors, which stay orthonormal.
        subset: The components to rotate, counted from 0; a list of such groups; or `"auto"` for
            each run of eigenvalues that do not differ significantly.
        dim: The dimension of a DataArray that counts the observations, or several.
        batch: Those that count separate analyses. All others hold the variables.
        corr: A correlation or covariance matrix, or a stack of them, in place of data.
        n_obs: The sample size behind `corr`, for `subset="auto"`.
        missing: `"pairwise"`, or `"complete"` to use complete rows only.
        na_values: Codes for missing values, as for `factor_analysis`.
        **options: Passed to `rotate`, such as `oblique`, `normalize` and `basis`.

    >>> data = np.random.default_rng(0).normal(size=(50, 6))
    >>> pca(data, 2, rotation="varimax").scores(data).shape
    (50, 2)
    """
    count, decay = whole_number(n_components, "n_components", 1), decay_of(hilbert)
    on = look_up("choice for on", on, {"loadings": "loadings", "directions": "directions"})
    wanted = Wanted(count, isinstance(subset, str), bool(standardize), flag(center, "center"), 1.0)
    if (data is None) == (corr is None) or corr is None and n_obs is not None:
        raise TypeError(
            "give either data, or corr with any n_obs; with corr, name n_components too"
        )
    if corr is not None and (
        hilbert or not center or any(x is not None for x in (weights, dim, batch, na_values))
    ):
        raise ValueError(
            "weights, center, hilbert, dim, batch and na_values need raw data, not corr"
        )

    given: dict[str, Any] = {**options}
    layout, extremes = None, None
    with threads.limited(options.get("n_jobs")):
        if corr is not None:
            found = of_matrix(corr, wanted)
        elif isinstance(data, Centred):
            wanted = wanted._replace(weights=1.0 if weights is None else weights)
            found, na_values = (
                of_table(data, wanted),
                by_column(na_values, data.variables, data.raw.shape[-1]),
            )
        else:
            source = sources.opened(data, dim, batch, na_values, wanted, decay is not None)
            layout, na_values = source.layout, source.codes
            wanted = wanted._replace(weights=sources.weights_of(weights, layout))
            found = sources.decomposed(source, wanted, missing, decay)
            extremes = extremes_of(source.values)
            extremes = None if extremes is None else layout.narrowed(extremes)
            rotation, given = layout.plain(rotation), layout.plain(given)
        rows = n_obs if found.sample is None else found.sample.n_obs
        again = {"hilbert": hilbert, "missing": missing, "na_values": na_values}
        fit = _rotated(found, wanted, rotation, on, subset, rows, given, again)
    fit = replace(fit, words=words_of(data), extremes=extremes)
    fit = checked(fit if subset is not None else target_names(fit, rotation, options))
    if isinstance(layout, Grid) or layout is not None and not layout.kept.all():
        return cast(Components, View(fit, layout))
    return fit


def _rotated(
    found: Spectrum,
    wanted: Wanted,
    rotation: Any,
    on: str,
    subset: Any,
    n_obs: Any,
    options: dict[str, Any],
    again: dict[str, Any],
) -> Components:
    """`again` are the further arguments for a refit."""
    count, variables = wanted.components, found.variables
    valid = usable(found.eigenvalues[..., :count])
    blank = np.where(valid, 1, np.nan)[..., None]
    eigenvalues = found.eigenvalues[..., :count] * blank
    lengths = np.sqrt(eigenvalues) if on == "loadings" else blank
    unrotated = with_signs(found.directions[..., :count]) * lengths[..., None, :]
    with np.errstate(invalid="ignore"):
        spread = found.deviation / found.scale

    unrotated_only = rotation is None or isinstance(rotation, str) and rotation.lower() == "none"
    if unrotated_only and subset is not None:
        raise ValueError("subset has no effect without a rotation; name a criterion too")
    groups = () if unrotated_only else subsets.groups_of(subset, eigenvalues, n_obs)
    plain = on == "directions" or wanted.standardize and np.ndim(wanted.weights) == 0
    units = (
        None if plain or not groups else Units(spread, wanted.weights, unrotated[..., groups[0]])
    )
    (criterion, options), kept = rotation_options(pca, rotation, options, variables, units)
    turn = np.zeros((*valid.shape, count, count), unrotated.dtype) + np.eye(count)
    status, rotations = np.where(valid, Status.CONVERGED, Status.INVALID_INPUT), []
    variances = eigenvalues if on == "directions" else np.ones_like(eigenvalues)
    for group in map(list, groups):
        rotations.append(rotate_columns(unrotated, criterion, options, units, group))
        block = np.asarray(rotations[-1].rotation)
        sortable = on == "directions" and not rotations[-1].method.masked
        if sortable and ignores_order(criterion, unrotated[..., group], options):
            # Directions all have unit length, so it is their scores' variances that rank them.
            sizes = np.diagonal(_covariance(block, variances[..., group]), axis1=-2, axis2=-1)
            block = np.take_along_axis(
                block, np.argsort(-sizes.real, kind="stable")[..., None, :], -1
            )
        turn[..., np.array(group)[:, None], group] = block
        status = np.maximum(status, rotations[-1].status)

    covariance = _covariance(turn, variances)
    deviations = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1).real)[..., None]
    factors = factor_axis(variables, count)
    return Components(
        loadings=labelled(unrotated @ turn, variables),
        phi=labelled(covariance / (deviations * deviations.mT), factors),
        unrotated=labelled(unrotated, variables),
        rotation=labelled(turn, factors),
        rotations=tuple(rotations),
        status=status[()],
        mean=None if found.mean is None else labelled(found.mean, variables),
        scale=labelled(found.scale, variables),
        sample=found.sample,
        refit=Refit(
            pca,
            n_components=count,
            standardize=wanted.standardize,
            center=wanted.center,
            weights=wanted.weights if np.ndim(wanted.weights) else None,
            rotation=kept.criterion,
            on=on,
            subset=None if criterion is None else groups,
            **again,
            **kept.options,
        ),
        na_values=again["na_values"],
        eigenvalues=eigenvalues,
        total_variance=(spread**2).sum(axis=-1),
        score_covariance=labelled(covariance, factors),
        on=on,
        groups=groups,
        standardized=wanted.standardize,
        centered=wanted.center,
        split_tie=bool(subsets.ties(found.eigenvalues, n_obs)[count - 1 :].any())
        if wanted.spare
        else None,
        decay=decay_of(again["hilbert"]),
        unitless=found.mean is None and np.allclose(np.nan_to_num(found.deviation, nan=1), 1),
    )


def _covariance(rotation: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Of the rotated scores, given the variances of the unrotated ones."""
    inverse = np.linalg.inv(rotation)
    return (inverse * variances[..., None, :]) @ inverse.conj().mT
