"""All first derivatives of rotated matrices, for callers outside any trace."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrot import tuning
from jaxrot.backends import dispatch
from jaxrot.backends.batch import Job
from jaxrot.backends.execution import Execution
from jaxrot.backends.remedies import Leeway
from jaxrot.runtime import memory
from jaxrot.runtime.compiler import QUICKLY, compile_here, remembered
from jaxrot.search.implicit import implicit_tangent
from jaxrot.search.plan import Answer, Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare
from jaxrot.staging.footprint import peak_bytes

Model = Callable[[Array, Item], Item]  # puts what the parameters make into an item


def jacobian(
    job: Job, execution: Execution, leeway: Leeway, model: Model, parameters: np.ndarray
) -> np.ndarray:
    """For a flat batch, and a vector of parameters for each of its matrices.

    The axes are the matrices, the parameters, and the rows and columns of the loadings with phi
    beneath them. Where there is no derivative it is NaN.
    """
    search, items = replace(job.plan, second_stage=None), job.batch.whole()
    outcome = dispatch.solve_thoroughly(execution.nearby(), leeway, search, job.shared, items)
    given = job.shared, items, outcome, parameters
    return np.asarray(_compiled(job.plan, model, given)(*given))


@remembered
def _compiled(plan: Plan, model: Model, examples: Any) -> Callable[..., Any]:
    @jax.jit  # traced once for its two uses
    def whole(shared: Shared, *stacks: Any) -> Array:
        return lax.map(lambda given: _slopes(plan, model, shared, *given), stacks)

    memory.require(peak_bytes(whole.trace(*examples).jaxpr), "; use the bootstrap")
    small = examples[-1].size * plan.loadings.size < tuning.MOST_UNOPTIMISED_SLOPES
    return compile_here(whole, examples, QUICKLY if small else {})


def _slopes(
    plan: Plan, model: Model, shared: Shared, item: Item, outcome: Outcome, parameters: Array
) -> Array:
    def rebuild(parameters: Array) -> tuple[Shared, Item]:
        return shared, model(parameters, item._replace(init=None))

    def second_stage(stage: Any, parameters: Array, answer: Answer) -> Answer:
        problem = prepare(plan, *rebuild(parameters))
        return stage(plan, shared, problem, outcome.with_answer(answer)).answer

    def push(change: Array) -> Array:
        answer, holds = implicit_tangent(plan, rebuild, parameters, change, outcome, many=True)
        if plan.second_stage:
            given = (parameters, outcome.answer), (change, answer)
            answer = jax.jvp(partial(second_stage, plan.second_stage), *given)[1]
        return jnp.where(holds, jnp.concatenate([answer.loadings, answer.phi]), jnp.nan)

    return jax.vmap(push)(jnp.eye(len(parameters), dtype=parameters.dtype))
