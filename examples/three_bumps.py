"""Park's (2002) "three bumps": principal components mix them, and varimax separates them."""

import sys

import numpy as np

import jaxrot

BUMPS = {2: 1.0, 5: 3 / 2, 7: 2 / 3}  # the standard deviation at each point


def curves(seed):
    generator = np.random.default_rng(seed)
    data = 0.05 * generator.normal(size=(50, 10))
    data[:, list(BUMPS)] += generator.normal(size=(50, 3)) * list(BUMPS.values())
    return data


def analyse(data):
    return jaxrot.pca(data, 3, rotation="varimax", on="directions")


if __name__ == "__main__":
    from matplotlib import pyplot

    data = curves(seed=2)
    fit = analyse(data)
    print(fit)
    figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    panels[0].plot(data.T, color="0.4", linewidth=0.6)
    panels[0].set(title="50 curves", xlabel="variable")
    panels[2].sharey(panels[1])
    jaxrot.plot.before_and_after(fit, panels[1:])
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "three_bumps.png", dpi=90)
