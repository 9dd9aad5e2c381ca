"""Merging whole texts, for callers that have no use for a conflict's hunks."""

from jupyter_rewind.text.lines import decode_versions, split_lines
from jupyter_rewind.text.merge import apply_regions, merge_lines


def merge_texts(base: str, ours: str, theirs: str) -> str | None:
    """Return `ours` with the edits from `base` to `theirs`, or None if they conflict."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    our_lines = split_lines(ours)
    regions = merge_lines(split_lines(base), our_lines, split_lines(theirs))
    has_conflict = any(region.their_lines is not None for region in regions)
    return None if has_conflict else "".join(apply_regions(our_lines, regions))


def merge_bytes(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Like `merge_texts`, but also return None if a version is binary."""
    if not (decoded := decode_versions([base, ours, theirs])):
        return None
    texts, encoding = decoded
    merged = merge_texts(*texts)
    return None if merged is None else merged.encode(encoding)
