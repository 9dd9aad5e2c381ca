import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { addPaletteItems, CommandIds, describeArguments, findTargetCell } from '../commands';
import { undoRunIcon } from '../icons';
import { showOperation } from '../preview/operation';
import { IRewind } from '../tokens';
import { hasActiveRun } from './cell-runs';
import { watchRestarts } from './resume-offer';

/** Adds the commands that undo a cell's run and resume a kernel, and the offer after a restart. */
export const runsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:runs',
  description: "Undoes the user's cell runs, and brings variables back after a restart.",
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ICommandPalette],
  activate: (
    app,
    rewind: IRewind,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null
  ) => {
    const { api, commands, runs, trans } = rewind;
    const findRun = (args: ReadonlyPartialJSONObject) => {
      if (args.number !== undefined) {
        return { notebook: args.notebook as string, number: args.number as number };
      }
      const target = findTargetCell(app, notebooks, args);
      if (args.last) {
        return target && { notebook: target.path };
      }
      return target?.cell.model.type === 'code'
        ? { notebook: target.path, cell: target.cell.model.id }
        : undefined;
    };
    commands.addCommand(CommandIds.undoRun, {
      label: ({ toolbar, last }) =>
        toolbar ? '' : last ? trans.__('Undo the Last Cell Run…') : trans.__('Undo This Run…'),
      caption: ({ last }) =>
        last ? trans.__('Undo the last cell run') : trans.__('Undo this run'),
      icon: ({ toolbar }) => (toolbar ? undoRunIcon : undefined),
      describedBy: describeArguments({
        isContextMenu: 'boolean',
        last: 'boolean',
        notebook: 'string',
        number: 'integer'
      }),
      isEnabled: args => Boolean(findRun(args)),
      // A shortcut ignores `isVisible`, so it also works before the run's capture has finished.
      isVisible: args => {
        const run = findRun(args);
        return Boolean(run && hasActiveRun(runs.state.value ?? [], run.notebook, run.cell));
      },
      execute: args => {
        const run = findRun(args);
        if (run) {
          void showOperation(rewind, {
            request: fields => api.post('undo-run', { ...run, ...fields }),
            title: args.last ? trans.__('Undo the last run') : trans.__('Undo this run'),
            subtitle: run.notebook,
            afterLabel: trans.__('After the undo'),
            submitLabel: trans.__('Undo the run')
          });
        }
      }
    });
    const refreshUndoRun = () => commands.notifyCommandChanged(CommandIds.undoRun);
    notebooks.activeCellChanged.connect(refreshUndoRun);
    runs.subscribe(refreshUndoRun);

    commands.addCommand(CommandIds.resume, {
      label: trans.__('Bring Back the Variables From Before the Restart…'),
      describedBy: describeArguments({ notebook: 'string' }),
      isEnabled: args => Boolean(args.notebook ?? notebooks.currentWidget),
      execute: args => {
        const notebook =
          (args.notebook as string | undefined) ?? notebooks.currentWidget?.context.path;
        void showOperation(rewind, {
          request: fields => api.post('resume', { notebook, ...fields }),
          title: trans.__('Bring the variables back'),
          subtitle: notebook,
          afterLabel: trans.__('After loading'),
          submitLabel: trans.__('Load them')
        });
      }
    });
    addPaletteItems(rewind, palette, CommandIds.undoRun, CommandIds.resume);
    palette?.addItem({
      command: CommandIds.undoRun,
      category: trans.__('Rewind'),
      args: { last: true }
    });

    // Several views of a notebook share its context.
    const contexts = new WeakSet<object>();
    const trackPanel = (panel: NotebookPanel) => {
      if (!contexts.has(panel.context)) {
        contexts.add(panel.context);
        watchRestarts(rewind, panel);
      }
    };
    notebooks.forEach(trackPanel);
    notebooks.widgetAdded.connect((_, panel) => trackPanel(panel));
  }
};
