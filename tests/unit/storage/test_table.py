from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.storage.table import Table

KEYS = st.integers(0, 12)


@dataclass(frozen=True)
class Record:
    text: str


@settings(max_examples=40)
@given(st.lists(st.tuples(KEYS, st.sampled_from([None, Record("a"), Record("b")]))), KEYS, KEYS)
def test_a_table_behaves_as_a_sorted_dict(store, operations, low, high):
    table, model = Table(store.database, "records", int, Record), {}
    with store.transaction():
        store.database.execute("DELETE FROM records")
        for key, record in operations:
            table.put(key, record) if record else table.delete(key)
            model[key] = record
    model = {key: model[key] for key in sorted(model) if model[key]}
    assert list(table.get_all().items()) == list(model.items())
    assert (table.count_records(), table.get(low)) == (len(model), model.get(low))
    assert table.get_range(low, high) == [model[key] for key in model if low <= key <= high]
    assert table.get_first() == model.get(min(model, default=None))
    assert table.get_last_key() == max(model, default=None)
    assert table.get_last() == model.get(max(model, default=None))
    assert table.get_previous(low) == model.get(max((k for k in model if k < low), default=None))
    assert table.get_many([low, high]) == {key: model[key] for key in model if key in (low, high)}
    assert list(table.iter_after(low)) == [model[key] for key in model if key > low]
    assert list(table.iter_descending()) == list(model.values())[::-1]


def test_iteration_continues_across_batches_and_filters_by_whole_strings(store):
    table = Table(store.database, "records", int, Record)
    records = [Record("caf\udce9" if key % 2 else f"caf\udce9 {key}") for key in range(60)]
    with store.transaction():
        for key, record in enumerate(records):
            table.put(key, record)
    assert list(table.iter_after(3)) == records[4:]
    assert list(table.iter_descending()) == records[::-1]
    assert list(table.iter_descending(containing="caf\udce9")) == records[::-2]


def test_text_keys_and_fields_may_contain_surrogates_and_nul(store):
    table = Table(store.database, "records", str, Record)
    expected = {text: Record(text) for text in ("", "1", "caf\udce9", "a\0b", '"')}
    for key, record in expected.items():
        table.put(key, record)
    assert table.get_all() == table.get_many(expected) == expected


@pytest.mark.parametrize("assignment", ["body = cast('{}' AS BLOB)", "body = NULL", "sum = 0"])
def test_a_checksum_mismatch_fails_only_that_record(store, assignment):
    table = Table(store.database, "records", int, Record)
    for key in (1, 2):
        table.put(key, Record("text"))
    store.database.execute(f"UPDATE records SET {assignment} WHERE key = 2")
    with pytest.raises(DamagedError) as raised:
        table.get(2)
    assert raised.value.diagnostic == StorageCode.RECORD_DAMAGED(key=2, table="records")
    assert (table.get(1), table.find_damaged_keys()) == (Record("text"), ["2"])
    table.delete_damaged()
    assert list(table.get_all()) == [1]


def test_the_checksum_covers_the_key(store):
    table = Table(store.database, "records", int, Record)
    table.put(1, Record("text"))
    store.database.execute("UPDATE records SET key = 3")
    assert table.find_damaged_keys() == ["3"]
