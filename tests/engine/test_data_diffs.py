import io
from contextlib import closing

import pandas as pd
import pytest

from jupyter_rewind.api.requests import DiffRequest, RestoreRequest
from jupyter_rewind.diagnostics.data import DataCode, DiffFilterCode
from jupyter_rewind.engine.data_files import read_parquet_table
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.kernel.data_diff import TableTooLargeError
from tests.support import notebooks
from tests.support.diagnostics import raises_code
from tests.support.frames import DROPPED_ROW_COUNT, clean_rides, create_rides


@pytest.fixture
def engine(root):
    with closing(Engine.open(root, watch=False)) as opened:
        yield opened


@pytest.fixture
def diff_file(root, engine):
    def write_and_diff(name, old, new):
        (root / name).write_bytes(old)
        seq = engine.begin_turn("agent", "Edit").seq
        (root / name).write_bytes(new)
        engine.end_turn("agent")
        (change,) = engine.run(DiffRequest(seq, detail=True)).changes
        return change

    return write_and_diff


@pytest.mark.parametrize(
    ("name", "serialize"),
    [
        ("a.csv", lambda f: f.to_csv(index=False).encode()),
        ("a.csv", lambda f: f.to_csv().encode()),
        ("a.csv", lambda f: f.to_csv(index=False, header=False, quoting=1).encode()[:-1]),
        ("a.tsv", lambda f: f.to_csv(index=False, sep="\t", na_rep="NA").encode()),
        (
            "A.CSV",
            lambda f: f.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(
                "utf-8-sig"
            ),
        ),
        ("a.csv", lambda f: f.replace("Lima", "São, Paulo\n").to_csv(index=False).encode("cp1252")),
        ("a.csv", lambda f: f" \nsep=,\n{f.to_csv(index=False).replace(',', ', ')} \n".encode()),
        ("a.parquet", lambda f: f.to_parquet()),
    ],
)
def test_filled_nulls_and_dropped_rows_of_a_file(diff_file, name, serialize):
    rides = create_rides(2000)
    cleaned, filled_count = clean_rides(rides)
    data = diff_file(name, serialize(rides), serialize(cleaned)).data
    assert (data.rows_added, data.rows_removed) == (0, DROPPED_ROW_COUNT)
    assert [(c.old_type == c.new_type, c.changed, c.filled) for c in data.columns] == [
        (True, 0, filled_count)
    ]


def test_a_renumbered_index_column_does_not_misalign_rows(diff_file):
    rides = create_rides(2000)
    cleaned, filled_count = clean_rides(rides)
    old, new = (frame.reset_index(drop=True).to_csv().encode() for frame in (rides, cleaned))
    data = diff_file("a.csv", old, new).data
    assert (data.rows_added, data.rows_removed) == (0, DROPPED_ROW_COUNT)
    assert {c.name: c.filled for c in data.columns} == {"(unnamed)": 0, "tip": filled_count}


def test_only_values_count_in_a_csv_file(diff_file):
    old = b"country,zip,count\nNA,007,1\nNO,123,2\n"
    data = diff_file("a.csv", old, b'"country";"zip";"count"\r\n;7;1,0\r\nNO;123;2,0\r\n').data
    assert [(c.name, c.new_type, c.changed, c.nulled) for c in data.columns] == [
        ("country", "text", 0, 1),
        ("zip", "integer", 1, 0),
        ("count", "float", 0, 0),
    ]
    assert [row.label for row in data.samples] == ["2"]


@pytest.mark.parametrize(
    ("name", "new"),
    [
        ("a.csv", b"a,b\n1,2,3\n"),
        ("a.csv", b"<html>\nNot found\n</html>\n"),
        ("a.csv", b""),
        ("a.parquet", b"PAR1 cut short"),
        ("a.txt", b"a,b\n3,4\n"),
    ],
)
def test_what_is_no_table_has_only_the_text_diff(diff_file, name, new):
    change = diff_file(name, b"a,b\n1,2\n", new)
    assert (change.data, change.old, change.new) == (None, "a,b\n1,2\n", new.decode())


