"""From a masked field to rotated maps, against xeofs. Each tool has a process of its own."""

import argparse
import importlib.util
import json
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import xarray as xr
from harness import duration, output_of, print_machine, print_row, timed

MONTHS, SOURCES = 600, 80
TOOLS = {"xeofs": "xeofs", "jaxrot": "jaxrot", "one_start": "jaxrot, one start"}
ROWS = [(10_000, 10), (10_000, 60), (100_000, 10), (100_000, 60)]


def simulated(cells):
    """Regional patterns of falling strength in noise. A sixth more cells are land."""
    generator, height = np.random.default_rng(0), round((cells / 2) ** 0.5)
    lat, lon = np.linspace(-80, 80, height), np.linspace(0, 360, round(7 / 6 * cells / height))
    y, x = generator.uniform((-70, 0), (70, 300), (SOURCES, 2)).T[..., None, None]
    patterns = np.exp(-(((lat[:, None] - y) / 12) ** 2) - ((lon - x) / 20) ** 2)
    indices = generator.normal(size=(MONTHS, SOURCES)) * np.geomspace(3, 0.5, SOURCES)
    field = np.tensordot(indices, patterns, 1)
    for month in field:
        month += 0.3 * generator.normal(size=month.shape)
    field[..., lon > 360 * 6 / 7] = np.nan
    return xr.DataArray(field, {"time": np.arange(MONTHS), "lat": lat, "lon": lon})


def by_jaxrot(modes, starts=None):
    from jaxrot import pca

    options = {"dim": "time", "weights": "coslat", "rotation": "varimax", "normalize": "kaiser"}
    return lambda field: pca(field, modes, n_starts=starts, **options).loadings


def by_one_start(modes):
    return by_jaxrot(modes, 1)


def by_xeofs(modes):
    from xeofs.single import EOF, EOFRotator

    def maps(field):
        model = EOF(modes, use_coslat=True, random_state=0).fit(field, "time")
        return EOFRotator(modes).fit(model).components()

    return maps


def measure(tool, cells, modes, file):
    warnings.simplefilter("ignore")
    field, call = simulated(cells), globals()[f"by_{tool}"](modes)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    maps, first, warm = timed(lambda: call(field), repeats=5)
    copies = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / field.nbytes
    maps = np.nan_to_num(maps.transpose(..., "mode").to_numpy().reshape(-1, modes))
    np.save(file, maps / np.linalg.norm(maps, axis=0))
    print(json.dumps([first, warm, copies]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=range(len(ROWS)))
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        tool, cells, modes, file = arguments.measure
        return measure(tool, int(cells), int(modes), file)
    if not importlib.util.find_spec("xeofs"):
        sys.exit("this benchmark needs xeofs")
    print_machine()
    names = "Warm", "xeofs' time over it", "First call", "xeofs' over it", "Memory, in fields"
    print_row("Cells", "Modes", "Tool", *names, "Least congruence", header=True)
    for cells, modes in (ROWS[each] for each in arguments.rows):
        maps, figures = {}, {}
        for tool, name in TOOLS.items():
            with tempfile.TemporaryDirectory() as folder:
                given = tool, cells, modes, (file := Path(folder, "maps.npy"))
                figures[tool] = json.loads(output_of(sys.executable, __file__, "--measure", *given))
                maps[tool] = np.load(file)
            ours, theirs = figures[tool], figures["xeofs"]
            times = [
                x for at in (1, 0) for x in (duration(ours[at]), f"{theirs[at] / ours[at]:.1f}")
            ]
            likeness = np.abs(maps[tool].T @ maps["xeofs"]).max(axis=1).min()
            print_row(f"{cells:,}", modes, name, *times, f"{ours[2]:.1f}", f"{likeness:.4f}")


if __name__ == "__main__":
    main()
