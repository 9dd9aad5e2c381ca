"""The private names of other packages that the server uses through `compat`."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.browser import get_mode_python

SNIPPETS = {
    ("jupyter-collaboration", "jupyter_server_ydoc/rooms.py"): [
        "self._file: ",
        "self._saving_document = ",
        "def _save_to_disc(self)",
        "async with self._update_lock:",
    ],
    ("jupyter-collaboration", "jupyter_server_ydoc/loaders.py"): [
        "async with self._lock:",
        "self.last_modified = ",
    ],
    ("jupyter-server-documents", "jupyter_server_documents/rooms/yroom_file_api.py"): [
        "self._last_modified != ",
        "async def _check_file(self, jupyter_ydoc",
        "async with self._content_lock:",
    ],
    ("notebook-intelligence", "notebook_intelligence/extension.py"): [
        "global ai_service_manager",
        "ai_service_manager.handle_chat_request(",
        "def chat_id(self)",
    ],
    ("notebook-intelligence", "notebook_intelligence/api.py"): [
        "rule_context",
        "cancel_token",
        "def is_cancel_requested(self)",
    ],
    ("default", "jupyter_server/services/contents/fileio.py"): ["def _get_os_path(self"],
    ("default", "jupyter_server/extension/application.py"): [
        "def _start_jupyter_server_extension(self",
    ],
    ("default", "jupyter_ai_persona_manager/extension.py"): ["persona_manager_class"],
    ("default", "jupyter_ai_persona_manager/persona_manager.py"): ["def on_chat_message(self"],
    ("default", "jupyter_ai_persona_manager/base_persona.py"): [
        "def cancel_response(self",
        "def handle_uncaught_exception(self",
    ],
    ("default", "jupyterlab_chat/chat_manager.py"): ['"chats_by_id"'],
    ("default", "jupyterlab_commands_toolkit/tools.py"): ["async def list_all_commands("],
}


@pytest.mark.parametrize(("mode", "module"), SNIPPETS)
def test_module_defines_the_private_names(mode, module):
    (file,) = get_mode_python(mode).parents[1].glob(f"lib/*/site-packages/{module}")
    source = file.read_text()
    assert [snippet for snippet in SNIPPETS[mode, module] if snippet not in source] == []


def test_threading_has_an_exit_hook():
    assert callable(threading._register_atexit)


def test_document_context_can_update_its_contents_model():
    scripts = Path(sys.prefix, "share/jupyter/lab/static").glob("*.js")
    assert any(b"this._updateContentsModel(" in script.read_bytes() for script in scripts)


def test_loading_the_extension_defers_the_engine_and_pycrdt():
    code = "import sys, jupyter_rewind.server.app; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pycrdt", "jupyter_ydoc", "jupyter_rewind.engine.dispatcher"} & set(modules) == set()
