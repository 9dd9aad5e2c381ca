import { useEffect, useRef, useState, type ReactNode } from 'react';
import type { ApiError } from '../api';
import { isGroupedRunsNote } from '../diagnostics';
import { formatBusyError } from '../formatting';
import { useRewind } from '../hooks';
import { showFailure } from '../notifications';
import type { CloseDialog } from './modal';

/** An operation that a dialog offers. */
export interface IAction {
  /** The form fields below the list of actions. */
  fields?: ReactNode;
  /** The preview of its effect. */
  body?: ReactNode;
  /** What submitting does, in a sentence, and any warnings. */
  status?: ReactNode;
  submitLabel: string;
  /** Returns why the form cannot be submitted yet, if there is a reason. */
  validate?: () => string | undefined;
  /**
   * Resolves to a function that reports the outcome once the dialog has closed, or to undefined if
   * the dialog must stay open for another step.
   */
  execute: (confirm: boolean) => Promise<(() => void) | void>;
  disabled?: boolean;
  loading?: boolean;
  error?: string;
}

/**
 * Return the `Modal` props that submit `action`. Success closes the dialog; errors show in it.
 * `initialBusyError` is the refusal of an attempt that was made before the dialog opened.
 */
export function useSubmit(action: IAction, close: CloseDialog, initialBusyError?: ApiError) {
  const { trans } = useRewind();
  const [pending, setPending] = useState(false);
  const [error, setError] = useState<string>();
  const [busyError, setBusyError] = useState(initialBusyError);
  const [wasInvalid, setWasInvalid] = useState(false);
  const isMountedRef = useRef(true);
  useEffect(() => () => void (isMountedRef.current = false), []);
  if (wasInvalid && action.loading) {
    // The user has changed the form.
    setWasInvalid(false);
    setError(undefined);
  }

  const onSubmit = async () => {
    const reason = action.validate?.();
    setError(reason);
    setWasInvalid(reason !== undefined);
    if (reason) {
      return;
    }
    setPending(true);
    try {
      const report = await action.execute(busyError !== undefined);
      if (report) {
        close(true);
        report();
      }
    } catch (cause) {
      const failure = cause as ApiError;
      const needsConfirmation = failure.name === 'BusyError' && !busyError;
      setBusyError(needsConfirmation ? failure : undefined);
      setError(needsConfirmation ? undefined : failure.message);
      if (!isMountedRef.current) {
        showFailure(needsConfirmation ? formatBusyError(failure, trans) : failure.message, trans);
      }
    }
    setPending(false);
  };
  const clearError = () => {
    setError(undefined);
    setBusyError(undefined);
  };
  const confirmLabel = isGroupedRunsNote(busyError?.diagnostic)
    ? trans.__('Undo them together')
    : trans.__('Interrupt and go on');
  const label = busyError ? confirmLabel : action.submitLabel;
  const disabled = Boolean(pending || action.disabled || action.loading || action.error);
  return {
    submit: { label, pending, disabled, onSubmit },
    loading: action.loading,
    status: action.status,
    error: action.error ?? error ?? (busyError && formatBusyError(busyError, trans)),
    close,
    clearError
  };
}
