"""Let pandas read the body of a long data file, which is ten times as quick as cell by cell."""

import io

import numpy as np
import pandas as pd

from jaxrot.cli.files.grid import widths
from jaxrot.cli.files.numbers import to_numbers
from jaxrot.cli.files.rows import could_label


def in_bulk(
    lines: list[str], delimiter: str, top: pd.DataFrame, text: np.ndarray, decimal: str | None
) -> pd.DataFrame:
    """All rows like those of the `top`, whose `text` columns stay so; or an error."""
    cells, lines = top.loc[:, ~text], lines[top.index[0] - 1 :]
    to_numbers(cells, decimal)  # which refuses a comma that may mark thousands
    decimal = decimal or ("," if "," in "".join(cells.to_numpy().ravel()) else ".")
    worded = {*top.columns[text], *top.columns[: int(could_label(top.iloc[:, 0]))]}
    width, *others = widths(lines, delimiter)
    if others or delimiter == " " and width != top.shape[1]:
        raise ValueError("an irregular table")
    plain = [each for each in range(width) if each not in worded]
    body = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()), sep=delimiter.replace(" ", r"\s+"), header=None,
        dtype=dict.fromkeys(plain, float) | dict.fromkeys(worded, object), decimal=decimal,
        na_values=dict.fromkeys(plain, ("", ".", "NA", "NaN")), keep_default_na=False,
        skipinitialspace=True,
    )  # fmt: skip
    filled = body.select_dtypes(float).notna()
    if filled.any(axis=1).sum() < len(lines) or not filled.columns[filled.any()].isin(top).all():
        raise ValueError("an irregular table")
    body[[*worded]] = body[[*worded]].map(str.strip)
    return body.reindex(columns=top.columns).set_axis(body.index + top.index[0])
