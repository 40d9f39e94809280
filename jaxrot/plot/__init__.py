"""Plots. Each function takes matplotlib axes, or makes them, and returns them."""

from jaxrot.plot.fields import maps
from jaxrot.plot.loadings import before_and_after, curves, factor_pair, heatmap, intervals, scree
from jaxrot.plot.paths import diagram, diagram_height
from jaxrot.plot.solvers import convergence, criteria, criterion_by_angle, performance_profile

__all__ = [
    "before_and_after",
    "convergence",
    "criteria",
    "criterion_by_angle",
    "curves",
    "diagram",
    "diagram_height",
    "factor_pair",
    "heatmap",
    "intervals",
    "maps",
    "performance_profile",
    "scree",
]
