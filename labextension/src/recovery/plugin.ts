import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { addPaletteItems, CommandIds, describeArguments } from '../commands';
import { showOperation } from '../preview/operation';
import { IRewind } from '../tokens';

/** Offers back the cells that an agent changed in a tab which was then reloaded unsaved. */
export const recoveryPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:recovery',
  description: "Brings back an agent's cells that a reload dropped before they were saved.",
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ICommandPalette],
  activate: (
    { commands },
    rewind: IRewind,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null
  ) => {
    const { api, trans } = rewind;
    commands.addCommand(CommandIds.recoverCells, {
      label: trans.__('Bring Back the Unsaved Cells of the Last Turns…'),
      describedBy: describeArguments({ notebook: 'string' }),
      isEnabled: args => Boolean(args.notebook ?? notebooks.currentWidget),
      execute: args => {
        const notebook =
          (args.notebook as string | undefined) ?? notebooks.currentWidget!.context.path;
        void showOperation(rewind, {
          request: fields => api.post('recover-cells', { notebook, ...fields }),
          title: trans.__('Bring the unsaved cells back'),
          subtitle: notebook,
          afterLabel: trans.__('As the agent left it'),
          submitLabel: trans.__('Bring them back')
        });
      }
    });
    addPaletteItems(rewind, palette, CommandIds.recoverCells);

    // A notebook that this page has already shown lost its edits because the user discarded them.
    const openedPaths = new Set<string>();
    const trackPanel = (panel: NotebookPanel) => {
      if (!openedPaths.has(panel.context.path)) {
        openedPaths.add(panel.context.path);
        void offerCells(rewind, panel);
      }
    };
    notebooks.forEach(trackPanel);
    notebooks.widgetAdded.connect((_, panel) => trackPanel(panel));
  }
};

async function offerCells({ api, commands, trans }: IRewind, { context }: NotebookPanel) {
  await context.ready;
  // The server holds a shared document, so a reload drops nothing.
  if (context.isDisposed || context.model.collaborative) {
    return;
  }
  const request = { notebook: context.path, dry_run: true, unless_saved: true };
  const count = (await api.post('recover-cells', request).catch(() => null))?.changes.length;
  if (!count || context.isDisposed) {
    return;
  }
  const text = trans._n(
    "%2 was not saved, and lost the agent's changes to %1 cell.",
    "%2 was not saved, and lost the agent's changes to %1 cells.",
    count,
    PathExt.basename(context.path)
  );
  const callback = () => void commands.execute(CommandIds.recoverCells, { notebook: context.path });
  const id = Notification.warning(text, {
    actions: [{ label: trans.__('Bring cells back'), callback }],
    autoClose: false
  });
  context.disposed.connect(() => Notification.manager.dismiss(id));
}
