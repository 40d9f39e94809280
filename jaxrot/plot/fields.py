"""Maps of the loadings of a field."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot
lazy from matplotlib.cm import ScalarMappable

from jaxrot.analysis.alignment.similarity import loadings_of
from jaxrot.labels.grids import Grid
from jaxrot.labels.view import unpacked
from jaxrot.plot.canvas import Axes, literal

_MOST_MAPS, _ACROSS = 12, 3
_EASTINGS = ("lon", "longitude", "x")


def maps(
    source: Any, ax: Sequence[Axes] | None = None, *, factors: Sequence[int] | None = None
) -> Sequence[Axes]:
    """One map for each of these factors, counted from 0; by default for the first twelve.

    A complex factor takes two, for its amplitude and its phase. Masked cells are grey.
    """
    grid, loadings = unpacked(source)[1], loadings_of(source)
    if not isinstance(grid, Grid) or grid.cells.squeeze().ndim != 2 or grid.batch.ndim:
        raise ValueError("maps need the loadings of one DataArray with two dimensions of cells")
    count, phased = loadings.sizes[grid.factor], loadings.dtype.kind == "c"
    chosen = range(min(count, _MOST_MAPS // (1 + phased))) if factors is None else factors
    ax = (
        _panels(len(chosen) * (1 + phased), 2 if phased else _ACROSS)
        if ax is None
        else list(np.array(ax, object).ravel())
    )
    if len(ax) < len(chosen) * (1 + phased):
        raise ValueError(f"these maps need {len(chosen) * (1 + phased)} axes, not {len(ax)}")
    shares, panels = getattr(source, "variance_ratio", None), iter(ax)
    up, across = sorted(grid.cells.squeeze().dims, key=lambda name: str(name).lower() in _EASTINGS)
    for factor in chosen:
        field = loadings.isel({grid.factor: factor}).squeeze().transpose(up, across)
        field = field.sortby([name for name in (up, across) if name in field.indexes])
        title = literal(field[grid.factor].item() if grid.factor in field.coords else factor)
        title += "" if shares is None else f", {float(shares[factor]):.1%}"
        size = np.abs(field.to_numpy())
        limit = float(np.nanmax(size))
        if phased:
            _draw(next(panels), field, size, "viridis", (0, limit), f"{title}: amplitude")
            # Where there is little amplitude, the phase is noise.
            fading = np.nan_to_num(np.minimum(3 * size / limit, 1))
            _draw(
                next(panels), field, np.angle(field), "twilight", (-np.pi, np.pi), "phase", fading
            )
        else:
            _draw(next(panels), field, field.to_numpy(), "RdBu_r", (-limit, limit), title)
    return ax


def _panels(count: int, across: int) -> list[Axes]:
    across = min(count, across) if count != 4 else 2
    down = -(-count // across)
    figure = pyplot.figure(figsize=(4.2 * across, 2.7 * down), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _draw(
    ax: Axes,
    field: Any,
    values: np.ndarray,
    colours: str,
    limits: Any,
    title: str,
    alpha: Any = None,
) -> None:
    up, across = field.dims
    curved = [
        {str(x)[:3].lower(): x for x in field.coords if field[x].ndim == 2}.get(y)
        for y in ("lat", "lon")
    ]
    up, across = curved if all(curved) else (up, across)
    places = field[across].to_numpy(), field[up].to_numpy()
    style: dict[str, Any] = {"shading": "nearest", "rasterized": True}
    ax.pcolormesh(
        *places, np.where(np.isnan(values), 0.35, np.nan), cmap="Greys", vmin=0, vmax=1, **style
    )
    mesh = ax.pcolormesh(*places, values, cmap=colours, clim=limits, **style)
    ax.figure.colorbar(_scale(mesh), ax=ax)
    mesh.set_alpha(alpha)
    ax.set(title=title, xlabel=literal(across), ylabel=literal(up))


def _scale(mesh: Any) -> Any:
    """Apart from the mesh, whose transparency the colour bar must not follow."""
    return ScalarMappable(mesh.norm, mesh.cmap)
