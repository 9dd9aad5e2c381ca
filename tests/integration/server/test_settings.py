"""A setting applies to every front end, wherever it is configured."""

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.diagnostics.engine import EngineCode
from tests.support.kernels import open_harness, run_server
from tests.support.server import Server
from tests.support.settings import get_config_path, write_settings
from tests.support.store import store_contains


def test_server_and_cli_read_the_same_config_file(tmp_path):
    get_config_path("py").write_text(
        "c.RewindSettings.quota_bytes = 77_000_000\nc.RewindKernels.exclude = ['raw']"
    )
    with run_server(tmp_path) as server, open_harness(server) as harness:
        assert harness.rewind.status().quota == 77_000_000
        harness.run("raw, small = ['nee' + 'dle'], [1]")
        outcomes = harness.run_and_restore("raw.append(1); small.clear()")
        assert (outcomes["raw"], outcomes["small"]) == ("not covered", "restored")
    assert not store_contains(tmp_path, "needle")


def test_server_only_limit_applies_while_the_server_is_down(root, tmp_path):
    def count_checkpoints_after_gc():
        with Rewind(root) as rewind:
            assert not rewind.status().server
            rewind.gc()
            return len(rewind.checkpoints())

    write_settings(max_checkpoints=2)
    with Server(root, tmp_path, ["--RewindSettings.max_checkpoints=4"], app="server") as server:
        for _ in range(5):
            server.request("POST", "api/rewind/save", {})
    assert count_checkpoints_after_gc() == 4
    with Server(root, tmp_path, app="server") as server:
        assert len(server.request("GET", "api/rewind/checkpoints")) == 4
    assert count_checkpoints_after_gc() == 2


def test_malformed_config_file_blocks_gc_until_it_is_fixed(root, tmp_path):
    get_config_path("py").write_text("c.RewindSettings.quota_bytes = 77_000_000 +")
    with Server(root, tmp_path, app="server"), Rewind(root) as rewind:
        with pytest.raises(RewindError) as error:
            rewind.gc()
        assert error.value.diagnostic.code == EngineCode.CONFIG_UNREADABLE.id
        get_config_path("py").write_text("c.RewindSettings.quota_bytes = 77_000_000")
        status = rewind.status()
        assert (status.server, status.quota) == (True, 77_000_000)
