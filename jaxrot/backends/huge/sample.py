"""A weighted sample of the rows, on which a search finds the optima that the matrix has."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrot import tuning
from jaxrot.backends.batch import Batch, Job
from jaxrot.backends.huge import passes
from jaxrot.backends.huge.blocks import Blocks
from jaxrot.backends.huge.rows import Root
from jaxrot.search.plan import Item, Limits, Plan, Shared
from jaxrot.solvers import LBFGS
from jaxrot.staging.program import Constants, Program, trace
from jaxrot.staging.rows import LOADINGS, PHI, RowSums, row_sums

_SHARE = 4  # a sample pays if the matrix has this many times its rows
_TOLERANCE = 1e-5  # far within the sample's own error, and enough to tell optima apart


def pays(plan: Plan, shared: Shared) -> bool:
    """Not if the criterion tells rows apart, by a target or by weights: any of them may decide."""
    (rows, columns), split = plan.loadings.shape, row_sums(plan.criterion)
    given = {*range(PHI + 1, len(plan.criterion.arguments))}
    given.update(each.slot for each in plan.criterion.constants)
    alike = split is not None and split.axes.keys().isdisjoint(given)
    tall = rows >= _SHARE * tuning.sample_rows(columns)
    return alike and tall and bool(shared.limits.sampled_starts)


def choose(blocks: Blocks, root: Root) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and how many each stands for.

    A third of the chances go by leverage (Drineas, Mahoney and Muthukrishnan 2006), which keeps a
    factor that rests on a few rows, however weak. A third go to the long rows, which rule the
    usual criteria, and a third to all alike.
    """
    count = tuning.sample_rows(len(root.matrix))
    both = blocks.stack(passes.lengths, None, root.inverse)
    squares, leverages = (each.ravel()[: blocks.rows].astype(float, copy=False) for each in both)
    chances = np.square(squares)
    chances *= 1 / chances.sum()
    chances += leverages * (1 / leverages.sum()) + 1 / blocks.rows
    edges = np.cumsum(chances)
    # One draw from each stratum: evenly spaced ones could fall in step with a pattern of the rows.
    draws = (np.arange(count) + np.random.default_rng(0).random(count)) * (edges[-1] / count)
    rows = np.minimum(np.searchsorted(edges, draws), blocks.rows - 1)
    return rows, edges[-1] / (count * chances[rows])


def job(
    plan: Plan, shared: Shared, split: RowSums, item: Item, slots: Mapping[int, Any], weights: Any
) -> Job:
    """For the sampled item and the program's other slots, transposed. It keeps every optimum."""
    names = tuple(sorted(slots))
    own = (*(np.asarray(slots[name]).T for name in names), weights.astype(item.matrix.real.dtype))
    kinds = tuple(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in (item.matrix, *own))
    program, constants = _weighted(split, names, kinds, jax.enable_x64.value)
    solver = plan.solver
    if isinstance(solver, LBFGS):
        geometry, (rows, columns) = plan.geometry, item.matrix.shape
        solver = LBFGS(tuning.lbfgs_memory(rows, columns, geometry.correlated, geometry.modelled))
    plan = replace(
        plan,
        criterion=program,
        solver=solver,
        optima=len(shared.starts),
        sort=False,
        screened=False,
    )
    fewest, most = shared.limits.sampled_starts, shared.limits.most_starts
    limits = Limits(_TOLERANCE, shared.limits.steps, fewest, max(fewest, most))
    shared = Shared(constants, None, None, shared.starts, None, limits.packed())
    return Job(plan, shared, Batch(item._replace(parameters=own), (), item.matrix.dtype))


@lru_cache(maxsize=64)
def _weighted(
    split: RowSums, names: tuple[int, ...], kinds: tuple[Any, ...], x64: bool
) -> tuple[Program, Constants]:
    def criterion(loadings: Array, phi: Array, *own: Array) -> Array:
        given = zip((LOADINGS, PHI, *names), (loadings, phi, *own), strict=False)
        known = {slot: value.T for slot, value in given}
        return split.evaluate(known, [split.program.result], own[-1])[0]

    square = jax.ShapeDtypeStruct(kinds[0].shape[1:] * 2, kinds[0].dtype)
    return trace(criterion, (kinds[0], square, *kinds[1:]))
