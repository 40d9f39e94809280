"""Matrices and assertions that many tests share."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jax.monitoring
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
REFERENCE = json.loads((DATA / "rotations.json").read_text())
BOX26, BFI25, HOLZINGER9 = (
    np.array(REFERENCE["matrices"][name]) for name in ("box26", "bfi25", "holzinger9")
)
ANALYSES = json.loads((DATA / "analyses.json").read_text())
SCORES9 = pd.read_csv(DATA / "holzinger9.csv")
HARMAN8_FILE = ROOT / "examples" / "harman8.csv"
HARMAN8 = np.loadtxt(HARMAN8_FILE, delimiter=",", skiprows=1, usecols=(1, 2))
HARMAN8_VARIMAX = (0.8861, 0.2462)  # the first row
CLUSTERS = np.repeat(0.8 * np.eye(2), 4, axis=0)
ENVIRONMENT = {
    **os.environ,
    "JAX_PLATFORMS": "cpu",
    "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
}


def run_script(script, *arguments, seconds=400, platforms="cpu"):
    """In an interpreter of its own, so that a hang fails one test."""
    command = [sys.executable, "-c", script, *arguments]
    subprocess.run(
        command, check=True, env=ENVIRONMENT | {"JAX_PLATFORMS": platforms}, timeout=seconds
    )


def thorough(*case):
    """One that only `pytest -m thorough` runs."""
    return pytest.param(*case, marks=pytest.mark.thorough)


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def random_orthogonal(size, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))[0]


def jittered(matrix, *batch, seed=0, size=0.05):
    return matrix + size * np.random.default_rng(seed).normal(size=batch + matrix.shape)


def distance(first, second):
    """The largest difference, whatever the order and the signs (or phases) of the columns."""
    first, second = np.asarray(first), np.asarray(second)
    products = second.conj().T @ first
    phases = np.where(products == 0, 1, products / np.maximum(np.abs(products), 1e-300))
    gaps = np.abs(first[:, None, :] - second[:, :, None] * phases).max(axis=0)
    return gaps[linear_sum_assignment(gaps)].max()


def assert_close(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_consistent(matrix, result, tolerance=1e-10):
    """The identities that hold between the fields of any rotation."""
    loadings, phi = np.asarray(result.loadings), np.asarray(result.phi)
    assert np.isfinite(loadings).all()
    assert_close(matrix @ np.asarray(result.rotation), loadings, tolerance)
    assert_close(loadings @ phi @ loadings.conj().mT, matrix @ matrix.conj().mT, tolerance)
    assert_close(np.diagonal(phi, axis1=-2, axis2=-1), 1, tolerance)
    assert_close(result.structure, loadings @ phi, tolerance)
    assert_close(result.communalities, (np.abs(matrix) ** 2).sum(-1), tolerance)
    variance = np.diagonal(phi @ loadings.conj().mT @ loadings, axis1=-2, axis2=-1).real
    assert_close(result.variance, variance, tolerance)


_compilations = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("backend_compile_duration") and _compilations.append(1)
)


@contextmanager
def compilations(expected):
    before = len(_compilations)
    yield
    assert len(_compilations) - before == expected
