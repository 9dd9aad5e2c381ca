import { findParentRow, findRowAtOffset, type IRow, type RowId } from './rows';

export type RowCommand = 'toggle' | 'preview' | 'details' | 'label' | 'revert';
export type KeyPress = Pick<KeyboardEvent, 'key' | 'shiftKey'>;

const ROWS_PER_PAGE = 10;
const OFFSETS: Record<string, number | undefined> = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -ROWS_PER_PAGE,
  PageDown: ROWS_PER_PAGE,
  Home: -Infinity,
  End: Infinity
};
/** The search box needs the others to edit its text. */
const SEARCH_BOX_KEYS = ['ArrowUp', 'ArrowDown', 'PageUp', 'PageDown', 'Enter', 'F2'];
const TREE_KEYS = [...SEARCH_BOX_KEYS, 'Home', 'End', 'ArrowLeft', 'ArrowRight', 'Delete'];

/** Return whether `key` acts on the selected row while `element` has the focus. */
export function isRowKey(key: string, element: 'tree' | 'search'): boolean {
  return (element === 'tree' ? TREE_KEYS : SEARCH_BOX_KEYS).includes(key);
}

/** Return the row that `presses` select, starting at `row`, and the command that ends them. */
export function applyKeys(
  presses: KeyPress[],
  rows: IRow[],
  row: IRow,
  expandedIds: Set<RowId>
): { row: IRow; command?: RowCommand } {
  for (const { key, shiftKey } of presses) {
    const isExpanded = expandedIds.has(row.id);
    const commands: Record<string, RowCommand | false | undefined> = {
      Enter: shiftKey ? 'details' : 'preview',
      F2: 'label',
      Delete: 'revert',
      ArrowRight: row.childCount > 0 && !isExpanded && 'toggle',
      ArrowLeft: row.childCount > 0 && isExpanded && 'toggle'
    };
    const command = commands[key];
    if (command) {
      return { row, command };
    }
    row =
      key === 'ArrowLeft'
        ? (findParentRow(rows, row) ?? row)
        : findRowAtOffset(rows, row, OFFSETS[key] ?? 0);
  }
  return { row };
}
