"""The entries of `only`: paths, keys, variable names, and globs of those."""

import glob
import posixpath
import re
from collections.abc import Collection

from jupyter_rewind.platform.paths import compose_name, normalize_separators
from jupyter_rewind.storage.tree import is_within, join_path, list_ancestors


class Selector:
    """One entry, typed in `directory`. As in a shell, `*` does not match `/`, and `**` does."""

    def __init__(self, text: str, directory: str) -> None:
        self.text = text
        text = normalize_separators(text)
        path = posixpath.normpath(join_path(directory, text))
        self.paths = {"" if path == "." else path}
        """What it may mean, relative to the workspace root."""
        if is_within(text, directory):
            # Results give paths relative to the root, so that form is accepted too.
            self.paths.add(text.rstrip("/"))
        self._composed_paths = set(map(compose_name, self.paths))
        self.is_glob = not set(text).isdisjoint("*?[")
        self._path_pattern = self._name_pattern = None
        if self.is_glob:
            patterns = {posixpath.normpath(join_path(glob.escape(directory), text)), *self.paths}
            self._path_pattern, self._name_pattern = (
                _compile_globs(set(map(compose_name, patterns))),
                _compile_globs([text]),
            )

    def matches_path(self, path: str, keys: Collection[str] = ()) -> bool:
        """Return whether it matches `path`, an ancestor of it, or one of `keys`."""
        path, keys = compose_name(path), set(map(compose_name, keys))
        # A name such as `data[1].csv` also stands for itself.
        if any(own in keys or is_within(path, own) for own in self._composed_paths):
            return True
        pattern = self._path_pattern
        return bool(pattern and any(map(pattern.match, [path, *list_ancestors(path)])))

    def matches_variables(self, keys: Collection[str], names: Collection[str]) -> bool:
        """Return whether it matches one of `keys` or `names`."""
        keys = set(map(compose_name, keys))
        if self.text in names or not self._composed_paths.isdisjoint(keys):
            return True
        if not (self._path_pattern and self._name_pattern):
            return False
        is_key = ":" in self.text
        return any(
            map(self._path_pattern.match, keys) if is_key else map(self._name_pattern.match, names)
        )


def _compile_globs(patterns: Collection[str]) -> re.Pattern[str]:
    translated = (
        glob.translate(p, recursive=True, include_hidden=True, seps="/") for p in patterns
    )
    return re.compile("|".join(translated))
