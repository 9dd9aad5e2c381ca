"""The model's next request shows what `%%ai` remembers."""

import pytest

from jupyter_rewind.diagnostics.prompts import PromptCode
from tests.support.browser import post_request
from tests.support.kernels import Kernel
from tests.support.model import Fail
from tests.support.server import wait_until

THREAD = "%%ai:magic/a.ipynb"
LOAD_EXTENSION = "%load_ext jupyter_ai_magic_commands"


@pytest.fixture(scope="module")
def kernel(server):
    started = Kernel(server, "magic/a.ipynb")
    started.run_as_user(LOAD_EXTENSION)
    yield started
    started.close()
    assert post_request(server, "status")["failures"] == []


@pytest.fixture
def send_prompt(kernel, model):
    """A function that runs a `%%ai` cell, and returns the user's messages to the model."""
    kernel.run_as_user("%ai reset")

    def send(text):
        kernel.run_as_user(f"%%ai openai/gpt-4o\n{text}")
        return [m["content"] for m in model.requests[-1].messages if m["role"] == "user"]

    return send


def find_seq(server, prompt):
    turns = post_request(server, "checkpoints", thread=THREAD)
    (seq,) = [turn["seq"] for turn in turns if turn["prompt"] == prompt]
    return seq


def test_history_goes_back_and_forward(server, kernel, send_prompt):
    for prompt in ("one", "two", "three", "four"):
        send_prompt(prompt)

    result = post_request(server, "restore", seq=find_seq(server, "three"))

    assert result["notes"] == [str(PromptCode.MEMORY_RESTORED(thread=THREAD))]
    transcript = "get_ipython().magics_manager.registry['AiMagics'].transcript"
    restored = kernel.run_as_user(f"print(*(entry['content'] for entry in {transcript}))")
    assert restored == "one Noted. two Noted.\n"
    post_request(server, "undo", thread=THREAD)
    assert send_prompt("five") == ["three", "four", "five"]
    post_request(server, "restore", seq=find_seq(server, "two"))
    assert send_prompt("six") == ["one", "six"]


def test_notice_is_delivered_once_and_outlasts_a_failed_prompt(server, model, send_prompt):
    send_prompt("abandoned")
    post_request(server, "restore", seq=find_seq(server, "abandoned"), lesson="keep {In} as text")
    model.on("failing", Fail(), tools=False)
    send_prompt("failing")

    (delivered,) = send_prompt("retried")

    assert delivered.count("keep {In} as text") == 1
    assert send_prompt("later") == [delivered, "later"]


def test_reset_after_a_restore_stays(server, kernel, send_prompt):
    send_prompt("kept")
    send_prompt("dropped")
    post_request(server, "restore", seq=find_seq(server, "dropped"))
    kernel.run_as_user("%ai reset")
    assert send_prompt("fresh") == ["fresh"]


def test_prompt_during_another_turn_has_a_checkpoint(server, send_prompt):
    post_request(server, "begin", thread="other", prompt="Work")
    send_prompt("first-concurrent")
    send_prompt("second-concurrent")
    post_request(server, "end", thread="other")
    post_request(server, "restore", seq=find_seq(server, "second-concurrent"), code=False)
    assert send_prompt("after")[:-1] == ["first-concurrent"]


def test_restore_reaches_a_restarted_kernel_at_its_next_prompt(server, kernel, send_prompt):
    send_prompt("before-restart")
    send_prompt("rewound")
    # Unlike a `%%ai` cell, this prompt has a turn that only its kernel ends.
    kernel.start_cell(
        "get_ipython().run_cell_magic('ai', 'openai/gpt-4o --eval', 'import time; time.sleep(999)')"
    )
    wait_until(lambda: post_request(server, "checkpoints", text="time.sleep", thread=THREAD))
    kernel.restart()
    wait_until(lambda: not any(turn["running"] for turn in post_request(server, "checkpoints")))

    result = post_request(server, "restore", seq=find_seq(server, "rewound"), code=False)

    assert str(PromptCode.MEMORY_DEFERRED(thread=THREAD)) in result["notes"]
    kernel.run_as_user(LOAD_EXTENSION)
    assert send_prompt("after-restart")[:-1] == ["before-restart"]
