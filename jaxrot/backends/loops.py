"""The back end for processors: one matrix after another, and one start after another."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.backends.base import Backend
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.cpu import pieces
from jaxrot.search import climbing
from jaxrot.search.finish import finish, solve
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, prepare, prepare_all
from jaxrot.search.tally import Tally, record
from jaxrot.solvers.ascent import Course
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.trees import choose


@dataclass(frozen=True)
class Loops(Backend):
    """No matrix waits for another. On one CPU the loops run as single kernels, on threads."""

    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        def one(given: tuple[Item, Array]) -> Outcome:
            problem = prepare(plan, shared, given[0])
            return solve(plan, shared, problem._replace(valid=problem.valid & given[1]))

        return lax.map(one, (items, wanted))

    def resume(
        self, plan: Plan, shared: Shared, items: Item, memory: Any, fuel: Array
    ) -> tuple[Outcome, Any, Array]:
        if plan.closed_form:
            return super().resume(plan, shared, items, memory, fuel)

        def one(given: tuple[Item, _Paused]) -> tuple[Outcome, _Paused, Array]:
            problem = prepare(plan, shared, given[0])
            paused = choose(given[1].begun, given[1], _Paused.blank(plan, shared, problem))
            paused = lax.while_loop(
                lambda now: now[0].tally.unfinished & (now[1] > 0),
                lambda now: now[0].advanced(plan, shared, problem, now[1]),
                (paused, fuel),
            )[0]
            return finish(plan, shared, problem, paused.tally), paused, paused.tally.unfinished

        return lax.map(one, (items, memory))

    def memory(self, plan: Plan, shared: Shared, items: Item) -> Any:
        problems = prepare_all(plan, shared, items)
        return (
            None if plan.closed_form else jax.vmap(partial(_Paused.blank, plan, shared))(problems)
        )

    def run(self, job: Job, devices: tuple[Any, ...], destination: Destination) -> Outcome:
        if len(devices) == 1 and devices[0].platform == "cpu":
            return pieces.run(job.on_host(), destination)
        return super().run(job, devices, destination)


class _Paused(NamedTuple):
    """A search between two calls."""

    tally: Tally
    course: Course
    begun: Array

    @classmethod
    def blank(cls, plan: Plan, shared: Shared, problem: Problem) -> _Paused:
        given = plan, shared, problem
        return cls(climbing.blank_tally(*given), climbing.blank_course(*given), jnp.array(True))

    def advanced(
        self, plan: Plan, shared: Shared, problem: Problem, fuel: Array
    ) -> tuple[_Paused, Array]:
        """To the end of the start in hand, or of the fuel; and the fuel that is left."""
        tally, spent = self.tally, self.course.state.log.evaluations
        most = spent + jnp.minimum(fuel, climbing.ENDLESS - spent)
        course, run = climbing.go_on(
            plan, shared, problem, tally.n_starts, self.course, most, tally.best
        )
        ended = self.blank(plan, shared, problem)._replace(tally=record(plan, shared, tally, run))
        paused = choose(run.status == RUNNING, self._replace(course=course), ended)
        return paused, fuel - (run.evaluations - spent)
