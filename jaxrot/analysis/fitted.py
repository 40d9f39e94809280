"""What the results of `pca` and `factor_analysis` share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from jaxrot.analysis import naming
from jaxrot.analysis.correlations import answers, moments
from jaxrot.analysis.recording import RecordedCriterion
from jaxrot.analysis.repeating import Recipe, keep
from jaxrot.analysis.uncertainty.intervals import Uncertainty
from jaxrot.analysis.uncertainty.resampling import bootstrap, jackknife
from jaxrot.analysis.units import STANDARDIZE, Units, is_standardised
from jaxrot.annotations import HostTable, Labelled, Numbers, TableLike
from jaxrot.labels import Axis, Labels, labelled, labelled_like, labels_of, worded
from jaxrot.labels.layouts import named_column
from jaxrot.rotation import arrays, report
from jaxrot.rotation.factors import Factors
from jaxrot.rotation.front import quietly, rotate, warn_of_failures
from jaxrot.rotation.options import OPTIONS, Role, require_known, with_roles
from jaxrot.rotation.result import Rotation
from jaxrot.runtime import threads
from jaxrot.search.signs import turns

_leader: ContextVar[Fitted | None] = ContextVar(
    "leader", default=None
)  # whose replicates these are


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
        na_values: The codes for missing values, which hold for new data too.
        words: The answers of each ordered categorical, by which those of new data are read.
        extremes: The least and the largest value of each variable; of some rows in a large table.
        signs: -1 for each factor that was `reflected`.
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
    refit: Callable[..., Fitted]
    na_values: answers.Declared | None = field(default=None, kw_only=True)
    words: dict[Any, list[Any]] | None = field(default=None, kw_only=True)
    extremes: np.ndarray | None = field(default=None, kw_only=True)
    signs: np.ndarray | float = field(default=1.0, kw_only=True)

    @property
    def recipe(self) -> Recipe:
        """The criterion and the options that the fit keeps."""
        keywords = self.refit.keywords  # type: ignore[attr-defined]
        options = {name: keywords[name] for name in keywords.keys() & OPTIONS.keys()}
        return Recipe(keywords["rotation"], keywords.get("options", options))

    @property
    def converged(self) -> np.ndarray | np.bool_:
        return np.asarray(self.status) == 0

    @property
    def message(self) -> str:
        return report.outcome(np.asarray(self.status), next(iter(self.rotations), None))

    @property
    def variables(self) -> Labelled | None:
        """The variables' names, if they have any."""
        axis = labels_of(self.loadings).rows
        return None if axis is None else axis.names

    @property
    def cumulative_variance(self) -> HostTable:
        """The share of the total variance that the factors up to each explain."""
        total = np.expand_dims(self.total_variance, -1)  # type: ignore[attr-defined]
        return labelled_like(np.cumsum(np.asarray(self.variance), axis=-1) / total, self.variance)

    def __getitem__(self, index: Any) -> Self:
        """Select along the batch's axes."""
        if not (shape := np.shape(self.status)):
            raise TypeError("this is a single fit, not a batch to index")
        places = np.nonzero(np.ones(shape))
        chosen = tuple(each.reshape(shape)[index] for each in places)
        changes: dict[str, Any] = {
            name: _part(value, chosen) for name, value in vars(self).items() if name != "extremes"
        }
        changes["rotations"] = tuple(each[chosen] for each in self.rotations)
        return replace(self, **changes)

    def named(self, names: Iterable[Any] | Mapping[Any, Any]) -> Self:
        """A copy with these names for the factors; a mapping renames only some."""
        return naming.renamed(self, names)

    def reflected(self, *factors: Any) -> Self:
        """A copy in which these factors, by name or counted from 0, point the other way."""
        lists = (each if isinstance(each, list | tuple) else [each] for each in factors)
        return naming.reflected(self, chain.from_iterable(lists))

    def bootstrap(
        self,
        data: TableLike,
        replicates: int = 2000,
        *,
        groups: TableLike | str | int | None = None,
        level: float = 0.95,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Uncertainty:
        """Resample the rows of the fitted `data`, refit and align, for percentile intervals.

        Rows that depend on each other are resampled together. `groups` gives each a label, or
        names a column, level or coordinate that does; a number is the length of blocks of rows.
        """
        given = self._own_data(data), named_column(groups, data)
        with self._threads(n_jobs):
            return bootstrap(self, *given, replicates, level, seed, progress)

    def jackknife(
        self,
        data: TableLike,
        *,
        groups: TableLike | str | int | None = None,
        level: float = 0.95,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Uncertainty:
        """Leave out each row of the fitted `data` in turn, or each of `bootstrap`'s `groups`."""
        given = self._own_data(data), named_column(groups, data)
        with self._threads(n_jobs):
            return jackknife(self, *given, level, progress)

    def replicate(self, data: Any) -> Any:
        """The analysis of a batch of resamples, without warnings."""
        token = _leader.set(self)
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
        values = self._answers(data)
        policy = "complete" if self.sample.policy == "complete" else "pairwise"
        again = moments.centre(values, policy, Labels())
        gaps = np.abs(again.mean - np.asarray(self._observed_mean(again)))
        if values.shape[:-1] != (self.sample.rows,) or (gaps > 1e-8 * again.deviation).any():
            raise ValueError("resampling needs the data that were fitted")
        return again

    def _observed_mean(self, data: moments.Centred) -> Any:
        return self.mean

    @property
    def _deviation(self) -> np.ndarray:
        """What new data are divided by."""
        return np.asarray(self.scale)

    @property
    def _lacks_units(self) -> bool:
        raise NotImplementedError

    def _moments(self, mean: Any, deviation: Any) -> tuple[np.ndarray, np.ndarray]:
        if mean is None and self.mean is None or deviation is None and self._lacks_units:
            raise ValueError(
                "a fit to corr needs the variables' moments for scores: give mean= and deviation=, "
                "such as data.mean() and data.std(), or 0 and 1 for standardised data"
            )
        variables, size = labels_of(self.loadings).rows, self.loadings.shape[-2]

        def each(given: Any, own: Any, name: str) -> np.ndarray:
            value = np.asarray(own if given is None else arrays.numeric(given, name, variables))
            if value.shape[-1:] not in ((), (size,)):
                raise ValueError(f"give one {name} for all, or for each of the {size} variables")
            return value + np.zeros(size)

        spread = each(deviation, self._deviation, "deviation")
        if deviation is not None and not (spread > 0).all():
            raise ValueError("each deviation must be positive")
        return each(mean, self.mean, "mean"), spread

    def _answers(self, data: Any) -> np.ndarray:
        """In the order of the variables, and with NaN for the codes."""
        variables = labels_of(self.loadings).rows
        data = worded(data, self.words)
        values = moments.in_variable_order(data, variables, self.loadings.shape[-2])
        if values.ndim == 2 and np.isinf(values).any():
            arrays.require_finite(np.where(np.isnan(values), 0, values), "the data")
        stride = moments.sampling_stride(values)
        values = answers.decoded(values, self.na_values, variables, stride)
        if self.extremes is not None and values.size and answers.may_hold_codes(self.na_values):
            answers.refuse_new_codes(values[..., ::stride, :], self.extremes, variables)
        return values

    def _as_scores(self, scores: np.ndarray, data: Any) -> Any:
        return labelled(scores, labels_of(data).rows, labels_of(self.loadings).columns)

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


def _part(value: Any, chosen: tuple[Any, ...]) -> Any:
    """Of a field of a batch."""
    if isinstance(value, moments.Sample):
        return moments.Sample(*(_part(each, chosen) for each in value))
    if hasattr(value, "members"):
        return value.members(chosen)
    return value[chosen] if isinstance(value, np.ndarray) else value


def extremes_of(values: Any) -> np.ndarray | None:
    if not isinstance(values, np.ndarray) or not values.size or _leader.get() is not None:
        return None
    return answers.extremes(values[..., :: 4 * moments.sampling_stride(values) - 3, :])


def rotation_options(
    caller: Callable[..., Any],
    rotation: Any,
    options: dict[str, Any],
    variables: Axis | None,
    units: Units | None,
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
    criterion = matched.pop("criterion")
    settled = _leader.get() is not None or isinstance(criterion, RecordedCriterion)
    if units is not None and not settled and units.matter_to(criterion, matched):
        matched["normalize"] = STANDARDIZE
    return keep(criterion, matched)


def target_names(fit: Any, criterion: Any, options: Mapping[str, Any]) -> Any:
    """The fit, with the names of a target's columns for its factors if there are such."""
    names = arrays.target_columns(criterion, options)
    usable = names and not np.ndim(fit.status) and len(names.names) == len(fit.phi)
    return fit.named(names.names) if names and usable and fit.variables is not None else fit


def with_signs(loadings: np.ndarray) -> np.ndarray:
    size = np.abs(loadings).max(axis=(-2, -1), keepdims=True, initial=1e-300)
    return loadings * turns((loadings / size).mT)[..., None, :]


def rotate_columns(
    unrotated: np.ndarray,
    criterion: Any,
    options: dict[str, Any],
    units: Units | None,
    columns: Any = slice(None),
) -> Rotation:
    loadings, leader = unrotated[..., columns], _leader.get()
    # Another search could seat other factors in a mask, and so estimate another model.
    if leader is not None and any(each.method.masked for each in leader.rotations):
        target = (np.asarray(leader.loadings) * leader.signs)[:, columns]
        init = np.linalg.pinv(np.nan_to_num(loadings)) @ target
        options = {**options, "init": init, "n_starts": 1, "sort": False}
    if standardised := is_standardised(options):
        options = {**options, "normalize": units and units.row_weights(options)}
    with quietly():
        result = rotate(loadings, criterion, **options)
    method = result.method._replace(weighting="standardised loadings")
    return replace(result, method=method) if standardised else result


def checked(result: Any) -> Any:
    warn_of_failures(result, stacklevel=4)
    return result
