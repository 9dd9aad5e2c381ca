import * as React from 'react';
import type { Checkpoint, MergeRequest } from '../api';
import { RadioGroup } from '../controls';
import { formatOrigin, formatTitle } from '../formatting';
import { useRewind } from '../hooks';
import type { IRewind } from '../tokens';
import { useSubmit } from './action';
import { buildRestoreRequest, getAvailableActions, type ActionId } from './action-model';
import { useForkAction } from './fork';
import { Modal, showModal, type CloseDialog } from './modal';
import { OtherFiles } from './other-files';
import { usePlan } from './plan';
import { listOtherFiles } from './plan-model';
import { useCheckpointDetails } from './prompt';
import { useRestoreAction, type ResendPrompt } from './restore';
import { useSummarizeAction } from './summary';

const NO_PATHS: string[] = [];

export interface IPreviewOptions {
  checkpoint: Checkpoint;
  /** Whether to restore all threads and the user's own edits. */
  everything?: boolean;
  initialAction?: ActionId;
  /** If set, the dialog is "Edit and resend". */
  resendPrompt?: ResendPrompt;
}

/** Show the actions for a checkpoint in a dialog. Resolves to whether one was executed. */
export function showPreview(rewind: IRewind, options: IPreviewOptions): Promise<boolean> {
  return showModal(rewind, close => <PreviewDialog {...options} close={close} />);
}

function PreviewDialog(props: IPreviewOptions & { close: CloseDialog }): JSX.Element {
  const { api, trans } = useRewind();
  const { checkpoint, resendPrompt } = props;
  const details = useCheckpointDetails(checkpoint.seq);
  // The menu appears once the first dry run shows what can apply, and then stays as it is.
  const [actionIds, setActionIds] = React.useState<ActionId[]>();
  const [chosenId, setChosenId] = React.useState(props.initialAction);
  const actionId = actionIds?.find(id => id === chosenId) ?? actionIds?.[0] ?? 'both';
  const [otherPaths, setOtherPaths] = React.useState(NO_PATHS);

  const baseRequest = buildRestoreRequest(checkpoint, actionId, props.everything);
  const { seq, code, conversation, everything, thread } = baseRequest;
  const include = code && actionId !== 'fork' ? otherPaths : NO_PATHS;
  const request = React.useMemo(
    () => ({ seq, code, conversation, everything, thread, include }),
    [seq, code, conversation, everything, thread, include]
  );
  const plan = usePlan(
    React.useCallback<MergeRequest>(
      fields => api.post('restore', { ...request, ...fields }),
      [api, request]
    )
  );
  const initial = plan.value?.initial;
  if (!actionIds && !plan.loading && !details.loading) {
    const itemCount = initial && initial.changes.length + listOtherFiles(initial, []).length;
    setActionIds(
      getAvailableActions(checkpoint, {
        hasCode: itemCount !== 0 || checkpoint.running,
        hasConversation: Boolean(resendPrompt) || initial?.changes_conversation !== false,
        summaryDirections: details.value?.summary_directions ?? []
      })
    );
  }

  // The default action can need another dry run, and a key would be lost while that is pending.
  const [isShown, setIsShown] = React.useState(false);
  if (!isShown && actionIds && !plan.loading) {
    setIsShown(true);
  }

  const restore = useRestoreAction(checkpoint, request, plan, resendPrompt);
  const isSummary = actionId === 'from' || actionId === 'up-to';
  const summarize = useSummarizeAction(checkpoint, isSummary ? actionId : undefined);
  const fork = useForkAction(checkpoint, plan, details.value?.fork_directory ?? '');
  const menu = {
    both: { action: restore, label: trans.__('Restore code and conversation') },
    conversation: { action: restore, label: trans.__('Restore conversation') },
    code: { action: restore, label: trans.__('Restore code') },
    from: { action: summarize, label: trans.__('Summarize from here') },
    'up-to': { action: summarize, label: trans.__('Summarize up to here') },
    fork: { action: fork, label: trans.__('Fork') }
  };
  const { action } = menu[actionId];
  const { clearError, ...modalProps } = useSubmit(
    isShown ? action : { ...action, loading: true, status: undefined },
    props.close
  );
  const prompt = details.value?.prompt ?? checkpoint.title;
  const isTurn = checkpoint.kind === 'turn' || checkpoint.kind === 'auto';

  return (
    <Modal
      {...modalProps}
      title={
        everything
          ? trans.__('Rewind all threads to checkpoint %1', seq)
          : trans.__('Rewind to checkpoint %1', seq)
      }
      origin={formatOrigin(checkpoint)}
      subtitle={isTurn ? trans.__('Before “%1”', prompt) : formatTitle(checkpoint, trans)}
      aside={
        isShown && (
          <>
            <RadioGroup
              label={trans.__('Action')}
              options={actionIds!.map(value => ({ value, label: menu[value].label }))}
              value={actionId}
              onChange={value => {
                setChosenId(value);
                clearError();
              }}
              autoFocus={!resendPrompt || chosenId !== undefined}
            />
            {action.fields}
          </>
        )
      }
    >
      {isShown && action === restore && code && initial && (
        <OtherFiles plan={initial} included={include} onChange={setOtherPaths} />
      )}
      {isShown && action.body}
    </Modal>
  );
}
