"""Tables in seeded random forms, as papers print them, and in other programs' files."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from jaxrot.cli.files.layout import Layout
from jaxrot.cli.files.read import Reader
from tests.support import assert_close

CORRELATIONS = np.array(
    [[1, 0.48, 0.42, 0.3], [0.48, 1, 0.56, -0.4], [0.42, 0.56, 1, 0.35], [0.3, -0.4, 0.35, 1]]
)
ANSWERS = pd.DataFrame(
    np.random.default_rng(0).integers(1, 6, (12, 4)), columns=["q1", "q2", "q3", "q4"]
)
SPSS_CORRELATIONS = (
    "Correlations\n\t\tE\tN\tA\tO\n"
    + "".join(
        f"{name}\tPearson Correlation\t{'**\t'.join(map(str, row))}\n"
        "\tSig. (2-tailed)\t<.001\t.002\t\t.010\n\tN\t200\t200\t200\t200\n"
        for name, row in zip("ENAO", CORRELATIONS, strict=True)
    )
    + "**. Correlation is significant at the 0.01 level (2-tailed).\n"
)


def read(path, content=None, kind="data", **layout):
    if content is not None:
        path.write_bytes(content.encode())
    return getattr(Reader(print, Layout(**layout)), kind)(path)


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


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("Item,F1,F2\nq1,.7,.3\nq2,.6,.2,reversed\nq3,.5,.4\n", ["q1", "q2", "q3"]),
        ("Item,F1,F2\n1,.7,.3\n2R,.6,.2\n3,.5,.4\n", ["1", "2R", "3"]),
        ("No.,Text,F1,F2\n7,Sad,.7,.3\n2,Low,.6,.2\n5,Ill,.5,.4\n", ["Sad", "Low", "Ill"]),
        ('v F1 F2\n"a ""b""" .7 .3\n"c \\"d\\"" .6 .2\ne .5 .4\n', ['a "b"', 'c "d"', "e"]),
        ("v\t\tF1\tF2\nlong name\t.7\t.3\nb\t\t.6\t.2\nc\t\t.5\t.4\n", ["long name", "b", "c"]),
        ("v,F1,F2\na,.7,.3\n,(.04),(.1)\nb,.6,.2\n,(.05),(.1)\nc,.5,.4\n", ["a", "b", "c"]),
        (
            "           v  F1  F2\n      1. Sad  .7  .3\n"
            "2. Irritable  .6  .2\n      3. Ill  .5  .4\n",
            ["1. Sad", "2. Irritable", "3. Ill"],
        ),
        (
            "v,F1,F2\na,.7** (.04),.3 (.1)*\nb,.6 (.05),.2 (.1)\nc,.5 (.04),.4 (.1)\n",
            ["a", "b", "c"],
        ),
    ],
)
def test_what_describes_the_variables_is_no_factor(content, labels, tmp_path):
    table = read(tmp_path / "table.txt", content, "loadings")
    assert (list(table.index), list(table)) == (labels, ["F1", "F2"])
    assert_close(table, [[0.7, 0.3], [0.6, 0.2], [0.5, 0.4]], 0)


def test_a_variable_may_share_its_name_with_a_column_of_wording(tmp_path):
    content = "v,Text,F1,F2\nText,reads,.7,.3\nTalk,says,.6,.2\nDraw,draws,.5,.4\n"
    assert list(read(tmp_path / "a.csv", content, "loadings").index) == ["Text", "Talk", "Draw"]


def test_a_matrix_file_is_not_taken_for_respondents(tmp_path):
    table = pd.DataFrame(CORRELATIONS, columns=list("abcd"))
    table.insert(0, "VARNAME_", list("abcd"))
    table.insert(0, "ROWTYPE_", "CORR")
    pyreadstat.write_sav(table, path := tmp_path / "a.sav")
    assert_close(read(path, None, "correlations"), CORRELATIONS, 0)
    with pytest.raises(ValueError, match="text in 'VARNAME_'"):
        read(path)


