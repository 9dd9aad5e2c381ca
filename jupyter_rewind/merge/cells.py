"""The three-way merge of one notebook, cell by cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jupyter_rewind.history.attribution import Edit
from jupyter_rewind.history.cell_history import NOTEBOOK_METADATA, CellUnit, NotebookVersion
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.merge.base import NotebookBase
from jupyter_rewind.merge.cell_diff import NotebookComparison
from jupyter_rewind.merge.cell_sources import SourceMerger
from jupyter_rewind.merge.changes import Change, ChangeAction
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Decision, Policy
from jupyter_rewind.merge.unit import UnitMerge, merge_unit
from jupyter_rewind.merge.used_lines import comment_out_cell
from jupyter_rewind.notebook.cell_identity import find_reordered_cells, reorder_cells
from jupyter_rewind.notebook.composition import CellPatch, NotebookPatch
from jupyter_rewind.notebook.outline import Outline


class _PatchSequence(Sequence[CellPatch]):
    """The patches of a notebook. That of an unchanged cell is created only if it is read."""

    def __init__(self, entries: Sequence[CellPatch | int], ours: NotebookVersion) -> None:
        """An integer in `entries` is the key of a cell that stays as `ours` has it."""
        self._entries, self._ours = entries, ours

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        entry = self._entries[index]
        if isinstance(index, slice):
            return _PatchSequence(entry, self._ours)
        is_kept = isinstance(entry, int)
        return CellPatch.keep_cell(self._ours.get_cell_ref(entry)) if is_kept else entry


class CellMerger:
    """Adds the changes of one notebook to `plan`, and builds the merged notebook."""

    def __init__(
        self,
        objects: ObjectStore,
        plan: Plan,
        base: NotebookBase,
        notebooks: NotebookComparison,
        policy: Policy,
    ) -> None:
        self._objects = objects
        self._sources = SourceMerger(objects, notebooks.path, base, policy)
        self._plan, self._base, self._notebooks, self._policy = plan, base, notebooks, policy
        self._path, self._ours, self._theirs = notebooks.path, base.ours, base.theirs
        self._reordered_keys = find_reordered_cells(base.theirs.order, base.ours.order)
        self._cells = dict(base.ours.cells)
        """The cells of the merged notebook, by key."""
        self._patches: dict[int, CellPatch] = {}
        """Only for the cells that the merge has changed."""
        self._position_sources: dict[int, NotebookVersion] = {}
        """For each cell to insert or move, the version that gives its position."""
        self._duplicate_keys: set[int] = set()
        self._is_changed = False

    def merge_cells(self) -> tuple[NotebookPatch | None, Outline]:
        """Return the merged notebook's patch, or None if it equals ours, and its outline."""
        edited_keys = filter(self._base.edited_keys.__contains__, self._ours.order)
        overwritten_keys = dict.fromkeys(filter(self._has_overwritten_lines, edited_keys))
        for key in self._notebooks.list_changed_cells(self._reordered_keys):
            if key not in overwritten_keys:
                self._merge_cell(key)
        for key in overwritten_keys:
            self._merge_lines(key, {CellPart.SOURCE: None} | self._merge_parts(key))
        for key, edit in self._base.overwritten_edits.items():
            unit = key, CellPart.SOURCE
            if self._ours.get_value(unit) == self._theirs.get_value(unit):
                self._bring_back_edit(key, edit)
        order = self._merge_order()
        metadata_source = self._merge_metadata()
        patches: list[CellPatch | int] = [self._patches.get(key, key) for key in order]
        cells = [self._cells[key] for key in order]
        for key in filter(self._duplicate_keys.__contains__, self._theirs.order):
            index = order.index(key) + 1 if key in order else self._theirs.indexes[key]
            order.insert(index, key)
            patches.insert(index, CellPatch.copy_cell(self._theirs.get_cell_ref(key)))
            cells.insert(index, self._theirs.cells[key])
            self._is_changed = True
        patch = NotebookPatch(
            self._ours.file.displayed_ref or "",
            metadata_source.file.displayed_ref or "",
            _PatchSequence(patches, self._ours),
        )
        outline = Outline(metadata_source.metadata or "", tuple(cells))
        return patch if self._is_changed else None, outline

    def _get_patch(self, key: int) -> CellPatch:
        return self._patches.get(key) or CellPatch.keep_cell(self._ours.get_cell_ref(key))

    def _find_patch(self, key: int) -> CellPatch | None:
        return self._get_patch(key) if key in self._cells else None

    def _merge_unit(self, unit: CellUnit) -> UnitMerge:
        base = self._base.get_unit(unit)
        if unit[1] == CellPart.POSITION:
            return merge_unit(base, False, unit[0] in self._reordered_keys)
        return merge_unit(base, self._ours.get_value(unit), self._theirs.get_value(unit))

    def _has_overwritten_lines(self, key: int) -> bool:
        """Return whether the thread returned a source to theirs by removing another's lines.

        This covers an edit that follows one by the thread, which `overwritten_edits` leaves out.
        """
        ours, theirs = self._ours.cells[key], self._theirs.cells.get(key)
        if not (self._policy.is_restore and theirs and ours.source == theirs.source):
            return False
        unit_merge = self._merge_unit((key, CellPart.SOURCE))
        if not unit_merge.is_shared or key in self._base.overwritten_edits:
            return False
        change_key = self._notebooks.list_unit_ids(key)[0].key
        if change_key == self._policy.options.calling_cell:
            return False
        merge = self._sources.merge_source(key, change_key, unit_merge)
        return bool(merge and (merge.is_changed or merge.hunks))

    def _merge_parts(self, key: int) -> dict[CellPart, Edit | None]:
        """Return the parts to take from theirs, each with the foreign edit that this discards."""
        ours, theirs = self._ours.cells.get(key), self._theirs.cells.get(key)
        merges = {
            part: self._merge_unit((key, part))
            for part in (CellPart.SOURCE, CellPart.METADATA, CellPart.POSITION)
            if ours or part == CellPart.SOURCE
        }
        if not (ours and theirs):
            # Deleting a cell discards the edits of its other parts too.
            foreign_edit = next((m.foreign_edit for m in merges.values() if m.foreign_edit), None)
            return {CellPart.SOURCE: foreign_edit} if merges[CellPart.SOURCE].takes_theirs else {}
        parts = {part: merge.foreign_edit for part, merge in merges.items() if merge.takes_theirs}
        # Outputs follow their source, and never end up under a different source.
        if ours.outputs != theirs.outputs and (
            CellPart.SOURCE in parts or (ours.source == theirs.source and self._takes_outputs(key))
        ):
            parts[CellPart.OUTPUTS] = None
        return parts

    def _takes_outputs(self, key: int) -> bool:
        """Outputs never conflict. A revert leaves those of a later run, whose variables stay."""
        merge = self._merge_unit((key, CellPart.OUTPUTS))
        return merge.takes_theirs and not (merge.foreign_edit and self._policy.reverting)

    def _merge_cell(self, key: int) -> None:
        ours, theirs = self._ours.cells.get(key), self._theirs.cells.get(key)
        id_keys = [f"{self._path}:{cell.id}" for cell in (ours, theirs) if cell and cell.id]
        parts = self._merge_parts(key)
        if not parts or self._policy.options.calling_cell in id_keys:
            return
        if CellPart.SOURCE in parts and self._merge_lines(key, parts):
            return
        foreign_edit = next(filter(None, parts.values()), None)
        change, decision = self._decide_change(
            self._notebooks.describe_cell(self._plan, key, list(parts)),
            foreign_edit,
            *(unit.key for unit in self._notebooks.list_unit_ids(key)),
        )
        old_patch = self._find_patch(key)
        if decision.applies or self._keeps_foreign_edit(decision):
            self._apply_parts(key, parts, keep=decision == Decision.KEEP)
        if self._policy.keep_both and theirs and parts.get(CellPart.SOURCE):
            self._duplicate_keys.add(key)
        new_patch = self._find_patch(key)
        if new_patch and new_patch.text is not None and decision.applies:
            change = replace(change, new=new_patch.text)
        change = self._notebooks.add_detail(change, old_patch, new_patch)
        self._plan.add_change(change, decision, ours and (ours.source, ours.metadata), foreign_edit)
        if new_patch != old_patch or key in self._position_sources:
            self._is_changed = True
            if decision == Decision.KEEP:
                kept_text = self._cells[key].text if new_patch else None
                self._plan.changes.append(replace(change, new=kept_text))

    def _merge_lines(self, key: int, parts: Mapping[CellPart, Edit | None]) -> bool:
        """Merge a cell whose source both sides changed, and return False unless by lines."""
        ours, unit_merge = self._ours.cells.get(key), self._merge_unit((key, CellPart.SOURCE))
        if not (ours and unit_merge.is_shared):
            return False
        change = self._notebooks.describe_cell(self._plan, key, list(parts))
        if not (merge := self._sources.merge_source(key, change.key, unit_merge)):
            return False
        other_parts: dict[CellPart, Edit | None] = {
            part: edit
            for part, edit in parts.items()
            if part in (CellPart.METADATA, CellPart.POSITION)
        }
        foreign_edit = next(filter(None, other_parts.values()), None)
        aliases = (unit.key for unit in self._notebooks.list_unit_ids(key))
        decided, decision = self._decide_change(change, foreign_edit, *aliases)
        if not other_parts and decision != Decision.SKIP:
            decision = Decision.APPLY  # The hunks have their own choices.
        old_patch = self._get_patch(key)
        if decision != Decision.SKIP:
            if merge.is_changed:
                self._take_text(key, merge.text)
            if decision.applies or self._keeps_foreign_edit(decision):
                self._apply_parts(key, other_parts, keep=decision == Decision.KEEP)
            if self._policy.keep_both and merge.hunks:
                self._duplicate_keys.add(key)
        patch = self._get_patch(key)
        is_changed = patch != old_patch or key in self._position_sources
        listed_parts = [CellPart.SOURCE] * merge.is_changed + list(other_parts)
        listed_parts += [CellPart.OUTPUTS] * (patch.outputs != old_patch.outputs)
        text = patch.text or merge.text
        change = replace(change, action=ChangeAction.CHANGED, parts=tuple(listed_parts), new=text)
        change = merge.annotate_change(self._notebooks.add_detail(change, old_patch, patch))
        our_value = ours.source, ours.metadata
        if other_parts and not change.conflict:
            change = replace(change, conflict_diagnostic=decided.conflict_diagnostic)
        if decision not in (Decision.ASK, Decision.SKIP):
            self._plan.add_line_merge(change, merge._replace(is_changed=is_changed), our_value)
        elif listed_parts or merge.hunks:
            self._plan.add_change(change, decision, our_value, foreign_edit)
        self._is_changed |= is_changed
        return True

    def _take_text(self, key: int, text: str) -> None:
        """Set a merged source, with the output that it last had, or else ours, which is stale."""
        if version := self._sources.find_version(key, text):
            self._take_source(key, version, None)
            self._take_part(key, CellPart.OUTPUTS, version)
        else:
            self._take_source(key, self._ours, text)

    def _bring_back_edit(self, key: int, edit: Edit) -> None:
        """Return to a foreign `edit` that the thread took back, as by deleting the user's cell."""
        version = self._base.get_version(edit)
        if key not in version.cells and (edit.text is not None or key not in self._ours.cells):
            return
        notebooks = self._notebooks.compare_with(version)
        change = notebooks.describe_cell(self._plan, key, [CellPart.SOURCE])
        if change.key == self._policy.options.calling_cell:
            return
        aliases = (unit.key for unit in notebooks.list_unit_ids(key))
        change, decision = self._decide_change(change, None, *aliases)
        old_patch = self._find_patch(key)
        if decision.applies:
            parts = [CellPart.SOURCE, CellPart.OUTPUTS][: 1 + (key in version.cells)]
            self._apply_parts(key, dict.fromkeys(parts, edit), keep=True)
            self._is_changed = True
        change = notebooks.add_detail(change, old_patch, self._find_patch(key))
        self._plan.add_change(replace(change, new=edit.text or change.new), decision, change.old)

    def _decide_change(
        self, change: Change, foreign_edit: Edit | None, *aliases: str
    ) -> tuple[Change, Decision]:
        """Return `change` with its conflict, and the decision. `only` may use the `aliases`."""
        conflict = self._policy.get_conflict_reason(self._path, foreign_edit)
        selected = self._policy.is_selected(self._path, (change.key, *aliases))
        decision = self._policy.get_decision([change.key], conflict, selected=selected)
        return replace(change, conflict_diagnostic=conflict) if conflict else change, decision

    def _keeps_foreign_edit(self, decision: Decision) -> bool:
        """Return whether to merge around a foreign edit. An ambiguous path stays as it is."""
        return decision == Decision.KEEP and self._path not in self._policy.ambiguities

    def _apply_parts(self, key: int, parts: Mapping[CellPart, Edit | None], *, keep: bool) -> None:
        """Take `parts` from theirs or, with `keep`, from their foreign edit if they have one."""
        for part, foreign_edit in parts.items():
            edit = foreign_edit if keep else None
            version = self._base.get_version(edit) if edit else self._theirs
            if part == CellPart.SOURCE:
                self._take_source(key, version, edit.text if edit else None)
            elif part == CellPart.POSITION:
                if not edit:
                    self._position_sources[key] = version
            elif (
                (cell := self._cells.get(key))
                and key in version.cells
                and (part == CellPart.METADATA or cell.source == version.cells[key].source)
            ):
                self._take_part(key, part, version)

    def _take_part(self, key: int, part: CellPart, version: NotebookVersion) -> None:
        value = getattr(version.cells[key], part)
        if getattr(self._cells[key], part) != value:
            fields: dict[str, Any] = {part: version.get_cell_ref(key)}
            self._patches[key] = replace(self._get_patch(key), **fields)
            self._cells[key] = self._cells[key]._replace(**{part: value})

    def _take_source(self, key: int, version: NotebookVersion, typed_text: str | None) -> None:
        """Insert, delete or edit the cell. `typed_text` is a source that no version holds."""
        if key not in version.cells and typed_text is not None:
            version = self._theirs if key in self._theirs.cells else self._ours
        if not (cell := version.cells.get(key)):
            self._patches.pop(key, None)
            self._cells.pop(key, None)
            return
        if key not in self._cells:
            self._patches[key] = CellPatch.copy_cell(version.get_cell_ref(key))
            self._cells[key] = cell
            self._position_sources[key] = version
        if self._cells[key].source != cell.source:
            self._take_part(key, CellPart.SOURCE, version)
            self._cells[key] = self._cells[key]._replace(text=cell.text)
        if typed_text is not None:
            self._patches[key] = replace(self._get_patch(key), text=typed_text)
            self._cells[key] = self._cells[key]._replace(text=typed_text, source="typed")
        self._comment_out_used_lines(key)

    def _comment_out_used_lines(self, key: int) -> None:
        cell, ours = self._cells[key], self._ours.cells.get(key)
        if ours and ours.text == cell.text:
            return
        patch, digests = self._get_patch(key), self._policy.used_magic_lines
        if text := comment_out_cell(self._objects, patch.source, cell.text, digests):
            self._patches[key] = replace(patch, text=text)
            self._cells[key] = cell._replace(text=text)

    def _merge_order(self) -> list[int]:
        order = [key for key in self._ours.order if key in self._cells]
        sources = self._position_sources
        # A cell that another author moved no longer marks where its old neighbors belong.
        unanchored = {
            key
            for key in (order if sources else ())
            if self._merge_unit((key, CellPart.POSITION)).foreign_edit
        }
        for version in {id(version): version for version in sources.values()}.values():
            keys = {key for key, source in sources.items() if source is version}
            order = reorder_cells(order, keys, version.order, unanchored)
        return order

    def _merge_metadata(self) -> NotebookVersion:
        """Return the version whose metadata the merged notebook has."""
        takes_theirs, foreign_edit, _ = self._merge_unit(NOTEBOOK_METADATA)
        if not takes_theirs:
            return self._ours
        change, decision = self._decide_change(self._notebooks.describe_metadata(), foreign_edit)
        self._plan.add_change(change, decision, self._ours.metadata, foreign_edit)
        version = self._theirs if decision.applies else self._ours
        if foreign_edit and self._keeps_foreign_edit(decision):
            version = self._base.get_version(foreign_edit)
        self._is_changed |= version.metadata != self._ours.metadata
        return version
