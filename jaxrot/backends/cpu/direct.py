"""Small jobs in NumPy, which has the answer long before a compiler could have finished."""

from contextlib import suppress

import jax
import numpy as np

from jaxrot import tuning
from jaxrot.backends import demand, effort, history
from jaxrot.backends.batch import Destination, Job
from jaxrot.backends.collector import Collector
from jaxrot.dialect import in_numpy, xp
from jaxrot.geometry.algebra import PlainAlgebra
from jaxrot.runtime.memory import keep_at_hand
from jaxrot.runtime.threads import is_worker
from jaxrot.search.finish import solve
from jaxrot.search.plan import Outcome, Plan
from jaxrot.search.problem import prepare
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.staging.inspection import calls_back
from jaxrot.trees import take


def attempt(job: Job, destination: Destination) -> Outcome | None:
    """None if compiling pays: the job recurs, or is long, or turns out to be."""
    plan, shared, batch = job
    # Whichever worker came first would otherwise get NumPy's last digits.
    if is_worker() or _count_use(job) > tuning.MOST_DIRECT_CALLS or not speaks_numpy(plan):
        return None
    if (needed := demand.climb_bytes(plan, len(shared.starts))) > tuning.MOST_DIRECT_BYTES:
        return None
    fuel = effort.compile_microseconds(plan) / effort.direct_microseconds(plan)
    if len(batch) * effort.search_evaluations(job) > fuel:
        return None
    plan, batch, outcomes = plan.using(PlainAlgebra()), batch.on_host(), []
    shared = as_jit_would(shared)
    keep_at_hand(2 * needed)
    with in_numpy(), suppress(np.linalg.LinAlgError):  # where compiled code gives NaN
        for place in range(len(batch)):
            problem = prepare(plan, shared, as_jit_would(take(batch.piece(place, place + 1, 1), 0)))
            outcomes.append(solve(plan, shared, problem, xp.int32(fuel)))
            if outcomes[-1].status == RUNNING:
                break
            fuel -= int(outcomes[-1].evaluations)
        else:
            collector = Collector(job, destination)
            collector.store(0, len(batch), jax.tree.map(lambda *each: np.stack(each), *outcomes))
            return collector.outcome
    _count_use(job, tuning.MOST_DIRECT_CALLS)
    return None


def as_jit_would[Tree](tree: Tree) -> Tree:
    """Without doubles, if the caller's mode has none."""
    narrowed = jax.dtypes.canonicalize_dtype
    return jax.tree.map(lambda leaf: leaf.astype(narrowed(leaf.dtype), copy=False), tree)


def speaks_numpy(plan: Plan) -> bool:
    """A user's own solver or geometry, and optax, are written in JAX."""
    homes = (type(each).__module__ for each in (plan.solver, plan.geometry))
    ours = all(home.startswith("jaxrot.") and "transformation" not in home for home in homes)
    return ours and not calls_back(plan.criterion)


def _count_use(job: Job, uses: int = 1) -> float:
    """A single matrix is compiled for apart from a batch."""
    return history.add((job.plan, len(job.batch) == 1), uses)
