import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from jupyter_rewind.diagnostics.databases import DatabaseCode
from jupyter_rewind.diagnostics.merge import MergeCode
from tests.support.server import wait_until

COUNT = "con.execute('SELECT count(*) FROM t').fetchone()[0]"
FILL = "con.execute('CREATE TABLE t(x INT)'); con.execute('INSERT INTO t VALUES (1), (2)')"


def list_reasons(result):
    """Return the code for each skipped file."""
    return {item.path.rpartition("/")[2]: item.diagnostic.code for item in result.skipped}


def test_sqlite_goes_back_through_the_same_connections(any_harness):
    harness = any_harness
    harness.run(f"""
        import sqlite3
        class Store: pass
        store = Store()
        store.cons = [sqlite3.connect(name) for name in (":memory:", "plain.db", "wal.data")]
        store.cons[2].execute("PRAGMA journal_mode = WAL").fetchall()
        for con in store.cons: {FILL}; con.commit()
        del con
        ids = list(map(id, store.cons))
    """)
    counts = f"[{COUNT} for con in store.cons]"
    seq = harness.run_turn("[con.execute('DROP TABLE t').close() for con in store.cons]")
    harness.kernel.run_as_user("store.cons[2].execute('SELECT * FROM sqlite_master').fetchall()")
    preview = harness.rewind.restore(seq, dry_run=True)
    assert {change.data for change in harness.rewind.show(seq).changes} == {None}
    harness.restore(seq)
    assert harness.result.complete and harness.result.changes == preview.changes
    assert "2 files, 1 database" in harness.result.summary
    assert harness.evaluate(f"{counts}, ids == list(map(id, store.cons))") == [[2, 2, 2], True]
    assert not harness.rewind.restore(seq, dry_run=True).changes

    assert harness.rewind.undo().complete
    tables = "[con.execute('SELECT * FROM sqlite_master').fetchall() for con in store.cons]"
    assert harness.evaluate(tables) == [[], [], []]
    assert harness.rewind.redo().complete
    seq = harness.run_turn("[c.executescript('INSERT INTO t VALUES (3)') for c in store.cons]")
    assert harness.evaluate(counts) == [3, 3, 3]
    assert harness.rewind.revert(seq).complete
    assert harness.evaluate(counts) == [2, 2, 2]
    assert harness.rewind.cherry_pick(seq).complete
    assert harness.evaluate(counts) == [3, 3, 3]


def test_duckdb_goes_back_on_a_file_and_in_memory(harness):
    setup = f"""
        import duckdb
        cons = [duckdb.connect(), duckdb.connect("new.duckdb"), duckdb.default_connection()]
        for con in cons: {FILL}
        del con
    """
    first = harness.run_turn(setup)
    harness.run_and_restore("[con.execute('DROP TABLE t') for con in cons]")
    assert harness.result.complete
    seq = harness.run_turn("cons[0].execute('CREATE TEMP TABLE z(x INT); SELECT 1').fetchone()")
    assert harness.restore(seq)["<database cons[0] (temp)>"] == "not covered"
    assert not harness.result.complete
    harness.run_turn("cons[0].execute('SELECT 1').fetchall()")
    assert harness.restore(seq)["<database cons[0] (temp)>"] == "removed"
    assert harness.evaluate(f"[{COUNT} for con in cons]") == [2, 2, 2]
    harness.restore(first)
    assert harness.result.complete
    assert DatabaseCode.EMPTIED.id in {note.code for note in harness.result.diagnostics}
    harness.run_turn(setup)


def test_a_file_that_the_turn_opened_goes_back_behind_an_engine(harness):
    with closing(sqlite3.connect(harness.directory / "shop.db")) as connection:
        connection.executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1), (2)")
    (harness.directory / "shop.py").write_text(
        "import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite:///shop.db')\n"
    )
    harness.run_and_restore("""
        import shop
        with shop.engine.begin() as con: con.exec_driver_sql("DROP TABLE t")
    """)
    assert harness.result.complete
    count = "__import__('shop').engine.connect().exec_driver_sql('SELECT count(*) FROM t').scalar()"
    assert harness.evaluate(count) == 2


@pytest.mark.parametrize("name", [":memory:", "wal.db", "plain.db"])
def test_an_open_transaction_stays_open_and_is_named(harness, name):
    harness.run(f"import sqlite3; con = sqlite3.connect({name!r}); {FILL}; con.commit()")
    if name == "wal.db":
        harness.run("con.execute('PRAGMA journal_mode = WAL').fetchall()")
    seq = harness.run_turn("con.execute('DELETE FROM t WHERE x = 1')")
    for dry_run in (True, False):
        result = harness.rewind.restore(seq, dry_run=dry_run)
        assert not (result.complete or result.changes)
        assert result.skipped[0].diagnostic.code == DatabaseCode.TRANSACTION_OPEN.id
    assert harness.evaluate(f"con.in_transaction, {COUNT}") == [True, 1]
    with harness.rewind.turn("Go on") as turn:
        assert name.replace(":memory:", "<database con>") in turn.notice


