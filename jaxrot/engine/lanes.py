"""The search for many matrices at once, with one vector lane for each matrix and start."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine import search
from jaxrot.engine.finish import finish
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import Problem, prepare_all
from jaxrot.geometry import Algebra
from jaxrot.solvers.ascent import Ascent, Stage, running
from jaxrot.solvers.loop import Run
from jaxrot.status import Status
from jaxrot.trees import choose, take

_MOST_FUSED_COLUMNS = 12
_SHRINKS = (4, 8)  # each one compiles the loop again
FEWEST_LANES = 256  # fewer would leave the device just as idle


def solve_lanes(plan: Plan, width: int, shared: Shared, items: Item, wanted: Array) -> Outcome:
    """Make `width` starts a round; the result is that of starts made in turn."""
    plan = replace(plan, algebra=Algebra(fused=items.matrix.shape[-1] <= _MOST_FUSED_COLUMNS))
    problems = prepare_all(plan, shared, items)
    problems = problems._replace(valid=problems.valid & wanted)
    owners, offsets = jnp.divmod(jnp.arange(len(problems.valid) * width, dtype=jnp.int32), width)

    def one_round(tallies: search.Tally) -> search.Tally:
        starts = tallies.n_starts[owners] + offsets
        needed = tallies.unfinished[owners] & (starts < shared.limits.most_starts)
        lanes = problems if width == 1 else take(problems, owners)
        runs = _climb_all(plan, shared, lanes, starts, needed)
        grouped = jax.tree.map(
            lambda leaf: leaf.reshape(len(problems.valid), width, *leaf.shape[1:]), runs
        )
        return jax.vmap(partial(search.record_all, plan, shared))(tallies, grouped)

    tallies = jax.vmap(partial(search.blank_tally, plan, shared))(problems)
    tallies = lax.while_loop(lambda each: each.unfinished.any(), one_round, tallies)
    return jax.vmap(partial(finish, plan, shared))(problems, tallies)


def _climb_all(plan: Plan, shared: Shared, problems: Problem, starts: Array, wanted: Array) -> Run:
    if plan.closed_form:
        return jax.vmap(partial(search.climb, plan, shared, fuel=search.ENDLESS))(problems, starts)

    def each(method: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(lambda problem, *rest: method(search.ascent(plan, shared, problem), *rest))

    @each
    def advance(ascent: Ascent, stage: Stage) -> Stage:
        return choose(running(stage), ascent.advance(stage), stage)

    def one_climb(stages: Stage) -> Stage:
        stopped = _retiring(advance, problems, stages, _SHRINKS)
        return each(Ascent.review)(problems, stopped, points, running(stages))

    points = jax.vmap(partial(search.start_point, plan, shared))(problems, starts)
    stages = each(Ascent.begin)(problems, points)
    run = stages.state.run
    run = run._replace(status=jnp.where(wanted, run.status, Status.MAX_STEPS).astype(jnp.int32))
    stages = stages._replace(state=stages.state._replace(run=run))
    if plan.examined:
        stages = lax.while_loop(lambda stages: running(stages).any(), one_climb, stages)
    return each(Ascent.end)(problems, stages if plan.examined else one_climb(stages))


def _retiring(
    advance: Callable[[Problem, Stage], Stage],
    problems: Problem,
    stages: Stage,
    shrinks: tuple[int, ...],
) -> Stage:
    """Advance all lanes until the stragglers fit a narrower batch, and go on with that."""
    count = len(problems.valid)
    room = count // shrinks[0] if shrinks and count // shrinks[0] >= FEWEST_LANES else 0
    stages = lax.while_loop(
        lambda each: running(each).sum() > room, partial(advance, problems), stages
    )
    if not room:
        return stages
    # Spare places point past the end: they read the last lane and write nothing back.
    (places,) = jnp.nonzero(running(stages), size=room, fill_value=count)
    sources = jnp.minimum(places, count - 1)
    rest = _retiring(advance, take(problems, sources), take(stages, sources), shrinks[1:])
    return jax.tree.map(lambda whole, part: whole.at[places].set(part, mode="drop"), stages, rest)