def test_options_about_labels_lose_no_factor(tmp_path):
    path, content = tmp_path / "a.csv", "scale,v,F1,F2\nA,a,.7,.3\nA,b,.6,.2\nB,c,.5,.4\n"
    table = read(path, content, "loadings", labels=True, drop=("scale",))
    assert (list(table.index), list(table)) == (list("abc"), ["F1", "F2"])
    assert list(read(path, content, "loadings", labels=True).index) == list("AAB")
    table = read(path, "F1,F2,remark\n.7,.3,\n.6,.2,odd\n.5,.4,\n", "loadings")
    assert (list(table.index), list(table)) == ([1, 2, 3], ["F1", "F2"])
    with pytest.raises(ValueError, match="--keep 'h2'"):
        read(path, content.replace("F", "h"), "loadings")


@pytest.mark.parametrize("kind", ["data", "matrix"])
def test_blanks_between_tabs_that_line_up_the_columns(kind, tmp_path):
    content = "name\t\ta\tb\tc\nMary Jane\t3\t1\t4\nTom\t\t2\t\t5\nAnn\t\t\t4\t1\nBo\t\t1\t1\t2\n"
    expected = [[3, 1, 4], [2, np.nan, 5], [np.nan, 4, 1], [1, 1, 2]]
    assert_close(read(tmp_path / "table.txt", content, kind), expected, 0)


def test_a_target_with_wording_and_marks_for_free_cells(tmp_path):
    target = read(tmp_path / "a.csv", "v,text,A,B\na,Sad,?,0\nb,Low,0,*\nc,Ill,,0\n", "matrix")
    assert_close(target, [[np.nan, 0], [0, np.nan], [np.nan, 0]], 0)


def test_a_wrapped_triangle_with_tests_keeps_its_last_variables(tmp_path):
    expected = MANY.assign(q5=MANY.q1 + MANY.q2, q6=MANY.q3 - MANY.q4).corr().round(4)
    lines = []
    for block in ["q1", "q2", "q3", "q4"], ["q5", "q6"]:
        lines += ["", "   |" + "".join(f"{name:>9}" for name in block), "---+" + "-" * 30]
        for count, (name, row) in enumerate(expected.loc[block[0] :, block].iterrows()):
            lines.append(f"{name} |" + "".join(f"{value:9.4f}" for value in row[: count + 1]))
            lines.append("   |" + "   0.0123" * min(count, len(block)))
    assert_close(read(tmp_path / "table.txt", "\n".join(lines), "correlations"), expected, 0)


def test_comments_and_repeated_headers_are_no_respondents(tmp_path):
    header, *rows = ROWS.split()
    lines = ["# Age, Sex, Class, 2024", header, *rows[:9], "# second class", *rows[9:20]]
    assert_close(
        table := read(tmp_path / "a.csv", "\n".join([*lines, header, *rows[20:]])), MANY, 0
    )
    assert list(table) == list(MANY)


def test_loadings_go_on_under_their_header(tmp_path):
    content = LOADINGS.replace("A,B,C", "1,2,3").replace("c,", "Table 2 (continued)\nv,1,2,3\nc,")
    assert list(read(tmp_path / "table.csv", content, "loadings").index) == list("abcde")


def test_a_survey_with_several_header_rows(tmp_path):
    rows = (
        ANSWERS.assign(start="2001-01-01 10:00", done=100, note="fine")
        .to_csv(index=False)
        .split("\n")
    )
    survey = "\n".join(
        [rows[0], "Why?,How?,Who?,When?,Start,Done,Note", "{},{},{},{},{},{},{}", *rows[1:]]
    )
    with pytest.raises(ValueError, match=r"'start', 'note'.*--columns"):
        read(tmp_path / "survey.csv", survey)
    for columns in ("q*", "q1:q4", "q1-q3, q4"):
        table = read(tmp_path / "survey.csv", columns=columns)
        assert (list(table), list(table.index)) == (list(ANSWERS), list(range(1, 13)))
        assert_close(table, ANSWERS, 0)


