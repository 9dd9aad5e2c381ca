from contextlib import closing

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.engine.dispatcher import Engine


def test_search_quotes_a_file_only_with_write_permission(root):
    with closing(Engine.open(root, watch=False)) as engine:
        engine.begin_turn("agent", "Configure")
        (root / ".hidden").write_text("salary 91000\n")
        engine.end_turn("agent")
        assert "91000" in repr(engine.run(CheckpointsRequest("salary")))
        (info,) = engine.run(CheckpointsRequest("salary"), may_write=False)
        assert info.match is None
        (info,) = engine.run(CheckpointsRequest("configure"), may_write=False)
        assert info.match.excerpt == "Configure"
