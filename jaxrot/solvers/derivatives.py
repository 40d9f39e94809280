"""A criterion's derivatives, by automatic differentiation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jax import Array

Function = Callable[[Array, Array | None], Array]
Place = tuple[Array, Array | None]  # the loadings and phi, or changes in them


@dataclass(frozen=True)
class Differentiable:
    """A JAX function of the loadings and phi."""

    function: Function

    def apply(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """`task(function, *arguments)`, which a subclass may run in another way."""
        return task(self.function, *arguments)

    def __call__(self, loadings: Array, phi: Array | None) -> Array:
        return self.apply(_value, (loadings, phi))

    def with_slopes(self, place: Place) -> tuple[Array, Place]:
        return self.apply(_with_slopes, place)

    def curvature(self, place: Place) -> Callable[[Place], Place]:
        """How the slopes change. Reverse mode twice, since a `custom_vjp` has no forward mode."""
        pull_back = jax.vjp(lambda there: _with_slopes(self.function, there)[1], place)[1]
        return partial(_pulled, pull_back)


def _value(function: Function, place: Place) -> Array:
    return function(*place)


def _with_slopes(function: Function, place: Place) -> tuple[Array, Place]:
    # The setting reaches custom derivative rules, which are traced only now.
    with jax.default_matmul_precision("highest"):
        return jax.value_and_grad(function, (0, 1))(*place)


def _pulled(pull_back: Callable[[Place], Any], moved: Place) -> Place:
    with jax.default_matmul_precision("highest"):
        return pull_back(moved)[0]
