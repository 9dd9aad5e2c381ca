"""The probes, on objects that lack a private name."""

from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from jupyter_rewind.compat.persona_manager import intercept_messages
from jupyter_rewind.compat.rooms import get_room_provider
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError


def test_renamed_room_attribute_raises_instead_of_being_assigned():
    room = SimpleNamespace(file_api=SimpleNamespace())
    settings = {
        "yroom_manager": SimpleNamespace(get_room=lambda room_id: room),
        "file_id_manager": SimpleNamespace(get_id=lambda path: "id"),
    }
    with pytest.raises(RewindError) as error:
        get_room_provider(settings).set_last_modified("n.ipynb", datetime.now(UTC))
    assert error.value.diagnostic == ServerCode.UNSUPPORTED_VERSION(
        package="jupyter-server-documents", owner="SimpleNamespace", name="_last_modified"
    )


def test_unsupported_persona_is_reported_and_still_gets_its_messages():
    class PersonaManager:
        log, send_system_message, on_chat_message = Mock(), Mock(), Mock()

        def __init__(self):
            self.personas = {"agent": object()}

    app = SimpleNamespace(persona_manager_class=PersonaManager)
    apps = SimpleNamespace(extension_apps={"jupyter_ai_persona_manager": [app]})
    intercept_messages(SimpleNamespace(extension_manager=apps), lambda _: lambda message: True)

    manager = app.persona_manager_class()
    manager.on_chat_message("chat", "prompt")

    assert "cancel_response" in PersonaManager.send_system_message.call_args.args[0]
    PersonaManager.on_chat_message.assert_called_once_with(manager, "chat", "prompt")
