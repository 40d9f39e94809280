"""A temporal PCA of simulated event-related potentials, with a jackknife over subjects."""

import sys

import numpy as np
import xarray as xr

import jaxrot

PEAKS = {110: 22, 190: 30, 380: 75}  # latency and width, in milliseconds


def potentials(subjects=20, seed=0):
    """In volts, by subject, condition, channel and time. Each subject's peaks come a little off."""
    generator, time = np.random.default_rng(seed), np.arange(-100, 700, 4)
    latencies = np.array(list(PEAKS)) + generator.normal(size=(subjects, len(PEAKS))) * [4, 6, 14]
    waves = np.exp(
        -(((time - latencies[..., None]) / np.array([*PEAKS.values()])[:, None]) ** 2) / 2
    )
    sizes = generator.normal([-3, 4, 6], [2, 2, 3], (subjects, 2, 32, len(PEAKS)))
    volts = 1e-6 * (
        sizes @ waves[:, None] + 0.4 * generator.normal(size=(subjects, 2, 32, len(time)))
    )
    return xr.DataArray(volts, {"time": time}, ["subject", "condition", "channel", "time"])


def latency(loadings):
    """The centre of each peak's upper half, which unlike its highest sample moves smoothly."""
    upper = (loadings - loadings.max("time") / 2).clip(0)
    return (upper * loadings.time).sum("time") / upper.sum("time")


def analyse(data):
    rows = ["subject", "condition", "channel"]
    fit = jaxrot.pca(data, 3, dim=rows, rotation="geomin", oblique=True)
    return fit, fit.jackknife(data, groups="subject")


if __name__ == "__main__":
    fit, uncertainty = analyse(potentials())
    print(uncertainty.statistic(latency))
    panel = jaxrot.plot.curves(fit)
    for low, high in zip(uncertainty.lower.loadings.T, uncertainty.upper.loadings.T, strict=True):
        panel.fill_between(low.time, low, high, alpha=0.25, linewidth=0)
    panel.set(xlabel="time (ms)", ylabel="loading (V)")
    panel.figure.set_size_inches(7, 3.2)
    panel.figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "temporal_pca.png", dpi=90)
