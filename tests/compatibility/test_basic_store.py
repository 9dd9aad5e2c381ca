"""The store in format-1.tar.xz opens and restores. The archive is frozen."""

import hashlib
import json
import os

import pytest

from jupyter_rewind import ConflictError, Rewind
from tests.compatibility.helpers import extract_archive, get_attributes, install_store


@pytest.fixture
def project(tmp_path):
    extract_archive("format-1.tar.xz", tmp_path)
    directory = (tmp_path / "project").resolve()
    install_store(tmp_path / "store", directory)
    return directory


def get_digests(directory):
    """Hash the link target, or the bytes and mode, of each path as `expected.json` does."""
    digests = {}
    for path in directory.rglob("*"):
        value = None
        if path.is_symlink():
            value = os.readlink(path)
        elif path.is_file():
            value = path.read_bytes(), path.stat().st_mode
        digest = hashlib.sha256(ascii(value).encode()).hexdigest()
        digests[str(path.relative_to(directory))] = digest
    return digests


def test_every_checkpoint_restores(project, tmp_path):
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Rewind(project, "agent") as rewind:
        assert not rewind.verify().problems
        checkpoints = rewind.checkpoints(all_threads=True)
        for checkpoint, fields in zip(checkpoints, expected["checkpoints"], strict=True):
            assert get_attributes(checkpoint, fields) == fields
        with pytest.raises(ConflictError) as error:
            rewind.restore(1)
        assert ("cell", "n.ipynb") in [(item.kind, item.path) for item in error.value.conflicts]
        for seq, (digests, messages) in expected["states"].items():
            rewind.restore(int(seq), everything=True)
            assert get_digests(project) == digests
            for actual, message in zip(rewind.messages(), messages, strict=True):
                # The first line of a summary is a heading that the store does not contain.
                content = message["content"].removeprefix("Summary of part of this conversation:\n")
                assert actual["role"] == message["role"]
                assert actual["content"].endswith(content)


def test_data_loads_and_function_is_restored_or_reported(project, start_server):
    with start_server(project) as server, Rewind(project, "agent") as rewind:
        kernel = server.start_kernel("n.ipynb")
        outcomes = {item.name: item for item in rewind.restore(2, everything=True).variables}
        assert kernel.evaluate("rows, alias is rows, int(array.sum())") == [[1, 2], True, 400_000]
        if outcomes["double"].fate == "restored":
            assert kernel.evaluate("double(rows)") == [2, 4]
        else:
            assert outcomes["double"].fate == "not covered"
            assert "Python" in outcomes["double"].detail
            assert kernel.evaluate("'double' in globals()") is False
