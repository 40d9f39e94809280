"""All solvers, on well- and ill-conditioned problems in each geometry."""

import argparse

import numpy as np
import pandas as pd
from harness import print_machine, print_row

import jaxrot

RUNS, SHAPE = 100, (40, 5)


def complex_loadings(stack):
    generator = np.random.default_rng(0)
    return stack * np.exp(2j * np.pi * generator.random((*stack.shape[:-1], 1)))


MASK = np.kron(np.eye(2), np.ones((3, 3)))[:5, :5] > 0
PROBLEMS = {
    "Orthogonal, varimax": ("varimax", {}, np.asarray),
    "Unitary, varimax": ("varimax", {}, complex_loadings),
    "Oblique, quartimin": ("quartimin", {}, np.asarray),
    "Oblique, geomin": ("geomin", {"oblique": True}, np.asarray),
    "Partly oblique, quartimin": ("quartimin", {"oblique": MASK}, np.asarray),
}


def cell(row):
    if not np.isfinite(row.evaluations):
        return f"({row.converged:.0%})"
    solved = f" ({row.converged:.0%})" * bool(row.converged < 1)
    return f"{row.evaluations:.0f}; {1e6 * row.seconds:.0f}{solved}"


def draw(comparison, file):
    from matplotlib.figure import Figure

    sheet = Figure(figsize=(11, 5), layout="constrained")
    left, right = sheet.subplots(1, 2)
    jaxrot.plot.convergence(comparison, left, y="distance")
    jaxrot.plot.performance_profile(comparison, right, cost="time")
    sheet.savefig(file, dpi=85)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="a picture of six solvers on ill-conditioned varimax")
    arguments = parser.parse_args()
    print_machine()
    cells = {1: {}, 100: {}}
    for name, (criterion, options, form) in PROBLEMS.items():
        for ratio, columns in cells.items():
            stack = form(jaxrot.simulate_loadings(RUNS, *SHAPE, variance_ratio=ratio))
            table = jaxrot.compare_solvers(stack, criterion, solvers="all", **options).table
            columns[name] = {solver: cell(row) for solver, row in table.iterrows()}
    for ratio, columns in cells.items():
        print_row(f"Variances {ratio}:1", *columns, header=True)
        for solver, row in pd.DataFrame(columns).fillna("").iterrows():
            print_row(f"`{solver}`", *row)
        print()
    if arguments.plot:
        few = ["lbfgs", "newton", "conjugate-gradient", "gradient-projection", "svd", "pairwise"]
        stack = jaxrot.simulate_loadings(RUNS, *SHAPE, variance_ratio=100)
        draw(jaxrot.compare_solvers(stack, solvers=few), arguments.plot)


if __name__ == "__main__":
    main()
