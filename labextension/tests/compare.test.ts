import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, test } from 'vitest';
import type { Change } from '../src/api';
import { findPreviousVersion, hasSameOutputs } from '../src/preview/cell-model';
import { describeHiddenChange, renameAmbiguousCells } from '../src/preview/change-model';
import { findInitialState, listComparedStates } from '../src/preview/compare-model';
import { createChange, createCheckpoint } from './factories';

const trans = nullTranslator.load('jupyter_rewind');

describe('two attempts', () => {
  const checkpoints = [
    createCheckpoint(1, { title: 'Load' }),
    createCheckpoint(2, { title: 'Fit a line', active: false }),
    createCheckpoint(3, { kind: 'step', active: false }),
    createCheckpoint(4, { kind: 'tip', parent: 2, active: false, title: 'Backup' }),
    createCheckpoint(5, { title: 'Fit a curve', parent: 1 })
  ];

  test.for([
    [2, 'After “Fit a line”', 4],
    [5, 'After “Fit a line”', 4],
    [1, 'After “Load”', 2],
    [4, 'Backup', 4]
  ] as const)('row %i starts with %s, held by %i', ([seq, label, holder]) => {
    const states = listComparedStates(checkpoints, seq, trans);
    expect(findInitialState(states, seq)).toMatchObject({ label, holder: { seq: holder } });
    expect(states[0].label).toBe('Now, after “Fit a curve”');
  });

  test('the only attempt is compared with the state before it', () => {
    const states = listComparedStates(checkpoints.slice(0, 1), 1, trans);
    expect(findInitialState(states, 1).label).toBe('Before “Load”');
  });
});

test('an added cell does not share its name with another', () => {
  const changes = [
    ['cell 3', 'removed'],
    ['cell 3', 'added'],
    ['cell 4', 'added']
  ].map(([name, action]) =>
    createChange(name, { kind: 'cell', path: 'a', name, action } as Change)
  );
  const names = renameAmbiguousCells(changes, trans).map(({ name }) => name);
  expect(names).toEqual(['cell 3', 'new cell 3', 'cell 4']);
});

describe('sides that look the same', () => {
  const cell = { cell_type: 'code', execution_count: 1, outputs: [] };
  const createCells = (fields: object) => ({ old_cell: cell, new_cell: { ...cell, ...fields } });

  test.for<[Partial<Change>, string | undefined]>([
    [{ new: 'b' }, undefined],
    [{}, 'encoding'],
    [{ old: 'a\r\n', new: 'a\n' }, 'line ends'],
    [{ old: null, new: null }, 'no text'],
    [{ action: 'added', old: null, new: '' }, 'empty'],
    [{ action: 'moved' }, 'position'],
    [{ kind: 'variable' }, 'same summary'],
    [createCells({ execution_count: 7 }), '[1] to [7]'],
    [createCells({ cell_type: 'raw' }), 'a raw cell'],
    [createCells({ metadata: { trusted: true } }), 'not displayed'],
    [createCells({ metadata: { tags: ['a'] } }), undefined],
    [createCells({ outputs: [{ text: '1' }] }), undefined]
  ])('%j is described with %s', ([fields, expected]) => {
    const text = describeHiddenChange(createChange('a', { old: 'a', new: 'a', ...fields }), trans);
    expect(text).toEqual(expected && expect.stringContaining(expected));
  });

  test('outputs are compared as they are displayed', () => {
    const createPlot = (png: string | string[], count: number) => ({
      outputs: [{ data: { 'image/png': png, 'text/plain': `0x${count}` }, execution_count: count }]
    });
    expect(hasSameOutputs(createPlot('ab', 1), createPlot(['a', 'b'], 2))).toBe(true);
    expect(hasSameOutputs(createPlot('ab', 1), createPlot('ac', 1))).toBe(false);
  });
});

test("a cell's history starts at the previous version, however a source is stored", () => {
  const versions = [['a\n', 'b'], 'a'].map(source => ({ cell: { source } }));
  expect(findPreviousVersion(versions, { source: 'a\nb' })).toBe(1);
  expect(findPreviousVersion(versions, { source: 'unrecorded' })).toBe(0);
  expect(findPreviousVersion(versions.slice(1), { source: 'a' })).toBe(0);
});