def test_a_word_can_be_declared_missing(tmp_path):
    content = ROWS + "refused,2,refused,1\n"
    with pytest.raises(ValueError, match=r"'refused' on line 42.*--na"):
        read(tmp_path / "table.csv", content)
    assert list(read(tmp_path / "table.csv", gaps=("refused",)).isna().sum()) == [1, 0, 1, 0]


def test_units_blank_rows_and_truth_values(tmp_path):
    path = tmp_path / "table.csv"
    assert read(path, "a,b\ncm,kg\n1.5,2\n3,1\n2,2\n").shape == (3, 2)
    assert read(path, "a,b\n-,-\n1.5,2\n3,1\n2,2\n").shape == (3, 2)
    assert list(read(path, "a,b\n,\n1,2\n3,1\n,\n,\n,\n").index) == [2, 3]
    assert_close(read(path, (ANSWERS > 2).to_csv(index=False)), ANSWERS > 2, 0)


MANY = pd.DataFrame(np.random.default_rng(1).integers(1, 6, (40, 4)), columns=list(ANSWERS))
ROWS = MANY.to_csv(index=False)
LOADINGS = "v,A,B,C\na,.7,.3,.1\nb,.6,.2,-.1\nc,.5,-.4,.2\nd,.4,.1,.5\ne,.2,.6,.3\n"


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("data", ROWS + ",".join(map(str, MANY.sum())), "totals.*--drop '41'"),
        ("data", ROWS + ",,,\n" + ",".join(map(str, MANY.mean().round(2))), "--drop '42'"),
        ("data", ROWS.replace("q1,q2,q3,q4", "1,2,5,9"), "--header"),
        ("data", MANY.to_csv() + "Sample size,40,,,", "'Sample size' looks like a note"),
        ("data", MANY.to_csv() + "\nWave,2", "'Wave' looks like a note"),
        ("data", "a;b\n1,25;2,5\n3,5;9.125\n", "'9.125' on line 3"),
        ("loadings", LOADINGS + "\nReliability,.8,.7,.7", "'Reliability' looks like a summary"),
        ("loadings", LOADINGS + "A,1,.2,.1\nB,.2,1,0\nC,.1,0,1", "--drop 'A' --drop 'B'"),
        ("correlations", " a b\na 1 .2\nb .2 1\nc .1 .3\n c d\na .1 .1\nb .3 0", "another table"),
        ("loadings", "PC1 PC2\n{0}RC1 RC2\n{0}".format("a .7 .3\nb .6 .2\nc .5 .4\n"), "another"),
        ("data", pd.concat([MANY, MANY.describe()]).to_csv(), "--drop 'std' --drop 'mean'"),
        ("data", MANY.to_csv() + "\n" + MANY.corr().to_csv(), "line 43 begins another table"),
        ("data", MANY.to_csv() + MANY.corr().to_csv(), "'q1' looks like a row of correlations"),
        ("data", MANY.to_string(max_cols=2), "abridged"),
        ("data", "# A tibble: 9 x 2\n a b\n1 2 3\n2 1 4\n# i 7 more rows", "abridged"),
        ("matrix", "v A B\na 0\nb 0 1\nc 1 0\n", "line 2 is short"),
        ("loadings", LOADINGS.replace(",C", ",A"), "two columns are called 'A'"),
        ("data", ROWS + "1,2,3\n1,2,3,4", "line 42 has 3 cells"),
        ("data", ROWS + "1,2,3,4,5\n1,2,3,4", "line 42 has 5 cells"),
        ("data", ROWS + "agree,agree,never,agree", "'agree' on line 42"),
        ("data", 'a,b,c\n1,2,"I said\n2,1,ok\n3,3,about 6"\n1,1,ok', "takes in rows"),
        ("loadings", LOADINGS + "% Varianz,.26,.13,.08", "'% Varianz' looks like a summary"),
        ("correlations", ",a,b,c\na,1\nb,.4,1\nc,(.3),.2,1", "no number for 'a' and 'c'"),
        (
            "loadings",
            "v,Key,A,B\na,1,.7,.3\nb,-1,.6,.2\nc,1,.5,.4\nd,1,.1,.6",
            "'Key' looks like a",
        ),
        ("data", "v\t\ta\tb\nw\t1\t2\nx\t3\t1\ny\t\t2\t1\nz\t\t\t3", "are some tabs repeated"),
        ("loadings", LOADINGS + "Alpha,.81,.77,.72", "'Alpha' looks like a summary"),
        ("loadings", LOADINGS.replace("A,B,C", "F1,F2,rit"), "'rit' looks like no factor"),
        ("loadings", LOADINGS + "f,.59a,,", "'.59a' on line 7"),
        ("loadings", LOADINGS + "Eigenwert,1.30,.66,.40", "sums of squares"),
        ("loadings", LOADINGS.replace(".7,", "712,"), "decimal point"),
        ("loadings", LOADINGS.replace("c,", "Second factor,,,\nc,"), "a heading"),
        ("loadings", LOADINGS + ",A,B,C\nA,1,.2,.1\n", "line 7 begins another table"),
        ("loadings", LOADINGS + "Factor Correlations\n" + LOADINGS, "another table"),
        ("loadings", LOADINGS.replace(",C", ",M"), "'M' looks like a summary"),
    ],
)
def test_what_does_not_belong_is_named(kind, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "table.csv", content, kind)


