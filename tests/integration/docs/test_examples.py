"""The examples of the manual, extracted from its pages and run as a reader would.

With REWIND_UPDATE_EXAMPLES=1, an output that differs is written to its page instead of failing.
"""

import asyncio
import os
import shutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from jupyter_rewind.agents.memory import create_memory_adapter
from jupyter_rewind.engine.configuration import SettingTraits
from jupyter_rewind.history.conversation import Memory, Message
from jupyter_rewind.kernel_client.transfer import RewindKernels
from tests.support.example_session import ExampleSession
from tests.support.manual_pages import USER_PAGES, get_page_id, parse_examples, read_example_file
from tests.support.terminal import isolate_from_installed_agents

TRANSCRIPT_PAGES = [
    page
    for page in USER_PAGES
    if {"console", "ipython"} & {example.language for example in parse_examples(page.read_text())}
]
# tests/e2e/test_install.py runs the first, and .ci/run the second.
COMMANDS_RUN_ELSEWHERE = {'pip install ".[demo]" && jupyter rewind demo', "tests/run"}


@pytest.fixture
def session(root, tmp_path, tmp_path_factory, monkeypatch, capfd):
    git_path = shutil.which("git")
    isolate_from_installed_agents(tmp_path, monkeypatch)
    (tmp_path / "bin/git").symlink_to(git_path)
    # Each new home directory would otherwise build its own font cache.
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path_factory.getbasetemp() / "matplotlib"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(root)
    with ExampleSession(root, capfd) as opened:
        yield opened


@pytest.mark.parametrize("page", TRANSCRIPT_PAGES, ids=get_page_id)
def test_page_shows_the_real_output_of_its_examples(page, session):
    text, updates = page.read_text(), []
    for example in parse_examples(text):
        output = session.run_example(example)
        if example.output and not example.matches_output(output):
            if not os.environ.get("REWIND_UPDATE_EXAMPLES"):
                pytest.fail(f"{example.source}\n\nPage:\n{example.output}\n\nActual:\n{output}")
            updates.append((example, output))
    for example, output in reversed(updates):
        start = example.output_offset
        text = text[:start] + output + text[start + len(example.output) :]
        page.write_text(text)


def test_no_example_is_left_out():
    commands, file_names = set(), set()
    for page in USER_PAGES:
        examples = parse_examples(page.read_text())
        for example in examples:
            if example.language == "sh":
                commands |= {line.split("  #")[0].strip() for line in example.source.splitlines()}
            elif example.file_name and not any(
                other.source == f"python {example.file_name}" for other in examples
            ):
                file_names.add(f"{page.stem}: {example.file_name}")
    assert commands == COMMANDS_RUN_ELSEWHERE
    # The transcript of settings.md loads its two files. The others have tests below.
    assert file_names == {
        "settings: .rewindignore",
        "settings: jupyter_rewind_config.py",
        "jupyter-ai: my_package/rewind.py",
        "jupyter-ai: pyproject.toml",
        "library-settings: charts_rewind.py",
        "library-settings: pyproject.toml",
    }


def test_example_configuration_names_real_settings():
    config = SimpleNamespace(RewindSettings=SettingTraits(), RewindKernels=RewindKernels())
    names_before = [set(vars(section)) for section in vars(config).values()]
    exec(read_example_file("docs/reference/settings.md", "jupyter_rewind_config.py"), {"c": config})
    # A misspelled setting would become an ordinary attribute.
    assert [set(vars(section)) for section in vars(config).values()] == names_before
    assert config.RewindSettings.max_days != SettingTraits().max_days


def install_example_package(page_id, file_name, directory):
    """Write the page's file and the entry point in its pyproject.toml, as pip would."""
    project = tomllib.loads(read_example_file(page_id, "pyproject.toml"))["project"]
    ((group, entry_points),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entry_points.items())]
    files = {
        file_name: read_example_file(page_id, file_name),
        "example-1.dist-info/METADATA": "Name: example\nVersion: 1\n",
        "example-1.dist-info/entry_points.txt": "\n".join(lines),
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def test_example_memory_adapter_replaces_the_history(tmp_path, monkeypatch):
    directory = tmp_path / "site-packages"
    install_example_package("docs/reference/jupyter-ai.md", "my_package/rewind.py", directory)
    monkeypatch.syspath_prepend(directory)
    persona = type("MyPersona", (), {"__module__": "my_package", "name": "Mine"})()
    try:
        adapter = create_memory_adapter(persona)
    finally:
        for name in ("my_package", "my_package.rewind"):
            sys.modules.pop(name, None)

    asyncio.run(adapter.write(Memory((Message(id="1", role="user", content="Hello"),))))

    assert persona.history == [("user", "Hello")]


def test_example_settings_adapter_restores_an_option(session, tmp_path, monkeypatch, rewind):
    directory = tmp_path / "site-packages"
    install_example_package("docs/reference/library-settings.md", "charts_rewind.py", directory)
    (directory / "charts.py").write_text("options = {'theme': 'light'}")
    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
    session.start_kernel()
    session.run_turn("Use a dark theme", cell="import charts; charts.options['theme'] = 'dark'")

    assert "<setting charts theme>" in [change.name for change in rewind.restore("last").changes]
    assert session.kernel.evaluate("__import__('charts').options") == "{'theme': 'light'}"
