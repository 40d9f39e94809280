"""A job inside the caller's jit, vmap, grad or shard_map."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import jax

from jaxrot.backends import Lanes, placement
from jaxrot.backends.batch import Job
from jaxrot.backends.derivative import differentiable
from jaxrot.backends.execution import Execution
from jaxrot.backends.mapping import Strategy, for_each
from jaxrot.backends.remedies import Leeway
from jaxrot.runtime.settings import own_settings
from jaxrot.runtime.threads import budget
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare


def run_traced(job: Job, execution: Execution, leeway: Leeway, limited: bool) -> Outcome:
    """The caller's transformation places the work, so a device only suggests a back end.

    `limited`: the caller set `max_steps`, and so may mean to differentiate a run cut short.
    """
    device = execution.devices[0] if execution.devices else placement.default_device()
    lanes = Lanes().sized(job, device)
    backend = execution.backend.sized(job, device) if execution.backend else None
    if backend is None and execution.devices and device.platform != "cpu":
        backend = lanes
    strategy = Strategy(backend, lanes, leeway, int(job.shared.limits.fewest_starts), budget())
    return _solver(job.plan, strategy, limited)(job.shared, job.batch.whole())


@lru_cache(maxsize=64)
def _solver(plan: Plan, strategy: Strategy, limited: bool) -> Callable[[Shared, Item], Outcome]:
    """The search has a derivative rule. A second stage needs none, so it stays outside."""
    search = differentiable(replace(plan, second_stage=None), strategy, limited)
    if (second_stage := plan.second_stage) is None:
        return search

    def one(shared: Shared, given: tuple[Item, Outcome]) -> Outcome:
        return second_stage(
            plan, shared, prepare(plan, shared, given[0]._replace(init=None)), given[1]
        )

    @own_settings()
    def both(shared: Shared, items: Item) -> Outcome:
        outcome = search(shared, items)
        return for_each(plan, one, shared, (items, outcome), outcome.status.ndim)

    return jax.jit(both)
