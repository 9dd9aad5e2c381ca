"""`jupyter rewind doctor`: a working set-up, and each problem that it names."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from jupyter_rewind import Rewind, __version__
from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.failures import record_hook_failure
from jupyter_rewind.api.health import Health, KernelHealth
from jupyter_rewind.client.cli import main
from jupyter_rewind.client.doctor import extension, report
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.diagnostics.client import ClientCode, HookCode
from jupyter_rewind.diagnostics.doctor import (
    DoctorCode,
    HookCheckCode,
    KernelCheckCode,
    ServerCheckCode,
)
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.history.journal import JournalEntry, JournalPhase
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.history.records import RestoreRecord
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.record_codec import encode_record
from tests.support import notebooks
from tests.support.diagnostics import list_codes
from tests.support.editor_kernel import EditorKernel
from tests.support.kernels import Kernel, run_server
from tests.support.settings import get_config_path, write_settings
from tests.support.terminal import isolate_from_installed_agents

AREAS = ("store", "server", "extension", "kernels", "hooks")
LAB_EXTENSION = Path(sys.prefix, "share/jupyter/labextensions/jupyter-rewind")


@pytest.fixture(autouse=True)
def isolated_project(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    monkeypatch.chdir(root)
    # The machine's own kernels and extensions are not the test's.
    for name in ("SYSTEM_JUPYTER_PATH", "SYSTEM_CONFIG_PATH"):
        monkeypatch.setattr(f"jupyter_core.paths.{name}", [])
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "0")


@pytest.fixture
def find_problems(monkeypatch):
    """Return a function that checks one area, and returns its problems' status by code."""

    def check_area(area):
        with monkeypatch.context() as patch:
            for other in {*AREAS} - {area, "server"}:
                patch.setattr(report, f"check_{other}", lambda *_: iter(()))
            result = report.build_report()
        problems = [check for check in result.checks[area] if check.status != "ok"]
        assert result.checks[area] and all(check.fix for check in problems)
        assert result.ok == all(check.status == "warning" for check in problems)
        return {code: check.status for check in problems for code in list_codes(check.diagnostic)}

    return check_area


@pytest.fixture
def store(root):
    """The directory of a closed store that has a pack."""
    (root / "data.bin").write_bytes(os.urandom(2 << 20))
    with Rewind(root) as rewind:
        rewind.save()
        return Path(rewind.status().store)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def run_doctor(capsys):
    capsys.readouterr()
    exit_code, result = main(["doctor", "--json"]), json.loads(capsys.readouterr().out)
    checks = [check for area in AREAS for check in result["checks"][area]]
    assert exit_code == (not result["ok"])
    return {check["diagnostic"]["code"]: check["status"] for check in checks}


@pytest.mark.parametrize("has_history", [False, True])
def test_a_working_installation_passes_and_stays_unchanged(tmp_path, request, capsys, has_history):
    if has_history:
        request.getfixturevalue("store")
    main(["install", "claude"])
    before = notebooks.read_directory(tmp_path)

    statuses = run_doctor(capsys)

    assert set(statuses.values()) == {"ok"}
    assert {HookCheckCode.HOOKS_WORK.id, KernelCheckCode.KERNELSPEC_WORKS.id} < statuses.keys()
    assert notebooks.read_directory(tmp_path) == before


def test_a_failure_is_printed_with_its_fix(capsys):
    get_config_path("py").write_text("c.RewindSettings.max_days = (")
    assert main(["doctor"]) == 1
    title, failure, fix, *_, summary = capsys.readouterr().out.splitlines()
    assert (title, failure.split()[0], fix.split()[0]) == ("store", "failed", "fix:")
    assert summary == str(DoctorCode.SOME_FAILED(count="1 check"))


