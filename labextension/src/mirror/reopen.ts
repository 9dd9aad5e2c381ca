import { signalToPromise } from '@jupyterlab/coreutils';
import type { IDocumentManager } from '@jupyterlab/docmanager';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { NotebookPanel } from '@jupyterlab/notebook';

/** Close every view of a notebook without saving, and open it again with a new model. */
export async function reopenNotebook(
  documents: IDocumentManager,
  context: DocumentRegistry.Context
): Promise<NotebookPanel> {
  const { path } = context;
  const disposed = signalToPromise(context.disposed);
  context.model.dirty = false;
  await documents.closeFile(path);
  await disposed;
  return documents.openOrReveal(path, 'Notebook') as NotebookPanel;
}
