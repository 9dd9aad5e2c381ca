"""The REST API and the kernel settings of release 0.1.0. Additions are allowed."""

import json
import os
import shutil
import uuid

import pytest

from tests.compatibility.helpers import (
    RELEASED,
    assert_includes,
    create_repository,
    get_config_path,
    get_contents,
    isolate_environment,
    write_notebook,
)

RELEASED_API = json.loads((RELEASED / "openapi.json").read_text())
OPERATIONS = [(path, method) for path, item in RELEASED_API["paths"].items() for method in item]

SLOW_VARIABLE = """
import time

class SlowItem:
    def __reduce__(self):
        deadline = time.monotonic() + 0.003
        while time.monotonic() < deadline:
            pass
        return int, ()

slow = [SlowItem() for _ in range(1000)]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, start_server):
    """It has the example configuration of docs/variables.md, with lower limits from flags."""
    directory = tmp_path_factory.mktemp("rest").resolve()
    root = directory / "root"
    root.mkdir()
    for name in ("limits", "cells"):
        write_notebook(root / f"{name}.ipynb", "a = 1")
    limits = ("--RewindKernels.max_bytes=1000000", "--RewindKernels.max_seconds=1.5")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_environment(monkeypatch, directory)
        shutil.copy(RELEASED / "variables.py", get_config_path("py"))
        with start_server(root, *limits) as started:
            yield started


@pytest.fixture(scope="module")
def current_api(server):
    return server.request("GET", "api/rewind/openapi.json")


@pytest.fixture
def thread(server):
    """A new thread name, which is also the name of its directory."""
    name = uuid.uuid4().hex
    (server.root / name).mkdir()
    return name


def flatten_schema(api, schema, path=""):
    """Yield (path, kind, value) for each type, enum value, default and required field.

    References are resolved, because the names of schemas are not part of the API.
    """
    if "$ref" in schema:
        target = api["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        yield from flatten_schema(api, target, path)
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from flatten_schema(api, option, path)
    if "type" in schema:
        yield path, "type", schema["type"]
    if "default" in schema and schema["default"] not in ([], {}):
        yield path, "default", json.dumps(schema["default"])
    for value in schema.get("enum", ()):
        yield path, "enum", value
    for name in schema.get("required", ()):
        yield f"{path}.{name}", "required", True
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", "field", True
        yield from flatten_schema(api, field, f"{path}.{name}")
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from flatten_schema(api, schema[keyword], f"{path}[]")


def flatten_operation(api, path, method):
    """Return the facts of an operation's request, and those of its responses."""
    operation = api["paths"][path][method]
    request, responses = set(), set()
    if body := operation.get("requestBody"):
        request.update(flatten_schema(api, body["content"]["application/json"]["schema"]))
    for parameter in operation.get("parameters", ()):
        request.update(flatten_schema(api, parameter["schema"], parameter["name"]))
        if parameter.get("required"):
            request.add((parameter["name"], "required", True))
    for status, response in operation["responses"].items():
        schema = response["content"]["application/json"]["schema"]
        responses.update(flatten_schema(api, schema, status))
    return request, {fact for fact in responses if fact[1] not in ("default", "required")}


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_operation_keeps_its_fields(current_api, path, method):
    released_request, released_responses = flatten_operation(RELEASED_API, path, method)
    request, responses = flatten_operation(current_api, path, method)
    assert released_responses - responses == set()
    assert {fact for fact in released_request - request if fact[1] != "required"} == set()
    # A new required field would reject existing requests, unless it is inside a new field.
    released_paths = {fact[0] for fact in released_request}
    required_paths = {fact[0] for fact in request - released_request if fact[1] == "required"}
    assert {name for name in required_paths if name.rpartition(".")[0] in released_paths} == set()


def record_turn(server, thread, text):
    """Write `text` to THREAD/a.txt in a turn, and return the seq of the turn."""
    seq = server.post("begin", thread=thread, prompt=f"Write {text}", folder=thread)["seq"]
    (server.root / thread / "a.txt").write_text(text)
    step = server.post("step", thread=thread, call={"name": "write", "arguments": "a.txt"})
    assert_includes(step, {"kind": "step", "parent": seq})
    server.post("end", thread=thread, replies=["Done"])
    return seq


def get_refusal(server, endpoint, **fields):
    """Return the status and the error name of a request that must fail."""
    status, body = server.post_expecting_error(endpoint, **fields)
    assert body["message"]
    return status, body["error"]


