"""From a request to its outcome: at once, or as part of the caller's trace."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

import jax
import numpy as np

from jaxrot.backends import dispatch
from jaxrot.backends.batch import Job
from jaxrot.backends.traced import run_traced
from jaxrot.precision import precision
from jaxrot.rotation import arguments, arrays
from jaxrot.rotation.job import Request, build_job
from jaxrot.rotation.options import completed
from jaxrot.rotation.policy import Care
from jaxrot.rotation.result import Method
from jaxrot.rotation.retry import retry
from jaxrot.runtime import threads
from jaxrot.runtime.settings import own_settings
from jaxrot.search.plan import Outcome
from jaxrot.trees import is_traced


def solve(request: Request) -> tuple[Outcome, Method]:
    matrix, dtype = request.matrix, arrays.working_dtype(request.matrix)
    with own_settings(), threads.limited(request.options["n_jobs"]):
        if not is_traced(matrix):
            with jax.enable_x64(jax.enable_x64.value or not precision(dtype).single):
                job, method = build_job(request, dtype)
                if not is_traced((job.shared, job.batch.items)):
                    return _at_once(request, job), method
        # Inside a transformation, the precision is the caller's to choose.
        return _in_trace(request, np.dtype(jax.dtypes.canonicalize_dtype(dtype)))


def _at_once(request: Request, job: Job) -> Outcome:
    execution = arguments.execution(request.options)
    with own_settings(eager=True), _piloted(request, job) as (request, job):
        outcome = dispatch.run(job, execution)
        if request.leeway.solver:
            outcome = retry(outcome, job, request, execution)
        return outcome if execution.folder else arrays.narrowed(outcome, request.matrix.dtype)


def _in_trace(request: Request, dtype: np.dtype) -> tuple[Outcome, Method]:
    if request.options["out"] is not None:
        raise ValueError("out cannot be used inside jit, vmap or grad")
    job, method = build_job(request, dtype, Care.UNSCREENED)
    with _piloted(request, job) as (_, job):
        limited = request.options["max_steps"] is not None
        outcome = run_traced(job, arguments.execution(request.options), request.leeway, limited)
    return arrays.narrowed(outcome, request.matrix.dtype), method


@contextmanager
def _piloted(request: Request, job: Job) -> Iterator[tuple[Request, Job]]:
    """With the best rotation in a freer geometry, if this one takes its starts from that."""
    relaxed = job.plan.geometry.relaxed
    if relaxed is None or job.shared.limits.most_starts == 1:
        yield request, job
        return
    with ExitStack() as cleanup:
        out = request.options["out"]
        out = out and cleanup.enter_context(TemporaryDirectory(dir=out, ignore_cleanup_errors=True))
        changes = {"oblique": relaxed, "optima": 0, "history": False, "out": out}
        pilot = solve(replace(request, options=completed({**request.options, **changes})))[
            0
        ].rotation
        pilot = jax.lax.stop_gradient(pilot) if is_traced(pilot) else pilot
        request = replace(request, pilot=pilot)
        yield request, job._replace(batch=request.piloted(job.batch))
