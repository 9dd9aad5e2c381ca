import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker } from '@jupyterlab/notebook';
import type { ApiError, MergeRequest } from '../api';
import { addPaletteItems, CommandIds, describeArguments } from '../commands';
import { getThreadTitle } from '../history';
import { showFailure, showProgress, showResult } from '../notifications';
import { showOperation } from '../preview/operation';
import { IRewind } from '../tokens';
import type { IUndoTarget, UndoDirection } from './model';

/** Adds the commands that walk through a thread's operations. */
export const undoPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:undo',
  description: 'Undo and Redo for restores, reverts and the other operations.',
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ICommandPalette],
  activate: (
    { commands },
    rewind: IRewind,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null
  ) => {
    const { undo } = rewind;
    for (const direction of ['undo', 'redo'] as const) {
      commands.addCommand(CommandIds[direction], {
        label: () => undo.getLabel(direction),
        describedBy: describeArguments({ thread: 'string', tip: 'integer' }),
        isEnabled: args => Boolean(args.tip ?? undo.getTarget(direction)),
        execute: args => {
          const target = args.tip
            ? { thread: args.thread as string, tip: args.tip as number }
            : undo.getTarget(direction);
          return target && undo.runExclusively(() => applyUndo(rewind, direction, target));
        }
      });
      undo.changed.connect(() => commands.notifyCommandChanged(CommandIds[direction]));
    }
    addPaletteItems(rewind, palette, CommandIds.undo, CommandIds.redo);
    const updateScope = () =>
      undo.updateScope({ notebook: notebooks.currentWidget?.context.path ?? null });
    notebooks.currentChanged.connect(updateScope);
    notebooks.widgetUpdated.connect(updateScope);
    updateScope();
  }
};

/** Undo or redo at once. A preview opens only if the user has to decide something. */
async function applyUndo(rewind: IRewind, direction: UndoDirection, target: IUndoTarget) {
  const { api, trans } = rewind;
  const request: MergeRequest = fields => api.post(direction, { ...target, ...fields });
  const [reversal, submitLabel, afterLabel, progressText] =
    direction === 'undo'
      ? (['redo', trans.__('Undo'), trans.__('After the undo'), trans.__('Undoing…')] as const)
      : (['undo', trans.__('Redo'), trans.__('After the redo'), trans.__('Redoing…')] as const);
  try {
    showResult(rewind, await showProgress(progressText, request({})), reversal);
  } catch (cause) {
    const error = cause as ApiError;
    if (!['ConflictError', 'BusyError'].includes(error.name)) {
      return showFailure(error.message, trans);
    }
    await showOperation(rewind, {
      ...{ request, reversal, submitLabel, afterLabel },
      title: submitLabel,
      subtitle: getThreadTitle(rewind.history.state.value, target.thread),
      allowsNoChanges: true,
      busyError: error.name === 'BusyError' ? error : undefined
    });
  }
}
