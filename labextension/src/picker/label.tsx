import * as React from 'react';
import type { Checkpoint } from '../api';
import { TextField } from '../controls';
import { useDraft, useRewind } from '../hooks';
import { useSubmit } from '../preview/action';
import { Modal, type CloseDialog } from '../preview/modal';
import { getDraftKey } from '../text-drafts';

/** The store keeps no more of a label than this. */
const MAX_LABEL_LENGTH = 80;

/** A dialog that sets or removes the label of a checkpoint. */
export function LabelDialog({ checkpoint, close }: { checkpoint: Checkpoint; close: CloseDialog }) {
  const { api, trans } = useRewind();
  const { seq } = checkpoint;
  const [draft, setDraft] = useDraft(getDraftKey(checkpoint, 'label'));
  const label = draft ?? checkpoint.label;
  const execute = async () => {
    await api.post('pin', { seq, label });
    return () => setDraft(undefined);
  };
  const isTooLong = [...label.trim()].length > MAX_LABEL_LENGTH;
  const error = isTooLong
    ? trans.__('A label has at most %1 characters.', MAX_LABEL_LENGTH)
    : undefined;
  return (
    <Modal
      {...useSubmit({ execute, error, submitLabel: trans.__('Save') }, close)}
      title={trans.__('Label checkpoint %1', seq)}
      subtitle={checkpoint.title}
      initialFocus="text"
      size="field"
    >
      <TextField label={trans.__('Label')} value={label} onChange={setDraft} />
    </Modal>
  );
}
