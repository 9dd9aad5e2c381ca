import asyncio
from types import SimpleNamespace

from jupyter_rewind.demo import persona, script


def test_data_is_loaded_when_a_cell_needs_it(monkeypatch):
    run_cell_ids, replies = [], []

    async def run_lab_command(command, timeout):
        result = {"cellId": "added"}
        if command["name"].endswith(":run-cell"):
            run_cell_ids.append(command["args"]["cellId"])
            if script.LOAD_CELL_ID not in run_cell_ids:
                result = {"success": False, "errorName": "NameError", "errorValue": "rides"}
        return {"success": True, "result": result}

    class DetachedPersona(persona.ScriptedPersona):
        chat = SimpleNamespace(get_path=lambda: "demo.chat")
        processing_message = SimpleNamespace(metadata=None)
        send_message = staticmethod(replies.append)
        __init__ = set_status = clear_status = lambda *_: None

    monkeypatch.setattr(persona, "emit_and_wait_for_result", run_lab_command)
    scripted_turn = script.find_scripted_turn("List the busiest days")

    asyncio.run(DetachedPersona().process_message(SimpleNamespace(body=scripted_turn.prompt)))

    assert run_cell_ids == ["added", script.LOAD_CELL_ID, "added"]
    assert replies == [scripted_turn.reply]
