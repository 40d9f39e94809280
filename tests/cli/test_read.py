"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from jaxrot.cli.files.layout import Layout
from jaxrot.cli.files.read import Reader
from tests.support import assert_close

VALUES = np.array([[0.83, -0.45], [0.5, 0.25], [0.125, 0.7]])
CLEAN = "item,F1,F2\nsize,0.83,-0.45\ngröße,0.5,0.25\narm span,0.125,0.7\n"
LABELS = ["size", "größe", "arm span"]


def read(tmp_path, content, kind="loadings", encoding=None, **layout):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return getattr(Reader(print, Layout(**layout), encoding), kind)(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace("0.", ","),
        CLEAN.replace("0.", ".").replace("-", "\N{MINUS SIGN}"),
        "Table 3: loadings,,\n,,\n"
        + CLEAN.replace("\ngr", "\n\ngr")
        + ",,\nExtraction method: ML.,,\n",
        CLEAN.replace("\n", ",,\n"),
        "Component Matrix\t\t\n\tComponent\t\n\t1\t2\n"
        "size\t,830\t-,450\ngröße\t,500\t,250\narm span\t,125\t,700\n",
        '"","F1","F2"\n"size",0.83,-0.45\n"größe",0.5,0.25\n"arm span",0.125,0.7\n',
        '"F1" "F2"\n"size" 0.83 -0.45\n"größe" 0.5 0.25\n"arm span" 0.125 0.7\n',
        'item,F1,F2\nsize,"0,83","-0,45"\ngröße,"0,5","0,25"\narm span,"0,125","0,7"\n',
        CLEAN.partition("\n")[2],
        CLEAN.replace("0.", " .").replace("-", "\N{EN DASH}"),
        CLEAN.replace("\ng", "\n# as revised in 2020\ng") + "# end\n",
        "```\n" + CLEAN.replace("F2\n", "F2\n,-,-\n") + "```\n",
        CLEAN + "Eigenvalue,1.0,0.8\n% of variance,32%,25%\n",
        "v,F1,F2,Uniqueness\nsize,.83,-.45,.1\ngröße,.5,.25,.7\narm span,.125,.7,.5\n",
        CLEAN.replace(",", " | ").replace("F2\n", "F2\n---|---:|---:\n"),
        "\\begin{tabular}{lrr}\n"
        + CLEAN.replace(",", " & ").replace("\n", " \\\\ \\hline\n")
        + "\\end{tabular}\n",
    ],
)
def test_labelled_variants(tmp_path, content):
    table = read(tmp_path, content)
    assert list(table.index) == LABELS
    assert_close(table, VALUES, 0)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.savetxt(path, VALUES),
        lambda path: np.savetxt(path, VALUES, delimiter=",", header="F1,F2"),
        lambda path: pd.DataFrame(VALUES).to_csv(path),
        lambda path: pd.DataFrame(VALUES, [1, 2, 3], ["V1", "V2"]).to_csv(path, index_label=False),
        lambda path: pd.DataFrame(VALUES, [7, 3, 9], ["a", "b"]).to_csv(path, index_label="ID"),
        lambda path: pd.DataFrame(VALUES).to_csv(
            path, sep=" ", decimal=",", header=False, index=False
        ),
        lambda path: path.write_text(str(pd.DataFrame(VALUES, list("abc")))),
        lambda path: path.write_text(str(VALUES)),
        lambda path: path.write_text(
            "L =\n\n  Column 1\n\n  .83\n  .5\n  .125\n\n  Column 2\n\n  -.45\n  .25\n  .7\n\n>> "
        ),
        lambda path: path.write_text("Table 3\nF1 F2\n.83 -.45\n.5 .25\n.125 .7\n"),
    ],
)
def test_unlabelled_variants(tmp_path, save):
    save(tmp_path / "table.txt")
    assert_close(Reader(print).loadings(tmp_path / "table.txt"), VALUES, 0)


def test_excel_and_complex_and_other_encodings(tmp_path, capsys):
    pd.DataFrame(VALUES, LABELS).to_excel(tmp_path / "book.xlsx", startrow=2, startcol=1)
    assert_close(Reader(print).loadings(tmp_path / "book.xlsx"), VALUES, 0)
    assert "3 rows (size, größe, arm span) by 2 columns" in capsys.readouterr().out
    np.savetxt(tmp_path / "complex.txt", VALUES * (1 - 2j))
    assert_close(Reader(print).loadings(tmp_path / "complex.txt"), VALUES * (1 - 2j), 0)
    assert list(read(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252").index) == LABELS


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        ("1,0.83,-0.45\n2,0.5,0.25\n3,0.125,0.7\n", "--labels", {"labels": True}),
        ("0,1\n0.83,-0.45\n0.5,0.25\n0.125,0.7\n", "--header", {"header": True}),
        (
            "v,Agency,Warmth,h2\na,.83,-.45,.9\nb,.5,.25,.3\nc,.125,.7,.5\n",
            "--drop 'h2'",
            {"drop": ("h2",)},
        ),
        (CLEAN + "Total,1.0,0.8\n", "--drop 'Total'", {"drop": ("Total",)}),
        (CLEAN.replace("\ng", "\n#old,.1,.2\ng"), "a comment", {"drop": ("#old",)}),
        (CLEAN.replace(",", ";").replace("0.5", "0,5"), "--decimal", None),
        (
            ",item,F1,F2\n1,4,.83,-.45\n2,7,.5,.25\n3,9,.125,.7\n",
            "--drop 'item'",
            {"drop": ("item",)},
        ),
        ("F1 F2\na .8\nb    .7\nc .6\n", "suppressed", None),
        (CLEAN.replace("0.25", ""), "line 3.*not zeros", None),
        (CLEAN.replace("0.25", "NA"), "line 3.*not zeros", None),
        (CLEAN.replace("0.25", "0.2S"), "'0.2S' on line 3", None),
        (CLEAN.replace("-0.45", "(0.45)"), "line 2", None),
        ("0.83,-0.4S\n0.5,0.25\n0.125,0.7\n", "line 1", None),
        (CLEAN + CLEAN, "line 5", None),
        ("0,83\n0,5\n0,125\n", "commas may mark decimals", None),
        (CLEAN.encode("cp1252"), "--encoding", None),
        ("0\n0.83\n0.5\n0.125\n", "--no-header", None),
        (CLEAN.replace("0.25", "0_25"), "'0_25' on line 3", None),
        ("", "no numbers", None),
    ],
)
def test_doubt_is_an_error_and_its_option_settles_it(tmp_path, content, message, remedy):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)
    if remedy:
        assert_close(read(tmp_path, content, **remedy), VALUES, 0)


