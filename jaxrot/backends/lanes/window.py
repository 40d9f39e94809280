"""A round's climbs pass through a window of lanes. As some end, those that wait take their places.

So the cost follows the climbs' mean length and not their greatest, with the loop compiled once.
If the whole round fits, nothing waits, and the starts of a matrix share it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends.lanes.tiles import over_tiles, tiled, untiled
from jaxrot.search import climbing
from jaxrot.search.plan import Plan, Shared
from jaxrot.search.problem import Problem
from jaxrot.solvers.ascent import Ascent, Course, running
from jaxrot.solvers.diagnostics import Run
from jaxrot.trees import choose, choose_each, merged, take, unmerged, zeros


def most_lanes(plan: Plan) -> int:
    return max(tuning.WINDOW_BYTES // (plan.loadings.size * plan.loadings.dtype.itemsize), 1)


def window_shape(plan: Plan, matrices: int, width: int) -> tuple[int, int]:
    """How many matrices the window holds, and how many lanes share each.

    While climbs wait, each has a copy: a shared place would wait for its slowest start.
    """
    sharing = width if matrices * width <= most_lanes(plan) else 1
    places = min(max(matrices, 1) * width // sharing, most_lanes(plan))
    return places + -places % tuning.TILE_LANES * (places > tuning.TILE_LANES), sharing


class Round(NamedTuple):
    """Climbs are numbered by matrix, and then by start."""

    courses: Course  # in the lanes
    climbs: Array  # which each lane has
    runs: Run  # of the climbs that have ended
    admitted: Array  # how far the queue has moved
    under_way: Array


@dataclass(frozen=True)
class Window:
    plan: Plan
    shared: Shared
    problems: Problem
    width: int  # starts of each matrix

    @property
    def count(self) -> int:
        return len(self.problems.valid) * self.width

    @property
    def shape(self) -> tuple[int, int]:
        return window_shape(self.plan, len(self.problems.valid), self.width)

    @property
    def lanes(self) -> int:
        return math.prod(self.shape)

    def blank(self) -> Round:
        course = jax.eval_shape(
            partial(climbing.blank_course, self.plan, self.shared), take(self.problems, 0)
        )
        lanes, one = self.lanes, jnp.zeros(1, jnp.int32)
        return Round(
            zeros(course, lanes),
            jnp.zeros(lanes, jnp.int32),
            zeros(course.state.run, self.count),
            one,
            one > 0,
        )

    def proceed(self, now: Round, first: Array, wanted: Array, fuel: Array) -> tuple[Round, Array]:
        """Climb from starts `first` onwards, for the `wanted` matrices, until the fuel runs out."""
        starts = (first[:, None] + jnp.arange(self.width, dtype=jnp.int32)).ravel()
        needed = wanted.repeat(self.width) & (starts < self.shared.limits.most_starts)
        if self.plan.closed_form:
            solve = partial(climbing.climb, self.plan, self.shared, fuel=fuel)
            return now._replace(runs=jax.vmap(solve)(self.problems, starts)), fuel
        # Places past the end read the last climb, and write nothing back.
        queue = jnp.where(needed, jnp.arange(self.count, dtype=jnp.int32), self.count)
        if self.count > self.lanes:  # or else each climb has a lane of its own
            places = jnp.where(needed, jnp.cumsum(needed, dtype=jnp.int32) - 1, self.count)
            queue = jnp.full_like(queue, self.count).at[places].set(queue, mode="drop")
        admitted = jnp.where(now.under_way, now.admitted, 0)
        return lax.while_loop(
            lambda at: at[0].under_way[0] & (at[1] > 0),
            lambda at: self._shift(queue, starts, *at),
            (now._replace(admitted=admitted, under_way=jnp.ones(1, bool)), fuel),
        )

    def _shift(self, queue: Array, starts: Array, now: Round, fuel: Array) -> tuple[Round, Array]:
        """Fill the idle lanes, climb until enough are idle again, and note what has ended."""
        idle = ~running(now.courses)
        places = now.admitted + jnp.cumsum(idle, dtype=jnp.int32) - 1
        climbs = jnp.where(
            idle, queue.at[places].get(mode="fill", fill_value=self.count), now.climbs
        )
        entering = idle & (climbs < self.count)
        admitted = jnp.minimum(now.admitted + idle.sum(dtype=jnp.int32), self.count)
        waiting = queue.at[admitted].get(mode="fill", fill_value=self.count) < self.count

        held = jnp.minimum(climbs, self.count - 1)
        problems = take(self.problems, held // self.width)
        points = jax.vmap(partial(climbing.start_point, self.plan, self.shared))(
            problems, starts[held]
        )
        courses = choose_each(
            entering, jax.vmap(self._own(Ascent.begin))(problems, points), now.courses
        )
        few = jnp.where(waiting[0], self.lanes // 2, 0)
        stopped, fuel = self._climb(problems, courses, few, fuel)
        due = running(courses) & ~running(stopped)
        courses = jax.vmap(self._own(Ascent.review))(problems, stopped, points, due)
        ended = jnp.where(due & ~running(courses), climbs, self.count)
        runs = jax.tree.map(
            lambda whole, part: whole.at[ended].set(part, mode="drop"),
            now.runs,
            jax.vmap(self._own(Ascent.end))(problems, courses),
        )
        return Round(courses, climbs, runs, admitted, waiting | running(courses).any()), fuel

    def _climb(
        self, problems: Problem, courses: Course, few: Array, fuel: Array
    ) -> tuple[Course, Array]:
        """Until only a `few` lanes are running."""
        advance = self._own(lambda way, now: choose(running(now), way.advance(now), now))
        places, sharing = self.shape
        if sharing > 1:
            advance, courses = jax.vmap(advance, (None, 0)), unmerged(courses, self.shape)
            problems = take(self.problems, jnp.arange(places).clip(max=self.count // sharing - 1))
        trip: Any = jax.vmap(advance)
        if in_tiles := self.plan.algebra.fused and places % tuning.TILE_LANES == 0:
            trip = partial(over_tiles, advance)
            problems, courses = tiled((problems, courses), tuning.TILE_LANES)
        courses, fuel = lax.while_loop(
            lambda now: (running(now[0]).sum(dtype=jnp.int32) > few) & (now[1] > 0),
            lambda now: (trip(problems, now[0]), now[1] - 1),
            (courses, fuel),
        )
        courses = untiled(courses) if in_tiles else courses
        return merged(courses, self.shape) if sharing > 1 else courses, fuel

    def _own(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def one(problem: Problem, *rest: Any) -> Any:
            return method(climbing.ascent(self.plan, self.shared, problem), *rest)

        return one
