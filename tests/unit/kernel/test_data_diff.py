from datetime import date
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jupyter_rewind.commands.data_formatting import format_data_diff
from jupyter_rewind.kernel import data_diff
from jupyter_rewind.merge.data_diff import DataDiff, SampleRow
from tests.support.frames import DROPPED_ROW_COUNT, clean_rides, create_rides

CONVERTERS = {
    "pandas": lambda frame: frame,
    "reset_index": lambda frame: frame.reset_index(drop=True),
    "nullable": lambda frame: frame.reset_index(drop=True).convert_dtypes(),
    "arrow_backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


def diff_values(old, new):
    return msgspec.convert(data_diff.diff_values(old, new), DataDiff)


def count_changes(diff):
    """The rows added and removed, and the changed, filled and nulled cells by column."""
    cells = {c.name: (c.changed, c.filled, c.nulled) for c in diff.columns}
    return diff.rows_added, diff.rows_removed, {n: c for n, c in cells.items() if any(c)}


@pytest.fixture(scope="module")
def rides():
    return create_rides()


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "id": random.permutation(2000) + 100,
            "region": random.choice(list("NESW"), 2000),
            "price": random.random(2000) + 1,
        }
    )


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_filled_nulls_and_dropped_rows_are_both_counted(rides, convert):
    cleaned, filled_count = clean_rides(rides)
    diff = diff_values(convert(rides), convert(cleaned))
    assert count_changes(diff) == (0, DROPPED_ROW_COUNT, {"tip": (0, filled_count, 0)})
    assert (diff.rows_changed, diff.rows_reordered) == (filled_count, False)
    assert (diff.columns[0].old_nulls, diff.columns[0].new_nulls) == (rides.tip.isna().sum(), 0)
    reverse = diff_values(convert(cleaned), convert(rides))
    assert count_changes(reverse) == (DROPPED_ROW_COUNT, 0, {"tip": (0, 0, filled_count)})


def test_rows_dropped_for_their_nulls_are_not_counted_as_filled(rides):
    old = rides.assign(fare=rides.fare.where(rides.fare > 0))
    cleaned, filled_count = clean_rides(old)
    diff = diff_values(old, cleaned.reset_index(drop=True))
    assert count_changes(diff) == (0, DROPPED_ROW_COUNT, {"tip": (0, filled_count, 0)})


def test_a_few_nulls_filled_with_a_common_value_are_found(rides):
    old = rides.assign(tip=rides.tip.fillna(2).mask(rides.index % 1000 == 7))
    cleaned, filled_count = clean_rides(old)
    diff = diff_values(old, cleaned.reset_index(drop=True))
    assert count_changes(diff) == (0, DROPPED_ROW_COUNT, {"tip": (0, filled_count, 0)})


@pytest.mark.parametrize(
    ("edit", "expected", "is_reordered"),
    [
        (lambda f: f.sort_values("price"), (0, 0, {}), True),
        (lambda f: f.assign(price=f.price * 100), (0, 0, {"price": (2000, 0, 0)}), False),
        (lambda f: f.assign(price=f.price * 100)[300:], (0, 300, {"price": (1700, 0, 0)}), False),
        (
            lambda f: f.assign(price=-f.price, region="X").sort_values("id")[:1500],
            (0, 500, {"price": (1500, 0, 0), "region": (1500, 0, 0)}),
            True,
        ),
        (
            lambda f: pd.concat(
                [f[200:], f[:50].assign(id=f.id[:50] + 5000, price=f.price[:50] + 9)]
            ),
            (50, 200, {}),
            False,
        ),
        (lambda f: pd.concat([f, f[:10]]), (10, 0, {}), False),
        (lambda f: f[:0], (0, 2000, {}), False),
    ],
)
def test_rows_are_matched_without_their_labels(orders, edit, expected, is_reordered):
    diff = diff_values(orders, edit(orders).reset_index(drop=True))
    assert (count_changes(diff), diff.rows_reordered) == (expected, is_reordered)


def test_dropped_duplicates_change_no_value(rides):
    diff = diff_values(rides, rides.drop_duplicates().reset_index(drop=True))
    assert count_changes(diff) == (0, rides.duplicated().sum(), {})
    assert (diff.rows_reordered, diff.labels_changed) == (False, True)


def test_shifted_labels_do_not_misalign_rows(orders):
    diff = diff_values(orders, orders.set_axis(orders.index + 1))
    assert (count_changes(diff), diff.labels_changed) == ((0, 0, {}), True)


