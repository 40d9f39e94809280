"""Time first answers, each in a new process with empty caches, beside starting JAX itself."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import HERE, duration, print_machine, print_row

SCORES, LOADINGS = HERE.parent / "tests/data/holzinger9.csv", HERE.parent / "examples/harman8.csv"
STARTING = "import jax.numpy as jnp; jnp.ones(1)"
DATA = f"""
import numpy as np, jaxrot
data = np.loadtxt({str(SCORES)!r}, delimiter=",", skiprows=1)
"""
WHOLE = {  # the process is timed
    "One factor analysis, varimax": DATA + "jaxrot.factor_analysis(data, 3)",
    "Nine fits: 2 to 4 factors, three criteria": DATA
    + """
for count in (2, 3, 4):
    for criterion in ("varimax", "oblimin", "geomin"):
        jaxrot.factor_analysis(data, count, rotation=criterion)
""",
    "`jaxrot rotate`": ["rotate", LOADINGS],
    "`jaxrot pca`": ["pca", SCORES],
    "`jaxrot factor`": ["factor", SCORES],
    "`jaxrot criteria`": ["criteria"],
    "`jaxrot benchmark`": ["benchmark", LOADINGS],
}
FIT = DATA + "fit = jaxrot.factor_analysis(data, 3, rotation='oblimin')"
PARTS = {  # what comes before, and the call that is timed
    "An edited criterion, 25 x 5": (
        """
import jax.numpy as jnp, jaxrot
matrix = jaxrot.simulate_loadings(1, 25, 5)[0]
jaxrot.rotate(matrix, lambda L: jnp.sum(L**4))
""",
        "jaxrot.rotate(matrix, lambda L: -jnp.sum(jnp.log(1 + L**2 / 0.1)))",
    ),
    "First `standard_errors`": (FIT, "fit.standard_errors()"),
    "First bootstrap, 200 replicates": (FIT, "fit.bootstrap(data, 200)"),
    "First bootstrap, 2000 replicates": (FIT, "fit.bootstrap(data)"),
    "First `compare_solvers`": ("from jaxrot import compare_solvers", "compare_solvers()"),
}


def in_new_process(work):
    """The seconds in all, and the output."""
    words = ["-c", work] if isinstance(work, str) else ["-m", "jaxrot", *map(str, work)]
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "XDG_CACHE_HOME": empty}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *words], env=environment, cwd=empty, capture_output=True, check=True
        )
        return time.perf_counter() - began, done.stdout


def part(before, call):
    script = f"{before}\nimport time\nbegan = time.perf_counter()\n{call}\n"
    return float(in_new_process(script + "print(time.perf_counter() - began)")[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows that hold one of these")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    package = Path(in_new_process("import jaxrot; print(jaxrot.__file__)")[1].decode()).parent
    # As pip does when it installs.
    subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)

    print_machine()
    print_row("Workload", "Time", "Over starting JAX", header=True)
    for name, work in (WHOLE | PARTS).items():
        if arguments.words and not any(word in name for word in arguments.words):
            continue
        pairs = [
            (in_new_process(STARTING)[0], in_new_process(work)[0] if name in WHOLE else part(*work))
            for _ in range(arguments.repeats)
        ]
        starting, seconds = np.median(pairs, axis=0)
        print_row(name, duration(seconds), f"{seconds / starting:.2f}")


if __name__ == "__main__":
    main()
