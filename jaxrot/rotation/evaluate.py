"""A criterion's value and gradient at given matrices, as the solver would see them."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxrot.labels import Axis
from jaxrot.rotation.criterion import choose_criterion, stage
from jaxrot.rotation.per_matrix import flatten
from jaxrot.runtime import memory
from jaxrot.runtime.compiler import QUICKLY, compile_here, remembered
from jaxrot.runtime.settings import own_settings
from jaxrot.staging import footprint
from jaxrot.staging.replay import replay


def evaluator(
    criterion: str | Callable[..., Any],
    parameters: Mapping[str, Any] | None,
    like: np.ndarray,
    rows: Axis | None = None,
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """For stacks of double-precision matrices shaped like `like`, with uncorrelated factors."""
    choice = choose_criterion(criterion, parameters or {}, {}, rows)
    with jax.enable_x64(True), own_settings(eager=True):
        (program, *_), (constants, *_) = stage(choice, like.shape, like.dtype, flatten({}, 0)[1])
    assert constants is not None
    identity: Any = np.eye(like.shape[1], dtype=like.dtype)
    both = jax.value_and_grad(lambda each: replay(program, constants, each.T, identity))
    compiled = remembered(lambda stack: compile_here(jax.vmap(both), (stack,), QUICKLY))

    def evaluate(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with jax.enable_x64(True), own_settings(eager=True):
            memory.require(len(stack) * footprint.gradient_bytes(program))
            return jax.device_get(compiled(stack)(stack))

    return evaluate
