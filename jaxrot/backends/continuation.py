"""Reach a maximum on a steep, curved kink, along which any climb can only crawl.

The maxima of the criterion with its kinks rounded off are smooth, so Newton's method confirms
each. They are followed as the rounding narrows, until they no longer move.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
from jax import Array

from jaxrot.dialect import in_jax, ops, xp
from jaxrot.precision import precision
from jaxrot.search.plan import Item, Limits, Optima, Outcome, Plan, Shared
from jaxrot.staging.rounding_off import can_round_off, rounded_off
from jaxrot.status import Status
from jaxrot.trees import choose_each

Solve = Callable[[Plan, Shared, Item, Array], Outcome]  # as `Backend.solve`

_WIDEST, _NARROWEST = 3, 11  # decimal places of the largest loading
_NARROW = 8  # only then does it count that a maximum has stopped moving
_MOST_STEPS = 5000
_VALUE_SLACK = 1e-5


class _Path(NamedTuple):
    places: Array
    last: Outcome
    answers: Array
    reached: Array


def can_follow(plan: Plan) -> bool:
    suspect = plan.examined or plan.solver.finds_kinks
    double = not precision(plan.loadings.dtype).single
    return suspect and double and can_round_off(plan.criterion) and not plan.second_stage


def follow(
    solve: Solve, plan: Plan, shared: Shared, items: Item, stalled: Outcome, wanted: Array
) -> Outcome:
    """For a flat batch. What cannot be improved comes back as it was."""
    with in_jax():
        program, constants = rounded_off(plan.criterion, shared.criterion)
    single = replace(plan.thorough, anchor=None, rescale=False, history_length=0, optima=0)
    limits = xp.asarray(Limits(shared.limits.tolerance / 10, _MOST_STEPS, 1, 1))
    shared = shared._replace(starts=shared.starts[:1], packed_limits=limits, anchor=None)
    smooth = replace(single, criterion=program, sort=False), shared._replace(criterion=constants)
    size, items = _largest(items.matrix), items._replace(pilot=None)

    def narrow(path: _Path) -> _Path:
        places, before, answers, reached = path
        start = xp.where(xp.isfinite(before.rotation), before.rotation, answers)
        own = items._replace(init=start, parameters=(*items.parameters, size * 10.0**-places))
        last = solve(*smooth, own, wanted & ~reached)
        moved = xp.maximum(
            _largest(last.loadings - before.loadings) / size, _largest(last.phi - before.phi)
        )
        settled = (last.status == Status.CONVERGED) & (before.status == Status.CONVERGED)
        settled &= ~reached & (moved <= 100 * shared.limits.tolerance) & (places >= _NARROW)
        answers = choose_each(settled, last.rotation, answers)
        return _Path(places + 1, last, answers, reached | settled)

    def going(path: _Path) -> Array:
        return (path.places <= _NARROWEST) & (wanted & ~path.reached).any()

    bare = stalled._replace(found=None, history=None)
    first = _Path(xp.asarray(_WIDEST, size.dtype), bare, stalled.rotation, xp.zeros_like(wanted))
    _, _, answers, reached = ops.while_loop(going, narrow, first)

    # A start that is taken for the answer gets the criterion's own value, order and signs.
    exact = replace(single, closed_form=True, examined=False)
    end = solve(exact, shared, items._replace(init=answers), reached)
    # If the rounding was too wide for a kink to show, the true value tells.
    reached &= end.value >= stalled.value - _VALUE_SLACK * xp.abs(stalled.value)
    better = stalled._replace(hits=end.n_starts, n_optima=stalled.n_optima + 1)
    better = better.with_answer(end.answer)._replace(status=end.status)
    if stalled.found is not None:
        entry = Optima(end.rotation, end.value, better.hits)
        better = better._replace(found=jax.tree.map(_in_front, entry, stalled.found))
    return choose_each(reached, better, stalled)


def _largest(stack: Array) -> Array:
    return xp.max(xp.abs(stack), axis=(1, 2))


def _in_front(first: Array, others: Array) -> Array:
    return xp.concatenate([first[:, None], others[:, :-1]], axis=1)
