"""Checks that a Yjs document on the server holds all that a tab holds."""

import zlib
from collections.abc import Iterable
from typing import Any

from pycrdt import Decoder, Doc


def read_state_vector(doc: Doc[Any]) -> dict[int, int]:
    """Return the clock of each Yjs client whose changes `doc` has integrated."""
    decoder = Decoder(doc.get_state())
    client_count = decoder.read_var_uint()
    return {decoder.read_var_uint(): decoder.read_var_uint() for _ in range(client_count)}


def contains_state(doc: Doc[Any], state: Iterable[tuple[int, int]]) -> bool:
    """Return whether `doc` has integrated every insertion up to the clocks in `state`."""
    clocks = read_state_vector(doc)
    return all(clocks.get(client, 0) >= clock for client, clock in state)


def compute_checksum(cells: Iterable[dict[str, Any]]) -> int:
    """Return the CRC-32 of each cell's output count and source, as `computeChecksum` in the tab.

    A state vector does not cover deletions, nor a fault in reading the document.
    """
    text = "".join(f"{len(cell.get('outputs', ()))}:{cell['source']}\0" for cell in cells)
    return zlib.crc32(text.encode())
