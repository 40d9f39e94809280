"""The headline speed rests on paths that fall back without a word. Here they must be taken."""

import jax
import jax.numpy as jnp
import pytest

from jaxrot import rotate
from jaxrot.backends import dispatch
from jaxrot.backends.cpu import kernel, stepwise
from tests.support import HOLZINGER9, jittered

STACK = jittered(HOLZINGER9, 40)


def by_hand(loadings):
    return -jnp.sum(jnp.log(1 + loadings**2 / 0.05))


@pytest.mark.parametrize(
    ("criterion", "examined"),
    [
        *((name, False) for name in ("varimax", "oblimin", "promax", "lp", "infomax")),
        (by_hand, True),
    ],
)
def test_a_batch_is_solved_in_one_pass_by_one_kernel(criterion, examined, monkeypatch):
    programs, plans = [], []
    compile_lowered, compile_fused = jax.stages.Lowered.compile, kernel._compile_fused

    def recorded(*arguments):
        programs.append(compile_lowered(*arguments))
        return programs[-1]

    def fused(function, plan, arguments):
        plans.append(plan)
        return compile_fused(function, plan, arguments)

    monkeypatch.setattr(jax.stages.Lowered, "compile", recorded)
    monkeypatch.setattr(kernel, "_compile_fused", fused)
    monkeypatch.setattr(kernel, "_compile_for_cpu", kernel._compile_for_cpu.__wrapped__)
    for module, slower in ((dispatch, "rerun"), (stepwise, "run")):
        monkeypatch.setattr(module, slower, lambda *_: pytest.fail("a slower path was taken"))

    assert rotate(STACK, criterion, device="cpu").converged.all()
    (program,), (plan,) = programs, plans
    assert (plan.examined, plan.solver.finds_kinks) == (examined, criterion == "lp")
    entry = program.as_text().partition("\nENTRY ")[2]
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" not in entry
