import json
import os
import shlex
import sys

import pytest

from jupyter_rewind.history.packages import (
    Distribution,
    Environment,
    PackageKey,
    iter_changed_packages,
    iter_install_commands,
)
from jupyter_rewind.kernel.pack import PackWriter
from jupyter_rewind.kernel.packages import PackageLister
from jupyter_rewind.storage.record_codec import decode_record

SITE = "/env/site"


def create_environment(python="/my env/python", **versions):
    packages = {name: Distribution(version) for name, version in versions.items()}
    return Environment(python, (SITE,), {SITE: packages})


def read_environment(lister):
    """Return the current list, as the engine decodes it."""
    parts = []
    output = PackWriter(None, parts.append, verify_hashes=False)
    ref = lister.write_lists(output, ())[-1]
    start, length = output.index[ref]
    output.close()
    return decode_record(b"".join(parts)[start : start + length], Environment)


def test_metadata_directories_are_listed_without_credentials(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(tmp_path / "missing"), None])
    lister = PackageLister()
    for index, name in enumerate(["My_Pkg-1.0+cpu", "stale-2.0", "stale-1.0", "--index-url"]):
        (tmp_path / f"{name}.dist-info").mkdir()
        os.utime(tmp_path / f"{name}.dist-info", (index, index))
    (tmp_path / "old.egg-info").mkdir()
    (tmp_path / "old.egg-info/PKG-INFO").write_text("Name: old\nVersion: 0.4\n")
    origin = {"url": "https://me:pw@example.org/r", "vcs_info": {"vcs": "git", "commit_id": "ab"}}
    (tmp_path / "My_Pkg-1.0+cpu.dist-info/direct_url.json").write_text(json.dumps(origin))
    assert read_environment(lister).directories[str(tmp_path)] == {
        "my-pkg": Distribution("1.0+cpu", url="git+https://example.org/r@ab"),
        "stale": Distribution("1.0"),
        "old": Distribution("0.4"),
    }


def test_an_unchanged_directory_is_not_listed_or_sent_again(tmp_path, monkeypatch):
    os.utime(tmp_path, (1, 1))
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    lister, output = PackageLister(), PackWriter(None, len, verify_hashes=False)
    refs = lister.write_lists(output, ())
    output.index.clear()
    monkeypatch.setattr(lister, "_list_directory", None)
    assert lister.write_lists(output, refs) == refs and not output.index


def test_a_new_path_entry_counts_only_what_was_installed_since():
    old, new = create_environment(a="1", b="1", c="1"), create_environment(a="1", b="2", d="1")
    old.directories["/left"] = {"e": Distribution("1")}
    new.directories["/added"] = {"f": Distribution("1", 4000), "g": Distribution("1", 6000)}
    assert sorted(key.name for key in iter_changed_packages(old, new, 5)) == ["b", "c", "d", "g"]


@pytest.mark.parametrize(
    ("environment", "uninstall", "install"),
    [
        (
            create_environment(pip="26"),
            ["/my env/python", "-m", "pip", "uninstall", "-y"],
            ["/my env/python", "-m", "pip", "install", "--no-deps", "--force-reinstall"],
        ),
        (
            create_environment(),
            ["uv", "pip", "uninstall", "--python", "/my env/python"],
            ["uv", "pip", "install", "--python", "/my env/python", "--no-deps"],
        ),
    ],
)
def test_commands_use_the_environments_installer(environment, uninstall, install):
    expected = {
        "a": Distribution("1!2.0"),
        "b": None,
        "c": Distribution("1", url="file:///it's $(here).whl"),
        "d": Distribution("1", url="file:///src", editable=True),
    }
    pairs = [(PackageKey(name, SITE), distribution) for name, distribution in expected.items()]
    assert list(map(shlex.split, iter_install_commands(environment, pairs))) == [
        [*uninstall, "b"],
        [*install, "a==1!2.0", "c @ file:///it's $(here).whl", "--editable=file:///src"],
    ]


def test_a_windows_command_has_double_quotes():
    environment = create_environment(r"C:\My Env\python.exe", pip="26")
    [command] = iter_install_commands(environment, [(PackageKey("a", SITE), None)])
    assert command == r'"C:\My Env\python.exe" -m pip uninstall -y a'
