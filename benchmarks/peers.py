"""Run jaxrot beside whichever peers are installed, each in its own process, on the same inputs.

The workloads "first", "paths" and "huge" are the scripts of those names. Peers take one matrix at a
time, so they get only the first few of a batch. The exit status is 1 if jaxrot is less accurate
than 1e-6, or if its optima are worse on average than a peer's.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
from harness import HERE, duration, output_of, print_machine, print_row, r_has
from peer import read_stack, written_by_a_user
from scipy.optimize import linear_sum_assignment

from jaxrot import rotate, simulate_loadings
from jaxrot.cli.files.read import Reader

THREE = ("varimax", "quartimin", "geomin")
# count, rows, columns, ratio of factor variances, matrices for the peers, criteria
WORKLOADS = {
    "small": (4096, 25, 5, 1, 64, (*THREE, "sextic")),
    "medium": (512, 100, 10, 1, 32, THREE),
    "large": (64, 300, 30, 1, 8, THREE),
    "unequal": (512, 100, 10, 100, 8, THREE),
    "single": (1, 25, 5, 1, 1, THREE),
    "tall": (1, 100_000, 32, 1, 1, ("varimax",)),
    "wide": (1, 8192, 128, 1, 1, ("varimax",)),
}
SCRIPTS = ("first", "paths", "huge")
PEERS = {  # the package, and the criteria that it has
    "GPArotation": ("GPArotation", THREE),
    "stats::varimax": ("stats", ("varimax",)),
    "statsmodels": ("statsmodels", ("varimax", "quartimin")),
    "factor_analyzer": ("factor_analyzer", THREE),
    "scikit-learn": ("sklearn", ("varimax",)),
    "scikit-learn, tol=1e-12": ("sklearn", ("varimax",)),
    "pymanopt": ("pymanopt", ("sextic",)),
}
IN_R, SLOW_WHEN_HUGE = ("GPArotation", "stats::varimax"), ("GPArotation", "statsmodels")


def run(tool, criterion, stack):
    """The loadings, the first call's seconds, and the warm seconds per matrix."""
    count, rows, columns = stack.shape
    program = ("Rscript", HERE / "peer.R") if tool in IN_R else (sys.executable, HERE / "peer.py")
    with tempfile.TemporaryDirectory() as folder:
        stack.mT.tofile(Path(folder, "input.bin"))
        first, warm = output_of(*program, tool, criterion, folder, rows, columns, count).split()
        return (
            read_stack(Path(folder, "output.bin"), rows, columns),
            float(first),
            float(warm) / count,
        )


def judge(criterion, stack, loadings):
    """The values, and the largest distance from the optima that they lie near."""
    function = written_by_a_user(criterion)
    init = np.linalg.pinv(stack) @ loadings
    oblique = criterion in ("quartimin", "geomin")
    polished = rotate(stack, function, oblique=oblique, init=init, n_starts=1, tol=1e-12)
    errors = []
    for found, exact in zip(loadings, polished.loadings, strict=True):
        products = exact.T @ found / np.linalg.norm(exact, axis=0)[:, None]
        pairs = linear_sum_assignment(-np.abs(products))
        gap = found[:, pairs[1]] * np.sign(products[pairs]) - exact
        errors.append(np.abs(gap).max() / np.abs(exact).max())
    with jax.enable_x64(True):
        return np.asarray(jax.vmap(function)(loadings)), max(errors)


def compare(label, stack, shared, criterion, peers):
    huge = stack[0].size > 500_000
    ours = ["jaxrot", "jaxrot, default search" if huge else "jaxrot, user-written"]
    tools = ours[: 1 if criterion == "sextic" else 2] + [
        name
        for name in peers
        if criterion in PEERS[name][1] and not (huge and name in SLOW_WHEN_HUGE)
    ]
    sound = True
    for tool in tools:
        loadings, first, seconds = run(tool, criterion, stack if tool in ours else stack[:shared])
        values, error = judge(criterion, stack[:shared], loadings[:shared])
        if tool == "jaxrot":
            our_values, our_seconds = values, seconds
        lead = (our_values - values) / np.abs(values)
        # From one start either tool may meet the better local optimum, but not systematically.
        sound &= (
            error <= 1e-6 if tool in ours else lead.mean() > -1e-6 - 2 * lead.std() / shared**0.5
        )
        print_row(
            label,
            criterion,
            tool,
            duration(seconds),
            f"{seconds / our_seconds:.3g}",
            f"{error:.0e}",
            f"{np.sum(lead > 1e-6)} / {np.sum(lead < -1e-6)} of {shared}",
            duration(first) if tool in ours else "",
        )
    return sound


def main():
    everything = [*WORKLOADS, *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(everything)}; default: all")
    parser.add_argument("--file", type=Path, help="a matrix to rotate from 32 random starts")
    parser.add_argument("--criteria", nargs="+", default=[*THREE, "sextic"])
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    arguments = parser.parse_args()
    peers = [
        name for name in arguments.peers if (r_has if name in IN_R else find_spec)(PEERS[name][0])
    ]

    jobs, chosen = [], arguments.workloads or ([] if arguments.file else everything)
    for name in (each for each in chosen if each not in SCRIPTS):
        count, rows, columns, ratio, shared, criteria = WORKLOADS[name]
        label = f"{count} of {rows} x {columns}" + (f", variances {ratio}:1" if ratio > 1 else "")
        jobs.append(
            (label, simulate_loadings(count, rows, columns, variance_ratio=ratio), shared, criteria)
        )
    if arguments.file:
        matrix = np.asarray(Reader(print).loadings(arguments.file))
        turns = np.linalg.qr(np.random.default_rng(0).normal(size=(32, *matrix.shape[1:] * 2)))[0]
        jobs.append((f"32 starts on {arguments.file.name}", matrix @ turns, 8, THREE))

    print_machine()
    print_row(
        *("Workload", "Criterion", "Tool", "Per matrix", "Over jaxrot", "Largest error"),
        *("jaxrot higher / lower", "First call"),
        header=True,
    )
    verdicts = [
        compare(label, stack, shared, criterion, peers)
        for label, stack, shared, criteria in jobs
        for criterion in criteria
        if criterion in arguments.criteria
    ]
    for name in (each for each in chosen if each in SCRIPTS):
        print(flush=True)
        verdicts.append(not subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode)
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
