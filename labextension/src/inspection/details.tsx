import * as React from 'react';
import { Button } from '../controls';
import { formatOrigin, formatStatus } from '../formatting';
import { findCheckpoint } from '../history';
import { useAsync, useHistory, useRewind } from '../hooks';
import { getTurnActions } from '../picker/turn-actions';
import { ChangeList } from '../preview/changes';
import { closeModals, Modal, type CloseDialog } from '../preview/modal';
import { showPreview } from '../preview/preview';
import {
  CommandSection,
  NoteSection,
  PackageSection,
  ReasonSection
} from '../preview/result-details';

/** A dialog with one turn's prompt, reply, commands and changes. */
export function TurnDialog({ seq, close }: { seq: number; close: CloseDialog }): JSX.Element {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const checkpoint = findCheckpoint(useHistory(), seq);
  const {
    value: turn,
    error,
    loading
  } = useAsync(React.useCallback(() => api.post('show', { rev: seq }), [api, seq]));
  const actions = checkpoint && [
    ...getTurnActions(rewind, checkpoint, checkpoint.thread).filter(({ disabled }) => !disabled),
    { label: trans.__('Rewind to here'), onClick: () => showPreview(rewind, { checkpoint }) }
  ];
  const details = checkpoint && [
    formatOrigin(checkpoint),
    formatStatus(checkpoint, trans),
    !checkpoint.active && trans.__('abandoned')
  ];
  const kind = (turn ?? checkpoint)?.kind;
  return (
    <Modal
      {...{ loading, error, close }}
      title={
        kind === 'turn' || kind === 'auto'
          ? trans.__('Turn %1', seq)
          : trans.__('Checkpoint %1', seq)
      }
      origin={details?.filter(Boolean).join(' · ')}
      subtitle={kind === 'turn' ? undefined : checkpoint?.title}
      buttons={actions?.map(({ onClick, ...props }) => (
        <Button
          key={props.label}
          {...props}
          onClick={() => {
            closeModals();
            return onClick();
          }}
        />
      ))}
    >
      {turn && (
        <>
          {kind === 'turn' && <Message label={trans.__('Prompt')} text={turn.prompt} />}
          <Message label={trans.__('Reply')} text={turn.reply} />
          {turn.changes.length + turn.packages.length === 0 && (
            <p className="rw-lead">{trans.__('No change was recorded.')}</p>
          )}
          <ChangeList
            changes={turn.changes}
            sides={[trans.__('Before'), trans.__('After')]}
            seqs={[seq, null]}
          />
          <CommandSection title={trans.__('Commands')} commands={turn.commands} />
          <PackageSection {...turn} />
          <ReasonSection title={trans.__('Not covered')} items={turn.skipped} />
          <NoteSection {...turn} />
        </>
      )}
    </Modal>
  );
}

function Message({ label, text }: { label: string; text: string }): JSX.Element | null {
  return text ? (
    <div className="rw-Message">
      <h3>{label}</h3>
      <div role="group" aria-label={label} tabIndex={0}>
        {text}
      </div>
    </div>
  ) : null;
}
