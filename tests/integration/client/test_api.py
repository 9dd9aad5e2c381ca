import pytest

from jupyter_rewind import ConflictError, Rewind


@pytest.fixture
def clients(root):
    """Thread `a` writes a1 and a2, and then thread `b` writes b1."""
    with Rewind(root, "a") as first, Rewind(root, "b") as second:
        for client, name in ((first, "a1"), (first, "a2"), (second, "b1")):
            with client.turn(f"Write {name}"):
                (root / name).write_text("agent")
        yield first, second


def list_names(root):
    return sorted(path.name for path in root.iterdir())


def test_last_refers_to_the_thread_of_the_client(clients):
    first, second = clients
    assert (first.pin("last").seq, second.pin("last").seq) == (2, 3)
    assert first.restore("last~1", dry_run=True).seq == 1
    assert first.revert("last", dry_run=True).seq == 2
    assert first.summarize("last", "from", dry_run=True).seq == 2
    assert [change.path for change in first.diff("last~1", "last").changes] == ["a1"]
    assert [change.path for change in first.diff("last~1", paths="a2").changes] == ["a2"]


def test_revert_cherry_pick_undo_and_redo(root, clients):
    first, _ = clients
    assert first.revert(1).complete
    assert list_names(root) == ["a2", "b1"]
    first.undo()
    assert list_names(root) == ["a1", "a2", "b1"]
    first.redo()
    assert list_names(root) == ["a2", "b1"]
    first.cherry_pick(1, only="a1")
    assert list_names(root) == ["a1", "a2", "b1"]


def test_undo_follows_an_operation_on_another_thread(root, clients):
    first, _ = clients
    first.revert(3)
    first.undo()
    assert list_names(root) == ["a1", "a2", "b1"]


def test_conflict_names_the_keyword_argument(root, clients):
    first, _ = clients
    (root / "a1").write_text("user")
    with pytest.raises(ConflictError, match='conflicts="overwrite"'):
        first.revert(1)
    first.revert(1, None, "overwrite")
    assert list_names(root) == ["a2", "b1"]
