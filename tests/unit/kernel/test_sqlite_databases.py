import gc
import sqlite3
import threading
import weakref

import pytest

from jupyter_rewind.kernel import sqlite_databases
from jupyter_rewind.kernel.database_base import DatabaseBudget, OpenTransactionError
from jupyter_rewind.kernel.errors import CredentialError
from tests.support.databases import DatabaseKernel

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

NAME = "<database con>"
ROWS = "con.execute('SELECT * FROM t').fetchall()"
SCHEMA = """
    CREATE {0} TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, "a b", twice AS (id * 2));
    CREATE {0} TABLE log(x); CREATE {0} TABLE keyed(k PRIMARY KEY) WITHOUT ROWID;
    CREATE UNIQUE INDEX i ON t("a b"); CREATE {0} VIEW v AS SELECT * FROM t;
    CREATE {0} TRIGGER tr AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END;
    INSERT INTO t("a b") VALUES ('x'), (x'00ff'), (1.5); DELETE FROM t WHERE id = 3;
    DELETE FROM log WHERE x = 1; INSERT INTO keyed VALUES (7);
"""


@pytest.fixture
def kernel():
    kernel = DatabaseKernel()
    kernel.run("""
        import sqlite3
        con = sqlite3.connect(":memory:")
        con.executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1), (2)")
    """)
    yield kernel
    kernel.close()


@pytest.mark.parametrize("modifier", ["", "TEMP"])
def test_every_kind_of_object_goes_back(kernel, modifier):
    connection = kernel.namespace["con"]
    connection.executescript(f"DROP TABLE t; {SCHEMA.format(modifier)}")
    kernel.run_and_restore("con.executescript('DROP TABLE t; DROP VIEW v; CREATE TABLE new(x)')")
    connection.execute("INSERT INTO t(\"a b\") VALUES ('y')")
    assert connection.execute("SELECT * FROM v ORDER BY id").fetchall() == [
        (1, "x", 2),
        (2, b"\0\xff", 4),
        (4, "y", 8),
    ]
    assert connection.execute("SELECT rowid, x FROM log").fetchall() == [(2, 2), (3, 3), (4, 4)]
    assert connection.execute("SELECT * FROM keyed").fetchall() == [(7,)]
    with pytest.raises(sqlite3.IntegrityError):
        connection.execute("INSERT INTO t(\"a b\") VALUES ('x')")
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        connection.execute("SELECT * FROM new")


def test_new_temporary_tables_and_attachments_are_removed(kernel):
    script = "CREATE TEMP TABLE s(x); ATTACH ':memory:' AS aux; CREATE TABLE aux.u AS SELECT 5"
    kernel.run_and_restore(f"con.executescript({script!r})")
    kernel.run(f"con.executescript({script!r})")
    kernel.run_and_restore("con.execute('DETACH aux')")
    assert kernel.evaluate("con.execute('SELECT * FROM aux.u').fetchall()") == [(5,)]


@pytest.mark.parametrize(
    ("setup", "connection", "name"),
    [
        ("holder = {'main': [con]}", "holder['main'][0]", "holder['main'][0]"),
        ("holder = type('Store', (), {})(); holder.db = con", "holder.db", "holder.db"),
        (
            "holder = type('Store', (), {'__slots__': 'db'})(); holder.db = con",
            "holder.db",
            "holder",
        ),
        ("holder = (lambda db: lambda: db)(con)", "holder()", "holder"),
        ("holder = con.cursor()", "holder.connection", "holder"),
    ],
)
def test_a_connection_inside_an_object_is_found(kernel, setup, connection, name):
    kernel.run(f"{setup}; del con")
    assert list(kernel.capture().keys() - {"<database duckdb>"}) == [f"<database {name}>"]
    kernel.run_and_restore(f"{connection}.execute('DROP TABLE t')")
    assert kernel.evaluate(ROWS.replace("con", connection)) == [(1,), (2,)]


def test_a_name_follows_its_connection_until_the_variable_has_another(kernel):
    groups = kernel.capture()
    kernel.run("a = con")
    assert kernel.capture() == groups
    kernel.run("con = sqlite3.connect(':memory:')")
    assert kernel.restore(groups) == {}
    assert kernel.evaluate(ROWS) == [(1,), (2,)]


