"""What all plots share."""

from typing import Any

try:
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install matplotlib") from error

__all__ = ["Axes", "axes", "literal"]


def axes(given: Axes | None) -> Axes:
    if given is not None:
        return given
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(label: Any) -> str:
    """Keep matplotlib from reading a label as a formula."""
    return str(label).replace("$", r"\$")
