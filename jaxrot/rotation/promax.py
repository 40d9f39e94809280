"""Promax's second stage: after an orthogonal search, an oblique fit to a sharpened target."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Geometry, Oblique, Orthogonal, Point
from jaxrot.geometry.algebra import adjoint, diagonal
from jaxrot.rotation.criterion import Choice
from jaxrot.search.arrange import sorted_freely
from jaxrot.search.criteria import bound
from jaxrot.search.plan import Answer, Outcome, Plan, Shared
from jaxrot.search.problem import Problem
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.staging.program import Program
from jaxrot.status import Status, has_no_result
from jaxrot.trees import put


def first_stage(
    choice: Choice, geometry: Geometry, weighting: str | None, weights: Any
) -> tuple[Choice, Geometry, str | None]:
    """The criterion, the geometry and the weighting of the search."""
    if geometry != Oblique():
        raise ValueError(
            f"{choice.name} is a procedure, whose fit lets all factors correlate; for a "
            f"{geometry.describe(np.dtype(float))} rotation use a criterion such as quartimin"
        )
    if choice.parameters.get("variant") == "spss":
        # SPSS's output speaks of Kaiser's weights, which the variant applies itself.
        weighting = None if weighting == "kaiser" else weighting
    elif weighting or weights is not None:
        # Promax's own Kaiser weights would undo any others.
        choice = replace(choice, parameters={"kaiser": False, **choice.parameters})
    return choice, Orthogonal(), weighting


@dataclass(frozen=True)
class Promax:
    target: Program

    def __call__(self, plan: Plan, shared: Shared, problem: Problem, outcome: Outcome) -> Outcome:
        fixed: tuple[Shared, Problem] = ops.stop_gradient((shared, problem))
        point = self._fit(plan, *fixed, ops.stop_gradient(outcome.rotation))
        sound = ~Oblique().collapsed(point) & xp.isfinite(point.rotation).all()

        def fitted() -> Answer:
            rotation, phi = self._fit(plan, shared, problem, outcome.rotation)
            assert phi is not None
            loadings = plan.algebra.product(rotation.T, problem.matrix).T * problem.matrix_factor
            return Answer(loadings, rotation, phi, outcome.value)

        kept = sound | has_no_result(outcome.status) | (outcome.status == RUNNING)
        status = xp.where(kept, outcome.status, Status.COLLAPSED).astype(xp.int32)
        # Fitted again in a branch, so that no NaN of a failed fit flows back into shared inputs.
        answer = ops.cond(sound, fitted, lambda: outcome.answer)
        return self._with_optima(plan, *fixed, outcome.with_answer(answer)._replace(status=status))

    def _fit(self, plan: Plan, shared: Shared, problem: Problem, orthogonal: Array) -> Point:
        """The oblique rotation whose columns fit the target by least squares."""
        product, invert = plan.algebra.product, plan.algebra.invert
        loadings = product(orthogonal.T, problem.judged)
        target = bound(self.target, shared.second_stage, problem.parameters)(loadings, None)
        left = loadings.conj()
        fit = product(invert(product(left, loadings.T)), product(left, target.T))
        fit = fit / xp.sqrt(diagonal(product(adjoint(fit), fit)))
        covariance = invert(product(adjoint(fit), fit))
        point = Oblique.with_unit_variances(product(orthogonal, fit), covariance)
        return sorted_freely(Oblique(plan.algebra), problem.matrix, point) if plan.sort else point

    def _with_optima(
        self, plan: Plan, shared: Shared, problem: Problem, outcome: Outcome
    ) -> Outcome:
        if (found := outcome.found) is None:
            return outcome

        def refit(place: Array, rotations: Array) -> Array:
            return put(
                rotations, place, self._fit(plan, shared, problem, rotations[place]).rotation
            )

        count, old = xp.minimum(outcome.n_optima, plan.optima), ops.stop_gradient(found.rotation)
        new = ops.fori_loop(0, count, refit, old)
        # The optima have no derivative, and must go on saying so.
        return outcome._replace(found=found._replace(rotation=new + (found.rotation - old)))
