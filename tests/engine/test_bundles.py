import os
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest

from jupyter_rewind.api import requests
from jupyter_rewind.api.bundles import ExportRequest, ImportRequest
from jupyter_rewind.api.errors import ConflictError
from jupyter_rewind.diagnostics.bundles import ExportCode
from jupyter_rewind.engine.bundles import archive
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.history.conversation import Memory, Message, ToolCall
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from tests.support import notebooks
from tests.support.bundles import read_bundle, record_three_turns, write_bundle
from tests.support.diagnostics import raises_code

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def open_engine(tmp_path):
    with ExitStack() as stack:

        def open_directory(name):
            (tmp_path / name).mkdir(exist_ok=True)
            engine = Engine.open((tmp_path / name).resolve(), watch=False)
            return stack.enter_context(closing(engine))

        yield open_directory


@pytest.fixture
def source(open_engine):
    return open_engine("source")


@pytest.fixture
def target(open_engine):
    return open_engine("target")


@pytest.fixture
def bundle(tmp_path):
    return str(tmp_path / "thread.rewind")


def list_turn_seqs(engine, thread):
    return [c.seq for c in engine.run(requests.CheckpointsRequest(thread=thread)) if c.kind.is_turn]


def read_state(engine, seq):
    engine.run(requests.RestoreRequest(seq))
    return notebooks.read_directory(engine.root)


@pytest.mark.parametrize("initial_state", ["empty", "first", "last"])
def test_a_colleague_steps_through_the_turns(source, target, bundle, initial_state):
    seqs = record_three_turns(source)
    source.run(ExportRequest(bundle))
    messages = source.run(requests.MessagesRequest())
    states = {"last": notebooks.read_directory(source.root)}
    if initial_state == "last":
        shutil.copytree(source.root, target.root, symlinks=True, dirs_exist_ok=True)
    states |= {seq: read_state(source, seq) for seq in reversed(seqs)}
    if initial_state == "first":
        shutil.copytree(source.root, target.root, symlinks=True, dirs_exist_ok=True)
    before = notebooks.read_directory(target.root)

    result = target.run(ImportRequest(bundle))
    assert notebooks.read_directory(target.root) == before
    assert (result.thread, list_turn_seqs(target, "agent")) == ("agent", seqs)
    assert target.run(requests.MessagesRequest()) == messages
    assert [c.seq for c in target.run(requests.CheckpointsRequest("result.bin"))] == [1, 2]
    changes = target.run(requests.DiffRequest(seqs[1], seqs[2])).changes
    assert list(map(str, changes)) == ["n.ipynb cell 1", "a.txt"]
    target.run(requests.CollectRequest())
    for seq in (seqs[1], seqs[2], seqs[0]):
        assert read_state(target, seq) == states[seq]
    assert read_state(target, result.seqs[-1]) == states["last"]
    assert target.run(requests.VerifyRequest()).problems == ()


@pytest.mark.parametrize("max_cached_bytes", [0, archive._MAX_CACHED_BYTES])
def test_an_import_reads_a_shared_chunk_once_if_it_fits_the_cache(
    source, target, bundle, monkeypatch, max_cached_bytes
):
    record_three_turns(source)
    expected = notebooks.read_directory(source.root)
    source.run(ExportRequest(bundle))
    read_member, names = archive.ArchiveReader._read_member, []
    monkeypatch.setattr(archive, "_MAX_CACHED_BYTES", max_cached_bytes)
    monkeypatch.setattr(
        archive.ArchiveReader,
        "_read_member",
        lambda reader, name: names.append(name) or read_member(reader, name),
    )
    result = target.run(ImportRequest(bundle))
    assert (len(names) == len(set(names))) is bool(max_cached_bytes)
    assert read_state(target, result.seqs[-1]) == expected


def test_a_git_clone_of_the_project_causes_no_conflict(source, target, bundle):
    seqs = record_three_turns(source)
    source.run(ExportRequest(bundle))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"], ["clone", ".", target.root]):
        subprocess.run([*git, *arguments], cwd=source.root, check=True, capture_output=True)
    target.run(ImportRequest(bundle))
    assert read_state(target, seqs[1])["a.txt"][0] == b"v1\n"


def test_import_leaves_the_existing_history_and_its_attribution(source, target, bundle):
    record_three_turns(source)
    source.run(ExportRequest(bundle))
    (target.root / "a.txt").write_text("mine\n")
    seq = target.begin_turn("agent", "Local").seq
    (target.root / "a.txt").write_text("local agent\n")
    target.end_turn("agent")
    snapshots = target.records.snapshots.get_all()

    result = target.run(ImportRequest(bundle))
    assert result.thread == "agent-2"
    assert target.records.snapshots.get_range(min(snapshots), 1 << 62) == list(snapshots.values())
    assert list(map(str, target.run(requests.RestoreRequest(seq)).changes)) == ["a.txt"]
    with pytest.raises(ConflictError) as raised:
        target.run(requests.RestoreRequest(result.seqs[0]))
    assert list(map(str, raised.value.conflicts)) == ["a.txt"]
    assert notebooks.read_directory(target.root).keys() == {"a.txt"}


def test_a_manual_checkpoint_of_a_bundle_does_not_replace_local_files(source, target, bundle):
    (source.root / "a.txt").write_text("theirs")
    source.run(requests.SaveRequest("Saved"))
    source.run(ExportRequest(bundle))
    (target.root / "mine.txt").write_text("mine")
    seq = target.run(ImportRequest(bundle)).seqs[0]
    assert read_state(target, seq).keys() == {"a.txt", "mine.txt"}


