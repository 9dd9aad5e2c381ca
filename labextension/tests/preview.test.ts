import { nullTranslator } from '@jupyterlab/translation';
import { describe, expect, test } from 'vitest';
import type { Change, Checkpoint, Result } from '../src/api';
import {
  buildRestoreRequest,
  canCherryPick,
  canRevert,
  getAvailableActions,
  type IActionTargets
} from '../src/preview/action-model';
import * as model from '../src/preview/change-model';
import { listOtherFiles } from '../src/preview/plan-model';
import { filterNotes, groupVariableNames, hasDetails } from '../src/preview/result-model';
import { createChange, createCheckpoint } from './factories';

describe('actions', () => {
  test.for<[Partial<Checkpoint>, Partial<IActionTargets>, string]>([
    [{}, {}, 'both conversation code from up-to fork'],
    [{}, { hasCode: false }, 'conversation from up-to fork'],
    [{}, { summaryDirections: ['from'] }, 'both conversation code from fork'],
    [{ failed: 'disk full' }, {}, 'conversation from up-to fork'],
    [{ isInherited: true }, {}, 'both conversation code fork'],
    [{ kind: 'manual' }, {}, 'both conversation code fork'],
    [{ kind: 'manual' }, { hasConversation: false }, 'code fork'],
    [{ kind: 'tip' }, { hasCode: false }, 'conversation fork'],
    [{ kind: 'step' }, { hasCode: false }, 'code fork'],
    [{ kind: 'auto' }, {}, 'code fork']
  ])('a checkpoint with %o and %o offers %s', ([fields, targets, expected]) => {
    const actions = getAvailableActions(createCheckpoint(1, fields), {
      hasCode: true,
      hasConversation: true,
      summaryDirections: ['from', 'up-to'],
      ...targets
    });
    expect(actions.join(' ')).toBe(expected);
  });

  test.for([
    ['turn', 'both', { code: true, conversation: true, everything: true }],
    ['turn', 'code', { code: true, conversation: false, everything: true }],
    ['turn', 'conversation', { code: false, conversation: true, everything: true }],
    ['turn', 'fork', { code: true, conversation: true, everything: false }],
    ['step', 'fork', { code: true, conversation: false, everything: false }]
  ] as const)('kind %s with action %s requests %o', ([kind, action, expected]) => {
    const request = buildRestoreRequest(createCheckpoint(4, { kind }), action, true);
    expect(request).toEqual({ seq: 4, ...expected });
  });

  test.for([
    [{}, true, false],
    [{ kind: 'auto' }, true, false],
    [{ changed: '' }, false, false],
    [{ reverted: true }, false, true],
    [{ active: false }, false, true],
    [{ thread: 'b.chat' }, true, true],
    [{ running: true, thread: 'b.chat' }, false, false],
    [{ failed: 'disk full' }, false, false],
    [{ kind: 'tip', active: false }, false, false]
  ] as const)('a turn with %o has canRevert %s and canCherryPick %s', ([fields, ...expected]) => {
    const checkpoint = createCheckpoint(1, fields);
    expect([canRevert(checkpoint), canCherryPick(checkpoint, 'a.chat')]).toEqual(expected);
  });
});

