"""Climbs that end at a given distance from a given goal, whatever their solver would say.

One compiled function finds where a solver is bound, counts its work to there, and is timed.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrot.backends.batch import Job
from jaxrot.backends.cpu.kernel import Fuse, compiled
from jaxrot.geometry import Point
from jaxrot.runtime.compiler import remembered
from jaxrot.runtime.threads import give_up_if_unwanted
from jaxrot.search.plan import Item, Plan, Shared
from jaxrot.search.problem import Problem, objective, prepare, prepare_ahead, prepared
from jaxrot.solvers.diagnostics import AT_KINK, RUNNING
from jaxrot.solvers.loop import Climb, State
from jaxrot.solvers.stopping import Stopping
from jaxrot.trees import choose, put, take

_EACH_STEP, _NOTES = 64, 160  # later steps are noted ever more thinly, up to about 100,000
_PIECE = 32  # runs
_ENDLESS = np.iinfo(np.int32).max


class Terms(NamedTuple):
    """For each run. A negative accuracy says that there is no goal, and that nothing is noted."""

    rotation: Any
    phi: Any
    accuracy: Any
    tolerance: Any  # of the solver's own rule
    most_trips: Any


class Finish(NamedTuple):
    rotation: Any
    value: Any
    status: Any
    steps: Any
    trips: Any  # each is a value with its gradient
    evaluations: Any  # those, and what the solver asked for besides
    distance: Any
    notes: Any  # the fields of a `History`, in columns


class Race:
    """For a job's matrices, each from its `init`: on one thread, or side by side on a device."""

    def __init__(self, job: Job, device: Any | None, advance: Callable[[float], Any]) -> None:
        self._job, self._device, self._advance = job, device, advance
        self._count = len(job.batch)
        self._size = self._count if device else min(self._count, _PIECE)

    def free(self, tolerance: float) -> Finish:
        """Until the solver stops by itself."""
        return self._run(self._terms(-1, tolerance, _ENDLESS))[0]

    def towards(self, rotation: np.ndarray, phi: np.ndarray, accuracy: float) -> Finish:
        terms = self._terms(accuracy, 0, _ENDLESS)
        rotation, phi = (np.reshape(each, terms.rotation.shape) for each in (rotation, phi))
        return self._run(terms._replace(rotation=rotation, phi=phi))[0]

    def seconds(self, trips: np.ndarray) -> float:
        """For so many trips of each run, without measuring distances, and beyond setting up."""
        terms = self._terms(-1, 0, trips)
        times = [self._run(terms)[1]]
        while len(times) < 10 and sum(times) < 0.1:
            times.append(self._run(terms, worth=0)[1])
        idle = min(self._run(self._terms(-1, 0, 0), worth=0)[1] for _ in range(5))
        return max(min(times) - idle, min(times) / 10)

    def compile(self) -> float:
        began = time.perf_counter()
        self._piece(0, self._terms(-1, 0, 0))
        return time.perf_counter() - began

    def _terms(self, accuracy: float, tolerance: float, trips: Any) -> Terms:
        dtype, columns = self._job.batch.dtype, self._job.plan.loadings.shape[1]
        square, real = np.zeros((self._count, columns, columns), dtype), np.finfo(dtype).dtype
        near, own = (np.full(self._count, each, real) for each in (accuracy, tolerance))
        return Terms(square, square, near, own, np.full(self._count, trips, np.int32))

    def _run(self, terms: Terms, worth: int = 1) -> tuple[Finish, float]:
        pieces, seconds = [], 0.0
        for begin in range(0, self._count, self._size):
            give_up_if_unwanted()
            piece, spent = self._piece(begin, terms)
            pieces.append(piece)
            seconds += spent
            self._advance(worth * min(self._size, self._count - begin) / self._count)
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self._count], *pieces), seconds

    def _piece(self, begin: int, terms: Terms) -> tuple[Finish, float]:
        (plan, shared, batch), places = self._job, np.arange(begin, begin + self._size)
        own = take(terms, np.minimum(places, self._count - 1))
        own = own._replace(most_trips=np.where(places < self._count, own.most_trips, np.int32(0)))
        given = shared, batch.piece(begin, self._count, self._size), own
        if self._device is None:
            call = compiled(_in_turn, plan, *given)
        else:
            given = jax.block_until_ready(jax.device_put(given, self._device))
            call = _side_by_side(plan, given)
        began = time.perf_counter()
        finish = jax.block_until_ready(call(*given))
        seconds = time.perf_counter() - began
        return jax.device_get(finish), seconds


