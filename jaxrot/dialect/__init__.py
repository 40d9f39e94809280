"""The functions that the mathematics is written in: JAX's or, where nothing is compiled, NumPy's.

`xp` stands for `jax.numpy` and `ops` for `jax.lax`, with `vmap` added.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxrot.dialect import plain

__all__ = ["in_jax", "in_numpy", "is_numpy", "ops", "xp"]


class _Namespace(threading.local):
    """Names are remembered, since a small matrix spends its time in looking them up."""

    def __init__(self, module: ModuleType, extras: Mapping[str, Any]) -> None:
        vars(self).update(extras, _module=module)

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = getattr(self._module, name)
        return vars(self)[name]


_EXTRAS = {"vmap": jax.vmap}
if TYPE_CHECKING:
    import jax.numpy as xp
else:
    xp = _Namespace(jnp, {})
ops: Any = _Namespace(lax, _EXTRAS)


def is_numpy() -> bool:
    return ops._module is plain


@contextmanager
def in_numpy() -> Iterator[None]:
    """For this thread. As in compiled code, overflow and NaN pass without a word."""
    spoken = {**plain.ARRAY_FUNCTIONS, "_module": np}, {"_module": plain}
    with _speaking(*spoken), np.errstate(all="ignore"):
        yield


def in_jax() -> AbstractContextManager[None]:
    return _speaking({"_module": jnp}, {**_EXTRAS, "_module": lax})


@contextmanager
def _speaking(*names: Mapping[str, Any]) -> Iterator[None]:
    before = dict(vars(xp)), dict(vars(ops))
    _install(*names)
    try:
        yield
    finally:
        _install(*before)


def _install(*names: Mapping[str, Any]) -> None:
    for namespace, own in zip((xp, ops), names, strict=True):
        vars(namespace).clear()
        vars(namespace).update(own)
