"""Timing and reporting that all benchmarks share."""

import os
import platform
import shutil
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent


def timed(call, repeats=7, budget=3.0):
    """The result, the first call's seconds, and the median of the warm calls'.

    A small job is compiled on its third call, so quick ones are warm only after that.
    """

    def once():
        began = time.perf_counter()
        return call(), time.perf_counter() - began

    (result, first), warm = once(), []
    for _ in range(2 if first < 10 else 0):
        call()
    while not warm or len(warm) < repeats and sum(warm) < budget:
        warm.append(once()[1])
    return result, first, sorted(warm)[(len(warm) - 1) // 2]


def r_has(*packages):
    loading = "; ".join(f"library({package})" for package in packages)
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", loading], capture_output=True).returncode
    )


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def duration(seconds):
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
    unit, size = next((each for each in units if seconds >= each[1]), units[-1])
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def print_machine():
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, JAX {version('jax')}\n"
    )


def print_row(*cells, header=False):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|")
