"""Check the options of `rotate`, one function for each."""

import numbers
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.backends import BACKENDS, Backend
from jaxrot.backends.execution import Execution
from jaxrot.backends.placement import named_devices
from jaxrot.labels import Axis
from jaxrot.names import look_up
from jaxrot.rotation.arrays import cast, numeric, require_finite
from jaxrot.rotation.options import RotateOptions
from jaxrot.search.starts import keyed_starts, random_starts
from jaxrot.search.weights import WEIGHTINGS
from jaxrot.trees import is_key, is_traced


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) < 2**31 and not (name == "seed" and int(value) >= least):
        raise ValueError(f"{name} must be at least {least} (and below 2**31), not {value}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def starts(seed: Any, count: int, columns: int, dtype: np.dtype) -> Any:
    if isinstance(seed, jax.Array) and (is_key(seed) or seed.shape == (2,)):
        key = seed if is_key(seed) else jax.random.wrap_key_data(seed)
        if key.shape:
            raise ValueError(f"seed must be one key, which all matrices share, not {key.shape}")
        return keyed_starts(key, count, columns, dtype)
    if is_traced(seed):
        raise TypeError("a seed that is traced must be a key, from jax.random.key")
    return random_starts(count, columns, dtype, whole_number(seed, "seed", 0)).copy()


def require_tall(rows: int, columns: int, in_basis: bool) -> None:
    if rows >= columns:
        return
    raise ValueError(
        f"the basis has {rows} vectors, too few for {columns} factors; is it transposed?"
        if in_basis
        else f"the loadings have {rows} rows (variables) but {columns} columns (factors); are "
        "they transposed? scikit-learn's components_, for one, need .T"
    )


def tolerance(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"tol must be a number, not {value!r}")
    if not 0 < float(value) < np.inf:
        raise ValueError(f"tol must be positive and finite, not {value}")
    return float(value)


def fraction(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, as 0.95 does, not {value!r}")
    return float(value)


def weighting(
    normalize: Any, rows: int, variables: Axis | None, dtype: np.dtype
) -> tuple[str | None, Any]:
    """The name of a scheme, or given weights."""
    if normalize is None or isinstance(normalize, bool | np.bool_):
        return "kaiser" if normalize else None, None
    if isinstance(normalize, str):
        return look_up("weighting", normalize, {name: name for name in WEIGHTINGS}), None
    weights = numeric(normalize, "the row weights", variables)
    if weights.shape[-1:] == (1,) and not is_traced(weights):
        weights = np.broadcast_to(weights, (*weights.shape[:-1], rows))
    if weights.shape[-1:] != (rows,) or weights.dtype.kind == "c":
        raise ValueError(
            f"normalize must be 'kaiser', 'cureton-mulaik' or {rows} real row weights, "
            f"not an array of shape {weights.shape}"
        )
    if weights.ndim == 1 and not is_traced(weights):
        weights = np.asarray(weights)
        require_finite(weights, "the row weights")
        if (weights < 0).any() or not weights.any():
            raise ValueError("the row weights must not be negative, nor all zero")
    return None, cast(weights, np.finfo(dtype).dtype)


def describe_weighting(scheme: str | None, weights: Any) -> str:
    if scheme:
        return f"{scheme.title()} weights"
    return "unweighted" if weights is None else "given weights"


def initial(init: Any, columns: int, factors: Axis | None, dtype: np.dtype) -> Any:
    if init is None:
        return None
    start = numeric(init, "init", factors, optional=True)
    if start.shape[-2:] != (columns, columns):
        raise ValueError(
            f"init must be a {columns} x {columns} rotation, not of shape {start.shape}"
        )
    if start.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError("a complex init needs complex loadings")
    if start.ndim == 2 and not is_traced(start):
        require_finite(np.asarray(start), "init")
        if np.linalg.matrix_rank(np.asarray(start, dtype)) < columns:
            raise ValueError("init is singular, so no rotation is nearest to it")
    return cast(start, dtype)


def for_each_matrix(array: Any, name: str, batch: tuple[int, ...], own_axes: int) -> Any:
    """A view with the batch's leading axes."""
    if array is None:
        return None
    shape = batch + array.shape[array.ndim - own_axes :]
    try:
        return (jnp if is_traced(array) else np).broadcast_to(array, shape)
    except ValueError as error:
        raise ValueError(f"{name} has shape {array.shape}, which does not fit {shape}") from error


def execution(options: RotateOptions) -> Execution:
    backend = options["backend"]
    if isinstance(backend, str):
        backend = look_up("backend", backend, BACKENDS)
    elif backend is not None and not isinstance(backend, Backend):
        raise TypeError(f"backend must be a name or a Backend, not {backend!r}")
    devices = named_devices(options["device"])
    return Execution(backend, devices, _folder(options["out"]), options["progress"])


def _folder(out: Any) -> Path | None:
    if out is None:
        return None
    path = Path(out)
    path.mkdir(parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise FileExistsError(f"the folder {path} is not empty; out overwrites nothing")
    return path
