import type { YNotebook } from '@jupyter/ydoc';
import { beforeEach, expect, test } from 'vitest';
import * as Y from 'yjs';
import { LocalEditGuard } from '../src/mirror/local-edits';
import { computePatch, createNotebook, flushMicrotasks } from './factories';

let notebook: YNotebook;
let guard: LocalEditGuard;

/** Apply `patch`, and return each cell as `id:source`. */
async function applyPatch(patch: Uint8Array): Promise<string[]> {
  Y.applyUpdate(notebook.ydoc, patch);
  await flushMicrotasks();
  return notebook.cells.map(cell => `${cell.id}:${cell.source}`);
}

beforeEach(() => {
  notebook = createNotebook({ a: 'one', b: 'two', c: 'three' });
  guard = new LocalEditGuard(notebook);
});

test('a patch replaces an edit that the server had received', async () => {
  notebook.cells[0].updateSource(3, 3, '!');
  const patch = computePatch(notebook, replica => replica.cells[0].setSource('old'));
  expect(await applyPatch(patch)).toEqual(['a:old', 'b:two', 'c:three']);
});

test('a concurrent edit is not interleaved with the source from the patch', async () => {
  const patch = computePatch(notebook, replica => {
    replica.cells[0].setSource('old');
    replica.cells[1].setSource('older');
  });
  notebook.cells[0].updateSource(3, 3, '!');
  expect(await applyPatch(patch)).toEqual(['a:one!', 'b:older', 'c:three']);
});

test('a concurrently edited cell that the patch deletes is reinserted at its index', async () => {
  const patch = computePatch(notebook, replica => replica.deleteCell(1));
  notebook.cells[1].updateSource(3, 3, '!');
  expect(await applyPatch(patch)).toEqual(['a:one', 'b:two!', 'c:three']);
});

test('an edit survives the second of two patches that both precede it', async () => {
  const first = computePatch(notebook, replica => replica.cells[0].setSource('old'));
  const second = computePatch(notebook, replica => replica.deleteCell(1));
  notebook.cells[1].updateSource(3, 3, '!');
  await applyPatch(first);
  expect(await applyPatch(second)).toEqual(['a:old', 'b:two!', 'c:three']);
});

test('hasEditsAfter is true only for a clock from before the edit', () => {
  const getClock = () => Y.getState(notebook.ydoc.store, notebook.ydoc.clientID);
  const clock = getClock();
  notebook.cells[0].updateSource(3, 3, '!');
  expect([guard.hasEditsAfter(clock), guard.hasEditsAfter(getClock())]).toEqual([true, false]);
});

test('a concurrent edit survives when the patch moves its cell', async () => {
  const patch = computePatch(notebook, replica => replica.moveCell(0, 2));
  notebook.cells[0].updateSource(3, 3, '!');
  expect(await applyPatch(patch)).toEqual(['b:two', 'c:three', 'a:one!']);
});

test('a cell that both sides move is not duplicated', async () => {
  const patch = computePatch(notebook, replica => replica.moveCell(0, 1));
  notebook.moveCell(0, 2);
  expect(await applyPatch(patch)).toEqual(['b:two', 'c:three', 'a:one']);
});

test('a cell that the user edits and then deletes stays deleted', async () => {
  const patch = computePatch(notebook, replica => replica.cells[0].setSource('old'));
  notebook.cells[1].updateSource(3, 3, '!');
  notebook.deleteCell(1);
  expect(await applyPatch(patch)).toEqual(['a:old', 'c:three']);
});

test('a reapplied edit does not block the next patch', async () => {
  const deleteCell = (replica: YNotebook) => replica.deleteCell(1);
  const patch = computePatch(notebook, deleteCell);
  notebook.cells[1].updateSource(3, 3, '!');
  await applyPatch(patch);
  expect(await applyPatch(computePatch(notebook, deleteCell))).toEqual(['a:one', 'c:three']);
});