def test_a_real_server_and_its_kernels(tmp_path, monkeypatch, capsys):
    with run_server(tmp_path) as server:
        monkeypatch.chdir(server.root)
        main(["install", "claude"])
        Kernel(server, "idle.ipynb").run("1")
        busy = Kernel(server, "busy.ipynb")
        busy.start_cell("__import__('threading').Event().wait()", id=busy.users_id())

        statuses = run_doctor(capsys)

        assert statuses.pop(KernelCheckCode.KERNEL_BUSY.id) == "warning"
        assert set(statuses.values()) == {"ok"}
        expected = ServerCheckCode.SERVER_WORKS, ServerCheckCode.LAB_EXTENSION_WORKS
        expected += KernelCheckCode.KERNEL_ANSWERS, HookCheckCode.HOOKS_WORK
        assert {code.id for code in expected} < statuses.keys()
        # This test's own writes to notebooks may be an unannounced turn.
        assert {c["thread"] for c in server.request("GET", "api/rewind/checkpoints")} <= {"auto"}
        busy.interrupt()


def test_a_kernel_without_a_server_answers(root, capsys):
    with EditorKernel(root):
        assert run_doctor(capsys)[KernelCheckCode.KERNEL_ANSWERS.id] == "ok"


def execute_sql(store, script):
    with closing(sqlite3.connect(store / "index.sqlite")) as connection:
        connection.executescript(script)


def damage_index(store):
    execute_sql(
        store,
        """CREATE TABLE extra (value); INSERT INTO extra VALUES (NULL); PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = 'CREATE TABLE extra (value NOT NULL)'
        WHERE name = 'extra'""",
    )


def add_journal_entry(store):
    restore = RestoreRecord("default", 1, frozenset())
    with closing(ChunkStore(store)) as opened:
        entry = JournalEntry("token", JournalPhase.STAGING, (), (), (), restore, (), None)
        RecordStore(opened).journal.put(0, entry)


STORE_FAULTS = {
    EngineCode.CONFIG_UNREADABLE: lambda _: get_config_path("json").write_text("{"),
    DoctorCode.STORE_NOT_WRITABLE: lambda store: write_settings(store_dir=str(store / "current")),
    StorageCode.FORMAT_TOO_NEW: lambda store: execute_sql(store, "PRAGMA user_version = 99"),
    StorageCode.DATABASE_DAMAGED: lambda store: (store / "index.sqlite").write_text("x" * 4096),
    StorageCode.RECORD_DAMAGED: lambda store: execute_sql(store, "UPDATE checkpoints SET sum = 0"),
    DoctorCode.INDEX_DAMAGED: damage_index,
    DoctorCode.PACKS_DAMAGED: lambda store: os.truncate(next(store.glob("packs/*")), 10),
    DoctorCode.STORE_FULL: lambda _: write_settings(quota_bytes=1000),
}
STORE_WARNINGS = {
    DoctorCode.OPERATION_PENDING: add_journal_entry,
    DoctorCode.FAILURES_LOGGED: lambda _: record_hook_failure(
        os.getcwd(), HookCode.SERVER_DISCONNECTED()
    ),
}


@pytest.mark.parametrize("code", STORE_FAULTS | STORE_WARNINGS, ids=lambda code: code.name)
def test_a_problem_of_the_store(store, find_problems, code):
    (STORE_FAULTS | STORE_WARNINGS)[code](store)
    assert find_problems("store") == {code.id: "failed" if code in STORE_FAULTS else "warning"}


def write_server_file(root, port, pid):
    info = {"root_dir": str(root), "url": f"http://127.0.0.1:{port}/", "pid": pid, "token": "t"}
    write_json(Path(os.environ["JUPYTER_RUNTIME_DIR"], f"jpserver-{pid}.json"), info)


