"""The first answer comes from NumPy, and must be the one that compiled code gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrot import criteria, rotate, simulate_loadings
from jaxrot.backends.cpu import direct
from tests.support import BFI25, DATA, HOLZINGER9, assert_close, compilations, run_script, thorough

MASK = np.array([[1, 0, 0], [0, 1, 1], [0, 1, 1]], bool)
WAVES = HOLZINGER9 + 0.3j * HOLZINGER9[::-1]


@pytest.mark.parametrize(
    ("matrix", "criterion", "options"),
    [
        (BFI25, "varimax", {}),
        (BFI25.astype(np.float32), "oblimin", {"normalize": "kaiser"}),
        (HOLZINGER9, "geomin", {"oblique": True, "normalize": "cureton-mulaik"}),
        (HOLZINGER9, "promax", {}),
        thorough(HOLZINGER9, "quartimin", {"oblique": MASK}),
        (HOLZINGER9, "target", {"parameters": {"target": np.eye(3).repeat(3, axis=0)}}),
        thorough(HOLZINGER9, "varimax", {"basis": "cosine", "solver": "newton", "history": True}),
        (HOLZINGER9, "lp", {"n_starts": 2, "sort": False}),
        (WAVES, "varimax", {}),
        (HOLZINGER9, lambda L: jnp.sum(jnp.var(L[:, 1:] ** 2, axis=0)) + L[0, 0], {}),
    ],
)
def test_the_first_answer_needs_no_compiler_and_is_the_same(matrix, criterion, options):
    with compilations(0):
        first = rotate(matrix, criterion, **options)
    compiled = rotate(matrix, criterion, backend="loops", **options)
    assert first.converged and (first.n_starts, first.hits) == (compiled.n_starts, compiled.hits)
    assert_close(first.loadings, compiled.loadings, 1e-4 if matrix.dtype == np.float32 else 1e-6)
    kinds = [
        [(np.shape(x), np.result_type(x)) for x in jax.tree.leaves(r)] for r in (first, compiled)
    ]
    assert kinds[0] == kinds[1]


def test_a_job_that_keeps_coming_is_compiled():
    matrix = simulate_loadings(1, 11, 2)[0]
    for expected in (0, 0, 1, 0):
        with compilations(expected):
            rotate(matrix, "quartimax")


def test_a_job_that_turns_out_long_is_compiled(monkeypatch):
    monkeypatch.setattr(direct.effort, "search_evaluations", lambda job: 0)
    monkeypatch.setattr(direct.tuning, "COMPILE_MICROSECONDS", 10_000)
    with compilations(1):
        assert rotate(simulate_loadings(1, 13, 2)[0], "quartimax").converged


def test_an_operation_that_numpy_lacks_compiles_the_criterion_alone():
    def sorted_first(loadings):
        return criteria.varimax(jnp.sort(loadings, axis=0))

    assert_close(rotate(HOLZINGER9, sorted_first).loadings, rotate(HOLZINGER9).loadings)


def test_a_first_analysis_starts_no_device_and_imports_little():
    run_script(
        "import sys, numpy as np, jaxrot\n"
        "data = np.loadtxt(sys.argv[1], delimiter=',', skiprows=1)\n"
        "assert jaxrot.factor_analysis(data, 3, rotation='oblimin').converged\n"
        "assert not sys.modules['jax._src.xla_bridge']._backends\n"
        "assert not {'pandas', 'scipy', 'optax'} & sys.modules.keys()",
        str(DATA / "holzinger9.csv"),
    )
