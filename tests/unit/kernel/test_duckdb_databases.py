import duckdb
import pytest

from jupyter_rewind.kernel import duckdb_databases
from jupyter_rewind.kernel.database_base import OpenTransactionError
from jupyter_rewind.kernel.duckdb_instance import run_interruptibly
from jupyter_rewind.kernel.errors import CredentialError
from tests.support.databases import DatabaseKernel

NAME, TEMP_NAME = "<database con>", "<database con (temp)>"
ROWS = "con.sql('FROM t').fetchall()"


@pytest.fixture
def kernel():
    duckdb.set_default_connection(duckdb.connect())
    kernel = DatabaseKernel()
    kernel.run("import duckdb; con = duckdb.connect(); con.sql('CREATE TABLE t AS FROM range(2)')")
    yield kernel
    kernel.close()
    duckdb.set_default_connection(duckdb.connect())


def test_every_kind_of_object_goes_back(kernel):
    connection = kernel.namespace["con"]
    connection.execute("""
        CREATE TYPE mood AS ENUM ('a', 'b'); CREATE SEQUENCE s START 5; CREATE SCHEMA "o s";
        CREATE TABLE p(id INT PRIMARY KEY DEFAULT nextval('s'), twice AS (id * 2), m mood, x TEXT);
        CREATE TABLE "o s"."it's"(v HUGEINT, w STRUCT(a TEXT[])); CREATE TABLE log(a INT);
        CREATE TABLE c(id INT REFERENCES p(id)); CREATE UNIQUE INDEX i ON c(id);
        CREATE TABLE tree(id INT PRIMARY KEY, up INT REFERENCES tree(id));
        CREATE VIEW v AS FROM p; CREATE MACRO f(a, b := 1) AS a + b;
        CREATE MACRO g() AS TABLE FROM v;
        INSERT INTO p(m, x) VALUES ('a', 'x'), ('b', NULL); INSERT INTO c VALUES (5);
        INSERT INTO "o s"."it's" VALUES (170141183460469231731687303715884105727, {a: ['z']});
        INSERT INTO tree VALUES (1, NULL); INSERT INTO tree VALUES (2, 1);
        CREATE TRIGGER tr AFTER INSERT ON c FOR EACH STATEMENT INSERT INTO log VALUES (1);
    """)
    kernel.run_and_restore("""con.execute('''
        DROP TABLE c; DROP VIEW v; DROP MACRO f; DROP SCHEMA "o s" CASCADE; CREATE TABLE new(x INT);
        INSERT INTO p(m) VALUES ('a'); UPDATE p SET x = 'changed'; DELETE FROM tree WHERE id = 2
    ''')""")

    def query(sql):
        return connection.execute(sql).fetchall()

    assert query("FROM log") == []
    query("INSERT INTO p(m) VALUES ('b'); INSERT INTO c VALUES (6)")
    assert query("FROM g()") == [(5, 10, "a", "x"), (6, 12, "b", None), (7, 14, "b", None)]
    assert query('FROM "o s"."it\'s"') == [(2**127 - 1, {"a": ["z"]})]
    assert query("SELECT f(id), up FROM tree") == [(2, None), (3, 1)]
    assert query("FROM log") == [(1,)]
    for sql in ("INSERT INTO c VALUES (5)", "INSERT INTO c VALUES (99)", "FROM new"):
        with pytest.raises((duckdb.ConstraintException, duckdb.CatalogException)):
            query(sql)
    assert query("SELECT database_name FROM duckdb_databases() WHERE NOT internal") == [("memory",)]


def test_temporary_objects_and_attachments_go_back(kernel):
    script = """
        CREATE TEMP SEQUENCE s; CREATE TEMP TABLE z(id INT DEFAULT nextval('s'), x INT);
        INSERT INTO z(x) FROM t; CREATE INDEX i ON z(x); CREATE TEMP VIEW v AS FROM z;
        CREATE TEMP MACRO m(a) AS a + 1; ATTACH ':memory:' AS aux; CREATE TABLE aux.u AS SELECT 5
    """
    kernel.run_and_restore(f"con.execute({script!r})")
    kernel.run(f"con.execute({script!r})")
    kernel.run_and_restore("con.execute('DROP VIEW v; DROP TABLE z; DROP MACRO m; DETACH aux')")
    kernel.run("con.execute('INSERT INTO z(x) FROM aux.u')")
    assert kernel.evaluate("con.sql('SELECT id, m(x) FROM v').fetchall()") == [
        (1, 1),
        (2, 2),
        (3, 6),
    ]


