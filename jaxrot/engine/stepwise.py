"""Long searches on the CPU, driven from Python so that they can report progress and give up."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrot.engine import effort, search
from jaxrot.engine.batch import Batch, Collector
from jaxrot.engine.finish import finish
from jaxrot.engine.kernel import Fuse, compiled
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import Problem, prepare
from jaxrot.engine.threads import give_up_if_unwanted, in_threads
from jaxrot.solvers.ascent import Stage
from jaxrot.solvers.loop import RUNNING, Run
from jaxrot.trees import choose, take


def run(
    plan: Plan,
    shared: Shared,
    batch: Batch,
    places: Sequence[int],
    threads: int,
    collector: Collector,
) -> None:
    """The threads share the matrices or, if those are too few, the starts of each."""
    outer = threads if len(places) >= threads else 1

    def work(number: int) -> None:
        place, progress = places[number], _Progress(plan, shared, collector.advance)
        item = batch.piece(place, place + 1, 1)
        outcome = _solve(plan, shared, item, threads // outer, progress)
        collector.store(place, place + 1, outcome, progress.reported)

    in_threads(work, range(len(places)), outer)


class _Progress:
    """The share of one search that is done. Its length is unknown, so the bar slows down."""

    def __init__(self, plan: Plan, shared: Shared, advance: Callable[[float], Any]) -> None:
        self._expected = effort.start_evaluations(plan) * float(shared.limits.fewest_starts)
        self._advance, self._lock = advance, Lock()
        self._evaluations, self.reported = 0, 0.0

    def add(self, evaluations: int) -> None:
        with self._lock:
            self._evaluations += evaluations
            share = self._evaluations / (self._evaluations + self._expected / 2)
            self._advance(share - self.reported)
            self.reported = share


def _solve(plan: Plan, shared: Shared, item: Item, threads: int, progress: _Progress) -> Outcome:
    """The result is that of starts made in turn."""
    starts = range(int(shared.limits.most_starts))
    shared = jax.device_put(shared, jax.local_devices(backend="cpu")[0])
    problem, tally, blank = compiled(_prepare, plan, shared, item)(shared, item)
    # Side by side, what is known when a start ends would depend on timing.
    zero, unknown = np.int32(0), tally.best
    proceed = compiled(_proceed, plan, shared, problem, zero, blank, zero, unknown)
    record = compiled(_record, plan, shared, tally, unknown)
    stride = max(effort.PAUSE_MICROSECONDS / effort.evaluation_microseconds(plan), 1)

    def attempt(index: int) -> Run:
        nonlocal stride
        given, stage, spent = (shared, problem, np.int32(index)), blank, 0
        while True:
            give_up_if_unwanted()
            began, fuel = time.perf_counter(), np.int32(min(spent + stride, search.ENDLESS))
            stage, run = proceed(*given, stage, fuel, tally.best if threads == 1 else unknown)
            before, spent = spent, int(run.evaluations)
            progress.add(spent - before)
            if int(run.status) != RUNNING:
                return run
            # Pausing changes no result, so here the clock may correct the estimate.
            pace = (spent - before) / (time.perf_counter() - began)
            stride = max(pace * effort.PAUSE_MICROSECONDS * 1e-6, 1)

    def keep(run: Run) -> bool:
        nonlocal tally
        tally = record(shared, tally, run)
        return bool(tally.unfinished)

    if tally.unfinished:
        in_threads(attempt, starts, threads, keep)
    return compiled(_finish, plan, shared, problem, tally)(shared, problem, tally)


def _prepare(
    plan: Plan, fuse: Fuse, shared: Shared, item: Item
) -> tuple[Problem, search.Tally, Stage]:
    problem = prepare(plan, shared, take(item, 0))
    blank = search.ascent(plan, shared, problem).begin(problem.start)
    return problem, search.blank_tally(plan, shared, problem), blank


def _proceed(plan: Plan, fuse: Fuse, *arguments: Any) -> tuple[Stage, Run]:
    def part(
        shared: Shared, problem: Problem, index: Array, stage: Stage, fuel: Array, best: Run
    ) -> tuple[Stage, Run]:
        ascent = search.ascent(plan, shared, problem, best)
        start = search.start_point(plan, shared, problem, index)
        stage = choose(stage.state.run.evaluations == 0, ascent.begin(start), stage)
        stage = ascent.proceed(stage, start, fuel)
        return stage, ascent.end(stage)

    return fuse(part, *arguments)


def _record(plan: Plan, fuse: Fuse, *arguments: Any) -> search.Tally:
    return search.record(plan, *arguments)


def _finish(plan: Plan, fuse: Fuse, *arguments: Any) -> Outcome:
    return take(fuse(partial(finish, plan), *arguments), None)
