"""Turn one matrix into what the criterion judges, and into the first start."""

from functools import partial
from typing import NamedTuple, Protocol

import jax
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Orthogonal, Point
from jaxrot.precision import precision
from jaxrot.search.arrange import Sizes
from jaxrot.search.criteria import bound
from jaxrot.search.plan import Item, Plan, Shared
from jaxrot.search.weights import WEIGHTINGS
from jaxrot.solvers.objective import Objective
from jaxrot.staging.inspection import (
    is_even,
    is_rational,
    is_twice_differentiable,
    may_underflow,
    uses_phi,
)
from jaxrot.trees import choose


class Rows(Protocol):
    """The rows of a matrix too large to be held whole, for which a root of A'A stands."""

    def objective(self, dense: Objective) -> Objective: ...

    def sizes(self, point: Point) -> Sizes: ...


class Problem(NamedTuple):
    """Matrices are transposed. A `factor` is the power of two that they were divided by."""

    matrix: Array
    matrix_factor: Array
    judged: Array
    judged_factor: Array
    start: Point
    leads: Point | None  # further starts, from a pilot
    parameters: tuple[Array, ...]
    valid: Array
    rows: Rows | None = None


def prepare(plan: Plan, shared: Shared, item: Item) -> Problem:
    geometry = plan.geometry
    matrix, matrix_factor, valid = _moderate(item.matrix.T)
    judged = _coefficients(plan, shared, matrix)
    judged_factor = matrix_factor
    if plan.weighting is not None:
        judged, judged_factor = (
            judged * WEIGHTINGS[plan.weighting](judged),
            xp.ones_like(matrix_factor),
        )
    if item.weights is not None:
        judged, factor, finite = _moderate(judged * item.weights)
        judged_factor = judged_factor * factor
        valid &= finite & (item.weights >= 0).all() & (item.weights > 0).any()
    if not plan.rescale:
        judged, judged_factor = judged * judged_factor, xp.ones_like(matrix_factor)

    parameters = tuple(parameter.T for parameter in item.parameters)
    identity = start = geometry.identity(len(matrix), matrix.dtype)
    if item.init is not None:
        finite = xp.isfinite(item.init).all()
        start = geometry.nearest(xp.where(finite, item.init, identity.rotation))
        valid &= finite & xp.isfinite(start.rotation).all()
    elif plan.anchor is not None:
        target = bound(plan.anchor, shared.anchor, parameters)(judged, None)
        moment = xp.matmul(judged.conj(), xp.nan_to_num(target).T, precision="highest")
        start = geometry.point(Orthogonal().nearest(moment).rotation)
    start = choose(valid, start, identity)
    leads = None if item.pilot is None else geometry.seat(item.pilot)
    return Problem(matrix, matrix_factor, judged, judged_factor, start, leads, parameters, valid)


def calls_libraries(plan: Plan, shared: Shared, item: Item) -> bool:
    """Whether `prepare` needs LAPACK, an FFT or a large product, which no fused kernel can hold."""
    optional = (item.init, item.pilot, plan.anchor, plan.transform)
    return plan.weighting == "cureton-mulaik" or any(x is not None for x in optional)


def prepare_all(plan: Plan, shared: Shared, items: Item) -> Problem:
    """On a CPU one after another: LAPACK shares a batch out among XLA's threads and waits for
    them, which never ends once all those threads are such callers.
    """
    one = partial(prepare, plan, shared)
    if not calls_libraries(plan, shared, items):
        return jax.vmap(one)(items)
    return ops.platform_dependent(items, cpu=partial(ops.map, one), default=jax.vmap(one))


def prepare_ahead(plan: Plan, shared: Shared, items: Item) -> Item | Problem:
    """Before a fused kernel, if it could not do so itself. It then calls `prepared`."""
    return prepare_all(plan, shared, items) if calls_libraries(plan, shared, items) else items


def prepared(plan: Plan, shared: Shared, given: Item | Problem) -> Problem:
    return given if isinstance(given, Problem) else prepare(plan, shared, given)


def objective(plan: Plan, shared: Shared, problem: Problem) -> Objective:
    program = plan.criterion
    criterion = bound(program, shared.criterion, problem.parameters)
    varying_phi = uses_phi(program) and problem.start.phi is not None
    traits = is_even(program), varying_phi, is_twice_differentiable(program)
    form = may_underflow(program), is_rational(program)
    dense = Objective(criterion, problem.judged, plan.geometry, *traits, *form)
    return dense if problem.rows is None else problem.rows.objective(dense)


def _moderate(matrix: Array) -> tuple[Array, Array, Array]:
    """Scale a matrix whose eighth powers would leave the range, and blank a non-finite one."""
    size = xp.sum(xp.abs(ops.stop_gradient(matrix)) * (1 / matrix.size))
    finite, limit = size < xp.inf, precision(matrix.dtype).tiny ** (1 / 20)
    extreme = finite & (size > 0) & ((size < limit) | (size > 1 / limit))
    one = xp.ones_like(size)
    factor = ops.cond(extreme, lambda: xp.ldexp(one, xp.frexp(size)[1] - 1), lambda: one)
    return xp.where(finite, matrix * (1 / factor), 0), factor, finite


def _coefficients(plan: Plan, shared: Shared, matrix: Array) -> Array:
    return bound(plan.transform, shared.transform, ())(matrix, None) if plan.transform else matrix
