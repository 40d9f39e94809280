"""Reach a maximum on a steep, curved kink, along which any climb can only crawl.

The maxima of the criterion with its kinks rounded off are smooth, so Newton's method confirms
each. They are followed as the rounding narrows, until they no longer move.
"""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from jaxrot.backends.batch import Job
from jaxrot.search.plan import Limits, Optima, Outcome
from jaxrot.staging.rounding_off import rounded_off
from jaxrot.status import Status

_WIDTHS = 10.0 ** np.arange(-3, -12, -1)  # of the largest loading
_NARROW = 1e-8  # only then does it count that a maximum has stopped moving
_MOST_STEPS = 5000
_VALUE_SLACK = 1e-5


def follow(run: Callable[[Job], Outcome], job: Job, stalled: Outcome) -> Outcome:
    """For a flat batch in double precision. What cannot be improved comes back as it was."""
    plan, shared, batch = job
    program, constants = rounded_off(plan.criterion, shared.criterion)
    single = replace(plan, anchor=None, fallback=None, rescale=False, history_length=0, optima=0)
    limits = Limits(shared.limits.tolerance / 10, _MOST_STEPS, 1, 1).packed()
    shared = shared._replace(starts=shared.starts[:1], packed_limits=limits, anchor=None)
    smooth = replace(single, criterion=program, sort=False), shared._replace(criterion=constants)
    size, items = np.abs(batch.items.matrix).max(axis=(1, 2)), batch.items._replace(pilot=None)

    last, reached = stalled, np.zeros(len(batch), bool)
    answers = stalled.rotation.astype(batch.dtype)
    for width in _WIDTHS:
        start = np.where(np.isfinite(last.rotation), last.rotation, answers)
        own = items._replace(init=start, parameters=(*items.parameters, width * size))
        before, last = last, run(Job(*smooth, replace(batch, items=own)))
        moved = np.maximum(
            np.abs(last.loadings - before.loadings).max(axis=(1, 2)) / size,
            np.abs(last.phi - before.phi).max(axis=(1, 2)),
        )
        settled = (last.status == Status.CONVERGED) & (before.status == Status.CONVERGED)
        settled &= ~reached & (moved <= 100 * shared.limits.tolerance) & (width <= _NARROW)
        answers[settled], reached = last.rotation[settled], reached | settled
        if reached.all():
            break

    # A start that is taken for the answer gets the criterion's own value, order and signs.
    exact = replace(single, closed_form=True, examined=False)
    end = run(Job(exact, shared, replace(batch, items=items._replace(init=answers))))
    # If the rounding was too wide for a kink to show, the true value tells.
    reached &= end.value >= stalled.value - _VALUE_SLACK * np.abs(stalled.value)
    better = stalled._replace(hits=end.n_starts, n_optima=stalled.n_optima + 1)
    better = better.with_answer(end.answer)._replace(status=end.status)
    if stalled.found is not None:
        entry = Optima(end.rotation, end.value, better.hits)
        better = better._replace(found=jax.tree.map(_in_front, entry, stalled.found))
    return jax.tree.map(lambda new, old: np.where(reached, new.T, old.T).T, better, stalled)


def _in_front(first: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.concatenate([first[:, None], others[:, :-1]], axis=1)
