"""The sets of rotations that a solver can move on."""

from jaxrot.geometry.algebra import Algebra
from jaxrot.geometry.base import Geometry, Point
from jaxrot.geometry.groups import Groups
from jaxrot.geometry.oblique import Oblique
from jaxrot.geometry.orthogonal import Orthogonal
from jaxrot.geometry.partial import PartlyOblique

__all__ = ["Algebra", "Geometry", "Groups", "Oblique", "Orthogonal", "PartlyOblique", "Point"]
