import type { IMessageProps } from '@jupyter/chat';
import type { LabIcon } from '@jupyterlab/ui-components';
import * as React from 'react';
import type { Checkpoint } from '../api';
import { CommandIds } from '../commands';
import { formatStatus } from '../formatting';
import { findPromptTurn } from '../history';
import { useHistory, useRewind } from '../hooks';
import { branchIcon, detailsIcon, editIcon, revertIcon, rewindIcon } from '../icons';
import { showPreview, type IPreviewOptions } from '../preview/preview';
import type { ResendPrompt } from '../preview/restore';
import {
  getPromptActions,
  getPromptState,
  isRepeatedClick,
  type PromptActionId
} from './prompt-model';

interface IPromptProps extends IMessageProps {
  resendPrompt: ResendPrompt;
  withdrawPrompt: () => void;
}

interface IButtonProps {
  label: string;
  icon?: LabIcon;
  onClick: () => void;
}

/** The rewind buttons and change summary of a prompt, or its Queued or Summary badge. */
export function PromptButtons(props: IPromptProps) {
  const { trans } = useRewind();
  const { model, message, withdrawPrompt } = props;
  const checkpoint = findPromptTurn(useHistory(), model.name, message.id);
  switch (getPromptState(message, checkpoint)) {
    case 'queued':
      return (
        <div className="rw-Prompt">
          <span className="rw-Badge">{trans.__('Queued')}</span>
          <PromptButton label={trans.__('Withdraw')} onClick={withdrawPrompt} />
        </div>
      );
    case 'summary':
      return (
        <div className="rw-Prompt">
          <span className="rw-Badge">{trans.__('Summary')}</span>
        </div>
      );
    case 'recording':
      // The initial scan of a large workspace can delay a prompt.
      return (
        <div className="rw-Prompt rw-mod-delayed" role="status">
          {trans.__('Recording a checkpoint…')}
        </div>
      );
    case 'recorded':
      return <TurnButtons {...props} checkpoint={checkpoint!} />;
    default:
      return null;
  }
}

function TurnButtons({
  model,
  checkpoint,
  resendPrompt
}: IPromptProps & { checkpoint: Checkpoint }) {
  const rewind = useRewind();
  const { trans } = rewind;
  const openPreview = (options: Partial<IPreviewOptions>) => () =>
    void showPreview(rewind, { checkpoint, ...options }).then(done => done && model.input.focus());
  const executeCommand = (id: string) => () =>
    void rewind.commands.execute(id, { seq: checkpoint.seq });
  const buttons: Record<PromptActionId, IButtonProps> = {
    rewind: { label: trans.__('Rewind to here'), icon: rewindIcon, onClick: openPreview({}) },
    resend: {
      label: trans.__('Edit and resend'),
      icon: editIcon,
      onClick: openPreview({ resendPrompt })
    },
    fork: {
      label: trans.__('Fork'),
      icon: branchIcon,
      onClick: openPreview({ initialAction: 'fork' })
    },
    show: {
      label: trans.__('Show changes'),
      icon: detailsIcon,
      onClick: executeCommand(CommandIds.show)
    },
    revert: {
      label: trans.__('Revert this turn'),
      icon: revertIcon,
      onClick: executeCommand(CommandIds.revert)
    }
  };
  const details = [checkpoint.changed, formatStatus(checkpoint, trans)].filter(Boolean);
  return (
    <div className="rw-Prompt" role="group" aria-label={trans.__('Checkpoint %1', checkpoint.seq)}>
      {getPromptActions(checkpoint).map(id => (
        <PromptButton key={id} {...buttons[id]} />
      ))}
      {details.length > 0 && <span className="rw-Prompt-details">{details.join(' · ')}</span>}
    </div>
  );
}

function PromptButton({ label, icon, onClick }: IButtonProps) {
  return (
    <button onClick={event => isRepeatedClick(event) || onClick()}>
      {icon && <icon.react tag="span" />}
      {label}
    </button>
  );
}
