import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, test } from 'vitest';
import type { Checkpoint } from '../src/api';
import { applyKeys, isRowKey } from '../src/picker/keys';
import { buildTreeRows } from '../src/picker/rows';
import { buildSearchRows, filterBestMatches, splitAtMatch } from '../src/picker/search';
import { createCheckpoint } from './factories';

const trans = nullTranslator.load('jupyter_rewind');

describe('search', () => {
  const longTitle = 'Load the rides of the last year, and then plot the weather';
  const checkpoints = Array.from({ length: 300 }, (_, index) =>
    createCheckpoint(index + 1, { pinned: index % 100 === 0, notebook: 'rides.ipynb' })
  );
  Object.assign(checkpoints[4], { thread_title: 'Claude Code (12ab)', notebook: 'sales.ipynb' });
  Object.assign(checkpoints[5], { title: longTitle, prompt: longTitle });
  Object.assign(checkpoints[6], {
    kind: 'tip',
    title: 'Before a rewind',
    prompt: 'Before restoring'
  });
  const search = (query: string, matches: Record<number, Checkpoint['match']> = {}) => {
    const found = Object.entries(matches).map(([seq, match]) => createCheckpoint(+seq, { match }));
    return buildSearchRows(checkpoints, found, query, trans);
  };
  const describeRows = (rows: ReturnType<typeof search>) =>
    rows.map(({ id, match }) => `${id} ${match?.text ?? ''}`.trim());

  test.for([
    ['pin', ['1 Pinned', '101 Pinned', '201 Pinned']],
    ['PINNED', ['1 Pinned', '101 Pinned', '201 Pinned']],
    ['pi', []],
    ['claude', ['5 Thread: Claude Code (12ab)']],
    ['sales', ['5 Notebook: sales.ipynb']],
    ['#250', ['250 Number: 250']],
    ['load', ['6']],
    ['weather', ['6 …then plot the weather']]
  ] as const)('%s finds %j', ([query, expected]) => {
    expect(describeRows(search(query))).toEqual(expected);
  });

  test('a number is preferred to the texts that contain it', () => {
    const rows = search('250', { 299: { field: 'output', excerpt: '250 rows' } });
    expect(describeRows(rows)).toEqual(['250 Number: 250', '299 Output: 250 rows']);
    expect(filterBestMatches(rows)).toEqual([rows[0]]);
  });

  test('a stored sentence is no match, and a match with no excerpt is one', () => {
    const match = { field: 'prompt', excerpt: 'Before restoring' } as const;
    expect(describeRows(search('restoring', { 7: match, 8: null }))).toEqual(['8']);
  });

  test('the query is text, not a pattern', () => {
    expect(splitAtMatch('x = DF[0]. y', 'df[0].')).toEqual(['x = ', 'DF[0].', ' y']);
    expect(splitAtMatch('abc', '.')).toBeUndefined();
    expect(splitAtMatch('abc', '')).toBeUndefined();
  });
});

describe('keys', () => {
  const checkpoints = [1, 2, 3, 4].map(seq =>
    createCheckpoint(seq, seq === 2 ? { kind: 'step' } : {})
  );

  test.for([
    ['ArrowUp Enter ArrowUp', [], 3, 'preview'],
    ['Home ArrowRight', [], 1, 'toggle'],
    ['Home ArrowRight', [1], 1, undefined],
    ['ArrowUp ArrowUp ArrowLeft', [1], 1, undefined],
    ['PageUp ArrowLeft', [1], 1, 'toggle'],
    ['ArrowDown Delete', [], 4, 'revert']
  ] as const)('%s with %j expanded ends at %i with %s', ([keys, expanded, id, command]) => {
    const rows = buildTreeRows(checkpoints, new Set(expanded));
    const presses = keys.split(' ').map(key => ({ key, shiftKey: false }));
    const result = applyKeys(presses, rows, rows.at(-1)!, new Set(expanded));
    expect([result.row.id, result.command]).toEqual([id, command]);
  });

  test('the search box keeps the keys that edit text', () => {
    expect(['Delete', 'Home', 'Enter'].map(key => isRowKey(key, 'search'))).toEqual([
      false,
      false,
      true
    ]);
  });
});
