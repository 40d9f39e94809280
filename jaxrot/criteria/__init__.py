"""The built-in criteria: plain functions from a p x m matrix to a number to maximise."""

from jaxrot.criteria.information import entropy, infomax, mccammon
from jaxrot.criteria.losses import (
    component_loss,
    linear_right_constant,
    lp,
    quadratic_right_constant,
    simplimax,
)
from jaxrot.criteria.products import bentler, bigeomin, geomin, tandem1, tandem2
from jaxrot.criteria.quartic import (
    bifactor,
    binormamin,
    crawford_ferguson,
    equamax,
    oblimax,
    oblimin,
    orthomax,
    parsimax,
    quartimax,
    quartimin,
    varimax,
    varimin,
)
from jaxrot.criteria.targets import promax, target

__all__ = [
    "bentler",
    "bifactor",
    "bigeomin",
    "binormamin",
    "component_loss",
    "crawford_ferguson",
    "entropy",
    "equamax",
    "geomin",
    "infomax",
    "linear_right_constant",
    "lp",
    "mccammon",
    "oblimax",
    "oblimin",
    "orthomax",
    "parsimax",
    "promax",
    "quadratic_right_constant",
    "quartimax",
    "quartimin",
    "simplimax",
    "tandem1",
    "tandem2",
    "target",
    "varimax",
    "varimin",
]
