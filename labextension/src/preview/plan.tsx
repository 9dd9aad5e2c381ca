import * as React from 'react';
import type { MergeFields, MergeRequest, Result } from '../api';
import { formatDiagnostic, isOtherFileReason } from '../diagnostics';
import { formatSummary } from '../formatting';
import { useAsync, useDebouncedValue, useRewind } from '../hooks';
import { ChangeList } from './changes';
import { isAllUnticked, PlanLoader } from './plan-model';
import { IncompleteWarning, ResultDetails } from './result-details';
import { filterNotes } from './result-model';
import { EMPTY_SELECTION, getHunkDraftKey } from './selection';

/** A dry run records a snapshot, so one is not sent for each keystroke. */
const SELECTION_DEBOUNCE_MS = 200;

export type PlanState = ReturnType<typeof usePlan>;

/** Fetch the dry run of `request`, and again whenever the user's choices change. */
export function usePlan(request: MergeRequest) {
  const { drafts, trans } = useRewind();
  const [selection, setSelection] = React.useState(EMPTY_SELECTION);
  const [revision, refresh] = React.useReducer((count: number) => count + 1, 0);
  const { loader } = React.useMemo(
    () => ({ loader: new PlanLoader(request), revision }),
    [request, revision]
  );
  const debouncedSelection = useDebouncedValue(selection, SELECTION_DEBOUNCE_MS);
  const { value, error, loading } = useAsync(
    React.useCallback(() => loader.loadPlan(debouncedSelection), [loader, debouncedSelection])
  );
  const viewId = React.useId();

  /** Return an error, and focus the first conflict, if any still needs a choice. */
  const validate = () => {
    // With a new token, `apply` is refused and the choices are reset, so none is asked for now.
    if (value?.current.conflicts.length && value.current.token === value.initial.token) {
      document
        .getElementById(viewId)
        ?.querySelector<HTMLElement>('[data-unresolved=true] input')
        ?.focus();
      return trans.__('Choose what to do about each conflict.');
    }
  };
  /** Call `send` with the choices. If the plan is stale, refresh it and reject. */
  const apply = async (send: (fields: MergeFields) => Promise<Result>) => {
    try {
      const result = await send({ ...selection, token: value?.initial.token });
      for (const change of value?.changes ?? []) {
        change.hunks.forEach(hunk => drafts.setText(getHunkDraftKey(change, hunk)));
      }
      return result;
    } catch (error) {
      if (!['StalePlanError', 'ConflictError'].includes((error as Error).name)) {
        throw error;
      }
      // The resolutions applied to the content of the previous preview.
      setSelection({ ...EMPTY_SELECTION, exclude: selection.exclude });
      refresh();
      throw new Error(
        trans.__('Something changed, so nothing was restored. This is the new preview.')
      );
    }
  };
  return {
    ...{ value, selection, setSelection, viewId, validate, apply },
    error: error ?? value?.error,
    loading: loading || selection !== debouncedSelection,
    hasChange: Boolean(value?.current.changes.length),
    changesConversation: Boolean(value?.current.changes_conversation),
    isAllUnticked: value !== undefined && isAllUnticked(value, selection)
  };
}

/** The headline and warnings of a plan, for the present choices. */
export function PlanStatus({ plan }: { plan: PlanState }): JSX.Element | null {
  const { trans } = useRewind();
  if (!plan.value || plan.error) {
    return null;
  }
  const { current } = plan.value;
  const { diagnostics, notes } = filterNotes(current, 'warnings');
  return (
    <>
      <IncompleteWarning result={current} />
      {diagnostics.map((diagnostic, index) => (
        <p key={index} className="rw-Warning">
          {formatDiagnostic(diagnostic, notes[index], trans)}
        </p>
      ))}
      {formatSummary(current, trans)}
    </>
  );
}

/** The changes and details of a plan. `seq` is the checkpoint that it restores from. */
export function PlanView(props: { plan: PlanState; afterLabel: string; seq?: number }) {
  const { trans } = useRewind();
  const { value, viewId, selection, setSelection } = props.plan;
  if (!value) {
    return null;
  }
  const { current } = value;
  // `OtherFiles` lists these.
  const skipped = current.skipped.filter(({ diagnostic }) => !isOtherFileReason(diagnostic));
  return (
    <div id={viewId}>
      <ChangeList
        changes={value.changes}
        sides={[trans.__('Now'), props.afterLabel]}
        seqs={[null, props.seq ?? null]}
        selection={selection}
        onSelect={setSelection}
      />
      <ResultDetails result={{ ...current, ...filterNotes(current, 'others'), skipped }} />
    </div>
  );
}
