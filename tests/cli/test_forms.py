"""Tables in seeded random forms give the same numbers back."""

import numpy as np
import pytest

from tests.cli.tables import CORRELATIONS, read
from tests.support import assert_close


def written(generator, values, labels, header, blank=""):
    """In one of the forms that a spreadsheet, a script or a typist gives."""
    delimiter = str(generator.choice([",", ";", "\t", "   "][: 3 + bool(blank)]))
    mark = generator.choice([".", ","]) if delimiter in ";\t" else "."
    zero, quote = generator.choice(["0.", "."]), generator.choice(["", '"'])

    def number(value):
        text = f"{value:g}".replace("0.", zero, int(abs(value) < 1)).replace(".", mark)
        return blank if np.isnan(value) else text

    rows = [[number(each) for each in row] for row in values]
    rows = (
        [[quote + name + quote, *row] for name, row in zip(labels, rows, strict=True)]
        if labels
        else rows
    )
    if header:
        rows.insert(0, ["item"] * bool(labels) + [quote + name + quote for name in header])
    padding = delimiter * int(generator.integers(3)) * (delimiter != "   ")
    lines = [delimiter.join(row) + padding for row in rows]
    lines = (
        ["Results", ""] * int(generator.integers(2)) * bool(header)
        + lines
        + [padding] * int(generator.integers(3))
    )
    return "\ufeff" * int(generator.integers(2)) + generator.choice(["\n", "\r\n"]).join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_any_ordinary_form_gives_the_same_numbers(seed, tmp_path):
    generator, path = np.random.default_rng(seed), tmp_path / "table.txt"
    rows, columns = generator.integers(6, 15), generator.integers(3, 6)
    labels = ["arm " * (row % 3) + f"span{row}" for row in range(rows)] * int(generator.integers(2))
    header = [f"v{column}" for column in range(columns)] * int(generator.integers(2))
    values = generator.uniform(-0.9, 0.9, (rows, columns)).round(3)
    assert_close(
        read(path, written(generator, values, labels, header, "NA"), "loadings"), values, 0
    )
    values[generator.integers(1, rows), generator.integers(1, columns)] = np.nan
    assert_close(read(path, written(generator, values, labels, header, "NA")), values, 0)

    names, shown = list("abcd"), np.tri(4, k=-int(generator.integers(2)), dtype=bool)
    triangle = np.where(shown.T if int(generator.integers(2)) else shown, CORRELATIONS, np.nan)
    assert_close(
        read(path, written(generator, triangle, names, names), "correlations"), CORRELATIONS, 0
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_long_table_reads_as_a_short_one(seed, tmp_path):
    generator, path = np.random.default_rng(seed), tmp_path / "table.txt"
    values = generator.uniform(-0.9, 0.9, (3000, 9)).round(3)
    values[generator.integers(1, 3000, 20), generator.integers(0, 8, 20)] = np.nan
    labels = [f"case{row}" for row in range(3000)] * (seed % 2)
    content = written(generator, values, labels, [f"v{n}" for n in range(9)], "NA").rstrip()
    for ending in ("\n", "\nSource: our survey\n"):
        assert_close(table := read(path, content + ending), values, 0)
        assert list(table.index) == (labels or list(range(1, 3001)))
    with pytest.raises(ValueError, match=r"NO.* on line"):
        read(path, "NO".join(content.rsplit("NA", 1)))
