"""The back end for accelerators: one vector lane for each matrix and start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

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
from jaxrot.status import Status
from jaxrot.trees import Tree, choose, take, unmerged


@dataclass(frozen=True)
class Lanes(Backend):
    """It makes `width` starts a round; the result is that of starts made in turn."""

    width: int = 1

    @property
    def climbs(self) -> int:
        return self.width

    def sized(self, job: Job, device: Any) -> Self:
        wanted = min(int(job.shared.limits.fewest_starts), FEWEST_STARTS)
        return replace(self, width=min(wanted, climbs_that_fit(job, device)))

    def solve(self, plan: Plan, shared: Shared, items: Item, wanted: Array) -> Outcome:
        rounds = self._rounds(plan, shared, items, wanted)
        return rounds.end(rounds.proceed(rounds.begin(), climbing.ENDLESS))

    def resume(
        self, plan: Plan, shared: Shared, items: Item, memory: Any, fuel: Array
    ) -> tuple[Outcome, Any, Array]:
        rounds = self._rounds(plan, shared, items)
        state = rounds.proceed(choose(memory.begun.any(), memory, rounds.begin()), fuel)
        return rounds.end(state), state, state.tallies.unfinished

    def memory(self, plan: Plan, shared: Shared, items: Item) -> "_State":
        return self._rounds(plan, shared, items).begin()

    def _rounds(self, plan: Plan, shared: Shared, items: Item, wanted: Any = True) -> "_Rounds":
        plan = plan.using(Algebra(fused=items.matrix.shape[-1] <= tuning.MOST_FUSED_LANE_COLUMNS))
        problems = prepare_all(plan, shared, items)
        return _Rounds(plan, shared, problems._replace(valid=problems.valid & wanted), self.width)


class _State(NamedTuple):
    tallies: Tally
    courses: Course  # of the round under way; none is running between rounds
    begun: Array


@dataclass(frozen=True)
class _Rounds:
    plan: Plan
    shared: Shared
    problems: Problem
    width: int

    def begin(self) -> _State:
        tallies = jax.vmap(partial(climbing.blank_tally, self.plan, self.shared))(self.problems)
        lanes = self._for_lanes(self.problems)
        courses = _halted(self._each(Ascent.begin)(lanes, lanes.start), jnp.array(True))
        return _State(tallies, courses, jnp.ones_like(tallies.unfinished))

    def proceed(self, state: _State, fuel: Array) -> _State:
        """Go on until the end, or for `fuel` trips."""
        return lax.while_loop(
            lambda now: now[0].tallies.unfinished.any() & (now[1] > 0),
            lambda now: self._climb(*now),
            (state, jnp.asarray(fuel)),
        )[0]

    def end(self, state: _State) -> Outcome:
        return jax.vmap(partial(finish, self.plan, self.shared))(self.problems, state.tallies)

    def _climb(self, state: _State, fuel: Array) -> tuple[_State, Array]:
        """One climb in every lane. If that ends the round, its runs are recorded."""
        plan, shared, (tallies, courses, _) = self.plan, self.shared, state
        lanes, offsets = self._for_lanes(self.problems), jnp.arange(self.width, dtype=jnp.int32)
        starts = (tallies.n_starts[:, None] + offsets).ravel()
        if plan.closed_form:
            runs = jax.vmap(partial(climbing.climb, plan, shared, fuel=fuel))(lanes, starts)
        else:
            points = jax.vmap(partial(climbing.start_point, plan, shared))(lanes, starts)
            needed = self._for_lanes(tallies.unfinished) & (starts < shared.limits.most_starts)
            fresh = _halted(self._each(Ascent.begin)(lanes, points), ~needed)
            courses = choose(running(courses).any(), courses, fresh)
            advance = self._each(lambda way, now: choose(running(now), way.advance(now), now))
            stopped, fuel = _retiring(advance, lanes, courses, fuel, tuning.LANE_SHRINKS)
            due = running(courses) & ~running(stopped)
            courses = self._each(Ascent.review)(lanes, stopped, points, due)
            runs = self._each(Ascent.end)(lanes, courses)
        runs = unmerged(runs, (len(tallies.n_starts), self.width))
        recorded = jax.vmap(partial(record_all, plan, shared))(tallies, runs)
        tallies = choose(running(courses).any(), tallies, recorded)
        return state._replace(tallies=tallies, courses=courses), fuel

    def _for_lanes(self, each_matrix: Tree) -> Tree:
        return jax.tree.map(lambda leaf: leaf.repeat(self.width, axis=0), each_matrix)

    def _each(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def one(problem: Problem, *rest: Any) -> Any:
            return method(climbing.ascent(self.plan, self.shared, problem), *rest)

        return jax.vmap(one)


def _halted(courses: Course, idle: Array) -> Course:
    log = courses.state.log
    log = log._replace(status=jnp.where(idle, Status.MAX_STEPS, log.status).astype(jnp.int32))
    return courses._replace(state=courses.state._replace(log=log))


def _retiring(
    advance: Callable[[Problem, Course], Course],
    problems: Problem,
    courses: Course,
    fuel: Array,
    shrinks: tuple[int, ...],
) -> tuple[Course, Array]:
    """Advance all lanes until the stragglers fit a narrower batch, and go on with that."""
    count = len(problems.valid)
    room = count // shrinks[0] if shrinks and count // shrinks[0] >= tuning.FEWEST_LANES else 0
    courses, fuel = lax.while_loop(
        lambda now: (running(now[0]).sum() > room) & (now[1] > 0),
        lambda now: (advance(problems, now[0]), now[1] - 1),
        (courses, fuel),
    )
    if not room:
        return courses, fuel
    # Spare places point past the end: they read the last lane and write nothing back.
    (places,) = jnp.nonzero(running(courses), size=room, fill_value=count)
    sources = jnp.minimum(places, count - 1)
    rest, fuel = _retiring(advance, *take((problems, courses), sources), fuel, shrinks[1:])
    merge = partial(jax.tree.map, lambda whole, part: whole.at[places].set(part, mode="drop"))
    return merge(courses, rest), fuel
