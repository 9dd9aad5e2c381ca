import * as React from 'react';
import type { Checkpoint } from '../api';
import { formatOrigin, formatTitle } from '../formatting';
import { useAsync, useDebouncedValue, useRewind } from '../hooks';

/** A held arrow key passes many rows. */
const SELECTION_DEBOUNCE_MS = 100;

/** Fetch what the list of checkpoints leaves out about `seq`. */
export function useCheckpointDetails(seq: number) {
  const { api } = useRewind();
  return useAsync(React.useCallback(() => api.post('checkpoint', { seq }), [api, seq]));
}

/** The time, agent and notebook of the selected checkpoint, and its whole prompt. */
export function SelectedPrompt({ checkpoint }: { checkpoint: Checkpoint }): JSX.Element {
  const { trans } = useRewind();
  const seq = useDebouncedValue(checkpoint.seq, SELECTION_DEBOUNCE_MS);
  const { value, loading } = useCheckpointDetails(seq);
  const prompt = seq === checkpoint.seq && !loading && value?.prompt;
  return (
    <>
      <div className="rw-muted">{formatOrigin(checkpoint)}</div>
      {prompt || checkpoint.title || formatTitle(checkpoint, trans)}
    </>
  );
}
