"""The searches compile for a real card, and their trips grow no heavier."""

from importlib.util import find_spec

import pytest

from tests.support import run_script

SCRIPT = """
from tests.backends.card import measure
trip = measure({!r})
assert 10 < trip.passes < {} and 20 < trip.kernels < {}, trip
"""


@pytest.mark.skipif(not find_spec("jax_cuda13_plugin"), reason="no CUDA plugin")
@pytest.mark.parametrize(
    ("name", "passes", "kernels"),
    [
        ("varimax", 23, 28),
        ("oblique geomin", 19, 55),
        ("shared by 16 starts", 18, 56),
        ("user-written", 41, 61),
    ],
)
def test_it_compiles_for_an_h100(name, passes, kernels):
    run_script(SCRIPT.format(name, passes, kernels))
