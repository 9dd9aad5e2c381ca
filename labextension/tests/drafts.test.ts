import type { IAttachment, IChatModel } from '@jupyter/chat';
import { Signal } from '@lumino/signaling';
import { beforeEach, expect, test, vi } from 'vitest';
import { DraftStore, type IDraft } from '../src/chat/drafts';

const THREAD = 'a.chat';
const items = new Map<string, string>();
const storage = {
  getItem: (key: string) => items.get(key) ?? null,
  setItem: (key: string, value: string) => void items.set(key, value),
  removeItem: (key: string) => void items.delete(key)
};
let drafts: DraftStore;

class FakeInput {
  attachments: IAttachment[] = [];
  readonly sentPrompts: IDraft[] = [];
  readonly valueChanged = new Signal<object, string>(this);
  readonly attachmentsChanged = new Signal<object, IAttachment[]>(this);
  readonly focus = vi.fn();

  get value() {
    return this._text;
  }
  set value(text: string) {
    this.valueChanged.emit((this._text = text));
  }
  get draft(): IDraft {
    return { text: this.value, attachments: this.attachments };
  }
  set draft({ text, attachments }: IDraft) {
    this.value = text;
    this.attachmentsChanged.emit((this.attachments = attachments));
  }
  addAttachment(attachment: IAttachment) {
    this.draft = { text: this.value, attachments: [...this.attachments, attachment] };
  }
  clearAttachments() {
    this.draft = createDraft(this.value);
  }
  send() {
    this.sentPrompts.push(this.draft);
    this.draft = createDraft('');
  }

  private _text = '';
}

function createDraft(text: string, ...paths: string[]): IDraft {
  return { text, attachments: paths.map(value => ({ type: 'file', value })) };
}

function openChat(store = drafts, name = THREAD) {
  const fields = { name, input: new FakeInput(), deleteMessage: vi.fn() };
  const model = fields as unknown as typeof fields & IChatModel;
  store.trackChat(model);
  return model;
}

function reloadChat(name = THREAD) {
  drafts = new DraftStore(storage, 'server');
  return openChat(drafts, name);
}

beforeEach(() => {
  items.clear();
  drafts = new DraftStore(storage, 'server');
});

test('a draft survives a reload, for the same server and thread only', () => {
  openChat().input.draft = createDraft('draft', 'a.csv');
  expect(reloadChat().input.draft).toEqual(createDraft('draft', 'a.csv'));
  expect(openChat(new DraftStore(storage, 'other server')).input.value).toBe('');
  expect(openChat(drafts, 'b.chat').input.value).toBe('');
});

test('a draft follows its renamed chat', () => {
  const chat = openChat();
  chat.input.value = 'draft';
  Object.assign(chat, { name: 'b.chat' });
  drafts.renameChat(THREAD, 'b.chat');
  expect([reloadChat().input.value, reloadChat('b.chat').input.value]).toEqual(['', 'draft']);
  chat.input.value = 'longer draft';
  expect(reloadChat('b.chat').input.value).toBe('longer draft');
});

test('an empty draft is removed from storage', () => {
  const { input } = openChat();
  input.draft = createDraft('draft', 'a.csv');
  input.send();
  expect(items.size).toBe(0);
});

test('a restored prompt is prepended to the draft, without what they share', () => {
  const chat = openChat();
  chat.input.draft = createDraft('draft', 'a.csv', 'b.csv');
  drafts.insertPrompt(THREAD, createDraft('draft'), true, [chat]);
  drafts.insertPrompt(THREAD, createDraft('prompt', 'b.csv'), true, [chat]);
  expect(chat.input.draft).toEqual(createDraft('prompt\n\ndraft', 'b.csv', 'a.csv'));
});

test('a prompt for a closed chat appears when the chat opens', () => {
  drafts.insertPrompt(THREAD, createDraft('prompt', 'a.csv'), true, []);
  expect(openChat().input.draft).toEqual(createDraft('prompt', 'a.csv'));
});

test.for([
  { stored: true, suffix: '', expected: createDraft('second', 'mine.csv') },
  {
    stored: true,
    suffix: ' edited',
    expected: createDraft('second\n\nfirst edited', 'mine.csv', 'a.csv')
  },
  { stored: false, suffix: '', expected: createDraft('second\n\nfirst', 'mine.csv', 'a.csv') }
])('only a stored, unedited prompt is replaced: %o', ({ stored, suffix, expected }) => {
  const chat = openChat();
  chat.input.draft = createDraft('', 'mine.csv');
  drafts.insertPrompt(THREAD, createDraft('first', 'mine.csv', 'a.csv'), stored, [chat]);
  chat.input.value += suffix;
  drafts.insertPrompt(THREAD, createDraft('second'), true, [chat]);
  expect(chat.input.draft).toEqual(expected);
});

test('a withdrawn prompt goes to the input box, and no restore replaces it', () => {
  const chat = openChat();
  drafts.withdrawPrompt(chat, 'id', createDraft('queued', 'a.csv'));
  drafts.insertPrompt(THREAD, createDraft('prompt'), true, [chat]);
  expect(chat.deleteMessage).toHaveBeenCalledExactlyOnceWith('id');
  expect(reloadChat().input.draft).toEqual(createDraft('prompt\n\nqueued', 'a.csv'));
});

test.for(['before', 'while', 'after'])(
  'a resent prompt keeps its attachments, and the offer can arrive %s it is sent',
  async time => {
    const chat = openChat();
    chat.input.draft = createDraft('draft', 'mine.csv');
    const offerAt = async (now: string) => {
      const offer = createDraft('prompt\n\nqueued', 'a.csv', 'queued.csv');
      await Promise.resolve(now === time && drafts.insertPrompt(THREAD, offer, false, [chat]));
    };
    const prompt = createDraft('prompt', 'a.csv');
    const [restore, prepare] = ['before', 'while'].map(now => () => offerAt(now));
    await drafts.resendPrompt(chat, prompt, 'edited', restore, prepare);
    await offerAt('after');
    expect(chat.input.sentPrompts).toEqual([createDraft('edited', 'a.csv')]);
    expect(chat.input.draft).toEqual(createDraft('queued\n\ndraft', 'queued.csv', 'mine.csv'));
  }
);

test('a resend that fails loses no text', async () => {
  const chat = openChat();
  chat.input.value = 'draft';
  const prompt = createDraft('prompt');
  const fail = () => Promise.reject(new Error('failed'));
  const succeed = () => Promise.resolve();
  await expect(drafts.resendPrompt(chat, prompt, 'edited', fail, succeed)).rejects.toThrow();
  drafts.insertPrompt(THREAD, prompt, true, [chat]);
  await expect(drafts.resendPrompt(chat, prompt, 'edited', succeed, fail)).rejects.toThrow();
  expect(chat.input.value).toBe('edited\n\nprompt\n\ndraft');
});

test('cleared input is restored once, also after a reload, and never over new text', () => {
  let chat = openChat();
  const restoreOver = (text: string) => {
    chat.input.draft = createDraft(text);
    drafts.restoreInput(chat);
    return chat.input.draft;
  };
  chat.input.draft = createDraft('draft', 'a.csv');
  expect([drafts.clearInput(chat), drafts.clearInput(chat)]).toEqual([true, false]);
  chat = reloadChat();
  expect(['new text', '', ''].map(restoreOver)).toEqual([
    createDraft('new text'),
    createDraft('draft', 'a.csv'),
    createDraft('')
  ]);
});
