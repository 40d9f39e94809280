"""The back end for accelerators: many climbs in step, one to a vector lane."""

from jaxrot.backends.lanes.rounds import Lanes

__all__ = ["Lanes"]