def test_an_in_memory_database_is_never_written_to_a_file(kernel, tmp_path):
    kernel.run("con.executescript(\"ATTACH ':memory:' AS aux; CREATE TABLE aux.u(x)\")")
    groups = kernel.capture()
    kernel.run(f"con = sqlite3.connect({str(tmp_path / 'a.db')!r})")
    kernel.run(f"con.execute('ATTACH ? AS aux', [{str(tmp_path / 'b.db')!r}])")
    assert kernel.restore(groups).keys() == {NAME, "<database con (aux)>"}
    assert [path.stat().st_size for path in tmp_path.glob("?.db")] == [0, 0]


@pytest.mark.parametrize("pool", ["", "poolclass=sa.StaticPool", "poolclass=sa.QueuePool"])
def test_an_engine_goes_back_also_to_before_it_connected(kernel, pool):
    kernel.run(f"import sqlalchemy as sa; engine = sa.create_engine('sqlite://', {pool})")
    create = "with engine.begin() as c: c.exec_driver_sql('CREATE TABLE e AS SELECT 3')"
    kernel.run_and_restore(create)
    kernel.run(create)
    groups = kernel.capture()
    kernel.run("c = engine.connect(); c.exec_driver_sql('DROP TABLE e'); c.commit()")
    assert kernel.restore(groups) == {}
    assert kernel.evaluate("c.exec_driver_sql('SELECT * FROM e').all()") == [(3,)]
    kernel.run("c.close(); engine.dispose()")
    assert kernel.restore(groups) == {}
    assert kernel.evaluate("sa.inspect(engine).get_table_names()") == ["e"]


@pytest.mark.parametrize("opener", ["engine.connect()", "orm.Session(engine)"])
def test_a_checked_out_connection_is_found_with_its_transaction(kernel, tmp_path, opener):
    kernel.run(f"""
        from sqlalchemy import create_engine, orm, text
        engine = create_engine("sqlite:///{tmp_path.as_posix()}/a.db")
        other = {opener}
        for sql in ("CREATE TABLE e(x)", "INSERT INTO e VALUES (1)"): other.execute(text(sql))
    """)
    kernel.capture()
    [file] = kernel.tracker.describe_connections()["files"].values()
    assert file["transaction"]


def test_an_unchanged_database_is_not_read(kernel, monkeypatch):
    groups = kernel.capture()
    kernel.evaluate(ROWS)
    monkeypatch.setattr(sqlite_databases.SqliteAdapter, "read_image", None)
    assert kernel.capture() == groups


@pytest.mark.parametrize(
    "code",
    [
        "con.execute('PRAGMA user_version = 4')",
        "with con.blobopen('b', 'x', 1) as blob: blob.write(b'new')",
        "con.close(); del con; con = sqlite3.connect(':memory:'); con.executescript("
        "'CREATE TABLE t(x); INSERT INTO t VALUES (8), (9); CREATE TABLE b AS SELECT 1')",
    ],
)
def test_a_change_that_keeps_the_counters_is_seen(kernel, code):
    kernel.run("con.execute('CREATE TABLE b AS SELECT zeroblob(3) AS x')")
    before = kernel.capture()[NAME].value
    kernel.run(code)
    assert kernel.capture()[NAME].value != before


def test_a_capture_leaves_rows_factories_and_the_transaction(kernel):
    kernel.run("""
        con.execute("INSERT INTO t VALUES (3)")
        con.row_factory, con.text_factory = lambda _, row: row[0], bytes
        cursor = con.execute("SELECT * FROM t"); cursor.fetchone()
    """)
    assert "uncommitted" in kernel.capture()[NAME].summaries[NAME]
    assert kernel.evaluate("cursor.fetchall(), con.in_transaction") == ([2, 3], True)
    kernel.run("con.rollback()")
    assert kernel.evaluate(f"{ROWS}, con.text_factory") == ([1, 2], bytes)


