"""What the results of `pca` and `factor_analysis` share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrot.analysis.correlations import matrices, moments
from jaxrot.analysis.repeating import Recipe, keep
from jaxrot.analysis.uncertainty.intervals import Uncertainty
from jaxrot.analysis.uncertainty.resampling import bootstrap, jackknife
from jaxrot.annotations import HostTable, Labelled, Numbers, TableLike
from jaxrot.labels import Axis, labelled, labels_of
from jaxrot.rotation import arrays, report
from jaxrot.rotation.factors import Factors
from jaxrot.rotation.front import quietly, rotate, warn_of_failures
from jaxrot.rotation.options import OPTIONS, Role, require_known, with_roles
from jaxrot.rotation.result import Rotation
from jaxrot.runtime import threads
from jaxrot.search.signs import turns

_leader: ContextVar["Fitted | None"] = ContextVar("leader", default=None)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Factors):
    """Every array has the batch's leading axes; a DataFrame of data gives labelled results.

    Attributes:
        loadings: `unrotated @ rotation`.
        phi: The correlations of the factors.
        unrotated: The loadings before rotation.
        rotation: m x m.
        rotations: The results of `rotate`: one for each group of columns that was rotated.
        status: A `Status` code, the worse of extraction's and rotation's.
        mean: Of each variable; None if there was no raw data.
        scale: What each variable is divided by.
        sample: The counts of rows and of missing values.
        refit: Repeats the analysis on a stack of data tables, with the criterion and the
            options as they were when the fit was made.
    """

    loadings: HostTable
    phi: HostTable
    unrotated: HostTable
    rotation: HostTable
    rotations: tuple[Rotation, ...]
    status: Numbers
    mean: HostTable | None
    scale: HostTable | None
    sample: moments.Sample | None
    refit: Callable[..., "Fitted"]

    @property
    def recipe(self) -> Recipe:
        """The criterion and the options that the fit keeps."""
        keywords = self.refit.keywords  # type: ignore[attr-defined]
        options = {name: keywords[name] for name in keywords.keys() & OPTIONS.keys()}
        return Recipe(keywords["rotation"], keywords.get("options", options))

    @property
    def converged(self) -> np.ndarray | np.bool_:
        return np.equal(self.status, 0)

    @property
    def message(self) -> str:
        return report.outcome(np.asarray(self.status), next(iter(self.rotations), None))

    @property
    def variables(self) -> Labelled | None:
        """The variables' names, if they have any."""
        axis = labels_of(self.loadings).rows
        return None if axis is None else axis.names

    def bootstrap(
        self,
        data: TableLike,
        replicates: int = 2000,
        *,
        level: float = 0.95,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Uncertainty:
        """Resample the rows of the fitted `data`, refit and align, for percentile intervals."""
        with self._threads(n_jobs):
            return bootstrap(self, self._own_data(data), replicates, level, seed, progress)

    def jackknife(
        self,
        data: TableLike,
        *,
        level: float = 0.95,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Uncertainty:
        """Leave out each row of the fitted `data` in turn, for normal intervals."""
        with self._threads(n_jobs):
            return jackknife(self, self._own_data(data), level, progress)

    def replicate(self, data: moments.Centred) -> "Fitted":
        """The analysis of a batch of resamples, without warnings."""
        # Another search could seat other factors in a mask, and so estimate another model.
        follows = any(each.method.masked for each in self.rotations)
        token = _leader.set(self if follows else None)
        try:
            with quietly():
                return self.refit(data)
        finally:
            _leader.reset(token)

    def _threads(self, n_jobs: int | None) -> AbstractContextManager[None]:
        return threads.limited(self.recipe.options.get("n_jobs") if n_jobs is None else n_jobs)

    def _own_data(self, data: Any) -> moments.Centred:
        if self.sample is None or np.ndim(self.status):
            raise ValueError("resampling needs a fit to one table of raw data")
        values = self._ordered(data)
        again = moments.centre(values, self.sample.policy)
        if (
            values.shape[:-1] != (self.sample.rows,)
            or (np.abs(again.mean - np.asarray(self.mean)) > 1e-8 * again.deviation).any()
        ):
            raise ValueError("resampling needs the data that were fitted")
        return again

    def _ordered(self, data: Any) -> np.ndarray:
        return moments.in_variable_order(
            data, labels_of(self.loadings).rows, self.loadings.shape[-2]
        )

    def _project(self, data: Any, weights: np.ndarray) -> Any:
        """Scores. A row with a missing value has none."""
        values = self._ordered(data)
        mean, scale = self.mean, self.scale
        if mean is None:
            own = moments.centre(values, "pairwise")
            matrices.require_variation(own)
            mean, scale = own.mean, own.deviation
        with np.errstate(all="ignore"):  # a failed member of a batch has no scores
            standard = (values - np.asarray(mean)[..., None, :]) / np.asarray(scale)[..., None, :]
            return labelled(standard @ weights, labels_of(data).rows)

    def _head(self, title: str) -> Iterator[Any]:
        yield title
        if self.sample is not None:
            yield str(self.sample)
        for each in self.rotations:
            yield from report.summary(each)
        if not np.ndim(self.status) and not self.converged:
            yield f"NOT CONVERGED: {self.message}"
        elif np.ndim(self.status) and not self.rotations:
            yield self.message


def rotation_options(
    caller: Callable[..., Any], rotation: Any, options: dict[str, Any], variables: Axis | None
) -> tuple[Recipe, Recipe]:
    """Check the options meant for `rotate`, and put labelled ones in the variables' order.

    Gives the recipe for this fit, and the one that it keeps for its replicates.
    """
    require_known(caller, options)
    if rotation is None or isinstance(rotation, str) and rotation.lower() == "none":
        for name, value in with_roles(options, Role.PROBLEM).items():
            if bool(value) if isinstance(value, bool | dict | None) else True:
                raise ValueError(f"{name} has no effect without a rotation; name a criterion too")
        return keep(None, with_roles(options, Role.EXECUTION))
    matched = arrays.matched_options({"criterion": rotation, **options}, variables)
    return keep(matched.pop("criterion"), matched)


def with_signs(loadings: np.ndarray) -> np.ndarray:
    size = np.abs(loadings).max(axis=(-2, -1), keepdims=True, initial=1e-300)
    return loadings * turns((loadings / size).mT)[..., None, :]


def rotate_columns(
    unrotated: np.ndarray, criterion: Any, options: dict[str, Any], columns: Any = slice(None)
) -> Rotation:
    loadings = unrotated[..., columns]
    if (leader := _leader.get()) is not None:
        target = np.asarray(leader.loadings)[:, columns]
        init = np.linalg.pinv(np.nan_to_num(loadings)) @ target
        options = {**options, "init": init, "n_starts": 1, "sort": False}
    with quietly():
        return rotate(loadings, criterion, **options)


def checked(result: Any) -> Any:
    warn_of_failures(result, stacklevel=4)
    return result
