"""The search on a huge matrix: on a sample of its rows first, and then on all of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxrot import tuning
from jaxrot.backends import demand, effort
from jaxrot.backends.batch import Batch, Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.backends.cpu import direct, pieces
from jaxrot.backends.huge import passes, sample
from jaxrot.backends.huge.blocks import Blocks
from jaxrot.backends.huge.rows import Root, Rows
from jaxrot.dialect import in_jax, in_numpy
from jaxrot.geometry.algebra import Algebra, PlainAlgebra
from jaxrot.precision import precision
from jaxrot.runtime.libraries import library_threads
from jaxrot.runtime.progress import Progress
from jaxrot.search import climbing
from jaxrot.search.finish import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, prepare
from jaxrot.search.tally import Tally, record
from jaxrot.search.weights import WEIGHTINGS
from jaxrot.staging.replay import loaded
from jaxrot.staging.rows import LOADINGS, PHI, row_sums
from jaxrot.trees import take


def suits(job: Job) -> bool:
    plan, (rows, columns) = job.plan, job.plan.loadings.shape
    if rows * columns < tuning.FEWEST_HUGE_LOADINGS or rows < 8 * columns:
        return False
    plain = not (plan.closed_form or plan.cosine) and job.shared.to_basis is None
    plain &= plan.geometry.groups == 1 and not plan.criterion.has_custom_rules
    return plain and direct.speaks_numpy(plan) and row_sums(plan.criterion) is not None


def run(job: Job, destination: Destination, run_small: Callable[[Job], Outcome]) -> Outcome:
    """One matrix after another; the threads share the rows."""
    plan, shared, batch = job
    demand.affordable_threads(job, destination, demand.huge_bytes(job), 1)
    collector, shared = Collector(job, destination), direct.as_jit_would(shared)
    for place, index in enumerate(np.ndindex(batch.shape)):
        item, progress = take(batch.items, index), Progress(collector.advance, _passes(job))
        item = direct.as_jit_would(
            item._replace(matrix=item.matrix.astype(batch.dtype, copy=False))
        )
        with in_numpy():
            found = _solve(plan.using(PlainAlgebra()), shared, item, run_small, progress)
            if found is not None:  # the blocks are gone by now, which leaves room for the result
                loadings = np.matmul(
                    item.matrix, found.rotation, out=collector.flat.loadings[place]
                )
                outcome = take(found._replace(loadings=loadings), None)
        if found is None:
            alone = job._replace(batch=Batch(take(item, None), (1,), batch.dtype))
            outcome = pieces.run(alone, Destination(None, lambda _: None))
        collector.store(place, place + 1, outcome, progress.reported)
    return collector.outcome


def _passes(job: Job) -> float:
    sampled = sample.pays(job.plan, job.shared)
    return effort.start_evaluations(job.plan) / 3 if sampled else effort.search_evaluations(job)


def _solve(
    plan: Plan, shared: Shared, item: Item, run_small: Callable[[Job], Outcome], progress: Progress
) -> Outcome | None:
    """Without the loadings. None for a matrix that is invalid, or must be rescaled."""
    split, weights = row_sums(plan.criterion), _row_weights(plan, item)
    assert split is not None
    if weights is not None and not (weights >= 0).all():
        return None
    slots = loaded(plan.criterion, shared.criterion, None, None, *(x.T for x in item.parameters))
    del slots[LOADINGS], slots[PHI]
    by_row = {slot: (slots[slot].T, split.axes[slot]) for slot in slots if slot in split.axes}
    whole = {LOADINGS: (item.matrix, 0)} | (
        {} if weights is None else {passes.WEIGHTS: (weights, 0)}
    )
    init = prepare(plan, shared, item).start.rotation if plan.anchor else item.init

    # Idle threads of BLAS would spin, and take the cores from ours.
    with library_threads(1):
        blocks = Blocks(by_row | whole, plan.loadings)
        gram = blocks.total(passes.gram, None)
        size = np.sqrt(np.trace(gram).real / item.matrix.size)
        if not _is_moderate(size, gram.dtype):
            return None
        root, bare = Root.of(gram), replace(plan, weighting=None, anchor=None, second_stage=None)
        fixed = {slot: slots[slot] for slot in slots.keys() - by_row.keys()}
        rough = not (plan.examined or plan.solver.finds_kinks) and _is_moderate(size, np.float32)
        rough &= not precision(gram.dtype).single
        rows = Rows(split, blocks, root, fixed, rough, partial(progress.add, 1))
        small = Item(root.matrix.T, init, item.pilot, None, ())
        problem = prepare(bare, shared, small)._replace(rows=rows)
        if problem.matrix_factor != 1:
            return None

        tally = None
        if problem.valid and sample.pays(plan, shared):
            chosen, worth = sample.choose(blocks, root)
            own = {slot: array.take(chosen, axis).T for slot, (array, axis) in by_row.items()}
            matrix = item.matrix[chosen] * (1 if weights is None else weights[chosen, None])
            given = split, small._replace(matrix=matrix), fixed | own, worth
            with in_jax():
                found = run_small(sample.job(bare.using(Algebra()), shared, *given))
            tally = _from_sample(bare, shared, problem, found)
        outcome = finish(bare, shared, problem, tally or climbing.search(bare, shared, problem))
    del blocks, rows, problem
    if plan.second_stage is None:
        return outcome
    whole_problem = prepare(plan, shared, item)
    placed = outcome._replace(loadings=np.broadcast_to(outcome.value, item.matrix.shape))
    return plan.second_stage(plan, shared, whole_problem, placed)


def _row_weights(plan: Plan, item: Item) -> Any:
    return WEIGHTINGS[plan.weighting](item.matrix.T).ravel() if plan.weighting else item.weights


def _is_moderate(size: Any, dtype: Any) -> bool:
    return bool(abs(np.log(size)) < -np.log(precision(dtype).tiny) / 20)


def _from_sample(plan: Plan, shared: Shared, problem: Problem, found: Outcome) -> Tally | None:
    """Climb on from the sample's best optima. Each counts for all the starts that led to it."""
    assert found.found is not None
    way, tally = climbing.ascent(plan, shared, problem), climbing.blank_tally(plan, shared, problem)
    rotations, _, hits = take(found.found, slice(int(shared.limits.most_starts)))
    for rotation, count in zip(rotations[hits > 0], hits, strict=False):
        onwards = replace(way, climb=replace(way.climb, nudged=False), best=tally.best)
        start = plan.geometry.nearest(rotation)
        run = onwards.end(onwards.proceed(onwards.begin(start), start, climbing.ENDLESS))
        for repeat in range(count):
            tally = record(
                plan, shared, tally, run._replace(evaluations=run.evaluations * (not repeat))
            )
    if not tally.n_optima:
        return None
    spent = tally.evaluations + found.evaluations
    return tally._replace(from_first=np.False_, n_starts=found.n_starts, evaluations=spent)
