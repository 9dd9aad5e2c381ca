"""The process that lists directories for a `ListingPool`. It imports only the standard library."""

import marshal
import sys
from io import BufferedIOBase

from jupyter_rewind.worktree.listing import LISTING_FORMAT, Listing, NameList, read_listing

type ListingRequest = tuple[dict[str, NameList | None], frozenset[int]]
"""The previous names by location, and the timestamping devices."""

_LENGTH_BYTES = 8


def read_listings(request: ListingRequest) -> list[Listing | None]:
    """Return the listing of each directory, or None for one that cannot be listed."""
    listings: list[Listing | None] = []
    previous_names, devices = request
    for location, previous in previous_names.items():
        try:
            listings.append(read_listing(location, previous, devices))
        except OSError:
            listings.append(None)
    return listings


def write_message(stream: BufferedIOBase, message: ListingRequest | list[Listing | None]) -> None:
    """Send `message` to the other process."""
    data = marshal.dumps(message)
    stream.write(len(data).to_bytes(_LENGTH_BYTES) + data)
    stream.flush()


def read_message(stream: BufferedIOBase) -> bytes:
    """Return the next message for `marshal.loads`, which raises `EOFError` if it is cut short."""
    return stream.read(int.from_bytes(stream.read(_LENGTH_BYTES)))


def serve_requests(listing_format: str) -> None:
    """Answer each request on standard input with its listings, until that closes.

    Answer none if the parent's `listing_format` differs, as it can after an upgrade.
    """
    if listing_format != LISTING_FORMAT:
        return
    with open(sys.stdin.fileno(), "rb") as requests, open(sys.stdout.fileno(), "wb") as responses:
        while request := read_message(requests):
            write_message(responses, read_listings(marshal.loads(request)))
