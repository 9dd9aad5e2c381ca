import type { IMessageContent } from '@jupyter/chat';
import { expect, test } from 'vitest';
import { getPromptActions, getPromptState, isRepeatedClick } from '../src/chat/prompt-model';
import { createCheckpoint } from './factories';

const TURN = createCheckpoint(1, { changed: '1 file', outcome: 'finished' });

test.for([
  { tag: 'queued', checkpoint: undefined, expected: 'queued' },
  { tag: 'summary', checkpoint: undefined, expected: 'summary' },
  { tag: 'running', checkpoint: undefined, expected: 'recording' },
  { tag: 'running', checkpoint: TURN, expected: 'recorded' },
  { tag: undefined, checkpoint: TURN, expected: 'recorded' },
  { tag: 'aside', checkpoint: undefined, expected: undefined }
] as const)('a message tagged $tag is $expected', ({ tag, checkpoint, expected }) => {
  const message: IMessageContent = { id: 'id', body: 'text', metadata: { rewind: tag } };
  expect(getPromptState(message, checkpoint)).toBe(expected);
  expect(getPromptState({ ...message, deleted: true }, checkpoint)).toBeUndefined();
});

test('no action moves when a turn ends or is reverted', () => {
  const actions = getPromptActions(createCheckpoint(1, { running: true }));
  expect(getPromptActions(TURN)).toEqual([...actions, 'revert']);
  expect(getPromptActions({ ...TURN, reverted: true })).toEqual(actions);
});

test('a key press and the first click of a double-click count, and the second does not', () => {
  expect([0, 1, 2].map(detail => isRepeatedClick({ detail }))).toEqual([false, false, true]);
});
