"""Parameters that differ between matrices: arrays, or pytrees of them, with the batch's axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrot.labels import Axis
from jaxrot.rotation.arrays import cast, numeric
from jaxrot.trees import is_key


class Packing(NamedTuple):
    """How to make one matrix's keyword arguments out of plain arrays."""

    names: tuple[str, ...]
    structure: Any
    shapes: tuple[jax.ShapeDtypeStruct, ...]
    key_kinds: tuple[Any, ...]  # None for a leaf that is not a random key

    def restore(self, leaves: Sequence[Any]) -> dict[str, Any]:
        typed = [
            leaf if kind is None else jax.random.wrap_key_data(leaf, impl=kind)
            for leaf, kind in zip(leaves, self.key_kinds, strict=True)
        ]
        return dict(zip(self.names, self.structure.unflatten(typed), strict=True))


def flatten(values: dict[str, Any], batch_axes: int) -> tuple[tuple[Any, ...], Packing]:
    leaves, structure = jax.tree.flatten(list(values.values()))
    kinds = tuple(jax.random.key_impl(leaf) if is_key(leaf) else None for leaf in leaves)
    plain = tuple(jax.random.key_data(leaf) if is_key(leaf) else leaf for leaf in leaves)
    shapes = tuple(
        jax.ShapeDtypeStruct(leaf.shape[batch_axes:], jax.dtypes.canonicalize_dtype(leaf.dtype))
        for leaf in plain
    )
    return plain, Packing(tuple(values), structure, shapes, kinds)


def checked(
    name: str, value: Any, batch: tuple[int, ...], rows: Axis | None, dtype: np.dtype
) -> Any:
    def is_array(node: Any) -> bool:
        """A list is a sequence of values, one for each matrix, if it can be; so is a tuple."""
        if type(node) not in (list, tuple):
            return False
        shapes = {getattr(each, "shape", None) for each in node}
        if any(isinstance(each, dict) or is_key(each) for each in node) or len(shapes - {None}) > 1:
            return False
        could_hold_arrays = all(shape and shape[: len(batch)] == batch for shape in shapes)
        if not batch or not could_hold_arrays:
            return True
        if len(node) == batch[0] and type(node) is tuple:
            raise ValueError(
                f"per_matrix[{name!r}] could hold a value for each of the {len(node)} matrices, or "
                f"{len(node)} parameters; stack it into one array, or use a dict"
            )
        return len(node) == batch[0]

    def convert(path: Any, leaf: Any) -> Any:
        what = f"per_matrix[{name!r}]{jax.tree_util.keystr(path)}"
        array = numeric(leaf, what, rows, optional=True)
        if array.shape[: len(batch)] != batch:
            raise ValueError(
                f"{what} must begin with the batch's axes {batch}, but has shape {array.shape}"
            )
        if is_key(array) or array.dtype.kind in "biu":
            return array
        real = np.finfo(dtype).dtype
        return cast(array, np.result_type(real, np.complex64) if array.dtype.kind == "c" else real)

    return jax.tree.map_with_path(convert, value, is_leaf=is_array)
