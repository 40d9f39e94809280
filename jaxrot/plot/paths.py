"""The path diagram of a factor model."""

from itertools import combinations
from typing import Any

import numpy as np

from jaxrot.analysis.factors.hierarchy import SchmidLeiman
from jaxrot.plot.canvas import Axes, axes, literal
from jaxrot.plot.loadings import one_table
from jaxrot.rotation.table import dominant_order

_WEAKEST_CORRELATION = 0.1
_NUMBER: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "fontsize": "x-small",
    "zorder": 4,
    "bbox": {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0},
}


def diagram_height(variables: int) -> float:
    """In inches, so that the boxes of `diagram` do not touch."""
    return float(np.clip(0.3 * variables + 0.5, 3, 60))


def diagram(source: Any, ax: Axes | None = None, *, hide: float = 0.3) -> Axes:
    """Arrows from the factors to their variables, and arcs between factors that correlate.

    Negative paths are dashed. Those below `hide` are left out, but for each variable's largest.
    The general factor of a Schmid-Leiman solution stands on the left.
    """
    table, general = one_table(source), int(isinstance(source, SchmidLeiman))
    table = table.iloc[dominant_order(table.to_numpy()[:, general:])]
    values, (rows, columns) = table.to_numpy(), table.shape
    if ax is None:
        ax = axes(None)
        ax.figure.set_size_inches(6, diagram_height(rows))  # type: ignore[union-attr]
    ax.set(xlim=(-1.35 if general else -0.3, 1.3 if general else 1.9), ylim=(rows - 0.4, -0.6))
    ax.set_axis_off()

    sizes = np.abs(values)
    strongest = sizes[:, general:].argmax(axis=1) + general
    heights = _heights(strongest - general, columns - general)
    centres = np.array([(-1, (rows - 1) / 2)] * general + [(1, height) for height in heights])
    boxes = [_node(ax, (0, row), name, "square,pad=0.25") for row, name in enumerate(table.index)]
    ovals = [_node(ax, *each, "ellipse,pad=0.5") for each in zip(centres, table, strict=True)]
    for (row, column), value in np.ndenumerate(values):
        if abs(value) >= hide or column == strongest[row]:
            side = int(centres[column, 0] > 0)
            style = _line(value, abs(value) / sizes.max()) | {
                "patchA": ovals[column].get_bbox_patch()
            }
            ax.annotate(
                "", (side, 0.5), tuple(centres[column]), xycoords=boxes[row], textcoords="data",
                arrowprops=style | {"arrowstyle": "-|>", "shrinkB": 4},
            )  # fmt: skip
            share = 0.65 if column in (strongest[row], general - 1) else 0.45
            across, down = centres[column] + share * ((0, row) - centres[column])
            ax.text(across, down, f"{value:.2f}", **_NUMBER)

    phi = np.asarray(getattr(source, "phi", np.eye(columns)))
    for first, second in combinations(range(columns), 2):
        if abs(value := phi[first, second]) >= _WEAKEST_CORRELATION:
            _arc(
                ax,
                centres[[first, second], 1],
                0.15 + 0.5 * (second - first) / (columns - 1),
                value,
            )
    return ax


def _heights(strongest: np.ndarray, factors: int) -> np.ndarray:
    """Each factor stands beside its variables, unless one has none."""
    counts = np.bincount(strongest, minlength=factors)
    if not counts.all():
        counts = np.full(factors, len(strongest) / factors)
    return np.cumsum(counts) - (counts + 1) / 2


def _node(ax: Axes, place: tuple[float, float], name: Any, shape: str) -> Any:
    frame = {"boxstyle": shape, "facecolor": "white", "linewidth": 0.8}
    text = literal(name)
    return ax.text(*place, text, ha="center", va="center", fontsize="small", bbox=frame, zorder=5)


def _line(value: float, strength: float) -> dict[str, Any]:
    return {"color": "0.25", "linewidth": 0.4 + strength, "linestyle": "--" if value < 0 else "-"}


def _arc(ax: Axes, ends: np.ndarray, reach: float, value: float) -> None:
    angles = np.linspace(0, np.pi, 60)
    heights = ends.mean() + (ends[0] - ends[1]) / 2 * np.cos(angles)
    ax.plot(1 + (0.15 + reach) * np.sin(angles), heights, **_line(value, abs(value)))
    ax.text(1.15 + reach, ends.mean(), f"{value:.2f}", **_NUMBER)
