"""Principal components, rotated in either of Park's two ways."""

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import scipy

from jaxrot.analysis import gaps
from jaxrot.analysis.correlations import matrices, moments
from jaxrot.analysis.correlations.answers import Codes, by_column
from jaxrot.analysis.correlations.moments import Centred
from jaxrot.analysis.fitted import (
    Fitted,
    checked,
    rotate_columns,
    rotation_options,
    target_names,
    with_signs,
)
from jaxrot.analysis.repeating import Refit
from jaxrot.annotations import HostTable, Numbers, TableLike
from jaxrot.criteria.catalogue import Criterion
from jaxrot.labels import counting_axis, factor_axis, labelled, labelled_like, labels_of
from jaxrot.names import look_up
from jaxrot.rotation import report
from jaxrot.rotation.arguments import whole_number
from jaxrot.rotation.check import ignores_order
from jaxrot.rotation.options import Options
from jaxrot.runtime import threads
from jaxrot.status import Status
from jaxrot.tuning import MOST_WHOLE_SPECTRUM, ONE_THREAD_SPECTRA


@dataclass(frozen=True, eq=False, repr=False)
class Components(Fitted):
    """Principal components. `scores(data) @ loadings.T` approximates the centred data.

    Attributes:
        eigenvalues: The variances of the components before rotation.
        total_variance: Of all variables.
        score_covariance: Of the scores; `phi` is its correlation matrix.
        on: `"loadings"` or `"directions"`.
        groups: The columns that were rotated together.
    """

    eigenvalues: np.ndarray
    total_variance: Numbers
    score_covariance: HostTable
    on: str
    groups: tuple[tuple[int, ...], ...]
    standardized: bool

    @property
    def structure(self) -> HostTable:
        """The covariances of variables and scores."""
        return self._times(self.score_covariance)

    @property
    def variance_ratio(self) -> HostTable:
        """Each component's share of the total variance."""
        return labelled_like(
            np.asarray(self.variance) / np.expand_dims(self.total_variance, -1), self.variance
        )

    def scores(self, data: TableLike) -> HostTable:
        """For the fitted or for new rows; gaps are filled as probabilistic PCA expects them."""
        mean, scale = (np.asarray(each)[..., None, :] for each in (self.mean, self.scale))
        spare = max(self.loadings.shape[-2] - self.loadings.shape[-1], 1)
        left = (self.total_variance - self.eigenvalues.sum(axis=-1)) / spare
        noise = np.maximum(left, 1e-9 * self.eigenvalues[..., -1])[..., None]
        with np.errstate(all="ignore"):  # a failed member of a batch has no scores
            shares = np.maximum(self.eigenvalues - noise, 0)
            shares /= self.eigenvalues if self.on == "loadings" else 1
            loadings = np.asarray(self.unrotated) * np.sqrt(shares)[..., None, :]
            whole = gaps.filled((self._answers(data) - mean) / scale, loadings, noise, 1)
            return self._as_scores(whole @ self.score_weights, data)

    @property
    def score_weights(self) -> np.ndarray:
        """What the centred and scaled data are multiplied by."""
        unrotated = np.asarray(self.unrotated)
        with np.errstate(invalid="ignore"):
            dual = unrotated.conj() / (np.abs(unrotated) ** 2).sum(axis=-2, keepdims=True)
            return dual @ np.linalg.inv(self.rotation).mT

    def reconstruct(self, scores: TableLike) -> HostTable:
        """The data, in its own units, that these scores stand for."""
        values = moments.in_variable_order(
            scores, labels_of(self.loadings).columns, self.loadings.shape[-1]
        )
        scale, mean = (np.asarray(each)[..., None, :] for each in (self.scale, self.mean))
        restored = values @ np.asarray(self.loadings).mT * scale + mean
        rows, variables = labels_of(scores).rows, labels_of(self.loadings).rows
        return labelled(restored, rows, variables or counting_axis(rows, restored.shape[-1]))

    def blocks(self) -> Iterator[Any]:
        source = "correlations" if self.standardized else "covariances"
        yield from self._head(f"Principal components of the {source}, as {self.on}")
        if not np.ndim(self.status):
            yield from report.factor_tables(self, self.total_variance)


