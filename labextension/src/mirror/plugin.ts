import type { YNotebook } from '@jupyter/ydoc';
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { IConsoleTracker } from '@jupyterlab/console';
import { PageConfig } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { INotebookTracker, NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import type { TabSocket } from '../socket';
import { IRewind } from '../tokens';
import { AuthorDetector } from './author-detector';
import { EditEventRecorder } from './edit-events';
import { reapplyEdit } from './local-edits';
import { NotebookMirror } from './notebook';
import { reopenNotebook } from './reopen';
import { watchServerExecutions } from './server-executions';
import { UserExecutionTracker } from './user-executions';

/** Replicates open notebooks to the server, and applies restores to open documents. */
export const mirrorPlugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-rewind:mirror',
  description: 'Lets checkpoints cover unsaved edits, and shows restores in open documents.',
  autoStart: true,
  requires: [IRewind, INotebookTracker, IDocumentManager],
  optional: [IConsoleTracker],
  activate: (
    app,
    { socket }: IRewind,
    notebooks: INotebookTracker,
    documents: IDocumentManager,
    consoles: IConsoleTracker | null
  ) => {
    const author = new AuthorDetector(app);
    const executions = new UserExecutionTracker(socket, author);
    mirrorNotebooks(app, socket, notebooks, documents, author, executions);
    syncOpenFiles(app, socket, documents, author);
    consoles?.widgetAdded.connect((_, panel) => executions.watchSession(panel.sessionContext));
  }
};

function mirrorNotebooks(
  app: JupyterFrontEnd,
  socket: TabSocket,
  notebooks: INotebookTracker,
  documents: IDocumentManager,
  author: AuthorDetector,
  executions: UserExecutionTracker
): void {
  // Keyed by model, which several views of a notebook share.
  const mirrors = new Map<unknown, NotebookMirror>();
  const findMirror = (id: number) => [...mirrors.values()].find(({ clientId }) => clientId === id);

  const addMirror = async ({ context }: NotebookPanel) => {
    await context.ready;
    const { model, path } = context;
    if (context.isDisposed || mirrors.has(model) || app.serviceManager.contents.driveName(path)) {
      return;
    }
    const recorder = new EditEventRecorder(model.sharedModel as YNotebook, author, executions);
    const mirror = new NotebookMirror(context, recorder, socket);
    mirrors.set(model, mirror);
    executions.watchSession(context.sessionContext, id => recorder.wasExecutedByUser(id));
    if (PageConfig.getOption('serverSideExecution') === 'true') {
      watchServerExecutions(context, recorder, socket);
    }
    context.disposed.connect(() => {
      mirrors.delete(model);
      mirror.dispose();
    });
  };
  notebooks.forEach(panel => void addMirror(panel));
  notebooks.widgetAdded.connect((_, panel) => void addMirror(panel));
  NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
    if (cell.model.sharedModel.getSource().trim()) {
      mirrors.get(notebook.model)?.recorder.markScheduled(cell.model.id);
    }
  });

  socket.on('sync', () => Promise.all([...mirrors.values()].map(mirror => mirror.flushReport())));
  socket.on('resync', ({ client }) => findMirror(client)?.resynchronize());
  socket.on('update', ({ client, update, file, distrusted }) =>
    findMirror(client)?.applyPatch(update, file, distrusted)
  );
  socket.on('saved', ({ client, revision }) => findMirror(client)?.markSaved(revision));
  socket.on('reopen', async ({ path }) => {
    const context = notebooks.find(panel => panel.context.path === path)?.context;
    const mirror = mirrors.get(context?.model);
    if (context && mirror?.hasLostConnection) {
      mirror.hasLostConnection = false;
      const unsavedEdits = mirror.listUnsavedEdits();
      const panel = await reopenNotebook(documents, context);
      // The new mirror has to see these edits, to report them as the user's.
      await addMirror(panel);
      const notebook = panel.context.model.sharedModel as YNotebook;
      unsavedEdits.forEach(([id, edit]) => reapplyEdit(notebook, id, edit));
    }
  });
  socket.on('close', async ({ path, client, clock }) => {
    const mirror = findMirror(client);
    const context = documents.findWidget(path, null)?.context;
    if (mirror?.localEdits.hasEditsAfter(clock)) {
      // No checkpoint has those edits, so the tab stays open.
      mirror.resynchronize();
    } else if (context) {
      context.model.dirty = false;
      await documents.closeFile(path);
    }
  });
}

function syncOpenFiles(
  app: JupyterFrontEnd,
  socket: TabSocket,
  documents: IDocumentManager,
  author: AuthorDetector
): void {
  const findContext = (path: string) => documents.findWidget(path, null)?.context;
  app.serviceManager.contents.fileChanged.connect((_, { type, oldValue, newValue }) => {
    const isServerAutosave =
      type === 'save' && findContext(newValue?.path ?? '')?.model.collaborative;
    if (author.isUser && !isServerAutosave) {
      socket.send({ type: 'files', paths: [oldValue?.path, newValue?.path].filter(Boolean) });
    }
  });
  // The server autosaves a shared file, so the tab reports edits instead of saves.
  app.docRegistry.addWidgetExtension('Editor', {
    createNew: (_, context) => {
      const doc = (context.model.sharedModel as YNotebook).ydoc;
      doc.on('afterTransaction', ({ local, changed }) => {
        const isLocalEdit = local && changed.size > 0 && context.isReady;
        if (isLocalEdit && context.model.collaborative && author.isUser) {
          socket.send({ type: 'files', paths: [context.path] });
        }
      });
    }
  });

  socket.on('refresh', ({ paths }) => {
    for (const context of paths.map(findContext)) {
      // Unsaved text is in no checkpoint. JupyterLab reports the conflict at the next save.
      if (context && !context.model.dirty && !context.model.collaborative) {
        void context.revert();
      }
    }
  });
  socket.on('kernel', async ({ path }) => {
    // This drops sessions that belonged to a previous server process.
    await app.serviceManager.sessions.refreshRunning();
    const context = findContext(path);
    const name = context?.model.defaultKernelName;
    await context?.sessionContext.changeKernel(name ? { name } : {});
  });
  socket.on('open', ({ path, beside }) => {
    const ref = beside && documents.findWidget(beside, null)?.id;
    if (document.hasFocus()) {
      documents.openOrReveal(path, undefined, undefined, ref ? { ref, mode: 'tab-after' } : {});
    }
  });
}
