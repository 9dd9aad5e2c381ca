"""Creating the demo's directory, and opening it in JupyterLab."""

import base64
import json
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

lazy from jupyterlab.commands import get_app_dir
lazy from jupyterlab.labapp import LabApp
lazy from jupyterlab_server.workspaces_handler import WorkspacesManager

from jupyter_rewind.demo import script
from jupyter_rewind.diagnostics.client import DemoCode
from jupyter_rewind.errors import RewindError

USAGE = "usage: jupyter rewind demo [DIRECTORY] [--json] [options of jupyter lab]"

_CHAT_PATH = "demo.chat"
_REQUIRED_MODULES = (
    "jupyterlab",
    "jupyter_ai_persona_manager",
    "jupyterlab_commands_toolkit",
    "pandas",
    "matplotlib",
)

# Jupyter AI loads personas from this directory, so the scripted one appears in no other project.
_PERSONA_PATH = ".jupyter/personas/scripted_persona.py"
_PERSONA_SOURCE = """\
from jupyter_rewind.demo import persona


class ScriptedPersona(persona.ScriptedPersona):
    pass
"""


def main(argv: list[str]) -> int:
    """Run `jupyter rewind demo`, passing unknown options to JupyterLab."""
    if {"-h", "--help"} & {*argv}:
        print(USAGE)
        return 0
    if missing := [name for name in _REQUIRED_MODULES if find_spec(name) is None]:
        raise RewindError(DemoCode.DEPENDENCY_MISSING(module=missing[0]))

    has_directory = bool(argv) and not argv[0].startswith("-")
    directory = Path(argv[0] if has_directory else "rewind-demo").expanduser().resolve()
    flags = [flag for flag in argv[has_directory:] if flag != "--json"]
    copy_demo_files(directory)
    print(
        json.dumps({"folder": str(directory)})
        if "--json" in argv
        else f"The demo is in {directory}.",
        flush=True,
    )
    # Temporary directories keep the user's own layouts and settings unchanged.
    with tempfile.TemporaryDirectory() as temporary_directory:
        layouts, settings = (
            Path(temporary_directory, "layouts"),
            Path(temporary_directory, "settings"),
        )
        _copy_settings_without_news(Path(get_app_dir(), "settings"), settings)
        WorkspacesManager(str(layouts)).save("default", json.dumps(_build_layout()))
        defaults = {
            "--ServerApp.root_dir": directory,
            "--LabApp.workspaces_dir": layouts,
            "--LabApp.app_settings_dir": settings,
            "--PersonaManager.default_persona_id": script.AGENT_ID,
        }
        overridden = {flag.partition("=")[0] for flag in flags}
        run_lab: Callable[[list[str]], None] = LabApp.launch_instance
        run_lab(
            [
                *(f"{name}={value}" for name, value in defaults.items() if name not in overridden),
                *flags,
            ]
        )
    return 0


def copy_demo_files(directory: Path) -> None:
    """Create the demo files that `directory` lacks, so that a second run keeps earlier work."""
    files = {_PERSONA_PATH: _PERSONA_SOURCE.encode(), _CHAT_PATH: _build_chat_json().encode()}
    files |= {path.name: path.read_bytes() for path in Path(__file__).with_name("files").iterdir()}
    try:
        if (
            directory.exists()
            and any(directory.iterdir())
            and not (directory / _PERSONA_PATH).exists()
        ):
            raise RewindError(DemoCode.DIRECTORY_NOT_EMPTY(directory=directory))
        for name, content in files.items():
            path = directory / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    except OSError as error:
        raise RewindError(
            DemoCode.COPY_FAILED(directory=directory, error=error.strerror)
        ) from error


def _copy_settings_without_news(settings: Path, destination: Path) -> None:
    """Copy the settings, disabling the news prompt, which would cover the undo button."""
    if settings.is_dir():
        shutil.copytree(settings, destination)
    (destination / "overrides.d").mkdir(parents=True, exist_ok=True)
    overrides = {"@jupyterlab/apputils-extension:notification": {"fetchNews": "false"}}
    (destination / "overrides.d" / "rewind-demo.json").write_text(json.dumps(overrides))


def _build_chat_json() -> str:
    avatar = base64.b64encode(script.AVATAR_PATH.read_bytes()).decode()
    greeting = {
        "type": "msg",
        "id": str(uuid.uuid4()),
        "body": script.GREETING,
        "time": time.time(),
        "raw_time": False,
        "sender": script.AGENT_ID,
    }
    agent = {
        "username": script.AGENT_ID,
        "name": script.AGENT_NAME,
        "display_name": script.AGENT_NAME,
        "avatar_url": f"data:image/svg+xml;base64,{avatar}",
        "bot": True,
    }
    chat = {
        "messages": [greeting],
        "users": {script.AGENT_ID: agent},
        "attachments": {},
        "metadata": {"id": uuid.uuid4().hex},
    }
    return json.dumps(chat, indent=2)


def _build_layout() -> dict[str, object]:
    """Return a JupyterLab workspace with the chat beside the notebook."""
    chat, notebook = f"chat:{_CHAT_PATH}", f"notebook:{script.NOTEBOOK_PATH}"
    areas = [
        {"type": "tab-area", "currentIndex": 0, "widgets": [widget]} for widget in (chat, notebook)
    ]
    dock = {
        "type": "split-area",
        "orientation": "horizontal",
        "sizes": [0.4, 0.6],
        "children": areas,
    }
    return {
        "metadata": {"id": "default"},
        "data": {
            "layout-restorer:data": {
                "main": {"dock": dock, "current": notebook},
                "left": {"collapsed": True, "visible": True},
            },
            chat: {"data": {"filepath": _CHAT_PATH, "inSidePanel": False, "startup": True}},
            notebook: {"data": {"path": script.NOTEBOOK_PATH, "factory": "Notebook"}},
        },
    }
