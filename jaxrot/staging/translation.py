"""Run a traced function in NumPy, one operation at a time, so that nothing has to be compiled."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from jax.extend.core import Jaxpr, Literal

Operation = Callable[..., Any]


class UntranslatableError(Exception):
    """The trace holds an operation that has no counterpart here."""


def translate(jaxpr: Jaxpr) -> Callable[..., list[Any]]:
    """A function from the flat arguments to the flat results."""
    script = _Script([None] * len(jaxpr.invars))
    results = script.inline(jaxpr, range(len(script.slots)))
    steps, blank = script.steps, script.slots

    def run(*arguments: Any) -> list[Any]:
        slots = [*arguments, *blank[len(arguments) :]]
        for operation, inputs, output in steps:
            slots[output] = operation(*[slots[each] for each in inputs])
        return [slots[each] for each in results]

    return run


class _Script:
    def __init__(self, slots: list[Any]) -> None:
        self.slots = slots  # None for what depends on the arguments
        self.steps: list[tuple[Operation, Sequence[int], int]] = []

    def inline(self, jaxpr: Jaxpr, inputs: Sequence[int]) -> list[int]:
        places = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
            places[variable] = self._constant(value, variable.aval)

        def read(atom: Any) -> int:
            return (
                self._constant(atom.val, atom.aval) if isinstance(atom, Literal) else places[atom]
            )

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, [read(each) for each in equation.invars]
            if name in _NESTED:
                outputs = self.inline(equation.params[_NESTED[name]], operands)
            elif name in ("split", "unstack"):
                outputs = [self._step(each, operands) for each in _parts(equation)]
            else:
                outputs = [self._step(_operation(equation), operands)]
            places.update(zip(equation.outvars, outputs, strict=True))
        return [read(each) for each in jaxpr.outvars]

    def _constant(self, value: Any, description: Any) -> int:
        self.slots.append(np.asarray(value, description.dtype)[()])
        return len(self.slots) - 1

    def _step(self, operation: Operation, inputs: list[int]) -> int:
        given = [self.slots[each] for each in inputs]
        if all(each is not None for each in given):
            self.slots.append(operation(*given))
        else:
            self.steps.append((operation, inputs, len(self.slots)))
            self.slots.append(None)
        return len(self.slots) - 1


def _operation(equation: Any) -> Operation:
    name, settings = equation.primitive.name, equation.params
    given = [each.aval for each in equation.invars]
    dtypes = [each.aval.dtype for each in (*equation.invars, *equation.outvars)]
    usual = all(isinstance(each, np.dtype) and each.kind in "biufc" for each in dtypes)
    # Whole numbers are divided differently, and an operation may be told to widen its result.
    differs = name in ("div", "pow") and dtypes[0].kind in "iu"
    differs |= name in ("mul", "dot_general") and len(set(dtypes)) > 1
    if usual and not differs and name in _PLAIN:
        return _PLAIN[name]
    if usual and not differs and name in _SET_UP:
        return _SET_UP[name](*given[:1], **settings)
    raise UntranslatableError(name)


def _broadcast(operand: Any, shape: Any, broadcast_dimensions: Any, **_: Any) -> Operation:
    lengths = dict(zip(broadcast_dimensions, operand.shape, strict=True))
    aligned = tuple(lengths.get(axis, 1) for axis in range(len(shape)))

    def spread(values: Any) -> Any:
        result = np.empty(shape, operand.dtype)  # quicker than broadcast_to, at these sizes
        result[...] = values.reshape(aligned)
        return result

    return operator.methodcaller("reshape", shape) if aligned == shape else spread


def _convert(operand: Any, new_dtype: np.dtype, **_: Any) -> Operation:
    if operand.dtype.kind == "c" and new_dtype.kind != "c":
        return lambda values: values.real.astype(new_dtype)
    return operator.methodcaller("astype", new_dtype)


def _dot(operand: Any, dimension_numbers: Any, **_: Any) -> Operation:
    summed, batched = dimension_numbers
    if batched[0]:
        raise UntranslatableError("a batch of products")
    return lambda left, right: np.tensordot(left, right, summed)[()]


def _iota(dtype: np.dtype, shape: Any, dimension: int, **_: Any) -> Operation:
    return lambda: np.indices(shape, dtype)[dimension]


def _pad(operand: Any, padding_config: Any) -> Operation:
    if not operand.size:
        raise UntranslatableError("padding of nothing")
    places, kept, shape = [], [], []
    for length, (before, after, between) in zip(operand.shape, padding_config, strict=True):
        end = max(before, 0) + (length - 1) * (between + 1) + 1
        places.append(slice(max(before, 0), end, between + 1))
        kept.append(slice(max(-before, 0), end + after))  # negative padding cuts
        shape.append(end + max(after, 0))

    def pad(values: Any, filling: Any) -> Any:
        result = np.full(shape, filling)
        result[tuple(places)] = values
        return result[tuple(kept)]

    return pad


def _parts(equation: Any) -> list[Operation]:
    places: Any = range(len(equation.outvars))
    if "sizes" in equation.params:
        places = starmap(slice, pairwise(accumulate(equation.params["sizes"], initial=0)))
    ahead = [slice(None)] * equation.params["axis"]
    return [operator.itemgetter((*ahead, each)) for each in places]


def _power(operand: Any, y: int) -> Operation:
    def power(values: Any, exponent: int = abs(y)) -> Any:
        if exponent < 2:
            return values if exponent else np.ones_like(values)[()]
        half = power(values * values, exponent // 2)
        return half * values if exponent % 2 else half

    return power if y >= 0 else lambda values: 1 / power(values)


def _reduce(function: np.ufunc, operand: Any, axes: Any, **_: Any) -> Operation:
    if not operand.size:
        raise UntranslatableError("a reduction of nothing")
    return lambda values: function.reduce(values, axes, operand.dtype)


def _fft(_: Any, fft_type: Any, fft_lengths: Any) -> Callable[..., Any]:
    transform = getattr(np.fft, f"{fft_type.name.lower()}n")
    return partial(transform, s=fft_lengths, axes=range(-len(fft_lengths), 0))


def _reshape(operand: Any, new_sizes: Any, dimensions: Any, **_: Any) -> Operation:
    return lambda values: values.transpose(dimensions or range(values.ndim)).reshape(new_sizes)[()]


def _select(which: Any, *cases: Any) -> Any:
    return (np.where(which, *cases[::-1]) if len(cases) == 2 else np.choose(which, cases))[()]


def _slice(operand: Any, start_indices: Any, limit_indices: Any, strides: Any) -> Operation:
    bounds = start_indices, limit_indices, strides or [1] * operand.ndim
    return operator.itemgetter(tuple(map(slice, *bounds, strict=True)))


_NESTED = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_PLAIN: dict[str, Operation] = {
    **{name: getattr(operator, name) for name in "abs add eq ge gt le lt mul ne neg sub".split()},  # noqa: SIM905
    **{
        name: getattr(np, name)
        for name in """conj cos cosh exp exp2 expm1 imag log log1p real sign sin sinh sqrt square
        tan tanh""".split()  # noqa: SIM905
    },
    "add_any": operator.add,
    "and": operator.and_,
    "atan": np.arctan,
    "complex": lambda real, imaginary: real + 1j * imaginary,
    "copy": lambda values: values,
    "div": operator.truediv,
    "is_finite": np.isfinite,
    "logistic": lambda values: 1 / (1 + np.exp(-values)),
    "max": np.maximum,
    "min": np.minimum,
    "not": operator.invert,
    "one_minus_square": lambda values: (1 - values) * (1 + values),
    "or": operator.or_,
    "pow": lambda base, power: np.power(base, power, dtype=base.dtype),
    "rsqrt": lambda values: 1 / np.sqrt(values),
    "select_n": _select,
    "stop_gradient": lambda values: values,
}
# From the first operand's description and the settings, to the operation.
_SET_UP: dict[str, Callable[..., Operation]] = {
    "broadcast_in_dim": _broadcast,
    "fft": _fft,
    "concatenate": lambda _, dimension: lambda *parts: np.concatenate(parts, dimension),
    "convert_element_type": _convert,
    "dot_general": _dot,
    "integer_pow": _power,
    "iota": _iota,
    "pad": _pad,
    "reduce_max": partial(_reduce, np.maximum),
    "reduce_min": partial(_reduce, np.minimum),
    "reduce_prod": partial(_reduce, np.multiply),
    "reduce_sum": partial(_reduce, np.add),
    "reshape": _reshape,
    "rev": lambda _, dimensions: partial(np.flip, axis=dimensions),
    "slice": _slice,
    "squeeze": lambda _, dimensions: lambda values: values.squeeze(dimensions)[()],
    "stack": lambda _, axis: lambda *parts: np.stack(parts, axis),
    "transpose": lambda _, permutation: operator.methodcaller("transpose", permutation),
}
