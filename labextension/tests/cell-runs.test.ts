import { expect, test } from 'vitest';
import type { Run } from '../src/api';
import { hasActiveRun } from '../src/runs/cell-runs';

const runs = [
  { notebook: 'a.ipynb', cell_ids: ['first', null, 'second'], active: true },
  { notebook: 'a.ipynb', cell_ids: ['undone'], active: false },
  { notebook: 'b.ipynb', cell_ids: ['first'], active: false }
] as Run[];

test.for([
  ['a.ipynb', 'second', true],
  ['a.ipynb', undefined, true],
  ['a.ipynb', 'undone', false],
  ['a.ipynb', 'never-run', false],
  ['b.ipynb', 'first', false],
  ['b.ipynb', undefined, false]
] as const)('in %s, cell %s has an active run: %s', ([notebook, cellId, expected]) => {
  expect(hasActiveRun(runs, notebook, cellId)).toBe(expected);
});
