import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind.storage.tree import (
    EntryKind,
    TreeBuilder,
    TreeEntry,
    TreeStore,
    is_within,
    join_path,
    list_ancestors,
)

EDITS = st.dictionaries(
    st.integers(0, 400).map(str), st.none() | st.sampled_from("ab"), max_size=40
)


def create_entry(ref):
    return TreeEntry(EntryKind.FILE, 0o644, 1, ref) if ref else None


def build_tree(trees, paths):
    root = None
    for path in paths:
        root = trees.replace_entry(root, path, create_entry("a"))
    return root


@given(st.sampled_from([0, 120, 129, 400]), EDITS)
def test_an_incremental_save_equals_a_fresh_one_and_the_diff_equals_the_edits(store, size, edits):
    trees, incremental, fresh = TreeStore(store), TreeBuilder(), TreeBuilder()
    before = {str(index): create_entry("a") for index in range(size)}
    after = {name: create_entry(ref) for name, ref in edits.items()}
    with store.transaction():
        incremental.entries.update(before)
        old = incremental.save(store)
        for name, entry in after.items():
            incremental.put(name, entry)
        fresh.entries.update(incremental.entries)
        new = incremental.save(store)
        assert new == fresh.save(store)
    expected = {n: (before.get(n), entry) for n, entry in after.items() if before.get(n) != entry}
    assert {path: tuple(pair) for path, *pair in trees.diff(old, new)} == expected
    assert {name: trees.find_entry(new, name) for name in after} == after


def test_the_root_ref_does_not_depend_on_insertion_order(store):
    trees, paths = TreeStore(store), ["b", "a/y", "a/x/z", "caf\udce9"]
    root = build_tree(trees, paths)
    assert root == build_tree(trees, reversed(paths))
    assert [path for path, _ in trees.walk(root)] == ["a", "a/x", "a/x/z", "a/y", "b", paths[-1]]


def test_replacing_a_directory_by_a_file_lists_its_descendants_as_removed(store):
    trees = TreeStore(store)
    old = build_tree(trees, ["a/b/c", "unchanged"])
    new = trees.replace_entry(old, "a", create_entry("b"))
    changes = [(path, entry) for path, _, entry in trees.diff(old, new)]
    assert changes == [("a", create_entry("b")), ("a/b", None), ("a/b/c", None)]
    assert trees.find_entry(new, "a/b") is None


def test_entry_kinds_keep_their_stored_values():
    encoded = msgspec.msgpack.encode([TreeEntry(kind, 0, 0, "") for kind in EntryKind])
    kinds = [row[0] for row in msgspec.msgpack.decode(encoded)]
    assert kinds == ["file", "link", "folder", "skipped"]


@pytest.mark.parametrize(
    ("path", "directory", "expected"),
    [("a", "", True), ("a", "a", True), ("a/b", "a", True), ("ab", "a", False), ("", "a", False)],
)
def test_is_within_compares_whole_components(path, directory, expected):
    assert is_within(path, directory) is expected


def test_path_helpers_treat_the_empty_path_as_the_root():
    assert [join_path("", "a"), join_path("a", ""), join_path("a", "b")] == ["a", "a", "a/b"]
    assert (list_ancestors("a"), list_ancestors("a/b/c")) == ([], ["a/b", "a"])
