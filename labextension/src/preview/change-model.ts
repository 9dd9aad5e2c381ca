import type { TranslationBundle } from '@jupyterlab/translation';
import type { Change } from '../api';
import { formatUnitName } from '../formatting';
import { formatMetadata, hasSameOutputs } from './cell-model';
import type { PlannedChange } from './plan-model';

/** Return every conflict, followed by other changes up to a total of `limit`. */
export function getVisibleChanges<T extends Change>(changes: T[], limit: number): T[] {
  const conflicts = changes.filter(({ conflict }) => conflict);
  const otherChanges = changes.filter(({ conflict }) => !conflict);
  return [...conflicts, ...otherChanges].slice(0, Math.max(limit, conflicts.length));
}

/** Return `changes`, in which an added cell is renamed if another cell has its number now. */
export function renameAmbiguousCells<T extends Change>(changes: T[], trans: TranslationBundle) {
  const isAddedCell = ({ kind, action }: Change) => kind === 'cell' && action === 'added';
  const otherNames = new Set(changes.filter(change => !isAddedCell(change)).map(formatUnitName));
  return changes.map(change =>
    isAddedCell(change) && otherNames.has(formatUnitName(change))
      ? { ...change, name: trans.__('new %1', change.name) }
      : change
  );
}

/** Return whether a cell was executed again with outputs that look the same. */
export function isExecutionCountChange({ old_cell, new_cell, parts }: Change): boolean {
  return parts.join() === 'outputs' && hasSameOutputs(old_cell, new_cell);
}

/** Return what `change` changes, if its two sides would look the same. */
export function describeHiddenChange(change: PlannedChange, trans: TranslationBundle) {
  const { kind, action, old_cell, new_cell } = change;
  if (change.isDeclined) {
    return undefined;
  }
  if (old_cell && new_cell && old_cell.cell_type !== new_cell.cell_type) {
    const types = [old_cell.cell_type, new_cell.cell_type];
    return trans.__('A %1 cell becomes a %2 cell.', ...types);
  }
  const [oldText, newText] = [change.old, change.new].map(text => text?.replace(/\r\n?/g, '\n'));
  if (action === 'added' || action === 'removed') {
    return (oldText ?? newText) === '' ? trans.__('It is empty.') : undefined;
  }
  if (oldText !== newText || change.data?.notes.length) {
    return undefined;
  }
  if (action === 'moved') {
    return trans.__('The content is the same, at another position.');
  }
  if (change.old !== change.new) {
    return trans.__('Only the line ends differ.');
  }
  if (kind === 'variable') {
    return trans.__('The two values have this same summary, and differ in their contents.');
  }
  if (!old_cell || !new_cell) {
    return oldText === undefined
      ? trans.__('The two versions differ, and have no text to show.')
      : trans.__('The text is the same. Its encoding, layout on disk or permissions differ.');
  }
  if (
    !hasSameOutputs(old_cell, new_cell) ||
    formatMetadata(old_cell) !== formatMetadata(new_cell)
  ) {
    return undefined;
  }
  const counts = [old_cell, new_cell].map(cell => (cell.execution_count as number | null) ?? ' ');
  return counts[0] === counts[1]
    ? trans.__('Only data that is not displayed differs, such as timings or trust.')
    : trans.__('The run count goes from [%1] to [%2].', ...counts);
}

/** Describe a change, such as "source, outputs changed" or "file added". */
export function formatChangeAction(change: PlannedChange, trans: TranslationBundle): string {
  const { kind, action, parts } = change;
  if (change.isDeclined) {
    return trans.__('stays as it is');
  }
  if (isExecutionCountChange(change)) {
    return trans.__('run again, same output');
  }
  const labels: Record<string, string> = {
    cell: trans.__('cell'),
    notebook: trans.__('notebook metadata'),
    file: trans.__('file'),
    folder: trans.__('folder'),
    variable: trans.__('variable'),
    source: trans.__('source'),
    outputs: trans.__('outputs'),
    metadata: trans.__('metadata'),
    position: trans.__('position')
  };
  const names = action === 'changed' && parts.length > 0 ? parts : [kind];
  const subject = names.map(name => labels[name] ?? name).join(', ');
  return {
    added: trans.__('%1 added', subject),
    removed: trans.__('%1 removed', subject),
    changed: change.is_merged ? trans.__('%1 merged', subject) : trans.__('%1 changed', subject),
    moved: trans.__('%1 moved', subject)
  }[action];
}

/** For each side of a diff, the checkpoint that it shows, or null if it shows another state. */
export type SideSeqs = readonly [number | null, number | null];

/** Return `seqs`, with null for a side on which there is no stored file or variable to open. */
export function getVersionSeqs(change: Change, [oldSeq, newSeq]: SideSeqs): SideSeqs {
  const { kind, action, is_merged, hunks } = change;
  if (!(isVariable(change) || kind === 'file') || action === 'moved') {
    return [null, null];
  }
  const isStored = action !== 'removed' && !is_merged && hunks.length === 0;
  return [action === 'added' ? null : oldSeq, isStored ? newSeq : null];
}

/** Return whether `change` is of a variable, and not of process state like `<working directory>`. */
export function isVariable({ kind, name }: Change): boolean {
  return kind === 'variable' && !name.startsWith('<');
}
