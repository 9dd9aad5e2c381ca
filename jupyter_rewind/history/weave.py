"""Every line that a text has had, in one order, with the edits that inserted and deleted it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import compress

from jupyter_rewind.history.attribution import USER, Edit, find_edit_index
from jupyter_rewind.text.alignment import find_matches
from jupyter_rewind.text.diff import Difference, find_differences

type Toggles = tuple[int, ...]
"""The versions that inserted and deleted a line, alternately."""

UNTOUCHED: Toggles = (0,)
_MIN_SEARCHED_LINE_COUNT = 1000


class Weave:
    """The versions of one text. A line keeps its identity when a restore brings it back."""

    def __init__(self, first_edit: Edit, lines: Sequence[str]) -> None:
        """Start with version 0. `first_edit` gives only its snapshot."""
        self.edits = [first_edit]
        """The edit that gave each version."""
        self.texts = list(lines)
        self.toggles = [UNTOUCHED] * len(lines)
        self.is_present = bytearray(b"\1") * len(lines)
        """For each line, whether the last version has it."""

    def get_version(self, snapshot_id: int) -> int:
        """Return the version at a snapshot, or 0 if the snapshot is older."""
        return find_edit_index(self.edits, snapshot_id)

    def get_presence(self, version: int) -> bytearray:
        """Return for each line whether `version` has it."""
        return bytearray(t is UNTOUCHED or bisect_right(t, version) % 2 for t in self.toggles)

    def get_stack(self, toggles: Toggles, version: int) -> Toggles:
        """Return those of a line's `toggles` that are in effect at `version`.

        An edit pushes. A restore returns to an earlier stack, so it changes no line's author.
        """
        stacks: list[Toggles] = [()]
        for index, toggle in enumerate(toggles[: bisect_right(toggles, version)], 1):
            source_id = self.edits[toggle].author.restored_from
            if source_id is None or index == 1:
                stacks.append((*stacks[-1], toggle))
            else:
                source = bisect_right(toggles, self.get_version(source_id), hi=index - 1)
                stacks.append(stacks[source if source % 2 == index % 2 else index - 2])
        return stacks[-1]

    def add_version(self, edit: Edit, lines: Sequence[str]) -> None:
        """Append the version with `lines`, which `edit` gave."""
        source_id, in_source = edit.author.restored_from, None
        if source_id is not None:
            in_source = self.get_presence(self.get_version(source_id))
        version = len(self.edits)
        self.edits.append(edit)
        if in_source is not None and list(compress(self.texts, in_source)) == list(lines):
            for index in range(len(in_source)):
                if in_source[index] != self.is_present[index]:
                    self._toggle_line(index, version)
            return
        indexes = [-1, *compress(range(len(self.texts)), self.is_present), len(self.texts)]
        insertions: list[tuple[int, Sequence[str]]] = []
        for difference in find_differences(list(compress(self.texts, self.is_present)), lines):
            old_start, old_end, new_start, new_end = difference
            gap = Difference(indexes[old_start] + 1, indexes[old_end + 1], new_start, new_end)
            insertions += self._reuse_lines(gap, lines, in_source, version)
            for index in indexes[old_start + 1 : old_end + 1]:
                self._toggle_line(index, version)
        if insertions:
            self._insert_lines(insertions, version)

    def _toggle_line(self, index: int, version: int) -> None:
        self.toggles[index] += (version,)
        self.is_present[index] ^= 1

    def _reuse_lines(
        self, gap: Difference, lines: Sequence[str], in_source: bytearray | None, version: int
    ) -> Iterator[tuple[int, Sequence[str]]]:
        """Bring back the deleted lines in `gap` that match its new lines, and yield the others.

        A restore prefers the lines of its source, and then takes any. Another edit takes only
        what its author deleted, as `git stash pop` or Ctrl+Z does.
        """
        start, end, new_start, new_end = gap
        if new_start == new_end:
            return
        first = start
        if in_source is None:
            # A text that is often rewritten has many deleted lines here, the recent ones last.
            searched_count = 4 * (new_end - new_start) + self.is_present.count(1, start, end)
            first = max(start, end - searched_count - _MIN_SEARCHED_LINE_COUNT)
        candidates = [index for index in range(first, end) if not self.is_present[index]]
        if in_source is not None:
            candidates = [index for index in candidates if in_source[index]]
        elif (author := self.edits[version].author).restored_from is None:
            deleters = (self.edits[self.toggles[index][-1]].author for index in candidates)
            is_own = [d.threads == author.threads and d.restored_from is None for d in deleters]
            candidates = list(compress(candidates, is_own))
        matches: list[tuple[int, int]] = []
        if candidates:
            old, new = find_matches([self.texts[i] for i in candidates], lines[new_start:new_end])
            matches = [(candidates[i], new_start + j) for i, j in zip(old, new, strict=True)]
        for index, new_index in [*matches, (end, new_end)]:
            if in_source is not None:
                inner_gap = Difference(start, index, new_start, new_index)
                yield from self._reuse_lines(inner_gap, lines, None, version)
            elif new_start < new_index:
                yield index, lines[new_start:new_index]
            if index < end:
                self._toggle_line(index, version)
            start, new_start = index + 1, new_index + 1

    def _insert_lines(self, insertions: Sequence[tuple[int, Sequence[str]]], version: int) -> None:
        """Insert each run of new lines before the line at its index."""
        edit, known_toggles = self.edits[version], {}
        source_id, new_toggles = edit.author.restored_from, (version,)
        if source_id is not None and source_id >= self.edits[0].snapshot_id:
            # A restore writes no line of its own, so the user typed this one into a hunk.
            new_toggles = (len(self.edits),)
            self.edits.append(Edit(edit.snapshot_id, edit.value, USER))
            known_toggles = dict(zip(self.texts, self.toggles, strict=True))
        texts: list[str] = []
        toggles: list[Toggles] = []
        is_present, start = bytearray(), 0
        for end, lines in [*insertions, (len(self.texts), ())]:
            texts += [*self.texts[start:end], *lines]
            toggles += self.toggles[start:end]
            for line in lines:
                # A copy of a line that was deleted elsewhere keeps that line's author.
                known = known_toggles.get(line, ())
                is_moved = known and len(known) % 2 == 0 and known[-1] < version
                toggles.append((*known, version) if is_moved else new_toggles)
            is_present += self.is_present[start:end] + b"\1" * len(lines)
            start = end
        self.texts, self.toggles, self.is_present = texts, toggles, is_present
