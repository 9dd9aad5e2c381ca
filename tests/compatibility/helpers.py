"""Access to fixture archives and raw stores that uses no private name of jupyter_rewind."""

import difflib
import hashlib
import json
import os
import pprint
import shlex
import sqlite3
import subprocess
import sys
import tarfile
import time
from compression import zstd
from contextlib import closing
from pathlib import Path

from xxhash import xxh3_64_hexdigest

FIXTURES = Path(__file__).with_name("fixtures")
RELEASED = Path(__file__).with_name("released")
FIXTURE_PYTHON = "/tmp/rewind-fixture/environment/bin/python"
FIXTURE_WORKSPACES = "/tmp/rewind-fixture/build/workspaces"
SYSTEM_PATH = os.get_exec_path()
HOOK_SETTINGS_PATHS = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}


def isolate_environment(monkeypatch, directory):
    """Point HOME, git and every Jupyter directory into `directory`. Return the variables."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "HOME")
    environment = {name: str(directory / "environment" / name.lower()) for name in names}
    for path in environment.values():
        Path(path).mkdir(parents=True, exist_ok=True)
    git_config = "[user]\nname = Test\nemail = test@example.invalid\n"
    Path(environment["HOME"], ".gitconfig").write_text(git_config)
    # Only these programs are on PATH, so that no installed agent client can run.
    program_directory = directory / "environment/bin"
    program_directory.mkdir(exist_ok=True)
    for name in ("git", "grep", "rm", "sh"):
        if not (program_directory / name).exists():
            source = next(path for path in SYSTEM_PATH if Path(path, name).exists())
            (program_directory / name).symlink_to(Path(source, name))
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{program_directory}"
    for name in list(os.environ):
        if name.startswith(("CLAUDE_", "CODEX_", "GEMINI_", "JUPYTER_REWIND_", "GIT_", "XDG_")):
            monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return environment


def get_config_path(extension):
    return Path(os.environ["JUPYTER_CONFIG_DIR"], f"jupyter_rewind_config.{extension}")


def write_settings(**settings):
    get_config_path("json").write_text(json.dumps({"RewindSettings": settings}))


def get_store_path(workspace):
    digest = xxh3_64_hexdigest(os.fsencode(workspace))
    return Path(os.environ["JUPYTER_DATA_DIR"], "rewind", digest)


def extract_archive(name, directory):
    with tarfile.open(FIXTURES / name) as archive:
        archive.extractall(directory, filter="fully_trusted")
    # With the default of 90 days, garbage collection would remove the fixture as it ages.
    write_settings(max_days=36500)


def install_store(source, workspace):
    """Make the extracted store `source` the store of `workspace`."""
    store = get_store_path(workspace)
    store.parent.mkdir(exist_ok=True)
    source.rename(store)


def extract_workspace(name, directory):
    """Extract workspace `name` of format-1-complete.tar.xz with its store. Return its path."""
    extract_archive("format-1-complete.tar.xz", directory)
    workspace = (directory / "workspaces" / name).resolve()
    store = directory / "stores" / xxh3_64_hexdigest(f"{FIXTURE_WORKSPACES}/{name}".encode())
    metadata = json.loads((store / "workspace.json").read_text())
    (store / "workspace.json").write_text(json.dumps(metadata | {"root": str(workspace)}))
    install_store(store, workspace)
    (directory / "stores/sessions").rename(get_store_path(workspace).with_name("sessions"))
    return workspace


def execute_sql(workspace, statement, *parameters):
    path = get_store_path(workspace) / "index.sqlite"
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        return database.execute(statement, parameters).fetchall()


def read_table(workspace, table):
    """Return the decoded JSON body of each row, by decoded key."""
    rows = execute_sql(workspace, f"SELECT key, body FROM {table} ORDER BY key")
    return {json.loads(str(key)): json.loads(body) for key, body in rows}


def audit_table(workspace, table):
    """Log inserts and updates in `table`. Return a function that returns the written bodies."""
    execute_sql(workspace, f"CREATE TABLE audit_{table} (record)")
    for event in ("INSERT", "UPDATE"):
        execute_sql(
            workspace,
            f"CREATE TRIGGER audit_{table}_{event} AFTER {event} ON {table} "
            f"BEGIN INSERT INTO audit_{table} VALUES (NEW.body); END",
        )
    query = f"SELECT record FROM audit_{table} ORDER BY rowid"
    return lambda: [json.loads(body) for (body,) in execute_sql(workspace, query)]


def read_content(workspace, ref):
    """Return the bytes of `ref`, decoded as the store format documents."""
    query = "SELECT pack, start, length, data FROM pieces WHERE ref = ?"
    [(pack, start, length, data)] = execute_sql(workspace, query, ref)
    if pack:
        data = (get_store_path(workspace) / "packs" / pack).read_bytes()[start : start + length]
    if ref[0] in "xs":
        return data
    data = zstd.decompress(data)
    if ref[0] == "l":
        return b"".join(read_content(workspace, child) for child in data.decode().split())
    return data


def select_expected(actual, expected):
    """Return `actual` without the dictionary keys that `expected` lacks, at every depth.

    Comparing the result with `expected` allows added fields, and fails for a removed one.
    """
    if isinstance(actual, dict) and isinstance(expected, dict):
        keys = [key for key in expected if key in actual]
        return {key: select_expected(actual[key], expected[key]) for key in keys}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected, actual, expected, strict=True))
    return actual


def assert_includes(actual, expected):
    selected = select_expected(actual, expected)
    assert selected == expected, "\n".join(
        difflib.unified_diff(*map(format_lines, (expected, selected)), "expected", "actual")
    )


def format_lines(value):
    return pprint.pformat(value).splitlines()


def get_attributes(instance, names):
    return {name: getattr(instance, name) for name in names}


def write_notebook(path, *sources):
    """Write code cells with the ids `cell-1`, `cell-2` and so on."""
    defaults = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [
        defaults | {"id": f"cell-{number}", "source": source}
        for number, source in enumerate(sources, 1)
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    path.write_text(json.dumps(notebook))


def read_sources(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]


def read_outputs(path):
    cells = json.loads(path.read_bytes())["cells"]
    return [["".join(output["text"]) for output in cell["outputs"]] for cell in cells]


def get_file_digests(workspace):
    """Describe each path outside `.git` as `expected.json` of format-1-complete.tar.xz does."""
    digests = {}
    for path in workspace.rglob("*"):
        if ".git" in path.relative_to(workspace).parts:
            continue
        if path.is_symlink():
            digest = f"link {os.readlink(path)}"
        elif path.is_dir():
            digest = "directory"
        elif path.suffix == ".ipynb":
            digest = [read_sources(path), read_outputs(path)]
        elif path.suffix == ".chat":
            digest = [message["body"] for message in json.loads(path.read_text())["messages"]]
        else:
            digest = f"{path.stat().st_mode:o} {hashlib.sha256(path.read_bytes()).hexdigest()}"
        digests[str(path.relative_to(workspace))] = digest
    return digests


def get_contents(messages):
    return [message["content"] for message in messages]


def run_program(*command, **options):
    """Return the standard output of `command`, which must exit with 0."""
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_git(repository, *arguments):
    return run_program("git", *arguments, cwd=repository).strip()


def create_repository(directory):
    run_git(directory, "init", "--initial-branch=main")
    run_git(directory, "commit", "--allow-empty", "--message=Initial")


def run_released_hook(settings_path, event, **payload):
    """Run the command that release 0.1.0 installed, with only its interpreter path replaced."""
    [group] = json.loads(settings_path.read_text())["hooks"][event]
    command = group["hooks"][0]["command"].replace(FIXTURE_PYTHON, shlex.quote(sys.executable))
    return run_program("sh", "-c", command, input=json.dumps(payload | {"hook_event_name": event}))


def wait_until(condition, timeout=90):
    """Poll `condition` and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout} s"
        time.sleep(0.02)
    return value
