"""No frame from a tab damages the history or breaks a restore."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from jupyter_ydoc.ynotebook import YNotebook

from tests.support import notebooks
from tests.support.browser import post_request, run_turn
from tests.support.fuzz import generate_frames, mutate_json
from tests.support.server import Server
from tests.support.sockets import FakeTab, create_notebook_report
from tests.support.terminal import MINIMAL_SERVER_OPTIONS

_EDIT = {"cell": "a", "part": "source", "by_user": True, "text": "typed", "remote": [3]}
_MESSAGES = [
    *(
        create_notebook_report("n.ipynb", 1) | {"touches": [_EDIT], "first": is_first}
        for is_first in (True, False)
    ),
    create_notebook_report("n.ipynb", 2) | {"shared": True},
    {"type": "closed", "client": 1},
    {"type": "running", "running": True},
    {"type": "ran", "msg_id": "m"},
    {"type": "files", "paths": ["file"]},
    {"type": "synced"},
    {"type": "done", "question": -1},
]
_NOTEBOOK = {
    "cells": [notebooks.create_cell("unsaved", "a", ["out"])],
    "nbformat": 4,
    "nbformat_minor": 5,
}
_NOTEBOOK["metadata"] = {"kernelspec": {"name": "python3"}}


def _encode_update(notebook):
    document = YNotebook()
    # Values that Yjs cannot hold are omitted. A Rust panic is not an `Exception`.
    with suppress(BaseException):
        document.set(notebook)
    return document.ydoc.get_update()


_UPDATES = (st.just(_NOTEBOOK) | mutate_json(_NOTEBOOK)).map(_encode_update) | st.binary(
    max_size=20
)


def test_arbitrary_frames_do_not_break_a_turn_or_its_restore(root, tmp_path):
    @given(st.lists(st.tuples(generate_frames(_MESSAGES), _UPDATES), min_size=1, max_size=6))
    def check_frames(frames):
        notebooks.write_notebook(root / "n.ipynb", ["a"])
        (root / "file").write_text("before")
        with FakeTab(server) as tab:
            with run_turn(server, "agent", "Change it") as seq:
                for header, update in frames:
                    tab.send(header + b"\n" + update)
                tab.flush()
                (root / "file").write_text("after")
            result = post_request(
                server, "restore", seq=seq, everything=True, conflicts="overwrite"
            )
            assert result["done"]
        assert (root / "file").read_text() == "before"

    with Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server") as server:
        check_frames()
        assert post_request(server, "verify")["problems"] == []
    assert "Uncaught exception" not in server.log.read_text()
