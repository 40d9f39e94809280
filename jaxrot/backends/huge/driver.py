"""Set a huge matrix up for its search, and write out the result."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxrot import tuning
from jaxrot.backends import demand, effort
from jaxrot.backends.batch import Batch, Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.backends.cpu import direct, pieces
from jaxrot.backends.huge import climbs, passes, sample
from jaxrot.backends.huge.blocks import Blocks
from jaxrot.backends.huge.moments import Moments
from jaxrot.backends.huge.rows import Root, Rows
from jaxrot.dialect import in_jax, in_numpy
from jaxrot.geometry.algebra import PlainAlgebra
from jaxrot.precision import precision
from jaxrot.runtime import threads
from jaxrot.runtime.progress import Progress
from jaxrot.search.finish import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare
from jaxrot.search.weights import WEIGHTINGS
from jaxrot.staging.replay import loaded
from jaxrot.staging.rows import LOADINGS, PHI, RowSums, is_polynomial, is_quartic, row_sums
from jaxrot.trees import take

RunSmall = Callable[[Job], Outcome]
_WRITTEN = 2**20  # loadings at a time
_SINGLE = precision(np.float32)


def suits(job: Job) -> bool:
    plan, (rows, columns) = job.plan, job.plan.loadings.shape
    if rows * columns < tuning.FEWEST_SAMPLED_LOADINGS or rows < 8 * columns:
        return False
    plain = not (plan.closed_form or plan.transform or plan.solver.needs_rows)
    plain &= plan.geometry.groups == 1 and not plan.criterion.has_custom_rules
    if not (plain and direct.speaks_numpy(plan) and row_sums(plan.criterion)):
        return False
    return rows * columns >= tuning.FEWEST_HUGE_LOADINGS or sample.pays(plan, job.shared)


def run(job: Job, destination: Destination, run_small: RunSmall) -> Outcome:
    """One matrix after another; the threads share the rows."""
    plan, shared, batch = job
    demand.affordable_threads(job, destination, demand.huge_bytes(job), 1)
    collector, shared = Collector(job, destination), direct.as_jit_would(shared)
    expected = effort.search_evaluations(job) / (4 if sample.pays(plan, shared) else 1)
    for place, index in enumerate(np.ndindex(batch.shape)):
        item, progress = take(batch.items, index), Progress(collector.advance, expected)
        item = item._replace(matrix=item.matrix.astype(batch.dtype, copy=False))
        outcome = None
        # NumPy's linear algebra refuses some bad matrices that compiled code merely flags.
        with in_numpy(), threads.team() as team, suppress(np.linalg.LinAlgError):
            found = _solve(plan, shared, direct.as_jit_would(item), team, run_small, progress)
            if found is not None:
                gc.collect(0)  # JAX then lets go of the blocks, which makes room for the result
                loadings = collector.flat.loadings[place : place + 1]
                _multiply(item.matrix, found.rotation, loadings[0], team)
                outcome = take(found, None)._replace(loadings=loadings)
        if outcome is None:
            alone = job._replace(batch=Batch(take(item, None), (1,), batch.dtype))
            outcome = pieces.run(alone, Destination(None, progress.rest()))
        collector.store(place, place + 1, outcome, progress.reported)
    return collector.outcome


def _solve(
    plan: Plan,
    shared: Shared,
    item: Item,
    team: threads.Team,
    run_small: RunSmall,
    progress: Progress,
) -> Outcome | None:
    """But for the loadings. None for a matrix that is invalid, extreme or better held whole."""
    plain = plan.using(PlainAlgebra())
    if plan.anchor and item.init is None:
        item = item._replace(init=prepare(plain, shared, item).start.rotation)
    if plan.weighting:
        weights = WEIGHTINGS[plan.weighting](item.matrix.T).ravel()
    elif (weights := item.weights) is not None and not (weights >= 0).all():
        return None
    bare = replace(plan, weighting=None, anchor=None, second_stage=None)
    outcome = _search(bare, shared, item._replace(weights=weights), team, run_small, progress)
    if outcome is None or plain.second_stage is None:
        return outcome
    return plain.second_stage(plain, shared, prepare(plain, shared, item), outcome)


def _search(
    plan: Plan,
    shared: Shared,
    item: Item,
    team: threads.Team,
    run_small: RunSmall,
    progress: Progress,
) -> Outcome | None:
    split, plain = row_sums(plan.criterion), plan.using(PlainAlgebra())
    assert split is not None
    fixed = loaded(plan.criterion, shared.criterion, None, None, *(x.T for x in item.parameters))
    del fixed[LOADINGS], fixed[PHI]
    by_row = {slot: (fixed.pop(slot).T, split.axes[slot]) for slot in fixed.keys() & split.axes}
    weights = {} if item.weights is None else {passes.WEIGHTS: (item.weights, 0)}
    blocks = Blocks({LOADINGS: (item.matrix, 0), **weights, **by_row}, plan.loadings, team)
    gram = blocks.total(passes.gram, None)
    # The stiffness is made in single precision, in which the eighth powers must stay in range.
    if not abs(np.log(np.trace(gram).real / item.matrix.size)) < -np.log(_SINGLE.tiny) / 10:
        return None

    root, trusted = Root.of(gram), not (plan.examined or plan.solver.finds_kinks)
    rough = trusted and precision(gram.dtype) is not _SINGLE
    if not (root.is_sharp or is_polynomial(plan.criterion)):
        split = row_sums(plan.criterion, by_root=False)
        if split is None:
            return None
    moments = (
        Moments(blocks, *root) if root.is_sharp and _moments_pay(plan, shared, split) else None
    )
    rows = Rows(split, blocks, root, fixed, rough, partial(progress.add, 1), moments)
    small = Item(root.matrix.T, item.init, item.pilot, None, ())
    problem = prepare(plain, shared, small)._replace(rows=rows)
    if problem.matrix_factor != 1 or not problem.valid:
        return None

    if not sample.pays(plan, shared):
        return finish(plain, shared, problem, climbs.from_starts(plain, shared, problem))
    chosen, worth = sample.choose(blocks, root)
    matrix = item.matrix[chosen] * (item.weights[chosen, None] if weights else 1)
    with in_jax():
        found = run_small(
            sample.job(plan, shared, split, small._replace(matrix=matrix), fixed, worth)
        )
    persist = item.matrix.size >= tuning.FEWEST_HUGE_LOADINGS
    tally = climbs.from_sample(plain, shared, problem, found, persist)
    return tally and finish(plain, shared, problem, tally)


def _moments_pay(plan: Plan, shared: Shared, split: RowSums) -> bool:
    """In single precision their terms would cancel to nothing."""
    many = plan.examined or shared.limits.most_starts > 1
    pay = tuning.moments_pay(plan.loadings.shape[1], bool(many))
    return pay and plan.loadings.dtype == np.float64 and is_quartic(split)


def _multiply(matrix: Any, rotation: Any, product: np.ndarray, team: threads.Team) -> None:
    stride = _WRITTEN // len(rotation) + 1

    def write(number: int) -> None:
        rows = slice(number * stride, (number + 1) * stride)
        np.matmul(matrix[rows], rotation, out=product[rows])

    team(write, -(-len(matrix) // stride))
