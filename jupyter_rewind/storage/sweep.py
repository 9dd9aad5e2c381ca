"""Whole-store operations: deleting unreachable chunks, repacking and copying."""

from collections.abc import Container, Iterator

from jupyter_rewind.storage.chunk_store import ChunkStore, Ref

_PAGE_SIZE = 5000


def iter_all_refs(store: ChunkStore) -> Iterator[Ref]:
    """Yield every ref in `store`, in sorted order."""
    last_ref = ""
    query = f"SELECT ref FROM pieces WHERE ref > ? ORDER BY ref LIMIT {_PAGE_SIZE}"
    while rows := store.database.query(query, last_ref):
        yield from (ref for (ref,) in rows)
        last_ref = rows[-1][0]


def sweep_chunks(store: ChunkStore, live: Container[Ref], kept_kinds: str = "") -> None:
    """Delete every chunk that is neither in `live` nor of a kind in `kept_kinds`."""
    with store.transaction():
        dead = [ref for ref in iter_all_refs(store) if ref not in live and ref[0] not in kept_kinds]
        for ref in dead:
            store.database.execute("DELETE FROM pieces WHERE ref = ?", ref)
        if dead:
            store.record_sweep()


def find_sparse_packs(store: ChunkStore, unused_fraction: float) -> list[str]:
    """Return the packs of which more than `unused_fraction` is unused, least used first."""
    with store.transaction():
        query = "SELECT pack, sum(length) FROM pieces WHERE pack IS NOT NULL GROUP BY pack"
        used_bytes = dict(store.database.query(query))
        sizes = {pack.name: pack.stat().st_size for pack in store.pack_directory.iterdir()}
    ratio = 1 - unused_fraction
    sparse = (name for name, size in sizes.items() if used_bytes.get(name, -1) < size * ratio)
    return sorted(sparse, key=lambda name: used_bytes.get(name, 0))


def rewrite_pack(store: ChunkStore, pack: str) -> None:
    """Move the live chunks out of `pack` and delete it. Needs free space only for those chunks."""
    with store.transaction():
        rows = store.database.query("SELECT ref FROM pieces WHERE pack = ? ORDER BY start", pack)
        _copy_chunks(store, store, [ref for (ref,) in rows])
    (store.pack_directory / pack).unlink(missing_ok=True)


def copy_missing_chunks(source: ChunkStore, target: ChunkStore) -> None:
    """Copy the chunks of `source` that `target` lacks."""
    with target.transaction():
        _copy_chunks(source, target, list(target.find_missing(iter_all_refs(source))))
        if source.may_have_legacy_cuts():
            target.record_legacy_cuts()


def _copy_chunks(source: ChunkStore, target: ChunkStore, refs: list[Ref]) -> None:
    for ref, raw_data in zip(refs, source.iter_raw_chunks(refs), strict=True):
        target.insert_raw(ref, raw_data)
