"""The analytic signal of each column, for components that travel."""

from numbers import Real
from typing import Any

import numpy as np
lazy import scipy

from jaxrot.runtime import memory
from jaxrot.runtime.threads import budget

_DECAY = 0.2  # as in xeofs


def decay_of(hilbert: Any) -> float | None:
    """None for no transform, and zero for no padding."""
    if isinstance(hilbert, bool | np.bool_):
        return _DECAY if hilbert else None
    if hilbert == "periodic" or isinstance(hilbert, Real) and 0 < float(hilbert) < np.inf:
        return 0.0 if hilbert == "periodic" else float(hilbert)
    raise ValueError(
        f"hilbert must be True, a positive time of decay or 'periodic', not {hilbert!r}"
    )


def conjugate_signal(values: np.ndarray, decay: float) -> np.ndarray:
    """Its loadings are the right singular vectors of the signal itself, which xeofs shows."""
    if np.iscomplexobj(values) or values.shape[-2] < 3:
        raise ValueError("the Hilbert transform needs real data, with at least three rows")
    memory.require(12 * values.nbytes)
    values, (rows, columns) = _bridged(values), values.shape[-2:]
    # The transform is linear, so for many columns it is quicker as a matrix.
    turned = (
        _quadrature(np.eye(rows), decay) @ values if columns > rows else _quadrature(values, decay)
    )
    return values - 1j * turned


def _bridged(values: np.ndarray) -> np.ndarray:
    """Gaps are interpolated in time."""
    absent, times = np.isnan(values).swapaxes(-2, -1), np.arange(values.shape[-2])
    holed = np.argwhere(absent.any(axis=-1) & ~absent.all(axis=-1))
    series = (values.copy() if len(holed) else values).swapaxes(-2, -1)
    for place in map(tuple, holed):
        series[place] = np.interp(times, times[~absent[place]], series[place][~absent[place]])
    return series.swapaxes(-2, -1)


def _quadrature(values: np.ndarray, decay: float) -> np.ndarray:
    """Beyond each end, for its own length, the series relaxes to its linear trend."""
    rows = values.shape[-2]
    if decay:
        times = np.arange(-rows, 2 * rows)[:, None] - (rows - 1) / 2
        own = times[rows : 2 * rows]
        trend = values.mean(axis=-2, keepdims=True) + times * (own.T @ values) / np.sum(own**2)
        rest, fading = (
            values - trend[..., rows : 2 * rows, :],
            np.exp(-np.arange(rows) / (rows * decay)),
        )
        ends = fading[::-1, None] * rest[..., :1, :], fading[:, None] * rest[..., -1:, :]
        values = trend + np.concatenate([ends[0], rest, ends[1]], axis=-2)
    # The constant term and the fastest one turn imaginary, and so drop out.
    turned = -1j * scipy.fft.rfft(values, axis=-2, workers=budget())
    turned = scipy.fft.irfft(turned, values.shape[-2], axis=-2, workers=budget())
    turned = turned[..., rows : 2 * rows, :] if decay else turned
    return turned - turned.mean(axis=-2, keepdims=True)
