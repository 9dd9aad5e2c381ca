import type { ISessionContext } from '@jupyterlab/apputils';
import type { Kernel, KernelMessage } from '@jupyterlab/services';
import type { TabSocket } from '../socket';
import type { AuthorDetector } from './author-detector';

/** Reports to the server which executions the user started, and whether any is pending. */
export class UserExecutionTracker {
  constructor(
    private readonly _socket: TabSocket,
    private readonly _author: AuthorDetector
  ) {
    _socket.connectionChanged.connect(() => this._sendStatus());
  }

  isPending(execution: object): boolean {
    return this._pending.has(execution);
  }

  markStarted(execution: object): void {
    if (this._pending.add(execution).size === 1) {
      this._sendStatus();
    }
  }

  markFinished(execution: object): void {
    if (this._pending.delete(execution) && this._pending.size === 0) {
      this._sendStatus();
    }
  }

  /** Report the user's execute requests. `wasExecutedByUser` takes precedence for known cells. */
  watchSession(session: ISessionContext, wasExecutedByUser?: (id: string) => boolean | undefined) {
    const onMessage = (_: unknown, { direction, msg }: Kernel.IAnyMessageArgs) => {
      if (direction !== 'send' || msg.header.msg_type !== 'execute_request') {
        return;
      }
      queueMicrotask(() => {
        const { header, metadata } = msg as KernelMessage.IExecuteRequestMsg;
        if (wasExecutedByUser?.(metadata.cellId as string) ?? this._author.isUser) {
          this._socket.send({ type: 'ran', msg_id: header.msg_id });
        }
      });
    };
    const connectKernel = () => session.session?.kernel?.anyMessage.connect(onMessage);
    session.kernelChanged.connect(connectKernel);
    connectKernel();
  }

  private _sendStatus(): void {
    this._socket.send({ type: 'running', running: this._pending.size > 0 });
  }

  private readonly _pending = new Set<object>();
}
