import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';
import type { RequestBody, ResponseBody } from '../api';
import { formatDiagnostic } from '../diagnostics';
import { LiveQuery, type ChangeSource } from '../live-query';

export type UndoDirection = 'undo' | 'redo';
type Scope = RequestBody<'undo-status'>;
type UndoStatus = ResponseBody<'undo-status'>;

/** The operation that an undo or redo acts on. */
export interface IUndoTarget {
  thread: string;
  tip: number;
}

/** What Undo and Redo would do, in the panel's thread or else in the current notebook's. */
export class UndoModel {
  /** Emitted when `getLabel` or `getTarget` may return something else. */
  readonly changed = new Signal<this, void>(this);

  constructor(
    fetchStatus: (scope: Scope) => Promise<UndoStatus>,
    socket: ChangeSource,
    private readonly _trans: TranslationBundle
  ) {
    const fetchVersionedStatus = async () => {
      const version = this._version;
      const { thread, notebook } = this._scope;
      return { version, status: await fetchStatus(thread ? { thread } : { notebook }) };
    };
    this._query = new LiveQuery(fetchVersionedStatus, socket, _trans);
    this._query.subscribe(() => this.changed.emit());
  }

  /** Set the given fields of the scope. A `thread` takes precedence over the `notebook`. */
  updateScope(fields: Scope): void {
    const scope = { ...this._scope, ...fields };
    if (scope.thread !== this._scope.thread || scope.notebook !== this._scope.notebook) {
      this._scope = scope;
      this._invalidate();
    }
  }

  /** Return a label that names the operation, such as `Undo the revert of turn 2`. */
  getLabel(direction: UndoDirection): string {
    const trans = this._trans;
    const { value, error } = this._query.state;
    const operation = error === undefined && value?.status[direction];
    if (!operation) {
      return direction === 'undo' ? trans.__('Nothing to undo') : trans.__('Nothing to redo');
    }
    const text = formatDiagnostic(operation.description, operation.summary, trans);
    return direction === 'undo' ? trans.__('Undo %1', text) : trans.__('Redo %1', text);
  }

  /** Return the operation that the label names, unless a request runs or the label is outdated. */
  getTarget(direction: UndoDirection): IUndoTarget | undefined {
    const { value, error } = this._query.state;
    const operation = value?.status[direction];
    const isCurrent = value?.version === this._version && error === undefined && !this._isPending;
    return operation && isCurrent ? { thread: value.status.thread, tip: operation.tip } : undefined;
  }

  /** Call `task`, unless another one runs. Until the new status arrives, there is no target. */
  async runExclusively(task: () => Promise<unknown>): Promise<void> {
    if (this._isPending) {
      return;
    }
    this._isPending = true;
    this.changed.emit();
    try {
      await task();
    } finally {
      this._isPending = false;
      this._invalidate();
    }
  }

  private _invalidate(): void {
    this._version++;
    this._query.invalidate();
    this.changed.emit();
  }

  private readonly _query: LiveQuery<{ version: number; status: UndoStatus }>;
  private _isPending = false;
  private _scope: Scope = { thread: null, notebook: null };
  private _version = 0;
}
