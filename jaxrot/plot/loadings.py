"""Pictures of loadings. Each function takes a result, or a matrix of loadings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot

from jaxrot.analysis.alignment.similarity import loadings_of
from jaxrot.analysis.factors.parallel import Scree
from jaxrot.analysis.uncertainty.intervals import Uncertainty
from jaxrot.labels import as_frame
from jaxrot.labels.grids import Grid
from jaxrot.labels.view import unpacked
from jaxrot.plot.canvas import Axes, axes, legend_below, line_style, literal
from jaxrot.plot.names import name_points
from jaxrot.rotation.table import dominant_order

_MOST_LABELS = 40


def one_table(source: Any) -> Any:
    loadings = loadings_of(unpacked(source)[0])
    if np.ndim(loadings) != 2 or np.iscomplexobj(loadings):
        raise ValueError(
            "this plot shows one real matrix of loadings; maps and curves take complex ones"
        )
    return as_frame(loadings)


def heatmap(source: Any, ax: Axes | None = None, *, sort: bool = True) -> Axes:
    """Loadings as colours, with the variables grouped by their dominant factor."""
    table, ax = one_table(source), axes(ax)
    table = table.iloc[dominant_order(table.to_numpy())] if sort else table
    values = table.to_numpy()
    limit = np.abs(values).max()
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="loading")
    ax.set_xticks(range(values.shape[1]), list(map(literal, table.columns)))
    shown = range(0, len(table), -(-len(table) // _MOST_LABELS))
    ax.set_yticks(shown, [literal(table.index[row]) for row in shown], fontsize="small")
    if len(table) <= _MOST_LABELS and values.shape[1] <= 10:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            text = f"{value:z.2f}" if 0.1 < limit < 100 else f"{value:.2g}"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="x-small")
    ax.set_title("Loadings")
    return ax


def curves(source: Any, ax: Axes | None = None, *, x: Any = None) -> Axes:
    """Each column of loadings as a curve over the variables, or over `x`; if complex, its size."""
    (flat, layout), ax, name = unpacked(source), axes(ax), "variable"
    loadings = loadings_of(flat)
    table = one_table(abs(loadings) if np.iscomplexobj(loadings) else loadings)
    values = layout.widened(table.to_numpy(), 0) if layout else table.to_numpy()
    if x is None and isinstance(layout, Grid) and layout.cells.ndim == 1:
        x = layout.cells[name := str(layout.cells.dims[0])]
    else:
        name = name if x is None else ""
    ax.axhline(0, color="0.8", linewidth=0.8)
    places = np.arange(len(values)) if x is None else np.asarray(x)
    for number, column in enumerate(values.T):
        ax.plot(
            places,
            column,
            label=literal(table.columns[number]),
            **line_style(number, marker=None),
        )
    ax.set(xlabel=literal(name), ylabel="amplitude" if np.iscomplexobj(loadings) else "loading")
    ax.margins(y=0.1)
    peaks = np.nanargmax(np.abs(values), axis=0)
    tips = zip(ax.convert_xunits(places[peaks]), values[peaks, range(len(peaks))], strict=True)
    name_points(ax, np.array(list(tips)), table.columns, [f"C{n % 10}" for n in range(len(peaks))])
    return ax


def before_and_after(
    fit: Any, ax: Sequence[Axes] | None = None, *, x: Any = None
) -> Sequence[Axes]:
    """The curves of a `pca` or `factor_analysis` before and after rotation, on a pair of axes."""
    if ax is None:
        ax = pyplot.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")[1]
    assert ax is not None
    for panel, loadings, title in zip(
        ax, (fit.unrotated, fit.loadings), ("Unrotated", "Rotated"), strict=True
    ):
        curves(loadings, panel, x=x).set_title(title)
    return ax


def factor_pair(source: Any, ax: Axes | None = None, *, factors: tuple[int, int] = (0, 1)) -> Axes:
    """The variables in the plane of two factors, counted from 0."""
    table = one_table(source)
    if len(factors) != 2 or not all(-table.shape[1] <= each < table.shape[1] for each in factors):
        raise ValueError(f"give two factors from 0 to {table.shape[1] - 1}, not {factors}")
    table, ax = table.iloc[:, list(factors)], axes(ax)
    points = table.to_numpy()
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.axvline(0, color="0.8", linewidth=0.8)
    ax.plot(*points.T, "o", markersize=4)
    limit = 1.2 * np.abs(points).max()
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    ax.set(xlabel=literal(table.columns[0]), ylabel=literal(table.columns[1]))
    if len(table) <= _MOST_LABELS:
        name_points(ax, points, table.index, ["black"] * len(table))
    return ax


def scree(analysis: Scree, ax: Axes | None = None) -> Axes:
    """The eigenvalues against their thresholds."""
    ax, shown = axes(ax), slice(max(30, 2 * analysis.n_factors))
    numbers = np.arange(1, len(analysis.eigenvalues) + 1)[shown]
    ax.plot(numbers, analysis.eigenvalues[shown], "o-", markersize=4, label="observed")
    ax.plot(
        numbers,
        analysis.thresholds[shown],
        "--",
        label=analysis.threshold_name,
    )
    ax.locator_params("x", integer=True)
    ax.set(
        xlabel="number",
        ylabel="eigenvalue",
        title=f"{analysis.rule} suggests {analysis.n_factors}",
    )
    ax.legend()
    return ax


def intervals(uncertainty: Uncertainty, ax: Axes | None = None) -> Axes:
    """Each loading with its interval."""
    uncertainty = unpacked(uncertainty)[0]
    table, ax = one_table(uncertainty.estimate), axes(ax)
    lower, upper = (np.asarray(each.loadings) for each in (uncertainty.lower, uncertainty.upper))
    for column, name in enumerate(table.columns):
        heights = np.arange(len(table)) + 0.6 * ((column + 0.5) / table.shape[1] - 0.5)
        ax.hlines(heights, lower[:, column], upper[:, column], color=f"C{column}")
        style = line_style(column, linestyle="none", markevery=None, markersize=4)
        ax.plot(table[name], heights, label=literal(name), **style)
    ax.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    shown = range(0, len(table), -(-len(table) // _MOST_LABELS))
    ax.set_yticks(shown, [literal(table.index[row]) for row in shown], fontsize="small")
    ax.invert_yaxis()
    ax.set(xlabel="loading", title=f"{100 * uncertainty.level:g}% intervals ({uncertainty.method})")
    legend_below(ax, 4)
    return ax
