"""Labels come off at the front door and go back on at the end. All between is plain arrays."""

from jaxrot.labels.adapter import Axis, Labels
from jaxrot.labels.foreign import is_xarray
from jaxrot.labels.tables import (
    any_axis,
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
    named_axis,
    selected,
    unlabelled,
    worded,
    words_of,
)

__all__ = [
    "Axis",
    "Labels",
    "any_axis",
    "as_frame",
    "counting_axis",
    "factor_axis",
    "factor_names",
    "is_labelled",
    "is_xarray",
    "labelled",
    "labelled_like",
    "labels_of",
    "listed",
    "matched",
    "named_axis",
    "selected",
    "unlabelled",
    "worded",
    "words_of",
]
