"""Give the matrices on which the default solver failed to slower and surer means."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from jaxrot.engine import dispatch
from jaxrot.engine.plan import Outcome
from jaxrot.engine.rounding_off import can_round_off
from jaxrot.rotation.arrays import Labels
from jaxrot.rotation.job import Job, Request, build_job
from jaxrot.status import Status
from jaxrot.trees import on_host


def retry(
    outcome: Outcome,
    job: Job,
    labels: Labels | None,
    request: Request,
    devices: tuple[Any, ...] | None,
    progress: bool,
) -> Outcome:
    """Nothing is built or compiled unless some matrix needs it."""
    attempts = _attempts(job, labels, request)
    unlimited = request.max_steps is None and not request.history
    while on_host(outcome.status).any():
        failed = _failed(outcome, unlimited and not job.plan.examined)
        if not failed.any() or (attempt := next(attempts, None)) is None:
            break
        job, x64 = attempt
        with jax.enable_x64(x64):
            outcome = dispatch.rerun(*job[:3], devices, progress, outcome, failed)

    failed = _failed(outcome, unlimited)
    kinked = failed.any() and can_round_off(job.plan.criterion) and job.plan.sequel is None
    if kinked and (job_in_double := _in_double(job, labels, request, thorough=True)):
        with jax.enable_x64(True):
            outcome = dispatch.rerun(*job_in_double[:3], devices, progress, outcome, failed, True)
    return outcome


def _failed(outcome: Outcome, or_slow: bool) -> np.ndarray:
    status = on_host(outcome.status)
    return (status == Status.STALLED.value) | or_slow & (status == Status.MAX_STEPS.value)


def _attempts(job: Job, labels: Labels | None, request: Request) -> Iterator[tuple[Job, bool]]:
    """A built-in's own solver in double precision, then the thorough one; each with its mode."""
    if job.plan.wary and (again := _in_double(job, labels, request, thorough=False)):
        yield again, True
    double = _in_double(job, labels, request, thorough=True)
    again = double or job._replace(plan=job.plan.thorough)
    if again.plan != job.plan:
        yield again, double is not None or jax.enable_x64.value


def _in_double(job: Job, labels: Labels | None, request: Request, thorough: bool) -> Job | None:
    """A criterion may insist on single precision, as through the type of a loop's carry."""
    double = np.result_type(job.batch.dtype, np.float64)
    with suppress(TypeError), jax.enable_x64(True):
        return build_job(job.batch.items.matrix, double, labels, request, thorough)
    return None