def test_the_default_connection_goes_back_also_to_empty(kernel):
    create = "duckdb.sql('CREATE TABLE d AS SELECT 1')"
    kernel.run_and_restore(create)
    kernel.run(create)
    kernel.run_and_restore("duckdb.sql('DROP TABLE d')")
    assert duckdb.sql("FROM d").fetchall() == [(1,)]


def test_cursors_share_one_database(kernel):
    kernel.run("other = duckdb.connect()")
    groups = kernel.capture()
    kernel.run("a = con.cursor()")
    assert kernel.capture() == groups
    assert groups.keys() == {NAME, "<database other>"}
    kernel.run("a.execute('DELETE FROM t')")
    assert kernel.restore(groups) == {}
    assert kernel.evaluate(ROWS) == [(0,), (1,)]


def test_only_a_changed_table_is_copied_and_an_idle_database_is_not_read(kernel, monkeypatch):
    kernel.run("con.sql('CREATE TABLE u AS SELECT 1 AS x')")
    before = kernel.capture()[NAME]
    kernel.evaluate(ROWS)
    assert kernel.capture()[NAME] == before
    copy_table, copied = duckdb_databases._copy_table, []
    monkeypatch.setattr(
        duckdb_databases,
        "_copy_table",
        lambda *args: copied.append(args[1].name) or copy_table(*args),
    )
    kernel.run("con.sql('UPDATE u SET x = 2')")
    groups = kernel.capture()
    assert copied == ["u"] and groups[NAME].value != before.value
    monkeypatch.setattr(duckdb_databases.DuckdbAdapter, "read_image", None)
    assert kernel.capture() == groups and not kernel.uncovered


def test_a_capture_leaves_unread_rows(kernel):
    kernel.run("con.execute('FROM range(5000)').fetchone()")
    groups = kernel.capture()
    assert kernel.uncovered[TEMP_NAME]["value"] == ""
    assert len(kernel.evaluate("con.fetchall()")) == 4999
    kernel.run("con.execute('DROP TABLE t; SELECT 1').fetchone()")
    assert kernel.restore(groups) == {}
    assert kernel.evaluate(ROWS) == [(0,), (1,)]


def test_temporary_tables_stay_covered_after_one_unfinished_query(kernel):
    kernel.run("con.execute('CREATE TEMP TABLE z AS FROM range(3)')")
    groups = kernel.capture()
    kernel.run("con.execute('FROM z').fetchone()")
    assert kernel.capture() == groups and not kernel.uncovered
    assert kernel.evaluate("con.fetchone()") == (1,)
    kernel.run("con.execute('DELETE FROM z; SELECT 1').fetchone()")
    assert TEMP_NAME not in kernel.capture() and kernel.uncovered[TEMP_NAME]["value"]


@pytest.mark.parametrize(
    ("statement", "is_change"),
    [
        ("CREATE TEMP TABLE z AS SELECT 1", True),
        ("CREATE TABLE y(a INT); CREATE TEMP VIEW z AS SELECT 1", True),
        ("CREATE TABLE y(a INT PRIMARY KEY); CREATE VIEW v AS FROM y; DELETE FROM t", False),
    ],
)
def test_a_temporary_object_behind_an_unfinished_result_is_a_change(kernel, statement, is_change):
    kernel.capture()
    for sql in (f"{statement}; SELECT 1", "SELECT 2; SELECT 3"):
        kernel.run(f"con.execute({sql!r}).fetchone()")
        kernel.capture()
        assert bool(kernel.uncovered[TEMP_NAME]["value"]) == is_change
    kernel.run("con.fetchall(); con.execute('SELECT 4').fetchall()")
    assert (TEMP_NAME in kernel.capture()) == is_change and not kernel.uncovered


