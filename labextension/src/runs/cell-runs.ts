import type { Run } from '../api';

/** Return whether `notebook` has a run to take back: one of `cellId`, if that is given. */
export function hasActiveRun(runs: readonly Run[], notebook: string, cellId?: string): boolean {
  return runs.some(
    run =>
      run.active &&
      run.notebook === notebook &&
      (cellId === undefined || run.cell_ids.includes(cellId))
  );
}
