"""The Python names and settings that the docs of release 0.1.0 show. Additions are allowed."""

import inspect
from importlib.metadata import entry_points

import pytest
from traitlets.config import Configurable

from jupyter_rewind import ConflictError, Rewind, RewindError
from tests.compatibility.helpers import (
    get_attributes,
    get_config_path,
    get_contents,
    write_settings,
)

REQUIRED = inspect.Parameter.empty
# Method: (positional parameters in order, keyword parameters), each with its default.
SIGNATURES = {
    "__init__": ({"path": ".", "thread": None}, {}),
    "turn": ({"prompt": REQUIRED}, {}),
    "messages": ({}, {}),
    "checkpoints": ({"text": ""}, {"all_threads": False}),
    "save": ({"label": ""}, {}),
    "pin": ({"seq": REQUIRED, "pinned": True}, {}),
    "restore": (
        {
            "seq": REQUIRED,
            "code": True,
            "conversation": True,
            "everything": False,
            "only": None,
            "conflicts": "stop",
        },
        {"lesson": None, "dry_run": False, "confirm": False},
    ),
    "undo": ({}, {"confirm": False}),
    "clear": ({}, {"confirm": False}),
    "diff": ({"seq": REQUIRED, "other": None}, {}),
    "summarize": (
        {"seq": REQUIRED, "direction": REQUIRED, "focus": None},
        {"text": None, "dry_run": False, "confirm": False},
    ),
    "fork": (
        {"seq": REQUIRED, "folder": None},
        {"code": False, "conflicts": "stop", "confirm": False},
    ),
    "status": ({}, {}),
    "verify": ({}, {}),
    "gc": ({}, {}),
}
SETTING_DEFAULTS = {
    "max_file_bytes": 2 * 10**9,
    "max_files": 500_000,
    "max_checkpoints": 1000,
    "max_days": 90,
    "quota_bytes": 10 * 10**9,
    "quota_share": 0.2,
    "min_free_bytes": 10**9,
    "network": None,
    "summarizer": None,
    "auto_turns": True,
    "auto_quiet_seconds": 10,
    "git_branch": False,
}


@pytest.fixture
def rewind(workspace):
    """A thread with two turns, which set a.txt to 1 and to 2."""
    with Rewind(thread="agent") as client:
        for number in (1, 2):
            with client.turn(f"Prompt {number}") as turn:
                (workspace / "a.txt").write_text(str(number))
                turn.reply(text=f"Reply {number}")
        yield client


@pytest.mark.parametrize("method", SIGNATURES)
def test_method_accepts_documented_parameters(method):
    positional, keyword = SIGNATURES[method]
    signature = inspect.signature(getattr(Rewind, method))
    parameters = positional | keyword
    assert list(signature.parameters)[1 : len(positional) + 1] == list(positional)
    assert {name: signature.parameters[name].default for name in parameters} == parameters
    signature.bind(None, *positional, **keyword)
    signature.bind(None, **parameters)


def test_turn_has_seq_notice_and_steps(rewind, workspace):
    rewind.restore(2, lesson="Use 3")
    with rewind.turn(prompt="Prompt 3") as turn:
        (workspace / "a.txt").write_text("3")
        turn.step(tool="shell", arguments="echo 3", outside=True)
    assert turn.seq == 4
    assert "Use 3" in turn.notice
    assert ["echo 3" in command for command in rewind.restore(4).commands] == [True]


def test_result_has_documented_fields(rewind):
    result = rewind.restore(2)
    assert get_attributes(result, ("prompt", "tip", "thread")) == {
        "prompt": "Prompt 2",
        "tip": 3,
        "thread": "agent",
    }
    assert isinstance(result.summary, str)
    for name in ("conflicts", "skipped", "variables"):
        assert list(getattr(result, name)) == []
    assert all(isinstance(note, str) for note in result.notes)
    assert [change.path for change in result.changes] == ["a.txt"]
    assert [(change.old, change.new) for change in rewind.diff(2, 3).changes] == [("1", "2")]
    assert rewind.messages() == [
        {"role": "user", "content": "Prompt 1"},
        {"role": "assistant", "content": "Reply 1"},
    ]


def test_conflict_error_and_choices(rewind, workspace):
    (workspace / "a.txt").write_text("mine")
    with pytest.raises(RewindError) as error:
        rewind.restore(2)
    assert type(error.value) is ConflictError
    assert [change.path for change in error.value.conflicts] == ["a.txt"]
    rewind.restore(2, conflicts="keep-mine")
    assert (workspace / "a.txt").read_text() == "mine"
    rewind.restore(1, conflicts="overwrite")
    assert not (workspace / "a.txt").exists()


def test_summarize_fork_and_clear(rewind, workspace):
    assert rewind.summarize(2, "from", text="Second turn", dry_run=True).text == "Second turn"
    rewind.summarize(2, "up-to", text="First turn")
    summary, *rest = get_contents(rewind.messages())
    assert "First turn" in summary
    assert rest == ["Prompt 2", "Reply 2"]
    rewind.clear()
    assert rewind.messages() == []
    with Rewind(thread=rewind.fork(2, code=True).thread) as fork:
        assert get_contents(fork.messages()) == ["Prompt 1", "Reply 1"]
    assert (workspace / "a.txt").read_text() == "1"


def test_maintenance_results_have_the_fields_of_the_json_output(rewind, run_cli):
    for command in ("status", "verify", "gc"):
        result = getattr(rewind, command)()
        assert [key for key in run_cli(command) if not hasattr(result, key)] == []


@pytest.mark.parametrize("name", ["store_dir", *SETTING_DEFAULTS])
def test_setting_is_read_and_validated(name):
    write_settings(**{name: {"invalid": "type"}})
    with pytest.raises(RewindError, match=name), Rewind() as rewind:
        rewind.save()


def list_subclasses(base):
    return [base, *(item for child in base.__subclasses__() for item in list_subclasses(child))]


def test_setting_defaults(rewind):
    [settings_class] = {
        item for item in list_subclasses(Configurable) if item.__name__ == "RewindSettings"
    }
    assert get_attributes(settings_class(), SETTING_DEFAULTS) == SETTING_DEFAULTS


def test_store_dir_and_summarizer_settings(tmp_path):
    get_config_path("py").write_text(
        f"c.RewindSettings.store_dir = {str(tmp_path / 'stores')!r}\n"
        "c.RewindSettings.summarizer = lambda request: 'Has focus' * ('colors' in request)\n"
    )
    with Rewind(thread="agent") as rewind:
        with rewind.turn("Prompt") as turn:
            turn.reply("Reply")
        assert rewind.summarize(turn.seq, "from", focus="colors").text == "Has focus"
    assert len(list(tmp_path.glob("stores/*/index.sqlite"))) == 1


def test_persona_memory_members():
    from jupyter_rewind.agents.memory import PersonaMemory

    members = {"write": 1, "read": 2, "ask": 1, "watch": 1, "stop": 1}
    for name, argument_count in members.items():
        inspect.signature(getattr(PersonaMemory, name)).bind(None, *range(argument_count))
    assert PersonaMemory.lasting is False
    assert PersonaMemory.reports_steps is False
    assert entry_points(group="jupyter_rewind.memory").names