def test_a_file_goes_back_to_its_last_commit_before_the_checkpoint(harness):
    harness.run(f"import sqlite3; con = sqlite3.connect('a.db'); {FILL}; con.commit()")
    harness.run("con.execute('INSERT INTO t VALUES (3)')")
    harness.run_and_restore("con.executescript('DROP TABLE t')")
    assert DatabaseCode.UNCOMMITTED_OMITTED.id in {note.code for note in harness.result.diagnostics}
    assert harness.evaluate(COUNT) == 2
    harness.run_and_restore("__import__('os').remove('a.db')")
    assert harness.result.complete and (harness.directory / "a.db").exists()
    assert DatabaseCode.CONNECTION_STALE.id in {note.code for note in harness.result.diagnostics}


def test_a_database_of_another_process_or_outside_the_workspace_stays(harness, tmp_path):
    (harness.directory / ".rewindignore").write_text("ignored.db\n")
    harness.run(f"""
        import sqlite3
        names = ["shared.db", "ignored.db", "{tmp_path}/outside.db", "{tmp_path}/read.db"]
        cons = list(map(sqlite3.connect, names))
        for con in cons: {FILL}; con.commit()
    """)
    seq = harness.run_turn(f"[c.executescript('DELETE FROM t') for c in cons[:3]], {COUNT}")
    script = "import sqlite3; c = sqlite3.connect('shared.db'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], cwd=harness.directory, **pipes) as other:
        other.stdout.readline()
        result = harness.rewind.restore(seq, conversation=False)
        other.communicate(b"\n")
    reasons = list_reasons(result)
    assert not result.complete and "read.db" not in reasons and "ignored.db" in reasons
    assert reasons["shared.db"] == MergeCode.FILE_IN_USE.id
    assert reasons["outside.db"] == DatabaseCode.NOT_STORED.id
    assert harness.evaluate(f"[{COUNT} for con in cons]") == [0, 0, 0, 2]
    harness.restore(seq)
    assert harness.evaluate(f"[{COUNT} for con in cons]") == [2, 0, 0, 2]


def test_a_users_write_is_a_conflict_and_undo_run_takes_it_back(harness):
    harness.run(f"""
        import sqlite3
        cons = [sqlite3.connect(":memory:"), sqlite3.connect("a.db")]
        for con in cons: {FILL}; con.commit()
    """)
    insert, counts = (
        "for con in cons: con.executescript('INSERT INTO t VALUES (3)')",
        f"[{COUNT} for con in cons]",
    )
    seq = harness.run_turn(insert)
    harness.rewind.diff(seq)
    harness.kernel.run_as_user(f"{insert}  # again")
    assert len(harness.rewind.restore(seq, dry_run=True).conflicts) == 2
    assert harness.rewind.undo_run("work.ipynb").complete
    assert harness.evaluate(counts) == [3, 3]
    harness.restore(seq, only=["cons"])
    assert harness.evaluate(counts) == [2, 3]


def test_undo_run_takes_back_one_write_after_another(harness):
    setup = f"""
        import sqlite3
        con = sqlite3.connect("a.db"); con.execute("PRAGMA journal_mode = WAL").fetchall()
        {FILL}; con.commit()
    """
    harness.rewind.diff(harness.run_turn(setup))
    for count in (1, 2):
        harness.kernel.run_as_user(f"con.executescript('INSERT INTO t VALUES ({count})')")
        wait_until(lambda count=count: len(harness.rewind.list_runs("work.ipynb")) == count)
    for _ in range(2):
        assert harness.rewind.undo_run("work.ipynb").complete
    assert harness.evaluate(COUNT) == 2


def test_after_a_restart_a_database_goes_into_a_new_connection(harness):
    connect = "import sqlite3; con = sqlite3.connect(':memory:')"
    harness.run(f"{connect}; {FILL}; con.commit()")
    seq = harness.run_turn("con.execute('DROP TABLE t')")
    harness.rewind.diff(seq)
    harness.kernel.restart()
    assert harness.restore(seq)["<database con>"] == "not covered"
    harness.kernel.run_as_user(connect)
    assert harness.restore(seq)["<database con>"] == "restored"
    assert harness.evaluate(COUNT) == 2
