"""Options, traits and results are declared once, and reach every interface."""

import dataclasses
import functools
import inspect
import typing

import numpy as np
import pytest

import jaxrot
from jaxrot import criteria, factor_analysis, rotate, traits
from jaxrot.backends import Backend, Loops
from jaxrot.cli.arguments import build_parser
from jaxrot.criteria.catalogue import traits_of
from jaxrot.rotation.options import OPTIONS
from tests.support import HOLZINGER9, SCORES9, assert_close


def test_every_option_is_in_the_signature_the_help_and_the_commands():
    assert list(inspect.signature(rotate).parameters)[2:] == list(OPTIONS)
    assert all(f"\n    {name}: " in rotate.__doc__ for name in OPTIONS)
    flagged = {name: option.default for name, option in OPTIONS.items() if option.flags}
    for command in ("rotate", "pca", "factor"):
        assert vars(build_parser().parse_args([command, "x.csv"])).items() >= flagged.items()


@pytest.mark.parametrize("name", [name for name in jaxrot.__all__ if name[0].isupper()])
def test_results_have_real_types(name):
    kind = getattr(jaxrot, name)
    if dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        assert typing.Any not in typing.get_type_hints(kind).values()
    assert kind.__name__ == name


def test_declared_traits_act_and_stay_with_a_fit():
    @traits(oblique=True, instead="quartimax")
    def mine(loadings, size=1.0):
        return size * criteria.quartimin(loadings)

    expected = factor_analysis(SCORES9, 3, rotation="quartimin")
    fit = factor_analysis(SCORES9, 3, rotation=functools.partial(mine, size=2.0))
    assert_close(fit.phi, expected.phi)
    assert traits_of(fit.recipe.criterion).oblique
    with pytest.raises(ValueError, match="mine has no orthogonal optimum; use quartimax"):
        rotate(HOLZINGER9, mine, oblique=False)


def test_traits_neither_change_a_built_in_nor_pass_to_its_wrappers():
    assert traits_of(traits(oblique=True)(criteria.geomin)).proven is None
    assert not traits_of(criteria.geomin).oblique
    assert traits_of(functools.wraps(criteria.geomin)(lambda L: L.sum())) is None


def test_a_back_end_of_ones_own():
    @dataclasses.dataclass(frozen=True)
    class Marking(Backend):
        def solve(self, plan, shared, items, wanted):
            outcome = Loops().solve(plan, shared, items, wanted)
            return outcome._replace(steps=0 * outcome.steps + 77)

    result = rotate(np.stack([HOLZINGER9] * 3), backend=Marking())
    assert (result.steps == 77).all()
    assert_close(result.loadings[2], rotate(HOLZINGER9).loadings)
    with pytest.raises(ValueError, match="did you mean 'lanes'"):
        rotate(HOLZINGER9, backend="lane")
