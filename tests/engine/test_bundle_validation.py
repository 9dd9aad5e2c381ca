"""A bundle is untrusted input."""

import json
import pickle
import struct
import zipfile
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_rewind.api import requests
from jupyter_rewind.api.bundles import ExportRequest, ImportRequest
from jupyter_rewind.diagnostics.bundles import DefectCode, ImportCode
from jupyter_rewind.engine.bundles import archive
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.errors import RewindError
from jupyter_rewind.platform import IS_WINDOWS
from jupyter_rewind.storage.chunk_store import _KERNEL_HASHES, compute_ref
from tests.support import notebooks
from tests.support.bundles import (
    add_content,
    count_rows,
    read_bundle,
    record_three_turns,
    write_bundle,
)
from tests.support.diagnostics import raises_code
from tests.support.fuzz import mutate_json


class Bundle:
    """A valid bundle to edit, and a workspace to import it into."""

    def __init__(self, path, engine):
        self.path, self.engine = path, engine
        self.manifest, self.members = read_bundle(path)
        self.last_snapshot = self.manifest["snapshots"][-1]

    def add_content(self, data):
        return add_content(self.manifest, self.members, data)

    def add_entry(self, path, kind="file", data=b"x"):
        self.last_snapshot["changes"][path] = {"kind": kind, "content": self.add_content(data)}

    def add_variable(self, data):
        ref = compute_ref(data, "x")
        variables = {"a": {"value": "1", "summary": "list", "group": ref}}
        namespace = json.dumps({"variables": variables, "groups": {ref: [ref]}}).encode()
        self.last_snapshot["namespaces"] = {"n.ipynb": self.add_content(namespace)}
        (self.manifest["variable_chunks"][ref],) = self.manifest["contents"][self.add_content(data)]
        return ref

    def save(self, **options):
        write_bundle(self.path, self.manifest, self.members, **options)

    def run_import(self, trust=False):
        return self.engine.run(ImportRequest(str(self.path), trust))

    def assert_refused(self, code, trust=False):
        rows = count_rows(self.engine)
        with raises_code(code):
            self.run_import(trust)
        assert count_rows(self.engine) == rows


@pytest.fixture
def bundle(root, tmp_path):
    path = tmp_path / "thread.rewind"
    with closing(Engine.open(root, watch=False)) as source:
        record_three_turns(source)
        source.run(ExportRequest(str(path)))
    (tmp_path / "target").mkdir()
    with closing(Engine.open((tmp_path / "target").resolve(), watch=False)) as target:
        target.run(requests.SaveRequest("Local"))
        yield Bundle(path, target)


