"""The fingerprints of the texts that `forget --text` removed, which keep them out of the store."""

from collections.abc import Iterable

from jupyter_rewind.kernel.fingerprints import compute_fingerprint
from jupyter_rewind.storage.database import Database
from jupyter_rewind.storage.table import Table

FORGOTTEN_TABLE = "forgotten"


class ForgottenTexts:
    """A set of fingerprints that only grows."""

    def __init__(self, database: Database) -> None:
        self._table = Table(database, FORGOTTEN_TABLE, str, bool)

    def add_texts(self, texts: Iterable[bytes]) -> None:
        """Store the fingerprint of each of `texts`."""
        for text in texts:
            self._table.put(compute_fingerprint(text), True)

    def list_fingerprints(self) -> list[str]:
        """Return the fingerprints that any process has stored."""
        return list(self._table.get_all())
