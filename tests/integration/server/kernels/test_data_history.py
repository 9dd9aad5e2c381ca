"""Data diffs and bundles, with a real server and kernel."""

import shutil
import urllib.error

import pytest

from jupyter_rewind.client.cli import main
from jupyter_rewind.diagnostics.bundles import ExportCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.errors import RewindError
from tests.support.diagnostics import raises_code
from tests.support.frames import clean_rides, create_rides
from tests.support.kernels import KernelHarness

CLEANING_CODE = """
rides = rides[rides.fare > 0].fillna({"tip": 0}).reset_index(drop=True)
rides.to_csv("rides.csv", index=False)
"""
LOAD_MARKER_CODE = """
class Marker:
    def __reduce__(self):
        return open, ({path!r}, "w")
marker = Marker()
"""


def test_show_reports_filled_nulls_and_dropped_rows(harness, monkeypatch, capsys):
    rides = create_rides()
    rides.to_csv(harness.directory / "rides.csv", index=False)
    harness.run("import pandas as pd; rides = pd.read_csv('rides.csv')")
    seq = harness.run_turn(CLEANING_CODE)
    monkeypatch.chdir(harness.directory)
    assert main(["show", str(seq)]) == 0
    text = capsys.readouterr().out
    assert text.count("588 rows removed") == 2
    assert text.count(f"tip: {clean_rides(rides)[1]} nulls filled") == 2
    assert len(text.splitlines()) < 30
    assert main([str(seq), "--dry-run"]) == 0
    assert capsys.readouterr().out.count("588 rows added") == 2


def test_variables_move_to_another_kernel_only_with_trust(harness, tmp_path):
    bundle, marker = tmp_path / "thread.rewind", tmp_path / "loaded"
    harness.run_turn(f"values = [1]\n{LOAD_MARKER_CODE.format(path=str(marker))}")
    harness.run_turn("values.append(2)")
    assert harness.rewind.export_history(bundle).path == str(bundle)
    with raises_code(ExportCode.FILE_EXISTS):
        harness.rewind.export_history(bundle)
    colleague = KernelHarness(harness.server)
    try:
        seq = colleague.rewind.import_history(bundle).seqs[1]
        colleague.rewind.show(seq)
        colleague.restore(seq)
        with pytest.raises(RewindError):
            colleague.rewind.load_variable(seq, "marker")
        assert not marker.exists()
        assert not colleague.evaluate("'values' in globals()")

        colleague.restore(colleague.rewind.import_history(bundle, trust=True).seqs[1])
        assert colleague.evaluate("values") == [1]
        assert marker.exists()
    finally:
        colleague.close()
    assert not list(harness.server.root.glob(".~*"))


def test_rest_keeps_bundles_inside_the_workspace(harness, tmp_path):
    harness.run_turn()
    inside = harness.rewind.export_history("inside.rewind").path
    shutil.copy(inside, tmp_path / "outside.rewind")
    (harness.directory / "link").symlink_to(tmp_path)
    for endpoint, name in (("export", "new.rewind"), ("import", "outside.rewind")):
        for path in (tmp_path / name, f"../{name}", f"{harness.directory.name}/link/{name}"):
            with pytest.raises(urllib.error.HTTPError) as raised:
                harness.server.request("POST", f"api/rewind/{endpoint}", {"path": str(path)})
            assert EngineCode.PATH_OUTSIDE_WORKSPACE.id in raised.value.body
    assert not (tmp_path / "new.rewind").exists()
