"""Tables that were pasted from a console, or lined up by hand."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.tables import read
from tests.support import assert_close


@pytest.mark.parametrize(
    "content",
    [
        "Matrix(a)\n\n     Component\n     1   2\n Likes tea  .71 .32\n"
        " Walks far  .58 -.44\n Swims  .55 -.47\na 2 components were extracted.\n",
        "  ROTATED LOADINGS (* significant at 5% level)\n     1    2\n   ____  ____\n"
        " V1  0.71*  0.32*\n V2  0.58*  -0.44\n V3  0.55*  -0.47*\n",
        "  ---------------\n  Item |  F1  F2\n  -----+---------\n"
        "  a | .71 .32\n  b | .58 -.44\n  c | .55 -.47\n  ---------------\n",
        "Uniquenesses:\n a b c\n.4 .5 .5\n\n"
        "Loadings:\n  F1 F2\na .71 .32\nb .58 -.44\nc .55 -.47\n\n   F1 F2\nSS loadings 1.1 .5\n"
        "Proportion Var .38 .17\n\nFactor Correlations:\n F1 F2\nF1 1 .2\nF2 .2 1\n",
        "GEOMIN ROTATED LOADINGS\n  1  2\nV1 .71 .32\nV2 .58 -.44\nV3 .55 -.47\n\n"
        "GEOMIN FACTOR CORRELATIONS (* significant at 5% level)\n  1  2\n1 1.000\n2 0.2* 1.000\n",
        "## Item Factor 1 Factor 2\n## Item 1 .71 .32\n## Item 2 .58 -.44\n## Item 3 .55 -.47\n",
        "Item  Low mood  Poor sleep\n1. I nap 3 times (R)  .71  .32\n2. I fret, often  .58  -.44\n"
        "3. Sad  .55  -.47\nNote. N = 200\n",
        "  item MR1 MR2 h2 u2\na 2 .71 .32 .6 .4\nb 3 .58 -.44 .5 .5\nc 1 .55 -.47 .5 .5\n",
        "scale,item,wording,F1,F2\nA,a,I nap,.71,.32\nA,b,I fret,.58,-.44\nB,c,Sad,.55,-.47\n",
        "v F1 F2\na .71 .32\nb .58 -.44  # reversed in 2020\nc .55 -.47\n",
        "F1,item,F2\n.71,a,.32\n.58,b,-.44\n.55,c,-.47\n",
        "a\t.71\t.32\nlong_b  .58\t-.44\nc\t.55\t-.47\n",
    ],
)
def test_pasted_loadings(content, tmp_path):
    expected = [[0.71, 0.32], [0.58, -0.44], [0.55, -0.47]]
    assert_close(read(tmp_path / "table.txt", content, "loadings"), expected, 0)


@pytest.mark.parametrize("seed", range(8))
def test_a_print_that_wraps_reads_as_one_table(seed, tmp_path):
    generator = np.random.default_rng(seed)
    names = [f"x{column}" for column in range(generator.integers(5, 12))]
    data = pd.DataFrame(generator.normal(size=(30, len(names))), columns=names).round(3)
    loadings = (data / 5).round(3).rename("item {}".format)
    for kind, table in ("data", data), ("correlations", data.corr()), ("loadings", loadings):
        content = table.to_string(line_width=int(generator.integers(25, 38)), show_dimensions=True)
        found = read(tmp_path / "table.txt", content, kind)
        assert list(found) == names
        assert_close(found, table)


def test_alignment_tells_names_of_several_words_and_blank_cells(tmp_path):
    names, cars = ["Life Exp", "Item 2", "gear"], ["Fiat 128", "Mazda RX4", "Merc 240 D", "Duster"]
    table = pd.DataFrame(
        [[7.5, 1, 2], [6.1, np.nan, 3], [np.nan, 2, 3], [5, 4, np.nan]], cars, names
    )
    for kind, width in ("data", 80), ("data", 30), ("matrix", 80):
        content = table.to_string(na_rep="", line_width=width)
        found = read(tmp_path / "table.txt", content, kind)
        pd.testing.assert_frame_equal(
            found, table, check_names=False, check_dtype=False, check_index_type=False
        )


@pytest.mark.parametrize("seed", range(30))
def test_columns_that_are_lined_up(seed, tmp_path):
    generator = np.random.default_rng(seed)
    values = generator.integers(1, generator.choice([6, 200]), (12, 4)).astype(float)
    values[generator.integers(1, 12, 5), generator.integers(0, 4, 5)] = np.nan
    names = [generator.choice(["", "I feel "]) + name for name in ("sad", "tense", "low", "ill")]
    labels = [generator.choice(["case", "Sleep under "]) + str(row) for row in range(12)]
    rows = [
        [label, *(f"{x:g}".replace("nan", "") for x in row)]
        for label, row in zip(labels, values, strict=True)
    ]
    rows.insert(0, [generator.choice(["", "name"]), *names])
    widths, side = (
        [max(map(len, column)) for column in zip(*rows, strict=True)],
        generator.choice(["<", ">"]),
    )
    lines = [
        "  ".join(f"{x:{side if place else '<'}{widths[place]}}" for place, x in enumerate(row))
        for row in rows
    ]
    found = read(tmp_path / "table.txt", "\n".join(["Table 2", *lines, "Note. N = 12"]))
    assert (list(found.index), list(found)) == (labels, names)
    assert_close(found, values, 0)


@pytest.mark.parametrize("kind", ["data", "matrix"])
def test_blanks_between_tabs_that_line_up_the_columns(kind, tmp_path):
    content = "name\t\ta\tb\tc\nMary Jane\t3\t1\t4\nTom\t\t2\t\t5\nAnn\t\t\t4\t1\nBo\t\t1\t1\t2\n"
    expected = [[3, 1, 4], [2, np.nan, 5], [np.nan, 4, 1], [1, 1, 2]]
    assert_close(read(tmp_path / "table.txt", content, kind), expected, 0)
