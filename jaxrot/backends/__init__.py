"""From one matrix to many: the back ends, and the devices that they run on."""

from jaxrot.backends.base import Backend
from jaxrot.backends.lanes import Lanes
from jaxrot.backends.loops import Loops

BACKENDS: dict[str, Backend] = {"loops": Loops(), "lanes": Lanes()}

__all__ = ["BACKENDS", "Backend", "Lanes", "Loops"]
