import { describe, expect, test } from 'vitest';
import { SummaryDraft } from '../src/preview/summary-model';
import { getDraftKey, TextDrafts } from '../src/text-drafts';
import { createCheckpoint } from './factories';

function createStorage(maxLength = Infinity) {
  const items = new Map<string, string>();
  return {
    getItem: (key: string) => items.get(key) ?? null,
    removeItem: (key: string) => void items.delete(key),
    setItem: (key: string, value: string) => {
      if (value.length > maxLength) {
        throw new Error('QuotaExceededError');
      }
      items.set(key, value);
    }
  };
}

test('a draft survives a reload, and only on its own server', () => {
  const storage = createStorage();
  new TextDrafts(storage, 'a').setText('label', 'Best so far');
  expect(new TextDrafts(storage, 'a').getText('label')).toBe('Best so far');
  expect(new TextDrafts(storage, 'b').getText('label')).toBeUndefined();
  new TextDrafts(storage, 'a').setText('label');
  expect(new TextDrafts(storage, 'a').getText('label')).toBeUndefined();
});

test('a draft over the quota stays in the page', () => {
  const drafts = new TextDrafts(createStorage(4), 'a');
  for (const text of ['abc', 'abcdef', 'ab']) {
    drafts.setText('lesson', text);
    expect(drafts.getText('lesson')).toBe(text);
  }
});

test('a checkpoint of a new store does not get the draft of an old one', () => {
  const keys = ['2026', '2027'].map(time => getDraftKey(createCheckpoint(1, { time }), 'label'));
  expect(new Set(keys).size).toBe(2);
});

describe('a summary', () => {
  const createDraft = () => {
    const draft = new SummaryDraft(new TextDrafts(createStorage(), 'a'), 'summary');
    draft.addDraft('first', 4);
    return draft;
  };

  test('keeps the edited text through any number of new drafts', () => {
    const draft = createDraft();
    expect(draft.hasOtherText).toBe(false);
    draft.editText('mine');
    draft.addDraft('second', 4);
    draft.addDraft('third', 4);
    expect(draft.text).toBe('third');
    draft.swapTexts();
    expect(draft.text).toBe('mine');
    draft.swapTexts();
    expect(draft.text).toBe('third');
  });

  test('is outdated once another turn follows, until it is written again', () => {
    const draft = createDraft();
    expect([draft.isOutdated(4), draft.isOutdated(5)]).toEqual([false, true]);
    draft.addDraft('second', 5);
    expect(draft.isOutdated(5)).toBe(false);
  });

  test('stays a draft while it is empty, and not after it is applied', () => {
    const draft = createDraft();
    draft.editText('');
    expect(draft.text).toBe('');
    draft.clear();
    expect(draft.text).toBeUndefined();
  });
});
