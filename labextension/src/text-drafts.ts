import type { Checkpoint } from './api';

type DraftStorage = Pick<Storage, 'getItem' | 'setItem' | 'removeItem'>;

/** The text typed into dialogs and not yet applied. It outlasts the dialog and a reload. */
export class TextDrafts {
  /** `scope` separates the drafts of servers that share `_storage`. */
  constructor(
    private readonly _storage: DraftStorage,
    scope: string
  ) {
    this._prefix = `jupyter-rewind:text:${scope}\n`;
  }

  getText(key: string): string | undefined {
    return this._unstored.get(key) ?? this._storage.getItem(this._prefix + key) ?? undefined;
  }

  /** Store `text` under `key`. An empty or omitted text deletes the draft. */
  setText(key: string, text = ''): void {
    this._unstored.delete(key);
    this._storage.removeItem(this._prefix + key);
    try {
      if (text) {
        this._storage.setItem(this._prefix + key, text);
      }
    } catch {
      // The storage is over its quota, so the text lasts only as long as the page.
      this._unstored.set(key, text);
    }
  }

  private readonly _prefix: string;
  private readonly _unstored = new Map<string, string>();
}

/** Return the key of a checkpoint's `field`. It has the time, since a new store reuses seqs. */
export function getDraftKey({ thread, seq, time }: Checkpoint, field: string): string {
  return [thread, seq, time, field].join('\n');
}
