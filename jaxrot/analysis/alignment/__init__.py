"""Compare solutions, and make their columns mean the same."""

from jaxrot.analysis.alignment.draws import Alignment, align
from jaxrot.analysis.alignment.similarity import congruence

__all__ = ["Alignment", "align", "congruence"]
