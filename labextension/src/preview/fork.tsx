import * as React from 'react';
import type { Checkpoint, Resolution } from '../api';
import { RadioGroup, TextField } from '../controls';
import { formatUnitName } from '../formatting';
import { useAsync, useDraft, useRewind } from '../hooks';
import { showResult } from '../notifications';
import { getDraftKey } from '../text-drafts';
import type { IAction } from './action';
import { ChangeList } from './changes';
import { ConflictResolver } from './conflicts';
import type { PlanState } from './plan';
import { IncompleteWarning, ReasonSection } from './result-details';

type FileMode = 'shared' | 'restored' | 'copy';

/** Return the action that forks a thread. `plan` is the dry run of restoring its files. */
export function useForkAction(
  checkpoint: Checkpoint,
  plan: PlanState,
  defaultDirectory: string
): IAction {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const { seq, failed } = checkpoint;
  const [fileMode, setFileMode] = React.useState<FileMode>('shared');
  const [directory = defaultDirectory, setDirectory] = useDraft(getDraftKey(checkpoint, 'folder'));
  const [resolution, setResolution] = React.useState<Resolution>('keep-mine');
  const code = fileMode === 'restored';
  const folder = fileMode === 'copy' ? directory.trim() : null;
  const initial = plan.value?.initial;
  const conflicts = initial?.conflicts ?? [];
  const needsResolution = code && conflicts.length > 0;
  const resolvedPlan = useAsync(
    React.useCallback(async () => {
      const fields = { conflicts: resolution, conversation: false, dry_run: true, detail: true };
      return needsResolution ? api.post('restore', { seq, ...fields }) : undefined;
    }, [api, seq, needsResolution, resolution]),
    initial
  );
  const shownPlan = needsResolution ? resolvedPlan.value : initial;
  const execute = async (confirm: boolean) => {
    const request = { seq, code, folder, confirm, conflicts: resolution };
    const result = await plan.apply(({ token }) => api.post('fork', { ...request, token }));
    return () => {
      if (folder) {
        setDirectory(undefined);
      }
      showResult(rewind, result);
    };
  };
  const detail = trans.__('Both threads will share them.');
  const options = [
    { value: 'shared', label: trans.__('On the same files, as they are now'), detail },
    { value: 'restored', label: trans.__('On the same files, rewound to here'), detail },
    {
      value: 'copy',
      label: trans.__('On its own copy of the files'),
      detail: trans.__("The copy starts with this checkpoint's files and variables.")
    }
  ] as const;
  return {
    execute,
    loading: code && (plan.loading || resolvedPlan.loading),
    disabled: folder === '',
    error: resolvedPlan.error,
    submitLabel: trans.__('Fork'),
    status: code && shownPlan && <IncompleteWarning result={shownPlan} />,
    body: (
      <>
        <p className="rw-lead">
          {trans.__(
            'A new thread starts from here. The conversation in %1 stays as it is.',
            checkpoint.thread_title
          )}
        </p>
        <RadioGroup<FileMode>
          label={trans.__('Files of the fork')}
          value={fileMode}
          onChange={setFileMode}
          options={options.slice(0, failed ? 1 : undefined)}
        />
        {needsResolution && (
          <ConflictResolver
            label={trans.__('Conflicts')}
            reason={conflicts.map(formatUnitName).join(', ')}
            value={resolution}
            onChange={setResolution}
          />
        )}
        {/* A restore into merged turns is rejected, but a fork from them is allowed. */}
        {code && plan.error && (
          <p className="rw-lead">{trans.__('The changes have no preview: %1', plan.error)}</p>
        )}
        {code && !plan.error && shownPlan && (
          <>
            {shownPlan.changes.length === 0 && (
              <p className="rw-lead">{trans.__('No cell, file or variable changes.')}</p>
            )}
            <ChangeList
              changes={shownPlan.changes}
              sides={[trans.__('Now'), trans.__('After the fork')]}
            />
            <ReasonSection title={trans.__('Not restored')} items={shownPlan.skipped} />
          </>
        )}
        {fileMode === 'copy' && (
          <TextField label={trans.__('New folder')} value={directory} onChange={setDirectory} />
        )}
      </>
    )
  };
}