def test_rows_are_dropped_by_number_and_labelled_by_an_identifier(tmp_path):
    path = tmp_path / "table.csv"
    assert_close(read(path, ROWS + "9,9,9,9", drop=("41",)), MANY, 0)
    rows = "".join(f"day {n},{900 - n},{row}\n" for n, row in enumerate(ROWS.split()[1:]))
    table = read(path, "Start,Respondent ID,Please rate,,,\n,,q1,q2,q3,q4\n" + rows, columns="q*")
    assert_close(table, MANY, 0)
    assert table.index[1] == "899"
    MANY.set_axis(pd.MultiIndex.from_product([range(20), ["a", "b"]])).to_parquet(
        tmp_path / "a.parquet"
    )
    assert read(tmp_path / "a.parquet").index[1] == "0 b"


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


def test_other_programs_files_bring_their_own_codes(tmp_path):
    coded, expected = ANSWERS.astype(float), ANSWERS.astype(float)
    coded.iloc[2, 1], expected.iloc[2, 1] = 0, np.nan
    people = {"person": list("abcdefghijkl")}
    labels = {"variable_value_labels": {"q1": {1: "never", 5: "always"}}}
    pyreadstat.write_sav(
        coded.assign(**people), tmp_path / "a.sav", missing_ranges={"q2": [0]}, **labels
    )
    pyreadstat.write_dta(expected.assign(**people), tmp_path / "a.dta", **labels)
    pyreadstat.write_xport(expected.assign(**people), tmp_path / "a.xpt")
    expected.assign(**people).to_parquet(tmp_path / "a.parquet")
    for path in list(tmp_path.iterdir()):
        assert_close(table := read(path), expected, 0)
        assert list(table.index) == people["person"]
        assert list(read(path, columns="q3:q4")) == ["q3", "q4"]
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(ValueError, match="is not a whole"):
            read(path)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("XFD20000", " ", None),
        ("B3", "#DIV/0!", "'#DIV/0!' on line 3"),
        ("B3", "=A1*2", r"'=A1\*2' on line 3"),
    ],
)
def test_odd_cells_of_a_workbook(cell, value, message, tmp_path):
    ANSWERS.to_excel(path := tmp_path / "book.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active[cell] = value
    book.save(path)
    if message is None:
        assert_close(read(path), ANSWERS, 0)
    else:
        with pytest.raises(ValueError, match=message):
            read(path)


def test_a_truncated_sheet(tmp_path):
    ANSWERS.to_excel(tmp_path / "whole.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "whole.xlsx") as old,
        zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name)[: 700 if "sheet1" in name else None])
    with pytest.raises(ValueError, match="not a whole Excel file"):
        read(tmp_path / "cut.xlsx")
