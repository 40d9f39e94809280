"""A round's matrices pass through a window. As some finish, those that wait take their places.

So the cost follows their mean length and not their greatest, with the loop compiled once.
A place holds one matrix, and a lane for each of its starts.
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
    """Its places, in whole tiles unless they are fewer than one, and the lanes of each."""
    tile, room = tuning.TILE_LANES, most_lanes(plan) // width
    needed = matrices + -matrices % tile * (matrices > tile)
    return max(min(needed, room - room % tile * (room > tile)), 1), width


class Round(NamedTuple):
    """Climbs are numbered by matrix, and then by start."""

    courses: Course  # in the lanes
    matrices: Array  # which each place has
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
        return len(self.problems.valid)

    @property
    def shape(self) -> tuple[int, int]:
        return window_shape(self.plan, self.count, self.width)

    def blank(self) -> Round:
        course = jax.eval_shape(
            partial(climbing.blank_course, self.plan, self.shared), take(self.problems, 0)
        )
        one = jnp.zeros(1, jnp.int32)
        return Round(
            zeros(course, math.prod(self.shape)),
            jnp.zeros(self.shape[0], jnp.int32),
            zeros(course.state.run, self.count * self.width),
            one,
            one > 0,
        )

    def proceed(self, now: Round, first: Array, wanted: Array, fuel: Array) -> tuple[Round, Array]:
        """Climb from starts `first` onwards, for the `wanted` matrices, until the fuel runs out."""
        if self.plan.closed_form:
            solve = partial(climbing.climb, self.plan, self.shared, fuel=fuel)
            return now._replace(runs=jax.vmap(solve)(self.problems, first)), fuel
        # Places past the end read the last matrix, and write nothing back.
        queue = jnp.where(wanted, jnp.arange(self.count, dtype=jnp.int32), self.count)
        if self.count > self.shape[0]:  # or else each matrix has a place of its own
            places = jnp.where(wanted, jnp.cumsum(wanted, dtype=jnp.int32) - 1, self.count)
            queue = jnp.full_like(queue, self.count).at[places].set(queue, mode="drop")
        admitted = jnp.where(now.under_way, now.admitted, 0)
        return lax.while_loop(
            lambda at: at[0].under_way[0] & (at[1] > 0),
            lambda at: self._shift(queue, first, *at),
            (now._replace(admitted=admitted, under_way=jnp.ones(1, bool)), fuel),
        )

    def _shift(self, queue: Array, first: Array, now: Round, fuel: Array) -> tuple[Round, Array]:
        """Fill the idle places, climb until enough are idle again, and note what has ended."""
        idle = ~running(now.courses).reshape(self.shape).any(axis=1)
        places = now.admitted + jnp.cumsum(idle, dtype=jnp.int32) - 1
        matrices = jnp.where(
            idle, queue.at[places].get(mode="fill", fill_value=self.count), now.matrices
        )
        admitted = jnp.minimum(now.admitted + idle.sum(dtype=jnp.int32), self.count)
        waiting = queue.at[admitted].get(mode="fill", fill_value=self.count) < self.count

        held, lanes = jnp.minimum(matrices, self.count - 1), jnp.arange(self.width, dtype=jnp.int32)
        problems, starts = take(self.problems, held), first[held, None] + lanes
        entering = (idle & (matrices < self.count))[:, None]
        entering &= starts < self.shared.limits.most_starts
        points = self._each(partial(climbing.start_point, self.plan, self.shared))(
            problems, starts.ravel()
        )
        begun = self._each(self._own(Ascent.begin))(problems, points)
        courses = choose_each(entering.ravel(), begun, now.courses)
        # About half the lanes are idle by then: a place waits for its slowest start.
        few = jnp.where(waiting[0], len(idle) // 2 if self.width == 1 else len(idle) * 3 // 4, 0)
        stopped, fuel = self._climb(problems, courses, few, fuel)
        due = running(courses) & ~running(stopped)
        courses = self._each(self._own(Ascent.review))(problems, stopped, points, due)
        climbs = (matrices[:, None] * self.width + lanes).ravel()
        ended = jnp.where(due & ~running(courses), climbs, self.count * self.width)
        runs = jax.tree.map(
            lambda whole, part: whole.at[ended].set(part, mode="drop"),
            now.runs,
            self._each(self._own(Ascent.end))(problems, courses),
        )
        return Round(courses, matrices, runs, admitted, waiting | running(courses).any()), fuel

    def _climb(
        self, problems: Problem, courses: Course, few: Array, fuel: Array
    ) -> tuple[Course, Array]:
        """Until only a `few` places have a lane running."""
        advance = self._own(lambda way, now: choose(running(now), way.advance(now), now))
        if self.width > 1:  # an axis of length one would cost six kernels
            advance, courses = jax.vmap(advance, (None, 0)), unmerged(courses, self.shape)
        trip: Any = jax.vmap(advance)
        if in_tiles := self.plan.algebra.fused and self.shape[0] % tuning.TILE_LANES == 0:
            trip = partial(over_tiles, advance)
            problems, courses = tiled((problems, courses), tuning.TILE_LANES)

        def busy(courses: Course) -> Array:
            lanes = running(courses)
            return (lanes.any(axis=1) if self.width > 1 else lanes).sum(dtype=jnp.int32)

        courses, fuel = lax.while_loop(
            lambda now: (busy(now[0]) > few) & (now[1] > 0),
            lambda now: (trip(problems, now[0]), now[1] - 1),
            (courses, fuel),
        )
        courses = untiled(courses) if in_tiles else courses
        return merged(courses, self.shape) if self.width > 1 else courses, fuel

    def _each(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Map it over the places' problems, and over arguments and results that go by lane."""

        def place(problem: Problem, *lanes: Any) -> Any:
            return jax.vmap(partial(function, problem))(*lanes)

        return lambda problems, *lanes: merged(
            jax.vmap(place)(problems, *unmerged(lanes, self.shape)), self.shape
        )

    def _own(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def one(problem: Problem, *rest: Any) -> Any:
            return method(climbing.ascent(self.plan, self.shared, problem), *rest)

        return one
