"""Write names beside points, so that they do not overprint."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxrot.plot.canvas import Axes, literal

_HEIGHT, _LETTER = 10, 5.5  # in points, of small type
_RINGS = (4, 13, 22, 34, 48, 66)
_WAYS = np.array(
    [(0, 1), (1, 0), (-1, 0), (0, -1), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7)]
)


def name_points(ax: Axes, points: np.ndarray, names: Iterable[Any], colours: Sequence[str]) -> None:
    """Each takes the nearest free place inside the axes, with a line if that is not beside it."""
    ax.apply_aspect()
    ax.get_xlim()  # which settles the limits
    in_points = 72 / ax.figure.dpi
    places, frame = ax.transData.transform(points) * in_points, ax.bbox.get_points() * in_points
    taken = [(place, np.full(2, 2.0)) for place in places]  # centres and half sizes
    for point, place, name, colour in zip(
        points, places, map(literal, names), colours, strict=True
    ):
        half = np.array([_LETTER * len(name), _HEIGHT]) / 2
        ways = _WAYS * (1, -1 if point[1] < 0 else 1)
        offsets = np.concatenate([ways * (ring + half) for ring in _RINGS])
        centres, (others, sizes) = place + offsets, map(np.array, zip(*taken, strict=True))
        clashes = (np.abs(centres[:, None] - others) < half + sizes).all(axis=2).sum(axis=1)
        clashes += 2 * ((centres - half < frame[0]) | (centres + half > frame[1])).any(axis=1)
        taken.append((centres[best := clashes.argmin()], half))
        line = {"arrowstyle": "-", "linewidth": 0.4, "color": "0.5", "shrinkA": 0, "shrinkB": 2}
        style: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "fontsize": "small",
            "color": colour,
        }
        style["arrowprops"] = line if best >= len(_WAYS) else None
        ax.annotate(name, tuple(point), tuple(offsets[best]), textcoords="offset points", **style)
