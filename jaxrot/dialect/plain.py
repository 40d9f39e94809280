"""What jaxrot uses of `jax.lax`, in plain Python and NumPy."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

_SCALARS = (float, np.float64, np.float32)
add = operator.add


def cond(condition: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    return yes() if condition else no()


def while_loop(going: Callable[[Any], Any], body: Callable[[Any], Any], carried: Any) -> Any:
    while going(carried):
        carried = body(carried)
    return carried


def fori_loop(begin: int, end: Any, body: Callable[..., Any], carried: Any, **_: Any) -> Any:
    for index in np.arange(begin, end):
        carried = body(index, carried)
    return carried


def map(function: Callable[..., Any], *stacks: Any) -> Any:
    count = len(jax.tree.leaves(stacks)[0])
    results = [
        function(*jax.tree.map(operator.itemgetter(index), stacks)) for index in range(count)
    ]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


def vmap(function: Callable[..., Any]) -> Callable[..., Any]:
    return partial(map, function)


def stop_gradient(values: Any) -> Any:
    return values


optimization_barrier = stop_gradient


def rsqrt(values: Any) -> Any:
    return 1 / np.sqrt(values)


def complex(real: Any, imaginary: Any) -> Any:
    return real + 1j * imaginary


def slice(vector: Any, begin: Sequence[int], end: Sequence[int], stride: Sequence[int]) -> Any:
    return vector[begin[0] : end[0] : stride[0]]


def dynamic_index_in_dim(array: Any, index: Any, axis: int = 0, keepdims: bool = True) -> Any:
    return array.take([index] if keepdims else index, axis)


def dynamic_update_index_in_dim(array: Any, value: Any, index: Any, axis: int) -> Any:
    array = array.copy()
    array.swapaxes(0, axis)[min(index, array.shape[axis] - 1)] = value
    return array


def _where(condition: Any, first: Any, second: Any) -> Any:
    """Scalars stay scalars, which are quicker than arrays, and a Python float widens nothing."""
    kind = type(first)
    if type(condition) is np.bool_ and kind is type(second) and kind in _SCALARS:
        return first if condition else second
    return np.where(condition, first, second)[()]


def _reduction(function: np.ufunc) -> Callable[..., Any]:
    reduce: Any = function.reduce
    return lambda values, axis=None, dtype=None, keepdims=False: reduce(
        values, axis, dtype, None, keepdims
    )


# Where NumPy's own differ from JAX's, or spend longer on their arguments than on a small matrix.
ARRAY_FUNCTIONS = {
    "abs": abs,
    "argsort": partial(np.argsort, stable=True),
    "array": lambda values, dtype=None: np.array(values, dtype)[()],
    "clip": lambda values, least, most: np.minimum(np.maximum(values, least), most),
    "matmul": lambda left, right, precision=None: left @ right,
    "max": _reduction(np.maximum),
    "min": _reduction(np.minimum),
    "ones_like": lambda values: np.ones(values.shape, values.dtype)[()],
    "sum": _reduction(np.add),
    "where": _where,
    "zeros": lambda shape, dtype: np.zeros(shape, dtype)[()],
}
