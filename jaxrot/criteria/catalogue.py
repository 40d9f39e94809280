"""What `rotate` knows about a criterion beyond its values."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

from jax import Array

Criterion = Callable[..., Array]


@dataclass(frozen=True)
class Traits:
    """By default nothing is known. `traits` explains the first five."""

    oblique: bool = False
    instead: str | None = None
    scale_free: bool = False
    ordered: bool | None = None
    kinked: bool | None = None
    # The rest can waive a verdict or change the procedure, so only built-ins declare them.
    proven: Callable[..., bool] | None = None  # for these parameters, no verdict is needed
    delicate: bool = False  # except where a dominant row or a weak column can fool the model
    quick: Criterion | None = None  # a cheaper form, accurate enough for all other matrices
    anchor: Criterion | None = None  # gives a matrix whose Procrustes rotation is a good start
    exact: Callable[..., bool] | None = None  # whether, orthogonally, that start is the optimum
    second_target: Criterion | None = None  # gives a matrix to fit obliquely after the search


BUILT_INS: dict[str, Criterion] = {}
_outermost: ContextVar[Criterion | None] = ContextVar("outermost", default=None)


def traits[Function: Criterion](
    *,
    oblique: bool = False,
    instead: str | None = None,
    scale_free: bool = False,
    ordered: bool | None = None,
    kinked: bool | None = None,
) -> Callable[[Function], Function]:
    """A decorator that tells `rotate` about your criterion. Each optimum is confirmed all the same.

    Args:
        oblique: Rotate obliquely unless told otherwise.
        instead: The other geometry has no optimum; refuse it, and recommend this.
        scale_free: Scaling the loadings does not move the optimum, so extreme ones may be rescaled.
        ordered: Each column has a role of its own. Default: found by trying.
        kinked: The maximum lies on a kink, which needs BFGS. Default: judged by its operations.

    >>> from jaxrot import rotate
    >>> sparse = traits(oblique=True)(lambda L: -(L[:, 0] ** 2 * L[:, 1] ** 2).sum())
    >>> rotate([[0.7, 0.3], [0.7, -0.3]], sparse).phi.round(2).tolist()
    [[1.0, 0.69], [0.69, 1.0]]
    """
    declared = Traits(oblique, instead, scale_free, ordered, kinked)
    return functools.partial(declare, declared)


def declare[Function: Criterion](declared: Traits, function: Function) -> Function:
    """A new function, so that the given one, which may be a built-in, stays as it is."""

    @functools.wraps(function)
    def criterion(*arguments: Any, **keywords: Any) -> Array:
        return function(*arguments, **keywords)

    return cast(Function, attach(declared, criterion))


def declared_for(function: Any) -> Criterion | None:
    """What `declare` was given, if it made this function."""
    return getattr(function, "__wrapped__", None) if traits_of(function) else None


def built_in[Function: Criterion](**declared: Any) -> Callable[[Function], Function]:
    """List a function under its name, and leave it a plain function."""

    def register(function: Function) -> Function:
        BUILT_INS[function.__name__] = function
        return attach(
            Traits(**{"proven": lambda **_: True, "ordered": False, **declared}), function
        )

    return register


def attach[Function: Criterion](declared: Traits, function: Function) -> Function:
    """With their owner: `functools.wraps` copies attributes to functions that may differ."""
    vars(function)["_jaxrot_traits"] = function, declared
    return function


def traits_of(function: Any) -> Traits | None:
    owner, declared = getattr(function, "__dict__", {}).get("_jaxrot_traits", (None, None))
    return declared if owner is function else None


def is_built_in(function: Any) -> bool:
    return BUILT_INS.get(getattr(function, "__name__", "")) is function


@contextmanager
def called_by(criterion: Criterion) -> Iterator[None]:
    """Says which function `rotate` was given, while that is traced."""
    token = _outermost.set(criterion)
    try:
        yield
    finally:
        _outermost.reset(token)


def is_wrapped(function: Criterion) -> bool:
    """Whether `rotate` reached it through another function, and so knows nothing of its traits."""
    return _outermost.get() not in (None, function)
