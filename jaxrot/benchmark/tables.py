"""What the comparisons of solvers and of criteria share."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from jaxrot import __version__
from jaxrot.labels import labels_of
from jaxrot.rotation import arrays
from jaxrot.rotation.report import Printed

_VAST = 1e300
_QUARTILES = {"": 0.5, "_lower": 0.25, "_upper": 0.75}


class Compared(Printed):
    """A base for results whose `table` shows each median with its quartiles."""

    table: pd.DataFrame

    def shown(self) -> pd.DataFrame:
        def text(name: str) -> Any:
            return self.table[name].map(
                lambda x: x if isinstance(x, bool) else f"{x:.3g}" if abs(x) < 999 else f"{x:.0f}"
            )

        shown = {name: text(name) for name in self.table if not name.endswith(("_lower", "_upper"))}
        for name in shown:
            if f"{name}_lower" in self.table:
                shown[name] += " [" + text(f"{name}_lower") + ", " + text(f"{name}_upper") + "]"
        return pd.DataFrame(shown).rename_axis(index=None)

    def blocks(self) -> Iterator[Any]:
        yield self.shown()


def quartiles(name: str, groups: Any) -> dict[str, pd.Series]:
    """Infinity, which NumPy cannot interpolate, may stand for a run that was not solved."""

    def quantile(values: pd.Series, share: float) -> float:
        found = np.quantile(np.minimum(values.to_numpy(float), _VAST), share)
        return np.inf if found > _VAST / 1e6 else found

    return {name + ending: groups.agg(quantile, share) for ending, share in _QUARTILES.items()}


def finite_stack(loadings: Any) -> np.ndarray:
    stack = np.asarray(arrays.loadings_array(loadings))
    arrays.require_finite(stack, "the loadings", labels_of(loadings))
    if not stack.size:
        raise ValueError("a comparison needs at least one matrix")
    return stack


def circumstances(stack: np.ndarray, seed: int, n_starts: int) -> dict[str, Any]:
    versions = {name: version(name) for name in ("jax", "jaxlib", "optax", "numpy")}
    return {
        "shape": list(stack.shape),
        "dtype": arrays.working_dtype(stack).name,
        "seed": seed,
        "n_starts": n_starts,
        "machine": platform.machine(),
        "versions": {"jaxrot": __version__, "python": platform.python_version(), **versions},
    }
