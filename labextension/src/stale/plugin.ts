import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, ISessionContextDialogs } from '@jupyterlab/apputils';
import { INotebookTracker, NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { ITranslator } from '@jupyterlab/translation';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { addPaletteItems, CommandIds, describeArguments } from '../commands';
import { showFailure } from '../notifications';
import { IRewind } from '../tokens';
import { StaleCellBanner } from './banner';
import { StaleCellMarker } from './marker';

/** Marks stale cells, and adds the command and the banner that run them. */
export const stalePlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:stale',
  description: 'Marks the cells whose output an operation made stale, and runs them.',
  autoStart: true,
  requires: [IRewind, INotebookTracker, ISessionContextDialogs, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands },
    rewind: IRewind,
    notebooks: INotebookTracker,
    dialogs: ISessionContextDialogs,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const marker = new StaleCellMarker(rewind, notebooks);
    const busyPanels = new Set<NotebookPanel>();
    const findPanels = ({ paths }: ReadonlyPartialJSONObject) =>
      (
        (paths as string[] | undefined)?.map(path =>
          notebooks.find(({ context }) => context.path === path)
        ) ?? [notebooks.currentWidget]
      ).filter(panel => panel != null);

    commands.addCommand(CommandIds.runStaleCells, {
      label: rewind.trans.__('Run Stale Cells'),
      describedBy: describeArguments({ paths: 'array' }),
      // The caller that gives `paths` can know of stale cells before this tab has fetched them.
      isEnabled: args =>
        findPanels(args).some(panel => args.paths || marker.getStaleCells(panel).length > 0),
      execute: async args => {
        const panels = findPanels(args);
        await marker.refresh().catch(({ message }: Error) => showFailure(message, rewind.trans));
        await Promise.all(
          panels.map(async panel => {
            const cells = marker.getStaleCells(panel);
            if (cells.length > 0 && !busyPanels.has(panel)) {
              busyPanels.add(panel);
              await NotebookActions.runCells(
                panel.content,
                cells,
                panel.sessionContext,
                dialogs,
                translator
              ).finally(() => busyPanels.delete(panel));
            }
          })
        );
      }
    });
    addPaletteItems(rewind, palette, CommandIds.runStaleCells);
    rewind.socket.on(
      'run-stale',
      ({ path }) => void commands.execute(CommandIds.runStaleCells, { paths: [path] })
    );
    const addBanner = (panel: NotebookPanel) =>
      panel.contentHeader.addWidget(new StaleCellBanner(rewind, marker, panel));
    notebooks.forEach(addBanner);
    notebooks.widgetAdded.connect((_, panel) => addBanner(panel));
  }
};
