import { nullTranslator } from '@jupyterlab/translation';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type { RequestBody, ResponseBody } from '../src/api';
import { UndoModel } from '../src/undo/model';
import { createChangeSource } from './factories';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function createModel() {
  const server = { tip: 7, scopes: [] as object[] };
  const fetchStatus = (scope: RequestBody<'undo-status'>) => {
    server.scopes.push(scope);
    const undo = { tip: server.tip, summary: `operation ${server.tip}`, description: { code: '' } };
    return Promise.resolve({
      thread: scope.thread ?? 'default',
      undo,
      redo: null
    } as ResponseBody<'undo-status'>);
  };
  const socket = createChangeSource();
  const model = new UndoModel(fetchStatus, socket, nullTranslator.load('jupyter_rewind'));
  await vi.runAllTimersAsync();
  return { model, server, socket };
}

test('the labels and the target follow the history', async () => {
  const { model, server, socket } = await createModel();
  expect([model.getLabel('undo'), model.getLabel('redo')]).toEqual([
    'Undo operation 7',
    'Nothing to redo'
  ]);
  expect(model.getTarget('redo')).toBeUndefined();
  server.tip = 9;
  socket.emitChange();
  await vi.runAllTimersAsync();
  expect(model.getTarget('undo')).toEqual({ thread: 'default', tip: 9 });
});

test('changes during a fetch cause one more fetch', async () => {
  const { server, socket } = await createModel();
  Array.from({ length: 5 }, socket.emitChange);
  await vi.runAllTimersAsync();
  expect(server.scopes).toHaveLength(3);
});

test("there is no target until a new scope's status arrives, and a thread takes precedence", async () => {
  const { model, server } = await createModel();
  model.updateScope({ notebook: 'a.ipynb' });
  model.updateScope({ thread: 'b.chat' });
  await vi.advanceTimersByTimeAsync(0);
  expect(model.getTarget('undo')).toBeUndefined();
  await vi.runAllTimersAsync();
  expect(model.getTarget('undo')?.thread).toBe('b.chat');
  model.updateScope({ thread: null });
  expect(server.scopes.slice(-2)).toEqual([{ thread: 'b.chat' }, { notebook: 'a.ipynb' }]);
});

test('a second task is dropped while one runs, and the used target is not offered again', async () => {
  const { model, server } = await createModel();
  const { promise, resolve } = Promise.withResolvers<void>();
  const task = vi.fn(() => promise);
  const firstRun = model.runExclusively(task);
  await model.runExclusively(task);
  expect(task).toHaveBeenCalledOnce();
  expect(model.getTarget('undo')).toBeUndefined();
  server.tip = 3;
  resolve();
  await firstRun;
  expect(model.getTarget('undo')?.tip).not.toBe(7);
  await vi.runAllTimersAsync();
  expect(model.getTarget('undo')?.tip).toBe(3);
});

test('there is no target while the server is unreachable', async () => {
  const { model, socket } = await createModel();
  socket.connectionChanged.emit(false);
  expect(model.getTarget('undo')).toBeUndefined();
  socket.connectionChanged.emit(true);
  await vi.runAllTimersAsync();
  expect(model.getTarget('undo')?.tip).toBe(7);
});
