import type { YNotebook } from '@jupyter/ydoc';
import * as Y from 'yjs';

/**
 * The key of the document state that each patch from the server sets, as RESTORE_MARK in Python.
 * Its value is the state vector that the patch was computed from, as JSON.
 */
export const RESTORE_MARK = 'rewind';

export type YCell = Y.Map<unknown>;
export type YEvent = Y.YEvent<Y.AbstractType<unknown>>;

/** A cell's state after its last local edit. */
export interface ILocalEdit {
  ycell: YCell;
  cellType: string;
  source: string;
  index: number;
  /** This tab's Yjs clock after the edit. */
  clock: number;
}

/**
 * Reapplies local edits that were still in transit when the server computed a patch.
 *
 * Yjs drops text typed into a cell that a concurrent patch deletes or rebuilds, and interleaves
 * text typed into a source that the patch replaces.
 */
export class LocalEditGuard {
  constructor(private readonly _notebook: YNotebook) {
    this._ycells = _notebook.ydoc.getArray<YCell>('cells');
    this._ycells.observeDeep((events, { local }) => {
      if (local) {
        if (events.some(({ path }) => path.length === 0)) {
          this._dropDeletedCells();
        }
        this._recordEdits(events.flatMap(event => this._getEditedCells(event as YEvent)));
      }
    });
    _notebook.ystate.observe(({ keysChanged, transaction }) => {
      if (keysChanged.has(RESTORE_MARK) && !transaction.local) {
        this._onPatch();
      }
    });
  }

  /** Return whether this tab has edited a source or inserted a cell after its Yjs `clock`. */
  hasEditsAfter(clock: number): boolean {
    return this.listEditsAfter(clock).length > 0;
  }

  /** Return the ID and last state of each cell that this tab has edited after its Yjs `clock`. */
  listEditsAfter(clock: number): [string, ILocalEdit][] {
    const edits = [...this._edits].filter(([, edit]) => edit.clock > clock);
    return edits.sort(([, first], [, second]) => first.index - second.index);
  }

  private _getEditedCells(event: YEvent): YCell[] {
    if ((event.target as unknown) === this._ycells) {
      return event.changes.delta.flatMap(({ insert }) => (insert ?? []) as YCell[]);
    }
    return event.path[1] === 'source' ? [event.target.parent as YCell] : [];
  }

  private _dropDeletedCells(): void {
    const ycells = new Set(this._ycells);
    this._edits.forEach(({ ycell }, id) => ycells.has(ycell) || this._edits.delete(id));
  }

  private _recordEdits(ycells: YCell[]): void {
    if (ycells.length === 0) {
      return;
    }
    const { store, clientID } = this._notebook.ydoc;
    const indexes = new Map(this._ycells.map((ycell, index) => [ycell, index]));
    for (const ycell of ycells) {
      this._edits.set(ycell.get('id') as string, {
        ycell,
        cellType: ycell.get('cell_type') as string,
        source: (ycell.get('source') as Y.Text).toJSON(),
        index: indexes.get(ycell) ?? 0,
        clock: Y.getState(store, clientID)
      });
    }
  }

  private _onPatch(): void {
    const { ydoc, ystate } = this._notebook;
    const state = JSON.parse(ystate.get(RESTORE_MARK) as string) as Record<number, number>;
    const patchClock = state[ydoc.clientID] ?? 0;
    // A later patch can also precede the concurrent edits, so those stay recorded.
    this._edits.forEach(({ clock }, id) => clock > patchClock || this._edits.delete(id));
    const concurrent = [...this._edits];
    // After the patch's own observers, so that these changes are not attributed to the patch.
    queueMicrotask(() =>
      queueMicrotask(() =>
        concurrent.forEach(([id, edit]) => reapplyEdit(this._notebook, id, edit))
      )
    );
  }

  private readonly _edits = new Map<string, ILocalEdit>();
  private readonly _ycells: Y.Array<YCell>;
}

/** Give the cell `id` the source of `edit`, and insert it if `notebook` lacks it. */
export function reapplyEdit(notebook: YNotebook, id: string, edit: ILocalEdit): void {
  const { ycell, cellType, source, index } = edit;
  const matches = notebook.cells.filter(cell => cell.id === id);
  const cell = matches.find(match => match.ymodel === ycell) ?? matches.at(0);
  // A cell that was moved here and rebuilt by the patch exists twice.
  for (const duplicate of matches.filter(match => match !== cell)) {
    notebook.deleteCell(notebook.cells.indexOf(duplicate));
  }
  if (!cell) {
    const insertionIndex = Math.min(index, notebook.cells.length);
    notebook.insertCell(insertionIndex, { id, cell_type: cellType, source });
  } else if (cell.source !== source) {
    cell.setSource(source);
  }
}
