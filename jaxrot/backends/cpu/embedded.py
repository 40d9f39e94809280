"""The CPU's full speed inside a caller's compiled program.

That program cannot start threads, nor have our compiler options. So it calls back for all but the
smallest work, and the search runs as it does outside, on a client that cannot be waiting for it.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.buffer_callback import buffer_callback

from jaxrot import tuning
from jaxrot.backends import dispatch, effort
from jaxrot.backends.cpu import kernel
from jaxrot.backends.execution import Execution
from jaxrot.backends.loops import Loops
from jaxrot.backends.placement import host
from jaxrot.backends.remedies import Leeway, doubtful
from jaxrot.runtime import threads
from jaxrot.runtime.settings import own_settings
from jaxrot.search import finish
from jaxrot.search.plan import Item, Outcome, Plan, Shared, outcome_shapes
from jaxrot.search.problem import Problem, prepare_ahead, prepared


def solve(
    leeway: Leeway, starts: int, n_jobs: int, plan: Plan, shared: Shared, items: Item
) -> Outcome:
    called_back = partial(_called_back, leeway, n_jobs, plan, shared, items)
    work = len(items.matrix) * starts * effort.start_microseconds(plan)
    if work > tuning.WORTH_A_CALLBACK:
        return called_back()
    outcome = kernel.inline(_in_turn, plan, shared, prepare_ahead(plan, shared, items))
    if outcome is None:
        return called_back()
    again = doubtful(plan, leeway, outcome.status)
    return outcome if again is None else lax.cond(again.any(), called_back, lambda: outcome)


def _in_turn(plan: Plan, shared: Shared, given: Item | Problem) -> Outcome:
    return lax.map(lambda each: finish.solve(plan, shared, prepared(plan, shared, each)), given)


def _called_back(leeway: Leeway, n_jobs: int, plan: Plan, shared: Shared, items: Item) -> Outcome:
    x64, execution = jax.enable_x64.value, Execution(Loops(), (host(),))

    def fill(_: Any, blank: Outcome, *buffers: Array) -> None:
        with jax.enable_x64(x64), own_settings(eager=True), threads.limited(n_jobs):
            given = jax.tree.map(np.asarray, buffers)
            outcome = dispatch.solve_thoroughly(execution, leeway, plan, *given)
        jax.tree.map(lambda place, part: np.copyto(np.asarray(place), part), blank, outcome)

    # Unlike `pure_callback`, this puts nothing on the caller's device, which could wait for ever.
    return buffer_callback(fill, outcome_shapes(plan, items.matrix.shape))(shared, items)
