"""Read from a staged criterion what suits it. A wrong guess costs speed, never accuracy."""

from functools import lru_cache

from jaxrot.engine.staging import Instruction, Program, primitives

_LOADINGS, _PHI = 0, 1
_ODD, _EVEN, _MIXED = "odd", "even", "mixed"
_KEEP_PARITY = frozenset(
    """broadcast_in_dim conj convert_element_type copy dynamic_slice gather imag neg real reshape
    slice split squeeze stop_gradient transpose""".split()  # noqa: SIM905
)
_KINKS = frozenset({"abs", "clamp", "max", "min", "reduce_max", "reduce_min", "sort", "top_k"})


def uses_phi(program: Program) -> bool:
    return any(_PHI in instruction.inputs for instruction in program.instructions)


def is_even(program: Program) -> bool:
    """Whether the criterion sees each loading only through its magnitude."""
    parities = {_LOADINGS: _ODD, _PHI: _MIXED}
    for instruction in program.instructions:
        seen = [parities[slot] for slot in instruction.inputs if slot in parities]
        if seen:
            parities.update(dict.fromkeys(instruction.outputs, _parity(instruction, seen)))
    return parities.get(program.result) == _EVEN


def _parity(instruction: Instruction, seen: list[str]) -> str:
    name, odd = instruction.name, seen.count(_ODD)
    if _MIXED in seen:
        return _MIXED
    if not odd or name in ("abs", "square", "pow"):
        return _EVEN
    if name == "integer_pow":
        return _ODD if instruction.equation.params["y"] % 2 else _EVEN
    if name in ("mul", "div") or name in _KEEP_PARITY:
        return _ODD if odd % 2 else _EVEN
    return _MIXED


@lru_cache(maxsize=64)
def has_kinks(program: Program) -> bool:
    """Whether the loadings pass through an operation whose derivative jumps."""
    varying = {_LOADINGS, _PHI}
    for instruction in program.instructions:
        if instruction.name == "stop_gradient" or varying.isdisjoint(instruction.inputs):
            continue
        varying.update(instruction.outputs)
        if not _KINKS.isdisjoint(primitives(instruction.equation)):
            users = [each for each in program.instructions if instruction.outputs[0] in each.inputs]
            # abs(L) ** 2 is how complex loadings are squared, and it is smooth.
            if not users or any(each.name not in ("integer_pow", "square") for each in users):
                return True
    return False
