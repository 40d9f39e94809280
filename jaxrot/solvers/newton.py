"""A Riemannian trust-region method on exact Hessian products."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import inner
from jaxrot.solvers.base import Move, Preconditionable, Proposal
from jaxrot.solvers.hessian import newton_accuracy, truncated_solve


class _Memory(NamedTuple):
    radius: Array
    length: Array  # of the step that was proposed
    promise: Array  # its gain by the quadratic model


@dataclass(frozen=True)
class Newton(Preconditionable):
    """Truncated conjugate gradients within a radius (Absil, Baker and Gallivan 2007).

    A step that fails is shortened rather than solved for again (Nocedal and Yuan 1998).
    Each Hessian product counts as an evaluation.
    """

    max_steps: ClassVar[int] = 20_000
    asks_for: ClassVar[str] = "products"

    def init(self, tangent: Array) -> _Memory:
        zero = xp.zeros((), tangent.real.dtype)
        return _Memory(zero, zero, zero)

    def propose(self, memory: _Memory, move: Move) -> tuple[_Memory, Proposal]:
        widest = 0.5 * len(move.step) ** 0.5
        taken = xp.sqrt(inner(move.step, move.step))
        # The mean slope stands in for a gain that rounding may have swamped.
        gain = inner(move.step, move.previous_gradient + move.gradient) / 2
        agreement = gain / memory.promise
        radius = xp.where(agreement > 0.75, xp.maximum(memory.radius, 2 * taken), memory.radius)
        radius = xp.where(agreement < 0.25, taken / 2, radius)
        radius = xp.where(taken < 0.99 * memory.length, taken, radius)
        radius = xp.where((move.number < 2) | move.stuck, widest, xp.minimum(radius, widest))

        hessian = move.hessian()
        solution = truncated_solve(
            hessian.product,
            lambda residual: move.geometry.tangent(self.shaped(move, residual)),
            move.gradient,
            radius,
            newton_accuracy(hessian, move.gradient),
        )
        step = xp.where(xp.isfinite(solution.step).all(), solution.step, move.gradient)
        promise = inner(step, move.gradient + solution.residual) / 2
        memory = _Memory(radius, xp.sqrt(inner(step, step)), promise)
        distance = xp.where(solution.solved, move.displacement(step), xp.inf)
        return memory, Proposal(step, distance=distance, evaluations=solution.products)