def pca(
    data: TableLike,
    n_components: int,
    *,
    standardize: bool = False,
    rotation: str | Criterion | None = None,
    on: str = "loadings",
    subset: str | slice | Iterable[int] | Iterable[Iterable[int]] | None = None,
    missing: str = "pairwise",
    na_values: Codes | None = None,
    **options: Unpack[Options],
) -> Components:
    """Find principal components, and rotate them if asked.

    Args:
        data: Rows by variables, real or complex, or a stack of such tables.
        n_components: How many to keep.
        standardize: Analyse correlations rather than covariances.
        rotation: A criterion, as for `rotate`.
        on: `"loadings"` rotates the directions times their standard deviations, so that scores
            stay uncorrelated. `"directions"` rotates the unit vectors, which stay orthonormal.
        subset: The components to rotate, counted from 0; a list of such groups; or `"auto"` for
            each run of eigenvalues that do not differ significantly (Jolliffe 1989).
        missing: `"pairwise"`, or `"complete"` to use complete rows only.
        na_values: Codes for missing values, as for `factor_analysis`.
        **options: Passed to `rotate`, such as `oblique`, `normalize` and `basis`.

    >>> data = np.random.default_rng(0).normal(size=(50, 6))
    >>> pca(data, 2, rotation="varimax").scores(data).shape
    (50, 2)
    """
    with threads.limited(options.get("n_jobs")):
        centred = moments.screened(data, missing, na_values, hastily=True)
        fit = _fit(centred, n_components, standardize, rotation, on, subset, na_values, {**options})
    return checked(fit if subset is not None else target_names(fit, rotation, options))


def _fit(
    centred: Centred,
    n_components: int,
    standardize: bool,
    rotation: Any,
    on: str,
    subset: Any,
    na_values: Any,
    options: dict[str, Any],
) -> Components:
    count = whole_number(n_components, "n_components", 1)
    on = look_up("choice for on", on, {"loadings": "loadings", "directions": "directions"})
    na_values = by_column(na_values, centred.variables, centred.raw.shape[-1])
    (criterion, options), kept = rotation_options(pca, rotation, options, centred.variables)
    if criterion is None and subset is not None:
        raise ValueError("subset has no effect without a rotation; name a criterion too")
    scale = centred.deviation if standardize else np.ones_like(centred.deviation)
    eigenvalues, directions, valid = _principal_axes(centred, standardize, count)

    roots = np.sqrt(eigenvalues)[..., None, :]
    unrotated = with_signs(directions) * (roots if on == "loadings" else 1)
    groups = () if criterion is None else _groups(subset, eigenvalues, centred.sample.n_obs)
    turn = np.zeros((*valid.shape, count, count), unrotated.dtype) + np.eye(count)
    status, rotations = np.where(valid, Status.CONVERGED, Status.INVALID_INPUT), []
    variances = eigenvalues if on == "directions" else np.ones_like(eigenvalues)
    for group in map(list, groups):
        rotations.append(rotate_columns(unrotated, criterion, options, group))
        block = np.asarray(rotations[-1].rotation)
        sortable = on == "directions" and not rotations[-1].method.masked
        if sortable and ignores_order(criterion, unrotated[..., group], options):
            # Directions all have unit length, so it is their scores' variances that rank them.
            spread = np.diagonal(_covariance(block, variances[..., group]), axis1=-2, axis2=-1)
            block = np.take_along_axis(
                block, np.argsort(-spread.real, kind="stable")[..., None, :], -1
            )
        turn[..., np.array(group)[:, None], group] = block
        status = np.maximum(status, rotations[-1].status)

    covariance = _covariance(turn, variances)
    deviations = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1).real)[..., None]
    variables = centred.variables
    factors = factor_axis(variables, count)
    with np.errstate(invalid="ignore"):
        total = ((centred.deviation / scale) ** 2).sum(axis=-1)
    return Components(
        loadings=labelled(unrotated @ turn, variables),
        phi=labelled(covariance / (deviations * deviations.mT), factors),
        unrotated=labelled(unrotated, variables),
        rotation=labelled(turn, factors),
        rotations=tuple(rotations),
        status=status[()],
        mean=labelled(centred.mean, variables),
        scale=labelled(scale, variables),
        sample=centred.sample,
        refit=Refit(
            pca,
            n_components=count,
            standardize=standardize,
            rotation=kept.criterion,
            on=on,
            subset=None if criterion is None else groups,
            missing=centred.sample.policy,
            na_values=na_values,
            **kept.options,
        ),
        na_values=na_values,
        eigenvalues=eigenvalues,
        total_variance=total,
        score_covariance=labelled(covariance, factors),
        on=on,
        groups=groups,
        standardized=bool(standardize),
    )