def test_a_truncated_or_altered_bundle_is_refused(bundle):
    data = bundle.path.read_bytes()
    for length in (0, 10, len(data) // 2, len(data) - 1):
        bundle.path.write_bytes(data[:length])
        bundle.assert_refused(DefectCode.ARCHIVE_DAMAGED)
    bundle.members["chunks/3"] += b"x"
    bundle.save()
    bundle.assert_refused(DefectCode.HASH_MISMATCH)
    bundle.members["../evil"] = b"x"
    bundle.save()
    bundle.assert_refused(DefectCode.UNEXPECTED_MEMBER)
    bundle.manifest["format"] = 2
    bundle.save()
    bundle.assert_refused(ImportCode.BUNDLE_TOO_NEW)


def test_unsafe_paths_are_refused(bundle):
    paths = ["..", "../x", "out/../../x", "/etc/x", "", "a//b", "./a", "a\0", "..\\x", "x" * 256]
    paths += [".git", ".git/hooks/x", "out/.GIT", ".git.", "GIT~1", ".g\u200cit", ".git::$DATA"]
    paths += ["a\\b", "C:x", "nul"] if IS_WINDOWS else ["\ud800"]
    for path in (*paths, "notes.chat", ".jupyter"):
        bundle.add_entry(path)
        bundle.save()
        bundle.assert_refused(DefectCode.UNSAFE_PATH)
        del bundle.last_snapshot["changes"][path]
    bundle.last_snapshot["tabs"] = {"../n.ipynb": 0}
    bundle.save()
    bundle.assert_refused(DefectCode.UNSAFE_PATH)


def test_unsafe_links_are_refused(bundle):
    for target in (b"/etc", b"../..", b"../.git/hooks", b"../link/..", b"", b"a\0"):
        bundle.add_entry("out/link", "link", target)
        bundle.save()
        bundle.assert_refused(DefectCode.UNSAFE_LINK)
    bundle.add_entry("out/link", "link", b"..")
    bundle.add_entry("out/link/file")
    bundle.save()
    bundle.assert_refused(DefectCode.TREE_INCONSISTENT)


def test_decompression_is_limited(bundle, monkeypatch):
    index = bundle.add_content(bytes(1_000_000))
    bundle.manifest["contents"][index] *= 20_000
    bundle.save()
    bundle.assert_refused(ImportCode.OVER_IMPORT_LIMIT)
    bundle.manifest["contents"].pop()
    bundle.save(compression=zipfile.ZIP_LZMA)
    bundle.assert_refused(DefectCode.UNEXPECTED_MEMBER)
    bundle.save()
    data = bundle.path.read_bytes()
    bundle.path.write_bytes(data.replace(struct.pack("<I", 1_000_000), struct.pack("<I", 10)))
    bundle.assert_refused(DefectCode.ARCHIVE_DAMAGED)
    bundle.path.write_bytes(data)
    monkeypatch.setattr(archive, "MAX_MEMBER_BYTES", 999_999)
    bundle.assert_refused(ImportCode.OVER_IMPORT_LIMIT)


def test_a_bundle_over_the_quota_is_refused(bundle):
    bundle.engine.settings.quota_bytes = bundle.engine.store.get_total_size()
    bundle.engine.quota.measure_usage()
    bundle.assert_refused(ImportCode.OVER_QUOTA)


@pytest.mark.parametrize("trust", [False, True])
def test_pickles_and_output_trust_need_trust(bundle, trust):
    ref = bundle.add_variable(pickle.dumps([1]))
    cell = notebooks.create_cell("x", "id", ["output"], metadata={"trusted": True})
    tab = json.dumps({"cells": [cell]}).replace("trusted", "\\u0074rusted")
    bundle.last_snapshot["tabs"] = {"n.ipynb": bundle.add_content(tab.encode())}
    bundle.save()
    result, engine = bundle.run_import(trust), bundle.engine
    snapshot = engine.records.get_snapshot(engine.records.get_checkpoint(result.seqs[-1]))
    (cell,) = engine.objects.read_notebook(snapshot.tabs["n.ipynb"])["cells"]
    assert cell["metadata"] == ({"trusted": True} if trust else {})
    assert engine.store.find_missing([ref]) == (set() if trust else {ref})
    assert bool(engine.namespaces.get_namespaces(snapshot)["n.ipynb"].groups) == trust
    assert (ImportCode.VARIABLES_DROPPED() in result.diagnostics) != trust


def test_a_variable_chunk_must_match_its_ref_and_any_stored_bytes(bundle, monkeypatch):
    ref = bundle.add_variable(b"imported")
    chunk_index, bundle.manifest["variable_chunks"][ref] = (
        bundle.manifest["variable_chunks"][ref],
        0,
    )
    bundle.save()
    bundle.assert_refused(DefectCode.HASH_MISMATCH, trust=True)
    monkeypatch.setitem(_KERNEL_HASHES, "x", lambda _: ref[1:])
    bundle.engine.store.put(b"stored", "x")
    bundle.manifest["variable_chunks"][ref] = chunk_index
    bundle.save()
    bundle.assert_refused(DefectCode.HASH_COLLISION, trust=True)


@st.composite
def mutate_manifest(draw, manifest):
    """Draw a copy with one mutation, mostly inside a snapshot or checkpoint."""
    manifest = deepcopy(manifest)
    key = draw(st.sampled_from(["snapshots", "snapshots", "checkpoints", None]))
    if not key:
        return draw(mutate_json(manifest))
    records = manifest[key]
    index = draw(st.integers(0, len(records) - 1))
    numbers = [name for name, value in records[index].items() if type(value) is int]
    if draw(st.booleans()):
        records[index][draw(st.sampled_from(numbers))] = draw(st.integers(0, 12))
    else:
        records[index] = draw(mutate_json(records[index]))
    return manifest


def test_fuzzed_bundles_are_refused_or_usable(bundle, tmp_path):
    bundle.add_variable(b"pickle")
    bundle.save()
    original = bundle.path.read_bytes()
    byte_edits = st.tuples(st.integers(0, len(original)), st.binary(min_size=1, max_size=4))

    @settings(max_examples=max(60, settings().max_examples // 2))
    @given(mutate_manifest(bundle.manifest) | byte_edits, st.booleans())
    def check_bundle(mutation, trust):
        if isinstance(mutation, tuple):
            offset, data = mutation
            bundle.path.write_bytes(original[:offset] + data + original[offset + len(data) :])
        else:
            write_bundle(bundle.path, mutation, bundle.members)
        parent = Path(tmp_path, uuid4().hex).resolve()
        (parent / "root").mkdir(parents=True)
        with closing(Engine.open(parent / "root", watch=False)) as engine:
            engine.run(requests.SaveRequest("Local"))
            rows = count_rows(engine)
            try:
                seqs = engine.run(ImportRequest(str(bundle.path), trust)).seqs
            except RewindError as error:
                assert error.diagnostic.code.startswith("bundles.")
                assert count_rows(engine) == rows
                return
            assert notebooks.read_directory(parent) == {"root": None}
            assert engine.run(requests.VerifyRequest()).problems == ()
            assert len(engine.run(requests.CheckpointsRequest())) > 1
            for seq in (seqs[-1], seqs[0]):
                with suppress(RewindError):
                    engine.run(requests.RestoreRequest(seq, conflicts="overwrite"))
        assert [path.name for path in parent.iterdir()] == ["root"]

    check_bundle()
