"""The private names behind prompts outside chats, chat senders, sign-ins and rooms."""

import pytest

from tests.support.browser import get_mode_python

SNIPPETS = {
    ("notebook-intelligence", "jupyter_ai_magic_commands/magics.py"): [
        "class AiMagics(",
        "def run_ai_cell(self, args: CellArgs, prompt: str)",
        "prompt.format_map(",
        "self.transcript = []",
        "args.eval",
        '"@" in args.model_id',
    ],
    ("notebook-intelligence", "notebook_intelligence/extension.py"): [
        "self.chat_history = chat_history",
        "self.messages[chatId].append(message)",
        "'inline-chat'",
    ],
    ("notebook-intelligence", "notebook_intelligence/ai_service_manager.py"): [
        "def is_claude_code_mode(self)",
        "def is_acp_mode(self)",
        "def default_chat_participant(self)",
    ],
    ("notebook-intelligence", "notebook_intelligence/claude.py"): ["def clear_chat_history(self)"],
    ("default", "jupyter_ai_persona_manager/handlers.py"): ["target_persona.on_message(msg)"],
    ("default", "jupyter_ai_persona_manager/base_persona.py"): [
        'NOT_AUTHED = "not_authed"',
        'PREPARED = "prepared"',
    ],
    ("default", "jupyter_ai_acp_client/base_acp_persona.py"): [
        "await self._resume_after_auth(",
        "history = self._build_history_context(",
        "if self._was_initially_unauthenticated:",
        "self._client_session_future = ",
    ],
    ("default", "jupyterlab_chat/websocket_handler.py"): ["    def _handle_new_message(self"],
    ("jupyter-collaboration", "jupyter_server_ydoc/handlers.py"): [
        "def __aiter__(self)",
        "async def open(self, room_id",
        "def _room_lock(self, room_id",
        "check_session_compatibility(",
        "YDOC_SERVER_VERSION",
        '"collaborative_session_store_path"',
    ],
    ("jupyter-collaboration", "jupyter_server_ydoc/rooms.py"): [
        "async def _apply_deterministic_source_content(",
        "self._document = ",
    ],
    ("jupyter-server-documents", "jupyter_server_documents/rooms/yroom.py"): [
        "    def handle_sync_update(self, client_id",
        "    def handle_sync_step2(self, client_id",
    ],
    ("jupyter-server-documents", "jupyter_server_documents/outputs/manager.py"): [
        "def _build_path(self, file_id, cell_id=None, output_index=None)",
        "/api/outputs/{file_id}/{cell_id}/{output_index}.output",
    ],
}


@pytest.mark.parametrize(("mode", "module"), SNIPPETS)
def test_module_defines_the_private_names(mode, module):
    (file,) = get_mode_python(mode).parents[1].glob(f"lib/*/site-packages/{module}")
    source = file.read_text()
    assert [snippet for snippet in SNIPPETS[mode, module] if snippet not in source] == []
