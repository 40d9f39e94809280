"""What `rotate` knows about the built-in criteria beyond their values."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from jax import Array

Criterion = Callable[..., Array]
Function = TypeVar("Function", bound=Criterion)


@dataclass(frozen=True)
class Traits:
    """The defaults describe a function of which nothing is known."""

    oblique: bool = False  # the geometry that it gets unless told otherwise
    instead: str | None = None  # if it has no optimum in the other geometry, what has
    scale_free: bool = False  # scaling the loadings does not move the optimum
    ordered: bool = False  # each column has a role of its own
    kinked: bool | None = None  # None: judge by the operations that it uses
    proven: Callable[..., bool] = lambda **_: True  # for these parameters, no verdict is needed
    anchor: Criterion | None = None  # gives a matrix whose Procrustes rotation is a good start
    exact: Callable[..., bool] | None = None  # whether, orthogonally, that start is the optimum
    sequel: Criterion | None = None  # gives a matrix to fit obliquely after an orthogonal search


def never(**_: Any) -> bool:
    """For `Traits.proven`, where a dominant row or a weak column can fool the model."""
    return False


BUILT_INS: dict[str, Criterion] = {}
_TRAITS: dict[int, Traits] = {}
_outermost: ContextVar[Criterion | None] = ContextVar("outermost", default=None)


def built_in(**traits: Any) -> Callable[[Function], Function]:
    """List a function under its name, and leave it a plain function."""

    def register(function: Function) -> Function:
        BUILT_INS[function.__name__] = function
        _TRAITS[id(function)] = Traits(**traits)
        return function

    return register


def traits_of(function: Criterion) -> Traits | None:
    return _TRAITS.get(id(function))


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
