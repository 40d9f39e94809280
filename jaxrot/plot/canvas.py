"""What all plots share."""

from typing import Any

lazy from matplotlib import pyplot
lazy from matplotlib.transforms import ScaledTranslation

try:
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install matplotlib") from error

__all__ = ["Axes", "axes", "legend_below", "line_style", "literal"]

_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_MARKERS = "osD^v<>PX*hp"


def axes(given: Axes | None) -> Axes:
    if given is not None:
        return given
    return pyplot.subplots(layout="constrained")[1]


def literal(label: Any) -> str:
    """Keep matplotlib from reading a label as a formula."""
    return str(label).replace("$", r"\$")


def line_style(number: int, **changes: Any) -> dict[str, Any]:
    """Dashes and markers tell sixty lines apart without their colours."""
    style = {"color": f"C{number % 10}", "linestyle": _DASHES[number % len(_DASHES)]}
    marks = {"marker": _MARKERS[number % len(_MARKERS)], "markerfacecolor": "white"}
    return style | marks | {"markersize": 5, "markevery": (0.03 * (number % 6), 0.2)} | changes


def legend_below(ax: Axes, columns: int = 2) -> None:
    """Where it hides nothing."""
    beneath = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": beneath,
    }
    ax.legend(**place, ncols=columns, fontsize="small", frameon=False, handlelength=3.5)