@pytest.mark.parametrize(("directory", "expected"), [("", "a.txt"), ("copy", "copy/a.txt")])
def test_only_the_project_is_exported(source, target, bundle, directory, expected):
    (source.root / "project").mkdir()
    (source.root / "diary.txt").write_text("unrelated text")
    seqs = record_three_turns(source, directory="project")
    source.run(ExportRequest(bundle))
    assert b"unrelated text" not in read_bundle(bundle)[1].values()
    (target.root / directory).mkdir(exist_ok=True)
    target.run(ImportRequest(bundle, folder=directory))
    assert read_state(target, seqs[1])[expected][0] == f"v1{os.linesep}".encode()


@pytest.mark.parametrize("name", ["work/notes.chat", "claude:1234", "auto", "../x.chat.chat"])
def test_an_imported_thread_has_no_chat_session_or_memory(source, target, bundle, name):
    memory = {"bot": Memory((Message("1", "system", "remembered"),), {"id": "session"})}
    source.begin_turn("agent", "Hello", memory=memory)
    source.end_turn("agent", memory=memory)
    source.run(ExportRequest(bundle))
    manifest, members = read_bundle(bundle)
    assert not any(b"remembered" in data for data in members.values())
    write_bundle(bundle, manifest | {"thread": name}, members)
    result = target.run(ImportRequest(bundle))
    assert get_thread_kind(result.thread) == ThreadKind.OTHER
    assert read_state(target, result.seqs[0]) == {}


def test_export_overwrites_only_on_request(source, bundle, tmp_path):
    with raises_code(ExportCode.NO_CHECKPOINTS):
        source.run(ExportRequest(bundle))
    record_three_turns(source)
    (source.root / "x.rewind").write_text("precious")
    with raises_code(ExportCode.FILE_EXISTS):
        source.run(ExportRequest("x.rewind"))
    assert (source.root / "x.rewind").read_text() == "precious"
    with raises_code(ExportCode.NOT_A_FILE):
        source.run(ExportRequest("out", overwrite=True))
    with raises_code(ExportCode.CANNOT_WRITE):
        source.run(ExportRequest("missing/x.rewind"))
    source.run(ExportRequest("x.rewind", overwrite=True))
    assert b"precious" not in read_bundle(source.root / "x.rewind")[1].values()


def test_a_link_out_of_the_project_is_left_out(source, target, bundle):
    (source.root / "data").symlink_to("/mnt/data")
    record_three_turns(source)
    assert source.run(ExportRequest(bundle)).diagnostics == (
        ExportCode.LINKS_OMITTED(paths="data"),
    )
    assert "data" not in read_state(target, target.run(ImportRequest(bundle)).seqs[0])


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("prompt", "the prompt of turn 1"),
        ("reply", "the reply of turn 1"),
        ("command", "a command of turn 1"),
        ("output", "n.ipynb cell 2 after turn 1"),
        ("file", "large.log line 40001 after turn 1"),
    ],
)
def test_export_names_the_location_of_a_credential(source, bundle, tmp_path, location, expected):
    def get_text(name):
        return f"use {TOKEN}" if name == location else "nothing"

    notebooks.write_notebook(source.root / "n.ipynb", ["a", "b"])
    source.begin_turn("agent", get_text("prompt"))
    notebooks.set_output(source.root / "n.ipynb", 1, get_text("output"))
    lines = "".join(f"line {number}\n" for number in range(40_000))
    (source.root / "large.log").write_text(lines + get_text("file"))
    # A token with a known prefix would be masked in a command.
    command = "curl -u analyst:violet-anchor-9 db" if location == "command" else "ls"
    source.run(requests.StepRequest("agent", ToolCall("bash", command, outside=True)))
    source.end_turn("agent", replies=(get_text("reply"),))
    (source.root / "large.log").unlink()
    names = os.listdir(tmp_path)
    with raises_code(ExportCode.CREDENTIALS_FOUND) as raised:
        source.run(ExportRequest(bundle))
    assert raised.value.diagnostic.arguments == {"locations": expected}
    assert os.listdir(tmp_path) == names
    assert source.run(ExportRequest(bundle, allow_credentials=True)).bytes


@pytest.mark.parametrize("line", ["DB_PASSWORD={}", "export DB_PASSWORD='{}' # staging\r"])
def test_export_finds_a_copy_of_a_secret_from_an_env_file(source, bundle, line):
    secret = "violet-anchor-meadow"
    (source.root / ".env").write_text(f"REGION=north-western-europe\n{line.format(secret)}\n")
    notebooks.write_notebook(source.root / "n.ipynb", ["'north-western-europe'", "print(value)"])
    source.begin_turn("agent", "Debug the connection")
    notebooks.set_output(source.root / "n.ipynb", 1, secret)
    source.end_turn("agent")
    with raises_code(ExportCode.CREDENTIALS_FOUND) as raised:
        source.run(ExportRequest(bundle))
    assert raised.value.diagnostic.arguments == {"locations": "n.ipynb cell 2 after turn 1"}


def test_an_excluded_path_is_not_in_the_bundle_or_removed_by_its_restore(source, target, bundle):
    source.begin_turn("agent", "Configure")
    (source.root / "config.py").write_text(f"key = {TOKEN!r}")
    source.end_turn("agent")
    with raises_code(ExportCode.UNKNOWN_EXCLUSION):
        source.run(ExportRequest(bundle, exclude=("confgi.py",)))
    source.run(ExportRequest(bundle, exclude=("config.py",)))
    assert TOKEN not in repr(read_bundle(bundle))
    (target.root / "config.py").write_text("mine")
    seq = target.run(ImportRequest(bundle)).seqs[-1]
    assert read_state(target, seq)["config.py"][0] == b"mine"
