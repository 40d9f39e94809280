"""Results that a release pickled still open, and give what they gave then."""

import dataclasses
import pickle

import jax
import pytest

from tests.data.saved import READINGS
from tests.support import DATA, assert_close, run_script


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", sorted(DATA.glob("saved-*.pickle")), ids=lambda file: file.stem)
def test_saved_results_open_whole(file):
    for name, (result, expected) in pickle.loads(file.read_bytes()).items():
        whole = getattr(result, "result_", result)
        assert all(hasattr(whole, field.name) for field in dataclasses.fields(whole))
        assert repr(whole)
        assert jax.tree.leaves(whole)
        assert not hasattr(result, "get_params") or result.get_params()["n_jobs"] is None
        again = pickle.loads(pickle.dumps(result))
        for actual, value in zip(READINGS[name](again), expected, strict=True):
            assert_close(actual, value)


def test_they_open_before_jaxrot_is_imported():
    script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))['factors'][0].fit.rmsea"
    run_script(script, str(DATA / "saved-0.1.0.pickle"))
