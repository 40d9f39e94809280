"""The back end for accelerators: one vector lane for each matrix and start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends.base import Backend
from jaxrot.backends.batch import Job
from jaxrot.backends.demand import climbs_that_fit
from jaxrot.geometry import Algebra
from jaxrot.search import climbing
from jaxrot.search.finish import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, prepare_all
from jaxrot.search.starts import FEWEST_STARTS
from jaxrot.search.tally import Tally, record_all
from jaxrot.solvers.ascent import Ascent, Course, running
from jaxrot.solvers.diagnostics import Run
from jaxrot.status import Status
from jaxrot.trees import choose, take


@dataclass(frozen=True)
class Lanes(Backend):
    """It makes `width` starts a round; the result is that of starts made in turn."""

    width: int = 1

    side_by_side: ClassVar[bool] = True

    @property
    def climbs(self) -> int:
        return self.width

    def sized(self, job: Job, device: Any) -> Self:
        wanted = min(int(job.shared.limits.fewest_starts), FEWEST_STARTS)
        return replace(self, width=min(wanted, climbs_that_fit(job, device)))

    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        fused = items.matrix.shape[-1] <= tuning.MOST_FUSED_LANE_COLUMNS
        return _solve(plan.using(Algebra(fused=fused)), self.width, shared, items, wanted)


def _solve(plan: Plan, width: int, shared: Shared, items: Item, wanted: Array) -> Outcome:
    problems = prepare_all(plan, shared, items)
    problems = problems._replace(valid=problems.valid & wanted)
    owners, offsets = jnp.divmod(jnp.arange(len(problems.valid) * width, dtype=jnp.int32), width)

    def one_round(tallies: Tally) -> Tally:
        starts = tallies.n_starts[owners] + offsets
        needed = tallies.unfinished[owners] & (starts < shared.limits.most_starts)
        lanes = problems if width == 1 else take(problems, owners)
        runs = _climb_all(plan, shared, lanes, starts, needed)
        grouped = jax.tree.map(
            lambda leaf: leaf.reshape(len(problems.valid), width, *leaf.shape[1:]), runs
        )
        return jax.vmap(partial(record_all, plan, shared))(tallies, grouped)

    tallies = jax.vmap(partial(climbing.blank_tally, plan, shared))(problems)
    tallies = lax.while_loop(lambda each: each.unfinished.any(), one_round, tallies)
    return jax.vmap(partial(finish, plan, shared))(problems, tallies)


def _climb_all(plan: Plan, shared: Shared, problems: Problem, starts: Array, wanted: Array) -> Run:
    if plan.closed_form:
        return jax.vmap(partial(climbing.climb, plan, shared, fuel=climbing.ENDLESS))(
            problems, starts
        )

    def each(method: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(
            lambda problem, *rest: method(climbing.ascent(plan, shared, problem), *rest)
        )

    @each
    def advance(ascent: Ascent, course: Course) -> Course:
        return choose(running(course), ascent.advance(course), course)

    def one_climb(courses: Course) -> Course:
        stopped = _retiring(advance, problems, courses, tuning.LANE_SHRINKS)
        return each(Ascent.review)(problems, stopped, points, running(courses))

    points = jax.vmap(partial(climbing.start_point, plan, shared))(problems, starts)
    courses = each(Ascent.begin)(problems, points)
    log = courses.state.log
    log = log._replace(status=jnp.where(wanted, log.status, Status.MAX_STEPS).astype(jnp.int32))
    courses = courses._replace(state=courses.state._replace(log=log))
    if plan.examined:
        courses = lax.while_loop(lambda courses: running(courses).any(), one_climb, courses)
    return each(Ascent.end)(problems, courses if plan.examined else one_climb(courses))


def _retiring(
    advance: Callable[[Problem, Course], Course],
    problems: Problem,
    courses: Course,
    shrinks: tuple[int, ...],
) -> Course:
    """Advance all lanes until the stragglers fit a narrower batch, and go on with that."""
    count = len(problems.valid)
    room = count // shrinks[0] if shrinks and count // shrinks[0] >= tuning.FEWEST_LANES else 0
    courses = lax.while_loop(
        lambda each: running(each).sum() > room, partial(advance, problems), courses
    )
    if not room:
        return courses
    # Spare places point past the end: they read the last lane and write nothing back.
    (places,) = jnp.nonzero(running(courses), size=room, fill_value=count)
    sources = jnp.minimum(places, count - 1)
    rest = _retiring(advance, take(problems, sources), take(courses, sources), shrinks[1:])
    return jax.tree.map(lambda whole, part: whole.at[places].set(part, mode="drop"), courses, rest)
