"""Give the matrices on which the default solver failed to slower and surer means."""

from contextlib import suppress
from functools import cache, partial

import jax
import numpy as np

from jaxrot.backends import continuation, dispatch, remedies
from jaxrot.backends.batch import Job
from jaxrot.backends.execution import Execution
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.policy import Care
from jaxrot.search.plan import Outcome
from jaxrot.staging.rounding_off import can_round_off
from jaxrot.trees import on_host


def retry(outcome: Outcome, job: Job, request: Request, execution: Execution) -> Outcome:
    """Double precision, a verdict, the sturdy solver, and last the kinks rounded off.

    Nothing is built or compiled unless some matrix needs it.
    """
    if not on_host(outcome.status).any():
        return outcome
    in_double = cache(partial(_in_double, request, job.batch.dtype))
    unlimited = request.leeway.steps
    cares = [Care.USUAL] * job.plan.wary + [Care.UNSCREENED] * job.plan.screened + [Care.THOROUGH]
    for care in cares:
        if not (failed := _failed(outcome, unlimited and not job.plan.examined)).any():
            break
        again = in_double(care) or job._replace(plan=job.plan.thorough)
        if again.plan != job.plan:
            job = again
            with jax.enable_x64(in_double(care) is not None or jax.enable_x64.value):
                outcome = dispatch.rerun(job, execution, outcome, failed)

    failed = _failed(outcome, unlimited)
    kinked = failed.any() and can_round_off(job.plan.criterion) and not job.plan.second_stage
    if kinked and (double := in_double(Care.THOROUGH)):
        with jax.enable_x64(True):
            outcome = dispatch.rerun(double, execution, outcome, failed, continuation.follow)
    return outcome


def _failed(outcome: Outcome, or_slow: bool) -> np.ndarray:
    return remedies.failed(on_host(outcome.status), or_slow)


def _in_double(request: Request, dtype: np.dtype, care: Care) -> Job | None:
    """A criterion may insist on single precision, as through the type of a loop's carry."""
    with suppress(TypeError), jax.enable_x64(True):
        return build_job(request, np.result_type(dtype, np.float64), care)[0]
    return None
