"""Let one piece of array code serve NumPy and, inside a transformation, JAX."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrot.runtime.settings import own_settings
from jaxrot.trees import is_traced


@contextmanager
def array_module(*values: Any) -> Iterator[Any]:
    """NumPy, or jax.numpy if a value is traced."""
    if is_traced(values):
        with numpy_like():
            yield jnp
    else:
        yield np


@contextmanager
def numpy_like() -> Iterator[None]:
    """Broadcasting, promotion and products in full precision, whatever the caller has set."""
    with own_settings(), jax.default_matmul_precision("highest"):
        yield