@contextmanager
def serve_responses(root, responses):
    """Stand in for a server. `responses` has a status or a body by path, and 404 is the default."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = responses.get(self.path, 404)
            if response is not None:
                self.send_response(response if isinstance(response, int) else 200)
                self.end_headers()
                self.wfile.write(encode_record(response if not isinstance(response, int) else {}))

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            write_server_file(root, server.server_port, os.getpid())
            yield
        finally:
            server.shutdown()


HEALTH = "/api/rewind/health"


@pytest.mark.parametrize(
    ("responses", "code"),
    [
        ({"/api/sessions": None}, ClientCode.SERVER_UNRESPONSIVE),
        ({}, ClientCode.SERVER_LACKS_REWIND),
        ({HEALTH: 403}, ClientCode.SERVER_FORBIDDEN),
        ({HEALTH: 500}, ClientCode.SERVER_FAILED),
        ({"/api/rewind/openapi.json": 200}, ServerCheckCode.SERVER_OUTDATED),
        ({HEALTH: Health("99.0", "")}, ServerCheckCode.SERVER_OUTDATED),
    ],
)
def test_a_problem_of_the_server(root, find_problems, responses, code):
    with serve_responses(root, responses):
        assert find_problems("server") == {code.id: "failed"}


def test_the_file_of_a_server_that_exited(root, find_problems):
    with subprocess.Popen([sys.executable, "-Sc", ""]) as process:
        pass
    write_server_file(root, 0, process.pid)
    assert find_problems("server") == {ServerCheckCode.STALE_SERVER_FILE.id: "warning"}


def test_problems_that_a_working_server_reveals(root, tmp_path, find_problems):
    kernels = (
        KernelHealth("r.ipynb", KernelStateCode.NOT_PYTHON(language="R")),
        KernelHealth("dead.ipynb", KernelStateCode.DIED()),
    )
    with serve_responses(root, {HEALTH: Health(__version__, str(tmp_path / "other"), kernels)}):
        assert find_problems("store") == {ServerCheckCode.STORES_DIFFER.id: "warning"}
        assert find_problems("extension") == {ServerCheckCode.LAB_NOT_SERVED.id: "warning"}
        codes = KernelCheckCode.KERNEL_FAILED.id, KernelStateCode.DIED.id
        assert find_problems("kernels") == dict.fromkeys(codes, "failed")


def write_config(name, value):
    write_json(Path(os.environ["JUPYTER_CONFIG_DIR"], name), value)


def install_lab_extension(*, has_scripts=True, **fields):
    """Install a copy for the user, which hides that of the environment."""
    directory = Path(os.environ["JUPYTER_DATA_DIR"], "labextensions/jupyter-rewind")
    manifest = json.loads((LAB_EXTENSION / "package.json").read_text())
    write_json(directory / "package.json", manifest | fields)
    if has_scripts:
        shutil.copytree(LAB_EXTENSION / "static", directory / "static")


EXTENSION_FAULTS = {
    ServerCheckCode.SERVER_EXTENSION_DISABLED: lambda: write_config(
        "jupyter_server_config.json",
        {"ServerApp": {"jpserver_extensions": {"jupyter_rewind": False}}},
    ),
    ServerCheckCode.LAB_EXTENSION_DISABLED_IN_FILE: lambda: write_config(
        "labconfig/page_config.json", {"disabledExtensions": {"jupyter-rewind": True}}
    ),
    ServerCheckCode.LAB_EXTENSION_MISSING: lambda: install_lab_extension(has_scripts=False),
    ServerCheckCode.LAB_EXTENSION_OUTDATED: lambda: install_lab_extension(version="0.0.1"),
    ServerCheckCode.LAB_UNSUPPORTED: lambda: install_lab_extension(
        peerDependencies={"@jupyterlab/application": "^99.1.0"}
    ),
    DoctorCode.CHECK_CRASHED: lambda: install_lab_extension(version=None),
}


@pytest.mark.parametrize("code", EXTENSION_FAULTS, ids=lambda code: code.name)
def test_a_problem_of_the_extension(find_problems, code):
    EXTENSION_FAULTS[code]()
    assert find_problems("extension") == {code.id: "failed"}


def test_the_fix_names_the_file_that_disables_the_server_extension(monkeypatch):
    section = "jupyter_server_config"
    for name in (f"{section}.d/jupyter_rewind.json", f"{section}.json"):
        write_config(name, {"ServerApp": {"jpserver_extensions": {"jupyter_rewind": False}}})
        check = next(extension.check_extension(None))
        assert check.fix.endswith(str(Path(os.environ["JUPYTER_CONFIG_DIR"], name)))
    monkeypatch.setattr(extension, "jupyter_config_path", lambda: ["absent"])
    check = next(extension.check_extension(None))
    assert check.diagnostic == ServerCheckCode.SERVER_EXTENSION_MISSING()


def test_an_environment_without_jupyterlab(find_problems, monkeypatch):
    monkeypatch.setattr(extension, "find_spec", lambda _: None)
    assert find_problems("extension") == {ServerCheckCode.NO_LAB.id: "warning"}


def test_an_environment_without_kernels(find_problems, monkeypatch):
    monkeypatch.setattr(
        "jupyter_client.kernelspec.KernelSpecManager.find_kernel_specs", lambda _: {}
    )
    assert find_problems("kernels") == {KernelCheckCode.NO_KERNELSPEC.id: "warning"}


def test_broken_kernelspecs(tmp_path, find_problems):
    old_python = tmp_path / "python3.8"
    old_python.write_text("""#!/bin/sh\necho '[[3, 8], "6.0", false]'\n""")
    old_python.chmod(0o755)
    programs = {
        "removed": [str(tmp_path / "removed")],
        "old": [str(old_python)],
        "bare": [sys.executable, "-S"],
    }
    for name, program in programs.items():
        spec = {"argv": [*program, "-m", "ipykernel_launcher"], "language": "python"}
        write_json(Path(os.environ["JUPYTER_DATA_DIR"], "kernels", name, "kernel.json"), spec)
    assert find_problems("kernels") == {
        KernelCheckCode.KERNELSPEC_BROKEN.id: "failed",
        KernelCheckCode.PYTHON_TOO_OLD.id: "failed",
        KernelCheckCode.IPYKERNEL_UNSUPPORTED.id: "failed",
    }


