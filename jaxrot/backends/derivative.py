"""The derivative of a batch's outcome: right where there is one, and NaN where there is none."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from jaxrot.backends.mapping import Strategy, for_each, stack_solver
from jaxrot.runtime.settings import own_settings
from jaxrot.search.finish import solve
from jaxrot.search.implicit import Rebuild, implicit_tangent
from jaxrot.search.plan import Answer, Item, Outcome, Plan, Shared
from jaxrot.search.problem import prepare
from jaxrot.status import Status
from jaxrot.trees import choose

_MOST_JACOBIAN = 2**22  # elements, for each matrix
_AT_ONCE = 2**16  # loadings, over the directions that are followed together


@lru_cache(maxsize=64)
def differentiable(
    plan: Plan, strategy: Strategy, limited: bool
) -> Callable[[Shared, Item], Outcome]:
    """If `limited`, a run that was cut short is differentiated along its steps."""
    solve_all = jax.custom_jvp(lambda shared, items: stack_solver(plan, strategy)(shared, items))

    @partial(solve_all.defjvp, symbolic_zeros=True)
    @own_settings()
    def rule(inputs: tuple[Shared, Item], tangents: tuple[Shared, Item]) -> tuple[Outcome, Outcome]:
        if jnp.iscomplexobj(inputs[1].matrix):
            raise TypeError("the rotation of complex loadings cannot be differentiated")
        outcome = solve_all(*inputs)
        shared, items = (jax.tree.leaves(each) for each in tangents)
        varies = [not isinstance(leaf, SymbolicZero) for leaf in shared + items]
        shared, items = (
            [x for x in each if not isinstance(x, SymbolicZero)] for each in (shared, items)
        )

        def one(common: tuple[Shared, list[Array]], given: Any) -> Outcome:
            item, own, outcome = given
            leaves, structure = jax.tree.flatten((common[0], item))

            def rebuild(varying: list[Array]) -> tuple[Shared, Item]:
                rest = iter(varying)
                pairs = zip(leaves, varies, strict=True)
                return jax.tree.unflatten(structure, [next(rest) if new else x for x, new in pairs])

            varying = [leaf for leaf, new in zip(leaves, varies, strict=True) if new]
            return _tangent(plan, limited, rebuild, varying, common[1] + own, outcome)

        def complete(leaf: Array, tangent: Array | None) -> Any:
            return SymbolicZero(jax.typeof(leaf).to_tangent_aval()) if tangent is None else tangent

        given = inputs[1], items, outcome
        tangent = for_each(plan, one, (inputs[0], shared), given, outcome.status.ndim)
        return outcome, jax.tree.map(complete, outcome, tangent)

    return jax.jit(solve_all)


def _tangent(
    plan: Plan,
    limited: bool,
    rebuild: Rebuild,
    inputs: list[Array],
    tangents: list[Array],
    outcome: Outcome,
) -> Outcome:
    fields, known = implicit_tangent(plan, rebuild, inputs, tangents, outcome)
    if limited and sum(map(jnp.size, inputs)) * outcome.rotation.size <= _MOST_JACOBIAN:
        cut = outcome.status == Status.MAX_STEPS
        followed = _along_the_climb(plan, rebuild, inputs, tangents, outcome, cut)
        fields, known = choose(cut, followed, fields), known | cut
    unknown = _undefined(
        sum(jnp.sum(each).astype(outcome.value.dtype) for each in tangents), outcome
    )
    return unknown.with_answer(choose(known, fields, unknown.answer))


def _undefined(source: Any, like: Any) -> Any:
    """NaN as a linear function of `source`. In reverse it gives NaN only for a cotangent that is
    not zero, so a matrix that the loss leaves out cannot spoil a shared gradient.
    """

    def undefined(leaf: Array) -> Any:
        if not jnp.issubdtype(leaf.dtype, jnp.inexact):
            return None
        # Its two solvers are the only public way to give a linear map a transpose of one's own.
        return lax.custom_linear_solve(
            lambda same: same,
            jnp.broadcast_to(source, leaf.shape),
            solve=lambda _, tangent: tangent * jnp.nan,
            transpose_solve=lambda _, cotangent: cotangent * jnp.where(cotangent == 0, 0, jnp.nan),
        )

    return jax.tree.map(undefined, like)


def _along_the_climb(
    plan: Plan,
    rebuild: Rebuild,
    inputs: list[Array],
    tangents: list[Array],
    outcome: Outcome,
    cut: Array,
) -> Answer:
    """Differentiate the steps themselves. Loops of unknown length have no reverse mode, so the
    Jacobian of the small fields is built forwards; if the run was not cut, that takes no trips.
    """
    flat, unflatten = ravel_pytree(inputs)
    small, restore = ravel_pytree(_small(outcome))
    width = int(np.clip(_AT_ONCE // outcome.loadings.size, 1, len(flat)))
    trips = -(-len(flat) // width)

    def small_fields(rebuild: Rebuild, flat: Array) -> Array:
        shared, item = rebuild(unflatten(flat))
        return ravel_pytree(_small(solve(plan, shared, prepare(plan, shared, item))))[0]

    def fill(trip: Array, jacobian: Array) -> Array:
        units = jax.nn.one_hot(trip * width + jnp.arange(width), len(flat), dtype=flat.dtype)
        function, fixed = partial(small_fields, rebuild), lax.stop_gradient(flat)
        again, rows = jax.vmap(lambda unit: jax.jvp(function, (fixed,), (unit,)))(units)
        # Rounding can send a second run down another path, whose derivative is not ours.
        same = jnp.abs(again[0] - small) <= 1e-3 * (1 + jnp.abs(small))
        rows = jnp.where(same.all(), rows, jnp.nan)
        return lax.dynamic_update_slice_in_dim(jacobian, rows, trip * width, 0)

    small = lax.stop_gradient(small)
    blank = jnp.zeros((trips * width, len(small)), small.dtype)
    jacobian = lax.fori_loop(0, jnp.where(cut, trips, 0), fill, blank)[: len(flat)]
    jacobian = jnp.where(cut, _first_order_only(jacobian, flat), 0)
    tangents = [jnp.where(cut, each, 0) for each in tangents]
    rotation, phi, value = restore(
        jnp.matmul(ravel_pytree(tangents)[0], jacobian, precision="highest")
    )

    def loadings(inputs: list[Array], rotation: Array) -> Array:
        return jnp.matmul(rebuild(inputs)[1].matrix, rotation, precision="highest")

    point = inputs, jnp.where(cut, outcome.rotation, 0)
    return Answer(jax.jvp(loadings, point, (tangents, rotation))[1], rotation, phi, value)


def _small(outcome: Outcome) -> tuple[Array, Array, Array]:
    return outcome.rotation, outcome.phi, outcome.value


@jax.custom_jvp
def _first_order_only(jacobian: Array, inputs: Array) -> Array:
    return jacobian


@_first_order_only.defjvp
def _no_second_order(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return primals[0], _undefined(jnp.sum(tangents[1]), primals[0])
