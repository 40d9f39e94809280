"""The search for many matrices at once, with one vector lane for each matrix and start."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine import search
from jaxrot.engine.finish import finish
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import Problem, prepare
from jaxrot.geometry import Algebra
from jaxrot.solvers.loop import Run, State, running
from jaxrot.status import Status
from jaxrot.trees import choose, take

_MOST_FUSED_COLUMNS = 12
_SHRINKS = (4, 8)  # each one compiles the loop again
FEWEST_LANES = 256  # fewer would leave the device just as idle


def solve_lanes(plan: Plan, width: int, shared: Shared, items: Item) -> Outcome:
    """Make `width` starts a round; the result is that of starts made in turn."""
    plan = replace(plan, algebra=Algebra(fused=items.matrix.shape[-1] <= _MOST_FUSED_COLUMNS))
    problems = jax.vmap(partial(prepare, plan, shared))(items)
    owners, offsets = jnp.divmod(jnp.arange(len(problems.valid) * width, dtype=jnp.int32), width)

    def one_round(tallies: search.Tally) -> search.Tally:
        starts = tallies.n_starts[owners] + offsets
        wanted = tallies.unfinished[owners] & (starts < shared.limits[3])
        lanes = problems if width == 1 else take(problems, owners)
        runs = _climb_all(plan, shared, lanes, starts, wanted)
        grouped = jax.tree.map(
            lambda leaf: leaf.reshape(len(problems.valid), width, *leaf.shape[1:]), runs
        )
        return jax.vmap(partial(search.record_all, shared))(tallies, grouped)

    tallies = jax.vmap(partial(search.blank_tally, plan, shared))(problems)
    tallies = lax.while_loop(lambda each: each.unfinished.any(), one_round, tallies)
    return jax.vmap(partial(finish, plan, shared))(problems, tallies)


def _climb_all(plan: Plan, shared: Shared, problems: Problem, starts: Array, wanted: Array) -> Run:
    if plan.closed_form:
        return jax.vmap(partial(search.climb, plan, shared))(problems, starts)
    climber = partial(search.climber, plan, shared)
    points = jax.vmap(partial(search.start_point, plan, shared))(problems, starts)
    states = jax.vmap(lambda problem, point: climber(problem).begin(point))(problems, points)
    status = jnp.where(wanted, states.run.status, Status.MAX_STEPS).astype(jnp.int32)

    @jax.vmap
    def advance(problem: Problem, state: State) -> State:
        return choose(running(state), climber(problem).advance(state), state)

    states = _retiring(
        advance, problems, states._replace(run=states.run._replace(status=status)), _SHRINKS
    )
    return jax.vmap(lambda problem, *rest: climber(problem).end(*rest))(problems, states, points)


def _retiring(
    advance: Callable[[Problem, State], State],
    problems: Problem,
    states: State,
    shrinks: tuple[int, ...],
) -> State:
    """Advance all lanes until the stragglers fit a narrower batch, and go on with that."""
    count = len(problems.valid)
    room = count // shrinks[0] if shrinks and count // shrinks[0] >= FEWEST_LANES else 0
    states = lax.while_loop(
        lambda each: running(each).sum() > room, partial(advance, problems), states
    )
    if not room:
        return states
    # Spare places point past the end: they read the last lane and write nothing back.
    (places,) = jnp.nonzero(running(states), size=room, fill_value=count)
    sources = jnp.minimum(places, count - 1)
    rest = _retiring(advance, take(problems, sources), take(states, sources), shrinks[1:])
    return jax.tree.map(lambda whole, part: whole.at[places].set(part, mode="drop"), states, rest)
