"""Correlations as papers and programs print them."""

import numpy as np
import pytest

from tests.cli.tables import CORRELATIONS, MANY, read
from tests.support import assert_close

SPSS_CORRELATIONS = (
    "Correlations\n\t\tE\tN\tA\tO\n"
    + "".join(
        f"{name}\tPearson Correlation\t{'**\t'.join(map(str, row))}\n"
        "\tSig. (2-tailed)\t<.001\t.002\t\t.010\n\tN\t200\t200\t200\t200\n"
        for name, row in zip("ENAO", CORRELATIONS, strict=True)
    )
    + "**. Correlation is significant at the 0.01 level (2-tailed).\n"
)


@pytest.mark.parametrize(
    "content",
    [
        ",a,b,c\nb,.48\nc,.42,.56\nd,.30,-.40,.35\n",
        ",b,c,d\na,.48,.42,.30\nb,,.56,-.40\nc,,,.35\n",
        "Variable,1,2,3,4\n1. a,—\n2. b,.48**,—\n3. c,.42**,.56**,—\n4. d,.30*,-.40†,.35*,—\n",
        "Variable,1,2,3\n1. a\n2. b,.48\n3. c,.42,.56\n4. d,.30,-.40,.35\nNote. N = 200.\n",
        "1.00 0.48 0.42  0.30\n     1.00 0.56 -0.40\n          1.00  0.35\n                1.00\n",
        ",M,SD,a,b,c\na,3.1,.8\nb,2.9,.7,.48\nc,3.3,.9,.42,.56\nd,3.0,1.1,.30,-.40,.35\n",
        ",1.,2.,3.\n1. a,1\n2. b,.48 **,1\n3. c,.42 **,.56 *,1\n4. d,.30,-.40,.35\n",
        "Variable M SD 1 2 3 4\n1. a 3.1 .8 — .48 .42 .30\n2. b 2.9 .7 — .56 -.40\n"
        "3. c 3.3 .9 — .35\n4. d 3.0 1.1 —\n",
        'v,n,M,SD,1,2,3\na,90,3.1,.8\nb,90,2.9,.7,.48\n,,,,"[.3, .6]"\nc,90,3.3,.9,.42,.56\n'
        ',,,,"[.2, .6]","[.4, .7]"\nd,90,3.0,1.1,.30,-.40,.35\n',
        "1D+00 4.8D-01 1D+00 4.2D-01 5.6D-01\n1D+00 3D-01 -4D-01 3.5D-01 1D+00\n",
        "1 .48 1 .42\n.56 1 .30 -.40\n.35 1\n",
        "    a   b\na 1\nb .48 1\nc .42 .56\nd .30 -.40\n\nCorrelations\n c d\nc 1\nd .35 1\n",
        "    a   b\na 1\nb .48 1\nc .42 .56\nd .30 -.40\n c d\na\nb\nc 1\nd .35 1\n",
        " a b c d\na 1.0\nb .48 1.0\n <.0001\nc .42 .56 1.0\n .01 .02\nd .30 -.40 .35 1.0\n"
        " .03 <.0001 .02\n",
        "\t\ta\tb\tc\td\na\tr\t—\n\tp\t—\nb\tr\t.48\t—\n\tp\t< .001\t—\nc\tr\t.42\t.56\t—\n"
        "\tp\t.02\t.01\t—\nd\tr\t.30\t-.40\t.35\t—\n\tp\t.04\t.02\t.03\t—\n",
        ",a,b,c,d\na,(.81)\nb,.48,(.79)\nc,.42,.56,(.90)\nd,.30,-.40,.35,(.85)\n",
        "v M SD 1 2 3\na 3.1 .8 (.81)\nb 2.9 .7 .48 (.79)\nc 3.3 .9 .42 .56 (.90)\n"
        "d 3.0 1.1 .30 -.40 .35\n",
        "_TYPE_,_NAME_,a,b,c,d\nMEAN,,3,2,3,4\nSTD,,1.1,.9,1,1\nN,,90,90,90,90\nCORR,a,1\n"
        "CORR,b,.48,1\nCORR,c,.42,.56,1\nCORR,d,.30,-.40,.35,1\n",
        "v,,a,b,c,d\na,n,—\n,r,—\nb,n,90,—\n,r,.48,—\nc,n,90,90,—\n,r,.42,.56,—\n"
        "d,n,90,90,90,—\n,r,.30,-.40,.35,—\n",
        "Item,1,2,3,4\na,1\nb,.48,1\nc,.42,.56,1\nd,.30,-.40,.35,1\n",
        "v  1     2     3    4  M    SD\na  —                   3.1  .8\n"
        "b  .48*  —             2.9  .7\n"
        "c  .42   .56   —       3.3  .9\nd  .30   -.40  .35  —  3.0  .6\n",
        SPSS_CORRELATIONS,
        SPSS_CORRELATIONS.replace("Sig. (2-tailed", "Signifikanz (2-seitig").replace("Pea", "Kea"),
        "Correlation Matrix\n\t\ta\tb\tc\td\nCorrelation\ta\t1\n\tb\t.48\t1\n\tc\t.42\t.56\t1\n"
        "\td\t.30\t-.40\t.35\t1\nSig. (1-tailed)\ta\n\tb\t.000\n\tc\t.001\t.000\n",
    ],
)
def test_published_correlations(content, tmp_path):
    assert_close(read(tmp_path / "table.txt", content, "correlations"), CORRELATIONS, 0)


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (".48\n.42 .56\n.30 -.40 .35\n", "--diagonal", {"diagonal": "absent"}),
        (
            ",a,b,c,d\na,.81\nb,.48,.79\nc,.42,.56,.90\nd,.30,-.40,.35,.85\n",
            "reliabilities",
            {"diagonal": "reliabilities"},
        ),
        (
            ",M,a,b,c\na,3.1\nb,2.9,.48\nc,3.3,.42,.56\nd,3.0,.30,-.40,.35\n",
            "--drop 'M'",
            {"drop": ("M",)},
        ),
    ],
)
def test_doubtful_correlations(content, message, remedy, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "table.txt", content, "correlations")
    assert_close(read(tmp_path / "table.txt", None, "correlations", **remedy), CORRELATIONS, 0)


