import type { YNotebook } from '@jupyter/ydoc';
import { Signal } from '@lumino/signaling';
import type * as Y from 'yjs';
import type { AuthorDetector } from './author-detector';
import { RESTORE_MARK, type YCell, type YEvent } from './local-edits';
import type { UserExecutionTracker } from './user-executions';

type CellPart = 'source' | 'outputs' | 'metadata' | 'position';

/** An edit of one part of a cell, as server/documents/messages.py decodes it. */
export interface IEditEvent {
  /** The cell's ID, or '' for the notebook's metadata. */
  cell: string;
  part: CellPart;
  by_user: boolean;
  /** The source after an edit by the user. */
  text?: string;
  /** The Yjs clients that wrote a remote edit. */
  remote?: number[];
}

/** The effect of a transaction on a cell. A `result` is an execution's count or timing. */
interface ICellChange {
  cellId: string;
  kind: CellPart | 'result' | 'cleared' | 'started' | 'finished' | 'removed';
  ycell?: YCell;
  remote?: number[];
}

/** Records which parts of one notebook change, and whether the user changed them. */
export class EditEventRecorder {
  /** Emitted after each batch of changes has been attributed. */
  readonly recorded = new Signal<this, void>(this);

  constructor(
    notebook: YNotebook,
    private readonly _author: AuthorDetector,
    private readonly _userExecutions: UserExecutionTracker
  ) {
    this._ycells = notebook.ydoc.getArray<YCell>('cells');
    this._cellsById = this._indexCells();
    this._ycells.observeDeep((events, transaction) => {
      const remote = getRemoteClients(transaction);
      for (const change of events.flatMap(event => this._getCellChanges(event as YEvent))) {
        this._scheduleFlush({ ...change, remote });
      }
    });
    notebook.ymeta.observeDeep((_, transaction) =>
      this._scheduleFlush({ cellId: '', kind: 'metadata', remote: getRemoteClients(transaction) })
    );
    notebook.ystate.observe(event => {
      if (event.keysChanged.has(RESTORE_MARK)) {
        this._isRestoring = true;
        this._scheduleFlush();
      }
    });
  }

  /** Remove and return the events recorded since the last call. */
  takeEvents(): IEditEvent[] {
    this._lastEventByUnit.clear();
    return this._events.splice(0);
  }

  /** Return whether the user started the cell's last execution, or undefined if none is known. */
  wasExecutedByUser(cellId: string): boolean | undefined {
    return this._lastExecutions.get(cellId)?.byUser;
  }

  /** Record that this tab requested an execution. A server-side execution starts later. */
  markScheduled(cellId: string): void {
    this._scheduleFlush({ cellId, kind: 'started' });
  }

  dispose(): void {
    this._lastExecutions.forEach(execution => this._userExecutions.markFinished(execution));
  }

  private _indexCells() {
    const cells = this._ycells.map(ycell => ({ ycell, type: ycell.get('cell_type') }));
    return new Map(cells.map(cell => [cell.ycell.get('id') as string, cell]));
  }

  private _getCellChanges(event: YEvent): ICellChange[] {
    if ((event.target as unknown) === this._ycells) {
      return this._diffCellList();
    }
    let ycell = event.target as YCell;
    while ((ycell.parent as unknown) !== this._ycells) {
      ycell = ycell.parent as YCell;
    }
    const field = event.path[1] as string | undefined;
    const keys = [...((event as unknown as Y.YMapEvent<unknown>).keysChanged ?? [])] as string[];
    const kinds =
      field === 'metadata'
        ? keys.filter(key => key !== 'trusted').map(key => (key === 'execution' ? 'result' : field))
        : (field ? [field] : keys).map(key => classifyFieldChange(ycell, key));
    return kinds.map(kind => ({ cellId: ycell.get('id') as string, kind, ycell }));
  }

  private _diffCellList(): ICellChange[] {
    const oldCells = this._cellsById;
    const newCells = (this._cellsById = this._indexCells());
    const changes: ICellChange[] = [];
    newCells.forEach(({ ycell, type }, cellId) => {
      const oldCell = oldCells.get(cellId);
      if (oldCell?.ycell !== ycell) {
        // Yjs moves a cell by deleting it and inserting a copy, which is not executing.
        changes.push({ cellId, kind: oldCell?.type === type ? 'position' : 'source', ycell });
        changes.push({ cellId, kind: 'finished' });
      }
    });
    oldCells.forEach((_, id) => newCells.has(id) || changes.push({ cellId: id, kind: 'removed' }));
    return changes;
  }

