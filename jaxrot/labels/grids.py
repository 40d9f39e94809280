"""DataArrays of any dimensions, as stacks of tables and back."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from pandas import MultiIndex
lazy from xarray import DataArray

from jaxrot.labels.adapter import Axis
from jaxrot.labels.foreign import is_xarray
from jaxrot.labels.layouts import Layout
from jaxrot.labels.tables import any_axis
from jaxrot.names import unknown

Dimensions = Hashable | Iterable[Hashable]
_FACTORS = {"mode", "modes", "factor", "factors", "component", "components"}
_LATITUDES = {"lat", "lats", "latitude", "latitudes", "nav_lat", "xlat"}
_SPACE = _LATITUDES | {"lon", "lons", "longitude", "x", "y", "z", "lev", "level", "plev", "depth"}
_DRAWS = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Grid(Layout):
    """`cells` and `batch` are empty DataArrays, for their dimensions and coordinates."""

    cells: Any
    batch: Any
    factor: Hashable
    samples: tuple[Hashable, ...] = ()
    in_time: bool = False  # the rows are one series, in its order

    @cached_property
    def variables(self) -> Axis | None:
        return None if self.batch.ndim else self.row_names()

    def row_names(self) -> Axis:
        levels = [self.cells.get_index(name).to_flat_index() for name in self.cells.dims]
        whole = levels[0] if len(levels) == 1 else MultiIndex.from_product(levels)
        return any_axis(whole[self.kept])

    def table(self, data: Any) -> tuple[Any, Any]:
        if not is_xarray(data):
            raise TypeError(
                f"the fit was made from a DataArray, and needs one, not {type(data).__name__}"
            )
        data = _like(data, self.cells.copy(data=~self.kept.reshape(self.cells.shape)), "the data")
        rest = [name for name in data.dims if name not in (*self.cells.dims, *self.batch.dims)]
        rest = list(self.samples) if set(rest) == set(self.samples) else rest
        if self.in_time and (len(rest) != 1 or not data.get_index(rest[0]).is_monotonic_increasing):
            raise ValueError(
                f"the Hilbert transform needs one dimension of time, sorted upwards, not {rest}; "
                "several series go in batch="
            )
        return self._stacked(data, rest, self.cells.dims), _empty(data, rest)

    def scores(self, scores: Any, factors: Any) -> tuple[Any, Any]:
        """Factors that are left out count as zero."""
        if not is_xarray(scores) or self.factor not in scores.coords:
            raise TypeError(f"give the scores as a DataArray, with the coordinate {self.factor!r}")
        scores = scores if self.factor in scores.dims else scores.expand_dims(self.factor)
        for name in scores.get_index(self.factor).difference(factors):
            raise ValueError(unknown("factor", name, map(str, factors)))
        return self.factor_table(scores.reindex({self.factor: list(factors)}, fill_value=0))

    def factor_table(self, scores: Any) -> tuple[Any, Any]:
        """Unless a dimension bears the factors' name, they are the last."""
        scores = (
            scores if self.factor in scores.dims else scores.rename({scores.dims[-1]: self.factor})
        )
        rest = [name for name in scores.dims if name not in (self.factor, *self.batch.dims)]
        return self._stacked(scores, rest, [self.factor]), _empty(scores, rest)

    def loadings(self, array: Any) -> Any:
        return self._stacked(array, self.cells.dims, [self.factor])

    def for_each_row(self, groups: Any, data: Any) -> Any:
        if isinstance(groups, str):
            groups = data[groups]  # xarray's error lists the coordinates
        return (
            _spread(groups, _empty(data, self.samples), "groups") if is_xarray(groups) else groups
        )

    def weights(self, given: Any) -> np.ndarray:
        """For each place. Those of `"coslat"` make each cell's variance count by its area."""
        if isinstance(given, str):
            given = np.sqrt(np.cos(np.deg2rad(self._latitudes(given))).clip(0))
        if is_xarray(given):
            return _spread(given, self.cells, "weights")
        try:
            return np.broadcast_to(given, (1, *self.cells.shape)).ravel()
        except ValueError:
            raise ValueError(
                f"weights of shape {np.shape(given)} do not fit the cells, {dict(self.cells.sizes)}"
            ) from None

    def plain(self, option: Any) -> Any:
        if not is_xarray(option):
            return super().plain(option)
        if not set(option.dims) & {*self.cells.dims, *self.batch.dims}:
            return option
        rest = [name for name in option.dims if name not in (*self.cells.dims, *self.batch.dims)]
        groups = [rest] * bool(rest)
        if not set(option.dims) & set(self.cells.dims):
            return np.asarray(self._stacked(option, *([name] for name in rest)))
        option = _like(
            option.broadcast_like(self.cells, exclude=option.dims), self.cells, "an option"
        )
        values = np.asarray(self._stacked(option, self.cells.dims, *groups))
        return self.narrowed(values, -1 - len(groups))

    def members(self, index: Any) -> Grid:
        return replace(self, batch=self.batch[index])

    def dressed(self, values: Any, axes: str, factors: Any, rows: Any = None) -> Any:
        array = np.asarray(values)
        if "v" in axes:
            array = self.widened(array, axes.index("v") - len(axes))
        names = {"f": self.factor, "o": f"other_{self.factor}", "u": f"unrotated_{self.factor}"}
        leading, parts = array.shape[: array.ndim - len(axes)], []
        if leading == self.batch.shape:
            parts.append(self.batch)
        elif leading:
            parts.append(DataArray(np.empty(leading, bool), dims=["replicate"]))
        for letter, size in zip(axes, array.shape[len(leading) :], strict=True):
            if letter in names:
                coordinates = {names[letter]: list(factors)} if letter != "u" else None
                parts.append(DataArray(np.empty(size, bool), coordinates, [names[letter]]))
            else:
                parts.append(self.cells if letter == "v" else _or_counted(rows, size))
        sizes = {name: size for part in parts for name, size in part.sizes.items()}
        result = DataArray(array.reshape(list(sizes.values())), dims=list(sizes))
        for part in parts:
            result = result.assign_coords(part.coords)
        return result

    def _stacked(self, array: Any, *groups: Iterable[Hashable]) -> Any:
        """The batch's axes, if it has any of them, and then one axis for each group."""
        batch = ()
        if set(array.dims) & set(self.batch.dims):
            whole = array.broadcast_like(self.batch, exclude=array.dims)
            array, batch = _like(whole, self.batch, "the data"), self.batch.dims
        array = array.transpose(*batch, *(name for group in groups for name in group))
        sizes = [int(np.prod([array.sizes[name] for name in group])) for group in groups]
        return array.data.reshape(*array.shape[: len(batch)], *sizes)

    def _latitudes(self, word: str) -> Any:
        if word != "coslat":
            raise ValueError(unknown("weights", word, ["coslat"]))
        found = [
            each
            for name, each in self.cells.coords.items()
            if str(name).lower() in _LATITUDES or each.attrs.get("standard_name") == "latitude"
        ]
        radians = any(str(each.attrs.get("units")).startswith("rad") for each in found)
        if len(found) != 1 or radians or np.abs(found[0]).max() > 90:
            raise ValueError(
                "weights='coslat' needs the cells to have one coordinate called lat, in degrees; "
                "or give the weights, the roots of the cells' areas"
            )
        return found[0].astype(float)


