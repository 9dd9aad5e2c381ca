import { Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import * as React from 'react';
import type { ApiError, ResponseBody } from '../api';
import { CommandIds } from '../commands';
import { Checkbox, TextField } from '../controls';
import { hasCode } from '../diagnostics';
import { formatSummary } from '../formatting';
import { getThreadTitle } from '../history';
import { useDraft, useHistory, useRewind } from '../hooks';
import { AUTO_CLOSE_MS, MAX_NOTIFICATION_LENGTH } from '../notifications';
import { useSubmit } from '../preview/action';
import { Modal, showModal, type CloseDialog } from '../preview/modal';
import { NoteSection } from '../preview/result-details';
import type { IRewind } from '../tokens';

/** A dialog that writes `thread` to a bundle in the workspace. */
export function ExportDialog(props: {
  thread: string;
  download: (path: string) => unknown;
  close: CloseDialog;
}) {
  const rewind = useRewind();
  const { api, trans } = rewind;
  const { thread } = props;
  const title = getThreadTitle(useHistory(), thread);
  const words = PathExt.basename(title, '.chat').match(/[\p{L}\p{N}._-]+/gu) ?? ['thread'];
  const [path = `${words.join('-')}.rewind`, setPath] = useDraft(`export\n${thread}`);
  const [variables, setVariables] = React.useState(true);
  const [existingPath, setExistingPath] = React.useState<string>();
  const [hasCredentials, setHasCredentials] = React.useState(false);
  const [allowsCredentials, setAllowsCredentials] = React.useState(false);
  const overwrite = path === existingPath;
  const execute = async () => {
    try {
      const result = await api.post('export', {
        path,
        thread,
        variables,
        overwrite,
        allow_credentials: allowsCredentials
      });
      const action = { label: trans.__('Download'), callback: () => props.download(path) };
      return () => showBundleResult(rewind, result, [action]);
    } catch (error) {
      const { diagnostic } = error as ApiError;
      if (hasCode(diagnostic, 'bundles.credentials_found')) {
        setHasCredentials(true);
      }
      if (!hasCode(diagnostic, 'bundles.file_exists')) {
        throw error;
      }
      setExistingPath(path);
    }
  };
  const status = overwrite && <p className="rw-Warning">{trans.__('%1 already exists.', path)}</p>;
  const submitLabel = overwrite ? trans.__('Replace it') : trans.__('Export');
  return (
    <Modal
      {...useSubmit({ execute, submitLabel, status, disabled: !path.trim() }, props.close)}
      title={trans.__('Export %1', title)}
      initialFocus="text"
      size="small"
    >
      <p className="rw-lead">
        {trans.__(
          "The bundle holds the thread's prompts, replies, cells, outputs and files at each checkpoint."
        )}
      </p>
      <TextField label={trans.__('Path in the workspace')} value={path} onChange={setPath} />
      <Checkbox
        label={trans.__('Include the variables')}
        checked={variables}
        onChange={() => setVariables(!variables)}
      />
      {hasCredentials && (
        <Checkbox
          label={trans.__('Export anyway: what was found is no secret')}
          checked={allowsCredentials}
          onChange={() => setAllowsCredentials(!allowsCredentials)}
        />
      )}
    </Modal>
  );
}

/** A dialog that adds the thread of the bundle `path` to the history. */
export function ImportDialog({ path, close }: { path: string; close: CloseDialog }): JSX.Element {
  const rewind = useRewind();
  const { api, commands, trans } = rewind;
  const [trust, setTrust] = React.useState(false);
  const execute = async () => {
    const result = await api.post('import', { path, trust });
    return () => {
      showBundleResult(rewind, result, []);
      void commands.execute(CommandIds.open, { thread: result.thread });
    };
  };
  return (
    <Modal
      {...useSubmit({ execute, submitLabel: trans.__('Import') }, close)}
      title={trans.__('Import %1', path)}
      initialFocus="submit"
      size="small"
    >
      <p className="rw-lead">{trans.__('Its thread is added to the history. No file changes.')}</p>
      <Checkbox
        label={trans.__('Trust this bundle')}
        checked={trust}
        onChange={() => setTrust(!trust)}
      />
      <p className="rw-muted">
        {trans.__(
          'Only a trusted bundle keeps its variables and the scripts in its outputs. Both can run any code as you.'
        )}
      </p>
    </Modal>
  );
}

function showBundleResult(
  rewind: IRewind,
  result: ResponseBody<'export'>,
  actions: Notification.IAction[]
): void {
  const { trans } = rewind;
  const summary = formatSummary(result, trans);
  const callback = () =>
    void showModal(rewind, close => (
      <Modal title={trans.__('What Rewind did')} subtitle={summary} close={close} size="small">
        <NoteSection {...result} />
      </Modal>
    ));
  const hasDetails = result.notes.length > 0 || summary.length > MAX_NOTIFICATION_LENGTH;
  const details = hasDetails
    ? [{ label: trans.__('Details'), displayType: 'link' as const, callback }]
    : [];
  Notification.success(summary, { actions: [...actions, ...details], autoClose: AUTO_CLOSE_MS });
}
