import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from jupyter_server.auth import Authorizer
from jupyter_server.services.contents.checkpoints import Checkpoints
from jupyter_server.services.contents.manager import ContentsManager
from tornado.httpclient import HTTPClientError

from jupyter_rewind.api.endpoints import REQUEST_TYPES
from jupyter_rewind.api.openapi import build_openapi_schema
from jupyter_rewind.api.requests import SaveRequest
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.server.rest.handlers import MAX_REQUEST_BYTES
from jupyter_rewind.worktree.writer import format_staged_name
from tests.support.settings import write_settings


class DenyingAuthorizer(Authorizer):
    permission = None

    def is_authorized(self, handler, user, action, resource):
        return (action, resource) != self.permission


class RemoteContentsManager(ContentsManager):
    checkpoints_class = Checkpoints


@pytest.fixture
def jp_server_config(request, tmp_path):
    extensions = {
        "jpserver_extensions": {"jupyter_rewind": True},
        "authorizer_class": DenyingAuthorizer,
    }
    return {
        "ServerApp": extensions | getattr(request, "param", {}),
        "RewindSettings": {"store_dir": str(tmp_path / "stores")},
    }


@pytest.fixture
def send_request(jp_fetch, jp_base_url):
    assert jp_base_url != "/"

    async def post(name, fields=None, **options):
        options = {"method": "POST", "body": json.dumps(fields or {})} | options
        try:
            response = await jp_fetch("api", "rewind", name, **options)
        except HTTPClientError as error:
            response = error.response
        return response.code, json.loads(response.body)

    return post


async def test_turn_is_recorded_and_restored(send_request, jp_root_dir):
    _, turn = await send_request("begin", {"thread": "t", "prompt": "Write"})
    (jp_root_dir / "a").write_text("x")
    await send_request("end", {"thread": "t", "replies": ["Done"]})
    _, checkpoints = await send_request(
        "checkpoints", method="GET", body=None, params={"text": "write"}
    )
    assert [(entry["seq"], entry["changed"]) for entry in checkpoints] == [(turn["seq"], "1 file")]
    assert await send_request("thread") == (200, "t")
    status, result = await send_request("restore", {"seq": turn["seq"]})
    assert (status, result["prompt"], os.listdir(jp_root_dir)) == (200, "Write", [])


async def test_every_endpoint_requires_authentication(
    http_server_client, jp_serverapp, jp_base_url
):
    for name in [*REQUEST_TYPES, "openapi.json"]:
        for method, body in (("GET", None), ("POST", "{}")):
            url = f"{jp_base_url}api/rewind/{name}"
            response = await http_server_client.fetch(
                url, method=method, body=body, raise_error=False
            )
            assert response.code == 403, (name, method)


@pytest.mark.parametrize(
    "permission",
    [
        ("read", "contents"),
        ("read", "rewind"),
        ("write", "contents"),
        ("write", "rewind"),
        ("execute", "kernels"),
    ],
)
async def test_every_endpoint_requires_its_permissions(send_request, jp_serverapp, permission):
    jp_serverapp.authorizer.permission = permission
    read_only = {"checkpoints", "prompt", "thread", "join", "messages", "status", "verify"}
    read_only |= {"undo-status", "stale-cells", "runs", "caller", "project", "checkpoint"}
    for name in REQUEST_TYPES:
        is_denied = permission[0] == "read" or name not in read_only
        assert ((await send_request(name))[0] == 403) == is_denied, name


async def test_join_with_only_read_permission_writes_nothing(
    send_request, jp_serverapp, jp_root_dir, tmp_path
):
    def read_stores():
        contents = {}
        for path in (tmp_path / "stores").rglob("*"):
            # SQLite's readers update the shared-memory index.
            if path.is_file() and not path.name.endswith("-shm"):
                contents[path] = path.read_bytes()
        return contents

    await send_request("save")
    (nested := jp_root_dir / "nested").mkdir()
    write_settings(store_dir=str(tmp_path / "stores"))
    with closing(Engine.open(nested.resolve(), watch=False)) as engine:
        engine.run(SaveRequest())
    before = read_stores()

    jp_serverapp.authorizer.permission = ("write", "rewind")
    for name in ("join", "status", "checkpoints"):
        assert (await send_request(name))[0] == 200
    assert read_stores() == before

    jp_serverapp.authorizer.permission = None
    assert len((await send_request("checkpoints"))[1]) == 1
    await send_request("join")
    assert len((await send_request("checkpoints"))[1]) == 2


async def test_get_is_rejected_for_a_request_that_writes(send_request):
    assert (await send_request("save", method="GET", body=None))[0] == 405


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("restore", "{"),
        ("restore", "[" * 100_000),
        ("restore", '{"seq": "one"}'),
        ("restore", '{"seq": 1, "dryrun": true}'),
        ("save", '{"folder": "../outside"}'),
        ("begin", '{"thread": "t", "prompt": "", "folder": "/etc"}'),
        ("begin", json.dumps({"thread": "t", "prompt": "x" * 5_000_001})),
        ("forget", '{"path": "a/../../b"}'),
        ("fork", '{"seq": 1, "folder": "../outside"}'),
    ],
    ids=lambda value: value[:40],
)
async def test_invalid_input_returns_a_usage_error(send_request, jp_root_dir, name, body):
    await send_request("save")
    status, response = await send_request(name, body=body)
    assert (status, response["error"]) == (400, "UsageError")
    assert len((await send_request("checkpoints"))[1]) == 1
    assert not (jp_root_dir.parent / "outside").exists()


async def test_oversized_request_is_rejected_before_its_body_is_read(send_request):
    headers = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    status, response = await send_request(
        "save",
        body=None,
        headers=headers,
        body_producer=lambda write: None,
        expect_100_continue=True,
    )
    assert (status, response["message"]) == (413, str(ServerCode.REQUEST_TOO_LARGE(megabytes=32)))


@pytest.mark.parametrize(
    "jp_server_config", [{"contents_manager_class": RemoteContentsManager}], indirect=True
)
async def test_contents_manager_without_a_file_system_is_reported(send_request):
    status, response = await send_request("save")
    assert (status, response["diagnostic"]["code"]) == (409, ServerCode.NO_FILE_SYSTEM.id)


async def test_served_openapi_schema_matches_the_committed_file(send_request):
    """`python -m jupyter_rewind.api.openapi > docs/openapi.json` writes it."""
    _, served = await send_request("openapi.json", method="GET", body=None)
    committed = json.loads((Path(__file__).parents[3] / "docs/openapi.json").read_text())
    assert served == committed
    assert set(build_openapi_schema()["paths"]) == {f"/api/rewind/{name}" for name in REQUEST_TYPES}


async def test_file_browser_never_lists_staged_files(jp_serverapp, jp_fetch):
    jp_serverapp.contents_manager.allow_hidden = True  # As Jupyter AI does.
    for name in (".hidden", format_staged_name("0" * 12)):
        Path(jp_serverapp.root_dir, name).touch()
    listing = json.loads((await jp_fetch("api", "contents")).body)["content"]
    assert [entry["name"] for entry in listing] == [".hidden"]
