import { ILabShell, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, MainAreaWidget } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { INotebookTracker } from '@jupyterlab/notebook';
import * as React from 'react';
import { addPaletteItems, CommandIds, describeArguments } from '../commands';
import { rewindIcon } from '../icons';
import { closeModals, createWidget, Modal, showModal } from '../preview/modal';
import { IRewind } from '../tokens';
import { TurnDialog } from './details';
import { TraceDialog } from './trace';
import { parseTurnLink } from './trace-model';
import { VersionView } from './version';

/** Adds the commands that show a turn, a file's old version and a trace. */
export const inspectionPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:inspection',
  description: 'Shows past turns, old versions of files, and traces of expressions.',
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ILabShell, ICommandPalette],
  activate: (
    _,
    rewind: IRewind,
    notebooks: INotebookTracker,
    shell: ILabShell | null,
    palette: ICommandPalette | null
  ) => {
    const { commands, trans } = rewind;
    commands.addCommand(CommandIds.show, {
      label: trans.__('Show Turn'),
      describedBy: describeArguments({ seq: 'integer' }),
      execute: ({ seq }) =>
        void showModal(rewind, close => <TurnDialog seq={seq as number} close={close} />)
    });
    commands.addCommand(CommandIds.openVersion, {
      label: trans.__('Open This Version'),
      describedBy: describeArguments({ path: 'string', seq: 'integer' }),
      execute: ({ path, seq }) => openVersion(rewind, shell, path as string, seq as number)
    });
    commands.addCommand(CommandIds.trace, {
      label: trans.__('Trace an Expression Through the Turns…'),
      describedBy: describeArguments({ thread: 'string' }),
      execute: args => {
        const scope = {
          notebook: notebooks.currentWidget?.context.path,
          thread: args.thread as string | undefined
        };
        void showModal(rewind, close => <TraceDialog {...scope} close={close} />);
      }
    });
    addPaletteItems(rewind, palette, CommandIds.trace);

    // `%rewind trace` links each turn in its table and plot.
    const onClick = (event: MouseEvent) => {
      const link =
        event.target instanceof Element ? event.target.closest('.jp-OutputArea a') : null;
      const seq = parseTurnLink(link?.getAttribute('href') ?? link?.getAttribute('xlink:href'));
      if (seq !== undefined) {
        event.preventDefault();
        void commands.execute(CommandIds.show, { seq });
      }
    };
    window.addEventListener('click', onClick, { capture: true });
  }
};

/** Open a version in a tab or, in Notebook 7, whose main area holds one widget, in a dialog. */
function openVersion(rewind: IRewind, shell: ILabShell | null, path: string, seq: number): void {
  const view = <VersionView path={path} seq={seq} />;
  const label = `${PathExt.basename(path)} @ ${seq}`;
  if (!shell) {
    void showModal(rewind, close => (
      <Modal title={label} close={close}>
        {view}
      </Modal>
    ));
    return;
  }
  closeModals();
  const id = `rewind-version-${seq}-${encodeURIComponent(path)}`;
  if (![...shell.widgets('main')].some(widget => widget.id === id)) {
    const widget = new MainAreaWidget({ content: createWidget(rewind, view) });
    widget.id = id;
    widget.toolbar.hide();
    Object.assign(widget.content.title, { label, caption: path, icon: rewindIcon });
    shell.add(widget, 'main');
  }
  shell.activateById(id);
}
