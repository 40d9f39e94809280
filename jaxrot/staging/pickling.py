"""Pickle a JAX trace, which JAX does not provide for; an export cannot be vectorised."""

import io
import pickle
import pkgutil
import sys
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
from jax.extend.core import JaxprEqn, Primitive, new_jaxpr_eqn, primitives

CUSTOM_RULES = frozenset({"custom_jvp_call", "custom_vjp_call"})


def dumps(traces: Any) -> bytes:
    """For `pickle.loads`. Custom derivative rules are left out, and callbacks go by value."""
    with io.BytesIO() as file:
        _Pickler(file).dump(traces)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Primitive):
            return pkgutil.resolve_name, (_home(value),)
        if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
            return np.asarray, (np.asarray(value),)  # JAX's subclass does not survive pickling
        if isinstance(value, JaxprEqn):  # without its traceback and its context
            primitive, settings = value.primitive, value.params
            if primitive.name in CUSTOM_RULES:
                primitive, settings = (
                    primitives.closed_call_p,
                    {"call_jaxpr": settings["call_jaxpr"]},
                )
            return new_jaxpr_eqn, (value.invars, value.outvars, primitive, settings, value.effects)
        return super().reducer_override(value)


@cache
def _home(primitive: Primitive) -> str:
    """JAX knows a primitive by its identity, so it goes by name: a public one if there is one."""
    for module in (primitives, *sys.modules.copy().values()):
        for name, value in getattr(module, "__dict__", {}).copy().items():
            if value is primitive:
                return f"{module.__name__}:{name}"
    raise pickle.PicklingError(f"the primitive {primitive} belongs to no module")
