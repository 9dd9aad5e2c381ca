"""Merging a text file by lines."""

from functools import cache, partial

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import BrokenMergeCode, MergeCode
from jupyter_rewind.errors import UsageError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.merge.hunks import MAX_HISTORY_BYTES, MAX_TEXT_BYTES, TextMerge, TextMerger
from jupyter_rewind.merge.line_base import LineBase
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.unit import UnitMerge
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.text.lines import decode_versions
from jupyter_rewind.text.syntax import check_merged_text, get_language


def merge_text_file(
    objects: ObjectStore, path: str, base: LineBase, unit_merge: UnitMerge, policy: Policy
) -> tuple[TextMerge, TreeEntry] | None:
    """Return the merge, and our entry with its content, which this stores.

    Return None if the file is one unit: it is binary or too large, or deleting it is in question.
    """
    entries: list[TreeEntry | None] = [version.entry for version in base.values]
    ours, theirs, present = entries[-1], entries[base.their_index], list(filter(None, entries))
    if (
        not ours
        or is_notebook(path)
        or any(entry.kind != EntryKind.FILE or entry.size > MAX_TEXT_BYTES for entry in present)
        or sum(entry.size for entry in present) > MAX_HISTORY_BYTES
    ):
        return None
    read_content = cache(objects.contents.get)
    decoded = decode_versions([read_content(entry.ref) if entry else b"" for entry in entries])
    if not decoded:
        return None
    texts, encoding = decoded
    check_text = partial(_check_text, get_language(path), encoding)
    merge = TextMerger(path, path, policy, unit_merge.foreign_edit, check_text).merge_texts(
        base, texts
    )
    if not theirs and merge.is_whole_deletion(unit_merge.foreign_edit):
        return None
    try:
        data = merge.text.encode(encoding)
    except UnicodeEncodeError:
        raise UsageError(MergeCode.UNENCODABLE_HUNK(key=path)) from None
    if not merge.is_changed:
        return merge, ours
    return merge, ours._replace(size=len(data), ref=objects.contents.put(data))


def _check_text(
    language: str | None, encoding: str, merged: str, ours: str, theirs: str
) -> Diagnostic | None:
    # Latin-1 reads any bytes, so here a UTF-8 version may be merged with another encoding.
    if encoding == "latin-1" and not _is_utf8(merged):
        merged_lines = set(merged.split("\n"))
        for text in filter(_is_utf8, (ours, theirs)):
            if not all(map(str.isascii, merged_lines.intersection(text.split("\n")))):
                return BrokenMergeCode.MIXED_ENCODINGS()
    return check_merged_text(language, merged, ours, theirs)


def _is_utf8(text: str) -> bool:
    """Return whether the bytes that Latin-1 decoded to `text` are valid UTF-8."""
    data = text.encode("latin-1", "replace")
    return data.decode(errors="replace").encode() == data
