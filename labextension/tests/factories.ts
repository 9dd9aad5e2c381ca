import { YNotebook } from '@jupyter/ydoc';
import { Signal } from '@lumino/signaling';
import * as Y from 'yjs';
import type { Change, Checkpoint, Run } from '../src/api';
import type { ChangeSource } from '../src/live-query';
import { RESTORE_MARK } from '../src/mirror/local-edits';
import type { TabSocket } from '../src/socket';

export function createCheckpoint(seq: number, fields: Partial<Checkpoint> = {}): Checkpoint {
  const parent = seq > 1 ? seq - 1 : null;
  const names = { prompt: '', title: '', kind_title: 'turn', thread_title: 'a.chat' };
  return {
    seq,
    parent,
    kind: 'turn',
    thread: 'a.chat',
    active: true,
    ...names,
    ...fields
  } as Checkpoint;
}

export function createChange(key: string, fields: Partial<Change> = {}): Change {
  const defaults: Partial<Change> = {
    kind: 'file',
    name: '',
    action: 'changed',
    parts: [],
    conflict: null,
    hunks: []
  };
  return { key, ...defaults, ...fields } as Change;
}

export function createRun(number: number, after_seq: number, fields: Partial<Run> = {}): Run {
  const defaults = { time: '2026-01-02T03:04:05Z', notebook: 'a.ipynb', changed: '', active: true };
  return { number, after_seq, titles: [`x = ${number}`], cell_ids: [], ...defaults, ...fields };
}

/** Return a socket whose `emitChange` calls the handlers of the `changed` message. */
export function createChangeSource() {
  const handlers: (() => void)[] = [];
  const source = {
    on: (_: string, handler: () => void) => void handlers.push(handler),
    emitChange: () => handlers.forEach(handler => handler())
  };
  const connectionChanged = new Signal<TabSocket, boolean>(source as unknown as TabSocket);
  return { ...source, connectionChanged } as typeof source &
    ChangeSource & { connectionChanged: typeof connectionChanged };
}

/** Create a notebook with one code cell for each `[id, source]` entry. */
export function createNotebook(sources: Record<string, string>): YNotebook {
  const notebook = YNotebook.create();
  notebook.insertCells(
    0,
    Object.entries(sources).map(([id, source]) => ({ id, source, cell_type: 'code' }))
  );
  return notebook;
}

export function cloneNotebook(notebook: YNotebook): YNotebook {
  const clone = new YNotebook();
  Y.applyUpdate(clone.ydoc, Y.encodeStateAsUpdate(notebook.ydoc));
  return clone;
}

/** Return the update that the server would send for `edit`, given the current `notebook`. */
export function computePatch(notebook: YNotebook, edit: (replica: YNotebook) => void): Uint8Array {
  const replica = cloneNotebook(notebook);
  const stateVector = Y.encodeStateVector(replica.ydoc);
  edit(replica);
  const clocks = Object.fromEntries(Y.decodeStateVector(stateVector));
  replica.ystate.set(RESTORE_MARK, JSON.stringify(clocks));
  return Y.encodeStateAsUpdate(replica.ydoc, stateVector);
}

/** Resolve after all pending microtasks, including the ones that they schedule. */
export function flushMicrotasks(): Promise<void> {
  return new Promise(resolve => setImmediate(resolve));
}

/** Return a seeded generator of integers from 0 to `limit - 1` (Park-Miller). */
export function createRandom(seed: number): (limit: number) => number {
  return limit => (seed = (seed * 48271) % 2147483647) % limit;
}
