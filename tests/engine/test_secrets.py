import stat
from pathlib import Path

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.worktree.file_identity import get_persistent_identity
from tests.support.store import store_contains

TOKEN = "tok-9f8e7d6c5b4a39281706"
KEY = f"-----BEGIN PRIVATE KEY-----\\n{TOKEN[4:]}\\n{TOKEN}"


def test_credential_files_and_the_environment_never_reach_the_store(root, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    credential_paths = [
        ".env",
        "sub/.ENV.local",
        "prod.env",
        ".env~",
        ".env_prod",
        "server.key",
        ".aws/config",
        "sub/credentials.json",
        "id_rsa",
    ]
    ordinary_paths = [".env.example", "tokens.txt", "keys.py", "secrets.py"]
    for name in credential_paths + ordinary_paths:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(TOKEN if name in credential_paths else f"text of {name}")
    (root / "project-4711.json").write_text(f'{{"private_key": "{KEY}"}}')
    with Rewind(root, "agent") as rewind:
        with rewind.turn("Rotate") as turn:
            (root / ".env").write_text(f"{TOKEN} rotated")
        assert {".env", "project-4711.json"} <= {
            item.path for item in rewind.restore(turn.seq).skipped
        }
        store = Path(rewind.status().store)
    assert (root / ".env").read_text() == f"{TOKEN} rotated"
    assert not store_contains(tmp_path, TOKEN)
    assert all(store_contains(tmp_path, f"text of {name}") for name in ordinary_paths)
    assert stat.S_IMODE(store.stat().st_mode) == 0o700


def test_a_home_workspace_excludes_its_dot_directories_and_the_store(root, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(root / "data"))
    for name in (".config/gh/hosts.yml", ".bash_history", "env/pyvenv.cfg", "work/.hidden/notes"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name if "work" in name else TOKEN)
    with open(root / "sparse", "wb") as file:
        file.truncate(50 << 30)
    with Rewind(root) as rewind:
        assert rewind.diff(rewind.save().seq, rewind.save().seq).changes == ()
        assert [item.path for item in rewind.status().skipped] == ["env", "sparse"]
    assert not store_contains(tmp_path, TOKEN)
    assert store_contains(tmp_path, "work/.hidden/notes")


@pytest.mark.parametrize(
    ("rules", "path", "is_stored"),
    [
        ("data/*\n!data/small/", "data/small/.env", False),
        ("/*\n!/project", "project/.aws/config", False),
        ("!*.key", "talks/slides.key", True),
        ("!secrets/", "secrets/notes.py", True),
    ],
)
def test_only_an_explicit_negation_includes_a_credential_file(
    root, rewind, tmp_path, rules, path, is_stored
):
    (root / ".rewindignore").write_text(rules)
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(TOKEN)
    rewind.save()
    assert store_contains(tmp_path, TOKEN) == is_stored


@pytest.mark.parametrize("name", ["backup", "notes.txt"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_renamed_credential_file_stays_excluded(root, tmp_path, name, edited):
    (root / ".env").write_text(TOKEN)
    (root / "notes.txt").write_text("Notes")
    (root / ".rewindignore").write_text(".env" * edited)
    if edited and not get_persistent_identity(root / ".env"):
        pytest.skip("this file system has no inode generation numbers")
    with Rewind(root) as rewind:
        rewind.save()
        (root / ".env").replace(root / name)
        rewind.save()
    if edited:
        (root / name).write_text(f"{TOKEN} and more")
    with Rewind(root) as rewind:
        rewind.save()
        assert [item.path for item in rewind.status().skipped] == [name]
        assert not store_contains(tmp_path, TOKEN)
        (root / ".rewindignore").write_text(f"!{name}")
        rewind.save()
        assert store_contains(tmp_path, TOKEN)