@pytest.mark.parametrize("size", range(4, 9))
def test_a_bare_triangle_is_no_wrapped_print_though_its_numbers_recur(size, tmp_path):
    for first in range(1, size - 1):
        loadings = np.linspace(0.8, 0.4, size)
        loadings[-1] = loadings[first]
        expected = np.where(np.eye(size), 1, np.outer(loadings, loadings).round(2))
        lines = [" ".join(f"{x:.2f}" for x in row[: n + 1]) for n, row in enumerate(expected)]
        for header in "", " ".join("abcdefgh"[:size]):
            content = "\n".join([header, *lines])
            assert_close(read(tmp_path / "table.txt", content, "correlations"), expected, 0)


def test_a_wrapped_triangle_with_tests_keeps_its_last_variables(tmp_path):
    expected = MANY.assign(q5=MANY.q1 + MANY.q2, q6=MANY.q3 - MANY.q4).corr().round(4)
    lines = []
    for block in ["q1", "q2", "q3", "q4"], ["q5", "q6"]:
        lines += ["", "   |" + "".join(f"{name:>9}" for name in block), "---+" + "-" * 30]
        for count, (name, row) in enumerate(expected.loc[block[0] :, block].iterrows()):
            lines.append(f"{name} |" + "".join(f"{value:9.4f}" for value in row[: count + 1]))
            lines.append("   |" + "   0.0123" * min(count, len(block)))
    assert_close(read(tmp_path / "table.txt", "\n".join(lines), "correlations"), expected, 0)
