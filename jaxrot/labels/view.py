"""A result of flat tables, shown in the layout of the user's container."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
lazy from xarray import concat

from jaxrot.labels.foreign import is_xarray
from jaxrot.labels.grids import Grid, grid_of_loadings
from jaxrot.labels.layouts import Layout
from jaxrot.labels.tables import factor_names, labelled, labels_of

_AXES = {
    name: axes
    for axes, names in {
        "vf": "loadings unrotated structure score_weights reference",
        "v": "communalities complexity mean scale",
        "f": "variance variance_ratio cumulative_variance congruence",
        "fo": "phi score_covariance",
        "uf": "rotation transform",
        "": "converged value",
    }.items()
    for name in names.split()
}
_RESULTS = ("estimate", "lower", "upper", "replicates")


class View:
    """It has all that the result has. `flat` is that result, without the masked cells."""

    def __init__(self, flat: Any, layout: Layout, rows: Any = None) -> None:
        self.flat, self.layout, self._rows = flat, layout, rows

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.flat)  # for isinstance

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        return _restored, (self.flat, self.layout, self._rows)

    def __dir__(self) -> list[str]:
        return [*dir(self.flat), "flat"]

    def __repr__(self) -> str:
        return repr(self.flat) + self._masked("\n\n{}")

    def _repr_html_(self) -> str:
        shown = getattr(self.flat, "_repr_html_", lambda: f"<pre>{self.flat!r}</pre>")
        return shown() + self._masked("<p>{}</p>")

    def __getitem__(self, index: Any) -> View:
        if isinstance(index, str):
            raise TypeError("a batch is indexed by place; its arrays have sel() for labels")
        return View(self.flat[index], self.layout.members(index))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__dataclass_fields__":
            raise AttributeError(name)
        value = getattr(self.flat, name)
        if value is None:
            return None
        if name in _AXES and (_AXES[name] or np.ndim(value)):
            shown = self._dressed(value, _AXES[name])
            return shown.rename(name) if isinstance(self.layout, Grid) else shown
        if name == "scores" and not callable(value):
            return self._dressed(value, "rf", self._rows)
        if name in _RESULTS:
            return View(value, self.layout)
        if name == "optima":
            return [View(each, self.layout) for each in value]
        if callable(value) and (method := getattr(View, f"_{name}", None)):
            return wraps(value)(partial(method, self, value))
        return value

    def _dressed(self, values: Any, axes: str, rows: Any = None) -> Any:
        return self.layout.dressed(values, axes, self._factors, rows)

    @property
    def _factors(self) -> Any:
        named = labels_of(self.flat.loadings).columns
        return named.names if named else factor_names(self.flat.loadings.shape[-1])

    def _masked(self, form: str) -> str:
        kept = self.layout.kept
        return form.format(f"{np.sum(~kept)} of {len(kept)} variables are masked") * (
            not kept.all()
        )

    def _flattened(self, data: Any) -> tuple[Any, Any]:
        values, rows = self.layout.table(data)
        return self.layout.narrowed(values), rows

    # Each of these stands for the result's method of its name, and is given that.

    def _named(self, method: Callable[..., Any], *given: Any, **options: Any) -> View:
        return View(method(*given, **options), self.layout)

    _reflected = _intervals = _named

    def _scores(self, method: Callable[..., Any], data: Any, **options: Any) -> Any:
        values, rows = self._flattened(data)
        return self._dressed(method(values, **options), "rf", rows)

    def _reconstruct(self, method: Callable[..., Any], scores: Any) -> Any:
        values, rows = self.layout.scores(scores, self._factors)
        return self._dressed(method(values), "rv", rows)

    def _both_sides(self, method: Callable[..., Any], data: Any) -> Any:
        values, rows = self._flattened(data)
        left, middle, right = found = method(values)
        parts = (left, "rf", rows), (middle, "of"), (right, "vf")
        return found._make(self._dressed(*each) for each in parts)

    def _bootstrap(
        self, method: Callable[..., Any], data: Any, *given: Any, groups: Any = None, **options: Any
    ) -> View:
        groups = self.layout.for_each_row(groups, data)
        return View(method(self._flattened(data)[0], *given, groups=groups, **options), self.layout)

    _jackknife = _bootstrap

    def _statistic(self, method: Callable[..., Any], function: Callable[..., Any]) -> Any:
        @wraps(function)
        def on_dressed(loadings: Any, **phi: Any) -> Any:
            phi = {name: self._dressed(value, "fo") for name, value in phi.items()}
            return function(self._dressed(loadings, "vf"), **phi)

        return method(on_dressed)

    def _to_frame(self, method: Callable[..., Any]) -> Any:
        if not isinstance(self.layout, Grid) or not hasattr(self.flat, "status"):
            return method()
        loadings = self.loadings.rename("loading").assign_coords(converged=self.converged)
        kept = np.broadcast_to(
            self.layout.kept[:, None],
            (*np.shape(self.status), len(self.layout.kept), len(self._factors)),
        )
        return loadings.to_dataframe()[["loading", "converged"]][kept.ravel()]


def _restored(*parts: Any) -> View:
    return View(*parts)


def unpacked(given: Any, dim: Any = None, batch: Any = None) -> tuple[Any, Layout | None]:
    """A result or loadings as flat tables, and their layout if they have one."""
    if type(given) is View:
        return given.flat, given.layout
    if isinstance(given, list | tuple) and given and is_xarray(given[0]):
        given, batch = concat(given, "matrix", join="outer"), ["matrix"]
    if is_xarray(given):
        grid = grid_of_loadings(given, dim, batch)
        return labelled(grid.narrowed(np.asarray(grid.loadings(given)), -2), grid.variables), grid
    if dim is not None or batch is not None:
        raise TypeError(
            "dim and batch name the dimensions of a DataArray; an array has (..., p, m)"
        )
    return given, None
