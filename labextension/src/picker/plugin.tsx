import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ILayoutRestorer } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker } from '@jupyterlab/notebook';
import * as React from 'react';
import {
  addPaletteItems,
  CELL_ARGUMENTS,
  CommandIds,
  describeArguments,
  findTargetCell
} from '../commands';
import { onDoubleEscape } from '../double-escape';
import { rewindIcon } from '../icons';
import { CellHistoryDialog } from '../preview/cell-history';
import { showModal } from '../preview/modal';
import { IRewind } from '../tokens';
import { RewindPanel } from './panel';
import { addTurnCommands } from './turn-actions';

/** The minimum widths of both sidebars and the main area add up to this. */
const ONE_SIDEBAR_QUERY = '(max-width: 760px)';

/** Adds the sidebar panel, and the commands that open it, a cell's history and a turn's revert. */
export const pickerPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:picker',
  description: 'The Rewind panel and its commands.',
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate: (
    app,
    rewind: IRewind,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null
  ) => {
    const panel = new RewindPanel(rewind);
    app.shell.add(panel, 'right', { rank: 50, type: 'Rewind' });
    restorer?.add(panel, panel.id);
    addOpenCommand(app, rewind, notebooks, panel);
    fitPanelInWindow(app, panel);
    addCellHistoryCommand(app, rewind, notebooks);
    addTurnCommands(rewind);
    addPaletteItems(rewind, palette, CommandIds.open, CommandIds.cellHistory);
    rewind.socket.on(
      'picker',
      ({ thread }) => document.hasFocus() && app.commands.execute(CommandIds.open, { thread })
    );
    onDoubleEscape(rewind, '.jp-Notebook', () => void app.commands.execute(CommandIds.open));
  }
};

function addOpenCommand(
  app: JupyterFrontEnd,
  { api, trans }: IRewind,
  notebooks: INotebookTracker,
  panel: RewindPanel
): void {
  // The shells of both JupyterLab and Notebook 7 have these methods.
  const shell = app.shell as unknown as { expandRight(id: string): void; collapseRight(): void };
  let previousState: { activeElement: Element | null; wasHidden: boolean } | undefined;
  app.commands.addCommand(CommandIds.open, {
    label: args => (args.toolbar ? '' : trans.__('Rewind…')),
    caption: trans.__('Rewind to before a prompt'),
    icon: args => (args.isPalette ? undefined : rewindIcon),
    describedBy: describeArguments({ thread: 'string' }),
    execute: async args => {
      if (!panel.node.contains(document.activeElement)) {
        previousState = { activeElement: document.activeElement, wasHidden: !panel.isVisible };
      }
      if (!panel.isVisible) {
        shell.expandRight(panel.id);
        app.shell.activateById(panel.id);
      }
      const notebook = notebooks.currentWidget?.context.path;
      await panel.reset(
        (args.thread as string | undefined) ??
          (notebook ? api.post('thread', { notebook }).catch(() => null) : null)
      );
    }
  });
  panel.dismissed.connect(() => {
    const { activeElement, wasHidden } = previousState ?? {};
    if (wasHidden) {
      shell.collapseRight();
    }
    if (activeElement instanceof HTMLElement && activeElement.isConnected) {
      activeElement.focus({ preventScroll: true });
    } else {
      app.shell.currentWidget?.activate();
    }
    previousState = undefined;
  });
}

/** Collapse the left sidebar where the shell would push part of `panel` out of the window. */
function fitPanelInWindow(app: JupyterFrontEnd, panel: RewindPanel): void {
  const narrowWindow = matchMedia(ONE_SIDEBAR_QUERY);
  const collapseOtherSidebar = () => {
    const isOnTheRight = [...app.shell.widgets('right')].includes(panel);
    if (narrowWindow.matches && panel.isVisible && isOnTheRight) {
      (app.shell as unknown as { collapseLeft(): void }).collapseLeft();
    }
  };
  narrowWindow.addEventListener('change', collapseOtherSidebar);
  panel.shown.connect(() => queueMicrotask(collapseOtherSidebar));
}

function addCellHistoryCommand(
  app: JupyterFrontEnd,
  rewind: IRewind,
  notebooks: INotebookTracker
): void {
  app.commands.addCommand(CommandIds.cellHistory, {
    label: rewind.trans.__('Cell History…'),
    describedBy: CELL_ARGUMENTS,
    isEnabled: args => Boolean(findTargetCell(app, notebooks, args)),
    execute: args => {
      const target = findTargetCell(app, notebooks, args);
      if (target) {
        const props = { path: target.path, cell: target.cell.model.toJSON() };
        void showModal(rewind, close => <CellHistoryDialog {...props} close={close} />);
      }
    }
  });
}
