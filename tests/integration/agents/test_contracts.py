"""The undocumented names of Jupyter AI and its libraries that Rewind depends on."""

import inspect
import subprocess
import sys
from importlib import import_module

import pytest

from jupyter_rewind.compat.probes import require_attributes
from jupyter_rewind.diagnostics.agents import CompatCode
from jupyter_rewind.errors import RewindError

ATTRIBUTES_BY_CLASS = {
    "jupyterlab_chat.websocket_model:WsChatModel": "_messages _indexes_by_id resolve_message "
    "broadcast to_dict save keep_alive",
    "jupyterlab_chat.ychat:YChat": "ymessages _indexes_by_id",
    "jupyter_ai_persona_manager:BasePersona": "_ensure_prepared track_processing",
    "jupyter_ai_jupyternaut.jupyternaut:JupyternautPersona": "_resolve_model get_memory_store",
    "jupyter_ai_acp_client.base_acp_persona:BaseAcpPersona": "_executable _create_session "
    "_record_new_session _load_session _notebook_guidance_sent "
    "_pending_session_recovery_context",
    "jupyter_ai_acp_client.default_acp_client:JaiAcpClient": "_load_session_rpc "
    "_get_mcp_servers _terminal_manager",
    "jupyter_server_mcp.extension:MCPExtensionApp": "mcp_server_instance",
    "acp.client.connection:ClientSideConnection": "_conn",
    "acp.connection:Connection": "_observers",
}


@pytest.mark.parametrize("owner", ATTRIBUTES_BY_CLASS)
def test_private_attributes_exist(owner):
    module, _, name = owner.partition(":")
    owner_class = getattr(import_module(module), name)
    source = inspect.getsource(owner_class)

    missing = [
        attribute
        for attribute in ATTRIBUTES_BY_CLASS[owner].split()
        if not (hasattr(owner_class, attribute) or f"self.{attribute}" in source)
    ]

    assert missing == []


def test_probe_names_the_missing_attribute():
    with pytest.raises(RewindError) as error:
        require_attributes([], "append", "_renamed")
    evidence = CompatCode.ATTRIBUTE_MISSING(owner="list", name="_renamed")
    assert error.value.diagnostic == CompatCode.UNSUPPORTED_VERSION(evidence=evidence)


def test_pending_lab_commands_are_exposed():
    assert import_module("jupyterlab_commands_toolkit.tools").pending_requests == {}


def test_server_extension_imports_no_optional_package():
    code = "import sys, jupyter_rewind.server.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    optional = ("jupyter_ai", "jupyterlab", "acp", "langchain", "fastmcp")
    assert [name for name in loaded if name.startswith(optional)] == []
