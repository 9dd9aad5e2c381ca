import type { YCodeCell, YNotebook } from '@jupyter/ydoc';
import { Signal } from '@lumino/signaling';
import { beforeEach, expect, test, vi } from 'vitest';
import * as Y from 'yjs';
import type { AuthorDetector } from '../src/mirror/author-detector';
import { EditEventRecorder } from '../src/mirror/edit-events';
import { UserExecutionTracker } from '../src/mirror/user-executions';
import type { TabSocket } from '../src/socket';
import { cloneNotebook, computePatch, createNotebook, flushMicrotasks } from './factories';

const OUTPUT = { output_type: 'display_data', data: { 'text/plain': '1' } };
const author = { isUser: true, releaseLastCommand: vi.fn() };
let notebook: YNotebook;
let cell: YCodeCell;
let recorder: EditEventRecorder;
/** The `running` flag of each message to the server. */
let runningFlags: boolean[];

async function runAs(name: 'user' | 'agent', edit: () => unknown): Promise<void> {
  author.isUser = name === 'user';
  edit();
  await flushMicrotasks();
}

/** Return each recorded event as `cell part author`. */
function takeEventLabels(): string[] {
  return recorder
    .takeEvents()
    .map(event => `${event.cell} ${event.part} ${event.by_user ? 'user' : 'agent'}`);
}

beforeEach(() => {
  notebook = createNotebook({ a: 'one', b: 'two' });
  cell = notebook.cells[0] as YCodeCell;
  runningFlags = [];
  author.releaseLastCommand.mockClear();
  const send = ({ running }: { running: boolean }) => runningFlags.push(running);
  const socket = { send, connectionChanged: new Signal({}) } as unknown as TabSocket;
  const detector = author as unknown as AuthorDetector;
  recorder = new EditEventRecorder(notebook, detector, new UserExecutionTracker(socket, detector));
});

test('consecutive edits by the user coalesce into one event with the last source', async () => {
  await runAs('user', () => cell.updateSource(3, 3, '1'));
  await runAs('user', () => cell.updateSource(4, 4, '2'));
  const expected = { cell: 'a', part: 'source', by_user: true, text: 'one12' };
  expect(recorder.takeEvents()).toEqual([expected]);
  expect(recorder.takeEvents()).toEqual([]);
  await runAs('user', () => cell.setSource('next'));
  expect(recorder.takeEvents()).toEqual([{ ...expected, text: 'next' }]);
});

test('edits by different authors stay separate, and only those of the user have text', async () => {
  await runAs('user', () => cell.setSource('first'));
  await runAs('agent', () => cell.setSource('second'));
  await runAs('user', () => cell.setSource('third'));
  const events = recorder.takeEvents().map(({ by_user, text }) => [by_user, text]);
  expect(events).toEqual([
    [true, 'first'],
    [false, undefined],
    [true, 'third']
  ]);
});

test('an edit is attributed to an agent whose command is reported after it', async () => {
  await runAs('user', () => {
    cell.setSource('new');
    author.isUser = false;
  });
  expect(takeEventLabels()).toEqual(['a source agent']);
});

test.for<[string, () => unknown, string[]]>([
  ['an insertion', () => notebook.addCell({ id: 'c', cell_type: 'raw' }), ['c source user']],
  ['a deletion', () => notebook.deleteCell(1), ['b source user']],
  ['a move', () => notebook.moveCell(0, 1), ['a position user']],
  ['a tag', () => cell.setMetadata('tags', ['slow']), ['a metadata user']],
  ['execution timing', () => cell.setMetadata('execution', {}), ['a outputs user']],
  ['notebook metadata', () => notebook.setMetadata('title', 'Title'), [' metadata user']],
  ['a change of trust', () => cell.setMetadata('trusted', true), []]
])('%s is recorded under its cell part', async ([, edit, expected]) => {
  await runAs('user', edit);
  expect(takeEventLabels()).toEqual(expected);
});

test('a remote edit has the Yjs client that wrote it, and is not by the user', async () => {
  const peer = cloneNotebook(notebook);
  peer.cells[0].setSource('remote');
  await runAs('user', () => Y.applyUpdate(notebook.ydoc, Y.encodeStateAsUpdate(peer.ydoc)));
  expect(recorder.takeEvents()).toEqual([
    { cell: 'a', part: 'source', by_user: false, remote: [peer.ydoc.clientID] }
  ]);
});

test('a restore patch is not recorded, and the next edit is', async () => {
  const patch = computePatch(notebook, replica => replica.cells[1].setSource('old'));
  await runAs('user', () => Y.applyUpdate(notebook.ydoc, patch));
  await runAs('user', () => cell.setSource('new'));
  expect(takeEventLabels()).toEqual(['a source user']);
});

test.for([
  ['user', 'agent', [true, false]],
  ['agent', 'user', []]
] as const)(
  'outputs belong to the %s who started the execution',
  async ([starter, other, flags]) => {
    await runAs(starter, () => (cell.executionState = 'running'));
    await runAs(other, () => cell.setOutputs([OUTPUT]));
    await runAs(other, () => (cell.executionState = 'idle'));
    await runAs(other, () => (cell.execution_count = 1));
    expect(takeEventLabels()).toEqual([`a outputs ${starter}`]);
    expect(recorder.wasExecutedByUser('a')).toBe(starter === 'user');
    expect(runningFlags).toEqual(flags);
    expect(author.releaseLastCommand).toHaveBeenCalledTimes(starter === 'agent' ? 1 : 0);
  }
);

test('clearing the outputs of a finished execution belongs to whoever clears them', async () => {
  await runAs('agent', () => (cell.executionState = 'running'));
  await runAs('agent', () => cell.setOutputs([OUTPUT]));
  await runAs('agent', () => (cell.executionState = 'idle'));
  await runAs('user', () => cell.setOutputs([]));
  expect(takeEventLabels()).toEqual(['a outputs agent', 'a outputs user']);
  expect(recorder.wasExecutedByUser('a')).toBeUndefined();
});

test('a server-side execution belongs to the user who scheduled it', async () => {
  await runAs('user', () => recorder.markScheduled('a'));
  const server = cloneNotebook(notebook);
  (server.cells[0] as YCodeCell).executionState = 'running';
  (server.cells[0] as YCodeCell).setOutputs([OUTPUT]);
  await runAs('agent', () => Y.applyUpdate(notebook.ydoc, Y.encodeStateAsUpdate(server.ydoc)));
  expect(recorder.takeEvents()).toEqual([{ cell: 'a', part: 'outputs', by_user: true }]);
  expect(runningFlags).toEqual([true]);
});

test.for<[string, () => unknown]>([
  ['deleting the cell', () => notebook.deleteCell(0)],
  ['moving the cell', () => notebook.moveCell(0, 1)],
  ['closing the notebook', () => recorder.dispose()]
])('%s ends the pending execution', async ([, action]) => {
  await runAs('user', () => (cell.executionState = 'running'));
  await runAs('user', action);
  expect(runningFlags).toEqual([true, false]);
});