def _covariance(rotation: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Of the rotated scores, given the variances of the unrotated ones."""
    inverse = np.linalg.inv(rotation)
    return (inverse * variances[..., None, :]) @ inverse.conj().mT


def _principal_axes(
    centred: Centred, standardize: bool, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors, from the smaller of the two cross-product matrices."""
    rows, columns = centred.table.shape[-2:]
    if count > min(rows - 1, columns):
        raise ValueError(f"{rows} rows of {columns} variables have no {count} components")
    matrix, root = matrices.cross_products(centred, standardize)
    valid, size = centred.valid & np.isfinite(matrix).all(axis=(-2, -1)), matrix.shape[-1]
    matrix = np.where(valid[..., None, None], matrix, 0)
    # More threads gain nothing here, and would go on spinning through the work that follows.
    with threads.limited(1 if size in ONE_THREAD_SPECTRA else None):
        if matrix.ndim == 2 and size > MOST_WHOLE_SPECTRUM:
            leading = size - count, size - 1
            eigenvalues, vectors = scipy.linalg.eigh(matrix, subset_by_index=leading)
        else:
            eigenvalues, vectors = np.linalg.eigh(matrix)
    eigenvalues, vectors = eigenvalues[..., : -count - 1 : -1], vectors[..., : -count - 1 : -1]
    rank = (eigenvalues > 1e-13 * eigenvalues[..., :1]).sum(axis=-1)
    if matrix.ndim == 2 and rank < count:
        raise ValueError(
            f"the data vary in only {rank} directions, so there are no {count} components; "
            "if the variables' units differ widely, standardize them"
        )
    valid = valid & (rank == count)
    vectors = np.where(valid[..., None, None], vectors, np.nan)
    if root is not None:
        vectors = root.mT @ vectors
        vectors /= np.linalg.norm(vectors, axis=-2, keepdims=True)
    return np.where(valid[..., None], eigenvalues, np.nan), vectors, valid


def _groups(subset: Any, eigenvalues: np.ndarray, n_obs: Any) -> tuple[tuple[int, ...], ...]:
    count = eigenvalues.shape[-1]
    if subset is None:
        return (tuple(range(count)),)
    if isinstance(subset, str):
        look_up("subset", subset, {"auto": None})
        if eigenvalues.ndim > 1:
            raise ValueError(
                "subset='auto' could group each table differently; name the groups for a batch"
            )
        # The log of a ratio of sample eigenvalues has standard error 2 / sqrt(n) (Anderson 1963).
        gaps = np.flatnonzero(-np.diff(np.log(eigenvalues)) > 1.96 * 2 / np.sqrt(n_obs))
        return tuple(
            tuple(run.tolist()) for run in np.split(np.arange(count), gaps + 1) if len(run) > 1
        )
    listed = list(range(count)[subset] if isinstance(subset, slice) else subset)
    nested: list[Any] = [listed] if listed and isinstance(listed[0], numbers.Real) else listed
    groups = tuple(
        tuple(sorted(whole_number(each, "each component of subset", 0) for each in group))
        for group in nested
    )
    members = [each for group in groups for each in group]
    if not all(groups) or len(set(members)) < len(members) or max(members, default=0) >= count:
        raise ValueError(
            f"subset must name different components from 0 to {count - 1}, not {subset}"
        )
    return groups
