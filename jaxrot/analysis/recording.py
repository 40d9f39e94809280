"""A criterion as the operations that it performed, which nothing can change afterwards.

A copy of the function would not do: it may read any global, attribute or file. Its trace holds
every number that it read, and needs none of the user's code to run again in another process.
"""

import pickle
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from inspect import Parameter, Signature, signature
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Jaxpr, jaxpr_as_fun

from jaxrot.criteria.catalogue import attach
from jaxrot.rotation.criterion import Choice
from jaxrot.staging.pickling import CUSTOM_RULES, dumps
from jaxrot.staging.program import primitives


class RecordedCriterion:
    """Stands in for a function at the shapes for which `recorder` has been called."""

    def __init__(self, choice: Choice, per_matrix: Sequence[str]) -> None:
        self.__name__ = choice.name
        self._varying = [*per_matrix, *["phi"] * choice.takes_phi]
        self._traces: dict[Hashable, _Trace] = {}
        attach(choice.traits, self)

    @property
    def __signature__(self) -> Signature:
        keywords = (Parameter(name, Parameter.KEYWORD_ONLY) for name in self._varying)
        return Signature([Parameter("_", Parameter.POSITIONAL_ONLY), *keywords])

    def recorder(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` under its own name and signature, leaving a record of what it does."""

        def record(loadings: Array, /, **keywords: Any) -> Any:
            varying = {name: keywords.pop(name) for name in self._varying}
            leaves, structure = jax.tree.flatten((loadings, varying))

            def flat(*leaves: Array) -> Any:
                loadings, varying = jax.tree.unflatten(structure, leaves)
                return function(loadings, **keywords, **varying)

            jaxpr, result = jax.make_jaxpr(flat, return_shape=True)(*leaves)
            if _key(leaves) not in self._traces:
                self._traces[_key(leaves)] = _Trace(jaxpr)
            return jax.tree.unflatten(jax.tree.structure(result), jaxpr_as_fun(jaxpr)(*leaves))

        record.__name__ = self.__name__
        with suppress(ValueError):  # it may have none
            record.__signature__ = signature(function)  # type: ignore[attr-defined]
        return record

    def __call__(self, loadings: Array, /, **varying: Any) -> Array:
        leaves = jax.tree.leaves((loadings, varying))
        if _key(leaves) not in self._traces:
            raise ValueError(f"the fit has kept {self.__name__} only for the shapes that it fitted")
        return self._traces[_key(leaves)].function(*leaves)


def _key(leaves: Sequence[Array]) -> Hashable:
    return tuple((leaf.shape, str(leaf.dtype)) for leaf in leaves)


class _Trace:
    """Pickled at once, which copies its arrays, and unpickled only if it is needed.

    So a saved fit opens under any version of JAX, even one that cannot run the trace.
    """

    def __init__(self, jaxpr: Jaxpr) -> None:
        self._version, orders = jax.__version__, _with_derivatives(jaxpr)
        self._stored: bytes | list[Jaxpr] = orders
        with suppress(TypeError, pickle.PicklingError):  # a callback may hold a lock or a file
            self._stored = dumps(orders)

    def __getstate__(self) -> dict[str, Any]:
        stored = self._stored if isinstance(self._stored, bytes) else dumps(self._stored)
        return {"_version": self._version, "_stored": stored}

    def function(self, *leaves: Array) -> Array:
        return _differentiable(self._orders)(*leaves)[0]

    @cached_property
    def _orders(self) -> list[Jaxpr]:
        if not isinstance(self._stored, bytes):
            return self._stored
        try:
            with jax.core.eval_context():
                orders = pickle.loads(self._stored)
            if self._version != jax.__version__:  # its operations may take other settings now
                for each in orders:
                    jax.eval_shape(jaxpr_as_fun(each), *each.in_avals)
        except Exception as error:  # unpickling another version's objects can raise anything
            raise ValueError(
                f"the fit's criterion was saved under JAX {self._version}, and cannot be restored "
                f"here under {jax.__version__} ({error}); make the fit again"
            ) from error
        return orders


def _with_derivatives(jaxpr: Jaxpr) -> list[Jaxpr]:
    """A custom derivative rule is Python code that runs later, so its work is recorded now.

    The value is followed by the gradient and by the Hessian's product with a step, each with
    respect to every floating-point argument.
    """
    if CUSTOM_RULES.isdisjoint(name for each in jaxpr.eqns for name in primitives(each)):
        return [jaxpr]
    orders, arguments = [jaxpr], jaxpr.in_avals

    def gradient(*leaves: Array) -> list[Array]:
        return _inexact(_pull(jaxpr_as_fun(jaxpr), leaves, None), leaves)

    def curvature(leaves: Sequence[Array], step: list[Array]) -> list[Array]:
        # The Hessian is symmetric, and only the reverse mode passes through every kind of rule.
        return _inexact(_pull(gradient, leaves, step), leaves)

    # Where a derivative does not exist, whatever needs it will say so.
    with suppress(TypeError, ValueError, NotImplementedError):
        orders.append(jax.make_jaxpr(gradient)(*arguments))
        orders.append(jax.make_jaxpr(curvature)(arguments, orders[-1].out_avals))
    return orders


def _pull(function: Callable[..., Any], leaves: Sequence[Array], weights: Any) -> Any:
    values, pull = jax.vjp(function, *leaves)
    return pull(weights or [jnp.ones_like(each) for each in values])


def _inexact(values: Sequence[Any], leaves: Sequence[Array]) -> list[Array]:
    pairs = zip(values, leaves, strict=True)
    return [value for value, leaf in pairs if jnp.issubdtype(leaf.dtype, jnp.inexact)]


def _differentiable(orders: list[Jaxpr]) -> Callable[..., Sequence[Array]]:
    """The recorded value, with the recorded derivatives as its rules."""
    value, *derivatives = map(jaxpr_as_fun, orders)
    if not derivatives:
        return value
    gradient, *curvature = derivatives
    if curvature:
        gradient = _with_rule(gradient, lambda leaves, step: curvature[0](*leaves, *step))

    def slope(leaves: Sequence[Array], step: list[Array]) -> list[Array]:
        pairs = zip(gradient(*leaves), step, strict=True)
        total = sum(jnp.sum(part * change).real for part, change in pairs)
        return [jnp.asarray(total, orders[0].out_avals[0].dtype)]

    return _with_rule(value, slope)


def _with_rule(function: Callable[..., Any], tangent: Callable[..., Any]) -> Any:
    ruled = jax.custom_jvp(lambda *leaves: function(*leaves))
    ruled.defjvp(lambda leaves, step: (ruled(*leaves), tangent(leaves, _inexact(step, leaves))))
    return ruled
