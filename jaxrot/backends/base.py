"""A back end maps the search for one matrix over many, on whatever devices it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrot.backends import sharded
from jaxrot.backends.batch import Destination, Job
from jaxrot.search.plan import Item, Outcome, Plan, Shared


@dataclass(frozen=True)
class Backend(ABC):
    """Subclasses are frozen dataclasses: equal back ends share their compiled code."""

    @abstractmethod
    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        """For items with one leading axis, inside a trace. Only the `wanted` need be solved."""

    def resume(
        self, plan: Plan, shared: Shared, items: Item, memory: Any, fuel: Array
    ) -> tuple[Outcome, Any, Array]:
        """Solve for about `fuel` trips, so that a long piece can report progress and give up.

        Returns the outcome so far, the memory for the next call, and which items are unfinished.
        All have a leading axis.
        """
        everything = jnp.full(len(items.matrix), True)
        return self.solve(plan, shared, items, everything), None, ~everything

    def memory(self, plan: Plan, shared: Shared, items: Item) -> Any:
        """An example of it. The first call of `resume` gets zeros of this shape."""
        return None

    @property
    def climbs(self) -> int:
        """How many it keeps in memory for each matrix."""
        return 1

    def abreast(self, plan: Plan, count: int) -> int:
        """How many evaluations one trip of `resume` makes, in a piece of `count` matrices."""
        return count * self.climbs

    def sized(self, job: Job, device: Any) -> Self:
        """With whatever it compiles in chosen for this job."""
        return self

    def run(self, job: Job, devices: tuple[Any, ...], destination: Destination) -> Outcome:
        """For concrete arrays: `solve`, on pieces that are sharded over the devices."""
        return sharded.run(self, job, devices, destination)
