import * as React from 'react';
import type { ApiError, MergeRequest } from '../api';
import { useRewind } from '../hooks';
import { showResult } from '../notifications';
import type { IRewind } from '../tokens';
import type { UndoDirection } from '../undo/model';
import { useSubmit } from './action';
import { Modal, showModal, type CloseDialog } from './modal';
import { PlanStatus, PlanView, usePlan } from './plan';

export interface IOperationOptions {
  request: MergeRequest;
  title: string;
  origin?: string;
  subtitle?: string;
  /** The heading of the diffs' right side. */
  afterLabel: string;
  submitLabel: string;
  /** The checkpoint that the new versions come from, if one holds them. */
  seq?: number;
  /** The command that takes the operation back. The default is `undo`. */
  reversal?: UndoDirection;
  /** Whether it has an effect even if no change is included, such as on a conversation. */
  allowsNoChanges?: boolean;
  /** The refusal of an attempt that was made without a preview. */
  busyError?: ApiError;
}

/** Preview an operation in a dialog. Resolves to whether the user executed it. */
export function showOperation(rewind: IRewind, options: IOperationOptions): Promise<boolean> {
  return showModal(rewind, close => <OperationDialog {...options} close={close} />);
}

function OperationDialog(props: IOperationOptions & { close: CloseDialog }): JSX.Element {
  const rewind = useRewind();
  const { request, submitLabel, reversal = 'undo' } = props;
  const plan = usePlan(request);
  const execute = async (confirm: boolean) => {
    const result = await plan.apply(fields => request(confirm ? { ...fields, confirm } : fields));
    return () => showResult(rewind, result, reversal);
  };
  const { validate, loading, error } = plan;
  const disabled = !plan.hasChange && !props.allowsNoChanges;
  const action = {
    execute,
    validate,
    loading,
    error,
    disabled,
    submitLabel,
    status: <PlanStatus plan={plan} />
  };
  return (
    <Modal
      {...useSubmit(action, props.close, props.busyError)}
      title={props.title}
      origin={props.origin}
      subtitle={props.subtitle}
      initialFocus="submit"
    >
      <PlanView plan={plan} afterLabel={props.afterLabel} seq={props.seq} />
    </Modal>
  );
}
