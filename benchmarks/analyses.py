"""Whole analyses, beside those of psych, factanal, lavaan, statsmodels and scikit-learn."""

import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from first import in_new_process
from harness import HERE, duration, output_of, print_machine, print_row, r_has, timed

import jaxrot


def sample_data(rows, generator):
    loadings = 0.85 * jaxrot.simulate_loadings(1, 25, 5)[0]
    noise = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0.2))
    return generator.normal(size=(rows, 5)) @ loadings.T + noise * generator.normal(size=(rows, 25))


def in_r(data, stack):
    """R's seconds per fit, and psych's bfi data."""
    if not r_has("psych", "GPArotation"):
        return {}, None
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(data).to_csv(Path(folder, "data.csv"), index=False)
        stack.tofile(Path(folder, "stack.bin"))
        lines = output_of("Rscript", HERE / "analyses.R", folder).splitlines()
        seconds = {name: float(value) for name, value in map(str.split, lines)}
        return seconds, pd.read_csv(Path(folder, "bfi.csv"))


def in_lavaan(groups):
    """Seconds for its default: 30 starts in each group, and then one for all."""
    if not r_has("lavaan"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        groups.mT.copy().tofile(file := Path(folder, "groups.bin"))
        return float(output_of("Rscript", HERE / "groups.R", file, *groups.shape))


def python_peers(data):
    seconds = {}
    if find_spec("statsmodels"):
        from statsmodels.multivariate.factor import Factor

        seconds["statsmodels"] = timed(
            lambda: Factor(data, 5, method="ml").fit().rotate("varimax")
        )[2]
    if find_spec("sklearn"):
        from sklearn.decomposition import FactorAnalysis

        seconds["scikit-learn"] = timed(lambda: FactorAnalysis(5, rotation="varimax").fit(data))[2]
    return seconds


def report(label, call, fits=1, **peers):
    time.sleep(0.3)  # until the threads of a peer's BLAS have stopped spinning
    result, first, warm = timed(call)
    others = (f"{name} {seconds * fits / warm:.3g}" for name, seconds in peers.items() if seconds)
    print_row(label, duration(warm), duration(first), ", ".join(others))
    return result


def estimators(generator):
    if not find_spec("sklearn"):
        return
    from sklearn.decomposition import PCA, FactorAnalysis

    from jaxrot.sklearn import RotatedFactorAnalysis, RotatedPCA

    pairs = (
        (RotatedPCA(5), PCA(5)),
        (RotatedFactorAnalysis(5), FactorAnalysis(5, rotation="varimax")),
    )
    for data in (sample_data(300, generator), sample_data(100_000, generator)):
        for ours, theirs in pairs:
            peers = {repr(theirs): timed(partial(theirs.fit, data))[2]}
            report(f"`{ours}` of {len(data)} x 25", partial(ours.fit, data), **peers)


def commands(generator):
    """Whole processes, with empty caches."""
    with tempfile.TemporaryDirectory() as name:
        folder, tall = Path(name), jaxrot.simulate_loadings(1, 120_000, 28)[0]
        pd.DataFrame(sample_data(100_000, generator)).add_prefix("x").round(4).to_csv(
            folder / "100000x25.csv", index=False
        )
        np.save(folder / "120000x28.npy", tall)
        np.save(folder / "100000x25x5.npy", jaxrot.simulate_loadings(100_000, 25, 5))
        for command, file, *rest in (
            ("factor", "100000x25.csv"),
            ("rotate", "120000x28.npy", "-o", "out.npy"),
            ("rotate", "100000x25x5.npy", "-o", "out.npy"),
        ):
            seconds = in_new_process([command, folder / file, *rest])[0]
            print_row(f"`jaxrot {command} {file}`", "", duration(seconds), "")


def main():
    warnings.simplefilter("ignore")
    generator = np.random.default_rng(0)
    data = sample_data(2800, generator)
    stack = np.array([np.corrcoef(sample_data(500, generator).T) for _ in range(1000)])
    r_seconds, bfi = in_r(data, stack)

    print_machine()
    print_row("Task", "jaxrot", "First call", "Peers' time over jaxrot's", header=True)
    report(
        "Factor analysis of 2800 x 25, 5 factors, varimax",
        lambda: jaxrot.factor_analysis(data, 5),
        psych=r_seconds.get("psych"),
        **python_peers(data),
    )
    report(
        "1000 such fits to correlations",
        lambda: jaxrot.factor_analysis(corr=stack, n_factors=5),
        1000,
        factanal=r_seconds.get("factanal"),
    )
    for shape in ((100_000, 100), (200, 100_000)):
        table, peers = (
            generator.normal(size=(shape[0], 10)) @ generator.laplace(size=(10, shape[1])),
            {},
        )
        table += generator.normal(size=shape)
        if find_spec("sklearn"):
            from sklearn.decomposition import PCA

            peers["scikit-learn"] = timed(lambda table=table: PCA(10).fit(table))[2]
        report(
            f"10 principal components of {shape[0]} x {shape[1]}",
            lambda table=table: jaxrot.pca(table, 10),
            **peers,
        )
    draws = jaxrot.rotate(jaxrot.simulate_loadings(10_000, 25, 5), n_starts=1).loadings
    report("Aligning 10,000 draws of 25 x 5", lambda: jaxrot.align(draws))

    stack, blocks = jaxrot.simulate_loadings(100, 25, 5), np.equal.outer(*[np.arange(5) < 3] * 2)
    report(
        "100 partially oblique rotations of 25 x 5, quartimin",
        lambda: jaxrot.rotate(stack, "quartimin", oblique=blocks),
    )
    for count in (2, 10):
        groups = stack[0] + 0.05 * generator.normal(size=(count, 25, 5))
        report(
            f"{count} groups of 25 x 5 together, quartimin",
            lambda groups=groups: jaxrot.rotate_groups(groups, agreement=0.8, variances="matched"),
            lavaan=in_lavaan(groups),
        )

    estimators(generator)
    commands(generator)
    source = data if bfi is None else bfi
    fit = jaxrot.factor_analysis(source, 5, rotation="oblimin")
    report("Standard errors, oblimin", fit.standard_errors)
    name = "simulated data" if bfi is None else "bfi"
    intervals = report(
        f"2000 bootstrap replicates of {name}, oblimin",
        lambda: fit.bootstrap(source),
        2000,
        psych=r_seconds.get("bootstrap"),
    )
    strongest = np.abs(np.triu(fit.phi, 1)).argmax()
    estimate, lower, upper = (
        np.ravel(each.phi)[strongest] for each in (fit, intervals.lower, intervals.upper)
    )
    print(f"\nThe strongest factor correlation: {estimate:.3f} [{lower:.3f}, {upper:.3f}]")


if __name__ == "__main__":
    main()
