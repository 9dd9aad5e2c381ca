import json
import shlex

import pytest

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.command_line import format_windows_command
from jupyter_rewind.agents.terminal.settings import (
    find_configured_agents,
    get_settings_path,
    install_hooks,
    list_hook_statuses,
    uninstall_hooks,
)
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from tests.support.terminal import isolate_from_installed_agents

CLAUDE = get_agent("claude")
USER_SETTINGS = {
    "model": "größer",
    "hooks": {
        "Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}],
        "SessionEnd": [],
    },
}


@pytest.fixture
def path(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    (root / ".claude").mkdir()
    return root / CLAUDE.project_settings_path


def get_status(path):
    (status,) = (item for item in list_hook_statuses([path.parents[1]]) if item.agent == "claude")
    return status


def assert_inactive(path, reason):
    expected = HookSettingsCode.HOOKS_INACTIVE(agent=CLAUDE.title, file=path, reason=reason)
    assert (get_status(path).active, get_status(path).summary) == (False, str(expected))


def test_install_keeps_other_settings_and_is_idempotent_and_reversible(path, tmp_path):
    target = tmp_path / "dotfiles.json"
    target.write_text(original := json.dumps(USER_SETTINGS, indent=4, ensure_ascii=False) + "\n")
    target.chmod(0o600)
    path.symlink_to(target)
    install_hooks(CLAUDE, path)
    installed = target.read_text()
    settings = json.loads(installed)
    assert settings["model"] == USER_SETTINGS["model"]
    assert settings["hooks"]["Stop"][:-1] == USER_SETTINGS["hooks"]["Stop"]
    install_hooks(CLAUDE, path)
    assert target.read_text() == installed
    assert get_status(path).active
    uninstall_hooks(CLAUDE, path)
    assert (target.read_text(), target.stat().st_mode & 0o777) == (original, 0o600)
    assert path.is_symlink()


def test_reinstall_keeps_the_index_of_a_correct_hook(path):
    install_hooks(CLAUDE, path)
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"] += USER_SETTINGS["hooks"]["Stop"]
    path.write_text(json.dumps(settings))
    install_hooks(CLAUDE, path)
    assert json.loads(path.read_text()) == settings


@pytest.mark.parametrize("text", ["{ // mine\n}", "[]", '{"hooks": 1}', '{"hooks": {"Stop": {}}}'])
def test_invalid_settings_are_not_overwritten(path, text):
    path.write_text(text)
    for update_hooks in (install_hooks, uninstall_hooks):
        with pytest.raises(RewindError) as error:
            update_hooks(CLAUDE, path)
        assert error.value.diagnostic.code == HookSettingsCode.SETTINGS_INVALID.id
    assert path.read_text() == text
    assert_inactive(path, HookSettingsCode.SETTINGS_UNREADABLE())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"StopFailure"', '"Other"', HookSettingsCode.HOOKS_INCOMPLETE(name="claude")),
        ('"hooks": {', '"disableAllHooks": true, "hooks": {', HookSettingsCode.HOOKS_DISABLED()),
    ],
)
def test_status_gives_the_reason_why_hooks_are_inactive(path, old, new, reason):
    install_hooks(CLAUDE, path)
    path.write_text(path.read_text().replace(old, new))
    assert_inactive(path, reason)


def test_claude_hooks_are_disabled_by_the_nearest_settings_that_have_the_key(path):
    install_hooks(CLAUDE, path)
    CLAUDE.get_user_settings_path().parent.mkdir()
    CLAUDE.get_user_settings_path().write_text('{"disableAllHooks": true}')
    assert_inactive(path, HookSettingsCode.HOOKS_DISABLED())
    path.with_name("settings.json").write_text('{"disableAllHooks": false}')
    assert get_status(path).active


@pytest.mark.parametrize("name", TERMINAL_AGENT_NAMES)
@pytest.mark.parametrize("is_user", [False, True])
def test_uninstall_removes_all_that_install_created(name, is_user, root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    (home := tmp_path / "home").joinpath(".config").mkdir()
    agent = get_agent(name)
    path = get_settings_path(agent, None if is_user else root)
    install_hooks(agent, path)
    installed = path.read_bytes()
    install_hooks(agent, path)
    assert path.read_bytes() == installed
    assert find_configured_agents(root, include_user=is_user) == [agent]
    (status,) = (item for item in list_hook_statuses([root]) if item.file)
    assert (status.agent, status.file, status.active) == (name, str(path), name != "codex")
    uninstall_hooks(agent, path)
    assert [*root.iterdir(), *home.rglob("*")] == [home / ".config"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        '// top\n{\n\t/* a "block" */\n\t"url": "https://a/*b*/" // last\n}\n',
        '{\n  "hooks": {\n    // mine\n    "AfterAgent": [\n      {} // end\n    ]\n  }\n}',
        "{\n  // nothing yet\n}\n",
    ],
)
def test_gemini_settings_keep_their_comments_and_layout(root, text, newline):
    agent, path = get_agent("gemini"), root / "settings.json"
    path.write_bytes(original := text.replace("\n", newline).encode())
    install_hooks(agent, path)
    installed = path.read_bytes()
    assert installed.count(b"jupyter_rewind.client.hook") == len(agent.events)
    assert installed.count(b"\n") == installed.count(newline.encode())
    uninstall_hooks(agent, path)
    assert path.read_bytes() == original


def test_cursor_settings_keep_other_hooks(root):
    agent, path = get_agent("cursor"), root / "hooks.json"
    settings = {"version": 1, "hooks": {"stop": [{"command": "./audit.sh"}]}}
    path.write_text(json.dumps(settings), encoding="utf-8-sig")
    install_hooks(agent, path)
    mine, installed = json.loads(path.read_text())["hooks"]["stop"]
    assert (mine, installed.keys()) == ({"command": "./audit.sh"}, {"command", "timeout"})
    uninstall_hooks(agent, path)
    assert json.loads(path.read_text()) == settings


def test_another_plugin_with_the_same_name_is_not_overwritten(root):
    (path := root / "jupyter-rewind.js").write_text("export default {};")
    for update_hooks in (install_hooks, uninstall_hooks):
        with pytest.raises(RewindError) as error:
            update_hooks(get_agent("opencode"), path)
        assert error.value.diagnostic.code == HookSettingsCode.SETTINGS_INVALID.id
    assert path.read_text() == "export default {};"


def test_windows_command_quotes_only_the_components_of_its_path():
    command = format_windows_command(r"C:\Users\Zoë O'Neil\R&D\python.exe", "codex")
    assert command.startswith("""C:/Users/"Zoë O'Neil"/"R&D"/python.exe -P -m """)
    assert shlex.split(command)[0] == "C:/Users/Zoë O'Neil/R&D/python.exe"
    with pytest.raises(RewindError) as error:
        format_windows_command(r"C:\$HOME\python.exe", "codex")
    assert error.value.diagnostic.code == HookSettingsCode.INTERPRETER_UNQUOTABLE.id


def test_copilot_hooks_below_the_repository_root_are_reported(root):
    (root / ".git").mkdir()
    agent = get_agent("copilot")
    assert install_hooks(agent, get_settings_path(agent, root)).active
    status = install_hooks(agent, get_settings_path(agent, root / "analysis"))
    assert not status.active
    assert status.diagnostic.arguments["reason"] == HookSettingsCode.NOT_REPOSITORY_ROOT(root=root)