def test_columns_are_added_removed_renamed_and_retyped():
    old = pd.DataFrame(
        {"Unit Price": [1, 2], "zip": ["007", "123"], "day": ["2024-01-31", None], "x": [5, 6]}
    )
    new = pd.DataFrame(
        {"unit_price": [1.0, 2.0], "zip": [7, 123], "day": pd.to_datetime(old.day), "y": [0, 9]}
    )
    columns = diff_values(old, new).columns
    assert [(c.name, c.old_name, c.old_type, c.new_type, c.changed) for c in columns] == [
        ("unit_price", "Unit Price", "int64", "float64", 0),
        ("zip", None, "str", "int64", 1),
        ("day", None, "str", "datetime64[us]", 0),
        ("y", None, None, "int64", 0),
        ("x", None, "int64", None, 0),
    ]


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_equal_values_of_any_type_are_equal_in_another_library(convert):
    frame = pd.DataFrame(
        {
            "large": [2**62 + 1, 2**62 + 2, -1],
            "flag": [True, False, True],
            "category": pd.Categorical(["a", None, "b"]),
            "time": pd.to_datetime(["2024-01-01", None, "1960-05-01"]).tz_localize("Europe/Oslo"),
            "day": [date(2024, 1, 1), None, date(2024, 1, 3)],
            "duration": pd.to_timedelta([1, 2, None], unit="s"),
            "amount": [Decimal("1.10"), None, Decimal("2.25")],
        }
    )
    assert count_changes(diff_values(frame, convert(frame))) == (0, 0, {})
    edited = frame.assign(large=frame.large + 1)
    assert count_changes(diff_values(convert(frame), convert(edited)))[2] == {"large": (3, 0, 0)}


def test_named_indexes_duplicate_names_and_unhashable_cells():
    old = pd.DataFrame(
        [[[1], 2], [[3], 4]], columns=["a", "a"], index=pd.Index(["x", "y"], name="k")
    )
    new = pd.DataFrame([[[1], 2], [[9], 4]], columns=["a", "a"], index=old.index)
    diff = diff_values(old, new)
    assert diff.sample_columns == ("k (index)", "a", "a (2)")
    assert diff.samples == (SampleRow("1", ("y", "[3]", "4"), ("y", "[9]", "4")),)


def test_arrays_are_compared_by_row_or_by_element():
    matrix, cube = np.arange(12.0).reshape(4, 3), np.zeros((2, 3, 4))
    edited_matrix, edited_cube = matrix[1:].copy(), cube.copy()
    edited_matrix[1, 2], edited_cube[1, 0, 3] = np.nan, 7
    assert count_changes(diff_values(matrix, edited_matrix)) == (0, 1, {"[:, 2]": (0, 0, 1)})
    assert diff_values(cube, edited_cube).samples == (SampleRow("[1, 0, 3]", ("0.0",), ("7.0",)),)
    assert data_diff.diff_values(cube, cube[:1]) is None
    assert data_diff.diff_values(matrix, [1]) is None


def test_an_oversized_array_is_refused_before_it_is_read():
    huge = np.broadcast_to(0.0, (100_000, 100_000))
    assert data_diff.diff_variable({"a": huge}, {"a": huge}, "a")["is_too_large"]


def test_samples_hide_credentials(monkeypatch):
    secrets = ["hunter2", "ghp_" + "a1B2" * 9, "s3cr3t-pw", "opaque-env-value", "plain-setting"]
    monkeypatch.setenv("SERVICE_API_KEY", secrets[3])
    old = pd.DataFrame(
        {
            "name": ["ann", "db_password"],
            "password": [secrets[0], "x"],
            "note": [f"use {secrets[1]} please", secrets[4]],
            "url": [f"postgres://ann:{secrets[2]}@db/x", "y"],
            "other": [secrets[3], "z"],
        }
    )
    text = "\n".join(format_data_diff(diff_values(old, old[:0])))
    assert "ann" in text
    assert [secret for secret in secrets if secret[:12] in text] == []


def test_the_text_has_a_few_lines():
    old = pd.DataFrame({"city": ["Oslo", "Lima", "Pune"], "tip": [None, 1.5, 2]})
    assert format_data_diff(diff_values(old, old[:2].fillna(0))) == [
        "1 row removed (3 → 2)",
        "tip: 1 null filled (nulls 1 → 0)",
        "      city  tip",
        "~  0  Oslo  null → 0.0",
        "-  2  Pune  2.0",
    ]


@pytest.mark.parametrize(
    "table",
    [
        pd.Series(["hunter2xyz"], name="password"),
        pl.Series("password", ["hunter2xyz"]),
        pd.DataFrame({"password": ["hunter2xyz"], "id": [1]}).set_index("password"),
        pd.DataFrame({("password", "first"): ["hunter2xyz"]}),
        pd.DataFrame({"setting": ["API key"], "value": ["hunter2xyz"]}),
        pd.DataFrame({"payload": [{"password": "hunter2xyz"}]}),
        pd.DataFrame({"payload": ['{"api_key": "hunter2xyz"}']}),
    ],
)
def test_samples_hide_a_credential_that_is_named_outside_the_header(table):
    samples = repr(diff_values(table, table.head(0)).samples)
    assert "<hidden>" in samples
    assert "hunter2" not in samples


@pytest.mark.parametrize(
    ("old", "dtype", "changed_count"),
    [
        (pd.Series(pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")), object, 0),
        (np.array(["2024-01", "2024-02"], "datetime64[M]"), "datetime64[D]", 0),
        (np.array([-1, 2, 3]), np.uint64, 1),
        (np.array([2**63 + 1, 2], np.uint64), object, 0),
    ],
)
def test_a_cast_changes_only_the_values_that_it_alters(old, dtype, changed_count):
    assert diff_values(old, old.astype(dtype)).rows_changed == changed_count


def test_a_structured_field_can_have_a_shape():
    old = np.array([(1, (0, 0)), (2, (0, 0))], [("id", "i8"), ("position", "f8", (2,))])
    new = old.copy()
    new["position"][1, 0] = 5
    assert diff_values(old, new).rows_changed == 1