def _in_turn(plan: Plan, fuse: Fuse, shared: Shared, items: Item, terms: Terms) -> Finish:
    def all_runs(shared: Shared, given: Any, terms: Terms) -> Finish:
        return lax.map(
            lambda x: _climb(plan, shared, prepared(plan, shared, x[0]), x[1]), (given, terms)
        )

    return fuse(all_runs, shared, prepare_ahead(plan, shared, items), terms)


@remembered
def _side_by_side(plan: Plan, _: Any) -> Callable[..., Finish]:
    def one(shared: Shared, item: Item, terms: Terms) -> Finish:
        return _climb(plan, shared, prepare(plan, shared, item), terms)

    return jax.jit(jax.vmap(one, (None, 0, 0)))


def _climb(plan: Plan, shared: Shared, problem: Problem, terms: Terms) -> Finish:
    goal, real = objective(plan, shared, problem), terms.accuracy.dtype
    steps = shared.limits.steps.astype(jnp.int32)
    climb = Climb(goal, plan.solver, Stopping(terms.tolerance, steps))
    end = Point(terms.rotation, None if problem.start.phi is None else terms.phi)
    size = goal.extent(goal.loadings(end))

    def noted(state: State, before: Point, notes: Array) -> tuple[Array, Array]:
        here, number = state.position, state.log.steps
        apart = jax.tree.map(jnp.subtract, here.point, end)
        distance = goal.extent(goal.loadings(apart)) / size
        if apart.phi is not None:
            distance = jnp.maximum(distance, jnp.abs(apart.phi).max())
        step = jnp.linalg.norm(here.point.rotation - before.rotation) * (number > 0)
        slope = jnp.linalg.norm(here.gradient) * here.unit
        entry = jnp.stack([here.value, slope, step, state.log.evaluations.astype(real), distance])
        thinned = _EACH_STEP + 13 * jnp.log(jnp.maximum(number, 1).astype(real) / _EACH_STEP)
        place = jnp.where(
            number < _EACH_STEP, number, jnp.minimum(thinned.astype(jnp.int32), _NOTES - 1)
        )
        return distance, put(notes, place, entry)

    def trip(carried: tuple[State, Array, Array, Array]) -> tuple[State, Array, Array, Array]:
        before, trips, distance, notes = carried
        state = climb.advance(before)
        due = (terms.accuracy >= 0) & (state.log.steps > before.log.steps)
        note = partial(noted, state, before.position.point, notes)
        distance, notes = lax.cond(due, note, lambda: (distance, notes))
        return state, trips + 1, distance, notes

    def unfinished(carried: tuple[State, Array, Array, Array]) -> Array:
        state, trips, distance, _ = carried
        return (
            (state.log.status == RUNNING)
            & (trips < terms.most_trips)
            & ~(distance <= terms.accuracy)
        )

    blank = jnp.int32(0), jnp.full((), jnp.inf, real), jnp.full((_NOTES, 5), jnp.nan, real)
    state, trips, distance, notes = lax.while_loop(
        unfinished, trip, (climb.begin(problem.start), *blank)
    )
    run = choose(state.log.status == AT_KINK, climb.end(state, problem.start), state.run)
    return Finish(
        run.point.rotation,
        run.value,
        run.status,
        run.steps,
        trips,
        run.evaluations,
        distance,
        notes,
    )
