"""Seeded random changes to a directory tree."""

import os
import shutil
from contextlib import suppress


def mutate_tree(root, rng, names="abc"):
    """Write, create, link, move, chmod or remove one path. An impossible change is skipped."""
    path, other = (root.joinpath(*rng.choices(names, k=rng.randint(1, 3))) for _ in range(2))
    operation = rng.choice(["write", "write", "mkdir", "symlink", "rename", "chmod", "remove"])
    with suppress(OSError):
        if operation in ("write", "mkdir", "symlink"):
            path.parent.mkdir(parents=True, exist_ok=True)
        match operation:
            case "write":
                path.write_bytes(rng.randbytes(rng.randint(0, 2)))
            case "mkdir":
                path.mkdir()
            case "symlink":
                path.symlink_to("missing/target")
            case "rename":
                os.rename(path, other)
            case "chmod":
                path.chmod(rng.choice([0o700, 0o755]))
            case "remove":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
