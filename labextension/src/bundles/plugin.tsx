import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { FileDialog } from '@jupyterlab/filebrowser';
import { INotebookTracker } from '@jupyterlab/notebook';
import { ITranslator } from '@jupyterlab/translation';
import * as React from 'react';
import { addPaletteItems, CommandIds, describeArguments } from '../commands';
import { showFailure } from '../notifications';
import { showModal } from '../preview/modal';
import { IRewind } from '../tokens';
import { ExportDialog, ImportDialog } from './dialogs';

/** Adds the commands that export and import a thread. */
export const bundlesPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:bundles',
  description: 'Exports a thread to one file, and imports such a file.',
  autoStart: true,
  requires: [IRewind, INotebookTracker, IDocumentManager, ITranslator],
  optional: [ICommandPalette],
  activate: (
    { commands, serviceManager },
    rewind: IRewind,
    notebooks: INotebookTracker,
    manager: IDocumentManager,
    translator: ITranslator,
    palette: ICommandPalette | null
  ) => {
    const { api, trans } = rewind;
    const download = async (path: string) => {
      const href = await serviceManager.contents.getDownloadUrl(path);
      Object.assign(document.createElement('a'), { href, download: '' }).click();
    };
    commands.addCommand(CommandIds.exportThread, {
      label: trans.__('Export the Thread…'),
      describedBy: describeArguments({ thread: 'string' }),
      execute: async args => {
        const notebook = notebooks.currentWidget?.context.path;
        try {
          const thread =
            (args.thread as string | undefined) ?? (await api.post('thread', { notebook }));
          void showModal(rewind, close => <ExportDialog {...{ thread, download, close }} />);
        } catch (error) {
          showFailure((error as Error).message, trans);
        }
      }
    });
    const choosePath = async () => {
      const title = trans.__('Choose a bundle');
      const { value } = await FileDialog.getOpenFiles({ manager, translator, title });
      return value?.find(({ type }) => type !== 'directory')?.path;
    };
    commands.addCommand(CommandIds.importThread, {
      label: trans.__('Import a Thread…'),
      describedBy: describeArguments({ path: 'string' }),
      execute: async args => {
        const path = (args.path as string | undefined) ?? (await choosePath());
        if (path) {
          void showModal(rewind, close => <ImportDialog path={path} close={close} />);
        }
      }
    });
    addPaletteItems(rewind, palette, CommandIds.exportThread, CommandIds.importThread);
  }
};
