"""The change index, and the growth of queries with the history."""

import json
from collections import Counter

import pytest

from jupyter_rewind.api.inspection import ShowRequest
from jupyter_rewind.api.requests import (
    CheckpointsRequest,
    DefaultThreadRequest,
    DiffRequest,
    ForgetRequest,
    RestoreRequest,
)
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.storage.database import Database
from jupyter_rewind.storage.table import list_table_names
from jupyter_rewind.storage.tree import TreeStore
from tests.support import notebooks
from tests.support.store import store_contains

INDEX_TABLES = "tree_changes", "cell_changes"


@pytest.fixture
def engine(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", ["a", "b", "c"])
    (root / "src").mkdir()
    return rewind._connection.get_local_engine()


def record_turns(rewind, root, numbers):
    for number in numbers:
        with rewind.turn(f"Prompt {number}") as turn:
            notebooks.set_source(root / "n.ipynb", number % 3, f"x = {number}")
            turn.step("write")
            (root / f"src/{number % 3}.py").write_text(f"y = {number}\n")
            turn.reply(f"Reply {number}")


def count_index_rows(engine):
    return [engine.store.database.query(f"SELECT count(*) FROM {t}")[0][0] for t in INDEX_TABLES]


@pytest.fixture
def read_row_counts(monkeypatch):
    """Return a function that runs a request, and counts the rows that it reads from each table."""
    counts, query = Counter(), Database.query

    def count_rows(database, statement, *values):
        rows = query(database, statement, *values)
        for table in ("checkpoints", "snapshots"):
            counts[table] += len(rows) * (f"FROM {table}" in statement)
        return rows

    def run_request(engine, request):
        counts.clear()
        engine.run(request)
        return dict(counts)

    monkeypatch.setattr(Database, "query", count_rows)
    return run_request


def test_queries_of_recent_turns_read_no_more_rows_in_a_longer_history(
    root, rewind, engine, read_row_counts
):
    requests = [
        CheckpointsRequest(limit=3),
        CheckpointsRequest("Reply", limit=1),
        DefaultThreadRequest("n.ipynb"),
        DefaultThreadRequest("other.ipynb"),
        DiffRequest("last~2"),
        RestoreRequest("last~2", dry_run=True),
        ShowRequest("last~2"),
    ]
    counts = []
    for numbers in (range(9), range(9, 21)):
        record_turns(rewind, root, numbers)
        counts.append([read_row_counts(engine, request) for request in requests])
    assert counts[0] == counts[1]
    assert all(count["checkpoints"] for count in counts[0][:3])


def test_preview_of_the_first_turn_reads_no_intermediate_version(root, rewind, engine, monkeypatch):
    record_turns(rewind, root, range(8))
    diffs, outlines, diff = [], set(), TreeStore.diff

    def record_diff(trees, old, new, directory=""):
        diffs.extend(() if directory else [(old, new)])
        return diff(trees, old, new, directory)

    def record_outline(ref):
        outlines.add(ref)
        return ObjectStore(engine.store).get_outline(ref)

    monkeypatch.setattr(TreeStore, "diff", record_diff)
    monkeypatch.setattr(engine.objects, "get_outline", record_outline)
    assert len(rewind.restore(1, dry_run=True).changes) == 6
    assert (len({frozenset(pair) for pair in diffs}), len(outlines)) == (1, 2)


@pytest.mark.parametrize("statement", ["DELETE FROM {}", "UPDATE {} SET sum = 0"])
def test_a_missing_or_damaged_index_changes_no_result_and_gc_rebuilds_it(
    root, rewind, engine, statement
):
    record_turns(rewind, root, range(3))
    notebooks.set_source(root / "n.ipynb", 0, "x = 'mine'")
    (root / "src/1.py").rename(root / "src/moved.py")
    record_turns(rewind, root, [5])
    notebooks.update_cells(root / "n.ipynb", lambda cells: cells.reverse())
    record_turns(rewind, root, [7, 8])

    def run_queries():
        lines = [*rewind.blame("n.ipynb"), *rewind.blame("src/moved.py")]
        preview = rewind.restore(1, dry_run=True)
        return [(line.text, line.seq) for line in lines], preview.changes, preview.token

    expected, row_counts = run_queries(), count_index_rows(engine)
    assert all(row_counts) and any(change.conflict for change in expected[1])
    for table in INDEX_TABLES:
        engine.store.database.execute(statement.format(table))
    assert run_queries() == expected
    rewind.gc()
    assert (run_queries(), count_index_rows(engine)) == (expected, row_counts)
    assert not rewind.verify().diagnostics


def test_search_finds_only_the_turn_that_produced_an_output(root, rewind, engine):
    with rewind.turn("Run") as turn:
        notebooks.set_output(root / "n.ipynb", 0, "accuracy 0.91")
    record_turns(rewind, root, range(2))
    assert count_index_rows(engine)[1] == 3
    # The second search reads the first one's cache.
    for text in ("ACCURACY", "0.91"):
        assert [(c.seq, c.match.field) for c in rewind.checkpoints(text)] == [(turn.seq, "output")]


def test_forget_removes_paths_and_texts_from_the_index(root, rewind, engine):
    record_turns(rewind, root, range(2))
    with rewind.turn("Add"):
        (root / "src/hunter-secret-name.txt").write_text("data")
        notebooks.set_source(root / "n.ipynb", 0, "key = 'hunter-secret-text'")
    with rewind.turn("Remove"):
        (root / "src/hunter-secret-name.txt").unlink()
        notebooks.set_source(root / "n.ipynb", 0, "key = None")

    def read_index():
        rows = engine.store.database.query("SELECT body FROM tree_changes")
        return [json.loads(body) for (body,) in rows]

    (ref,) = {
        new[3] for _, _, changes in read_index() for p, _, new in changes if new and "hunter" in p
    }
    engine.run(ForgetRequest(path="src/hunter-secret-name.txt"))
    assert ref not in str(read_index())
    rewind.forget_text("hunter-secret")
    assert not store_contains(engine.store.directory, "hunter-secret")
    rewind.restore(1)
    assert notebooks.read_sources(root / "n.ipynb") == ["a", "b", "c"]


def test_a_damaged_index_does_not_fail_forgetting_a_text(root, rewind, engine):
    with rewind.turn("Add"):
        (root / "hunter-secret.txt").write_text("data")
    (root / "hunter-secret.txt").unlink()
    engine.store.database.execute("UPDATE tree_changes SET sum = 0")
    rewind.forget_text("hunter-secret")
    assert not store_contains(engine.store.directory, "hunter-secret")


def test_a_damaged_earlier_snapshot_does_not_fail_a_turn(root, rewind, engine):
    record_turns(rewind, root, [0])
    statement = "UPDATE snapshots SET sum = 0 WHERE key = (SELECT min(key) FROM snapshots)"
    engine.store.database.execute(statement)
    record_turns(rewind, root, [1])
    assert engine.records.get_checkpoint(rewind.checkpoints()[-1].seq).paths


def test_queries_of_a_store_without_an_index_do_not_create_it(root, rewind, engine):
    record_turns(rewind, root, range(3))
    for table in INDEX_TABLES:
        engine.store.database.execute(f"DROP TABLE {table}")
    assert not rewind.checkpoints("no match")
    assert rewind.blame("n.ipynb")
    assert not {*INDEX_TABLES} & {*list_table_names(engine.store.database)}
