import os
import subprocess
import sys
from pathlib import Path

from tests.support.model import Call, FakeModel, Say

EXAMPLE = Path(__file__).parents[3] / "examples/agent_loop.py"


def test_example_restores_files_and_conversation(root):
    (root / "data.csv").write_text("rows")
    with FakeModel() as model:
        model.on("banana", Call("shell", {"command": "rm data.csv"}), Say("Removed."))
        output = subprocess.check_output(
            [sys.executable, EXAMPLE, "fake"],
            input="apple\nbanana\n/rewind 2\ncherry\n",
            text=True,
            cwd=root,
            env=os.environ | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"},
        )
    headline = (
        'Back 1 turn, to before "banana" (checkpoint 2): restored 1 file and the conversation'
    )
    assert f"[2] Removed.\n{headline}" in output
    assert (root / "data.csv").read_text() == "rows"
    sent = [message["content"] for message in model.request_for("cherry").messages]
    assert sent == ["apple", "Noted.", "cherry"]
