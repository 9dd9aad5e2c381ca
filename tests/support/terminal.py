"""Terminal agents for tests: the real clients on a fake model, and a sender of hook payloads."""

import json
import os
import platform
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

import psutil

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import SessionPosition
from jupyter_rewind.agents.terminal.codex import AGENT as CODEX
from jupyter_rewind.agents.terminal.command_line import HOOK_MODULE
from tests.support.clients import create_isolated_env, create_isolated_path, install_clients
from tests.support.model import Call
from tests.support.server import create_jupyter_directories, wait_until

PINNED_PACKAGES = (
    "@anthropic-ai/claude-code@2.1.361",
    "@openai/codex@0.182.0",
    "@google/gemini-cli@0.72.0",
)
_TARGET = f"{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
# The makers' builds for this system, since the generic packages fetch several variants of them.
_NATIVE_PACKAGES = {
    "copilot": (f"@github/copilot-{_TARGET}", "1.0.102", "copilot"),
    "opencode": (f"opencode-{_TARGET}", "1.19.6", "bin/opencode"),
    "opencode-2": (f"@opencode/cli-{_TARGET}", "2.2.5", "bin/opencode"),
}
MINIMAL_SERVER_OPTIONS = [
    f"--ServerApp.jpserver_extensions=jupyter_{name}=False"
    for name in ("ai_jupyternaut", "ai_litellm", "ai_acp_client", "server_mcp")
]
"""Server options that leave out what is slow to start."""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-flash"},
}
_HEADLESS_COMMANDS = {
    "claude": "claude {} --allowedTools Bash Read NotebookEdit -p",
    "codex": "codex exec --skip-git-repo-check --sandbox danger-full-access {} -",
    "gemini": "gemini {} --yolo",
    "copilot": "copilot {} --disable-client-telemetry",
    "opencode": "opencode run {} --auto",
    # `--standalone` keeps it from starting or joining a background service.
    "opencode-2": "opencode run {} --auto --standalone",
}
_RESUME_LATEST_ARGUMENTS = {
    "claude": "--continue",
    "codex": "resume --last",
    "gemini": "--resume latest",
    "copilot": "--continue",
    "opencode": "--continue",
}


def isolate_from_installed_agents(tmp_path, monkeypatch):
    """Hide this machine's agents and their settings from the process."""
    (tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    prefixes = ("CLAUDE", "CODEX", "GEMINI", "COPILOT", "CURSOR", "OPENCODE", "XDG_CONFIG_HOME")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", create_isolated_path(tmp_path / "bin"))


def run_cli(*arguments, cwd, env=None, check=True):
    """Run `jupyter rewind --json`, and return the parsed output."""
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", *map(str, arguments), "--json"]
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert not (check and process.returncode), process.stderr
    return json.loads(process.stdout)


def get_resume_command(result):
    notes = result["notes"] if isinstance(result, dict) else result.notes
    (command,) = (note for note in notes if note.startswith("cd "))
    return command


def _install_program(variant):
    if variant in _NATIVE_PACKAGES:
        package, version, path = _NATIVE_PACKAGES[variant]
        return install_clients(f"{package}@{version}").parent / package / path
    programs = install_clients(*PINNED_PACKAGES)
    # With install scripts off, Claude Code's own program is only in its platform's package.
    claude = next(programs.parent.glob("@anthropic-ai/claude-code-*/claude"))
    return claude if variant == "claude" else programs / variant


def _create_offline_env(model):
    """Return the variables that point Copilot CLI and OpenCode at `model`, and at nothing else."""
    options = {"baseURL": f"{model.url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"fake": {}}}
    features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_ALLOW_ALL": "true",
        "COPILOT_PROVIDER_BASE_URL": options["baseURL"],
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "fake",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in features},
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            {"model": "fake/fake", "provider": {"fake": provider}}
        ),
        # OpenCode 1 tries to install its plugin types at each start.
        "npm_config_registry": model.url,
        "npm_config_fetch_retries": "0",
    }


