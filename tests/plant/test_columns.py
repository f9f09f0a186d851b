import pytest

from hilbench import InputError
from hilbench.plant import columns
from hilbench.plant.columns import read_columns


def read(tmp_path, content, **options):
    path = tmp_path / "in.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_columns(path, ["a"], **options)


@pytest.mark.parametrize(
    "text",
    [
        "t_s,a\n0,0.5\n1.25,-2\n",
        "\ufefft_s,a\r\n0,0.5\r\n1.25,-2",
        "t_s,a\r0,0.5\r1.25,-2\r",
        "t_s;a\n0;0,5\n1,25;-2\n",
        "sep=;\nt_s;a\n0;0.5\n1.25;-2\n",
        "t_s\ta\n0\t0,5\n1,25\t-2\n",
        "t_s   a\n0     0.5\n1.25  -2\n",
        '"t_s","a"\n"0","0,5"\n"1,25","-2"\n',
        " A , T_S \n 50% , 0\n\N{MINUS SIGN}2.0E+00, 1.25\n",
        "Run 4: t_s and a,,\n,,\nt_s,a,\n0,0.5,\n,,\n\n1.25,-2,\n,,\n",
        "# t_s is the time\n# t_s,a\n0,0.5\n# halfway\n1.25,-2\n",
        'note,t_s,a\n#1,0,0.5\n"two\nlines",1.25,-2\n',
        "t [s],A\ns,rad\n0,0.5\n1.25,-2\n",
        ",t_s,a\n7,0,0.5\n8,1.25,-2\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    values = read(tmp_path, text).values
    assert (values["t_s"].tolist(), values["a"].tolist()) == ([0, 1.25], [0.5, -2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t_s,a\n0,1\n\n2,1\n1,1\n", "row 5: t_s = 1: time runs backwards"),
        ("t_s,a\n0,1\n1,\n", "row 3: a is empty"),
        ("t_s,a\n0,1\n1\n", "row 3: a is empty"),
        ("t_s,a\n0,NaN\n", "row 2: a = 'NaN'"),
        ("t_s,a\n0,1e999\n", "row 2: a = '1e999'"),
        ("t_s,a\n0,1\n#REF!,1\n", "row 3: t_s = '#REF!'"),
        ("t_s,a\n0,0,5\n", "row 2: 3 cells under a header of 2"),
        ("t_s;a\n0;1,250\n", "row 2: a = '1,250': the comma could mark decimals or thousands"),
        ("t_s;a\n0,5;1.250\n", "could mark decimals or thousands"),
        ('t_s,a,b\n0,1,"x\n1,1,y\n', "row 2: .*quotes"),
        ("t_s,a,A\n0,1,2\n", "a stands twice"),
        ("time,a\n0,1\n", "no header with the column t_s"),
        ("", "no header"),
        ("t_s,a\n", "no rows"),
        ("t_s,a\n0,1\n".encode("utf-16"), "save it as CSV UTF-8"),
        pytest.param("t_s,a\n" + "0" * 2**21, "past the limits", id="long"),
    ],
)
def test_a_faulty_file_is_named_with_its_row(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"in\.csv: .*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("cell", ["1,200.5", "1.200,5", "1\N{NO-BREAK SPACE}200,5", "1'200.5"])
def test_thousands_are_read_where_a_decimal_mark_settles_them(tmp_path, cell):
    assert read(tmp_path, f"t_s;a\n0;{cell}\n").values["a"].tolist() == [1200.5]


def test_columns_that_are_not_read_may_hold_anything(tmp_path):
    read_in = read(tmp_path, "t_s,Note,v\n0,n/a,3\n1,,\n", first_only=["v"])
    assert read_in.ignored == ["Note"] and read_in.values["v"].tolist() == [3]


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="limits of 10 rows"):
        read(tmp_path, "t_s\n" + "0\n" * 20)
