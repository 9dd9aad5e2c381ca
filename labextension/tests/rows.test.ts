import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, test } from 'vitest';
import type { Checkpoint, Run } from '../src/api';
import * as model from '../src/picker/rows';
import { describeRow } from '../src/picker/row-content';
import { createCheckpoint, createRandom, createRun } from './factories';

/** Return each row as its seq, with one `>` per indent and a `*` at a branch's start. */
function renderTree(checkpoints: Checkpoint[], ...expandedSeqs: number[]): string {
  const rows = model.buildTreeRows(checkpoints, new Set(expandedSeqs));
  return rows
    .map(({ level, checkpoint, startsAbandonedBranch }) =>
      ['>'.repeat(level - 1), checkpoint.seq, startsAbandonedBranch ? '*' : ''].join('')
    )
    .join(' ');
}

const createAbandoned = (seq: number, parent: number | null) =>
  createCheckpoint(seq, { parent, active: false });
const TURNS_WITH_STEPS = [
  createCheckpoint(1),
  createCheckpoint(2, { kind: 'step' }),
  createCheckpoint(3, { kind: 'step' }),
  createCheckpoint(4)
];

describe('buildTreeRows', () => {
  test('sorts a linear history by seq', () => {
    expect(renderTree([3, 1, 2].map(seq => createCheckpoint(seq)))).toBe('1 2 3');
    expect(renderTree([])).toBe('');
  });

  test('lists steps only below an expanded turn', () => {
    expect(renderTree(TURNS_WITH_STEPS)).toBe('1 4');
    expect(renderTree(TURNS_WITH_STEPS, 1)).toBe('1 >2 >3 4');
    const rows = model.buildTreeRows(TURNS_WITH_STEPS, new Set());
    expect(rows.map(row => row.childCount)).toEqual([2, 0]);
  });

  test('indents an abandoned branch below its branch point', () => {
    const checkpoints = [createCheckpoint(1), createAbandoned(2, 1), createAbandoned(3, 2)];
    expect(renderTree([...checkpoints, createCheckpoint(4, { parent: 1 })])).toBe('1 >2* >3 4');
  });

  test('indents an abandoned root', () => {
    const checkpoints = [createAbandoned(1, null), createCheckpoint(2, { parent: null })];
    expect(renderTree(checkpoints)).toBe('>1* 2');
  });

  test('continues an abandoned branch toward its newest descendant', () => {
    const branch = [createAbandoned(2, 1), createAbandoned(3, 2), createAbandoned(4, 2)];
    expect(renderTree([createCheckpoint(1), ...branch])).toBe('1 >2* >>3* >4');
    expect(renderTree([createCheckpoint(1), ...branch, createAbandoned(5, 3)])).toBe(
      '1 >2* >>4* >3 >5'
    );
  });

  test('interleaves threads without splitting a branch', () => {
    const fork = createCheckpoint(3, { thread: 'b.chat', parent: 1 });
    const checkpoints = [createCheckpoint(1), createAbandoned(2, 1), fork, createAbandoned(4, 2)];
    expect(renderTree([...checkpoints, createCheckpoint(5, { parent: 1 })])).toBe('1 >2* >4 3 5');
  });

  test('lists a step whose turn was deleted as a root', () => {
    expect(renderTree([createCheckpoint(7, { kind: 'step' }), createCheckpoint(8)])).toBe('7 8');
  });

  test('does not recurse along a long branch', () => {
    const checkpoints = Array.from({ length: 20_000 }, (_, index) => createCheckpoint(index + 1));
    expect(model.buildTreeRows(checkpoints, new Set())).toHaveLength(20_000);
  });

  test('lists every checkpoint of a random tree once, after its parent', () => {
    const random = createRandom(1);
    for (let iteration = 0; iteration < 100; iteration++) {
      const checkpoints = [createCheckpoint(1)];
      for (let seq = 2; seq <= 30; seq++) {
        checkpoints.push(createAbandoned(seq, 1 + random(seq - 1)));
      }
      for (let seq: number | null = 30; seq; seq = checkpoints[seq - 1].parent) {
        checkpoints[seq - 1].active = true;
      }
      const rows = model.buildTreeRows(checkpoints, new Set());
      const seqs = rows.map(row => row.checkpoint.seq);
      expect(seqs.toSorted((a, b) => a - b)).toEqual(checkpoints.map(({ seq }) => seq));
      const invalidRows = rows.filter(
        ({ checkpoint: { parent, active }, level }, index) =>
          seqs.indexOf(parent!) > index || active !== (level === 1)
      );
      expect(invalidRows).toEqual([]);
    }
  });
});