def test_endpoints_record_and_restore(server, thread):
    path = server.root / thread / "a.txt"
    create_repository(path.parent)
    first_seq, seq = (record_turn(server, thread, text) for text in ("1", "2"))
    listed = server.request("GET", f"api/rewind/checkpoints?thread={thread}&text=Write%202")
    assert_includes(listed, [{"seq": seq, "kind": "turn", "outcome": "finished"}])
    assert server.post("thread") == thread
    assert server.post("join") is None
    assert server.post("branch", thread=thread)["done"] is True
    changes = server.post("diff", seq=seq, detail=True)["changes"]
    assert_includes(changes, [{"path": f"{thread}/a.txt", "old": "1", "new": "2"}])

    preview = server.post("restore", seq=seq, dry_run=True)
    assert server.post("restore", seq=seq, token=preview["token"])["done"] is True
    assert path.read_text() == "1"
    assert get_contents(server.post("messages", thread=thread)) == ["Write 1", "Done"]
    server.post("undo", thread=thread)
    assert path.read_text() == "2"

    assert server.post("summarize", seq=seq, direction="from", text="Two")["text"] == "Two"
    assert server.post("fork", seq=seq)["thread"] != thread
    server.post("clear", thread=thread)
    assert server.post("messages", thread=thread) == []
    assert_includes(
        server.post("pin", seq=seq, pinned=True, label="A"), {"pinned": True, "label": "A"}
    )
    assert server.post("forget", seq=first_seq)["checkpoints"] == 2
    assert server.post("gc")["checkpoints"] == 0
    assert server.request("GET", "api/rewind/verify")["problems"] == []
    assert_includes(server.post("status"), {"workspace": str(server.root), "server": True})


def test_cell_and_hook_endpoints(server, thread):
    server.post("save", thread=thread, notebook="cells.ipynb")
    [version] = server.post("cell", path="cells.ipynb", cell="1")
    assert "".join(version["cell"]["source"]) == "a = 1"
    session = {"agent": "claude", "session": "2531847d", "folder": str(server.root / thread)}
    server.post("hook", **session, pid=os.getpid(), event="UserPromptSubmit", prompt="Task")
    server.post("hook", **session, pid=os.getpid(), event="Stop", reply="Done")
    assert get_contents(server.post("messages", thread="claude:2531847d")) == ["Task", "Done"]


def test_error_names(server, thread):
    seq = record_turn(server, thread, "1")
    token = server.post("restore", seq=seq, dry_run=True)["token"]
    assert get_refusal(server, "restore", seq="invalid") == (400, "UsageError")
    assert get_refusal(server, "restore", seq=10**9) == (409, "RewindError")
    record_turn(server, thread, "2")
    assert get_refusal(server, "restore", seq=seq, token=token) == (409, "StalePlanError")

    other_thread = f"{thread}-other"
    server.post("begin", thread=other_thread, prompt="Edit", folder=thread)
    (server.root / thread / "a.txt").write_text("3")
    server.post("end", thread=other_thread)
    assert get_refusal(server, "restore", seq=seq) == (409, "ConflictError")

    running_seq = server.post("begin", thread=thread, prompt="Run", pid=os.getpid())["seq"]
    assert get_refusal(server, "restore", seq=running_seq) == (409, "BusyError")
    assert server.post("restore", seq=running_seq, confirm=True)["done"] is True


def test_kernel_settings_limit_what_is_stored(server, thread):
    kernel = server.start_kernel("limits.ipynb")

    def get_fates(definition, change):
        kernel.run_as_user(definition)
        seq = server.post("save", thread=thread, notebook="limits.ipynb")["seq"]
        kernel.run_as_user(change)
        return {item["name"]: item["fate"] for item in server.post("restore", seq=seq)["variables"]}

    fates = get_fates(
        "small = raw_rows = embeddings = 1; large = bytes(range(256)) * 8000",
        "small = raw_rows = embeddings = large = 2",
    )
    not_covered = dict.fromkeys(("raw_rows", "embeddings", "large"), "not covered")
    assert_includes(fates, {"small": "restored"} | not_covered)
    assert kernel.evaluate("small, raw_rows, embeddings, large") == [1, 2, 2, 2]
    # It takes 3 s to pickle, which is within the default of max_seconds.
    assert get_fates(SLOW_VARIABLE, "slow = 2")["slow"] == "not covered"
