import { ReactWidget } from '@jupyterlab/ui-components';
import type { Message } from '@lumino/messaging';
import { Signal } from '@lumino/signaling';
import * as React from 'react';
import { RewindContext } from '../hooks';
import { rewindIcon } from '../icons';
import type { IRewind } from '../tokens';
import { Picker } from './picker';

/** The sidebar widget that hosts the picker. */
export class RewindPanel extends ReactWidget {
  /** Emitted when the user cancels the picker or completes an action in it. */
  readonly dismissed = new Signal<this, void>(this);

  readonly shown = new Signal<this, void>(this);

  constructor(private readonly _rewind: IRewind) {
    super();
    this.id = 'rewind-panel';
    this.title.icon = rewindIcon;
    this.title.caption = _rewind.trans.__('Rewind');
    this.addClass('rw-Panel');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', this.title.caption);
  }

  /** Remount the picker, with the focus on the last prompt of `thread` once that is known. */
  async reset(thread: string | Promise<string | null> | null): Promise<void> {
    const resetCount = ++this._resetCount;
    this._autoFocus = this._isOpening = true;
    this._thread = typeof thread === 'string' ? thread : null;
    this.update();
    const [name] = await Promise.all([thread, this._rewind.history.waitUntilCurrent()]);
    if (resetCount === this._resetCount) {
      this._thread = name;
      this._isOpening = false;
      this.update();
    }
  }

  protected onAfterShow(): void {
    this.shown.emit();
    this.update();
  }

  protected onAfterHide(message: Message): void {
    super.onAfterHide(message);
    this._autoFocus = false;
    this.update();
  }

  protected render(): JSX.Element {
    return (
      <RewindContext.Provider value={this._rewind}>
        {this.isVisible && (
          <Picker
            key={this._resetCount}
            thread={this._thread}
            isOpening={this._isOpening}
            autoFocus={this._autoFocus}
            onDismiss={() => this.dismissed.emit()}
          />
        )}
      </RewindContext.Provider>
    );
  }

  private _autoFocus = false;
  private _isOpening = false;
  private _resetCount = 0;
  private _thread: string | null = null;
}
