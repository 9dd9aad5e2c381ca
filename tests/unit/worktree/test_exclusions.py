import pytest

from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.worktree.exclusions import Exclusions, contains_private_key

DEFAULTS = Exclusions({"data/store"}, "home")


def add_rules(tmp_path, content, directory="", rules=DEFAULTS):
    (tmp_path / "rules").write_bytes(content)
    return rules.add_ignore_file(directory, tmp_path / "rules")


def get_reasons(rules, paths):
    """Return the skip reason by path. A trailing slash marks a directory."""
    return {p: rules.get_skip_reason(p.rstrip("/"), is_directory=p.endswith("/")) for p in paths}


@pytest.mark.parametrize(
    ("reason", "paths"),
    [
        ("credential", [".env", "a/.ENV.local", "prod.env", ".env~", "id_rsa", "a.pem", ".aws/"]),
        ("versions", [".git", ".git/", "a/.hg/"]),
        ("environment", ["node_modules/", "lib/site-packages/"]),
        ("cache", ["__pycache__/", "a.pyc", "a\n.pyc"]),
        ("jupyter", [".ipynb_checkpoints/", "a.chat", "data/store/"]),
        ("home", ["home/.config/", "home/.bash_history"]),
        (None, [".env.example", "id_rsa.pub", "secrets.py", "node_modules", "a.pem/", "store/"]),
        (None, ["home/.bashrc", "home/work/.config/", ".config/"]),
    ],
)
def test_default_rules(reason, paths):
    assert get_reasons(DEFAULTS, paths) == dict.fromkeys(paths, reason)


def test_an_inner_ignore_file_is_relative_to_its_directory_and_takes_precedence(tmp_path):
    rules = add_rules(tmp_path, b"/raw/\n!keep.csv", "a", add_rules(tmp_path, b"*.csv"))
    expected = {
        "a/raw/": "ignored",
        "a/raw": None,
        "a/b/raw/": None,
        "a/keep.csv": None,
        "a/other.csv": "ignored",
    }
    assert get_reasons(rules, expected) == expected


@pytest.mark.parametrize(
    ("patterns", "path", "reason"),
    [
        (b"data/*\n!data/small/", "data/small/.env", "credential"),
        (b"/*\n!/project", "project/.aws/", "credential"),
        (b"*\n!*/\n!*.py", "secrets/", "credential"),
        (b"*\n!*.json", "credentials.json", "credential"),
        (b"*\n!*/\n!*.*", "server.pem", "credential"),
        (b"!.*", ".env", "credential"),
        (b".env", ".env", "credential"),
        (b"!.git", ".git/", "versions"),
        (b"!a.chat", "a.chat", "jupyter"),
        (b"*\n!*.json", "table.json", None),
        (b"!*.key", "talks/slides.key", None),
        (b"!talks/\n!talks/slides.key", "talks/slides.key", None),
        (b"!secrets/", "secrets/", None),
        (b"!node_modules", "node_modules/", None),
    ],
)
def test_only_an_explicit_negation_overrides_a_default(tmp_path, patterns, path, reason):
    assert get_reasons(add_rules(tmp_path, patterns), [path]) == {path: reason}


def test_an_ignore_file_may_have_a_bom_crlf_and_latin_1_names(tmp_path):
    rules = add_rules(tmp_path, b"\xef\xbb\xbffirst\r\ncaf\xe9\r\n")
    assert set(get_reasons(rules, ["first", "caf\udce9"]).values()) == {"ignored"}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("data".encode("utf-16"), WorktreeCode.IGNORE_FILE_NOT_UTF8),
        (b"data\n!\n", WorktreeCode.IGNORE_FILE_INVALID),
    ],
)
def test_an_invalid_ignore_file_raises(tmp_path, content, code):
    with pytest.raises(RewindError) as raised:
        add_rules(tmp_path, content, "a")
    diagnostic = raised.value.diagnostic
    assert (diagnostic.code, diagnostic.arguments["path"]) == (code.id, "a/.rewindignore")


@pytest.mark.parametrize(
    ("suffix", "expected"), [(b"\nMIIE", True), (rb"\nMIIE", True), (b"' in text", False)]
)
def test_a_private_key_needs_data_after_its_header(suffix, expected):
    assert contains_private_key(b"-----BEGIN RSA PRIVATE KEY-----" + suffix) is expected
