"""For any payload, the hook blocks nothing and the store stays intact."""

import io
import json
import os
from contextlib import nullcontext, redirect_stderr, redirect_stdout, suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jupyter_rewind import Rewind
from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.client import hook
from jupyter_rewind.diagnostics.client import HookCode
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from tests.support.fuzz import generate_frames
from tests.support.server import Server
from tests.support.terminal import MINIMAL_SERVER_OPTIONS, isolate_from_installed_agents

PAYLOAD_CODES = {code.id for code in HookCode if code.name.startswith("PAYLOAD_")}


def create_payloads(agent):
    common = {"session_id": "s", "cwd": ".", "transcript_path": "../transcript.jsonl"}
    fields = {
        "prompt": {"prompt": "Do it"},
        "tool": {"tool_name": "Bash", "tool_input": {"command": "make"}},
        "finished": {"last_assistant_message": "Done."},
    }
    return [
        {**common, "hook_event_name": event, "prompt_id": turn, **fields.get(kind, {})}
        for event, kind in get_agent(agent).events.items()
        for turn in "12"
    ]


_SESSIONS = st.sampled_from(TERMINAL_AGENT_NAMES).flatmap(
    lambda agent: st.tuples(
        st.just(agent), st.lists(generate_frames(create_payloads(agent)), max_size=6)
    )
)


@pytest.fixture(params=["with a server", "without"])
def run_hook(request, root, tmp_path, monkeypatch):
    """A function that runs the hook in this process, and returns the failures that it logged."""
    isolate_from_installed_agents(tmp_path, monkeypatch)
    monkeypatch.chdir(root)
    (tmp_path / "transcript.jsonl").write_text('{"promptId": "2", "message": {"content": "Next"}}')
    # It suits only a process that is about to exit.
    monkeypatch.setattr(hook, "_set_deadline", lambda _: None)

    def run_hook(agent, data):
        failures = []
        monkeypatch.setattr(
            hook, "record_hook_failure", lambda _, item, once: failures.append(item)
        )
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(out):
            assert hook.main([agent]) == 0
        output = json.loads(out.getvalue() or "{}")
        assert output.get("continue", True) and "decision" not in output
        return failures

    has_server = request.param == "with a server"
    with (
        Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server")
        if has_server
        else nullcontext()
    ):
        yield run_hook


def names_other_directory(root, data):
    """Return whether the payload's `cwd` is an existing directory other than `root`."""
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        return os.path.isdir(cwd := str(json.loads(data)["cwd"])) and not root.samefile(cwd)
    return False


def test_any_payload_is_accepted_or_diagnosed_and_the_next_prompt_is_recorded(root, run_hook):
    prompts = []

    @given(_SESSIONS)
    def check_session(session):
        agent, payloads = session
        assume(not any(names_other_directory(root, data) for data in payloads))
        for data in payloads:
            for failure in run_hook(agent, data):
                assert getattr(failure.arguments["error"], "code", failure) in PAYLOAD_CODES
        prompts.append(key := f"good{len(prompts)}")
        prompt_payload = next(item for item in create_payloads(agent) if "prompt" in item)
        valid_payload = prompt_payload | {"session_id": key, "prompt": key}
        assert run_hook(agent, json.dumps(valid_payload).encode()) == []

    check_session()
    with Rewind(root) as rewind:
        assert [item.prompt for item in rewind.checkpoints("good", all_threads=True)] == prompts
        assert rewind.verify().problems == ()
