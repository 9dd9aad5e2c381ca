"""`%%ai` in a kernel that an editor starts."""

import os

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.prompts import PromptCode
from tests.support import notebooks
from tests.support.browser import get_mode_python
from tests.support.editor_kernel import EditorKernel
from tests.support.server import Server
from tests.support.terminal import MINIMAL_SERVER_OPTIONS

THREAD = "%%ai:n.ipynb"


def test_prompt_has_a_checkpoint_and_the_restored_history(root, tmp_path, model):
    python = get_mode_python("notebook-intelligence")
    env = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": model.url, "HTTPS_PROXY": model.url}
    notebooks.write_notebook(root / "n.ipynb", [])

    def send_prompt(text):
        output = kernel.run(f"%%ai openai/gpt-4o\n{text}")
        messages = model.requests[-1].messages
        return output, [message["content"] for message in messages if message["role"] == "user"]

    with EditorKernel(root, "n.ipynb", python, os.environ | env) as kernel, Rewind(root) as client:
        kernel.run("%load_ext jupyter_ai_magic_commands")
        send_prompt("one")
        send_prompt("two")
        client.thread = THREAD
        turns = client.checkpoints()
        assert [(turn.thread, turn.prompt, turn.outcome) for turn in turns] == [
            (THREAD, "one", "finished"),
            (THREAD, "two", "finished"),
        ]

        result = client.restore(turns[1].seq, code=False, lesson="be brief")

        assert str(PromptCode.MEMORY_DEFERRED(thread=THREAD)) in result.notes
        first, second = send_prompt("three")[1]
        assert (first, second.count("be brief")) == ("one", 1)
        assert send_prompt("four")[1] == [first, second, "four"]

        kernel.run_silently("import jupyter_rewind.client.ai_magic as m; m.begin_prompt = None")
        output, prompts = send_prompt("five")
        assert str(PromptCode.NOT_RECORDED(thread=THREAD, error="")) in output
        assert prompts[-1] == "five"

        # A server that does not manage the kernel records the prompt, without `begin_prompt`.
        with Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server"):
            send_prompt("six")
        assert [message["content"] for message in client.messages()][-2:] == ["six", "Noted."]
