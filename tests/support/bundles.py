"""A small history to export, and reading and rewriting bundles."""

import hashlib
import json
import zipfile

from jupyter_rewind.api.requests import StepRequest
from jupyter_rewind.history.conversation import ToolCall
from tests.support import notebooks


def record_three_turns(engine, thread="agent", directory=""):
    """Turn N sets a.txt and the first cell to vN. Turn 1 adds out/, and turn 3 removes old.txt."""
    root = engine.root / directory
    (root / "a.txt").write_text("v0\n")
    (root / "old.txt").write_text("old\n")
    (root / "link").symlink_to("a.txt")
    notebooks.write_notebook(root / "n.ipynb", ["v0", "other"])
    seqs = []
    for number in (1, 2, 3):
        seqs.append(engine.begin_turn(thread, f"Write v{number}", folder=directory).seq)
        (root / "a.txt").write_text(f"v{number}\n")
        notebooks.set_source(root / "n.ipynb", 0, f"v{number}")
        if number == 1:
            (root / "out").mkdir()
            (root / "out/result.bin").write_bytes(bytes(range(256)))
            engine.run(StepRequest(thread, ToolCall("bash", "make", outside=True)))
        if number == 3:
            (root / "old.txt").unlink()
        engine.end_turn(thread, replies=(f"Wrote v{number}",))
    return seqs


def read_bundle(path):
    """Return the manifest, and the other members by name."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("manifest.json")), members


def write_bundle(path, manifest, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in {**members, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, data)


def add_content(manifest, members, data):
    """Add `data` as a chunk and a content, and return the content's index."""
    members[f"chunks/{len(manifest['chunks'])}"] = data
    manifest["contents"].append([len(manifest["chunks"])])
    manifest["chunks"].append(hashlib.sha256(data).hexdigest())
    return len(manifest["contents"]) - 1


def count_rows(engine):
    """The rows of each table that an import writes."""
    tables = ("pieces", "snapshots", "namespaces", "checkpoints", "threads")
    query = engine.store.database.query
    return {table: query(f"SELECT count(*) FROM {table}")[0][0] for table in tables}
