import type { YNotebook } from '@jupyter/ydoc';
import { CodeCellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { PromiseDelegate } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import * as Y from 'yjs';
import type { ISavedFile, TabSocket } from '../socket';
import { computeChecksum } from './checksum';
import type { EditEventRecorder } from './edit-events';
import { type ILocalEdit, LocalEditGuard } from './local-edits';

const REPORT_DELAY_MS = 250;
/** A save that the user cancels at a dialog emits no final state. */
const SAVE_TIMEOUT_MS = 1000;

/** Keeps the server's replica of one open notebook current, and applies restores to it. */
export class NotebookMirror {
  readonly localEdits: LocalEditGuard;
  /** Whether the notebook was open when the tab lost its connection to the server. */
  hasLostConnection = false;

  constructor(
    private readonly _context: DocumentRegistry.IContext<INotebookModel>,
    readonly recorder: EditEventRecorder,
    private readonly _socket: TabSocket
  ) {
    const notebook = _context.model.sharedModel as YNotebook;
    this._doc = notebook.ydoc;
    this.localEdits = new LocalEditGuard(notebook);
    _context.model.contentChanged.connect(() => this._revision++);
    this._doc.on('afterTransaction', this._onTransaction);
    recorder.recorded.connect(() => this._scheduleReport());
    // Not debounced, so that the server reads the saved file before anything else overwrites it.
    _context.fileChanged.connect(() => queueMicrotask(() => this._sendReport()));
    _context.pathChanged.connect(() => this._scheduleReport());
    _context.saveState.connect((_, state) => this._onSaveState(state));
    _socket.connectionChanged.connect(this.resynchronize, this);
    _socket.connectionChanged.connect((_, isOpen) => (this.hasLostConnection ||= !isOpen), this);
    notebook.ystate.observe(({ keysChanged, transaction }) => {
      if (keysChanged.has('dirty') && !transaction.local && !notebook.ystate.get('dirty')) {
        this._savedClock = Y.getState(this._doc.store, this.clientId);
      }
    });
    this.resynchronize();
  }

  get clientId(): number {
    return this._doc.clientID;
  }

  /** Return this tab's edits to a shared notebook since its room last saved it. */
  listUnsavedEdits(): [string, ILocalEdit][] {
    return this.localEdits.listEditsAfter(this._savedClock);
  }

  /** Report all changes, after a pending save, whose file would look like an external write. */
  async flushReport(): Promise<void> {
    await this._pendingSave?.promise;
    if (this._reportTimer !== undefined) {
      this._sendReport();
    }
  }

  /** Send the whole document, from which the server builds a new replica. */
  resynchronize(): void {
    this._replicaState = undefined;
    this._sendReport();
  }

  /** Apply a patch from the server, and accept `file` as the notebook's saved state. */
  applyPatch(update: Uint8Array, file: ISavedFile, distrusted: string[]): void {
    const sources = new Map(
      [...this._context.model.cells].map(cell => [cell, cell.sharedModel.source])
    );
    for (const cell of sources.keys()) {
      if (cell instanceof CodeCellModel && distrusted.includes(cell.id)) {
        // Changing `trusted` would write the cell's remaining outputs to the document again.
        cell.outputs.clear();
        cell.trusted = false;
      }
    }
    Y.applyUpdate(this._doc, update);
    sources.forEach((source, cell) => {
      // Its outputs were restored with its source, so it is not "edited since it last ran".
      if (cell instanceof CodeCellModel && !cell.isDisposed && cell.sharedModel.source !== source) {
        cell.isDirty = false;
      }
    });
    // The replica has what it sent. It lacks the local changes that applying the patch caused.
    Y.parseUpdateMeta(update).to.forEach((clock, client) => this._replicaState?.set(client, clock));
    // JupyterLab has no public way to accept a file without loading it and rebuilding every cell.
    const context = this._context as unknown as {
      _updateContentsModel(model: Partial<Contents.IModel>): void;
    };
    context._updateContentsModel({ ...this._context.contentsModel, ...file });
    this._context.model.dirty = true;
    this._scheduleReport();
  }

  /** The file matches the report with this `revision`. Clear the dirty flag if that is current. */
  markSaved(revision: number): void {
    if (revision === this._revision) {
      this._context.model.dirty = false;
    }
  }

  dispose(): void {
    clearTimeout(this._reportTimer);
    this._reportTimer = undefined;
    this._doc.off('afterTransaction', this._onTransaction);
    this._pendingSave?.resolve();
    this.recorder.dispose();
    this._socket.send({ type: 'closed', client: this.clientId });
    Signal.clearData(this);
  }

  private readonly _onTransaction = ({ local, changed, deleteSet }: Y.Transaction): void => {
    this._hasUnreportedDeletion ||= local && deleteSet.clients.size > 0;
    if (changed.size > 0) {
      this._scheduleReport();
    }
  };

  private _onSaveState(state: DocumentRegistry.SaveState): void {
    this._pendingSave?.resolve();
    this._pendingSave = undefined;
    this._scheduleReport();
    if (state === 'started' && !this._context.model.collaborative) {
      const pendingSave = (this._pendingSave = new PromiseDelegate<void>());
      setTimeout(() => pendingSave.resolve(), SAVE_TIMEOUT_MS);
    }
  }

  private _scheduleReport(): void {
    if (!this._context.isDisposed) {
      this._reportTimer ??= window.setTimeout(() => this._sendReport(), REPORT_DELAY_MS);
    }
  }

  private _sendReport(): void {
    const { path, model, contentsModel, isDisposed } = this._context;
    if (!isDisposed && model.collaborative && this._hasUnreportedDeletion) {
      // A deletion advances no clock, so the server could not detect that its room has received it.
      this._doc.getMap('rewind').set('barrier', true);
    }
    this._hasUnreportedDeletion = false;
    clearTimeout(this._reportTimer);
    this._reportTimer = undefined;
    if (isDisposed || !this._socket.connected) {
      return;
    }
    const state = Y.decodeStateVector(Y.encodeStateVector(this._doc));
    const replicaState = this._replicaState && Y.encodeStateVector(this._replicaState);
    this._socket.send(
      {
        type: 'notebook',
        client: this.clientId,
        revision: this._revision,
        state: [...state],
        checksum: model.collaborative ? null : computeChecksum(this._doc),
        first: !replicaState,
        path,
        shared: model.collaborative,
        dirty: model.dirty,
        hash: contentsModel?.hash,
        touches: this.recorder.takeEvents()
      },
      model.collaborative ? undefined : Y.encodeStateAsUpdate(this._doc, replicaState)
    );
    this._replicaState = state;
  }

  private readonly _doc: Y.Doc;
  private _hasUnreportedDeletion = false;
  private _pendingSave?: PromiseDelegate<void>;
  /** The state vector of what the server's replica has been sent, or has sent. */
  private _replicaState?: Map<number, number>;
  /** Counts changes to the notebook's content. */
  private _revision = 0;
  private _reportTimer?: number;
  /** This tab's Yjs clock when the room last saved the notebook. */
  private _savedClock = 0;
}
