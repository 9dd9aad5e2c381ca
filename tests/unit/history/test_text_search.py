import html
import json
import sqlite3
from contextlib import closing
from unittest.mock import Mock
from urllib.parse import quote

import pytest

from jupyter_rewind.history.redaction import MASK, TextPattern
from jupyter_rewind.history.text_search import StoredTextSearch
from jupyter_rewind.kernel import fingerprints
from jupyter_rewind.kernel.fingerprints import FingerprintSearch, compute_fingerprint
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.content_store import ContentStore

TOKEN = "tok-9f8e7d6c5b4a39281706"


@pytest.fixture
def contents(tmp_path):
    with closing(ChunkStore(tmp_path / "store")) as store, store.transaction():
        yield ContentStore(store)


@pytest.mark.parametrize(
    "encode",
    [
        str,
        html.escape,
        lambda text: quote(text, safe=""),
        lambda text: repr(text)[1:-1],
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    ],
)
def test_escaped_text_is_masked_whole(encode):
    text = "\"p@ss/w\\ör'd😀<&\\"
    assert TextPattern(text).mask_text(f"a {encode(text)} z") == f"a {MASK} z"


def test_text_is_masked_with_shell_escapes():
    assert TextPattern("pa$$ word!").mask_text(r"mysql -ppa\$\$\ word\!") == f"mysql -p{MASK}"


def test_only_a_notebook_joins_its_list_items():
    pattern, data = TextPattern("123456"), b'["123", "456"]'
    assert pattern.mask_bytes(data) == data
    assert pattern.notebook_regex.sub(b"-", data) == b'["-"]'


def test_prefix_is_masked_only_where_it_is_cut_off():
    masked = TextPattern(TOKEN).mask_prefixes("tok-9f8e-other tok-9f8e7... tok-9f8", 6)
    assert masked == f"tok-9f8e-other {MASK}... {MASK}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_text_is_found_across_any_chunk_boundaries(contents, encoding):
    search = StoredTextSearch(contents, TextPattern(TOKEN))
    data = bytes(1000) + TOKEN.encode(encoding) + bytes(1000)
    for cut in range(1003, len(data) - 1003):
        refs = [contents.put(part) for part in (data[:cut], data[cut : cut + 1], data[cut + 1 :])]
        assert search.contains_text([contents.concatenate_refs(refs)])
        assert not search.contains_text([refs[0], refs[2]])


def test_text_is_found_across_sqlite_overflow_pages(contents):
    search, split_count = StoredTextSearch(contents, TextPattern(TOKEN)), 0
    # With this row length, the first 489 bytes stay on the leaf page.
    for offset in range(455, 495):
        for text in (TOKEN, f"{TOKEN[:-1]}7"):
            with closing(sqlite3.connect(":memory:")) as database:
                database.execute("CREATE TABLE t (v)")
                database.execute("INSERT INTO t VALUES (?)", [(" " * offset + text).ljust(4200)])
                data = database.serialize()
            split_count += text.encode() not in data
            assert search.contains_text([contents.put(data)]) == (text == TOKEN)
    assert split_count == 2 * (len(TOKEN) - 1)


@pytest.mark.parametrize("secret", [b"123456", TOKEN.encode()])
def test_fingerprint_finds_its_text_at_either_end_and_no_other(secret):
    search = FingerprintSearch([compute_fingerprint(secret)])
    assert list(search.iter_matches(secret + b" " + secret)) == [secret]
    assert search.contains_match(b"x" + secret)
    assert not any(map(search.contains_match, (b"", secret[1:], b"_" + secret[1:], secret[:-1])))


def test_run_of_one_byte_is_hashed_once(monkeypatch):
    search = FingerprintSearch([compute_fingerprint(secret := b"key-" + b"0" * 12)])
    monkeypatch.setattr(fingerprints, "_compute_digest", Mock(wraps=fingerprints._compute_digest))
    assert list(search.iter_matches(b"0" * 10_000 + secret)) == [secret]
    assert fingerprints._compute_digest.call_count < 20