@pytest.mark.parametrize("setup", ["pass", "con.autocommit = False"])
def test_an_open_transaction_refuses_the_write(kernel, setup):
    kernel.run(setup)
    groups = kernel.capture()
    kernel.run("con.execute('DELETE FROM t')")
    assert kernel.restore(groups) == {NAME: str(OpenTransactionError())}
    assert kernel.evaluate(f"{ROWS}, con.in_transaction") == ([], True)
    uncommitted = kernel.capture()[NAME].value
    kernel.run("con.commit()")
    assert kernel.capture()[NAME].value == uncommitted
    assert kernel.restore(groups) == {}
    assert kernel.evaluate(f"{ROWS}, con.in_transaction") == ([(1,), (2,)], setup != "pass")


def test_each_write_changes_the_id_of_a_files_transaction(kernel, tmp_path):
    def get_transaction_id():
        kernel.capture()
        [file] = kernel.tracker.describe_connections()["files"].values()
        return file["transaction"]

    kernel.run(f"other = sqlite3.connect({str(tmp_path / 'a.db')!r})")
    ids = [get_transaction_id()]
    for sql in ("BEGIN", "CREATE TABLE t(x)", "INSERT INTO t VALUES (1)", "DROP TABLE t"):
        kernel.run(f"other.execute({sql!r})")
        ids.append(get_transaction_id())
    assert ids[0] is None and len(set(ids)) == 5


def test_a_capture_does_not_wait_for_another_connections_lock(kernel, tmp_path):
    kernel.run(f"""
        other = sqlite3.connect({str(tmp_path / "a.db")!r}); other.execute("CREATE TABLE t(x)")
        con = sqlite3.connect({str(tmp_path / "a.db")!r}, autocommit=False, timeout=100_000)
        other.execute("BEGIN EXCLUSIVE")
    """)
    kernel.capture()
    assert kernel.evaluate("con.execute('PRAGMA busy_timeout').fetchall()") == [(100_000_000,)]


def test_a_cursor_with_unread_rows_refuses_the_write(kernel):
    groups = kernel.capture()
    kernel.run("con.execute('CREATE TABLE u(x)'); cursor = con.execute('SELECT * FROM t')")
    assert "unread rows" in kernel.restore(groups)[NAME]
    assert kernel.evaluate("cursor.fetchall()") == [(1,), (2,)]


def test_limits_exclusions_and_credentials_apply(kernel, monkeypatch):
    assert NAME not in kernel.capture(max_bytes=1000)
    assert "max_bytes" in kernel.uncovered[NAME]["reason"]
    kernel.run("alias = con")
    assert not any("con" in name or "alias" in name for name in kernel.capture(exclude=["c*"]))
    monkeypatch.setenv("SERVICE_API_KEY", token := "a1B2c3D4e5F6" * 3)
    kernel.run(f"con.execute('INSERT INTO t VALUES (?)', [' {token} ']); con.commit(); del alias")
    kernel.capture()
    assert kernel.uncovered[NAME]["reason"] == str(CredentialError())
    assert not kernel.new_chunks


def test_a_large_database_is_read_in_steps(kernel, monkeypatch):
    kernel.run("con.execute('CREATE TABLE b AS SELECT zeroblob(20e6)')")

    class Preempted(BaseException):
        pass

    def check_step(*args):
        steps.append(args)
        if len(steps) == 4:
            raise Preempted

    steps = []
    with monkeypatch.context() as patch, pytest.raises(Preempted):
        patch.setattr(DatabaseBudget, "check_limits", check_step)
        patch.setattr(sqlite_databases, "store_blocks", None)
        kernel.capture()
    kernel.run_and_restore("con.execute('DROP TABLE t')")
    assert kernel.evaluate(ROWS) == [(1,), (2,)]


def test_a_connection_of_another_thread_is_named(kernel):
    code = "local = sqlite3.connect(':memory:')"
    (thread := threading.Thread(target=kernel.run, args=[code])).start()
    thread.join()
    assert NAME in kernel.capture()
    assert "thread" in kernel.uncovered["<database local>"]["reason"]


def test_a_capture_keeps_no_connection_open(kernel):
    kernel.run("temporary = sqlite3.connect(':memory:', factory=type('C', (type(con),), {}))")
    kernel.capture()
    reference = weakref.ref(kernel.namespace.pop("temporary"))
    gc.collect()
    assert reference() is None