  private _scheduleFlush(...changes: ICellChange[]): void {
    this._pendingChanges.push(...changes);
    if (!this._isFlushScheduled) {
      this._isFlushScheduled = true;
      queueMicrotask(() => this._flushChanges());
    }
  }

  private _flushChanges(): void {
    const changes = this._pendingChanges.splice(0);
    const isRestoring = this._isRestoring;
    this._isFlushScheduled = this._isRestoring = false;
    // An execution clears outputs at its start and adds some at its end, so the order matters.
    changes.filter(({ kind }) => kind === 'started').forEach(change => this._onStarted(change));
    if (!isRestoring) {
      changes.forEach(change => this._recordEvent(change));
    }
    const states = changes.filter(({ kind }) => ['started', 'finished', 'removed'].includes(kind));
    new Map(states.map(({ cellId, kind }) => [cellId, kind])).forEach((finalState, cellId) => {
      const execution = this._lastExecutions.get(cellId);
      if (execution && finalState !== 'started') {
        this._userExecutions.markFinished(execution);
      }
    });
    this.recorded.emit();
  }

  private _onStarted({ cellId, ycell, remote }: ICellChange): void {
    const previous = this._lastExecutions.get(cellId);
    if (previous?.isScheduled && ycell) {
      previous.isScheduled = false;
      return;
    }
    const execution = { byUser: !remote && this._author.isUser, isScheduled: !ycell };
    this._lastExecutions.set(cellId, execution);
    if (execution.byUser) {
      this._userExecutions.markStarted(execution);
    } else if (!remote) {
      this._author.releaseLastCommand();
    }
    if (previous) {
      this._userExecutions.markFinished(previous);
    }
  }

  private _recordEvent({ cellId, kind, ycell, remote }: ICellChange): void {
    if (kind === 'started' || kind === 'finished') {
      return;
    }
    const part =
      kind === 'removed' ? 'source' : kind === 'result' || kind === 'cleared' ? 'outputs' : kind;
    let byUser = !remote && this._author.isUser;
    const execution = this._lastExecutions.get(cellId);
    if (execution && part === 'outputs') {
      const isRunning =
        this._userExecutions.isPending(execution) || ycell?.get('execution_state') === 'running';
      const isLateOutput = kind === 'result' || (kind === 'outputs' && !remote);
      byUser = isRunning || isLateOutput ? execution.byUser : byUser;
      if (kind === 'cleared' && !isRunning) {
        this._lastExecutions.delete(cellId);
      }
    }
    // A notebook file can have any JSON value as a cell ID.
    const event: IEditEvent = { cell: String(cellId), part, by_user: byUser };
    event.remote = byUser ? undefined : remote;
    if (byUser && kind === 'source') {
      event.text = (ycell?.get('source') as Y.Text | undefined)?.toJSON();
    }
    const unit = `${part} ${cellId}`;
    const lastEvent = this._lastEventByUnit.get(unit);
    if (lastEvent?.by_user === byUser && String(lastEvent.remote) === String(event.remote)) {
      lastEvent.text = event.text;
    } else {
      this._lastEventByUnit.set(unit, event);
      this._events.push(event);
    }
  }

  private readonly _events: IEditEvent[] = [];
  private readonly _lastEventByUnit = new Map<string, IEditEvent>();
  private readonly _lastExecutions = new Map<string, { byUser: boolean; isScheduled: boolean }>();
  private readonly _pendingChanges: ICellChange[] = [];
  private readonly _ycells: Y.Array<YCell>;
  private _cellsById: Map<string, { ycell: YCell; type: unknown }>;
  private _isFlushScheduled = false;
  private _isRestoring = false;
}

function classifyFieldChange(ycell: YCell, field: string): ICellChange['kind'] {
  switch (field) {
    case 'execution_state':
      return ycell.get(field) === 'running' ? 'started' : 'finished';
    case 'execution_count':
      return ycell.get(field) === null ? 'cleared' : 'result';
    case 'outputs':
      return (ycell.get(field) as Y.Array<unknown>).length === 0 ? 'cleared' : 'outputs';
    default:
      return field === 'metadata' ? field : 'source';
  }
}

function getRemoteClients({ local, beforeState, afterState }: Y.Transaction): number[] | undefined {
  return local
    ? undefined
    : [...afterState].filter(([id, clock]) => clock !== beforeState.get(id)).map(([id]) => id);
}
