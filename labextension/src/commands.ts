import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { ICommandPalette } from '@jupyterlab/apputils';
import type { INotebookTracker } from '@jupyterlab/notebook';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import type { IRewind } from './tokens';

/** The IDs of the extension's commands. docs/reference/panel.md lists their arguments. */
export const CommandIds = {
  open: 'rewind:open',
  cellHistory: 'rewind:cell-history',
  revert: 'rewind:revert',
  cherryPick: 'rewind:cherry-pick',
  undo: 'rewind:undo',
  redo: 'rewind:redo',
  runStaleCells: 'rewind:run-stale-cells',
  show: 'rewind:show',
  openVersion: 'rewind:open-version',
  trace: 'rewind:trace',
  toggleBlame: 'rewind:toggle-blame',
  showLineTurn: 'rewind:show-line-turn',
  exportThread: 'rewind:export',
  importThread: 'rewind:import',
  undoRun: 'rewind:undo-run',
  resume: 'rewind:resume',
  recoverCells: 'rewind:recover-cells'
} as const;

/** Return the `describedBy` of a command, given the JSON type of each argument. */
export function describeArguments(types: Record<string, string> = {}) {
  const entries = Object.entries(types).map(([name, type]) => [name, { type }] as const);
  return { args: { type: 'object', properties: Object.fromEntries(entries) } };
}

/** Add `commands` to the palette, if the application has one. */
export function addPaletteItems(
  { trans }: IRewind,
  palette: ICommandPalette | null,
  ...commands: string[]
): void {
  for (const command of commands) {
    palette?.addItem({ command, category: trans.__('Rewind') });
  }
}

/** The `describedBy` of a command that calls `findTargetCell`. */
export const CELL_ARGUMENTS = describeArguments({ isContextMenu: 'boolean' });

/** Return the cell under the context menu if `args.isContextMenu`, and else the active cell. */
export function findTargetCell(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  args: ReadonlyPartialJSONObject
) {
  // A right click in a cell's editor does not activate the cell.
  const node =
    args.isContextMenu && app.contextMenuHitTest(({ classList }) => classList.contains('jp-Cell'));
  const panel = node ? notebooks.find(panel => panel.node.contains(node)) : notebooks.currentWidget;
  const cell = node
    ? panel?.content.widgets.find(cell => cell.node === node)
    : notebooks.activeCell;
  return panel && cell ? { panel, cell, path: panel.context.path } : undefined;
}
