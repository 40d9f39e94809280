"""Any optax transformation as a rule on the tangent space."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import optax
from jax import Array

from jaxrot.solvers.base import Move, Proposal, Solver
from jaxrot.solvers.line_search import AnyStep, LineSearch


@dataclass(frozen=True)
class Transformation(Solver):
    """Optax minimises over a vector space; here that is the running sum of the steps taken.

    It sees the negated criterion, divided by the size of its derivatives so that a learning
    rate means the same for any data. Its steps are taken as they come.
    """

    transformation: optax.GradientTransformation

    line_search: ClassVar[LineSearch] = AnyStep()
    max_steps: ClassVar[int] = 20_000
    asks_for: ClassVar[str] = "gradients"

    def init(self, tangent: Array) -> tuple[Array, Any]:
        return tangent, self.transformation.init(tangent)

    def propose(self, memory: tuple[Array, Any], move: Move) -> tuple[Any, Proposal]:
        position, state = memory[0] + move.step, memory[1]
        scale = jnp.where(move.metric.scale > 0, move.metric.scale, 1)
        gradient = -move.gradient / scale
        # The loss is measured from one, not zero: line searches allow a relative error in it.
        step, state = optax.with_extra_args_support(self.transformation).update(
            gradient,
            state,
            position,
            value=jnp.ones_like(scale),
            grad=gradient,
            value_fn=lambda there: 1 - move.gain_at(there - position) / scale,
        )
        # The loop evaluates the last trial of optax's line search again, and counts it then.
        trials = optax.tree_utils.tree_get(state, "num_linesearch_steps", default=0)
        evaluations = jnp.maximum(trials - 1, 0)
        proposal = Proposal(
            jnp.asarray(step, position.dtype), evaluations=jnp.asarray(evaluations, jnp.int32)
        )
        return (position, state), proposal
