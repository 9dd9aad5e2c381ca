import { Notification, showErrorMessage } from '@jupyterlab/apputils';
import type { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';
import type { Result } from './api';
import { CommandIds } from './commands';
import { formatSummary } from './formatting';
import { Modal, showModal } from './preview/modal';
import { CopyableText, IncompleteWarning, ResultDetails } from './preview/result-details';
import { hasDetails, isResumeCommand } from './preview/result-model';
import type { IRewind } from './tokens';
import type { UndoDirection } from './undo/model';

/** JupyterLab truncates a notification's text at this length. */
export const MAX_NOTIFICATION_LENGTH = 140;
/** How long a notification that needs no attention stays. */
export const AUTO_CLOSE_MS = 12_000;
const PROGRESS_DELAY_MS = 400;

let lastResultId = '';

/** Show an error notification that stays until it is dismissed. */
export function showFailure(text: string, trans: TranslationBundle): void {
  const callback = () => void showErrorMessage(trans.__('Rewind'), text);
  const isTruncated = text.length > MAX_NOTIFICATION_LENGTH;
  const actions = isTruncated ? [{ label: trans.__('Details'), callback }] : [];
  Notification.error(text, { actions, autoClose: false });
}

/** Return `task`, and show `text` in a notification if it does not settle quickly. */
export function showProgress<T>(text: string, task: Promise<T>): Promise<T> {
  let id = '';
  const timer = setTimeout(() => {
    id = Notification.emit(text, 'in-progress', { autoClose: false });
  }, PROGRESS_DELAY_MS);
  return task.finally(() => {
    clearTimeout(timer);
    Notification.manager.dismiss(id);
  });
}

/**
 * Show the summary of `result` in a notification, which stays if the result is incomplete.
 * `reversal` is the command that takes the operation back, if any does.
 */
export function showResult(rewind: IRewind, result: Result, reversal?: UndoDirection): void {
  const { commands, trans } = rewind;
  const { thread, tip, complete, stale_cells } = result;
  const summary = formatSummary(result, trans);
  const text = complete ? summary : trans.__('Done in part. %1', summary);
  const actions: Notification.IAction[] = [];
  if (reversal && result.done && tip !== null) {
    const label = reversal === 'undo' ? trans.__('Undo') : trans.__('Redo');
    const callback = () => void commands.execute(CommandIds[reversal], { thread, tip });
    actions.push({ label, callback });
  }
  const paths = [...new Set(stale_cells.map(({ path }) => path))];
  if (paths.length > 0 && commands.isEnabled(CommandIds.runStaleCells, { paths })) {
    const callback = () => void commands.execute(CommandIds.runStaleCells, { paths });
    actions.push({ label: trans.__('Run stale cells'), callback });
  }
  // A terminal agent has no input box for the prompt, and the user has to resume its session.
  const needsResume = result.diagnostics.some(isResumeCommand);
  const showDetails = () =>
    void showModal(rewind, close => (
      <Modal title={trans.__('What Rewind did')} subtitle={summary} close={close} size="small">
        <IncompleteWarning result={result} />
        <ResultDetails result={result} />
        {needsResume && result.prompt && (
          <div className="rw-Details">
            <h3>{trans.__('The prompt, to edit and send again')}</h3>
            <CopyableText text={result.prompt} />
          </div>
        )}
      </Modal>
    ));
  if (hasDetails(result) || text.length > MAX_NOTIFICATION_LENGTH) {
    actions.push({ label: trans.__('Details'), displayType: 'link', callback: showDetails });
  }
  if (needsResume) {
    showDetails();
  }
  // The server would now reject the Undo of the previous notification.
  Notification.manager.dismiss(lastResultId);
  lastResultId = complete
    ? Notification.success(text, { actions, autoClose: AUTO_CLOSE_MS })
    : Notification.warning(text, { actions, autoClose: false });
}
