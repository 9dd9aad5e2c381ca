import { nullTranslator } from '@jupyterlab/translation';
import { expect, test, vi } from 'vitest';
import { findPromptTurn, indexCheckpoints } from '../src/history';
import { LiveQuery } from '../src/live-query';
import { buildRestoreRequest, canRevert } from '../src/preview/action-model';
import { createChangeSource, createCheckpoint } from './factories';

test('a fork finds the turn of an inherited prompt, and rewinds only itself', () => {
  const history = indexCheckpoints([createCheckpoint(1, { prompt_id: 'm', active: false })]);
  expect(findPromptTurn(history, 'a.chat', 'm')).toBeUndefined();
  expect(findPromptTurn(history, 'fork.chat', 'other')).toBeUndefined();
  const turn = findPromptTurn(history, 'fork.chat', 'm')!;
  expect(buildRestoreRequest(turn, 'both')).toMatchObject({ seq: 1, thread: 'fork.chat' });
  expect(buildRestoreRequest(turn, 'fork').thread).toBeUndefined();
  expect(canRevert(turn)).toBe(false);
});

test('a query with no subscriber is current only after a fetch that follows the change', async () => {
  vi.useFakeTimers();
  let count = 0;
  const socket = createChangeSource();
  const query = new LiveQuery(() => Promise.resolve(++count), socket, nullTranslator.load(''));
  await query.waitUntilCurrent();
  await query.waitUntilCurrent();
  expect(query.state.value).toBe(1);
  socket.emitChange();
  const value = query.waitUntilCurrent().then(() => query.state.value);
  await vi.runAllTimersAsync();
  vi.useRealTimers();
  expect(await value).toBe(2);
});
