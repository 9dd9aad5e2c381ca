import type { IAttachment, IChatModel, IInputModel } from '@jupyter/chat';

/** The content of an input box. */
export interface IDraft {
  text: string;
  attachments: IAttachment[];
}

/** A draft is either in the input box, or was cleared from it and can be brought back. */
const SLOTS = ['draft', 'cleared'] as const;
type Slot = (typeof SLOTS)[number];

const EMPTY_DRAFT: IDraft = { text: '', attachments: [] };

/** Manages the unsent content of each chat's input box, and persists it across page reloads. */
export class DraftStore {
  constructor(
    private readonly _storage: Pick<Storage, 'getItem' | 'setItem' | 'removeItem'>,
    private readonly _serverId: string
  ) {}

  /** Load the chat's saved draft into its input box, and save each later change. */
  trackChat(model: IChatModel): void {
    const { input } = model;
    if (isEmpty(readInput(input))) {
      writeInput(input, this._loadDraft('draft', model.name));
    }
    const saveInput = () => this._saveDraft('draft', model.name, readInput(input));
    input.valueChanged.connect(saveInput);
    input.attachmentsChanged.connect(saveInput);
  }

  /** Move the saved drafts of a chat whose file was renamed. */
  renameChat(oldPath: string, newPath: string): void {
    for (const slot of SLOTS) {
      const draft = this._loadDraft(slot, oldPath);
      if (!isEmpty(draft)) {
        this._saveDraft(slot, oldPath, EMPTY_DRAFT);
        this._saveDraft(slot, newPath, draft);
      }
    }
  }

  /**
   * Prepend a restored `prompt` to the draft of `thread`, whose open chats are `models`. `stored`
   * means that a checkpoint holds the prompt, so the next one may replace it if it is unedited.
   */
  insertPrompt(thread: string, prompt: IDraft, stored: boolean, models: IChatModel[]): void {
    const added = omitResentPrompt(prompt, this._resentPrompts.get(thread));
    const replaceable = this._replaceablePrompts.get(thread);
    this._resentPrompts.delete(thread);
    this._replaceablePrompts.delete(thread);
    const prependPrompt = (current: IDraft) => {
      const kept = replaceable ? omitUneditedPrompt(current, replaceable) : current;
      if (stored) {
        const attachments = omitAttachments(added.attachments, kept.attachments);
        // Text that the user had typed too is not the restore's to replace.
        const text = kept.text === added.text ? '' : added.text;
        this._replaceablePrompts.set(thread, { text, attachments });
      }
      return joinDrafts(added, kept);
    };
    const suspendedDraft = this._suspendedDrafts.get(thread);
    if (suspendedDraft) {
      this._suspendedDrafts.set(thread, prependPrompt(suspendedDraft));
    } else if (models.length === 0) {
      this._saveDraft('draft', thread, prependPrompt(this._loadDraft('draft', thread)));
    } else {
      models.forEach(({ input }) => writeInput(input, prependPrompt(readInput(input))));
    }
  }

  /** Move a queued prompt from the chat to its input box. */
  withdrawPrompt(model: IChatModel, id: string, prompt: IDraft): void {
    writeInput(model.input, joinDrafts(prompt, readInput(model.input)));
    model.deleteMessage(id);
    model.input.focus();
  }

  /**
   * Call `restore`, which returns `prompt` to the input box, and send `text` with its attachments
   * instead. `prepare` may change the input before that. The user's draft stays.
   */
  async resendPrompt<T>(
    { input, name }: IChatModel,
    prompt: IDraft,
    text: string,
    restore: () => Promise<T>,
    prepare: () => Promise<void> | undefined
  ): Promise<T> {
    this._resentPrompts.set(name, prompt);
    const result = await restore().catch((error: unknown) => {
      this._resentPrompts.delete(name);
      throw error;
    });
    this._suspendedDrafts.set(name, readInput(input));
    writeInput(input, { ...prompt, text });
    try {
      await prepare();
      input.send(input.value);
    } finally {
      // A prompt that was not sent is still in the box.
      writeInput(input, joinDrafts(readInput(input), this._suspendedDrafts.get(name)!));
      this._suspendedDrafts.delete(name);
    }
    return result;
  }

