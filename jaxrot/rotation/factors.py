"""What follows from loadings and factor correlations, for every kind of result."""

from typing import Any

import jax
import numpy as np

from jaxrot.annotations import Table
from jaxrot.labels import labelled, labelled_like, labels_of, unlabelled
from jaxrot.labels.view import unpacked
from jaxrot.rotation import report
from jaxrot.rotation.table import long_frame, paper_table


class Factors(report.Printed):
    """A base for results that have `loadings` and `phi`, as arrays or as DataFrames."""

    loadings: Table
    phi: Table

    @property
    def structure(self) -> Table:
        """The covariances of variables and factors, `loadings @ phi`."""
        return self._times(self.phi)

    def _times(self, covariance: Any) -> Any:
        if isinstance(self.loadings, jax.Array):
            return jax.numpy.matmul(self.loadings, covariance, precision="highest")
        return labelled_like(np.asarray(self.loadings) @ np.asarray(covariance), self.loadings)

    @property
    def communalities(self) -> Table:
        """The variance that the factors explain in each variable, diag(L phi L')."""
        return self._explained(axis=-1)

    @property
    def variance(self) -> Table:
        """The variance that each factor explains, diag(phi L'L); it sums to the total."""
        return self._explained(axis=-2)

    @property
    def complexity(self) -> Table:
        """About how many factors each variable loads on (Hofmann 1978)."""
        squares = abs(unlabelled(self.loadings, "the loadings")) ** 2
        with np.errstate(all="ignore"):
            shares = squares / squares.sum(-1, keepdims=True)
            return labelled(1 / (shares**2).sum(-1), labels_of(self.loadings).rows)

    def _explained(self, axis: int) -> Any:
        loadings, structure = (
            unlabelled(x, "the loadings") for x in (self.loadings, self.structure)
        )
        terms = (loadings * structure.conj()).real
        # NumPy adds rows one by one, which over a tall matrix costs single precision its digits.
        wide = isinstance(terms, np.ndarray)
        sums = terms.sum(axis, np.float64).astype(terms.dtype) if wide else terms.sum(axis)
        return labelled(sums, labels_of(self.loadings)[-1 - axis])

    def to_frame(self) -> Any:
        """A long DataFrame, with a row for each loading of each matrix."""
        return long_frame(self)

    def table(
        self, *, hide: float = 0.3, sort: bool = True, digits: int = 2, uncertainty: Any = None
    ) -> Any:
        """A DataFrame of text for a paper; pandas turns it into LaTeX or HTML.

        Args:
            hide: Leave loadings smaller than this blank.
            sort: Group the variables by the factor on which they load most.
            digits: Decimal places.
            uncertainty: Standard errors or a bootstrap, whose intervals to add.
        """
        return paper_table(self, hide, sort, digits, uncertainty and unpacked(uncertainty)[0])
