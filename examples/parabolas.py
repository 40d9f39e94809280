"""Park's (2002) "parabolas with two outliers": varimax helps only in the cosine basis."""

import sys

import numpy as np

import jaxrot

TIME = (np.arange(40) + 0.5) / 40
TILT = 2 * TIME - 1
WAVES = np.cos(np.pi * np.outer([10, 16], TIME))
OUTLIERS = np.array([[1, 0.8], [0.6, -0.3]]) @ WAVES


def curves(seed):
    generator = np.random.default_rng(seed)
    shift, tilt = generator.normal(size=(2, 50, 1))
    shift[48:, 0], tilt[48:, 0] = (2, 0), (0, 4)
    data = TILT**2 + 0.3 * shift + 0.1 * tilt * TILT + 0.01 * generator.normal(size=(50, 40))
    data[48:] += OUTLIERS
    return data


def analyse(data, basis):
    return jaxrot.pca(data, 4, rotation="varimax", on="directions", basis=basis)


if __name__ == "__main__":
    from matplotlib import pyplot

    data = curves(seed=0)
    natural, cosine = analyse(data, None), analyse(data, "cosine")
    figure, panels = pyplot.subplots(2, 2, figsize=(10, 6), layout="constrained")
    panels[0, 0].plot(TIME, data.T, color="0.4", linewidth=0.6)
    panels[0, 0].set_title("50 curves")
    views = {
        "Unrotated": cosine.unrotated,
        "Varimax, natural basis": natural,
        "Varimax, cosine basis": cosine,
    }
    for panel, (title, source) in zip(panels.flat[1:], views.items(), strict=True):
        jaxrot.plot.curves(source, panel, x=TIME).set_title(title)
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "parabolas.png", dpi=90)
