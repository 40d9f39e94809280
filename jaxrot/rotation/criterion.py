"""From a name, a function or a partial to staged programs, with errors that name the cause."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.criteria.catalogue import (
    BUILT_INS,
    Criterion,
    Traits,
    called_by,
    declared_for,
    is_built_in,
    traits_of,
)
from jaxrot.labels import Axis, is_labelled
from jaxrot.names import look_up, unknown
from jaxrot.rotation.arrays import numeric
from jaxrot.rotation.per_matrix import Packing
from jaxrot.staging.inspection import is_stepped
from jaxrot.staging.program import Constants, Program, trace
from jaxrot.staging.replay import with_derivative_rules

_NO_MESH = jax.sharding.AbstractMesh((), ())


class Parts(NamedTuple):
    """The programs, or the constants, of a criterion and of the functions among its traits."""

    criterion: Any
    quick: Any
    anchor: Any
    second_target: Any


Staged = tuple[Parts, Parts]


@dataclass(frozen=True)
class Choice:
    """A criterion with the parameters that all matrices share."""

    function: Criterion
    parameters: dict[str, Any]
    traits: Traits
    built_in: bool
    takes_phi: bool
    defaults: dict[str, Any]

    @property
    def name(self) -> str:
        function = self.function.func if isinstance(self.function, partial) else self.function
        name = getattr(function, "__name__", type(function).__name__)
        return "custom criterion" if name == "<lambda>" else name

    def is_proven(self, per_matrix: Mapping[str, Any]) -> bool:
        """Whether this is a built-in, with parameters for which it needs no examining."""
        parameters = self.parameters | dict(per_matrix)
        return self.traits.proven is not None and self.traits.proven(**parameters)

    def describe(self, per_matrix: Mapping[str, Any]) -> str:
        shown = {
            name: _shown(value)
            for name, value in (self.defaults | self.parameters).items()
            if value is not None
        } | dict.fromkeys(per_matrix, "<per matrix>")
        listed = ", ".join(f"{name}={text}" for name, text in shown.items())
        return f"{self.name}({listed})" if listed else self.name


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Real):
        return str(value) if isinstance(value, bool) else f"{value:g}"
    return "<array>" if hasattr(value, "shape") else f"<{type(value).__name__}>"


def choose_criterion(
    criterion: str | Criterion,
    parameters: Mapping[str, Any],
    per_matrix: Mapping[str, Any],
    rows: Axis | None,
) -> Choice:
    function = (
        look_up("criterion", criterion, BUILT_INS) if isinstance(criterion, str) else criterion
    )
    if not callable(function):
        raise TypeError(
            f"the criterion must be a name or a function, not {type(function).__name__}"
        )
    function, traits, bound = _unwrapped(function)
    parameters, built_in = (
        {**bound, **parameters},
        is_built_in(function) and traits is traits_of(function),
    )
    accepted, open_ended = (_built_in_keywords if built_in else _keywords)(function)
    defaults = {
        name: value for name, value in accepted.items() if value is not inspect.Parameter.empty
    }

    def convert(name: str, value: Any) -> Any:
        tabular = is_labelled(value) or built_in and isinstance(value, list | tuple)
        if built_in and isinstance(value, np.generic):
            return value.item()
        return numeric(value, name, rows, optional=not built_in) if tabular else value

    given = {
        name: convert(name, value) for name, value in parameters.items() if name not in per_matrix
    }
    takes_phi = "phi" in accepted and "phi" not in given and "phi" not in per_matrix
    choice = Choice(function, given, traits or Traits(), built_in, takes_phi, defaults)
    for name in (*given, *per_matrix):
        if name not in accepted and not open_ended:
            raise TypeError(unknown(f"parameter of {choice.name}", name, accepted))
    for name in accepted.keys() - {"phi", *defaults, *given, *per_matrix}:
        raise TypeError(f"{choice.name} needs the parameter {name!r}: parameters={{{name!r}: ...}}")
    return choice


def _unwrapped(function: Any) -> tuple[Criterion, Traits | None, dict[str, Any]]:
    """The function inside, the outermost traits, and the parameters bound on the way."""
    traits = None
    bound: dict[str, Any] = {}
    while True:
        traits = traits or traits_of(function)
        if isinstance(function, partial) and not function.args:
            bound, function = {**function.keywords, **bound}, function.func
        elif hasattr(function, "__wrapped__") and isinstance(function, jax.stages.Wrapped):
            function = vars(function)["__wrapped__"]  # jitted, it would hand back its stale trace
        elif (declared := declared_for(function)) is not None:
            function = declared
        else:
            return function, traits, bound


def _keywords(function: Criterion) -> tuple[dict[str, Any], bool]:
    """The defaults of the parameters after the loadings, and whether any name is accepted."""
    try:
        _, *rest = inspect.signature(function).parameters.values()
    except ValueError:  # no signature, or no parameter: calling it will tell
        return {}, True
    named = [each for each in rest if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    open_ended = any(each.kind == each.VAR_KEYWORD for each in rest)
    return {each.name: each.default for each in named}, open_ended


_built_in_keywords = lru_cache(maxsize=None)(_keywords)


def stage(choice: Choice, shape: tuple[int, ...], dtype: np.dtype, per_matrix: Packing) -> Staged:
    values = choice.parameters.values()
    if choice.built_in and all(isinstance(value, numbers.Real | str | None) for value in values):
        settings = tuple(choice.parameters.items())
        return _stage_built_in(
            choice.name, settings, shape, dtype, per_matrix, jax.enable_x64.value
        )
    return _stage(choice, shape, dtype, per_matrix)


@lru_cache(maxsize=256)
def _stage_built_in(
    name: str,
    settings: Any,
    shape: tuple[int, ...],
    dtype: np.dtype,
    per_matrix: Packing,
    x64: bool,
) -> Staged:
    """Built-ins read nothing but their arguments, so they cannot go stale."""
    choice = choose_criterion(name, dict(settings), dict.fromkeys(per_matrix.names), None)
    return _stage(choice, shape, dtype, per_matrix)


def _stage(choice: Choice, shape: tuple[int, ...], dtype: np.dtype, per_matrix: Packing) -> Staged:
    arguments = [
        jax.ShapeDtypeStruct(shape, dtype),
        jax.ShapeDtypeStruct(shape[1:] * 2, dtype),
        *per_matrix.shapes,
    ]

    def staged(function: Criterion | None, check: Callable[[Any], Any]) -> tuple[Any, Any]:
        if function is None:
            return None, None

        def fresh(loadings: jax.Array, phi: jax.Array, *own: jax.Array) -> Any:
            keywords = choice.parameters | per_matrix.restore(own)
            return check(
                function(loadings, **keywords, **({"phi": phi} if choice.takes_phi else {}))
            )

        with called_by(choice.function), jax.sharding.use_abstract_mesh(_NO_MESH):
            program, constants = _trace_or_explain(fresh, arguments, choice.name)
        return with_derivative_rules(program, constants), constants

    programs, constants = zip(
        staged(choice.function, partial(_scalar, choice.name, dtype)),
        staged(choice.traits.quick, partial(_scalar, choice.name, dtype)),
        staged(choice.traits.anchor, partial(_matrix, dtype)),
        staged(choice.traits.second_target, partial(_matrix, dtype)),
        strict=True,
    )
    if not choice.built_in and is_stepped(programs[0]):
        raise ValueError(
            f"the gradient of {choice.name} is zero everywhere, although its value depends on the "
            "rotation: it only counts, compares or rounds. Use a smooth version, such as "
            "jax.nn.sigmoid((0.1 - abs(L)) / 0.02) for abs(L) < 0.1"
        )
    return Parts(*programs), Parts(*constants)


def stage_transform(
    transform: Callable[[Any], Any], shape: tuple[int, int], dtype: np.dtype
) -> tuple[int, Program, Constants]:
    """With the number of rows that it gives."""
    rows = []

    def fresh(loadings: jax.Array, _: jax.Array) -> jax.Array:
        rows.append(len(coefficients := jnp.asarray(transform(loadings))))
        if jnp.iscomplexobj(coefficients) and dtype.kind != "c":
            raise ValueError("a complex transform needs complex loadings")
        return coefficients.astype(dtype)

    arguments = [jax.ShapeDtypeStruct(each, dtype) for each in (shape, shape[1:] * 2)]
    with jax.sharding.use_abstract_mesh(_NO_MESH):
        program, constants = trace(fresh, arguments)
    return rows[0], with_derivative_rules(program, constants), constants


def _trace_or_explain(function: Criterion, arguments: Any, name: str) -> tuple[Program, Constants]:
    try:
        return trace(function, arguments)
    except jax.errors.TracerArrayConversionError as error:
        raise TypeError(
            f"{name} passes the loadings to NumPy, which JAX cannot differentiate; "
            "write it with jax.numpy (jnp) in place of numpy (np)"
        ) from error
    except (jax.errors.ConcretizationTypeError, jax.errors.NonConcreteBooleanIndexError) as error:
        raise TypeError(
            f"{name} needs the values of the loadings in Python (if, float(), math, or a boolean "
            "index), which JAX cannot compile; use jax.numpy functions and jnp.where"
        ) from error


def _scalar(name: str, dtype: np.dtype, value: Any) -> jax.Array:
    if not isinstance(value, jax.Array | np.ndarray | numbers.Number):
        raise TypeError(f"{name} must return a scalar, not {type(value).__name__}")
    if np.shape(value) != ():  # type: ignore[arg-type]
        raise ValueError(
            f"{name} must return a scalar, not an array of shape {np.shape(value)}; "  # type: ignore[arg-type]
            "sum over what remains"
        )
    if jnp.iscomplexobj(value):
        raise ValueError(f"{name} must return a real number; use jnp.abs(L) for complex loadings")
    if isinstance(value, jax.core.Tracer) and not jnp.issubdtype(value.dtype, jnp.floating):
        raise ValueError(f"{name} returns {value.dtype}: a count has no gradient to follow")
    return jnp.asarray(value, np.finfo(dtype).dtype)


def _matrix(dtype: np.dtype, value: jax.Array) -> jax.Array:
    if jnp.iscomplexobj(value) and dtype.kind != "c":
        raise ValueError("a complex target needs complex loadings")
    return value.astype(dtype)
