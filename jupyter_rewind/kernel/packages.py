"""Lists the distributions that a kernel can import. Only directories that changed are read."""

from __future__ import annotations

import json
import os
import re
import site
import sys
import sysconfig
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from .chunks import compute_ref
from .errors import CoverageError
from .pack import PackWriter
from .preemption import check_preemption

Json = dict[str, Any]

_METADATA_NAME = re.compile(r"(\w[\w.]*?)(?:-(\d[\w.!+]*))?(?:-py[\d.]+)?\.(dist|egg)-info")
_VERSION_FIELD = re.compile(r"^Version: *(\S+)", re.MULTILINE)
_URL_SECRETS = re.compile(r"(?<=://)(?!git@)[^/@]*@|\?.*")
# A second change within one tick of the file system's clock would leave the same time.
_SETTLED_AFTER_NANOSECONDS = 2 * 10**9


class PackageLister:
    """Keeps the last listing of each directory on `sys.path`."""

    def __init__(self) -> None:
        self._times: dict[str, int | None] = {}
        """By directory, its modification time, or None if its listing must not be reused."""
        self._listings: dict[str, Json] = {}
        self._entries: dict[tuple[str, int], tuple[str, Json] | None] = {}
        self._chunk = ("", b"")
        self._initial_chunk = self._read_chunk()

    def write_lists(self, output: PackWriter, stored_refs: Collection[str]) -> list[str]:
        """Return the refs of the initial and the current list. `output` gets those not stored."""
        chunks = [self._initial_chunk, self._read_chunk()]
        try:
            output.add_chunks({ref: data for ref, data in chunks if ref not in stored_refs})
        except CoverageError:  # The disk is full.
            return []
        return [ref for ref, _ in chunks]

    def _read_chunk(self) -> tuple[str, bytes]:
        user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        times = {}
        for entry in (*sys.path, *user_site):
            with suppress(OSError, TypeError, ValueError):
                directory = os.path.abspath(entry)
                times[directory] = 0
                times[directory] = os.stat(directory).st_mtime_ns
        listings = {
            directory: self._listings[directory]
            if self._times.get(directory) == modified
            else self._list_directory(directory)
            for directory, modified in times.items()
        }
        settled_time = time.time_ns() - _SETTLED_AFTER_NANOSECONDS
        self._times = {key: t if t < settled_time else None for key, t in times.items()}
        if listings != self._listings or not self._chunk[0]:
            sites = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib"), *user_site]
            record = {"python": sys.executable, "sites": sites, "directories": listings}
            data = json.dumps(record).encode()
            self._listings, self._chunk = listings, (compute_ref(data), data)
        return self._chunk

    def _list_directory(self, directory: str) -> Json:
        found = []
        with suppress(OSError), os.scandir(directory) as children:
            for child in children:
                check_preemption()
                if child.name.endswith("-info") and (entry := self._get_entry(child.path)):
                    found.append(entry)
        # `pip install --target --upgrade` leaves the metadata of the old version.
        return dict(sorted(found, key=lambda entry: (entry[1]["installed"], entry[0])))

    def _get_entry(self, path: str) -> tuple[str, Json] | None:
        try:
            key = (path, os.stat(path).st_mtime_ns)
        except OSError:
            return None
        if key not in self._entries:
            self._entries[key] = _read_distribution(path, key[1] // 10**6)
        return self._entries[key]


def _read_distribution(path: str, installed_milliseconds: int) -> tuple[str, Json] | None:
    """Return the normalized name and the fields of the metadata directory `path`."""
    if not (match := _METADATA_NAME.fullmatch(os.path.basename(path))):
        return None
    name, version, _ = match.groups()
    if not version:
        field = _VERSION_FIELD.search(_read_text(path, "PKG-INFO"))
        version = field[1] if field else "0"
    fields: Json = {"version": version, "installed": installed_milliseconds}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        origin = json.loads(_read_text(path, "direct_url.json") or "{}")
        url = _URL_SECRETS.sub("", origin["url"])
        if vcs := origin.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if subdirectory := origin.get("subdirectory"):
            url += f"#subdirectory={subdirectory}"
        # conda leaves the path on the machine that built the package.
        if _read_text(path, "INSTALLER").strip() != "conda":
            fields.update(url=url, editable=bool(origin.get("dir_info", {}).get("editable")))
    return re.sub(r"[-_.]+", "-", name).lower(), fields


def _read_text(directory: str, name: str) -> str:
    with suppress(OSError), open(os.path.join(directory, name), "rb") as file:
        return file.read().decode(errors="replace")
    return ""


PACKAGES = PackageLister()
"""Created with the payload, which under a server precedes every cell."""
