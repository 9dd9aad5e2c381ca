"""Databases go back in a kernel that no server manages."""

from tests.support.terminal import run_cli


def test_the_shell_and_the_kernel_itself_write_through_its_connections(root, agent, kernel):
    kernel.run("""
        import sqlite3
        cons = [sqlite3.connect(":memory:"), sqlite3.connect("a.db")]
        for con in cons: con.execute("CREATE TABLE t AS SELECT 7")
    """)
    tables = "[len(con.execute('SELECT * FROM sqlite_master').fetchall()) for con in cons]"
    agent.prompt("Drop it")
    kernel.run_as_agent("for con in cons: con.execute('DROP TABLE t')")
    agent.stop()
    assert run_cli("last", "--code", cwd=root)["complete"]
    assert kernel.evaluate(tables) == "[1, 1]"
    kernel.run("assert __import__('jupyter_rewind').Rewind().undo().complete")
    assert kernel.evaluate(tables) == "[0, 0]"
