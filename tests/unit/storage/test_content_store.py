import io
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind.storage.content_store import ContentStore


@pytest.fixture
def contents(store):
    return ContentStore(store)


FRAGMENTS = st.one_of(
    st.binary(max_size=300),
    st.sampled_from([b'"outputs": [', b'"output_type"', b'"outpu', b"\r\n", b"x" * 200]),
    st.builds(lambda size: random.Random(size).randbytes(size), st.integers(0, 1_200_000)),
)


@given(st.lists(FRAGMENTS, max_size=8).map(b"".join), st.booleans())
def test_content_round_trips_and_its_ref_does_not_depend_on_the_cache(contents, data, notebook):
    ref = contents.put(data, notebook=notebook)
    assert contents.get(ref) == data
    assert ContentStore(contents.store).put(data, notebook=notebook) == ref
    assert contents.get(contents.put(data[:-1], notebook=notebook)) == data[:-1]


def measure_added_bytes(contents, data, **options):
    before = contents.store.added_bytes
    assert contents.get(contents.put(data, **options)) == data
    return contents.store.added_bytes - before


@pytest.mark.parametrize("indent", [1, 4, None])
def test_editing_a_source_does_not_store_outputs_again(contents, indent):
    def create_output(seed):
        png = random.Random(seed).randbytes(20_000).hex()
        return {"data": {"image/png": png}, "output_type": "display_data"}

    cells = [
        {"execution_count": n, "outputs": [create_output(n)], "source": f"plot({n})"}
        for n in range(150)
    ]
    measure_added_bytes(contents, json.dumps(cells, indent=indent).encode(), notebook=True)
    cells[70] |= {"source": "edited", "execution_count": 999}
    assert (
        measure_added_bytes(contents, json.dumps(cells, indent=indent).encode(), notebook=True)
        < 8000
    )


def test_an_insertion_in_a_large_file_stores_only_nearby_chunks(contents):
    data = random.Random(0).randbytes(20_000_000)
    measure_added_bytes(contents, data)
    assert measure_added_bytes(contents, data[:7_000_000] + b"a row\n" + data[7_000_000:]) < 300_000


def test_a_failed_transaction_removes_its_packs_and_invalidates_the_caches(contents):
    data = random.Random(0).randbytes(5_000_000)
    with pytest.raises(ZeroDivisionError), contents.store.transaction():
        contents.put(data, notebook=True)
        raise ZeroDivisionError
    assert list(contents.store.pack_directory.iterdir()) == []
    assert contents.get(contents.put(data, notebook=True)) == data


class ShortReader(io.BytesIO):
    def readinto(self, buffer):
        return super().readinto(buffer[:4099])


@pytest.mark.parametrize("notebook", [False, True])
def test_short_reads_do_not_change_the_ref(contents, notebook):
    data = random.Random(0).randbytes(700_000).join([b'"outputs"'] * 5)
    with contents.store.transaction():
        ref = contents.put_file(ShortReader(data), notebook=notebook)
    assert ref == contents.put(data, notebook=notebook)


def test_fits_within_counts_only_missing_chunks_and_writes_nothing(contents):
    data = random.Random(0).randbytes(200_000)
    assert not contents.fits_within(io.BytesIO(data), 199_999)
    assert contents.fits_within(io.BytesIO(data), 201_000)
    assert contents.store.added_bytes == 0
    contents.put(data)
    assert contents.fits_within(io.BytesIO(data), 0)


@pytest.mark.parametrize("part_count", [0, 1, 2, 129, 1000])
def test_concatenate_preserves_the_order_of_its_parts(contents, part_count):
    parts = [f"{index},".encode() for index in range(part_count)]
    with contents.store.transaction():
        ref = contents.concatenate_refs([contents.put(part) for part in parts])
    assert contents.get(ref) == b"".join(parts)