  /** Empty the input box, and keep its content for `restoreInput`. Returns false if it had none. */
  clearInput({ input, name }: IChatModel): boolean {
    const draft = readInput(input);
    if (!isEmpty(draft)) {
      this._saveDraft('cleared', name, draft);
      writeInput(input, EMPTY_DRAFT);
    }
    return !isEmpty(draft);
  }

  /** Undo the last `clearInput`, if the input box still has no text. */
  restoreInput({ input, name }: IChatModel): void {
    if (!input.value) {
      writeInput(input, joinDrafts(this._loadDraft('cleared', name), readInput(input)));
      this._saveDraft('cleared', name, EMPTY_DRAFT);
    }
  }

  private _loadDraft(slot: Slot, thread: string): IDraft {
    const attachments = this._storage.getItem(this._getKey(`${slot}-attachments`, thread));
    return {
      text: this._storage.getItem(this._getKey(slot, thread)) ?? '',
      attachments: JSON.parse(attachments ?? '[]') as IAttachment[]
    };
  }

  private _saveDraft(slot: Slot, thread: string, { text, attachments }: IDraft): void {
    const setItem = (key: string, value: string) =>
      value ? this._storage.setItem(key, value) : this._storage.removeItem(key);
    setItem(this._getKey(slot, thread), text);
    setItem(
      this._getKey(`${slot}-attachments`, thread),
      attachments.length > 0 ? JSON.stringify(attachments) : ''
    );
  }

  private _getKey(name: string, thread: string): string {
    return `jupyter-rewind:${name}:${this._serverId}:${thread}`;
  }

  private readonly _replaceablePrompts = new Map<string, IDraft>();
  private readonly _resentPrompts = new Map<string, IDraft>();
  /** The user's draft, while the input box holds a prompt that is being resent. */
  private readonly _suspendedDrafts = new Map<string, IDraft>();
}

function isEmpty({ text, attachments }: IDraft): boolean {
  return !text && attachments.length === 0;
}

function readInput({ value, attachments }: IInputModel): IDraft {
  return { text: value, attachments: [...attachments] };
}

function writeInput(input: IInputModel, { text, attachments }: IDraft): void {
  input.value = text;
  input.clearAttachments();
  attachments.forEach(attachment => input.addAttachment(attachment));
}

function joinDrafts(first: IDraft, second: IDraft): IDraft {
  return {
    text: [...new Set([first.text, second.text])].filter(Boolean).join('\n\n'),
    attachments: [...first.attachments, ...omitAttachments(second.attachments, first.attachments)]
  };
}

function omitAttachments(attachments: IAttachment[], omitted: IAttachment[]): IAttachment[] {
  const keys = new Set(omitted.map(getAttachmentKey));
  return attachments.filter(attachment => !keys.has(getAttachmentKey(attachment)));
}

/** The server adds and reorders fields, so attachments are not compared as JSON. */
function getAttachmentKey({ value, cells, selection }: IAttachment): string {
  return JSON.stringify([value, cells?.map(({ id }) => id), selection?.start, selection?.end]);
}

function omitUneditedPrompt(draft: IDraft, prompt: IDraft): IDraft {
  return draft.text === prompt.text
    ? { text: '', attachments: omitAttachments(draft.attachments, prompt.attachments) }
    : draft;
}

/** Return the queued prompts that follow `resent` in `offer`. */
function omitResentPrompt(offer: IDraft, resent?: IDraft): IDraft {
  return resent && offer.text.startsWith(resent.text)
    ? {
        text: offer.text.slice(resent.text.length).replace(/^\n\n/, ''),
        attachments: omitAttachments(offer.attachments, resent.attachments)
      }
    : offer;
}
