"""The back end for processors: one matrix after another, and one start after another."""

from dataclasses import dataclass
from typing import Any

from jax import Array, lax

from jaxrot.backends.base import Backend
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.cpu import pieces
from jaxrot.search.finish import solve
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare


@dataclass(frozen=True)
class Loops(Backend):
    """No matrix waits for another. On one CPU the loops run as single kernels, on threads."""

    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        def one(given: tuple[Item, Array]) -> Outcome:
            problem = prepare(plan, shared, given[0])
            return solve(plan, shared, problem._replace(valid=problem.valid & given[1]))

        return lax.map(one, (items, wanted))

    def run(self, job: Job, devices: tuple[Any, ...], destination: Destination) -> Outcome:
        if len(devices) == 1 and devices[0].platform == "cpu":
            return pieces.run(job.on_host(), destination)
        return super().run(job, devices, destination)