test('search results keep their order, on one level, with steps included', () => {
  const rows = model.buildFlatRows(TURNS_WITH_STEPS.toReversed());
  expect(rows.map(row => row.checkpoint.seq)).toEqual([4, 3, 2, 1]);
  expect(rows.filter(row => row.level !== 1 || row.childCount > 0)).toEqual([]);
});

test('the selection falls back to the last active turn of the thread, then to the last row', () => {
  const rows = model.buildFlatRows([
    createCheckpoint(1),
    createCheckpoint(2),
    createAbandoned(3, 2),
    createCheckpoint(4, { kind: 'manual' }),
    createCheckpoint(5, { thread: 'b.chat' })
  ]);
  expect(model.findSelectedRow(rows, 'a.chat')).toBe(rows[1]);
  expect(model.findSelectedRow(rows, 'missing.chat')).toBe(rows[4]);
  expect(model.findSelectedRow([], 'a.chat')).toBeUndefined();
});

test('navigation is clamped to the list and finds the parent of a step', () => {
  const rows = model.buildTreeRows(TURNS_WITH_STEPS, new Set([1]));
  expect(model.findRowAtOffset(rows, rows[1], 1)).toBe(rows[2]);
  expect(model.findRowAtOffset(rows, rows[1], -Infinity)).toBe(rows[0]);
  expect(model.findRowAtOffset(rows, rows[1], 10)).toBe(rows[3]);
  expect(model.findParentRow(rows, rows[2])).toBe(rows[0]);
  expect(model.findParentRow(rows, rows[3])).toBeUndefined();
});

describe('insertRunRows', () => {
  const checkpoints = [
    createCheckpoint(1),
    createAbandoned(2, 1),
    createCheckpoint(3, { parent: 1 })
  ];
  const buildRows = (runs: Run[], ...expandedIds: model.RowId[]) =>
    model.insertRunRows(model.buildTreeRows(checkpoints, new Set()), runs, new Set(expandedIds));
  const renderRows = (rows: model.IRow[]) =>
    rows
      .map(
        ({ level, checkpoint, runs }) =>
          '>'.repeat(level - 1) + (checkpoint?.seq ?? `(${runs!.map(run => run.number).join()})`)
      )
      .join(' ');

  test('folds the runs of each notebook between two checkpoints', () => {
    const runs = [
      createRun(1, 0),
      createRun(2, 3),
      createRun(3, 3, { notebook: 'b.ipynb' }),
      createRun(4, 3)
    ];
    const rows = buildRows(runs);
    expect(renderRows(rows)).toBe('(1) 1 >2 3 (2,4) (3)');
    expect(renderRows(buildRows(runs, rows[4].id))).toBe('(1) 1 >2 3 (2,4) >(2) >(4) (3)');
  });

  test('does not separate a branch from its branch point', () => {
    expect(renderRows(buildRows([createRun(1, 1)]))).toBe('1 >2 (1) 3');
  });

  test('a run is selected by default only if there is no checkpoint', () => {
    const runs = [createRun(1, 3)];
    expect(model.findSelectedRow(buildRows(runs), 'other')?.id).toBe(3);
    expect(model.findSelectedRow(model.insertRunRows([], runs, new Set()), null)?.runs).toEqual(
      runs
    );
  });
});

describe('describeRow', () => {
  const trans = nullTranslator.load('jupyter_rewind');
  const describeRuns = (...runs: Run[]) =>
    describeRow({ id: 'runs', level: 1, childCount: 0, runs }, null, trans);

  test('a group counts cells, and is undone only if all its runs are', () => {
    const undone = createRun(1, 0, { active: false });
    expect(describeRuns(undone)).toMatchObject({ title: 'x = 1', status: 'undone' });
    expect(describeRuns(undone, createRun(2, 0, { titles: ['a', 'b'] }))).toMatchObject({
      title: '3 cell runs',
      status: undefined
    });
  });

  test('a search result leads with the text that matched', () => {
    const match = { text: 'Output: KeyError', rank: 2 };
    const [row] = model.buildFlatRows([createCheckpoint(1, { time: '2026-01-02' })]);
    expect(describeRow({ ...row, match }, 'a.chat', trans).details[0]).toBe('Output: KeyError');
  });

  test('a row has its title, agent and notebook, and no stored name', () => {
    const [row] = model.buildFlatRows([
      createCheckpoint(1, {
        ...{ time: '2026-01-02', kind: 'auto', thread: 'auto', prompt: 'Before an agent' },
        ...{ title: 'Edit', thread_title: 'Unidentified agent', notebook: 'sales/a.ipynb' }
      })
    ]);
    const { description } = describeRow(row, 'auto', trans);
    expect(description).toEqual(['Edit', expect.any(String), 'Unidentified agent', 'a.ipynb']);
  });
});