def test_problems_of_hooks(root, tmp_path, find_problems):
    path = root / get_agent("claude").project_settings_path
    write_json(path, {})
    assert find_problems("hooks") == {HookCheckCode.HOOKS_MISSING.id: "warning"}

    main(["install", "claude"])
    installed = path.read_text()
    with serve_responses(root, {"/api": 200, "/api/rewind/hook": 403}):
        checks = report.check_hooks(root, root)
        assert [(check.status, bool(check.fix)) for check in checks] == [("failed", True)]

    path.write_text(installed.replace(sys.executable, str(tmp_path / "python")))
    assert find_problems("hooks")[HookSettingsCode.INTERPRETER_MISSING.id] == "failed"

    # The interpreter exists, and cannot import the package.
    (tmp_path / "python").symlink_to(os.path.realpath(sys.executable))
    assert find_problems("hooks")[HookCheckCode.HOOKS_FAILED.id] == "failed"

    write_json(path, json.loads(installed) | {"disableAllHooks": True})
    assert find_problems("hooks")[HookSettingsCode.HOOKS_DISABLED.id] == "failed"

    path.write_text("{")
    assert find_problems("hooks")[HookSettingsCode.SETTINGS_UNREADABLE.id] == "failed"


@pytest.mark.parametrize("is_for_user", [False, True])
def test_the_fix_of_a_hook_repairs_its_file(root, tmp_path, monkeypatch, is_for_user):
    agent = get_agent("claude")
    main(["install", "claude", *["--user"] * is_for_user])
    path = agent.get_user_settings_path() if is_for_user else root / agent.project_settings_path
    installed = path.read_text()
    path.write_text(installed.replace(sys.executable, str(tmp_path / "python")))
    (root / "inner").mkdir()

    (check,) = report.check_hooks(root, root / "inner")

    match = re.fullmatch(r"run `jupyter rewind (.+)`(?: in (.+))?", check.fix)
    monkeypatch.chdir(match[2] or root / "inner")
    main(match[1].split())
    assert path.read_text() == installed