def grid_of_data(data: Any, dim: Dimensions | None, batch: Dimensions | None) -> Grid:
    stacked = _named(data, batch)
    rest = [name for name in data.dims if name not in stacked]
    if dim is None and (len(rest) > 2 or "time" in rest[1:]):
        raise ValueError(
            f"say which of the dimensions {rest} count the observations, as in dim={rest[0]!r}; "
            "the others are the variables, unless batch= names them"
        )
    samples = tuple(rest[:1]) if dim is None else _named(data, dim)
    cells = [name for name in rest if name not in samples]
    if not cells or not samples or set(samples) & set(stacked):
        raise ValueError(
            f"dim and batch must differ, and leave one of {data.dims} for the variables"
        )
    factor = next(
        name
        for name in ("mode", "component", "factor")
        if name not in data.coords and name not in data.dims
    )
    return _grid(data, cells, stacked, factor, samples)


def grid_of_loadings(loadings: Any, dim: Hashable | None, batch: Dimensions | None) -> Grid:
    """Unless they are named, the dimensions are told by their usual names, and else by place."""
    names = loadings.dims
    stacked = _named(loadings, [x for x in names if x in _DRAWS] if batch is None else batch)
    rest = [name for name in names if name not in stacked]
    usual = [name for name in rest if str(name).lower() in _FACTORS] or rest[1:] * (len(rest) == 2)
    factors = usual if dim is None else _named(loadings, dim)
    cells = [name for name in rest if name not in factors]
    spatial = {str(name).lower() for name in cells} <= _SPACE
    if len(factors) != 1 or not cells or len(cells) > 1 and batch is None and not spatial:
        raise ValueError(
            f"of the dimensions {list(names)}, name that of the factors with dim=, and those that "
            "count matrices with batch=, which may be []; the others are the variables"
        )
    grid = _grid(loadings, cells, stacked, factors[0])
    masked = np.isnan(np.asarray(grid.loadings(loadings)))
    masked = masked.all(axis=(*range(len(stacked)), -1))
    return grid if masked.all() else grid.keeping(~masked)


