import type { TextDrafts } from '../text-drafts';

/** A summary that is not applied yet, and the text that a newer draft replaced. */
export class SummaryDraft {
  constructor(
    private readonly _drafts: TextDrafts,
    private readonly _key: string
  ) {}

  /** Undefined until a draft is written. */
  get text(): string | undefined {
    return this._read()?.text;
  }

  get hasOtherText(): boolean {
    return Boolean(this._read()?.other?.text);
  }

  /** Return whether the summarized span no longer ends at the turn that it was written for. */
  isOutdated(lastSeq: number): boolean {
    return (this._read()?.lastSeq ?? lastSeq) !== lastSeq;
  }

  /** Store the user's edit. */
  editText(text: string): void {
    this._write({ ...this._read()!, text });
  }

  /** Store a new draft of the span that ends at turn `lastSeq`, and keep the user's last text. */
  addDraft(text: string, lastSeq: number): void {
    const { other, ...current } = this._read() ?? { text: '', lastSeq, draftText: '' };
    const isEdited = current.text !== '' && current.text !== current.draftText;
    const kept = isEdited || !other?.text ? current : other;
    this._write({ text, draftText: text, lastSeq, other: kept });
  }

  /** Exchange the text with the one that `addDraft` kept. */
  swapTexts(): void {
    const { other, ...current } = this._read()!;
    this._write({ ...other!, other: current });
  }

  clear(): void {
    this._drafts.setText(this._key);
  }

  private _read(): IStoredDraft | undefined {
    const json = this._drafts.getText(this._key);
    return json === undefined ? undefined : (JSON.parse(json) as IStoredDraft);
  }

  private _write(draft: IStoredDraft): void {
    this._drafts.setText(this._key, JSON.stringify(draft));
  }
}

interface IStoredDraft {
  text: string;
  /** The text as the model wrote it. */
  draftText: string;
  lastSeq: number;
  other?: IStoredDraft;
}
