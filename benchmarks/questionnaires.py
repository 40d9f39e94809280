"""Factor analysis of simulated questionnaires: is it right as often as it says, and how fast?"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from designs import Design
from harness import HERE, duration, output_of, print_machine, print_row, r_has, timed

import jaxrot
from jaxrot.analysis.factors.extraction import extract

TRUE_MODELS = [
    (Design(), {}),
    (Design(gaps=0.1), {}),
    (Design(gaps=0.2), {}),
    (Design(gaps="forms"), {}),
    (Design(5, 5, gaps=0.2, rows=200), {}),
    (Design(gaps=0.1, tails=7), {}),
    (Design(tails=7), {"robust": True}),
    (Design(gaps=0.2), {"missing": "fiml"}),
    (Design(categories=2), {}),
    (Design(categories=4, gaps=0.1), {}),
    (Design(1, 20, (0.8, 0.8), rows=1000, categories=2, spread=1.5), {}),
]
COUNTED = [
    Design(0, 8),
    Design(0, 30, rows=100),
    Design(0, 8, gaps="sparse"),
    Design(0, 12, categories=2),
    Design(1, 6, rows=150),
    Design(2, 3, rows=150),
    Design(3, 3, (0.4, 0.6), rows=200),
    Design(3, 3, (0.5, 0.6), 0.5, 1000),
    Design(3, 8, (0.3, 0.6), rows=150),
    Design(4, 4, correlation=0.5),
    Design(4, 5, correlation=0.7, rows=500),
    Design(6, 6, rows=200),
    Design(5, 12, rows=150, categories=5),
    Design(gaps=0.2),
    Design(gaps="forms"),
    Design(tails=5),
    Design(5, 5, rows=1000, minor=0.15),
    Design(2, 6, categories=2, spread=1),
    Design(1, 20, (0.8, 0.8), rows=1000, categories=2, spread=1.5),
]
SHARP = {"rotation": "geomin", "oblique": True, "parameters": {"epsilon": 0.001}}
HOLZINGER = Design(3, 3, rows=301)  # its population is the model of their data
COVERED = [
    ("varimax", HOLZINGER, {}),
    ("oblimin", HOLZINGER, {"rotation": "oblimin"}),
    ("geomin, epsilon 0.001", HOLZINGER, SHARP),
    ("oblimin", Design(tails=7, rows=500), {"rotation": "oblimin"}),
    ("oblimin", Design(gaps=0.2, rows=500), {"rotation": "oblimin"}),
    ("oblimin, fiml", Design(gaps=0.2, rows=500), {"rotation": "oblimin", "missing": "fiml"}),
    ("oblimin", Design(categories=2, rows=500), {"rotation": "oblimin"}),
]


def samples_of(design, count, population=None):
    generator = np.random.default_rng(1)
    return [design.sample(generator, population) for _ in range(count)]


def in_r(folder, task):
    return np.array(output_of("Rscript", HERE / "questionnaires.R", folder, task).split(), float)


def tests(count=1000):
    print_row("True model", "Options", "Rejected at 5%", header=True)
    for design, options in TRUE_MODELS:
        fits = (
            jaxrot.factor_analysis(data, design.factors, rotation=None, **options)
            for data in samples_of(design, count)
        )
        named = ", ".join(f"`{name}={value!r}`" for name, value in options.items())
        print_row(design, named, f"{np.mean([not fit.fit.p_value >= 0.05 for fit in fits]):.1%}")


def counts(count=50):
    print_row("Design", "jaxrot", "`fa.parallel`", header=True)
    shares = []
    for design in COUNTED:
        samples, theirs = samples_of(design, count), np.nan
        ours = np.mean([jaxrot.count_factors(x).n_factors == design.factors for x in samples])
        if r_has("psych", "lavaan"):
            with tempfile.TemporaryDirectory() as folder:
                for number, data in enumerate(samples):
                    np.savetxt(Path(folder, f"{number}.csv"), data, delimiter=",")
                theirs = np.mean(in_r(folder, "counts") == design.factors)
        shares.append((ours, theirs))
        print_row(design, f"{ours:.0%}", f"{theirs:.0%}")
    print_row("All", *map("{:.0%}".format, np.mean(shares, axis=0)))


def coverage(count=200):
    print_row("Model", "Rotation", "By draws", "Loadings", "The worst", "Correlations", header=True)
    fit = jaxrot.factor_analysis(pd.read_csv(HERE.parent / "tests/data/holzinger9.csv"), 3)
    for label, design, options in COVERED:
        own = design is HOLZINGER
        population = np.asarray(fit.correlations - fit.residuals) if own else design.population
        rotation = {name: value for name, value in options.items() if name != "missing"}
        truth = jaxrot.factor_analysis(corr=population, n_factors=3, **rotation)
        loadings, phi, drawn = [], [], []
        for data in samples_of(design, count, population):
            found = jaxrot.factor_analysis(data, 3, **options).standard_errors()
            true, low, high = jaxrot.align(truth, found.estimate.loadings), found.lower, found.upper
            inside = (low.loadings <= true.loadings) & (true.loadings <= high.loadings)
            loadings.append(inside @ np.abs(true.transform).T)
            phi.append(((low.phi <= true.phi) & (true.phi <= high.phi))[np.triu_indices(3, 1)])
            drawn.append("draws" in found.method)
        shares = np.mean(drawn), np.mean(loadings), np.mean(loadings, axis=0).min()
        between = f"{np.mean(phi):.1%}" if label != "varimax" else ""
        model = "Holzinger's, n = 301" if own else design
        print_row(model, label, *map("{:.1%}".format, shares), between)


def optima(count=100):
    """Against the best of 60 random starts, and of one for each variable as a Heywood case."""
    print_row("Design", "Factors", "ml", "minres", "ml from one start", header=True)
    small = Design(loading=(0.4, 0.7), rows=150)
    for design, factors in ((small, 2), (small, 3), (small, 4), (small, 5), (Design(4, 5), 6)):
        stack = np.array([np.corrcoef(each.T) for each in samples_of(design, count)])
        size = stack.shape[-1]
        starts = [
            *np.random.default_rng(2).uniform(0.05, 0.95, (60, size)),
            *0.6 - 0.59 * np.eye(size),
        ]
        shares = []
        for likelihood in (True, False):
            others = (extract(stack, factors, likelihood, np.tile(x, (count, 1))) for x in starts)
            best = np.min([each.misfit for each in others], axis=0) + 1e-6
            for search in (True, False):
                shares.append(
                    np.mean(extract(stack, factors, likelihood, search=search).misfit > best)
                )
        print_row(design, factors, *(f"{shares[each]:.0%}" for each in (0, 2, 1)))


def speed(_=None):
    with tempfile.TemporaryDirectory() as folder:
        latent, full_information, parallel = in_r(folder, "seconds")
        bfi = pd.read_csv(Path(folder, "bfi.csv"))
    fit = jaxrot.factor_analysis(bfi, 5, correlation="polychoric", rotation="oblimin")
    print_machine()
    print_row("On bfi", "jaxrot", "First call", "Peer", "Its time over jaxrot's", header=True)

    def by_all_answers():
        return jaxrot.factor_analysis(bfi, 5, missing="fiml").fit

    for task, call, peer, seconds in (
        ("Polychorics", lambda: jaxrot.correlations(bfi, "polychoric"), "`lavCor`", latent),
        ("Full information, with its test", by_all_answers, "`efa`", full_information),
        ("The count", lambda: jaxrot.count_factors(bfi), "`fa.parallel`", parallel),
        (
            "1000 polychoric replicates",
            lambda: fit.bootstrap(bfi, 1000),
            "30 `lavCor`",
            30 * latent,
        ),
    ):
        _, first, warm = timed(call)
        print_row(task, duration(warm), duration(first), peer, f"{seconds / warm:.3g}")


def main():
    tables = {each.__name__: each for each in (tests, counts, coverage, optima, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables, help="speed needs R, with psych and lavaan")
    parser.add_argument("--samples", type=int, help="for each row")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tables[arguments.table](*filter(None, [arguments.samples]))


if __name__ == "__main__":
    main()
