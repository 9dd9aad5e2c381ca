import { Compartment, StateEffect } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { MarkdownCell, type Cell } from '@jupyterlab/cells';
import type { CodeMirrorEditor } from '@jupyterlab/codemirror';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import {
  addPaletteItems,
  CELL_ARGUMENTS,
  CommandIds,
  describeArguments,
  findTargetCell
} from '../commands';
import { AUTO_CLOSE_MS, showFailure, showProgress } from '../notifications';
import { IRewind } from '../tokens';
import { createBlameGutter, setBlameLabels } from './blame-gutter';
import { buildBlameLabels } from './blame-model';

/** A blame request records a snapshot, so it waits for a pause in edits and history changes. */
const REFRESH_DEBOUNCE_MS = 750;

/** Adds the commands that show which turn last changed each line of a cell. */
export const blamePlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:blame',
  description: "Shows in a cell's gutter which prompt last changed each line.",
  autoStart: true,
  requires: [IRewind, INotebookTracker],
  optional: [ICommandPalette],
  activate: (
    app,
    rewind: IRewind,
    notebooks: INotebookTracker,
    palette: ICommandPalette | null
  ) => {
    const { commands, socket, trans } = rewind;
    const blames = new Map<Cell | undefined, CellBlame>();
    socket.on('changed', () => blames.forEach(blame => blame.scheduleRefresh()));

    commands.addCommand(CommandIds.toggleBlame, {
      label: trans.__('Show Blame'),
      caption: trans.__('Show which prompt last changed each line of the cell'),
      describedBy: CELL_ARGUMENTS,
      isEnabled: args => Boolean(findTargetCell(app, notebooks, args)),
      isToggled: args => blames.has(findTargetCell(app, notebooks, args)?.cell),
      execute: async args => {
        const { panel, cell } = findTargetCell(app, notebooks, args) ?? {};
        if (!panel || !cell) {
          return;
        }
        await cell.ready;
        const hideBlame = () => {
          blames.get(cell)?.dispose();
          blames.delete(cell);
        };
        if (blames.has(cell)) {
          return hideBlame();
        }
        const blame = new CellBlame(rewind, panel, cell);
        blames.set(cell, blame);
        cell.disposed.connect(hideBlame);
        await showProgress(trans.__('Reading the history…'), blame.refresh()).catch(
          ({ message }: Error) => {
            hideBlame();
            showFailure(message, trans);
          }
        );
      }
    });
    // CodeMirror hides gutters from the keyboard and from screen readers.
    commands.addCommand(CommandIds.showLineTurn, {
      label: trans.__('Show the Turn That Wrote This Line'),
      describedBy: describeArguments(),
      isEnabled: () => Boolean(notebooks.activeCell?.editor),
      execute: () =>
        showLineTurn(rewind, notebooks.currentWidget!, notebooks.activeCell!).catch(
          ({ message }: Error) => showFailure(message, trans)
        )
    });
    addPaletteItems(rewind, palette, CommandIds.toggleBlame, CommandIds.showLineTurn);
  }
};

/** The blame gutter of one cell. */
class CellBlame {
  constructor(
    private readonly _rewind: IRewind,
    private readonly _panel: NotebookPanel,
    private readonly _cell: Cell
  ) {
    if (_cell instanceof MarkdownCell) {
      _cell.rendered = false;
    }
    this._view = (_cell.editor as CodeMirrorEditor).editor;
    const extensions = [
      createBlameGutter(seq => void _rewind.commands.execute(CommandIds.show, { seq })),
      EditorView.updateListener.of(({ docChanged }) => docChanged && this.scheduleRefresh())
    ];
    this._view.dispatch({ effects: StateEffect.appendConfig.of(this._compartment.of(extensions)) });
  }

  async refresh(): Promise<void> {
    const labels = await fetchLabels(this._rewind, this._panel, this._cell);
    if (labels && !this._isDisposed) {
      this._view.dispatch({ effects: setBlameLabels.of(labels) });
    }
  }

  scheduleRefresh(): void {
    clearTimeout(this._timer);
    // After a failure, the lines that were not edited keep their labels.
    this._timer = window.setTimeout(
      () => void this.refresh().catch(console.warn),
      REFRESH_DEBOUNCE_MS
    );
  }

  dispose(): void {
    this._isDisposed = true;
    clearTimeout(this._timer);
    this._view.dispatch({ effects: this._compartment.reconfigure([]) });
  }

  private readonly _compartment = new Compartment();
  private readonly _view: EditorView;
  private _isDisposed = false;
  private _timer?: number;
}

/** Resolves to undefined if the cell was edited or removed meanwhile. */
async function fetchLabels(
  { api, history, trans }: IRewind,
  { context }: NotebookPanel,
  cell: Cell
) {
  const lines = await api.post('blame', { path: context.path, cell: cell.model.id });
  await history.waitUntilCurrent();
  return cell.isDisposed
    ? undefined
    : buildBlameLabels(lines, cell.model.sharedModel.getSource(), trans, history.state.value);
}

async function showLineTurn(rewind: IRewind, panel: NotebookPanel, cell: Cell): Promise<void> {
  const { commands, trans } = rewind;
  const { line } = cell.editor!.getCursorPosition();
  const seq = (await fetchLabels(rewind, panel, cell))?.[line]?.seq;
  if (seq) {
    await commands.execute(CommandIds.show, { seq });
  } else {
    Notification.info(trans.__('No recorded turn wrote line %1.', line + 1), {
      autoClose: AUTO_CLOSE_MS
    });
  }
}
