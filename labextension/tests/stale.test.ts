import { expect, test } from 'vitest';
import type { StaleCell } from '../src/api';
import { StaleCellModel } from '../src/stale/model';

const PATH = 'a.ipynb';
const CELLS = ['a', 'b', 'c'].map((id, index) => ({ id, executionCount: index + 1 }));

function createStaleCell(cell_id: string | null, index: number, path = PATH): StaleCell {
  return { path, cell_id, index, execution_count: index + 1 } as StaleCell;
}

function createModel(...cells: StaleCell[]) {
  const model = new StaleCellModel();
  model.setCells(cells);
  return { model, findIndexes: (states = CELLS) => [...model.findStaleCells(PATH, states).keys()] };
}

test("cells are found by ID in their own notebook, in the tab's order", () => {
  const { findIndexes } = createModel(
    createStaleCell('a', 0),
    createStaleCell('b', 1),
    createStaleCell('c', 2, 'b.ipynb')
  );
  expect(findIndexes(CELLS.toReversed())).toEqual([1, 2]);
});

test('a cell with no ID is found by its index', () => {
  expect(createModel(createStaleCell(null, 2)).findIndexes()).toEqual([2]);
});

test('a cell with another execution count is not stale', () => {
  const { findIndexes } = createModel(createStaleCell('a', 0));
  expect(findIndexes([{ id: 'a', executionCount: 9 }])).toEqual([]);
});

test('a run that repeats the count clears the mark, until the cell is listed anew', () => {
  const cell = createStaleCell('a', 0);
  const { model, findIndexes } = createModel(cell);
  model.markExecuted(PATH, 'a', 0);
  model.setCells([cell]);
  expect(findIndexes()).toEqual([]);
  model.setCells([]);
  model.setCells([cell]);
  expect(findIndexes()).toEqual([0]);
});
