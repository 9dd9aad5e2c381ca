"""A bundle that is imported into a nested store while the outer server is stopped."""

from jupyter_rewind import Rewind
from tests.support.server import Server

WITHOUT_MCP = ["--ServerApp.jpserver_extensions=jupyter_server_mcp=False"]


def test_server_adopts_a_thread_imported_after_the_first_adoption(root, tmp_path):
    inner, source, bundle = root / "inner", tmp_path / "source", tmp_path / "thread.rewind"
    for directory in (inner, source):
        directory.mkdir()
        with Rewind(directory, directory.name) as rewind, rewind.turn(directory.name):
            (directory / f"{directory.name}.txt").write_text("agent")
    with Rewind(source) as rewind:
        rewind.export_history(bundle)
    with Server(root, tmp_path, WITHOUT_MCP, app="server") as server:
        with Rewind(inner, "inner") as rewind:
            assert len(rewind.checkpoints(all_threads=True)) == 1
        server.stop()
        with Rewind(inner) as rewind:
            rewind.import_history(bundle)
        server.start()
        with Rewind(inner, "source") as rewind:
            assert rewind.status().server
            turn, tip = rewind.checkpoints()
            assert turn.prompt == "source"
            rewind.restore(tip.seq)
    assert sorted(path.name for path in inner.iterdir()) == ["inner.txt", "source.txt"]
