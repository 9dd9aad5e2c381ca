"""Merging a text by lines, and resolving its conflicting hunks by the user's choices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.attribution import USER, Edit, EditAuthor
from jupyter_rewind.merge.changes import Change, Hunk, HunkChoice
from jupyter_rewind.merge.line_base import LineBase, Regions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.text.lines import LineFormat, detect_formats, get_line_end, split_lines
from jupyter_rewind.text.merge import Region, apply_regions

MAX_TEXT_BYTES = 32 * 10**6
"""A file that has a larger version is one unit."""
MAX_HISTORY_BYTES = 256 * 10**6
"""So is a file whose versions since the checkpoint are larger in total."""
_CONTEXT_LINE_COUNT = 3


class TextMerge(NamedTuple):
    """A merged text, for the present choices."""

    text: str
    is_changed: bool
    hunks: tuple[Hunk, ...]
    discarded_edit: Edit | None
    """An edit whose author has the threads whose lines `text` discards."""
    is_theirs: bool
    """Whether `text` is their version."""

    def get_deciding_hunks(self) -> Sequence[Hunk]:
        """Return the hunks whose choices `text` follows."""
        return self.hunks[-1:] if self.hunks and self.hunks[-1].is_whole else self.hunks

    def is_whole_deletion(self, foreign_edit: Edit | None) -> bool:
        """Return whether a unit that their side lacks is to be deleted, or kept, as a whole.

        With no `foreign_edit` of the unit, only the hunks protect what the user typed into one.
        """
        if self.hunks and foreign_edit:
            return True
        return not self.text and all(hunk.choice != HunkChoice.STOP for hunk in self.hunks)

    def annotate_change(self, change: Change) -> Change:
        """Return `change` with the hunks, and the reason for the first that decides."""
        reason = next((hunk.diagnostic for hunk in self.get_deciding_hunks()), None)
        is_merged = not self.is_theirs
        return replace(change, conflict_diagnostic=reason, hunks=self.hunks, is_merged=is_merged)


@dataclass(frozen=True)
class TextMerger:
    """Merges the cell or file that has the change `key`, and is or lies in `path`."""

    path: str
    key: str
    policy: Policy
    foreign_edit: Edit | None
    """The unit's, which stands for that of a hunk where the base knows none."""
    check_text: Callable[[str, str, str], Diagnostic | None]
    """Takes the merged text, ours and theirs, and returns why the first is broken."""

    def merge_texts(self, base: LineBase, texts: Sequence[str]) -> TextMerge:
        """Return the merge of `texts`, which has the text of each of `base.values`."""
        formats, ours, theirs = detect_formats(texts), texts[-1], texts[base.their_index]
        our_lines = formats[-1].split_text(ours)
        regions = base.find_regions(map(LineFormat.split_text, formats, texts, strict=True))
        lines, hunks, authors = self._resolve_regions(regions, our_lines)
        is_kept = all(hunk.choice == HunkChoice.KEEP_MINE for hunk in hunks)
        line_format = _merge_formats(base, formats, keep=is_kept)
        if is_kept and self.path in self.policy.ambiguities:
            line_format = formats[-1]
        their_last_line = formats[base.their_index].split_text(theirs)[-1:]
        if our_lines[-1:] != their_last_line and lines[-1:] in (our_lines[-1:], their_last_line):
            # Whether a last line has an end belongs to the side that wrote that line.
            source = formats[-1 if lines[-1:] == our_lines[-1:] else base.their_index]
            line_format = line_format._replace(has_final_newline=source.has_final_newline)
        text = line_format.join_lines(lines)
        # A text that once existed is not the merge's doing.
        if text not in texts and (reason := self.check_text(text, ours, theirs)):
            key = f"{self.key}#all"
            choice = self._get_choice(key)
            hunks.append(Hunk(key, 1, 1, ours, ours, theirs, reason, choice, is_whole=True))
            text = ours if choice == HunkChoice.KEEP_MINE else theirs
            if choice == HunkChoice.EDITED:
                text = formats[-1].join_lines(self._choose_lines(hunks[-1], our_lines))
            authors = [self.foreign_edit.author] if self.foreign_edit and text != ours else []
        threads = tuple(dict.fromkeys(thread for author in authors for thread in author.threads))
        discarded_edit = Edit(0, None, EditAuthor(threads))
        return TextMerge(text, text != ours, tuple(hunks), discarded_edit, text == theirs)

    def _resolve_regions(
        self, regions: Regions, our_lines: Sequence[str]
    ) -> tuple[list[str], list[Hunk], list[EditAuthor]]:
        """Return the merged lines, the hunks, and the authors whose lines that discards."""
        ambiguity = self.policy.ambiguities.get(self.path)
        hunks: list[Hunk] = []
        resolved: list[Region] = []
        authors: list[EditAuthor] = []
        for region, edit in regions.items():
            if ambiguity:
                lines = region.lines if region.their_lines is None else region.their_lines
                current = tuple(our_lines[region.start : region.end])
                region = region._replace(lines=current, their_lines=lines)
            if region.their_lines is not None:
                author = edit.author if (edit := edit or self.foreign_edit) else USER
                reason = ambiguity or author.get_conflict_reason()
                hunks.append(hunk := self._create_hunk(len(hunks) + 1, region, our_lines, reason))
                region = region._replace(lines=self._choose_lines(hunk, our_lines))
                if hunk.choice != HunkChoice.KEEP_MINE:
                    authors.append(author)
            resolved.append(region)
        return apply_regions(our_lines, resolved), hunks, authors

    def _get_choice(self, hunk_key: str) -> HunkChoice:
        if hunk_key in self.policy.options.hunk_texts:
            return HunkChoice.EDITED
        return HunkChoice(self.policy.get_choice([hunk_key, self.key]))

    def _create_hunk(
        self, number: int, region: Region, our_lines: Sequence[str], reason: Diagnostic
    ) -> Hunk:
        start, end, their_start, lines, their_lines = region
        key = f"{self.key}#{number}"
        return Hunk(
            key,
            start + 1,
            their_start + 1,
            "".join(our_lines[start:end]),
            "".join(lines),
            "".join(their_lines or ()),
            reason,
            self._get_choice(key),
            before="".join(our_lines[max(start - _CONTEXT_LINE_COUNT, 0) : start]),
            after="".join(our_lines[end : end + _CONTEXT_LINE_COUNT]),
        )

    def _choose_lines(self, hunk: Hunk, our_lines: Sequence[str]) -> tuple[str, ...]:
        if hunk.choice != HunkChoice.EDITED:
            return tuple(
                split_lines(hunk.mine if hunk.choice == HunkChoice.KEEP_MINE else hunk.theirs)
            )
        line_end = get_line_end("".join(our_lines[hunk.line - 1 : hunk.line] or our_lines[-1:]))
        edited_text = self.policy.options.hunk_texts[hunk.key].removeprefix("\ufeff")
        return tuple(line.rstrip("\r\n") + line_end for line in split_lines(edited_text))


def _merge_formats(base: LineBase, formats: Sequence[LineFormat], *, keep: bool) -> LineFormat:
    """Merge each field as a text of one line. With `keep`, a conflict keeps our value."""

    def merge_field(values: Sequence[bool]) -> bool:
        if len(set(values)) == 1:
            return values[0]
        regions = base.find_regions([str(value)] for value in values)
        # A field has two values, so any replacement other than ours is its negation.
        chosen = (r.lines if keep or r.their_lines is None else r.their_lines for r in regions)
        return values[-1] != any(lines != (str(values[-1]),) for lines in chosen)

    return LineFormat(*map(merge_field, zip(*formats, strict=True)))
