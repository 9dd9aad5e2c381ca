"""Mapping workspace roots to store directories."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.platform.mounts import is_network_filesystem as is_network_filesystem
from jupyter_rewind.storage.durable_io import replace_file
from jupyter_rewind.worktree.file_identity import get_persistent_identity

CURRENT_MARKER = "current"
"""Exists in a store that has checkpoints which no enclosing workspace has adopted."""
MISSING_ROOT_MARKER = "gone"
"""Exists in a store whose root is missing. Its mtime is when a collection first noticed that."""
_MANIFEST_NAME = "workspace.json"


def get_store_directory(stores_directory: Path, root: Path) -> Path:
    """Return the store directory of the workspace at `root`, which may not exist."""
    return stores_directory / xxh3_64_hexdigest(os.fsencode(root))


def iter_stores(stores_directory: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the directory and the workspace root of each store."""
    return ((directory, root) for directory, root, _ in _iter_manifests(stores_directory))


def find_workspace_root(stores_directory: Path, directory: Path) -> Path:
    """Return the nearest of `directory` and its parents that has history, else `directory`."""
    for root in (directory, *directory.parents):
        if (get_store_directory(stores_directory, root) / CURRENT_MARKER).exists():
            return root
        relocated = _find_relocated_store(stores_directory, root)
        if relocated and (relocated / CURRENT_MARKER).exists():
            return root
    return directory


def claim_store(stores_directory: Path, root: Path) -> Path:
    """Return the store directory of `root`. Create it, or move it if `root` was renamed."""
    directory, identity = get_store_directory(stores_directory, root), get_persistent_identity(root)
    # `root` may be a new directory that reuses the name of a renamed workspace.
    manifests = _iter_manifests(stores_directory, directory.name)
    stored_identity = next((stored for _, _, stored in manifests), None)
    if stored_identity and stored_identity != identity:
        for sibling in root.parent.iterdir():
            is_renamed = sibling.is_dir() and get_persistent_identity(sibling) == stored_identity
            if is_renamed and not get_store_directory(stores_directory, sibling).exists():
                directory.rename(get_store_directory(stores_directory, sibling))
                claim_store(stores_directory, sibling)
                break
    if not directory.exists() and (relocated := _find_relocated_store(stores_directory, root)):
        relocated.rename(directory)
    for path in (stores_directory, directory):
        path.mkdir(0o700, parents=True, exist_ok=True)
    manifest_path = directory / _MANIFEST_NAME
    manifest = json.dumps({"root": str(root), "identity": identity}).encode()
    if not manifest_path.exists() or manifest_path.read_bytes() != manifest:
        replace_file(manifest_path, manifest, durable=False)
    (directory / MISSING_ROOT_MARKER).unlink(missing_ok=True)
    return directory


def _iter_manifests(stores_directory: Path, name: str = "*") -> Iterator[tuple[Path, Path, object]]:
    """Yield the directory, root and root identity of each store that matches the glob `name`."""
    for path in stores_directory.glob(f"{name}/{_MANIFEST_NAME}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = json.loads(path.read_bytes())
            yield path.parent, Path(manifest["root"]), manifest["identity"]


def _find_relocated_store(stores_directory: Path, root: Path) -> Path | None:
    """Return the store that was created for `root` under an earlier name."""
    if identity := get_persistent_identity(root):
        for directory, old_root, stored_identity in _iter_manifests(stores_directory):
            if stored_identity == identity and get_persistent_identity(old_root) != identity:
                return directory
    return None