def _grid(array: Any, cells: Any, batch: Any, factor: Hashable, samples: Any = ()) -> Grid:
    empty = _empty(array, cells)
    return Grid(np.full(empty.size, True), empty, _empty(array, batch), factor, samples)


def _named(array: Any, given: Any) -> tuple[Hashable, ...]:
    names = () if given is None else (given,) if isinstance(given, str) else tuple(given)
    for name in set(names) - set(array.dims):
        raise ValueError(unknown("dimension", name, map(str, array.dims)))
    return names


def _empty(array: Any, names: Iterable[Hashable]) -> Any:
    own = {name: array.sizes[name] for name in names}
    others = [name for name, x in array.coords.items() if not x.dims or set(x.dims) - own.keys()]
    coordinates = array.drop_vars(others).coords.to_dataset().compute().coords
    return DataArray(np.zeros(list(own.values()), bool), coordinates, list(own))


def _or_counted(rows: Any, size: int) -> Any:
    return DataArray(np.empty(size, bool), dims=["sample"]) if rows is None else rows


def _like(array: Any, empty: Any, what: str) -> Any:
    """In the order of these coordinates. Where `empty` is true, a place may be lacking."""
    for name, size in empty.sizes.items():
        if name not in array.dims:
            raise ValueError(f"{what} must have the dimension {name!r}")
        own, wanted = array.indexes.get(name), empty.indexes.get(name)
        if own is not None and wanted is not None and not own.equals(wanted):
            places = _places(own, wanted)
            lacking = (places < 0) & ~empty.all(set(empty.dims) - {name}).to_numpy()
            if lacking.any():
                place = wanted[np.argmax(lacking)]
                raise ValueError(f"{name} = {place} is not in {what}, or is repeated")
            array = array.isel({name: places})
        if array.sizes[name] != size:
            raise ValueError(f"{what} must have {size} values of {name!r}, not {array.sizes[name]}")
    for name in (empty.coords.keys() & array.coords.keys()) - empty.xindexes.keys():
        own, wanted = (each[name].variable.set_dims(empty.sizes).values for each in (array, empty))
        same = (
            np.isclose(own, wanted, equal_nan=True) if wanted.dtype.kind == "f" else own == wanted
        )
        if not (same | empty.to_numpy()).all():
            raise ValueError(
                f"the coordinate {name!r} of {what} differs; put them in the same order"
            )
    return array


def _places(own: Any, wanted: Any) -> np.ndarray:
    """Coordinates are often saved in single precision."""
    if own.dtype.kind == wanted.dtype.kind == "f":
        own, wanted = own.astype(np.float32), wanted.astype(np.float32)
    return own.get_indexer(wanted) if own.is_unique else np.full(len(wanted), -1)


def _spread(array: Any, empty: Any, what: str) -> np.ndarray:
    if set(array.dims) - set(empty.dims):
        raise ValueError(f"{what} may vary only along {list(empty.dims)}, not {list(array.dims)}")
    whole = _like(array.broadcast_like(empty, exclude=array.dims), empty, what)
    return whole.transpose(*empty.dims).to_numpy().ravel()
