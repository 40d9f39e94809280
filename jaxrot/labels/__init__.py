"""Labels come off at the front door and go back on at the end. All between is plain arrays."""

from jaxrot.labels.adapter import Axis, Labels
from jaxrot.labels.tables import (
    as_frame,
    counting_axis,
    factor_axis,
    factor_names,
    is_labelled,
    labelled,
    labelled_like,
    labels_of,
    listed,
    matched,
    selected,
    unlabelled,
)

__all__ = [
    "Axis",
    "Labels",
    "as_frame",
    "counting_axis",
    "factor_axis",
    "factor_names",
    "is_labelled",
    "labelled",
    "labelled_like",
    "labels_of",
    "listed",
    "matched",
    "selected",
    "unlabelled",
]
