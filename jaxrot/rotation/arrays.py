"""Accept the arrays that users bring, or say what is wrong with them."""

import math
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxrot.labels import Axis, Labels, is_labelled, labels_of, matched, unlabelled
from jaxrot.runtime import memory
from jaxrot.search.plan import Outcome


def numeric(value: Any, what: str, rows: Axis | None = None, optional: bool = False) -> Any:
    """An array of numbers, uncopied if possible. A labelled one is `matched` to `rows`."""
    if isinstance(value, jax.Array):
        return value
    if is_labelled(value):
        value = unlabelled(matched(value, what, rows, optional), what)
    elif isinstance(value, np.ma.MaskedArray):
        value = np.where(value.mask, np.nan, value.data)
    elif is_sparse(value):
        memory.require(8 * math.prod(value.shape))
        value = value.toarray()
    elif type(value).__module__.partition(".")[0] == "torch":
        value = _from_torch(value, what)
    elif isinstance(value, list | tuple) and _holds_tracer(value):
        return jax.numpy.asarray(value)
    try:
        array = np.asarray(value)
        if array.dtype == object and array.ndim:
            array = np.array(np.where(np.equal(array, np.array(None)), np.nan, array).tolist())
    except ValueError as error:
        raise ValueError(f"{what} must be rectangular, with rows of equal length") from error
    if array.dtype.kind not in "biufc" and not jax.numpy.issubdtype(array.dtype, np.floating):
        found = "text" if array.dtype.kind in "US" else type(value).__name__
        raise TypeError(f"{what} must hold numbers, not {found}")
    return array


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    return sparse is not None and sparse.issparse(value)


def _from_torch(tensor: Any, what: str) -> np.ndarray:
    if tensor.requires_grad:
        raise TypeError(f"PyTorch's gradients cannot pass through {what}; give tensor.detach()")
    narrow = tensor.is_floating_point() and tensor.element_size() <= 2
    return (tensor.float() if narrow else tensor).to_dense().numpy(force=True)


def matched_options(options: dict[str, Any], rows: Axis | None) -> dict[str, Any]:
    """Options of `rotate` in the order of these rows, for a call on an unlabelled stack."""

    def plain(value: Any) -> Any:
        if isinstance(value, partial):
            return partial(value.func, *value.args, **matched_options(value.keywords, rows))
        if isinstance(value, dict):
            return matched_options(value, rows)
        return numeric(value, "an option", rows, optional=True) if is_labelled(value) else value

    options = with_mask_matched(options.get("criterion"), options)
    about_factors = ("init", "oblique")
    return {
        name: value if name in about_factors else plain(value) for name, value in options.items()
    }


def with_mask_matched(criterion: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A parameter that names the same factors as the mask, such as a target, orders it."""
    mask: Any = options.get("oblique")
    if (factors := labels_of(mask).columns) is not None:
        parameters = {**getattr(criterion, "keywords", {}), **(options.get("parameters") or {})}
        for columns in (labels_of(each).columns for each in parameters.values()):
            if columns and set(columns.names) == set(factors.names):
                mask = matched(matched(mask, "oblique", columns, True), "oblique", columns, axis=1)
                return {**options, "oblique": mask}
    return {**options}


def target_of(criterion: Any, options: Mapping[str, Any]) -> Any:
    return {**getattr(criterion, "keywords", {}), **(options.get("parameters") or {})}.get("target")


def target_columns(criterion: Any, options: Mapping[str, Any]) -> Axis | None:
    """The names that a target gives the factors: its columns', if they are different words."""
    columns = labels_of(target_of(criterion, options)).columns
    worded = columns and columns.names.is_unique and columns.names.inferred_type == "string"
    return columns if worded else None


def _holds_tracer(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, jax.core.Tracer)


def working_dtype(array: Any) -> np.dtype:
    """Single precision stays single; everything else is computed in double precision."""
    dtype = np.dtype(array.dtype)
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    if dtype.kind not in "biu":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    if isinstance(array, jax.Array):
        return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))
    return np.dtype(np.float64)


def cast(array: Any, dtype: np.dtype) -> Any:
    return array.astype(dtype) if isinstance(array, jax.core.Tracer) else np.asarray(array, dtype)


def narrowed(outcome: Outcome, given: Any) -> Outcome:
    """Half precision is computed in single, and handed back. Values would overflow, and stay."""
    if np.dtype(given).itemsize > 2 or np.dtype(given).kind in "biu":
        return outcome
    matrices = ("loadings", "rotation", "phi")
    return outcome._replace(**{name: getattr(outcome, name).astype(given) for name in matrices})


def widened(array: Any) -> np.ndarray:
    """On the host, in a type that NumPy's linear algebra and pandas can take."""
    values = np.asarray(array)
    return values.astype(np.float32) if values.dtype.itemsize <= 2 else values


def loadings_array(loadings: Any, what: str = "the loadings") -> Any:
    array = numeric(loadings, what)
    if array.ndim < 2:
        raise ValueError(
            f"{what} must be a matrix of variables by factors, or a stack of them, "
            f"but have shape {array.shape}; a single factor is a column, shape (p, 1)"
        )
    if 0 in array.shape[-2:]:
        raise ValueError(f"the loading matrix is empty: its shape is {array.shape[-2:]}")
    return array


def require_finite(array: np.ndarray, what: str, labels: Labels | None = None) -> None:
    finite = np.isfinite(array)
    if finite.all():
        return
    place = [int(index) for index in np.argwhere(~finite)[0]]
    axes = [*(labels or ()), *[None] * array.ndim]
    names = [axis.names.tolist()[at] if axis else at for axis, at in zip(axes, place, strict=False)]
    if array.ndim > 2:
        cell = f"index {tuple(place)}"
    else:
        cell = ", ".join(
            f"{axis} {name!r}" for axis, name in zip(("row", "column"), names, strict=False)
        )
    note = " (counting from 0)" if array.ndim > 2 or not all(axes[: len(place)]) else ""
    raise ValueError(f"{what} must be finite, but {cell}{note} is {array[tuple(place)]}")