def test_an_abandoned_capture_does_not_pass_for_a_temporary_object(kernel, monkeypatch):
    def abandon_capture(*_):
        raise KeyboardInterrupt

    kernel.capture()
    kernel.run("con.execute('INSERT INTO t VALUES (2); SELECT 1').fetchone()")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(duckdb_databases, "_copy_table", abandon_capture)
        kernel.capture()
    kernel.capture()
    assert kernel.uncovered[TEMP_NAME]["value"] == ""


def test_a_change_between_values_that_duckdb_hashes_alike_goes_back(kernel):
    connection = kernel.namespace["con"]
    cases = [
        ("INT[]", "[]", "NULL"),
        ("INT[][]", "[[1], [2]]", "[[1, 2]]"),
        ("STRUCT(a INT)", "{a: NULL}", "NULL"),
        ("INTERVAL", "'1 month'", "'30 days'"),
        ("DOUBLE", "'0.0'", "'-0.0'"),
        ("TEXT COLLATE nocase", "'a'", "'A'"),
        ("HUGEINT", "1", str(2**64)),
    ]
    for index, (kind, old, _) in enumerate(cases):
        connection.execute(f"CREATE TABLE h{index}(x {kind}); INSERT INTO h{index} VALUES ({old})")
    select = " UNION ALL ".join(f"SELECT x::TEXT FROM h{index}" for index in range(len(cases)))
    kernel.capture()
    for index, (_, _, new) in enumerate(cases):
        connection.execute(f"UPDATE h{index} SET x = {new}")
    expected = connection.execute(select).fetchall()
    kernel.run_and_restore("con.execute('DROP TABLE t')")
    assert connection.execute(select).fetchall() == expected


@pytest.mark.parametrize("ending", ["", ".execute('SELECT 1').fetchone()"])
def test_an_open_transaction_refuses_the_write(kernel, ending):
    groups = kernel.capture()
    kernel.run(f"con.execute('INSERT INTO t VALUES (2)').begin().execute('DELETE FROM t'){ending}")
    assert kernel.restore(groups) == {NAME: str(OpenTransactionError())}
    assert kernel.evaluate(ROWS) == []
    kernel.run("con.rollback()")
    assert kernel.evaluate(ROWS) == [(0,), (1,), (2,)]
    assert kernel.restore(groups) == {}
    assert kernel.evaluate(ROWS) == [(0,), (1,)]


def test_a_view_of_a_python_object_stays_or_is_named(kernel):
    kernel.run("import pyarrow; con.register('kept', pyarrow.table({'x': [4]}))")
    kernel.run_and_restore("con.register('t', pyarrow.table({'x': [9]}))")
    assert kernel.evaluate(f"{ROWS}, con.sql('FROM kept').fetchall()") == ([(0,), (1,)], [(4,)])
    groups = kernel.capture()
    kernel.run("con.unregister('kept')")
    assert "kept" in kernel.restore(groups)[TEMP_NAME]


def test_max_bytes_applies(kernel):
    assert NAME not in kernel.capture(max_bytes=1000)
    assert "max_bytes" in kernel.uncovered[NAME]["reason"]


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        (NAME, "TABLE k AS SELECT $text"),
        (NAME, "TABLE k AS SELECT [{a: $text}]"),
        (TEMP_NAME, "TEMP VIEW v AS SELECT $text"),
    ],
)
def test_a_database_with_a_credential_is_not_stored(kernel, monkeypatch, name, statement):
    monkeypatch.setenv("SERVICE_API_KEY", token := "a1B2c3D4e5F6" * 3)
    statement = statement.replace("$text", f"' {token} ' || range")
    kernel.namespace["con"].execute(f"CREATE {statement} AS x FROM range(5000)")
    kernel.capture()
    assert kernel.uncovered[name]["reason"] == str(CredentialError())
    assert kernel.evaluate("con.sql('SHOW DATABASES').fetchall()") == [("memory",)]


def test_a_query_is_interrupted_when_its_check_raises(kernel):
    checks = iter([None])
    with pytest.raises(StopIteration):
        sql = "SELECT sum(hash(range)) FROM range(1000000000000)"
        run_interruptibly(kernel.namespace["con"], sql, lambda: next(checks))
    assert kernel.evaluate(ROWS) == [(0,), (1,)]
