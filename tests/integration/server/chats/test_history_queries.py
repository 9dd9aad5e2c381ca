"""History queries that are typed in a chat."""

from tests.support.kernels import Kernel
from tests.support.model import Say
from tests.support.server import wait_until


def test_each_query_answers_in_a_chat(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    kernel = Kernel(chat_server.server, f"{chat.directory.name}/work.ipynb")
    kernel.run_as_user("rows = {'a': 1}")
    (chat.directory / "notes.txt").write_text("before\n")
    chat_server.model.on("juliett", Say("Doubling the rows", hang=True))
    prompt_id = chat.send("juliett")
    wait_until(lambda: "Doubling the rows" in chat.bodies)
    kernel.run("rows['a'] = 21")
    (chat.directory / "notes.txt").write_text("after\n")
    chat_server.model.release()
    seq = chat.wait_for_turn(prompt_id)["seq"]

    assert "Doubling the rows" in chat.run_command("/rewind show last")
    assert "reply: Doubling the rows" in chat.run_command("/rewind list doubling")
    assert "\nbefore\n" in chat.run_command("/rewind cat last notes.txt")
    assert f"{seq} juliett 1| after" in chat.run_command("/rewind blame notes.txt")
    assert f"{seq} juliett" in chat.run_command("/rewind blame rows")
    assert f"{seq}  juliett  42" in chat.run_command("/rewind trace rows['a'] * 2")
    chat.run_command("/rewind load last rows")
    assert kernel.evaluate(f"rows_{seq}, rows") == [{"a": 1}, {"a": 21}]
    kernel.close()
