"""What each row adds to the correlations. Tests of fit, counts and errors all follow from that.

The contributions are linearised at a model, and add up to the correlations less that model. So
their squares give the correlations' covariance, alike for gaps, ordinal items and heavy tails.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from jaxrot.analysis.correlations import polychoric
from jaxrot.analysis.correlations.evidence import Evidence
from jaxrot.analysis.correlations.ordinal import polyserials
from jaxrot.runtime.threads import give_up_if_unwanted
from jaxrot.tuning import INFLUENCE_VALUES

_LEAST_NOISE = 0.05  # a smaller uniqueness would let one variable's residuals rule a test
# Mammen's (1993) keep the third moments, which raise the largest eigenvalue when rows are few.
_WEIGHTS, _CHANCES = (1 + np.array([-1, 1]) * 5**0.5) / 2, (1 + np.array([1, -1]) / 5**0.5) / 2


class Influence(ABC):
    """For one table. A `model` is a matrix of correlations."""

    rows: int

    def __init__(self, evidence: Evidence, shared: np.ndarray) -> None:
        self.matrix, self.shared = evidence.matrix, shared

    @abstractmethod
    def blocks(self, model: np.ndarray) -> Iterator[np.ndarray]:
        """Stacks of contributions. Their diagonals are the relative changes in the variances."""

    def centre(self, model: np.ndarray) -> np.ndarray:
        """What samples are taken to vary about. Only without rows is the model taken for true."""
        return self.matrix

    def noise(self, uniquenesses: np.ndarray) -> np.ndarray:
        """The variance of a residual in one row of complete normal data."""
        floored = np.maximum(uniquenesses, _LEAST_NOISE)
        return np.outer(floored, floored)

    def residuals(self, model: np.ndarray) -> np.ndarray:
        return self.matrix - model

    def precisions(self, model: np.ndarray, uniquenesses: np.ndarray) -> np.ndarray:
        """Roughly one over the variance of each residual, once the model has been fitted."""
        variances = self.noise(uniquenesses) / self.shared + self._coarseness(model)
        return (1 - np.eye(len(model))) / variances

    def draws(self, model: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
        """Residuals as chance would give them, if the model were true: rows with random weights."""
        total = np.zeros((count, model.size))
        for block in self.blocks(model):
            weights = generator.choice(_WEIGHTS, (count, len(block)), p=_CHANCES)
            total += weights @ block.reshape(len(block), -1)
        return total.reshape(count, *model.shape)

    def _coarseness(self, model: np.ndarray) -> np.ndarray | float:
        """The variance that categories add."""
        return 0.0

    def _slices(self) -> Iterator[slice]:
        stride = max(INFLUENCE_VALUES // self.matrix.size, 16)
        for begin in range(0, self.rows, stride):
            give_up_if_unwanted()
            yield slice(begin, begin + stride)


def influence(evidence: Evidence, robust: bool = True) -> Influence:
    """Unless `robust`, complete data are taken to be normal."""
    if evidence.categories is not None:
        return _Ordinal(evidence)
    from_rows = evidence.is_pieced or robust and evidence.centred is not None
    return _Continuous(evidence) if from_rows else Wishart(evidence)


class Wishart(Influence):
    """Without data. In place of rows it has the independent parts of a normal sample's error."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence, np.full(evidence.matrix.shape, float(evidence.n_obs)))
        self.rows = len(self.matrix) * (len(self.matrix) + 1) // 2

    def blocks(self, model: np.ndarray) -> Iterator[np.ndarray]:
        root, pairs = _root(model).T, np.triu_indices(len(model))
        for some in self._slices():
            first, second = pairs[0][some], pairs[1][some]
            half = root[first, :, None] * root[second, None, :]
            half[first == second] *= 0.5**0.5
            yield self._of_correlations(half + half.mT, model)

    def centre(self, model: np.ndarray) -> np.ndarray:
        return model

    def draws(self, model: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
        degrees = max(self.shared[0, 0] - 1, 1)
        half = _root(model) @ wishart_roots(generator, len(model), degrees, count)
        return self._of_correlations((half @ half.mT - degrees * model) / degrees**0.5, model)

    def _of_correlations(self, changes: np.ndarray, model: np.ndarray) -> np.ndarray:
        own = np.diagonal(changes, axis1=1, axis2=2)[..., None] / 2
        return (changes - (model - np.eye(len(model))) * (own + own.mT)) / np.sqrt(self.shared)


def wishart_roots(
    generator: np.random.Generator, size: int, degrees: float, *count: int
) -> np.ndarray:
    """Bartlett's triangular factor costs the same for any sample size."""
    own = np.arange(min(size, int(degrees)))
    roots = np.tril(generator.normal(size=(*count, size, len(own))), -1)
    roots[..., own, own] = np.sqrt(generator.chisquare(degrees - own, (*count, len(own))))
    return roots


def _root(model: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(model)
    return vectors * np.sqrt(np.maximum(values, 0))


class _Continuous(Influence):
    def __init__(self, evidence: Evidence) -> None:
        assert evidence.centred is not None
        self._standard, self._present = evidence.centred.standardised()
        super().__init__(evidence, self._present.T @ self._present)
        self.rows = len(self._standard)

    def blocks(self, model: np.ndarray) -> Iterator[np.ndarray]:
        own, per_row = np.arange(len(model)), 1 / self.shared
        for some in self._slices():
            standard, present = self._standard[some], self._present[some]
            squares = np.stack([standard**2, present], axis=2)
            block = squares @ squares[..., ::-1].mT.copy()
            block *= -model / 2
            block += standard[:, :, None] * standard[:, None, :]
            block[:, own, own] = standard**2 - present
            yield np.multiply(block, per_row, out=block)


class _Ordinal(_Continuous):
    """A sparse table says little of its correlation, and what it says is biased. Linearised at the
    model, it is not; so the residuals are the sums of the contributions.
    """

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        assert evidence.centred is not None and evidence.categories is not None
        self._categories, self._items = evidence.categories, evidence.categories.items
        self._others = np.setdiff1d(np.arange(len(self.matrix)), self._items)
        self._codes = self._categories.codes(evidence.centred.answers)
        self._mixed = polyserials(evidence.centred, self._categories) if len(self._others) else []

    def blocks(self, model: np.ndarray) -> Iterator[np.ndarray]:
        table, items, others = self._effects(model).cells, self._items, self._others
        width = table.shape[-1]
        corners = np.arange(len(items) ** 2).reshape(table.shape[:2]) * width**2
        mixed = self._polyserial_effects(model)
        continuous = super().blocks(model)
        for some in self._slices():
            codes = self._codes[some] % width
            block = table.take(corners + (codes * width)[:, :, None] + codes[:, None, :])
            if len(others):
                block, among_items = next(continuous), block
                block[:, items[:, None], items] = among_items
                block[:, items[:, None], others] = mixed[some]
                block[:, others[:, None], items] = mixed[some].mT
            yield block

    def residuals(self, model: np.ndarray) -> np.ndarray:
        return np.sum([block.sum(axis=0) for block in self.blocks(model)], axis=0)

    def _coarseness(self, model: np.ndarray) -> np.ndarray:
        variances, items, others = np.zeros_like(model), self._items, self._others
        variances[np.ix_(items, items)] = self._effects(model).variances
        if len(others):
            variances[np.ix_(items, others)] = np.sum(self._polyserial_effects(model) ** 2, axis=0)
            variances[np.ix_(others, items)] = variances[np.ix_(items, others)].T
        return np.maximum(variances - (1 - model**2) ** 2 / self.shared, 0)

    def _effects(self, model: np.ndarray) -> polychoric.Effects:
        square = np.ix_(self._items, self._items)
        return polychoric.effects(self._categories.thresholds, model[square], self.shared[square])

    def _polyserial_effects(self, model: np.ndarray) -> np.ndarray:
        """Rows by items by continuous variables."""
        pairs = zip(self._items, self._mixed, strict=False)
        effects = [each.effects(model[item, self._others]) for item, each in pairs]
        return np.moveaxis(np.array(effects), -1, 0)
