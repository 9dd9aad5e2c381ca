import type { NotebookPanel } from '@jupyterlab/notebook';
import { closeIcon, ReactWidget, runIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import { CommandIds } from '../commands';
import { Button, IconButton } from '../controls';
import type { IRewind } from '../tokens';
import type { StaleCellMarker } from './marker';

/** A line above a notebook that counts its stale cells. It is hidden while there are none. */
export class StaleCellBanner extends ReactWidget {
  constructor(
    private readonly _rewind: IRewind,
    private readonly _marker: StaleCellMarker,
    private readonly _panel: NotebookPanel
  ) {
    super();
    this.addClass('rw-Banner');
    this.hide();
    _marker.changed.connect((_, panel) => panel === _panel && this._updateCount(), this);
  }

  protected render(): JSX.Element {
    const { commands, trans } = this._rewind;
    const { content, context } = this._panel;
    const revealFirstCell = () => {
      content.activeCellIndex = content.widgets.indexOf(this._marker.getStaleCells(this._panel)[0]);
      content.activate();
      return content.scrollToItem(content.activeCellIndex);
    };
    const runCells = () => {
      content.activate();
      return commands.execute(CommandIds.runStaleCells, { paths: [context.path] });
    };
    return (
      <>
        <span role="status">
          {trans._n('%1 cell is stale.', '%1 cells are stale.', this._count)}
        </span>
        <Button
          className="rw-mod-flat"
          icon={runIcon}
          label={trans.__('Run stale cells')}
          onClick={runCells}
        />
        <Button
          className="rw-mod-flat"
          label={trans.__('Go to the first')}
          onClick={revealFirstCell}
        />
        <IconButton icon={closeIcon} label={trans.__('Dismiss')} onClick={() => this.hide()} />
      </>
    );
  }

  private _updateCount(): void {
    const count = this._marker.getStaleCells(this._panel).length;
    if (count !== this._count) {
      // A dismissed banner returns only if more cells become stale.
      this.setHidden(count === 0 || (this.isHidden && count < this._count));
      this._count = count;
      this.update();
    }
  }

  private _count = 0;
}