@pytest.mark.parametrize(
    "content",
    [
        ",a,b,c\na,1,,\nb,.5,1,\nc,.3,.2,1\n",
        "a b c\na 1\nb .5 1\nc .3 .2 1\n",
        "1\n.5 1\n.3 .2 1\n",
        "1;0,5;0,3\n;1;0,2\n;;1\n",
    ],
)
def test_triangular_correlations(tmp_path, content):
    assert_close(
        read(tmp_path, content, "correlations"), [[1, 0.5, 0.3], [0.5, 1, 0.2], [0.3, 0.2, 1]], 0
    )


def test_data_keeps_missing_values_and_loses_identifiers(tmp_path):
    rows = "".join(f"{number},{number % 3},{number % 4}\n" for number in range(20, 5, -1))
    table = read(tmp_path, "id,a,b\n" + rows + "5,NA,2\n", "data")
    assert (table.shape, table.isna().sum().sum(), table.index[0]) == ((16, 2), 1, "20")
    with pytest.raises(ValueError, match="--drop 'subject'"):
        read(tmp_path, "a,subject\n1,11\n1,12\n2,13\n", "data")


LIKERT = "".join(f"{n % 3 + 1},{n % 4 + 1},{n % 5 + 1}\n" for n in range(12))
NUMBERED = "".join(f"r{n},{n},{line}\n" for n, line in enumerate(LIKERT.split(), 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("q1,q2,\n" + LIKERT, "one name too few"),
        (",X,q1,q2,q3\n" + NUMBERED, "'X' looks like an identifier"),
        (
            "name,X,q1,q2,q3\n" + NUMBERED.replace(",1,", ",9,", 1) + "Mean,1,2,2,3\n",
            "'Mean' looks like a summary",
        ),
        ("0,0.25,0.5,0.75\n" + "3.1,2.2,4.5,1.1\n" * 5, "--header"),
        ("a b c\n1 2 3\n1 3\n2 1 1\n", "line 3 is short"),
    ],
)
def test_doubtful_data_is_an_error(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, "data")


def test_awkward_data_is_read_whole(tmp_path):
    assert read(tmp_path, ",X,q1,q2,q3\n" + NUMBERED, "data", keep=("X",)).shape == (12, 4)
    assert read(tmp_path, ",4,2\n" + LIKERT, "data").shape == (13, 3)
    commented = "q1,q2,q3,comment\n1,2,3,too long\n" + LIKERT
    assert read(tmp_path, commented, "data", drop=("comment",)).shape == (13, 3)
    assert list(read(tmp_path, "a,b\n1,2\n,\n1,3\n2,2\n", "data").index) == [1, 3, 4]


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("Loadings,\n0,1\n.5,.25\n", {"skip": 1, "header": False}),
        ("0,1\n.5,.25\n", {"header": False}),
        ("9,9\n7,8\n0,1\n.5,.25\n", {"skip": 1, "header": True}),
        ("Loadings\nA,B\n0,1\n.5,.25\n", {"header": True}),
        ("A,B\n0,1\n.5,.25\n", {}),
    ],
)
def test_a_first_row_that_happens_to_count_is_kept(tmp_path, content, layout):
    assert_close(read(tmp_path, content, "data", **layout), [[0, 1], [0.5, 0.25]], 0)


def test_whole_numbers_are_not_taken_for_names(tmp_path):
    target = read(tmp_path, "v A B\nx NA 0\ny NA 1\nz 0 NA\n", "matrix")
    assert_close(target, [[np.nan, 0], [np.nan, 1], [0, np.nan]], 0)
    assert read(tmp_path, "sex a b\nmale 1 2\nmale 2 1\nfemale 3 1\n", "data").shape == (3, 2)
    assert read(tmp_path, "1,2,3\n" + LIKERT * 3, "data").shape == (37, 3)
    assert read(tmp_path, "1,2,3\n" + LIKERT, "data", header=True).shape == (12, 3)
    assert read(tmp_path, "v,A,B\nx,,\ny,0,1\nz,1,0\n", "matrix").shape == (3, 2)


def test_no_character_of_a_label_shifts_the_cells(tmp_path):
    table = read(tmp_path, CLEAN.replace("size", "si\0ze\xff"))
    assert_close(table, VALUES, 0)
    assert table.index.name == "item"


def test_no_pickle_is_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="file of numbers"):
        Reader(print).loadings(tmp_path / "objects.npy")
