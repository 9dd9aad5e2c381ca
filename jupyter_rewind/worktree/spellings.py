"""Names that a file system does not distinguish, such as `a.csv` and `A.csv` on macOS."""

import os
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.platform.files import read_status
from jupyter_rewind.platform.paths import fold_name, list_other_spellings


def is_respelling(old: Path, new: Path) -> bool:
    """Return whether `old` and `new` are two spellings of one existing path."""
    if fold_name(str(old)) == fold_name(str(new)):
        with suppress(OSError):
            return os.path.samestat(read_status(old), read_status(new))
    return False


class SpellingIndex:
    """Finds the stored spelling of a name. It lists each directory at most once."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[set[str], dict[str, str]]] = {}

    def find_other_spelling(self, directory: str, name: str) -> str | None:
        """Return the name of the entry that `name` resolves to, if it is spelled differently."""
        if directory not in self._listings:
            # Most file systems distinguish all spellings, and need no listing.
            if not any(os.access(f"{directory}/{n}", os.F_OK) for n in list_other_spellings(name)):
                return None
            try:
                names = set(os.listdir(directory))
            except OSError:
                return None
            self._listings[directory] = names, {fold_name(other): other for other in names}
        names, names_by_key = self._listings[directory]
        other = None if name in names else names_by_key.get(fold_name(name))
        is_same = other and is_respelling(Path(directory, other), Path(directory, name))
        return other if is_same else None
