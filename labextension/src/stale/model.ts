import type { StaleCell } from '../api';

/** The fields of a cell in a tab that decide whether it is stale. */
export interface ICellState {
  id: string;
  executionCount?: number | null;
}

/** The server's stale cells, less those that have run in this tab since. */
export class StaleCellModel {
  /** Replace the list by the server's. */
  setCells(cells: StaleCell[]): void {
    this._cellsByPath = Map.groupBy(cells, ({ path }) => path);
    const keys = new Set(cells.map(getKey));
    this._executedKeys = new Set([...this._executedKeys].filter(key => keys.has(key)));
  }

  /** Return whether the server lists any cell of the notebook `path`. */
  hasCells(path: string): boolean {
    return this._cellsByPath.has(path);
  }

  /** Return the stale ones of a notebook's `cells`, by index and in order. */
  findStaleCells(path: string, cells: ICellState[]): Map<number, StaleCell> {
    const listed = this._indexCells(path);
    return new Map(
      cells.flatMap(({ id, executionCount }, index) => {
        const cell = listed.get(id) ?? listed.get(index);
        const isStale = cell && cell.execution_count === executionCount;
        return isStale && !this._executedKeys.has(getKey(cell)) ? [[index, cell] as const] : [];
      })
    );
  }

  /** Record a run, which can repeat the stale execution count after a kernel restart. */
  markExecuted(path: string, id: string, index: number): void {
    const listed = this._indexCells(path);
    const cell = listed.get(id) ?? listed.get(index);
    if (cell) {
      this._executedKeys.add(getKey(cell));
    }
  }

  private _indexCells(path: string): Map<string | number, StaleCell> {
    return new Map(this._cellsByPath.get(path)?.map(cell => [cell.cell_id ?? cell.index, cell]));
  }

  private _cellsByPath = new Map<string, StaleCell[]>();
  private _executedKeys = new Set<string>();
}

function getKey({ path, cell_id, index, execution_count }: StaleCell): string {
  return JSON.stringify([path, cell_id ?? index, execution_count]);
}
