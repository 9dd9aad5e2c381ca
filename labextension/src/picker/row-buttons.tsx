import * as React from 'react';
import { Button, IconButton } from '../controls';
import { useRewind } from '../hooks';
import { compareIcon, detailsIcon, editIcon, pinIcon } from '../icons';
import { showFailure } from '../notifications';
import { hasChangesToShow } from '../preview/action-model';
import { CompareDialog } from '../preview/compare';
import { showModal } from '../preview/modal';
import type { RowCommand } from './keys';
import type { IRow } from './rows';
import { getTurnActions } from './turn-actions';

/** The buttons that act on the selected `row`. They take the same space for any row, or none. */
export function RowButtons(props: {
  row: IRow | undefined;
  thread: string | null;
  runCommand: (row: IRow, command: RowCommand) => unknown;
}): JSX.Element {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const { row, runCommand } = props;
  if (!row?.checkpoint) {
    return (
      <div className="rw-Picker-actions">
        {row && (
          <Button
            className="rw-mod-accept"
            label={trans.__('Undo this run…')}
            disabled={row.childCount > 0 || !row.runs[0].active}
            onClick={() => runCommand(row, 'preview')}
          />
        )}
      </div>
    );
  }
  const { checkpoint } = row;
  const { seq, pinned } = checkpoint;
  const togglePin = async () => {
    await api
      .post('pin', { seq, pinned: !pinned })
      .catch(({ message }: Error) => showFailure(message, trans));
    rewind.history.invalidate();
    await rewind.history.waitUntilCurrent();
  };
  return (
    <div className="rw-Picker-actions">
      <Button
        className="rw-mod-accept"
        label={trans.__('Rewind to %1…', seq)}
        onClick={() => runCommand(row, 'preview')}
      />
      <IconButton
        icon={detailsIcon}
        label={trans.__('Show changes')}
        disabled={!hasChangesToShow(checkpoint)}
        onClick={() => runCommand(row, 'details')}
      />
      <IconButton
        icon={compareIcon}
        label={trans.__('Compare')}
        disabled={Boolean(checkpoint.failed)}
        onClick={() => void showModal(rewind, close => <CompareDialog {...{ seq, close }} />)}
      />
      <IconButton
        icon={editIcon}
        label={trans.__('Label')}
        onClick={() => runCommand(row, 'label')}
      />
      <IconButton icon={pinIcon} label={trans.__('Pin')} pressed={pinned} onClick={togglePin} />
      <div className="rw-Picker-turnActions">
        {getTurnActions(rewind, checkpoint, props.thread).map(action => (
          <Button key={action.label} {...action} />
        ))}
      </div>
    </div>
  );
}
