"""The author of each line of a text, and the regions that take back some authors' edits."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

from jupyter_rewind.history.attribution import Edit, EditSelection
from jupyter_rewind.history.cell_history import CellHistory
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.weave import UNTOUCHED, Toggles, Weave
from jupyter_rewind.text.lines import decode_versions, split_lines
from jupyter_rewind.text.merge import Region


class _LineEdits(NamedTuple):
    """The versions that changed a line since the target, and are still in effect."""

    own: tuple[int, ...]
    foreign: tuple[int, ...]
    """An edit whose author is ambiguous is in both."""
    in_target: bool
    is_pinned: bool
    """Whether a restore brought back a foreign edit, so that keeping that needs this state."""


def build_weave(edits: Sequence[Edit], versions: Iterable[Sequence[str]]) -> Weave:
    """Return the weave of `versions`, which has the lines that each of `edits` gave."""
    pairs = zip(edits, versions, strict=True)
    weave = Weave(*next(pairs))
    for edit, lines in pairs:
        weave.add_version(edit, lines)
    return weave


def find_regions(weave: Weave, selection: EditSelection) -> dict[Region, Edit | None]:
    """Return the regions that take back the selected edits, each conflict with its foreign edit.

    A region is a run of changed lines. It is a conflict if a foreign edit overlaps a selected
    one, or touches an earlier one.
    """
    target = weave.get_version(selection.target_id)
    get_line_edits = cache(partial(_get_line_edits, weave, selection, target))
    regions: dict[Region, Edit | None] = {}
    run: list[tuple[str, int, _LineEdits]] = []
    start = their_start = 0
    rows = zip([*weave.texts, ""], [*weave.toggles, UNTOUCHED], strict=True)
    for text, toggles in rows:
        is_present = len(toggles) % 2
        if toggles is not UNTOUCHED and (line_edits := get_line_edits(toggles)):
            run.append((text, is_present, line_edits))
        elif is_present:
            if run:
                ours = tuple(text for text, is_ours, _ in run if is_ours)
                theirs = tuple(text for text, _, edits in run if edits.in_target)
                lines, foreign_version = _merge_run(run, ours, theirs)
                region = Region(start, start + len(ours), their_start, lines)
                if foreign_version:
                    regions[region._replace(their_lines=theirs)] = weave.edits[foreign_version]
                elif lines != ours:
                    regions[region] = None
                start, their_start, run = region.end, their_start + len(theirs), []
            start, their_start = start + 1, their_start + 1
    return regions


def blame_file(timeline: Timeline, path: str) -> list[tuple[str, Edit | None]]:
    """Return each line of the last version of `path`, with its end and the edit that wrote it.

    The edit is None for a line that is older than `timeline`. A binary version has no lines.
    """
    edits = timeline.list_edits(path, timeline.get_path_histories([path])[path])

    def read_text(edit: Edit) -> str:
        data = timeline.objects.contents.get(ref) if (ref := edit.value.disk_ref) else b""
        return decoded[0][0] if (decoded := decode_versions([data])) else ""

    return _blame_texts(edits, map(read_text, edits), read_text(edits[-1]))


def blame_cell(history: CellHistory, key: int) -> list[tuple[str, Edit | None]]:
    """Return the same as `blame_file` for the source of the cell `key`."""
    edits = history.list_text_edits(key)
    return _blame_texts(edits, (edit.value or "" for edit in edits), edits[-1].value or "")


def _blame_texts(
    edits: Sequence[Edit], texts: Iterable[str], last_text: str
) -> list[tuple[str, Edit | None]]:
    # Converting line ends, or appending after the last line, edits no line.
    versions = ([line.strip("\ufeff\r\n") for line in split_lines(text)] for text in texts)
    weave = build_weave(edits, versions)

    @cache
    def get_edit(toggles: Toggles) -> Edit | None:
        stack = weave.get_stack(toggles, len(weave.edits))
        return weave.edits[stack[0]] if stack[0] else None

    line_edits = map(get_edit, compress(weave.toggles, weave.is_present))
    return list(zip(split_lines(last_text), line_edits, strict=True))


def _get_line_edits(
    weave: Weave, selection: EditSelection, target: int, toggles: Toggles
) -> _LineEdits | None:
    """Return None if no edit of the line since version `target` is in effect."""
    target_stack, stack = (weave.get_stack(toggles, v) for v in (target, len(weave.edits)))
    depth = sum(target_stack[: index + 1] == stack[: index + 1] for index in range(len(stack)))

    def classify(version: int) -> tuple[bool, bool]:
        edit = weave.edits[version]
        return selection.includes(edit), selection.is_foreign(edit)

    versions: list[int] = []
    for version in stack[depth:]:
        # An insertion and a deletion by the same side cancel out.
        if versions and classify(versions[-1]) == classify(version):
            versions.pop()
        else:
            versions.append(version)
    own, foreign = ([v for v in versions if classify(v)[side]] for side in (0, 1))
    is_pinned = any(version <= target for version in foreign)
    if depth < len(target_stack) or (versions and versions[0] <= target):
        # Only a restore changes the stack below the target's, so it counts as an edit here.
        restore = max(v for v in toggles if weave.edits[v].author.restored_from is not None)
        is_own, is_foreign = classify(restore)
        own = [v for v in own if v > restore] + [restore] * is_own
        foreign += [restore] * is_foreign
    in_target = len(target_stack) % 2 == 1
    return _LineEdits(tuple(own), tuple(foreign), in_target, is_pinned) if own or foreign else None


def _merge_run(
    run: Sequence[tuple[str, int, _LineEdits]], ours: tuple[str, ...], theirs: tuple[str, ...]
) -> tuple[tuple[str, ...], int | None]:
    """Return the lines without the selected edits, and a version that conflicts with that."""
    all_edits = {edits for _, _, edits in run}
    first_own = min((version for edits in all_edits for version in edits.own), default=None)
    last_foreign = max((v for edits in all_edits for v in edits.foreign), default=None)
    if first_own is None or last_foreign is None:
        return ours if first_own is None else theirs, None

    def is_kept(is_present: int, edits: _LineEdits) -> bool:
        later_count = sum(version > last_foreign for version in edits.own)
        if later_count == len(edits.own) and not edits.foreign:
            return edits.in_target
        return bool(is_present if edits.is_pinned else (is_present + later_count) % 2)

    mine = tuple(text for text, is_present, edits in run if is_kept(is_present, edits))
    is_contested = first_own <= last_foreign or any(e.own and e.foreign for e in all_edits)
    return mine, last_foreign if is_contested and theirs not in (ours, mine) else None