describe('changes', () => {
  const conflict = 'edited by the user';
  const changes = ['a', 'b', 'c', 'd'].map(key =>
    createChange(key, { conflict: 'bd'.includes(key) ? conflict : null })
  );

  test.for([
    [1, 'bd'],
    [3, 'bda'],
    [9, 'bdac']
  ] as const)('a limit of %i shows %s, with every conflict first', ([limit, expected]) => {
    expect(model.getVisibleChanges(changes, limit).map(({ key }) => key)).toEqual([...expected]);
  });

  test('an execution count change has equal outputs and no other changed part', () => {
    const cell = { outputs: [{ text: '1' }] };
    const change = createChange('a', { parts: ['outputs'], old_cell: cell, new_cell: cell });
    expect(model.isExecutionCountChange(change)).toBe(true);
    expect(model.isExecutionCountChange({ ...change, new_cell: { outputs: [] } })).toBe(false);
    expect(model.isExecutionCountChange({ ...change, parts: ['source', 'outputs'] })).toBe(false);
  });

  test('the description lists the parts of a changed cell, and otherwise the kind', () => {
    const trans = nullTranslator.load('jupyter_rewind');
    const change = createChange('a', { kind: 'cell', parts: ['source', 'metadata'] });
    expect(model.formatChangeAction(change, trans)).toBe('source, metadata changed');
    expect(model.formatChangeAction({ ...change, action: 'added' }, trans)).toBe('cell added');
    expect(model.formatChangeAction(createChange('a'), trans)).toBe('file changed');
    expect(model.formatChangeAction({ ...change, isDeclined: true }, trans)).toBe('stays as it is');
  });

  test.for<[Partial<Change>, model.SideSeqs]>([
    [{}, [1, 2]],
    [{ action: 'added' }, [null, 2]],
    [{ action: 'removed' }, [1, null]],
    [{ is_merged: true }, [1, null]],
    [{ kind: 'variable', name: 'df' }, [1, 2]],
    [{ kind: 'variable', name: '<working directory>' }, [null, null]],
    [{ kind: 'cell' }, [null, null]]
  ])('a change with %o has stored versions at %o', ([fields, expected]) => {
    expect(model.getVersionSeqs(createChange('a', fields), [1, 2])).toEqual(expected);
  });
});

describe('results', () => {
  const createResult = (fields: object) =>
    ({
      notes: [],
      skipped: [],
      commands: [],
      packages: [],
      variables: [],
      stale_cells: [],
      complete: true,
      ...fields
    }) as unknown as Result;

  test('restored variables alone are not details', () => {
    expect(hasDetails(createResult({ variables: [{ fate: 'restored' }] }))).toBe(false);
    expect(hasDetails(createResult({ variables: [{ fate: 'kept' }] }))).toBe(true);
    expect(hasDetails(createResult({ complete: false }))).toBe(true);
    expect(hasDetails(createResult({ packages: [{ name: 'polars' }] }))).toBe(true);
    expect(hasDetails(createResult({ stale_cells: [{ index: 0 }] }))).toBe(true);
    expect(hasDetails(createResult({ commands: ['pip install polars'] }))).toBe(true);
    expect(hasDetails(createResult({ skipped: [{ path: 'data.bin' }] }))).toBe(true);
  });

  test('a warning is not repeated among the notes', () => {
    const diagnostics = [{ code: 'engine.no_server' }, { code: 'engine.summary_removed' }];
    const result = createResult({ diagnostics, notes: ['note', 'warning'] });
    expect(filterNotes(result, 'warnings').notes).toEqual(['warning']);
    expect(filterNotes(result, 'others').notes).toEqual(['note']);
  });

  test("a manual checkpoint's other files keep their order when one is included", () => {
    const skipped = [
      { path: 'a', diagnostic: { code: 'scope.other_author' } },
      { path: 'b', diagnostic: { code: 'history.large' } }
    ];
    expect(listOtherFiles(createResult({ skipped }), ['c'])).toEqual(['a', 'c']);
  });

  test('variable names are filtered by outcome and grouped by kernel', () => {
    const variables = [
      { path: 'a.ipynb', name: 'x', fate: 'kept' },
      { path: 'b.ipynb', name: 'y', fate: 'kept' },
      { path: 'a.ipynb', name: 'df', fate: 'unchanged' },
      { path: 'a.ipynb', name: 'z', fate: 'kept' }
    ];
    expect(groupVariableNames(createResult({ variables }), 'kept')).toEqual([
      ['a.ipynb', ['x', 'z']],
      ['b.ipynb', ['y']]
    ]);
  });
});
