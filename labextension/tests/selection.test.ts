import { describe, expect, test, vi } from 'vitest';
import type { Change, Hunk, MergeRequest, Result } from '../src/api';
import { PlanLoader } from '../src/preview/plan-model';
import * as model from '../src/preview/selection';
import { createChange } from './factories';

const { EMPTY_SELECTION } = model;

function createHunk(key: string, fields: Partial<Hunk> = {}): Hunk {
  return { key, mine: 'mine\r\n', theirs: 'theirs\r\n', after: '', ...fields } as Hunk;
}

const [first, second] = [createHunk('a#1'), createHunk('a#2')];
const whole = createHunk('a#all', { is_whole: true });
const change = createChange('a', { conflict: 'edited', hunks: [first, second] });

describe('exclusions', () => {
  test('toggling a change twice restores the selection', () => {
    const selection: model.ISelection = {
      exclude: ['a'],
      choices: { b: 'overwrite' },
      hunk_texts: {}
    };
    const toggled = model.toggleChange(selection, 'b');
    expect(toggled.exclude).toEqual(['a', 'b']);
    expect(model.toggleChange(toggled, 'b')).toEqual(selection);
  });

  test('toggling all changes excludes them only if all were included', () => {
    const changes = [change, createChange('b')];
    expect(model.toggleAllChanges(EMPTY_SELECTION, changes).exclude).toEqual(['a', 'b']);
    expect(model.toggleAllChanges({ ...EMPTY_SELECTION, exclude: ['b'] }, changes).exclude).toEqual(
      []
    );
  });
});

describe('hunks', () => {
  test('an edit starts from its draft, whose key does not depend on the current text', () => {
    const selection = model.resolveHunk(EMPTY_SELECTION, change, first, 'edited', 'typed');
    expect(model.getEditorText(selection, first)).toBe('typed');
    expect(model.getHunkDraftKey(change, { ...first, key: 'a#9', mine: 'newer' })).toBe(
      model.getHunkDraftKey(change, first)
    );
  });

  test('an edit starts from the chosen version, and a later choice discards it', () => {
    let selection = model.resolveHunk(EMPTY_SELECTION, change, first, 'overwrite');
    selection = model.resolveHunk(selection, change, first, 'edited');
    selection = model.resolveHunk(selection, change, second, 'edited');
    expect(selection.hunk_texts).toEqual({ 'a#1': 'theirs\n', 'a#2': 'mine\n' });
    selection = model.resolveHunk(selection, change, first, 'keep-mine');
    expect(change.hunks.map(hunk => model.getHunkResolution(selection, hunk))).toEqual([
      'keep-mine',
      'edited'
    ]);
    expect(selection.choices).toEqual({ 'a#1': 'keep-mine' });
  });

  test.for([
    ['a', 'old\n', 'a\n'],
    ['a\n', 'old\n', 'a\n\n'],
    ['', 'old\n', ''],
    ['a', 'old', 'a'],
    ['a\n', 'old', 'a\n']
  ])('the editor text %j in place of %j is sent as %j', ([text, mine, expected]) => {
    const hunk = createHunk('a#1', { mine });
    const selection = model.setEditorText(EMPTY_SELECTION, change, hunk, text);
    expect(selection.hunk_texts).toEqual({ 'a#1': expected });
    expect(model.getEditorText(selection, hunk)).toBe(text);
  });

  test('a new choice for a hunk clears the choice for the whole unit', () => {
    const broken = { ...change, hunks: [first, whole] };
    const selection = model.resolveHunk(EMPTY_SELECTION, broken, whole, 'overwrite');
    expect(model.resolveHunk(selection, broken, first, 'keep-mine').choices).toEqual({
      'a#1': 'keep-mine'
    });
  });

  test('resolving all covers hunks and whole units, but not a merge that they may repair', () => {
    const changes = [
      { ...change, hunks: [first, whole] },
      createChange('b', { conflict: 'edited' }),
      createChange('c', { conflict: 'broken', hunks: [{ ...whole, key: 'c#all' }] }),
      createChange('d')
    ];
    const { choices } = model.resolveAllConflicts(EMPTY_SELECTION, changes, 'overwrite');
    expect(Object.keys(choices)).toEqual(['a#1', 'b', 'c#all']);
    expect(model.countConflicts(changes)).toBe(4);
  });
});

describe('PlanLoader', () => {
  const selection = { ...EMPTY_SELECTION, exclude: ['b'] };

  function createLoader(...responses: Change[][]) {
    const request = vi.fn<MergeRequest>(() =>
      Promise.resolve({ changes: responses.shift() } as Result)
    );
    return { request, loader: new PlanLoader(request) };
  }

  test('lists a declined change, and takes the content of the others from the last dry run', async () => {
    const { request, loader } = createLoader(
      [change, createChange('b', { old: 'now', new: 'restored' })],
      [createChange('a', { new: 'merged' }), createChange('c')]
    );
    expect((await loader.loadPlan(selection)).changes).toMatchObject([
      { key: 'a', new: 'merged', conflict: 'edited' },
      { key: 'b', new: 'now', isDeclined: true },
      { key: 'c' }
    ]);
    expect(request.mock.calls.map(([{ exclude, dry_run }]) => [exclude, dry_run])).toEqual([
      [[], true],
      [['b'], true]
    ]);
  });

  test('keeps the changes if the dry run of the choices fails', async () => {
    const { request, loader } = createLoader([change]);
    await loader.loadPlan(EMPTY_SELECTION);
    request.mockRejectedValueOnce(new Error('refused'));
    expect(await loader.loadPlan(selection)).toMatchObject({ changes: [change], error: 'refused' });
  });

  test('keeps a hunk that appeared later, when its choice declines the change', async () => {
    const { loader } = createLoader(
      [change],
      [{ ...change, hunks: [first, second, whole] }],
      [],
      [change]
    );
    await loader.loadPlan(selection);
    expect((await loader.loadPlan(selection)).changes[0].hunks).toContain(whole);
    expect((await loader.loadPlan(selection)).changes).toEqual([change]);
  });
});
