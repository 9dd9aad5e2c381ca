import type { NotebookPanel } from '@jupyterlab/notebook';
import type { TabSocket } from '../socket';
import type { EditEventRecorder } from './edit-events';

/** Report the user's executions from IOPub, which is all a tab receives of server-side ones. */
export function watchServerExecutions(
  context: NotebookPanel['context'],
  recorder: EditEventRecorder,
  socket: TabSocket
): void {
  const findUserCell = (source: string) =>
    context.model.sharedModel.cells.find(
      cell => recorder.wasExecutedByUser(cell.id) && cell.getSource() === source
    );
  context.sessionContext.iopubMessage.connect((_, { header, parent_header, content }) => {
    const { code, old, source } = content as Record<string, string>;
    if (header.msg_type === 'execute_input' && findUserCell(code)) {
      socket.send({ type: 'ran', msg_id: parent_header.msg_id });
    }
    // `%rewind` comments out its cell. Only the executing tab edits, or Yjs would merge two edits.
    if ((header.msg_type as string) === 'rewind_replace_cell') {
      findUserCell(old)?.setSource(source);
    }
  });
}
