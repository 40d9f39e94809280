"""Long searches on the CPU, driven from Python so that they can report progress and give up."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxrot.backends import effort
from jaxrot.backends.batch import Job
from jaxrot.backends.collector import Collector
from jaxrot.backends.cpu.kernel import Fuse, compiled
from jaxrot.backends.cpu.overlap import overlapped
from jaxrot.runtime.compiler import processor
from jaxrot.runtime.progress import Progress
from jaxrot.runtime.threads import give_up_if_unwanted, in_threads
from jaxrot.search import climbing
from jaxrot.search.finish import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, prepare
from jaxrot.search.tally import Tally, record
from jaxrot.solvers.ascent import Course
from jaxrot.solvers.diagnostics import RUNNING, Run
from jaxrot.trees import take


def run(job: Job, places: Sequence[int], threads: int, collector: Collector) -> None:
    """The threads share the matrices or, if those are too few, the starts of each."""
    plan, shared, batch = job
    outer = threads if len(places) >= threads else 1

    def work(number: int) -> None:
        place, progress = (
            places[number],
            Progress(collector.advance, effort.search_evaluations(job)),
        )
        item = batch.piece(place, place + 1, 1)
        outcome = _solve(plan, shared, item, threads // outer, progress)
        collector.store(place, place + 1, outcome, progress.reported)

    in_threads(work, range(len(places)), outer)


def _solve(plan: Plan, shared: Shared, item: Item, threads: int, progress: Progress) -> Outcome:
    starts = int(shared.limits.most_starts)
    shared = jax.device_put(shared, processor())
    problem, tally, blank = compiled(_prepare, plan, shared, item)(shared, item)
    zero, unknown = np.int32(0), tally.best
    proceed = compiled(_proceed, plan, shared, problem, zero, blank, zero, unknown)
    note = compiled(_record, plan, shared, tally, unknown)
    stride = max(effort.PAUSE_MICROSECONDS / effort.evaluation_microseconds(plan), 1)

    def attempt(index: int, best: Run) -> Run:
        nonlocal stride
        given, course, spent = (shared, problem, np.int32(index)), blank, 0
        while True:
            give_up_if_unwanted()
            began, fuel = time.perf_counter(), np.int32(min(spent + stride, climbing.ENDLESS))
            course, run = proceed(*given, course, fuel, best)
            before, spent = spent, int(run.evaluations)
            progress.add(spent - before)
            if int(run.status) != RUNNING:
                return run
            # Pausing changes no result, so here the clock may correct the estimate.
            pace = (spent - before) / (time.perf_counter() - began)
            stride = max(pace * effort.PAUSE_MICROSECONDS * 1e-6, 1)

    tally = overlapped(attempt, partial(note, shared), tally, starts, threads)
    return compiled(_finish, plan, shared, problem, tally)(shared, problem, tally)


def _prepare(plan: Plan, fuse: Fuse, shared: Shared, item: Item) -> tuple[Problem, Tally, Course]:
    problem = prepare(plan, shared, take(item, 0))
    blank = climbing.blank_course(plan, shared, problem)
    return problem, climbing.blank_tally(plan, shared, problem), blank


def _proceed(plan: Plan, fuse: Fuse, *arguments: Any) -> tuple[Course, Run]:
    return fuse(partial(climbing.go_on, plan), *arguments)


def _record(plan: Plan, fuse: Fuse, *arguments: Any) -> Tally:
    return record(plan, *arguments)


def _finish(plan: Plan, fuse: Fuse, *arguments: Any) -> Outcome:
    return take(fuse(partial(finish, plan), *arguments), None)