def test_a_title_above_the_header_does_not_make_a_table_of_one_column(diff_file):
    assert diff_file("a.csv", b"Title\na,b\n1,2\n", b"Title\na,b\n1,3\n").data is None


def test_a_parquet_file_is_refused_if_it_decodes_to_too_many_bytes():
    buffer = io.BytesIO()
    pd.DataFrame({"a": ["x" * 1000] * 5000}).to_parquet(buffer)
    assert len(buffer.getvalue()) < 100_000
    with pytest.raises(TableTooLargeError):
        read_parquet_table(buffer.getvalue(), 1_000_000)


def test_a_preview_compares_the_merged_file(root, engine, diff_file):
    rows = "".join(f"{number},x\n" for number in range(10))
    diff_file("a.csv", f"a,b\n{rows}".encode(), f"a,b\n-1,agent\n{rows}".encode())
    (root / "a.csv").write_text(f"a,b\n-1,agent\n{rows}10,user\n")
    (change,) = engine.run(RestoreRequest("last", dry_run=True, detail=True)).changes
    assert (change.data.old_shape, change.data.new_shape) == ((12, 2), (11, 2))
    assert [row.old for row in change.data.samples] == [("-1", "agent")]


def test_a_preview_compares_only_small_tables(root, engine):
    row = b"1," + b"x" * 998 + b"\n"
    (root / "large.csv").write_bytes(b"a,b\n" + row * 2500)
    (root / "small.csv").write_bytes(b"a,b\n" + row * 2)
    seq = engine.begin_turn("agent", "Edit").seq
    for name in ("large.csv", "small.csv"):
        (root / name).write_bytes((root / name).read_bytes() + row)
    engine.end_turn("agent")
    large, small = engine.run(RestoreRequest(seq, dry_run=True, detail=True)).changes
    assert (large.data.omitted, small.data.rows_removed) == (DataCode.TOO_LARGE_FOR_PREVIEW(), 1)
    assert [c.data.rows_added for c in engine.run(DiffRequest(seq, detail=True)).changes] == [1, 1]
    assert [change.data for change in engine.run(RestoreRequest(seq)).changes] == [None, None]


@pytest.mark.parametrize(
    ("paths", "directory", "expected"),
    [
        (["data"], "", ["data/a.csv", "data/b.txt"]),
        (["./a.csv", "../n.ipynb:2"], "data", ["data/a.csv", "n.ipynb cell 2"]),
        (["*.csv"], "", ["data/a.csv"]),
        (["n.ipynb:one"], "", ["n.ipynb cell 1"]),
        (["same.txt"], "", []),
    ],
)
def test_a_diff_is_limited_to_paths(root, engine, paths, directory, expected):
    (root / "data").mkdir()
    (root / "same.txt").write_text("same")
    notebooks.write_notebook(root / "n.ipynb", ["one", "two"])
    engine.begin_turn("agent", "Edit")
    for index, name in enumerate(("data/a.csv", "data/b.txt")):
        (root / name).write_text("new")
        notebooks.set_source(root / "n.ipynb", index, name)
    engine.end_turn("agent")
    changes = engine.run(DiffRequest("last", paths=tuple(paths), folder=directory)).changes
    assert sorted(map(str, changes)) == expected
    with raises_code(DiffFilterCode.UNKNOWN_SELECTOR):
        engine.run(DiffRequest("last", paths=("dtaa",)))


@pytest.mark.parametrize("header", ["mass, kg;length, m\n", ""])
def test_decimal_commas_in_every_field_are_not_delimiters(diff_file, header):
    old = f"{header}1,5;2,5\n3,5;4,5\n".encode()
    data = diff_file("a.csv", old, old.replace(b"4,5", b"4,6")).data
    assert data.new_shape == (2, 2)
    assert [(column.new_type, column.changed) for column in data.columns] == [("float", 1)]
