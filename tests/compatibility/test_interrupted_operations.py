"""Release 0.1.0 was killed during a restore or a `forget`, and this release recovers."""

import pytest

from jupyter_rewind import Rewind
from tests.compatibility.helpers import (
    extract_workspace,
    get_contents,
    get_store_path,
    read_table,
)

FILES_BEFORE_TURN = {
    ".env": "MODE=test\n",
    "a.txt": "old a\n",
    "b.txt": "old b\n",
    "removed/c.txt": "old c\n",
}
FILES_AFTER_TURN = {
    "moved.env": "MODE=test\n",
    "a.txt": "new a\n",
    "b.txt": "new b\n",
    "added.txt": "new\n",
}
MESSAGES = ["First prompt", "First reply", "Second prompt", "Second reply"]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


def test_restore_in_phase_staging_is_discarded(tmp_path):
    workspace = extract_workspace("restore-staging", tmp_path)
    assert read_table(workspace, "intents")[0]["phase"] == "staging"
    assert len(list(workspace.glob(".rewind-*"))) == 3
    with Rewind(workspace, "agent") as rewind:
        assert [checkpoint.seq for checkpoint in rewind.checkpoints()] == [1, 2]
        assert get_contents(rewind.messages()) == MESSAGES
        assert read_files(workspace) == FILES_AFTER_TURN
        assert not rewind.verify().problems
    assert read_table(workspace, "intents") == {}


@pytest.mark.parametrize("phase", ["writing", "written"])
def test_restore_in_later_phase_is_completed(tmp_path, phase):
    workspace = extract_workspace(f"restore-{phase}", tmp_path)
    assert read_table(workspace, "intents")[0]["phase"] == phase
    assert (read_files(workspace) == FILES_BEFORE_TURN) == (phase == "written")
    with Rewind(workspace, "agent") as rewind:
        assert get_contents(rewind.messages()) == MESSAGES[:2]
        assert read_files(workspace) == FILES_BEFORE_TURN
        assert read_table(workspace, "intents") == {}
        assert not rewind.verify().problems
        with rewind.turn("Third prompt") as turn:
            assert "Keep the directory" in turn.notice

        rewind.restore(3, everything=True)
        assert get_contents(rewind.messages()) == MESSAGES
        # Extraction gave the credential file a new inode, so only stored files are compared.
        files = read_files(workspace)
        assert {name: text for name, text in files.items() if name.endswith(".txt")} == {
            name: text for name, text in FILES_AFTER_TURN.items() if name.endswith(".txt")
        }


def test_forget_is_completed_by_the_next_gc(tmp_path):
    workspace = extract_workspace("forget", tmp_path)

    def is_text_stored():
        contents = (path.read_bytes() for path in get_store_path(workspace).glob("index.sqlite*"))
        return any(b"private text" in content for content in contents)

    assert is_text_stored()
    assert read_table(workspace, "counters") == {"unwiped": 1}
    (workspace / "public.txt").unlink()
    with Rewind(workspace, "agent") as rewind:
        rewind.gc()
        rewind.restore(1)
    assert not is_text_stored()
    assert "unwiped" not in read_table(workspace, "counters")
    assert read_files(workspace) == {"public.txt": "public text\n"}
