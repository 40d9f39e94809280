"""What the results of `pca` and `factor_analysis` share."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrot.analysis import moments
from jaxrot.analysis.repeating import Recipe, keep
from jaxrot.analysis.resampling import bootstrap, jackknife
from jaxrot.analysis.uncertainty import Uncertainty
from jaxrot.engine.signs import turns
from jaxrot.names import unknown
from jaxrot.rotation import arrays, report
from jaxrot.rotation.factors import Factors
from jaxrot.rotation.front import ROTATE_OPTIONS, quietly, rotate, warn_of_failures
from jaxrot.rotation.result import Rotation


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

    loadings: Any
    phi: Any
    unrotated: Any
    rotation: Any
    rotations: tuple[Rotation, ...]
    status: Any
    mean: Any
    scale: Any
    sample: moments.Sample | None
    refit: Callable[..., Any]

    @property
    def converged(self) -> Any:
        return np.equal(self.status, 0)

    @property
    def message(self) -> str:
        return report.outcome(np.asarray(self.status), next(iter(self.rotations), None))

    @property
    def variables(self) -> Any:
        """The variables' names, if they have any."""
        return moments.row_labels(self.loadings)

    def bootstrap(
        self,
        data: Any,
        replicates: int = 2000,
        *,
        level: float = 0.95,
        seed: int = 0,
        progress: bool = False,
    ) -> Uncertainty:
        """Resample the rows of the fitted `data`, refit and align, for percentile intervals."""
        return bootstrap(self, self._own_data(data), replicates, level, seed, progress)

    def jackknife(self, data: Any, *, level: float = 0.95, progress: bool = False) -> Uncertainty:
        """Leave out each row of the fitted `data` in turn, for normal intervals."""
        return jackknife(self, self._own_data(data), level, progress)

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
        return moments.in_variable_order(data, self.variables, self.loadings.shape[-2])

    def _project(self, data: Any, weights: np.ndarray) -> Any:
        """Scores. A row with a missing value has none."""
        values = self._ordered(data)
        mean, scale = self.mean, self.scale
        if mean is None:
            own = moments.centre(values, "pairwise")
            moments.require_variation(own)
            mean, scale = own.mean, own.deviation
        with np.errstate(all="ignore"):  # a failed member of a batch has no scores
            standard = (values - np.asarray(mean)[..., None, :]) / np.asarray(scale)[..., None, :]
            return moments.frame(standard @ weights, moments.row_labels(data))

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
    caller: Callable[..., Any], rotation: Any, options: dict[str, Any], variables: Any
) -> tuple[Recipe, Recipe]:
    """Check the options meant for `rotate`, and put labelled ones in the variables' order.

    Gives the recipe for this fit, and the one that it keeps for its replicates.
    """
    for name in options.keys() - ROTATE_OPTIONS:
        known = [*ROTATE_OPTIONS, *inspect.signature(caller).parameters]
        raise TypeError(unknown(f"option of {caller.__name__}", name, known))
    if rotation is None or isinstance(rotation, str) and rotation.lower() == "none":
        for name in ("oblique", "normalize", "basis", "parameters", "per_matrix"):
            value = options.get(name)
            if bool(value) if isinstance(value, bool | dict | None) else True:
                raise ValueError(f"{name} has no effect without a rotation; name a criterion too")
        return keep(None, {})
    labels = None if variables is None else arrays.Labels(variables, None)
    matched = arrays.matched_options({"criterion": rotation, **options}, labels)
    return keep(matched.pop("criterion"), matched)


def with_signs(loadings: np.ndarray) -> np.ndarray:
    size = np.abs(loadings).max(axis=(-2, -1), keepdims=True, initial=1e-300)
    return loadings * turns((loadings / size).mT)[..., None, :]


def rotate_columns(loadings: np.ndarray, criterion: Any, options: dict[str, Any]) -> Rotation:
    with quietly():
        return rotate(loadings, criterion, **options)


def checked(result: Any) -> Any:
    warn_of_failures(result, stacklevel=4)
    return result
