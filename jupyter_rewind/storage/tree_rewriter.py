"""Replacing entries in many stored trees, at a cost that depends on their distinct nodes."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.tree import (
    FANOUT_KIND,
    EntryKind,
    TreeBuilder,
    TreeEntry,
    TreeStore,
    join_path,
)

type EntryTransform = Callable[[str, TreeEntry], tuple[str, TreeEntry]]
"""Returns the new name and entry. A directory's entry already has its rewritten subtree."""


class RewrittenTree(NamedTuple):
    """A tree after a transform."""

    ref: Ref
    changed_entries: dict[str, TreeEntry]
    """By new path, the entries that the transform changed or renamed."""


class _Replacement(NamedTuple):
    old_name: str
    name: str
    entry: TreeEntry
    changed_entries: dict[str, TreeEntry]


class TreeRewriter:
    """Applies `transform` to every entry. It is valid for one transaction of `store`."""

    def __init__(self, store: ChunkStore, trees: TreeStore, transform: EntryTransform) -> None:
        self._store, self._trees, self._transform = store, trees, transform
        self.rewrite_tree = cache(self._rewrite_tree)
        self._get_replacements = cache(self._list_replacements)

    def _rewrite_tree(self, ref: Ref) -> RewrittenTree:
        leaves = self._trees.get_buckets(ref) if ref[0] == FANOUT_KIND else [ref]
        replacements = [item for leaf in leaves for item in self._get_replacements(leaf)]
        if not replacements:
            return RewrittenTree(ref, {})
        builder, changed_entries = TreeBuilder(), {}
        builder.entries.update(self._trees.get_entries(ref))
        for replacement in replacements:
            builder.put(replacement.old_name, None)
            builder.put(replacement.name, replacement.entry)
            changed_entries.update(replacement.changed_entries)
        return RewrittenTree(builder.save(self._store), changed_entries)

    def _list_replacements(self, leaf: Ref) -> list[_Replacement]:
        replacements = []
        for old_name, old in self._trees.get_leaf(leaf).items():
            subtree = RewrittenTree(old.ref, {})
            if old.kind == EntryKind.DIRECTORY:
                subtree = self.rewrite_tree(old.ref)
            name, entry = self._transform(old_name, rewritten := old._replace(ref=subtree.ref))
            changed = {join_path(name, path): e for path, e in subtree.changed_entries.items()}
            if (name, entry) != (old_name, rewritten):
                changed[name] = entry
            if changed:
                replacements.append(_Replacement(old_name, name, entry, changed))
        return replacements
