import type { Cell, ICodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, type INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import type { StaleCell } from '../api';
import { formatDiagnostic } from '../diagnostics';
import { LiveQuery } from '../live-query';
import type { IRewind } from '../tokens';
import { StaleCellModel } from './model';

/** Keeps the `data-rw-stale` attribute of each cell in an open notebook current. */
export class StaleCellMarker {
  /** Emits a notebook whose marks may have changed. */
  readonly changed = new Signal<this, NotebookPanel>(this);

  constructor(
    private readonly _rewind: IRewind,
    private readonly _notebooks: INotebookTracker
  ) {
    const { api, socket, trans } = _rewind;
    const query = new LiveQuery(() => api.post('stale-cells', {}), socket, trans);
    query.subscribe(() => this._setCells(query.state.value ?? []));
    _notebooks.forEach(panel => this._trackPanel(panel));
    _notebooks.widgetAdded.connect((_, panel) => this._trackPanel(panel));
    NotebookActions.executed.connect((_, { notebook, cell }) => {
      const panel = _notebooks.find(({ content }) => content === notebook);
      if (panel && this._model.hasCells(panel.context.path)) {
        this._model.markExecuted(panel.context.path, cell.model.id, notebook.widgets.indexOf(cell));
        _notebooks.forEach(panel => this._updateMarks(panel));
      }
    });
  }

  /** Return the stale cells of a notebook, in order. */
  getStaleCells(panel: NotebookPanel): Cell[] {
    return [...this._findStaleCells(panel).keys()].map(index => panel.content.widgets[index]);
  }

  /** Fetch the stale cells now. */
  async refresh(): Promise<void> {
    this._setCells(await this._rewind.api.post('stale-cells', {}));
  }

  private _setCells(cells: StaleCell[]): void {
    this._model.setCells(cells);
    this._notebooks.forEach(panel => this._updateMarks(panel));
  }

  private _trackPanel(panel: NotebookPanel): void {
    let isScheduled = false;
    // Deferred until the notebook has created the widgets of new cells.
    const scheduleUpdate = () => {
      if (!isScheduled && this._model.hasCells(panel.context.path)) {
        isScheduled = true;
        queueMicrotask(() => {
          isScheduled = false;
          this._updateMarks(panel);
        });
      }
    };
    panel.context.model.contentChanged.connect(scheduleUpdate, panel);
    void panel.context.ready.then(scheduleUpdate);
  }

  private _findStaleCells({ context, content, isDisposed }: NotebookPanel): Map<number, StaleCell> {
    const hasCells = !isDisposed && this._model.hasCells(context.path);
    const models = hasCells ? content.widgets.map(({ model }) => model as ICodeCellModel) : [];
    return this._model.findStaleCells(context.path, models);
  }

  private _updateMarks(panel: NotebookPanel): void {
    const { trans } = this._rewind;
    const staleCells = this._findStaleCells(panel);
    panel.content.widgets.forEach(({ node }, index) => {
      const cell = staleCells.get(index);
      const text =
        cell && trans.__('Stale: %1', formatDiagnostic(cell.diagnostic, cell.reason, trans));
      if (text === undefined) {
        delete node.dataset.rwStale;
      } else if (node.dataset.rwStale !== text) {
        node.dataset.rwStale = text;
      }
    });
    this.changed.emit(panel);
  }

  private readonly _model = new StaleCellModel();
}
