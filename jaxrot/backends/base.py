"""A back end maps the search for one matrix over many, on whatever devices it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from jax import Array

from jaxrot.backends import sharded
from jaxrot.backends.batch import Destination, Job
from jaxrot.search.plan import Item, Outcome, Plan, Shared


@dataclass(frozen=True)
class Backend(ABC):
    """Subclasses are frozen dataclasses: equal back ends share their compiled code."""

    side_by_side: ClassVar[bool] = False  # it vectorises over matrices

    @abstractmethod
    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        """For items with one leading axis, inside a trace. Only the `wanted` need be solved."""

    @property
    def climbs(self) -> int:
        """How many it keeps in memory for each matrix."""
        return 1

    def sized(self, job: Job, device: Any) -> Self:
        """With whatever it compiles in chosen for this job."""
        return self

    def run(self, job: Job, devices: tuple[Any, ...], destination: Destination) -> Outcome:
        """For concrete arrays: `solve`, on pieces that are sharded over the devices."""
        return sharded.run(self, job, devices, destination)