class AgentClient:
    """A real agent, with Rewind's hooks installed in `directory`."""

    def __init__(self, variant, directory, tmp_path, model):
        """`variant` is an agent's name, or `opencode-2`."""
        self.variant, name = variant, variant.removesuffix("-2")
        self.name, self.directory, self.model = name, directory, model
        self.env = create_isolated_env(tmp_path / name, model) | create_jupyter_directories(
            tmp_path
        )
        self.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        self.env |= _create_offline_env(model)
        self.home, self._program = Path(self.env["HOME"]), Path(self.env["PATH"], name)
        self._program.symlink_to(_install_program(variant))
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(_GEMINI_SETTINGS))
        with (self.home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{directory}"]\ntrust_level = "trusted"\n')
        self._started = False

    def install_hooks(self, *options):
        self.run_cli("install", self.name, *options)
        return self

    def add_hook(self, event, command):
        """Add another program's hook to the project's settings."""
        path = self.directory / get_agent(self.name).project_settings_path
        settings = json.loads(path.read_text())
        settings["hooks"][event].append(get_agent(self.name).create_hook_entry(event, command))
        path.write_text(json.dumps(settings))

    def trust_hooks(self):
        """Write the configuration that Codex writes when the user has reviewed the hooks."""
        if self.name == "codex":
            script = "import sys, tests.support.terminal as t; t._print_trust(*sys.argv[1:])"
            command = [sys.executable, "-c", script, self._program, self.directory]
            text = subprocess.check_output(command, env=self.env, cwd=Path(__file__).parents[2])
            with (self.home / ".codex/config.toml").open("ab") as config:
                config.write(text)
        return self

    def run_cli(self, *arguments, **options):
        return run_cli(*arguments, cwd=self.directory, env=self.env, **options)

    def send_prompt(self, text, resume=None):
        """Prompt the last session, or that of the result `resume`; return the model's request."""
        line = _HEADLESS_COMMANDS[self.variant].format(
            _RESUME_LATEST_ARGUMENTS[self.name] * self._started
        )
        if resume:
            prefix, _, arguments = get_resume_command(resume).rpartition(f" {self.name} ")
            line = f"{prefix} {_HEADLESS_COMMANDS[self.variant].format(arguments)}"
        self._started = True
        process = subprocess.run(
            line,
            shell=True,
            cwd=self.directory,
            env=self.env,
            input=text,
            text=True,
            capture_output=True,
        )
        self.output = process.stdout + process.stderr
        assert process.returncode == 0, self.output
        if self.name == "opencode":
            # It waits only briefly for the hook that records the turn's end.
            for hook in self._list_hook_processes():
                wait_until(partial(_has_exited, hook))
        return self.model.request_for(text)

    def _list_hook_processes(self):
        return [
            process
            for process in psutil.process_iter(["cmdline", "cwd"])
            if HOOK_MODULE in (process.info["cmdline"] or ())
            and Path(process.info["cwd"] or "/").is_relative_to(self.directory)
        ]

    def create_shell_call(self, command):
        return {
            "claude": Call("Bash", {"command": command}),
            "codex": Call("exec_command", {"cmd": command, "login": False}),
            "gemini": Call("run_shell_command", {"command": command}),
            "copilot": Call("bash", {"command": command, "description": "Run it"}),
            "opencode": Call("bash", {"command": command, "description": "Run it"}),
            "opencode-2": Call("shell", {"command": command}),
        }[self.variant]

    def create_edit_calls(self, notebook, cell, old, new):
        """Return the tool calls that change the source of a one-line cell."""
        path, line = str(self.directory / notebook), '   "source": "{}"'.format
        if self.name == "claude":
            edit = {"notebook_path": path, "cell_id": cell, "new_source": new}
            return [Call("Read", {"file_path": path}), Call("NotebookEdit", edit)]
        if self.name == "gemini":
            edit = {"old_string": line(old), "new_string": line(new), "instruction": "Edit it."}
            return [Call("replace", {"file_path": path, **edit})]
        patch = f"*** Update File: {notebook}\n@@\n-{line(old)}\n+{line(new)}"
        return [
            self.create_shell_call(
                f"apply_patch <<'END'\n*** Begin Patch\n{patch}\n*** End Patch\nEND"
            )
        ]

    def read_transcripts(self):
        return {file: file.read_bytes() for file in self.home.glob(f".{self.name}/**/*.jsonl")}


def _has_exited(process):
    # In a container, nothing may reap an orphan.
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _print_trust(program, directory):
    with CODEX._start_app_server(SessionPosition("", "", False, "", directory, (program,))) as call:
        for hook in call("hooks/list", cwds=[directory])["data"][0]["hooks"]:
            print(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"')


class Hooks:
    """Sends Claude Code's payloads through the command that is installed for it."""

    def __init__(self, directory, env=None):
        self.directory, self.session = directory, str(uuid.uuid4())
        self.thread = f"claude:{self.session[-8:]}"
        self.env = dict(env or os.environ)
        self.transcript = Path(self.env["JUPYTER_DATA_DIR"], "transcripts", f"{self.session}.jsonl")
        file = run_cli("install", "claude", cwd=directory, env=self.env)["file"]
        hooks = json.loads(Path(file).read_text())["hooks"]
        self.command = hooks["Stop"][0]["hooks"][0]["command"]

    def run_hook(self, data, **env):
        """Run the installed command on `data`, and return its output."""
        process = subprocess.run(
            self.command,
            shell=True,
            input=data,
            cwd=self.directory,
            env=self.env | env,
            capture_output=True,
        )
        assert (process.returncode, process.stderr) == (0, b"")
        return process.stdout.decode()

    def create_payload(self, event, **fields):
        session_fields = {"session_id": self.session, "transcript_path": str(self.transcript)}
        return json.dumps(
            {**session_fields, "cwd": str(self.directory), "hook_event_name": event, **fields}
        ).encode()

    def prompt(self, text, key=None, **env):
        """Report a prompt, and return the context that the hook adds to it."""
        payload = self.create_payload(
            "UserPromptSubmit", prompt=text, prompt_id=key or str(uuid.uuid4())
        )
        output = self.run_hook(payload, **env)
        return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]

    def report_tool_call(self, name, **tool_input):
        assert not self.run_hook(
            self.create_payload("PostToolUse", tool_name=name, tool_input=tool_input)
        )

    def stop(self, reply="Done."):
        assert not self.run_hook(self.create_payload("Stop", last_assistant_message=reply))
